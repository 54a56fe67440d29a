/* Holds each instruction set's math functions to the bounds in docs/reference/semantics.md. */
#include <float.h>
#include <math.h>

#include "kernels/kernels.h"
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
    swi_map_kernel *kernel = kernels->maps.of[is_single ? SW_FLOAT32 : SW_FLOAT64][function->op];
    kernel(&out, (const void *[]){&in[0], &in[1], NULL}, COUNT);
    size_t size = is_single ? sizeof(float) : sizeof(double);
    for (int i = COUNT - case_count(COUNT); i < COUNT; i++) {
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

static double in_double(const swi_kernels *kernels, sw_op op, double x, double y) {
    double result;
    kernels->maps.of[SW_FLOAT64][op](&result, (const void *[]){&x, &y, NULL}, 1);
    return result;
}

static void check_double(const swi_kernels *kernels, sw_op op, double x, double y,
                         long double exact, double ulps) {
    double error = error_in_ulps(in_double(kernels, op, x, y), exact, false);
    if (error > ulps + 0.001)
        fail_msg("%s, operation %d, at %a and %a: %g ULP", kernels->name, op, x, y, error);
}

/* Random arguments seldom come near where a formula cancels most, changes, or leaves the range. */
TEST(errors_of_float64_are_within_bounds_at_the_hardest_arguments) {
    if (LDBL_MANT_DIG <= DBL_MANT_DIG)
        skip();
    const swi_kernels *kernels;
    uint64_t seed = 1;
    for (int table = 1; (kernels = swi_kernels_at(table)); table++)
        for (int i = 0; i < case_count(3000); i++) {
            double u = (double)(random_bits(&seed) >> 11) * 0x1p-53, power = 1500 * u - 760;
            double bases[] = {M_SQRT2 - u / 64, M_SQRT1_2 + u / 64, 1 + ldexp(1 + u, -i % 50),
                              ldexp(1 + u, -1030 - i % 40)};
            double x = bases[i % 4], y = power / log(x);
            check_double(kernels, SW_POW, x, y, powl(x, y), 1);
            check_double(kernels, SW_LOG, x, 0, logl(x), 1);
            check_double(kernels, SW_EXP, power, 0, expl(power), 1);
            check_double(kernels, SW_ERF, 0.75 + u / 4, 0, erfl(0.75 + u / 4), 1);
            x = (double)(acosl(0) * (long double)random_between(&seed, 1, 1 << 30));
            check_double(kernels, SW_SIN, x, 0, sinl(x), 3.5);
            check_double(kernels, SW_COS, x, 0, cosl(x), 3.5);
        }
}

static float single(const swi_kernels *kernels, sw_op op, float x, float y) {
    float result;
    kernels->maps.of[SW_FLOAT32][op](&result, (const void *[]){&x, &y, NULL}, 1);
    return result;
}

static void assert_same(double actual, double expected, double x, double y) {
    if (isnan(expected) ? !isnan(actual)
                        : actual != expected || !signbit(actual) != !signbit(expected))
        fail_msg("%a, not %a, at %a and %a", actual, expected, x, y);
}

TEST(exact_results_are_exact_and_keep_their_sign) {
    static const float sizes[] = {0, 0.5F, 1, 2, 4, 0x1p-149F, 0x1p40F, INFINITY, NAN};
    static const float exponents[] = {0, 1, 2, 3, 0x1p23F + 1, 0x1p40F, INFINITY, NAN};
    const swi_kernels *kernels;
    for (int table = 0; (kernels = swi_kernels_at(table)); table++) {
        for (size_t i = 0; i < 2 * SWI_COUNT(sizes); i++)
            for (size_t k = 0; k < 2 * SWI_COUNT(exponents); k++) {
                float x = sizes[i / 2] * (i % 2 ? -1.0F : 1),
                      y = exponents[k / 2] * (k % 2 ? -1.0F : 1);
                assert_same(single(kernels, SW_POW, x, y), (float)pow((double)x, (double)y), x, y);
                assert_same(in_double(kernels, SW_POW, x, y), pow((double)x, (double)y), x, y);
            }
        assert_same(single(kernels, SW_POW, -8, 0.5F), NAN, -8, 0.5F);
        assert_same(single(kernels, SW_POW, -3, 15), -14348907, -3, 15);
        static const sw_op odd[] = {SW_SIN, SW_TANH, SW_ERF};
        for (size_t i = 0; i < SWI_COUNT(odd); i++) {
            assert_same(single(kernels, odd[i], -0.0F, 0), -0.0F, 0, 0);
            assert_same(in_double(kernels, odd[i], -0.0, 0), -0.0, 0, 0);
        }
        assert_same(in_double(kernels, SW_POW, -3, 33), -5559060566555523, -3, 33);
        assert_true(in_double(kernels, SW_EXP, 0, 0) == 1 && in_double(kernels, SW_COS, 0, 0) == 1);
        assert_true(in_double(kernels, SW_LOG, 1, 0) == 0 && in_double(kernels, SW_ERF, 6, 0) == 1);
        assert_true(in_double(kernels, SW_SIN, M_PI_2, 0) == 1 &&
                    in_double(kernels, SW_COS, M_PI, 0) == -1);
        assert_true(single(kernels, SW_EXP, 0, 0) == 1 && single(kernels, SW_COS, 0, 0) == 1);
        assert_true(single(kernels, SW_LOG, 1, 0) == 0 && single(kernels, SW_ERF, 4, 0) == 1);
        for (int i = -2000; i < 2000; i++)
            assert_true(single(kernels, SW_SIN, (float)(M_PI / 2 + i * 0x1p-22), 0) <= 1);
    }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(exact_results_are_exact_and_keep_their_sign),
              cmocka_unit_test(errors_of_float64_are_within_bounds_at_the_hardest_arguments),
              cmocka_unit_test(errors_are_within_bounds_wherever_an_element_lies));
}
