/* Scaled dot-product attention. */
#include <math.h>

#include <stridewise/layers.h>

#include "layout/dense.h"
#include "ops/attention/loop.h"
#include "ops/create/random.h"
#include "ops/layer.h"

/* The size of the dim at `place` from the end, which is 1 if there is none. */
static int64_t size_of(const swi_layer *layer, int operand, int place) {
    sw_dims shape = layer->shapes[operand];
    return (int)shape.count < place ? 1 : shape.values[(int)shape.count - place];
}

/* Whether PyTorch would use its fused kernel, whose result has the query's memory order. */
static bool follows_query(const swi_layer *layer, const sw_attention_options *options, int rank) {
    const swi_step *mask = layer->steps[SWI_MASK];
    bool follows = (rank == 3 || rank == 4) && options->dropout_p == 0 &&
                   !(mask && mask->rank == 3 && rank == 4);
    for (int k = SWI_QUERY; follows && k <= SWI_VALUE; k++) {
        const swi_step *step = layer->steps[k];
        follows = step->rank == rank && step->numel > 0 && swi_step_stride(step, rank - 1) == 1 &&
                  size_of(layer, k, 1) == size_of(layer, SWI_QUERY, 1) &&
                  size_of(layer, k, 4) == size_of(layer, SWI_QUERY, 4) &&
                  size_of(layer, k, 3) <= size_of(layer, SWI_QUERY, 3);
    }
    return follows && size_of(layer, SWI_KEY, 3) == size_of(layer, SWI_VALUE, 3);
}

static sw_error *check_mask(const swi_layer *layer, const sw_attention_options *options) {
    const swi_step *mask = layer->steps[SWI_MASK];
    if (mask && options->is_causal)
        return SWI_FAIL(&layer->attempt, .reason = "it takes a mask or is_causal, but not both");
    if (!mask || mask->dtype == SW_BOOL || mask->dtype == SW_FLOAT32 || mask->dtype == layer->dtype)
        return NULL;
    return SWI_FAIL(&layer->attempt, .facts = {mask->dtype},
                    .reason =
                        "the mask must be of bool, float32 or the query's dtype, not {0:dtype}");
}

static bool attend(const swi_layer *layer, const sw_attention_options *options,
                   const sw_tensor *result) {
    int rank = result->step->rank;
    int64_t strides[SWI_ATTENTION_OPERANDS][SW_MAX_DIMS];
    swi_attention task = {.batch_rank = rank - 2,
                          .batch = swi_step_shape(result->step).values,
                          .queries = size_of(layer, SWI_QUERY, 2),
                          .keys = size_of(layer, SWI_KEY, 2),
                          .features = size_of(layer, SWI_QUERY, 1),
                          .value_features = size_of(layer, SWI_VALUE, 1),
                          .is_causal = options->is_causal};
    task.scale = options->has_scale ? options->scale : 1 / sqrt((double)task.features);
    for (int k = 0; k < SWI_ATTENTION_OPERANDS; k++) {
        const sw_tensor *tensor = k == SWI_ATTENDED ? result : &layer->held[k];
        bool is_shared = options->enable_gqa && (k == SWI_KEY || k == SWI_VALUE);
        task.groups[k] = is_shared ? size_of(layer, SWI_QUERY, 3) / size_of(layer, k, 3) : 1;
        task.operands[k].dtype = layer->dtype;
        if (tensor->step && tensor->step->numel)
            task.operands[k] = swi_stretched_elements(tensor, rank, strides[k]);
    }
    int64_t rows = result->step->numel / task.value_features;
    if (options->dropout_p > 0)
        task.dropout = (swi_dropout){options->dropout_p,
                                     swi_reserve_draws(NULL, (uint64_t)rows * (uint64_t)task.keys)};
    swi_loop loop = swi_loop_begin(swi_multiply_saturating(result->step->numel, task.keys) / 8);
    bool is_done = swi_attend(&task);
    swi_loop_end(loop);
    return is_done;
}

static sw_tensor *compute(swi_layer *layer, const sw_attention_options *options,
                          sw_layout *layout) {
    const swi_step *query = layer->steps[SWI_QUERY];
    if (follows_query(layer, options, layout->rank)) {
        sw_layout own;
        swi_step_layout(query, &own);
        sw_layout_like(&own, SW_PRESERVE_FORMAT, layout, NULL);
        layer->call.rule = SWI_RULE_NONE;
    } else {
        layer->call.dropped = (uint64_t)1 << (query->rank - 1);
        layer->call.fresh =
            (uint64_t)1 << (layout->rank - 1) | (((uint64_t)1 << (layout->rank - query->rank)) - 1);
    }
    sw_tensor *result = swi_layer_allocate(layer, layout);
    return swi_unless_out_of_memory(result,
                                    !swi_has_values(result) || attend(layer, options, result));
}

sw_tensor *sw_scaled_dot_product_attention_at(const sw_site *site, const sw_tensor *query,
                                              const sw_tensor *key, const sw_tensor *value,
                                              const sw_attention_options *options) {
    static const sw_attention_options defaults = SW_ATTENTION_DEFAULTS;
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = "scaled_dot_product_attention(...)",
                     .verb = "apply attention to"};
    swi_attempt attempt = swi_attempt_on(site, &call, query);
    options = options ? options : &defaults;
    sw_error *error = swi_check_struct_size(&attempt, options->struct_size, sizeof *options,
                                            "SW_ATTENTION_DEFAULTS");
    if (error)
        return swi_tensor_failing(error);
    swi_layer layer;
    sw_layout layout;
    error = swi_layer_begin(
        &layer, site, call,
        (swi_layer_operand[]){{.tensor = query, .name = "the query"},
                              {.tensor = key, .name = "the key"},
                              {.tensor = value, .name = "the value"},
                              {options->attn_mask, "the mask", SWI_OPTIONAL | SWI_OWN_DTYPE},
                              {0}});
    if (error || (error = swi_layer_shape(&layer, swi_layout_attention, options, &layout)) ||
        (error = swi_layer_check_float(&layer, layer.dtype)) ||
        (error = check_mask(&layer, options)) ||
        (error = swi_layer_check_chance(&layer, options->dropout_p)))
        return swi_layer_end(&layer, NULL, error);
    return swi_layer_end(&layer, compute(&layer, options, &layout), NULL);
}
