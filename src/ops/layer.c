#include "ops/layer.h"

#include "explain/rearrangements.h"
#include "explain/sizes.h"

static sw_error *explain_difference(const swi_layer *layer, int operand) {
    sw_dtype dtype = layer->steps[operand]->dtype;
    bool is_meta = swi_is_meta(&layer->held[operand]);
    sw_error draft;
    swi_draft_failure(&draft, &layer->attempt, &(sw_refusal){.reason = ""});
    swi_text *because = &draft.finding.because;
    if (is_meta != (layer->device == SW_META))
        swi_text_printf(because, "%s is a meta tensor, and %s is not",
                        layer->names[is_meta ? operand : 0], layer->names[is_meta ? 0 : operand]);
    else
        swi_text_printf(because, "%s is of %s and %s of %s: convert one with to()", layer->names[0],
                        sw_dtype_name(layer->dtype), layer->names[operand], sw_dtype_name(dtype));
    return swi_error_finish(&draft);
}

static bool suits(sw_dtype dtype, const swi_layer_operand *operand) {
    sw_dtype own = operand->tensor->step->dtype;
    return own == dtype || operand->freedoms & SWI_OWN_DTYPE ||
           (operand->freedoms & SWI_WIDER && own == swi_compute_dtype(dtype));
}

sw_error *swi_layer_begin(swi_layer *layer, const sw_site *site, swi_call call,
                          const swi_layer_operand *operands) {
    layer->call = call;
    layer->attempt = swi_attempt_on(site, &layer->call, operands[0].tensor);
    for (layer->count = 0; operands[layer->count].name; layer->count++) {
        int k = layer->count;
        const sw_tensor *tensor = operands[k].tensor;
        if (swi_failed(tensor) && (tensor || !(operands[k].freedoms & SWI_OPTIONAL)))
            return swi_error_of(&layer->attempt, tensor);
        swi_hold(&layer->held[k], tensor);
        layer->steps[k] = layer->held[k].step;
        layer->shapes[k] = tensor ? swi_step_shape(tensor->step) : sw_dims_of(NULL, 0);
        layer->names[k] = operands[k].name;
    }
    layer->dtype = sw_tensor_dtype(operands[0].tensor);
    layer->device = sw_tensor_device(operands[0].tensor);
    for (int k = 1; k < layer->count; k++)
        if (layer->steps[k] &&
            (layer->held[k].storage->device != layer->device || !suits(layer->dtype, &operands[k])))
            return explain_difference(layer, k);
    return NULL;
}

sw_tensor *swi_layer_end(swi_layer *layer, sw_tensor *result, sw_error *error) {
    for (int k = 0; k < layer->count; k++)
        swi_let_go(&layer->held[k]);
    return error ? swi_tensor_failing(error) : result;
}

sw_error *swi_layer_refuse(const swi_layer *layer) {
    return swi_certain(
        swi_explain_clash(&layer->attempt, &layer->clash, layer->steps, layer->names));
}

sw_error *swi_layer_shape(swi_layer *layer, swi_shape_rule *rule, const void *settings,
                          sw_layout *out) {
    if (rule(layer->shapes, settings, out, &layer->clash))
        return NULL;
    if (layer->clash.why.kind != SW_SIZE_MISMATCH)
        return swi_layer_refuse(layer);
    sw_error draft;
    swi_draft_clash(&draft, &layer->attempt, &layer->clash, layer->steps, layer->names);
    swi_refused_layer refused = {.rule = rule,
                                 .settings = settings,
                                 .count = layer->count,
                                 .steps = layer->steps,
                                 .shapes = layer->shapes,
                                 .names = layer->names};
    swi_propose_rearrangements(&draft.finding, &refused, &layer->clash);
    return swi_certain(swi_error_finish(&draft));
}

sw_error *swi_layer_check_float(const swi_layer *layer, sw_dtype dtype) {
    if (sw_dtype_kind(dtype) == SW_NUMBER_FLOAT && swi_is_computable(dtype))
        return NULL;
    return SWI_FAIL(&layer->attempt, .facts = {dtype},
                    .reason = "it computes in floats of 16 bits or more, not {0:dtype}: convert "
                              "with float()");
}

sw_error *swi_layer_check_chance(const swi_layer *layer, double chance) {
    if (chance >= 0 && chance <= 1)
        return NULL;
    return SWI_FAIL(&layer->attempt, .category = SW_VALUE_ERROR,
                    .reason = "the chance of dropout must be from 0 to 1");
}

sw_tensor *swi_layer_allocate(const swi_layer *layer, const sw_layout *layout) {
    return swi_tensor_allocate(
        &layer->attempt,
        (swi_request){.layout = layout, .dtype = layer->dtype, .device = layer->device});
}

sw_tensor *swi_unless_out_of_memory(sw_tensor *result, bool is_done) {
    if (is_done)
        return result;
    sw_release(result);
    return swi_tensor_failing(&swi_out_of_memory_error);
}

swi_operand swi_stretched_elements(const sw_tensor *tensor, int rank, int64_t *strides) {
    const swi_step *step = tensor->step;
    for (int d = 0, own = step->rank - rank; d < rank; d++, own++)
        strides[d] = own < 0 || swi_step_size(step, own) == 1 ? 0 : swi_step_stride(step, own);
    return (swi_operand){swi_elements(tensor).data, step->dtype, strides};
}

const char *swi_layer_rows(const swi_layer *layer, int operand, sw_dtype dtype,
                           swi_scratch *scratch) {
    if (!layer->steps[operand] || layer->steps[operand]->numel == 0)
        return NULL;
    return swi_scratch_rows(scratch, layer->shapes[operand], swi_elements(&layer->held[operand]),
                            dtype);
}
