/* The layers that work element by element: activations and dropout. */
#include <stridewise/layers.h>

#include "kernels/kernels.h"
#include "layout/broadcast.h"
#include "loop/map/map.h"
#include "ops/create/random.h"
#include "ops/dropout/loop.h"
#include "ops/layer.h"
#include "tensor/write.h"

static sw_error *begin(swi_layer *layer, const sw_site *site, const char *form, const char *verb,
                       const sw_tensor *input) {
    return swi_layer_begin_on(layer, site,
                              (swi_call){.rule = SWI_RULE_NONE, .form = form, .verb = verb}, input);
}

/* A result in the input's memory order. */
static sw_tensor *allocate_like_input(swi_layer *layer) {
    sw_layout in, layout;
    swi_step_layout(layer->steps[0], &in);
    swi_layout_copy(&layout, &in);
    layout.offset = 0;
    return swi_layout_elementwise(&in, 1, true, &layout, &layer->clash.why)
               ? swi_layer_allocate(layer, &layout)
               : swi_tensor_failing(swi_layer_refuse(layer));
}

static sw_error *check_overwritable(const swi_layer *layer) {
    sw_error *error = swi_check_unaliased(&layer->attempt);
    return error ? error : swi_check_writable(&layer->attempt, &layer->held[0]);
}

static void count_write(const swi_layer *layer) {
    swi_announce_write(&layer->attempt, &layer->held[0]);
    layer->held[0].storage->writes++;
}

/* ---- Activations ---- */

static void activate_into(const swi_layer *layer, const sw_tensor *out, int kind, double slope) {
    if (!swi_has_values(out))
        return;
    sw_dtype dtype = layer->dtype, wide = swi_compute_dtype(dtype);
    swi_map map = {.kernel = swi_active_kernels()->maps.of[wide][kind],
                   .settings = &slope,
                   .cost = kind == SWI_LEAKY_RELU ? 1 : 4,
                   .count = 2,
                   .operands = {swi_elements(out), swi_elements(&layer->held[0])},
                   .rounded = {dtype, dtype},
                   .computed = {wide, wide}};
    swi_loop loop = swi_loop_begin(out->step->numel);
    swi_run_map(&map, layer->shapes[0]);
    swi_loop_end(loop);
}

static sw_tensor *activate(const sw_site *site, const char *form, const sw_tensor *input, int kind,
                           double slope) {
    swi_layer layer;
    sw_error *error = begin(&layer, site, form, "apply an activation to", input);
    if (error || (error = swi_layer_check_float(&layer, layer.dtype)))
        return swi_layer_end(&layer, NULL, error);
    sw_tensor *result = allocate_like_input(&layer);
    activate_into(&layer, result, kind, slope);
    return swi_layer_end(&layer, result, NULL);
}

static sw_error *activate_in_place(const sw_site *site, const char *form, sw_tensor *input,
                                   int kind, double slope) {
    swi_layer layer;
    sw_error *error = begin(&layer, site, form, "apply an activation to", input);
    if (!error && !(error = swi_layer_check_float(&layer, layer.dtype)) &&
        !(error = check_overwritable(&layer))) {
        count_write(&layer);
        activate_into(&layer, &layer.held[0], kind, slope);
    }
    swi_layer_end(&layer, NULL, NULL);
    return error;
}

sw_tensor *sw_gelu_at(const sw_site *site, const sw_tensor *input, bool uses_tanh) {
    return activate(site, "gelu(...)", input, uses_tanh ? SWI_GELU_TANH : SWI_GELU, 0);
}

sw_tensor *sw_silu_at(const sw_site *site, const sw_tensor *input) {
    return activate(site, "silu(...)", input, SWI_SILU, 0);
}

sw_error *sw_silu__at(const sw_site *site, sw_tensor *input) {
    return activate_in_place(site, "silu(..., inplace=True)", input, SWI_SILU, 0);
}

sw_tensor *sw_leaky_relu_at(const sw_site *site, const sw_tensor *input, double slope) {
    return activate(site, "leaky_relu(...)", input, SWI_LEAKY_RELU, slope);
}

sw_error *sw_leaky_relu__at(const sw_site *site, sw_tensor *input, double slope) {
    return activate_in_place(site, "leaky_relu(..., inplace=True)", input, SWI_LEAKY_RELU, slope);
}

/* ---- Dropout ---- */

static sw_error *begin_dropout(swi_layer *layer, const sw_site *site, const char *form,
                               const sw_tensor *input, double chance) {
    sw_error *error = begin(layer, site, form, "apply dropout to", input);
    if (error || (error = swi_layer_check_chance(layer, chance)) || chance == 0)
        return error;
    return swi_layer_check_float(layer, layer->dtype);
}

static sw_tensor *drop_out(swi_layer *layer, double chance) {
    sw_tensor *result = allocate_like_input(layer);
    if (!swi_has_values(result))
        return result;
    int64_t count = result->step->numel;
    swi_dropout dropout = {chance, swi_reserve_draws(NULL, (uint64_t)count)};
    swi_loop loop = swi_loop_begin(count);
    swi_copy(result->step->rank, layer->shapes[0].values, swi_elements(result),
             swi_elements(&layer->held[0]));
    swi_drop_out(dropout, 0, result->storage->data, layer->dtype, count);
    swi_loop_end(loop);
    return result;
}

sw_tensor *sw_dropout_at(const sw_site *site, const sw_tensor *input, double chance) {
    swi_layer layer;
    sw_error *error = begin_dropout(&layer, site, "dropout(...)", input, chance);
    return swi_layer_end(&layer,
                         error         ? NULL
                         : chance == 0 ? sw_retain(input)
                                       : drop_out(&layer, chance),
                         error);
}

static sw_error *drop_out_in_place(swi_layer *layer, double chance) {
    SW_AUTO sw_tensor *result = drop_out(layer, chance);
    if (!swi_failed(result))
        count_write(layer);
    if (swi_has_values(result))
        swi_run_copy(layer->shapes[0], swi_elements(&layer->held[0]), swi_elements(result));
    return sw_error_retain(result->error);
}

sw_error *sw_dropout__at(const sw_site *site, sw_tensor *input, double chance) {
    swi_layer layer;
    sw_error *error = begin_dropout(&layer, site, "dropout(..., inplace=True)", input, chance);
    if (!error && chance > 0 && !(error = check_overwritable(&layer)))
        error = drop_out_in_place(&layer, chance);
    swi_layer_end(&layer, NULL, NULL);
    return error;
}
