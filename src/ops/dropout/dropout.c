/* Dropout. Its settings are the chance. */
#include <stridewise/layers.h>

#include "layout/broadcast.h"
#include "ops/create/create.h"
#include "ops/dropout/loop.h"
#include "ops/rule.h"
#include "tensor/write.h"

/* The draws follow the result's elements in memory, so in place they are made in a copy of that
 * layout, which is the job's first block of scratch. */
static bool plan(swi_job *job, swi_result_plan *out) {
    sw_layout in;
    swi_step_layout(job->steps[0], &in);
    swi_layout_push_dims(&out->layout, &in, 0, in.rank);
    out->keeps_order = true;
    if (!swi_is_chance(job, *(const double *)job->settings) || !swi_is_float(job, out->dtype) ||
        !swi_layout_elementwise(&in, 1, true, &out->layout, &job->refusal.why))
        return false;
    if (!swi_call_has(job->attempt.call, SWI_WRITES))
        return true;
    if (!swi_passes(job, swi_check_unaliased(&job->attempt)))
        return false;
    if (swi_has_values(job, 0))
        swi_scratch_take(&job->scratch, job->steps[0]->numel, 1, out->dtype);
    return true;
}

static bool run(swi_job *job, const swi_operand *out) {
    const sw_layout *layout = &job->results->layout;
    int64_t count = job->steps[0]->numel;
    swi_dropout dropout = {*(const double *)job->settings,
                           swi_reserve_draws(NULL, (uint64_t)count)};
    swi_copy(layout->rank, layout->shape, *out, swi_elements(job, 0));
    swi_drop_out(dropout, 0, out->data, out->dtype, count);
    return true;
}

static bool run_in_place(swi_job *job, const swi_operand *out) {
    const sw_layout *layout = &job->results->layout;
    swi_operand copy = {job->scratch.blocks[0], out->dtype, layout->strides};
    run(job, &copy);
    swi_copy(layout->rank, layout->shape, *out, copy);
    return true;
}

sw_tensor *sw_dropout_at(const sw_site *site, const sw_tensor *input, double chance) {
    static const swi_op op = {
        .form = "dropout(...)", .verb = "apply dropout to", .plan = plan, .run = run};
    return chance == 0 && input
               ? sw_retain(input)
               : swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(input), &chance);
}

sw_error *sw_dropout__at(const sw_site *site, sw_tensor *input, double chance) {
    static const swi_op op = {.form = "dropout(..., inplace=True)",
                              .verb = "apply dropout to",
                              .traits = SWI_WRITES,
                              .plan = plan,
                              .run = run_in_place};
    if (chance == 0 && !swi_failed(input))
        return NULL;
    return swi_invoke(site, &(swi_call){.op = &op}, SW_TENSORS(input), &chance, NULL);
}
