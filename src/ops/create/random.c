/* Random tensors. A call just reserves a range of draws, and any thread computes any part. */

#include <math.h>
#include <pthread.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/draws.h"
#include "base/memory.h"
#include "ops/create/create.h"
#include "tensor/write.h"

struct sw_generator {
    _Atomic(uint64_t) seed, drawn;
};

static sw_generator default_generator;

static void seed_from_system(void) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) != 0)
        seed = (uint64_t)time(NULL) ^ (uintptr_t)&seed;
    default_generator.seed = seed;
}

static sw_generator *or_default(sw_generator *generator) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!generator)
        pthread_once(&once, seed_from_system);
    return generator ? generator : &default_generator;
}

sw_generator *sw_generator_new(uint64_t seed) {
    sw_generator *generator = swi_allocate(sizeof *generator);
    if (generator)
        *generator = (sw_generator){seed, 0};
    return generator;
}

void sw_generator_release(sw_generator *generator) {
    swi_free(generator);
}

void sw_manual_seed(sw_generator *generator, uint64_t seed) {
    generator = or_default(generator);
    generator->seed = seed;
    generator->drawn = 0;
}

uint64_t sw_initial_seed(sw_generator *generator) {
    return or_default(generator)->seed;
}

typedef struct drawing {
    swi_creation creation; /* A write in place does not use this. */
    sw_generator *generator;
    swi_producer *produce;
    int64_t low, high;            /* These describe integers. */
    double shift, scale, ceiling; /* These describe other numbers. */
    uint64_t origin;              /* The loop sets the rest. */
    int parts;                    /* This is 2 for complex numbers, and else 1. */
    int digits; /* A uniform number has as many as the dtype holds exactly, so it stays below 1. */
} drawing;

static void produce_uniform(const void *context, int64_t first, int64_t count, void *values) {
    const drawing *how = context;
    double unit = ldexp(1, -how->digits), *reals = values;
    for (int64_t i = 0; i < count * how->parts; i++) {
        uint64_t bits = swi_draw(how->origin, first * how->parts + i) >> (64 - how->digits);
        double real = how->shift + (double)(int64_t)bits * unit * how->scale;
        reals[i] = real < how->ceiling ? real : how->ceiling;
    }
}

/* Box and Muller's method: draws 2k and 2k + 1 give a radius and an angle, whose two coordinates
 * are independent normal numbers. Each part of a complex number gets half the variance. */
static void produce_normal(const void *context, int64_t first, int64_t count, void *values) {
    const drawing *how = context;
    int64_t begin = first * how->parts, end = begin + count * how->parts;
    double *reals = values;
    for (int64_t pair = begin - begin % 2; pair < end; pair += 2) {
        double above_zero = (double)(int64_t)((swi_draw(how->origin, pair) >> 11) + 1) * 0x1p-53;
        double angle =
            (double)(int64_t)(swi_draw(how->origin, pair + 1) >> 11) * (2 * M_PI * 0x1p-53);
        double radius = how->scale * sqrt(-2 * log(above_zero) / how->parts);
        double x = how->shift + radius * cos(angle), y = how->shift + radius * sin(angle);
        if (pair >= begin)
            reals[pair - begin] = x;
        if (pair + 1 < end)
            reals[pair + 1 - begin] = y;
    }
}

/* The lowest 2^64 mod span draws would make small results likelier, so they are drawn again. */
static void produce_integers(const void *context, int64_t first, int64_t count, void *values) {
    const drawing *how = context;
    uint64_t span = (uint64_t)how->high - (uint64_t)how->low, unfair = -span % span;
    uint64_t *integers = values;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = swi_draw(how->origin, first + i);
        while (bits < unfair)
            bits = swi_scramble(bits + SWI_GOLDEN_RATIO);
        integers[i] = (uint64_t)how->low + bits % span;
    }
}

uint64_t swi_reserve_draws(sw_generator *generator, uint64_t count) {
    generator = or_default(generator);
    uint64_t first = atomic_fetch_add(&generator->drawn, count);
    return swi_scramble(generator->seed + SWI_GOLDEN_RATIO) + SWI_GOLDEN_RATIO * first;
}

/* The numbers are drawn in row-major order, so that they do not depend on the strides. For any
 * other layout they pass through scratch, which this takes. It always returns true. */
static bool plan_staging(swi_job *job, const swi_result_plan *out) {
    if (job->device == SW_CPU && !sw_layout_is_contiguous(&out->layout, SW_CONTIGUOUS_FORMAT))
        swi_scratch_take(&job->scratch, sw_layout_numel(&out->layout), 1, out->dtype);
    return true;
}

