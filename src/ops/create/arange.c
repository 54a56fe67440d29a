/* Evenly spaced numbers. */
#include <math.h>

#include "ops/create/create.h"
#include "tensor/scalar.h"

enum {
    START,
    END,
    STEP
};

typedef struct ranging {
    swi_creation creation;
    sw_scalar range[STEP + 1];
} ranging;

static bool is_whole(sw_scalar value) {
    return value.kind <= SW_NUMBER_INT || (value.kind == SW_NUMBER_UINT && value.integer >= 0);
}

static bool count_exactly(const sw_scalar *range, int64_t *count, sw_refusal *why) {
    int64_t step = range[STEP].integer, distance;
    if (!swi_subtract(range[END].integer, range[START].integer, &distance) ||
        distance == INT64_MIN || step == INT64_MIN)
        return swi_refuse_overflow(why);
    *count = swi_divide_up(swi_abs(distance), swi_abs(step));
    return true;
}

static bool count_steps(const sw_scalar *range, sw_dtype dtype, int64_t *count, sw_refusal *why) {
    for (int i = START; i <= STEP; i++)
        if ((unsigned)range[i].kind > SW_NUMBER_FLOAT || !isfinite(swi_scalar_real(range[i])))
            return SWI_REFUSE(why, .reason = "start, end and step must be finite real numbers");
    sw_number_kind kind = sw_dtype_kind(dtype);
    if (swi_is_dtype(dtype) &&
        (kind == SW_NUMBER_BOOL || kind == SW_NUMBER_COMPLEX || !swi_is_computable(dtype)))
        return SWI_REFUSE(why, .reason = "arange does not make {0:dtype}", .facts = {dtype});
    double step = swi_scalar_real(range[STEP]);
    if (step == 0)
        return SWI_REFUSE(why, .reason = "the step cannot be 0");
    /* As in PyTorch, only int64 is counted without rounding. */
    bool is_exact = dtype == SW_INT64 && is_whole(range[START]) && is_whole(range[END]) &&
                    is_whole(range[STEP]);
    double distance = swi_scalar_real(range[END]) - swi_scalar_real(range[START]);
    bool rises = is_exact ? range[END].integer > range[START].integer : distance > 0;
    bool falls = is_exact ? range[END].integer < range[START].integer : distance < 0;
    if (step > 0 ? falls : rises)
        return SWI_REFUSE(
            why, .reason = step > 0 ? "the end is below the start, so the step must be negative"
                                    : "the end is above the start, so the step must be positive");
    if (is_exact)
        return count_exactly(range, count, why);
    double steps = ceil(distance / step);
    if (!(steps < 0x1p63))
        return swi_refuse_overflow(why);
    *count = (int64_t)steps;
    return true;
}

static void produce_integers(const void *context, int64_t first, int64_t count, void *values) {
    const sw_scalar *range = context;
    uint64_t start, step, *integers = values;
    swi_scalar_store(range[START], &start, SW_INT64);
    swi_scalar_store(range[STEP], &step, SW_INT64);
    for (int64_t i = 0; i < count; i++)
        integers[i] = start + step * (uint64_t)(first + i);
}

static void produce_reals(const void *context, int64_t first, int64_t count, void *values) {
    const sw_scalar *range = context;
    double start = swi_scalar_real(range[START]), step = swi_scalar_real(range[STEP]);
    double *reals = values;
    for (int64_t i = 0; i < count; i++)
        reals[i] = start + step * (double)(first + i);
}

static bool plan(swi_job *job, swi_result_plan *out) {
    const ranging *how = job->settings;
    int64_t count = 0;
    return count_steps(how->range, how->creation.dtype, &count, &job->refusal.why) &&
           swi_plan_creation(job, SW_DIMS(count), out);
}

static bool run(swi_job *job, const swi_operand *out) {
    bool is_real = sw_dtype_kind(out->dtype) == SW_NUMBER_FLOAT;
    swi_generate(*out, job->results->layout.shape[0], is_real ? SW_FLOAT64 : SW_INT64,
                 is_real ? produce_reals : produce_integers,
                 ((const ranging *)job->settings)->range);
    return true;
}

sw_tensor *sw_arange_at(const sw_site *site, sw_scalar start, sw_scalar end, sw_scalar step,
                        sw_dtype dtype, sw_device device) {
    static const swi_op op = {.form = "arange(%v, %v, %v)",
                              .verb = SWI_CREATE,
                              .traits = SWI_ENUMERATES,
                              .plan = plan,
                              .run = run};
    ranging how = {{dtype, device}, {start, end, step}};
    bool is_plain = is_whole(start) && start.integer == 0 && is_whole(step) && step.integer == 1;
    swi_call call = {.op = &op,
                     .form = is_plain ? "arange(%v)" : NULL,
                     .extra = is_plain ? &end : how.range,
                     .extra_size = is_plain ? sizeof end : sizeof how.range};
    return swi_make(site, &call, (sw_tensors){0}, &how);
}
