/* The activations, which are elementwise operations that have no public number. */
#include <stridewise/layers.h>

#include "ops/pointwise/pointwise.h"

sw_tensor *sw_gelu_at(const sw_site *site, const sw_tensor *input, bool uses_tanh) {
    return swi_pointwise_apply(site, uses_tanh ? SWI_GELU_TANH : SWI_GELU,
                               (sw_operand[]){SW_TENSOR(input)}, NULL);
}

sw_tensor *sw_silu_at(const sw_site *site, const sw_tensor *input) {
    return swi_pointwise_apply(site, SWI_SILU, (sw_operand[]){SW_TENSOR(input)}, NULL);
}

sw_error *sw_silu__at(const sw_site *site, sw_tensor *input) {
    return swi_pointwise_apply_into(site, SWI_SILU, (sw_operand[]){SW_TENSOR(input)}, NULL, input,
                                    true);
}

sw_tensor *sw_leaky_relu_at(const sw_site *site, const sw_tensor *input, double slope) {
    return swi_pointwise_apply(site, SWI_LEAKY_RELU, (sw_operand[]){SW_TENSOR(input)}, &slope);
}

sw_error *sw_leaky_relu__at(const sw_site *site, sw_tensor *input, double slope) {
    return swi_pointwise_apply_into(site, SWI_LEAKY_RELU, (sw_operand[]){SW_TENSOR(input)}, &slope,
                                    input, true);
}
