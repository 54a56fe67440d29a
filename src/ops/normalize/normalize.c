/* Softmax and layer normalisation. */
#include <stridewise/layers.h>

#include "layout/dense.h"
#include "loop/scratch.h"
#include "ops/layer.h"
#include "ops/normalize/loop.h"

enum {
    INPUT,
    WEIGHT,
    BIAS
};

/* The lines that run along the dims from `first` up to `end`. An input that is not row-major is
 * copied to the result, and worked on there. */
static swi_lines lines_of(const swi_layer *layer, const sw_tensor *result, int first, int end) {
    sw_dims shape = layer->shapes[INPUT];
    swi_operand in = swi_elements(&layer->held[INPUT]), out = swi_elements(result);
    swi_lines lines = {
        .out = out.data, .in = in.data, .dtype = layer->dtype, .outer = 1, .length = 1, .inner = 1};
    for (int d = 0; d < (int)shape.count; d++)
        *(d < first ? &lines.outer : d < end ? &lines.length : &lines.inner) *= shape.values[d];
    if (!swi_is_row_major(shape, in.strides)) {
        swi_copy((int)shape.count, shape.values, out, in);
        lines.in = out.data;
    }
    return lines;
}

static sw_tensor *softmax(const sw_site *site, const sw_tensor *input, int64_t dim, bool is_log) {
    swi_layer layer;
    sw_layout layout;
    int along = 0;
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = is_log ? "log_softmax(%a)" : "softmax(%a)",
                     .verb = "take the softmax of",
                     .numbers = {dim}};
    sw_error *error = swi_layer_begin_on(&layer, site, call, input);
    if (!error &&
        !(swi_wrap_dim(dim, input->step->rank, &along, &layer.clash.why) &&
          sw_layout_dense(layer.shapes[INPUT], SW_CONTIGUOUS_FORMAT, &layout, &layer.clash.why)))
        error = swi_layer_refuse(&layer);
    if (error || (error = swi_layer_check_float(&layer, layer.dtype)))
        return swi_layer_end(&layer, NULL, error);
    sw_tensor *result = swi_layer_allocate(&layer, &layout);
    if (swi_has_values(result)) {
        swi_loop loop = swi_loop_begin(result->step->numel);
        bool is_done = swi_softmax_lines(lines_of(&layer, result, along, along + 1), is_log);
        swi_loop_end(loop);
        result = swi_unless_out_of_memory(result, is_done);
    }
    return swi_layer_end(&layer, result, NULL);
}

sw_tensor *sw_softmax_at(const sw_site *site, const sw_tensor *input, int64_t dim) {
    return softmax(site, input, dim, false);
}

sw_tensor *sw_log_softmax_at(const sw_site *site, const sw_tensor *input, int64_t dim) {
    return softmax(site, input, dim, true);
}

static sw_tensor *normalize(const swi_layer *layer, const sw_layout *layout, int dims, double eps) {
    sw_tensor *result = swi_layer_allocate(layer, layout);
    if (!swi_has_values(result))
        return result;
    swi_loop loop = swi_loop_begin(result->step->numel);
    swi_scratch scratch = {0};
    sw_dtype dtype = swi_compute_dtype(layer->dtype);
    const char *weight = swi_layer_rows(layer, WEIGHT, dtype, &scratch);
    const char *bias = swi_layer_rows(layer, BIAS, dtype, &scratch);
    bool is_done = !scratch.failed &&
                   swi_normalize_lines(lines_of(layer, result, layout->rank - dims, layout->rank),
                                       weight, bias, eps);
    swi_scratch_free(&scratch);
    swi_loop_end(loop);
    return swi_unless_out_of_memory(result, is_done);
}

sw_tensor *sw_layer_norm_at(const sw_site *site, const sw_tensor *input, sw_dims shape,
                            const sw_tensor *weight, const sw_tensor *bias, double eps) {
    swi_layer layer;
    sw_layout layout;
    sw_error *error =
        swi_layer_begin(&layer, site,
                        (swi_call){.rule = SWI_RULE_COMPUTE,
                                   .form = "layer_norm(%t)",
                                   .verb = "normalise",
                                   .lists = {shape}},
                        (swi_layer_operand[]){{.tensor = input, .name = "the input"},
                                              {weight, "its weight", SWI_OPTIONAL | SWI_WIDER},
                                              {bias, "its bias", SWI_OPTIONAL | SWI_WIDER},
                                              {0}});
    if (error || (error = swi_layer_shape(&layer, swi_layout_layer_norm, &shape, &layout)) ||
        (error = swi_layer_check_float(&layer, layer.dtype)))
        return swi_layer_end(&layer, NULL, error);
    return swi_layer_end(&layer, normalize(&layer, &layout, (int)shape.count, eps), NULL);
}
