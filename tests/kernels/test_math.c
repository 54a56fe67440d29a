/* Holds each instruction set's math functions to the error bounds in docs/computing.md. */
#include <float.h>
#include <math.h>

#include "kernels/maps.h"
#include "support/testing.h"

enum {
    COUNT = 20011
};

static long double rsqrt_of(long double x) {
    return 1 / sqrtl(x);
}

static long double sigmoid_of(long double x) {
    return 1 / (1 + expl(-x));
}

/* Arguments are drawn up to 2^largest in size. */
static const struct function {
    sw_op op;
    int largest;
    double ulps;
    long double (*exact)(long double x); /* NULL for pow */
} functions[] = {{SW_SQRT, 120, 0.5, sqrtl}, {SW_RSQRT, 120, 1.5, rsqrt_of},
                 {SW_EXP, 10, 1, expl},      {SW_LOG, 120, 1, logl},
                 {SW_SIN, 120, 3.5, sinl},   {SW_COS, 120, 3.5, cosl},
                 {SW_TANH, 10, 3.5, tanhl},  {SW_SIGMOID, 6, 3, sigmoid_of},
                 {SW_ERF, 10, 1, erfl},      {SW_POW, 5, 1, NULL}};

typedef union numbers {
    float singles[COUNT];
    double doubles[COUNT];
} numbers;

static double draw(uint64_t *seed, int largest) {
    static const double edges[] = {0, -0.0, 1, -1, INFINITY, -INFINITY, NAN};
    if (random_between(seed, 0, 200) == 0)
        return edges[random_between(seed, 0, SWI_COUNT(edges) - 1)];
    double fraction = (double)(int64_t)random_bits(seed) * 0x1p-63;
    bool is_moderate = random_bits(seed) & 1;
    return ldexp(fraction,
                 (int)random_between(seed, is_moderate ? 0 : -100, is_moderate ? 4 : largest));
}

static long double at(const numbers *list, int i, bool is_single) {
    return is_single ? list->singles[i] : list->doubles[i];
}

static double error_in_ulps(long double actual, long double exact, bool is_single) {
    long double rounded = is_single ? (float)exact : (double)exact;
    if (!isfinite(rounded) || !isfinite(actual))
        return actual == rounded || (isnan(actual) && isnan(rounded)) ? 0 : INFINITY;
    int exponent = ilogbl(fmaxl(fabsl(exact), is_single ? FLT_MIN : DBL_MIN));
    int digits = is_single ? FLT_MANT_DIG : DBL_MANT_DIG;
    return (double)ldexpl(fabsl(actual - exact), digits - 1 - exponent);
}

static void check(const swi_kernels *kernels, const struct function *function, bool is_single) {
    static numbers in[2], out, again;
    uint64_t seed = function->op + 1;
    for (int i = 0; i < 2 * COUNT; i++) {
        if (is_single)
            in[i % 2].singles[i / 2] = (float)draw(&seed, function->largest);
        else
            in[i % 2].doubles[i / 2] = draw(&seed, function->largest);
    }
    swi_map_kernel *kernel = kernels->maps->of[is_single ? SW_FLOAT32 : SW_FLOAT64][function->op];
    kernel(&out, (const void *[]){&in[0], &in[1], NULL}, COUNT);
    size_t size = is_single ? sizeof(float) : sizeof(double);
    for (int i = 0; i < COUNT; i++) {
        long double x = at(&in[0], i, is_single), y = at(&in[1], i, is_single);
        long double actual = at(&out, i, is_single);
        double error =
            error_in_ulps(actual, function->exact ? function->exact(x) : powl(x, y), is_single);
        if (error > function->ulps + 0.001) /* the reference has an error of its own */
            fail_msg("%s, operation %d, at %La: %g ULP", kernels->name, function->op, x, error);
        kernel(&again, (const void *[]){(char *)&in[0] + i * size, (char *)&in[1] + i * size, NULL},
               1);
        assert_true(isnan(actual) || at(&again, 0, is_single) == actual);
    }
}

TEST(errors_are_within_bounds_wherever_an_element_lies) {
    for (int table = 0; swi_kernels_at(table); table++)
        for (size_t f = 0; f < SWI_COUNT(functions); f++) {
            check(swi_kernels_at(table), &functions[f], true);
            if (LDBL_MANT_DIG > DBL_MANT_DIG)
                check(swi_kernels_at(table), &functions[f], false);
        }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(errors_are_within_bounds_wherever_an_element_lies));
}