/* The loop reserves two draws for each element, which is the most that any producer uses. */
static bool draw(swi_job *job, const swi_operand *out) {
    drawing *how = job->settings;
    const sw_layout *layout = &job->results->layout;
    int64_t count = sw_layout_numel(layout);
    bool is_complex = sw_dtype_kind(out->dtype) == SW_NUMBER_COMPLEX;
    how->origin = swi_reserve_draws(how->generator, 2 * (uint64_t)count);
    how->parts = is_complex ? 2 : 1;
    how->digits = swi_dtypes[out->dtype].digits;
    sw_dtype produced = how->produce == produce_integers ? SW_INT64
                        : is_complex                     ? SW_COMPLEX128
                                                         : SW_FLOAT64;
    char *data = job->scratch.count ? job->scratch.blocks[0] : out->data;
    swi_generate((swi_operand){data, out->dtype, NULL}, count, produced, how->produce, how);
    if (job->scratch.count) {
        sw_layout rows;
        sw_layout_dense(swi_shape(layout), SW_CONTIGUOUS_FORMAT, &rows, NULL);
        swi_copy(rows.rank, rows.shape, *out, (swi_operand){data, out->dtype, rows.strides});
    }
    return true;
}

static bool holds_fractions(swi_job *job, sw_dtype dtype) {
    return (sw_dtype_kind(dtype) >= SW_NUMBER_FLOAT && swi_is_computable(dtype)) ||
           SWI_REFUSE_JOB(
               job, .kind = SW_DTYPE_MISMATCH, .fault = SW_FAULT_DTYPE, .facts = {dtype},
               .reason =
                   "it draws fractions, which need a float of 16 bits or more, not {0:dtype}");
}

static bool plan_fractions(swi_job *job, swi_result_plan *out) {
    return swi_plan_creation(job, job->attempt.call->lists[0], out) &&
           holds_fractions(job, out->dtype) && plan_staging(job, out);
}

static sw_tensor *draw_fractions(const sw_site *site, const swi_call *call, sw_tensors models,
                                 swi_creation creation, sw_generator *generator,
                                 swi_producer *produce) {
    drawing how = {
        .creation = creation, .generator = generator, .produce = produce, .scale = 1, .ceiling = 1};
    return swi_make(site, call, models, &how);
}

sw_tensor *sw_rand_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                      sw_generator *generator) {
    static const swi_op op = {
        .form = "rand(%l)", .verb = SWI_CREATE, .plan = plan_fractions, .run = draw};
    return draw_fractions(site, &(swi_call){.op = &op, .lists = {shape}}, (sw_tensors){0},
                          (swi_creation){dtype, device}, generator, produce_uniform);
}

sw_tensor *sw_rand_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                           sw_device device, sw_memory_format format, sw_generator *generator) {
    static const swi_op op = {SWI_LIKE("rand_like(...)"), .plan = plan_fractions, .run = draw};
    return draw_fractions(site, &(swi_call){.op = &op, .numbers = {format}}, SW_TENSORS(model),
                          (swi_creation){dtype, device}, generator, produce_uniform);
}

sw_tensor *sw_randn_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                       sw_generator *generator) {
    static const swi_op op = {
        .form = "randn(%l)", .verb = SWI_CREATE, .plan = plan_fractions, .run = draw};
    return draw_fractions(site, &(swi_call){.op = &op, .lists = {shape}}, (sw_tensors){0},
                          (swi_creation){dtype, device}, generator, produce_normal);
}

sw_tensor *sw_randn_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                            sw_device device, sw_memory_format format, sw_generator *generator) {
    static const swi_op op = {SWI_LIKE("randn_like(...)"), .plan = plan_fractions, .run = draw};
    return draw_fractions(site, &(swi_call){.op = &op, .numbers = {format}}, SW_TENSORS(model),
                          (swi_creation){dtype, device}, generator, produce_normal);
}

static bool plan_integers(swi_job *job, swi_result_plan *out) {
    const drawing *how = job->settings;
    int64_t low = how->low, high = how->high;
    if (low >= high)
        return SWI_REFUSE_JOB(job, .reason = "low, {0}, must be less than high, {1}",
                              .facts = {low, high});
    if (!swi_plan_creation(job, job->attempt.call->lists[0], out))
        return false;
    sw_number_kind kind = sw_dtype_kind(out->dtype);
    if (kind == SW_NUMBER_COMPLEX)
        return SWI_REFUSE_JOB(job, .reason = "randint does not make {0:dtype}",
                              .facts = {out->dtype});
    if (((kind == SW_NUMBER_BOOL || kind == SW_NUMBER_UINT) && low < 0) ||
        (kind == SW_NUMBER_BOOL && high > 2))
        return SWI_REFUSE_JOB(job, .reason = "{0:dtype} cannot hold every number from {1} to {2}",
                              .facts = {out->dtype, low, high - 1});
    return swi_passes(job, swi_check_scalar(&job->attempt, sw_scalar_int(low), out->dtype,
                                            SWI_OVERFLOW_REFUSED)) &&
           swi_passes(job, swi_check_scalar(&job->attempt, sw_scalar_int(high - 1), out->dtype,
                                            SWI_OVERFLOW_REFUSED)) &&
           plan_staging(job, out);
}

