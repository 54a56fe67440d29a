/* Looking up rows of a table. */
#include <stridewise/layers.h>

#include "layout/dense.h"
#include "ops/index/selection.h"
#include "ops/layer.h"

enum {
    INPUT,
    WEIGHT
};

/* Checks every index. That is an attempt on the weight, whose size is what an index outgrows. */
static sw_error *choose_rows(swi_selection *selection, const swi_layer *layer) {
    swi_attempt on_weight = {
        .site = layer->attempt.site, .call = &layer->call, .input = layer->steps[WEIGHT]};
    swi_access indices;
    swi_access_open(&indices, &layer->held[INPUT]);
    selection->attempt = &on_weight;
    sw_error *error = swi_selection_choose(
        selection, &indices,
        (swi_choice){.dim = 0, .counts_from_end = false, .category = SW_INDEX_ERROR});
    selection->attempt = &layer->attempt;
    swi_access_close(&indices);
    return error;
}

static sw_tensor *look_up(swi_layer *layer, const sw_layout *layout) {
    const swi_step *weight = layer->steps[WEIGHT];
    int last = layout->rank - 1;
    layer->call.fresh = (uint64_t)1 << last;
    layer->dtype = weight->dtype;
    sw_tensor *result = swi_layer_allocate(layer, layout);
    if (swi_failed(result) || swi_is_meta(result) || layer->steps[INPUT]->numel == 0)
        return result;
    sw_layout rows;
    swi_layout_begin(&rows, weight->offset);
    for (int d = 0; d <= last; d++)
        swi_layout_push(&rows, layout->shape[d], d == last ? swi_step_stride(weight, 1) : 0);
    swi_selection selection;
    sw_error *error = swi_selection_open(&selection, &layer->attempt, &layer->held[WEIGHT], &rows,
                                         layer->shapes[INPUT], 0);
    if (!error && !(error = choose_rows(&selection, layer)) && swi_has_values(result))
        swi_selection_read_into(&selection, result);
    swi_selection_close(&selection);
    if (error)
        sw_release(result);
    return error ? swi_tensor_failing(error) : result;
}

sw_tensor *sw_embedding_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight) {
    swi_layer layer;
    sw_layout layout;
    sw_error *error = swi_layer_begin(
        &layer, site,
        (swi_call){
            .rule = SWI_RULE_COMPUTE, .form = "embedding(...)", .verb = "look up embeddings with"},
        (swi_layer_operand[]){{.tensor = input, .name = "the input"},
                              {.tensor = weight, .name = "its weight", .freedoms = SWI_OWN_DTYPE},
                              {0}});
    if (!error)
        error = swi_layer_shape(&layer, swi_layout_embedding, NULL, &layout);
    if (!error && layer.dtype != SW_INT64 && layer.dtype != SW_INT32)
        error = SWI_FAIL(
            &layer.attempt, .facts = {layer.dtype},
            .reason = "the indices must be of int64 or int32, not {0:dtype}: convert with long()");
    return swi_layer_end(&layer, error ? NULL : look_up(&layer, &layout), error);
}
