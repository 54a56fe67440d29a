/* The activations that have kernels of their own. */
#include <stridewise/layers.h>

#include "kernels/kernels.h"
#include "layout/broadcast.h"
#include "loop/map/map.h"
#include "ops/rule.h"
#include "tensor/write.h"

typedef struct activating {
    int kind;
    double slope;
} activating;

static bool plan(swi_job *job, swi_result_plan *out) {
    sw_layout in;
    swi_step_layout(job->steps[0], &in);
    swi_layout_push_dims(&out->layout, &in, 0, in.rank);
    out->keeps_order = true;
    return swi_is_float(job, out->dtype) &&
           (swi_call_has(job->attempt.call, SWI_WRITES)
                ? swi_passes(job, swi_check_unaliased(&job->attempt))
                : swi_layout_elementwise(&in, 1, true, &out->layout, &job->refusal.why));
}

static bool run(swi_job *job, const swi_operand *out) {
    const activating *how = job->settings;
    sw_dtype dtype = out->dtype, wide = swi_compute_dtype(dtype);
    swi_map map = {.kernel = swi_active_kernels()->maps.of[wide][how->kind],
                   .settings = &how->slope,
                   .cost = how->kind == SWI_LEAKY_RELU ? 1 : 4,
                   .count = 2,
                   .operands = {*out, swi_elements(job, 0)},
                   .rounded = {dtype, dtype},
                   .computed = {wide, wide}};
    swi_run_map(&map, swi_shape_of(job, 0));
    return true;
}

static sw_tensor *activate(const sw_site *site, const char *form, const sw_tensor *input, int kind,
                           double slope) {
    static const swi_op op = {
        .verb = "apply an activation to", .operands = {{"the input"}}, .plan = plan, .run = run};
    return swi_make(site, &(swi_call){.op = &op, .form = form}, SW_TENSORS(input),
                    &(activating){kind, slope});
}

static sw_error *activate_in_place(const sw_site *site, const char *form, sw_tensor *input,
                                   int kind, double slope) {
    static const swi_op op = {.verb = "apply an activation to",
                              .traits = SWI_WRITES,
                              .operands = {{"the input"}},
                              .plan = plan,
                              .run = run};
    return swi_invoke(site, &(swi_call){.op = &op, .form = form}, SW_TENSORS(input),
                      &(activating){kind, slope}, NULL);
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
