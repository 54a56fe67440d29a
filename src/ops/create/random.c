/* Random tensors. A call just reserves a range of draws, and any thread computes any part. */
#include "ops/create/random.h"

#include <math.h>
#include <pthread.h>
#include <sys/random.h>
#include <time.h>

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

typedef struct {
    uint64_t origin;
    int parts;  /* 2 for complex numbers, else 1 */
    int digits; /* of a uniform number: as many as the dtype holds exactly, so it stays below 1 */
    uint64_t low, span;           /* of integers */
    double shift, scale, ceiling; /* of other numbers */
} drawing;

static void produce_uniform(const void *context, int64_t first, int64_t count, void *values) {
    const drawing *plan = context;
    double unit = ldexp(1, -plan->digits), *reals = values;
    for (int64_t i = 0; i < count * plan->parts; i++) {
        uint64_t bits = swi_draw(plan->origin, first * plan->parts + i) >> (64 - plan->digits);
        double real = plan->shift + (double)(int64_t)bits * unit * plan->scale;
        reals[i] = real < plan->ceiling ? real : plan->ceiling;
    }
}

/* Box and Muller's method: draws 2k and 2k + 1 give a radius and an angle, whose two coordinates
 * are independent normal numbers. Each part of a complex number gets half the variance. */
static void produce_normal(const void *context, int64_t first, int64_t count, void *values) {
    const drawing *plan = context;
    int64_t begin = first * plan->parts, end = begin + count * plan->parts;
    double *reals = values;
    for (int64_t pair = begin - begin % 2; pair < end; pair += 2) {
        double above_zero = (double)(int64_t)((swi_draw(plan->origin, pair) >> 11) + 1) * 0x1p-53;
        double angle =
            (double)(int64_t)(swi_draw(plan->origin, pair + 1) >> 11) * (2 * M_PI * 0x1p-53);
        double radius = plan->scale * sqrt(-2 * log(above_zero) / plan->parts);
        double x = plan->shift + radius * cos(angle), y = plan->shift + radius * sin(angle);
        if (pair >= begin)
            reals[pair - begin] = x;
        if (pair + 1 < end)
            reals[pair + 1 - begin] = y;
    }
}

/* The lowest 2^64 mod span draws would make small results likelier, so they are drawn again. */
static void produce_integers(const void *context, int64_t first, int64_t count, void *values) {
    const drawing *plan = context;
    uint64_t unfair = -plan->span % plan->span, *integers = values;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = swi_draw(plan->origin, first + i);
        while (bits < unfair)
            bits = swi_scramble(bits + SWI_GOLDEN_RATIO);
        integers[i] = plan->low + bits % plan->span;
    }
}

uint64_t swi_reserve_draws(sw_generator *generator, uint64_t count) {
    generator = or_default(generator);
    uint64_t first = atomic_fetch_add(&generator->drawn, count);
    return swi_scramble(generator->seed + SWI_GOLDEN_RATIO) + SWI_GOLDEN_RATIO * first;
}

/* Reserves two draws an element, which is the most that any producer uses. */
static uint64_t reserve(sw_generator *generator, const sw_tensor *tensor) {
    return swi_reserve_draws(generator, sw_data_ptr(tensor) ? 2 * (uint64_t)sw_numel(tensor) : 0);
}

static sw_error *check_fractions(const swi_attempt *attempt, sw_dtype dtype) {
    if (!swi_is_dtype(dtype) ||
        (sw_dtype_kind(dtype) >= SW_NUMBER_FLOAT && swi_is_computable(dtype)))
        return NULL;
    return SWI_FAIL(attempt, .facts = {dtype},
                    .reason =
                        "it draws fractions, which need a float of 16 bits or more, not {0:dtype}");
}

/* `tensor` is row-major. */
static sw_tensor *draw_reals(sw_tensor *tensor, sw_generator *generator, swi_producer *produce,
                             drawing plan) {
    if (swi_failed(tensor))
        return tensor;
    bool is_complex = sw_dtype_kind(tensor->step->dtype) == SW_NUMBER_COMPLEX;
    plan.origin = reserve(generator, tensor);
    plan.parts = 1 + is_complex;
    plan.digits = swi_dtypes[tensor->step->dtype].digits;
    return swi_generate(tensor, is_complex ? SW_COMPLEX128 : SW_FLOAT64, produce, &plan);
}

static sw_tensor *random_reals(const swi_attempt *attempt, sw_dtype dtype, sw_device device,
                               sw_generator *generator, swi_producer *produce) {
    sw_error *error = check_fractions(attempt, dtype);
    if (error)
        return swi_tensor_failing(error);
    return draw_reals(swi_create(attempt, attempt->call->lists[0], dtype, device), generator,
                      produce, (drawing){.scale = 1, .ceiling = 1});
}

sw_tensor *sw_rand_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                      sw_generator *generator) {
    swi_call call = {.form = "rand(%l)", .verb = SWI_CREATE, .lists = {shape}};
    return random_reals(&(swi_attempt){.site = site, .call = &call, .input = NULL}, dtype, device,
                        generator, produce_uniform);
}

sw_tensor *sw_randn_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                       sw_generator *generator) {
    swi_call call = {.form = "randn(%l)", .verb = SWI_CREATE, .lists = {shape}};
    return random_reals(&(swi_attempt){.site = site, .call = &call, .input = NULL}, dtype, device,
                        generator, produce_normal);
}

