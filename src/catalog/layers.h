/* PyTorch's signatures for the dense layers, in terms of layers.h. `a` is the arguments, in the
 * order that layers.def lists them. */
#ifndef SWI_CATALOG_LAYERS_H
#define SWI_CATALOG_LAYERS_H

#include "catalog/catalog.h"

void swi_call_embedding(const swi_context *context, const swi_argument *a, swi_result *out);
void swi_call_softmax(const swi_context *context, bool is_log, const swi_argument *a,
                      swi_result *out);
void swi_call_gelu(const swi_context *context, const swi_argument *a, swi_result *out);
void swi_call_attention(const swi_context *context, const swi_argument *a, swi_result *out);
void swi_call_recurrent(const swi_context *context, bool is_lstm, const swi_argument *a,
                        swi_result *out);
void swi_call_mse_loss(const swi_context *context, const swi_argument *a, swi_result *out);
void swi_call_class_loss(const swi_context *context, bool is_normalized, const swi_argument *a,
                         swi_result *out);

/* The chance of dropout that is in effect. One that is no chance stays, to be refused. */
static inline double swi_chance_if(bool is_training, double chance) {
    return !is_training && chance >= 0 && chance <= 1 ? 0 : chance;
}

/* For inplace=True: gives the input itself, unless there is an error. */
static inline void swi_give_input(sw_error *error, const swi_argument *a, swi_result *out) {
    out->error = error;
    out->tensor = error ? NULL : sw_retain(a[0].tensor);
}

#endif
