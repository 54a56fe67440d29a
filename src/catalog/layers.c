#include "catalog/layers.h"

#include "catalog/bind.h"

/* padding_idx and the later arguments matter only to gradients, but for max_norm. */
void swi_call_embedding(const swi_context *context, const swi_argument *a, swi_result *out) {
    sw_dims table = sw_shape(a[1].tensor);
    int64_t padding = a[2].integer;
    if (a[2].given && table.count == 2 &&
        (padding < -table.values[0] || padding >= table.values[0]))
        out->error = swi_complain(context, SW_INDEX_ERROR, "embedding",
                                  "padding_idx must name a row of the weight");
    else if (a[3].given)
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "embedding",
                                  "max_norm is not supported: scale the weight's rows beforehand");
    else
        out->tensor = sw_embedding_at(&context->site, a[0].tensor, a[1].tensor);
}

void swi_call_softmax(const swi_context *context, bool is_log, const swi_argument *a,
                      swi_result *out) {
    const sw_site *site = &context->site;
    int rank = sw_dim(a[0].tensor);
    int64_t dim = a[1].given ? a[1].integer : rank == 2 || rank > 3;
    SW_AUTO sw_tensor *converted =
        a[2].given ? sw_to_at(site, a[0].tensor, (sw_dtype)a[2].integer, SW_PRESERVE_FORMAT) : NULL;
    out->tensor = (is_log ? sw_log_softmax_at
                          : sw_softmax_at)(site, converted ? converted : a[0].tensor, dim);
}

void swi_call_gelu(const swi_context *context, const swi_argument *a, swi_result *out) {
    static const swi_choices forms = {.op = "gelu",
                                      .parameter = "approximate",
                                      .category = SW_RUNTIME_ERROR,
                                      .choices = {"none", "tanh"}};
    int uses_tanh;
    if (swi_choose(context, &forms, &a[1], &uses_tanh, out))
        out->tensor = sw_gelu_at(&context->site, a[0].tensor, uses_tanh);
}

void swi_call_attention(const swi_context *context, const swi_argument *a, swi_result *out) {
    sw_attention_options options = {.struct_size = sizeof options,
                                    .attn_mask = swi_tensor_or(&a[3], NULL),
                                    .dropout_p = a[4].real,
                                    .is_causal = a[5].integer,
                                    .has_scale = a[6].given,
                                    .scale = a[6].real,
                                    .enable_gqa = a[7].integer};
    out->tensor = sw_scaled_dot_product_attention_at(&context->site, a[0].tensor, a[1].tensor,
                                                     a[2].tensor, &options);
}

void swi_call_recurrent(const swi_context *context, bool is_lstm, const swi_argument *a,
                        swi_result *out) {
    const sw_site *site = &context->site;
    if (is_lstm && a[1].tensors.count != 2) {
        out->error =
            swi_complain(context, SW_RUNTIME_ERROR, "lstm",
                         "lstm() takes two states, the hidden one and the cell's, but got %zu",
                         a[1].tensors.count);
        return;
    }
    sw_recurrent_options options = {.struct_size = sizeof options,
                                    .has_biases = a[3].integer,
                                    .num_layers = a[4].integer,
                                    .dropout = swi_chance_if(a[6].integer, a[5].real),
                                    .bidirectional = a[7].integer,
                                    .batch_first = a[8].integer};
    sw_recurrent_result results =
        is_lstm ? sw_lstm_at(site, a[0].tensor, a[1].tensors.values[0], a[1].tensors.values[1],
                             a[2].tensors, &options)
                : sw_gru_at(site, a[0].tensor, a[1].tensor, a[2].tensors, &options);
    out->tuple[0] = results.output;
    out->tuple[1] = results.hidden;
    out->tuple[2] = results.cell;
    out->error = sw_error_retain(sw_tensor_error(results.output));
    for (int i = 0; out->error && i < 3; i++)
        sw_release(out->tuple[i]);
}

static bool choose_reduction(const swi_context *context, const char *op,
                             const swi_argument *argument, sw_loss_reduction *reduction,
                             swi_result *out) {
    swi_choices reductions = {.op = op,
                              .parameter = "reduction",
                              .category = SW_VALUE_ERROR,
                              .choices = {"mean", "sum", "none"}};
    int choice;
    bool is_known = swi_choose(context, &reductions, argument, &choice, out);
    *reduction = (sw_loss_reduction)choice;
    return is_known;
}

void swi_call_mse_loss(const swi_context *context, const swi_argument *a, swi_result *out) {
    sw_loss_reduction reduction;
    if (choose_reduction(context, "mse_loss", &a[2], &reduction, out))
        out->tensor = sw_mse_loss_at(&context->site, a[0].tensor, a[1].tensor, reduction);
}

void swi_call_class_loss(const swi_context *context, bool is_normalized, const swi_argument *a,
                         swi_result *out) {
    sw_class_loss_options options = {.struct_size = sizeof options,
                                     .weight = swi_tensor_or(&a[2], NULL),
                                     .ignore_index = a[3].integer,
                                     .label_smoothing = is_normalized ? 0 : a[5].real};
    if (choose_reduction(context, is_normalized ? "nll_loss" : "cross_entropy", &a[4],
                         &options.reduction, out))
        out->tensor = (is_normalized ? sw_nll_loss_at : sw_cross_entropy_at)(
            &context->site, a[0].tensor, a[1].tensor, &options);
}