/* The numbers follow the elements' order, so for any other layout they pass through `staged`. */
static void fill_held(sw_tensor *held, sw_tensor *staged, sw_generator *generator,
                      swi_producer *produce, drawing plan) {
    const swi_step *step = held->step;
    draw_reals(staged ? staged : held, generator, produce, plan);
    if (staged)
        swi_run_copy(swi_step_shape(step),
                     (swi_operand){sw_data_ptr(held), step->dtype, swi_step_strides(step).values},
                     (swi_operand){sw_data_ptr(staged), step->dtype, sw_strides(staged).values});
}

/* `objection` is why the distribution's parameters are unsound, or NULL. */
static sw_error *fill_randomly(const swi_attempt *attempt, sw_tensor *tensor, const char *objection,
                               sw_generator *generator, swi_producer *produce, drawing plan) {
    if (swi_failed(tensor))
        return swi_error_of(attempt, tensor);
    if (objection)
        return SWI_FAIL(attempt, .reason = objection);
    sw_error *error = check_fractions(attempt, tensor->step->dtype);
    if (error || (error = swi_check_unaliased(attempt)) ||
        (error = swi_check_writable(attempt, tensor)))
        return error;
    bool has_values = !swi_is_meta(tensor) && tensor->step->numel;
    SW_AUTO sw_tensor *staged =
        has_values && !sw_is_contiguous(tensor, SW_CONTIGUOUS_FORMAT)
            ? swi_create(
                  &(swi_attempt){.site = attempt->site, .call = attempt->call, .input = NULL},
                  sw_shape(tensor), tensor->step->dtype, SW_CPU)
            : NULL;
    if (staged && staged->error)
        return sw_error_retain(staged->error);
    swi_announce_write(attempt, tensor);
    sw_tensor held;
    swi_hold(&held, tensor);
    if (has_values)
        fill_held(&held, staged, generator, produce, plan);
    held.storage->writes++;
    swi_let_go(&held);
    return NULL;
}

sw_error *sw_uniform__at(const sw_site *site, sw_tensor *tensor, double low, double high,
                         sw_generator *generator) {
    sw_scalar bounds[] = {sw_scalar_float(low), sw_scalar_float(high)};
    swi_call call = {
        .form = "uniform_(%v, %v)", .verb = "fill", .extra = bounds, .extra_size = sizeof bounds};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    /* Nothing at least one step of the dtype below `high` can be rounded up to it. */
    double step = fabs(ldexp(high, 1 - swi_dtypes[sw_tensor_dtype(tensor)].digits));
    return fill_randomly(
        &attempt, tensor,
        low <= high && isfinite(high - low) ? NULL : "the bounds must be finite, and in order",
        generator, produce_uniform,
        (drawing){.shift = low, .scale = high - low, .ceiling = fmax(low, high - step)});
}

sw_error *sw_normal__at(const sw_site *site, sw_tensor *tensor, double mean, double deviation,
                        sw_generator *generator) {
    sw_scalar moments[] = {sw_scalar_float(mean), sw_scalar_float(deviation)};
    swi_call call = {
        .form = "normal_(%v, %v)", .verb = "fill", .extra = moments, .extra_size = sizeof moments};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    return fill_randomly(&attempt, tensor,
                         deviation >= 0 ? NULL : "a standard deviation must be 0 or more",
                         generator, produce_normal, (drawing){.shift = mean, .scale = deviation});
}

static sw_error *check_bounds(const swi_attempt *attempt, int64_t low, int64_t high,
                              sw_dtype dtype) {
    if (low >= high)
        return SWI_FAIL(attempt, .reason = "low, {0}, must be less than high, {1}",
                        .facts = {low, high});
    sw_number_kind kind = sw_dtype_kind(dtype);
    if (kind == SW_NUMBER_COMPLEX)
        return SWI_FAIL(attempt, .reason = "randint does not make {0:dtype}", .facts = {dtype});
    if (((kind == SW_NUMBER_BOOL || kind == SW_NUMBER_UINT) && low < 0) ||
        (kind == SW_NUMBER_BOOL && high > 2))
        return SWI_FAIL(attempt, .reason = "{0:dtype} cannot hold every number from {1} to {2}",
                        .facts = {dtype, low, high - 1});
    sw_error *error = swi_check_scalar(attempt, sw_scalar_int(low), dtype, SWI_OVERFLOW_REFUSED);
    return error ? error
                 : swi_check_scalar(attempt, sw_scalar_int(high - 1), dtype, SWI_OVERFLOW_REFUSED);
}

sw_tensor *sw_randint_at(const sw_site *site, int64_t low, int64_t high, sw_dims shape,
                         sw_dtype dtype, sw_device device, sw_generator *generator) {
    swi_call call = {.form = "randint(%i, %i, %t)",
                     .verb = SWI_CREATE,
                     .numbers = {low, high},
                     .lists = {shape}};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    sw_error *error = swi_check_type(&attempt, dtype, device);
    if (error || (error = check_bounds(&attempt, low, high, dtype)))
        return swi_tensor_failing(error);
    sw_tensor *tensor = swi_create(&attempt, shape, dtype, device);
    drawing plan = {.origin = reserve(generator, tensor),
                    .low = (uint64_t)low,
                    .span = (uint64_t)high - (uint64_t)low};
    return swi_generate(tensor, SW_INT64, produce_integers, &plan);
}
