/* Evenly spaced numbers, given both ends. */
#include "ops/create/create.h"
#include "tensor/scalar.h"

typedef struct spacing {
    int64_t steps;
    int parts; /* This is 2 for complex numbers, and else 1. */
    double start[2], end[2], step[2];
} spacing;

/* As in PyTorch, the second half counts back from the end, so that both ends are exact. */
static void produce(const void *context, int64_t first, int64_t count, void *values) {
    const spacing *line = context;
    double *next = values;
    for (int64_t i = first; i < first + count; i++)
        for (int k = 0; k < line->parts; k++)
            *next++ = line->steps == 1 ? line->start[k]
                      : i < line->steps / 2
                          ? line->start[k] + line->step[k] * (double)i
                          : line->end[k] - line->step[k] * (double)(line->steps - 1 - i);
}

/* Gives the parts of an end, once the dtype has rounded it. */
static void round_end(sw_scalar value, sw_dtype dtype, double *parts) {
    swi_element element;
    swi_scalar_store(value, &element, dtype);
    value = swi_scalar_load(&element, dtype);
    parts[0] = swi_scalar_real(value);
    parts[1] = value.kind == SW_NUMBER_COMPLEX ? value.parts[1] : 0;
}

/* The call holds the ends and the number of steps. */
static bool plan(swi_job *job, swi_result_plan *out) {
    const sw_scalar *ends = job->attempt.call->extra;
    int64_t steps = job->attempt.call->numbers[0];
    if (steps < 0)
        return SWI_REFUSE_JOB(job, .reason = "{0} steps are a negative number", .facts = {steps});
    if (!swi_plan_creation(job, SW_DIMS(steps), out))
        return false;
    sw_dtype dtype = out->dtype;
    if (steps > 1 && (dtype == SW_BOOL || !swi_is_computable(dtype)))
        return SWI_REFUSE_JOB(job, .reason = "linspace does not make {0:dtype}", .facts = {dtype});
    for (int i = 0; i < 2; i++) {
        if (ends[i].kind == SW_NUMBER_COMPLEX && sw_dtype_kind(dtype) != SW_NUMBER_COMPLEX)
            return SWI_REFUSE_JOB(job, .reason = "an end is complex, and {0:dtype} is not",
                                  .facts = {dtype});
        if ((steps > i || !swi_is_scalar(ends[i])) &&
            !swi_passes(job, swi_check_scalar(&job->attempt, ends[i], dtype, SWI_OVERFLOW_REFUSED)))
            return false;
    }
    return true;
}

static bool run(swi_job *job, const swi_operand *out) {
    const sw_scalar *ends = job->attempt.call->extra;
    bool is_complex = sw_dtype_kind(out->dtype) == SW_NUMBER_COMPLEX;
    spacing line = {.steps = job->results->layout.shape[0], .parts = is_complex ? 2 : 1};
    round_end(ends[0], out->dtype, line.start);
    round_end(ends[1], out->dtype, line.end);
    for (int k = 0; k < 2 && line.steps > 1; k++)
        line.step[k] = (line.end[k] - line.start[k]) / (double)(line.steps - 1);
    swi_generate(*out, line.steps, is_complex ? SW_COMPLEX128 : SW_FLOAT64, produce, &line);
    return true;
}

sw_tensor *sw_linspace_at(const sw_site *site, sw_scalar start, sw_scalar end, int64_t steps,
                          sw_dtype dtype, sw_device device) {
    static const swi_op op = {.form = "linspace(%v, %v, %i)",
                              .verb = SWI_CREATE,
                              .traits = SWI_ENUMERATES,
                              .plan = plan,
                              .run = run};
    sw_scalar ends[] = {start, end};
    swi_call call = {.op = &op, .numbers = {steps}, .extra = ends, .extra_size = sizeof ends};
    return swi_make(site, &call, (sw_tensors){0}, &(swi_creation){dtype, device});
}
