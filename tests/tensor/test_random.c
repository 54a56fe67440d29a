/* Random tensors. Each tolerance is about five standard errors. */
#include <math.h>

#include "support/tensors.h"

enum {
    COUNT = 100001
};

static const double *as_doubles(sw_tensor *tensor) {
    return sw_data_ptr(keep(sw_to(keep(tensor), SW_FLOAT64, SW_PRESERVE_FORMAT)));
}

static void assert_moment(const double *values, int power, double expected, double tolerance) {
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += pow(values[i], power);
    assert_true(fabs(sum / COUNT - expected) < tolerance);
}

TEST(uniform_numbers_stay_below_one) {
    sw_manual_seed(NULL, 1);
    for (sw_dtype dtype = SW_FLOAT16; dtype <= SW_FLOAT64; dtype++) {
        const double *values = as_doubles(sw_rand(SW_DIMS(COUNT), dtype, SW_CPU, NULL));
        for (int i = 0; i < COUNT; i++)
            assert_true(values[i] >= 0 && values[i] < 1);
        assert_moment(values, 1, 0.5, 0.007);
        assert_moment(values, 2, 1.0 / 3, 0.007);
    }
}

TEST(normal_numbers_have_normal_moments) {
    sw_manual_seed(NULL, 2);
    const double *values = as_doubles(sw_randn(SW_DIMS(COUNT), SW_FLOAT32, SW_CPU, NULL));
    assert_moment(values, 1, 0, 0.016);
    assert_moment(values, 2, 1, 0.023);
    assert_moment(values, 4, 3, 0.16);
    double neighbours = 0;
    for (int i = 1; i < COUNT; i++)
        neighbours += values[i - 1] * values[i];
    assert_true(fabs(neighbours / COUNT) < 0.016);
    sw_tensor *complex = keep(sw_randn(SW_DIMS(COUNT), SW_COMPLEX128, SW_CPU, NULL));
    assert_moment(sw_data_ptr(complex), 2, 0.5, 0.012);
}

TEST(integers_are_fair) {
    sw_manual_seed(NULL, 3);
    const double *values = as_doubles(sw_randint(-2, 3, SW_DIMS(COUNT), SW_INT8, SW_CPU, NULL));
    int counts[5] = {0};
    for (int i = 0; i < COUNT; i++) {
        assert_true(values[i] >= -2 && values[i] <= 2);
        counts[(int)values[i] + 2]++;
    }
    for (int k = 0; k < 5; k++)
        assert_in_range(counts[k], 19350, 20650);
    /* A plain remainder would make the lowest third of this range twice as likely as the rest. */
    values = as_doubles(sw_randint(INT64_MIN, 1LL << 62, SW_DIMS(COUNT), SW_INT64, SW_CPU, NULL));
    assert_moment(values, 1, -0x1p61, 7e16);
}

static const void *drawn(sw_generator *generator, int threads) {
    sw_set_num_threads(threads);
    sw_tensor *x = keep(sw_randn(SW_DIMS(COUNT), SW_FLOAT32, SW_CPU, generator));
    sw_set_num_threads(0);
    return sw_data_ptr(x);
}

TEST(a_seed_fixes_the_stream_whatever_the_threads) {
    sw_generator *generator = sw_generator_new(7);
    const void *first = drawn(generator, 1);
    assert_memory_not_equal(first, drawn(generator, 1), 4);
    sw_manual_seed(NULL, 7);
    keep(sw_randn(SW_DIMS(5), SW_FLOAT32, SW_META, NULL));
    assert_memory_equal(first, drawn(NULL, 3), 4 * COUNT);
    sw_manual_seed(generator, 8);
    assert_int_equal(sw_initial_seed(generator), 8);
    assert_memory_not_equal(first, drawn(generator, 1), 4);
    sw_generator_release(generator);
}

TEST(impossible_draws_are_refused) {
    assert_fails(sw_rand(SW_DIMS(2), SW_INT32, SW_CPU, NULL), SW_RUNTIME_ERROR, "fractions");
    assert_fails(sw_randint(3, 3, SW_DIMS(2), SW_INT32, SW_CPU, NULL), SW_RUNTIME_ERROR, "less");
    assert_fails(sw_randint(0, 257, SW_DIMS(2), SW_UINT8, SW_CPU, NULL), SW_RUNTIME_ERROR, "256");
    assert_fails(sw_randint(-1, 2, SW_DIMS(2), SW_UINT8, SW_CPU, NULL), SW_RUNTIME_ERROR, "-1");
    assert_fails(sw_randint(0, 3, SW_DIMS(2), SW_BOOL, SW_CPU, NULL), SW_RUNTIME_ERROR, "bool");
}

int main(void) {
    RUN_TESTS(KEEPING(uniform_numbers_stay_below_one), KEEPING(normal_numbers_have_normal_moments),
              KEEPING(integers_are_fair), KEEPING(a_seed_fixes_the_stream_whatever_the_threads),
              KEEPING(impossible_draws_are_refused));
}
