/* What the layers over images and signals share. */
#ifndef SWI_OPS_SPATIAL_SPATIAL_H
#define SWI_OPS_SPATIAL_SPATIAL_H

#include "layout/spatial.h"
#include "ops/layer.h"
#include "ops/spatial/loop.h"

/* The arguments that a call is written with: those that do not have their default. */
typedef struct swi_keywords {
    swi_keyword items[6];
    size_t count;
} swi_keywords;

/* Adds name=list, unless each of its numbers is `usual`. */
void swi_add_keyword(swi_keywords *keywords, const char *name, sw_dims list, int64_t usual);

/* Adds the static `code` if `is_set`. */
void swi_add_flag(swi_keywords *keywords, const char *code, bool is_set);

/* A call whose `form` has a %k for the keywords, which must outlive it. */
static inline swi_call swi_spatial_call(const char *form, const char *verb,
                                        const swi_keywords *keywords) {
    return (swi_call){.rule = SWI_RULE_COMPUTE,
                      .form = form,
                      .verb = verb,
                      .extra = keywords->items,
                      .extra_size = keywords->count * sizeof(swi_keyword)};
}

/* Runs the rule on the layer's input; NULL if it gives `out`. */
sw_error *swi_spatial_plan(swi_layer *layer, const swi_spatial *spatial, sw_layout *out);

/* Refuses the operand with this number, if it is given and is not a vector of `channels`. */
sw_error *swi_check_per_channel(swi_layer *layer, int operand, swi_side model, int64_t channels);

/* A held or new tensor with `dims` spatial dims, which has values. */
swi_images swi_images_of(const sw_tensor *tensor, int dims);

#endif
