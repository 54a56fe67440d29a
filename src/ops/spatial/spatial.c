#include "ops/spatial/spatial.h"

#include "explain/spatial.h"

void swi_add_keyword(swi_keywords *keywords, const char *name, sw_dims list, int64_t usual) {
    if (!list.values || list.count < 1 || list.count > 2)
        return;
    int64_t first = list.values[0], last = list.values[list.count - 1];
    if (first != usual || last != usual)
        keywords->items[keywords->count++] =
            (swi_keyword){.name = name, .count = 1 + (first != last), .values = {first, last}};
}

void swi_add_flag(swi_keywords *keywords, const char *code, bool is_set) {
    if (is_set)
        keywords->items[keywords->count++] = (swi_keyword){.name = code};
}

sw_error *swi_spatial_plan(swi_layer *layer, const swi_spatial *spatial, sw_layout *out) {
    sw_layout in;
    swi_step_layout(layer->steps[0], &in);
    if (spatial->rule(spatial, &in, out, &layer->clash))
        return NULL;
    return swi_certain(
        swi_explain_spatial(&layer->attempt, spatial, &layer->clash, layer->steps, layer->names));
}

sw_error *swi_check_per_channel(swi_layer *layer, int operand, swi_side model, int64_t channels) {
    bool fits =
        !layer->steps[operand] ||
        (swi_expect(&layer->clash, layer->shapes, (swi_side){operand, SWI_RANK}, SWI_NO_SIDE, 1,
                    "expects a vector with an entry for each channel and gets {1 dim}") &&
         swi_expect(&layer->clash, layer->shapes, (swi_side){operand, 0}, model, channels,
                    "expects an entry for each of {0 channel} and gets {1}"));
    return fits ? NULL : swi_layer_refuse(layer);
}

swi_images swi_images_of(const sw_tensor *tensor, int dims) {
    sw_layout own, layout;
    swi_step_layout(tensor->step, &own);
    swi_layout_as_images(&own, dims, &layout);
    swi_images images = {.data = swi_elements(tensor).data, .dtype = tensor->step->dtype};
    for (int d = 0; d < 4; d++) {
        images.shape[d] = layout.shape[d];
        images.strides[d] = layout.shape[d] > 1 ? layout.strides[d] : d == SWI_COLUMN;
    }
    return images;
}