static drawing integers(int64_t low, int64_t high, swi_creation creation, sw_generator *generator) {
    return (drawing){.creation = creation,
                     .generator = generator,
                     .produce = produce_integers,
                     .low = low,
                     .high = high};
}

sw_tensor *sw_randint_at(const sw_site *site, int64_t low, int64_t high, sw_dims shape,
                         sw_dtype dtype, sw_device device, sw_generator *generator) {
    static const swi_op op = {
        .form = "randint(%i, %i, %t)", .verb = SWI_CREATE, .plan = plan_integers, .run = draw};
    drawing how = integers(low, high, (swi_creation){dtype, device}, generator);
    swi_call call = {.op = &op, .numbers = {low, high}, .lists = {shape}};
    return swi_make(site, &call, (sw_tensors){0}, &how);
}

sw_tensor *sw_randint_like_at(const sw_site *site, const sw_tensor *model, int64_t low,
                              int64_t high, sw_dtype dtype, sw_device device,
                              sw_memory_format format, sw_generator *generator) {
    static const swi_op op = {SWI_LIKE("randint_like(...)"), .plan = plan_integers, .run = draw};
    drawing how = integers(low, high, (swi_creation){dtype, device}, generator);
    return swi_make(site, &(swi_call){.op = &op, .numbers = {format}}, SW_TENSORS(model), &how);
}

/* ---- Filling a tensor that exists. The call holds the distribution's two parameters. ---- */

static bool plan_fill(swi_job *job, swi_result_plan *out) {
    swi_step_layout(job->steps[0], &out->layout);
    return holds_fractions(job, out->dtype) &&
           swi_passes(job, swi_check_unaliased(&job->attempt)) && plan_staging(job, out);
}

static bool plan_uniform(swi_job *job, swi_result_plan *out) {
    double width = ((const drawing *)job->settings)->scale;
    return width >= 0 && isfinite(width)
               ? plan_fill(job, out)
               : SWI_REFUSE_JOB(job, .reason = "the bounds must be finite, and in order");
}

sw_error *sw_uniform__at(const sw_site *site, sw_tensor *tensor, double low, double high,
                         sw_generator *generator) {
    static const swi_op op = {.form = "uniform_(%v, %v)",
                              .verb = "fill",
                              .traits = SWI_WRITES,
                              .plan = plan_uniform,
                              .run = draw};
    sw_scalar bounds[] = {sw_scalar_float(low), sw_scalar_float(high)};
    /* Nothing at least one step of the dtype below `high` can be rounded up to it. */
    double step = fabs(ldexp(high, 1 - swi_dtypes[sw_tensor_dtype(tensor)].digits));
    drawing how = {.generator = generator,
                   .produce = produce_uniform,
                   .shift = low,
                   .scale = high - low,
                   .ceiling = fmax(low, high - step)};
    return swi_invoke(site, &(swi_call){.op = &op, .extra = bounds}, SW_TENSORS(tensor), &how,
                      NULL);
}

static bool plan_normal(swi_job *job, swi_result_plan *out) {
    double deviation = ((const drawing *)job->settings)->scale;
    return deviation >= 0 ? plan_fill(job, out)
                          : SWI_REFUSE_JOB(job, .reason = "a standard deviation must be 0 or more");
}

sw_error *sw_normal__at(const sw_site *site, sw_tensor *tensor, double mean, double deviation,
                        sw_generator *generator) {
    static const swi_op op = {.form = "normal_(%v, %v)",
                              .verb = "fill",
                              .traits = SWI_WRITES,
                              .plan = plan_normal,
                              .run = draw};
    sw_scalar moments[] = {sw_scalar_float(mean), sw_scalar_float(deviation)};
    drawing how = {
        .generator = generator, .produce = produce_normal, .shift = mean, .scale = deviation};
    return swi_invoke(site, &(swi_call){.op = &op, .extra = moments}, SW_TENSORS(tensor), &how,
                      NULL);
}
