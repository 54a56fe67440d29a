/* Evenly spaced numbers, given both ends. */
#include <stridewise/create.h>

#include "ops/create/create.h"
#include "tensor/scalar.h"

typedef struct spacing {
    int64_t steps;
    int parts; /* 2 for complex numbers */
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

/* The parts of an end, once the dtype has rounded it. */
static void round_end(sw_scalar value, sw_dtype dtype, double *parts) {
    swi_element element;
    swi_scalar_store(value, &element, dtype);
    value = swi_scalar_load(&element, dtype);
    parts[0] = swi_scalar_real(value);
    parts[1] = value.kind == SW_NUMBER_COMPLEX ? value.parts[1] : 0;
}

static sw_error *check(const swi_attempt *attempt, const sw_scalar *ends, int64_t steps,
                       sw_dtype dtype) {
    if (steps < 0)
        return SWI_FAIL(attempt, .reason = "{0} steps are a negative number", .facts = {steps});
    if (steps > 1 && (dtype == SW_BOOL || !swi_is_computable(dtype)))
        return SWI_FAIL(attempt, .reason = "linspace does not make {0:dtype}", .facts = {dtype});
    sw_error *error = NULL;
    for (int i = 0; i < 2 && !error; i++) {
        if (ends[i].kind == SW_NUMBER_COMPLEX && sw_dtype_kind(dtype) != SW_NUMBER_COMPLEX)
            return SWI_FAIL(attempt, .reason = "an end is complex, and {0:dtype} is not",
                            .facts = {dtype});
        if (steps > i || !swi_is_scalar(ends[i]))
            error = swi_check_scalar(attempt, ends[i], dtype, SWI_OVERFLOW_REFUSED);
    }
    return error;
}

sw_tensor *sw_linspace_at(const sw_site *site, sw_scalar start, sw_scalar end, int64_t steps,
                          sw_dtype dtype, sw_device device) {
    sw_scalar ends[] = {start, end};
    swi_call call = {.form = "linspace(%v, %v, %i)",
                     .verb = SWI_CREATE,
                     .numbers = {steps},
                     .extra = ends,
                     .extra_size = sizeof ends};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    sw_error *error = swi_check_type(&attempt, dtype, device);
    if (error || (error = check(&attempt, ends, steps, dtype)))
        return swi_tensor_failing(error);
    bool is_complex = sw_dtype_kind(dtype) == SW_NUMBER_COMPLEX;
    spacing line = {.steps = steps, .parts = is_complex ? 2 : 1};
    round_end(start, dtype, line.start);
    round_end(end, dtype, line.end);
    for (int k = 0; k < 2 && steps > 1; k++)
        line.step[k] = (line.end[k] - line.start[k]) / (double)(steps - 1);
    return swi_generate(swi_create(&attempt, SW_DIMS(steps), dtype, device),
                        is_complex ? SW_COMPLEX128 : SW_FLOAT64, produce, &line);
}
