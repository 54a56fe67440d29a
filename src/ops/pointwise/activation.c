/* The activations, which are elementwise operations that have no public number. */
#include <stridewise/layers.h>

#include "ops/pointwise/pointwise.h"

sw_tensor *sw_gelu_at(const sw_site *site, const sw_tensor *input, bool uses_tanh) {
    sw_operand operand = SW_TENSOR(input);
    return swi_pointwise_apply(site, uses_tanh ? SWI_GELU_TANH : SWI_GELU, &operand, NULL);
}

sw_tensor *sw_silu_at(const sw_site *site, const sw_tensor *input) {
    sw_operand operand = SW_TENSOR(input);
    return swi_pointwise_apply(site, SWI_SILU, &operand, NULL);
}

sw_error *sw_silu__at(const sw_site *site, sw_tensor *input) {
    sw_operand operand = SW_TENSOR(input);
    return swi_pointwise_apply_into(site, SWI_SILU, &operand, NULL, input, true);
}

sw_tensor *sw_leaky_relu_at(const sw_site *site, const sw_tensor *input, double slope) {
    sw_operand operand = SW_TENSOR(input);
    return swi_pointwise_apply(site, SWI_LEAKY_RELU, &operand, &slope);
}

sw_error *sw_leaky_relu__at(const sw_site *site, sw_tensor *input, double slope) {
    sw_operand operand = SW_TENSOR(input);
    return swi_pointwise_apply_into(site, SWI_LEAKY_RELU, &operand, &slope, input, true);
}
