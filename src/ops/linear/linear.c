/* The fully connected layer. */
#include <stridewise/layers.h>

#include "layout/dense.h"
#include "loop/map/map.h"
#include "loop/product/dots.h"
#include "loop/product/product.h"
#include "ops/layer.h"

enum {
    INPUT,
    WEIGHT,
    BIAS
};

static bool multiply(const swi_layer *layer, const sw_tensor *result) {
    const swi_step *input = layer->steps[INPUT], *weight = layer->steps[WEIGHT];
    int batch = input->rank > 1 ? input->rank - 1 : 1, rank = batch + 1;
    int64_t shape[SW_MAX_DIMS], strides[3][SW_MAX_DIMS] = {{0}};
    for (int d = 0; d < batch; d++) {
        shape[d] = input->rank > 1 ? swi_step_size(input, d) : 1;
        strides[0][d] = input->rank > 1 ? swi_step_stride(result->step, d) : 0;
    }
    shape[batch] = weight->rank > 1 ? swi_step_size(weight, 0) : 1;
    strides[0][batch] = 1;
    strides[2][batch - 1] = swi_step_stride(weight, weight->rank - 1);
    strides[2][batch] = swi_step_stride(weight, 0);
    return swi_multiply_matrices(
        rank, shape, swi_step_size(input, input->rank - 1),
        (swi_operand){result->storage->data, layer->dtype, strides[0]},
        swi_stretched_elements(&layer->held[INPUT], rank, strides[1]),
        (swi_operand){swi_elements(&layer->held[WEIGHT]).data, layer->dtype, strides[2]});
}

/* Returns whether it suits the operands. */
static bool multiply_few_rows(const swi_layer *layer, const sw_tensor *result, int64_t depth) {
    swi_operand input = swi_elements(&layer->held[INPUT]),
                weight = swi_elements(&layer->held[WEIGHT]);
    int64_t rows = layer->steps[INPUT]->numel / depth,
            columns = layer->steps[WEIGHT]->numel / depth;
    bool suits = swi_suits_dots(layer->dtype, rows, depth) &&
                 swi_is_row_major(layer->shapes[INPUT], input.strides) &&
                 swi_is_row_major(layer->shapes[WEIGHT], weight.strides);
    if (suits)
        swi_run_dots(layer->dtype, (swi_dots){.out = result->storage->data,
                                              .left = input.data,
                                              .right = weight.data,
                                              .rows = rows,
                                              .columns = columns,
                                              .depth = depth,
                                              .pitch = columns});
    return suits;
}

static void add_bias(const swi_layer *layer, const sw_tensor *result) {
    sw_dtype dtype = layer->dtype;
    sw_dtype wide = swi_compute_dtype(dtype);
    int64_t strides[SW_MAX_DIMS];
    swi_operand bias = swi_stretched_elements(&layer->held[BIAS], result->step->rank, strides);
    swi_map map = {.kernel = swi_active_kernels()->maps.of[wide][SW_ADD],
                   .count = 3,
                   .operands = {swi_elements(result), swi_elements(result), bias},
                   .rounded = {dtype, dtype, dtype},
                   .computed = {wide, wide, wide}};
    swi_run_map(&map, swi_step_shape(result->step));
}

static sw_tensor *compute(swi_layer *layer, const sw_layout *layout) {
    int last = layer->steps[INPUT]->rank - 1;
    int64_t depth = swi_step_size(layer->steps[INPUT], last);
    layer->call.dropped = (uint64_t)1 << last;
    layer->call.fresh = layout->rank > last ? layer->call.dropped : 0;
    sw_tensor *result = swi_tensor_allocate(&layer->attempt, (swi_request){.layout = layout,
                                                                           .dtype = layer->dtype,
                                                                           .device = layer->device,
                                                                           .zeroed = depth == 0});
    if (!swi_has_values(result))
        return result;
    swi_loop loop = swi_loop_begin(swi_multiply_saturating(result->step->numel, depth) / 8);
    bool is_done = depth == 0 || multiply_few_rows(layer, result, depth) || multiply(layer, result);
    if (is_done && layer->steps[BIAS])
        add_bias(layer, result);
    swi_loop_end(loop);
    return swi_unless_out_of_memory(result, is_done);
}

sw_tensor *sw_linear_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight,
                        const sw_tensor *bias) {
    swi_layer layer;
    sw_layout layout;
    sw_error *error = swi_layer_begin(
        &layer, site,
        (swi_call){
            .rule = SWI_RULE_COMPUTE, .form = "linear(...)", .verb = "apply a linear layer to"},
        (swi_layer_operand[]){{.tensor = input, .name = "the input"},
                              {.tensor = weight, .name = "its weight"},
                              {bias, "its bias", SWI_OPTIONAL},
                              {0}});
    if (!error)
        error = swi_layer_shape(&layer, swi_layout_linear, NULL, &layout);
    if (!error && (layer.dtype == SW_BOOL || !swi_is_computable(layer.dtype)))
        error = SWI_FAIL(&layer.attempt, .facts = {layer.dtype},
                         .reason = "there is no matrix product of {0:dtype}: convert with to()");
    return swi_layer_end(&layer, error ? NULL : compute(&layer, &layout), error);
}
