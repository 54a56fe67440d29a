/* The adapters of layers.def. */
#ifndef SWI_CATALOG_LAYERS_H
#define SWI_CATALOG_LAYERS_H

#include "catalog/adapters.h"

/* The chance of dropout that is in effect. A number that is no chance stays, to be refused. */
static inline double chance_if(bool is_training, double chance) {
    return !is_training && chance >= 0 && chance <= 1 ? 0 : chance;
}

/* The padding index matters only to gradients, so it is checked and then dropped. */
static inline sw_tensor *embedding(const swi_context *context, const sw_tensor *input,
                                   const sw_tensor *weight, const int64_t *padding,
                                   bool has_max_norm) {
    sw_dims table = sw_shape(weight);
    if (padding && table.count == 2 && (*padding < -table.values[0] || *padding >= table.values[0]))
        return SWI_REFUSED(context, SW_INDEX_ERROR, "embedding",
                           "padding_idx must name a row of the weight");
    if (has_max_norm)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "embedding",
                           "max_norm is not supported: scale the weight's rows beforehand");
    return sw_embedding_at(&context->site, input, weight);
}

/* The dim that PyTorch's F.softmax() takes when it is given none. */
static inline int64_t implicit_dim(const sw_tensor *input) {
    return sw_dim(input) == 2 || sw_dim(input) > 3 ? 1 : 0;
}

static inline sw_tensor *gelu(const swi_context *context, const sw_tensor *input,
                              const char *approximate) {
    enum {
        EXACT,
        TANH
    };
    static const swi_choices forms = {.op = "gelu",
                                      .parameter = "approximate",
                                      .category = SW_RUNTIME_ERROR,
                                      .names = {[EXACT] = "none", [TANH] = "tanh"}};
    int form;
    sw_error *error = swi_choose(context, &forms, approximate, &form);
    return error ? swi_unless_error(error, NULL) : sw_gelu_at(&context->site, input, form == TANH);
}

static inline sw_recurrent_result lstm(const swi_context *context, const sw_tensor *input,
                                       sw_tensors states, sw_tensors parameters,
                                       const sw_recurrent_options *options) {
    if (states.count != 2)
        return (sw_recurrent_result){
            .output =
                SWI_REFUSED(context, SW_RUNTIME_ERROR, "lstm",
                            "lstm() takes two states, the hidden one and the cell's, but got %zu",
                            states.count)};
    return sw_lstm_at(&context->site, input, states.values[0], states.values[1], parameters,
                      options);
}

static inline sw_error *choose_reduction(const swi_context *context, const char *op,
                                         const char *name, sw_loss_reduction *reduction) {
    swi_choices reductions = {.op = op,
                              .parameter = "reduction",
                              .category = SW_VALUE_ERROR,
                              .names = {"mean", "sum", "none"}};
    int choice;
    sw_error *error = swi_choose(context, &reductions, name, &choice);
    *reduction = (sw_loss_reduction)choice;
    return error;
}

static inline sw_tensor *mse_loss(const swi_context *context, const sw_tensor *input,
                                  const sw_tensor *target, const char *reduction_name) {
    sw_loss_reduction reduction;
    sw_error *error = choose_reduction(context, "mse_loss", reduction_name, &reduction);
    return error ? swi_unless_error(error, NULL)
                 : sw_mse_loss_at(&context->site, input, target, reduction);
}

typedef sw_tensor *class_loss_function(const sw_site *site, const sw_tensor *input,
                                       const sw_tensor *target,
                                       const sw_class_loss_options *options);

static inline sw_tensor *class_loss(const swi_context *context, const char *op,
                                    class_loss_function *loss, const sw_tensor *input,
                                    const sw_tensor *target, const char *reduction_name,
                                    sw_class_loss_options *options) {
    sw_error *error = choose_reduction(context, op, reduction_name, &options->reduction);
    return error ? swi_unless_error(error, NULL) : loss(&context->site, input, target, options);
}

#endif
