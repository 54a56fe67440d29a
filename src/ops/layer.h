/* What the layers share: holding and checking their operands, and making their results. */
#ifndef SWI_OPS_LAYER_H
#define SWI_OPS_LAYER_H

#include "layout/clash.h"
#include "loop/scratch.h"
#include "tensor/access.h"

enum {
    SWI_OPTIONAL = 1,  /* it may be NULL */
    SWI_OWN_DTYPE = 2, /* it need not have the input's */
    SWI_WIDER = 4      /* it may be of float32 for an input of a half type */
};

typedef struct swi_layer_operand {
    const sw_tensor *tensor;
    const char *name; /* such as "its weight" */
    unsigned freedoms;
} swi_layer_operand;

/* One call of a layer. The first operand is its input. An absent one has no step and no dims. */
typedef struct swi_layer {
    swi_call call;
    swi_attempt attempt;
    int count;
    sw_tensor held[SWI_LAYER_OPERANDS];
    const swi_step *steps[SWI_LAYER_OPERANDS];
    sw_dims shapes[SWI_LAYER_OPERANDS];
    const char *names[SWI_LAYER_OPERANDS];
    sw_dtype dtype; /* the input's */
    sw_device device;
    swi_clash clash; /* for the rule to fill in */
} swi_layer;

/* Passes on a failed operand, refuses those that differ in dtype or device, and holds them all.
 * The list ends at an operand with no name. Whatever it returns, swi_layer_end must follow. */
sw_error *swi_layer_begin(swi_layer *layer, const sw_site *site, swi_call call,
                          const swi_layer_operand *operands);

/* The same for a layer with no operand but its input. */
static inline sw_error *swi_layer_begin_on(swi_layer *layer, const sw_site *site, swi_call call,
                                           const sw_tensor *input) {
    return swi_layer_begin(layer, site, call,
                           (swi_layer_operand[]){{.tensor = input, .name = "the input"}, {0}});
}

/* Lets the operands go, and returns `result`, or a failed tensor that takes over `error`. */
sw_tensor *swi_layer_end(swi_layer *layer, sw_tensor *result, sw_error *error);

/* Runs the layer's rule. If that refuses, it explains why, with the fixes that the rule accepts. */
sw_error *swi_layer_shape(swi_layer *layer, swi_shape_rule *rule, const void *settings,
                          sw_layout *out);

/* Explains `layer->clash`. */
sw_error *swi_layer_refuse(const swi_layer *layer);

/* Refuses a dtype other than float16, bfloat16, float32 and float64. */
sw_error *swi_layer_check_float(const swi_layer *layer, sw_dtype dtype);

/* Refuses a chance of dropout that is not from 0 to 1. */
sw_error *swi_layer_check_chance(const swi_layer *layer, double chance);

/* A result of the input's dtype and device, with unset values. */
sw_tensor *swi_layer_allocate(const swi_layer *layer, const sw_layout *layout);

/* Whether `result` has values to compute: it has not failed, and is neither meta nor empty. */
static inline bool swi_has_values(const sw_tensor *result) {
    return !swi_failed(result) && !swi_is_meta(result) && result->step->numel > 0;
}

/* Takes over `result`, and gives it back if `is_done`, or else a failure for lack of memory. */
sw_tensor *swi_unless_out_of_memory(sw_tensor *result, bool is_done);

/* The elements of a held or new tensor. */
static inline swi_operand swi_elements(const sw_tensor *tensor) {
    const swi_step *step = tensor->step;
    char *data = tensor->storage->data;
    return (swi_operand){step->numel ? data + step->offset * swi_dtypes[step->dtype].size : data,
                         step->dtype, swi_step_strides(step).values};
}

/* The same for a tensor that broadcasts to `rank` dims, whose strides are put in `strides`. */
swi_operand swi_stretched_elements(const sw_tensor *tensor, int rank, int64_t *strides);

/* An operand's elements as row-major `dtype`, or NULL if it is absent. */
const char *swi_layer_rows(const swi_layer *layer, int operand, sw_dtype dtype,
                           swi_scratch *scratch);

#endif
