/* Each instruction set's divisions, which go through floats, against C's integers and fmod. */
#include <math.h>

#include "kernels/kernels.h"
#include "loop/copy/copy.h"
#include "support/testing.h"

enum {
    COUNT = 4099
};

static const sw_op divisions[] = {SW_TRUNC_DIVIDE, SW_FMOD, SW_FLOOR_DIVIDE, SW_REMAINDER};
static uint64_t seed = 1;

/* Runs a kernel on numbers that are held as `wide`, and rounds those to the kernel's dtype. */
static void divide(const swi_kernels *kernels, sw_dtype dtype, sw_op op, sw_dtype wide, void *out,
                   void *x, void *y) {
    static int64_t narrow[3][COUNT];
    void *held[] = {x, y};
    for (int k = 0; k < 2; k++) {
        swi_convert(narrow[k], dtype, held[k], wide, COUNT);
        swi_convert(held[k], wide, narrow[k], dtype, COUNT);
    }
    kernels->maps.of[dtype][op](narrow[2], (const void *[]){narrow[0], narrow[1], NULL}, COUNT);
    swi_convert(out, wide, narrow[2], dtype, COUNT);
}

/* Often next to a power of two, and so to a limit. */
static int64_t draw_integer(int most_bits) {
    int bits = (int)random_between(&seed, 1, most_bits);
    uint64_t size = random_bits(&seed) & 1 ? random_bits(&seed) >> (64 - bits)
                                           : (1ULL << (bits - 1)) + random_between(&seed, -1, 1);
    return (int64_t)(random_bits(&seed) & 1 ? -size : size);
}

static int64_t integer_answer(sw_op op, int64_t x, int64_t y) {
    int64_t quotient = y == -1 ? (int64_t) - (uint64_t)x : x / y, rest = y == -1 ? 0 : x % y;
    bool floors = (op == SW_FLOOR_DIVIDE || op == SW_REMAINDER) && rest && (rest < 0) != (y < 0);
    return op == SW_FMOD || op == SW_REMAINDER ? rest + (floors ? y : 0) : quotient - floors;
}

static void check_integers(const swi_kernels *kernels, sw_dtype dtype, sw_op op) {
    static int64_t x[COUNT], y[COUNT], out[COUNT];
    int bits = 8 * swi_dtypes[dtype].size;
    for (int i = 0; i < COUNT; i++) {
        int most = i < COUNT / 2 ? bits : (int)swi_min(bits, 30);
        x[i] = draw_integer(most);
        y[i] = draw_integer(most);
    }
    divide(kernels, dtype, op, SW_INT64, out, x, y);
    for (int i = 0; i < COUNT; i++)
        if (y[i] != 0 && ((uint64_t)out[i] ^ (uint64_t)integer_answer(op, x[i], y[i]))
                             << (64 - bits))
            fail_msg("%s, operation %d on %lld and %lld gives %lld", kernels->name, op,
                     (long long)x[i], (long long)y[i], (long long)out[i]);
}

TEST(integers_divide_exactly) {
    static const sw_dtype dtypes[] = {SW_UINT8, SW_INT8, SW_INT16, SW_INT32, SW_INT64};
    for (int table = 0; swi_kernels_at(table); table++)
        for (size_t d = 0; d < SWI_COUNT(dtypes); d++)
            for (size_t i = 0; i < SWI_COUNT(divisions); i++)
                check_integers(swi_kernels_at(table), dtypes[d], divisions[i]);
}

/* Quotients lie within a rounding error of a whole number. The first half also has the numbers that
 * a vector kernel leaves to the C library. */
static void draw_floats(double *x, double *y, bool is_wild) {
    static const double edges[] = {0, -0.0, INFINITY, -INFINITY, NAN, 0x1p-140, 0x1p-1070, 0x1p127};
    *y = ldexp((double)(int64_t)random_bits(&seed), (int)random_between(&seed, -80, -50));
    *x = *y * (double)draw_integer(is_wild ? 60 : 22);
    if (is_wild && random_between(&seed, 0, 3) == 0)
        *(random_bits(&seed) & 1 ? x : y) = edges[random_between(&seed, 0, SWI_COUNT(edges) - 1)];
}

/* The portable kernels call fmod. */
static void check_floats(const swi_kernels *kernels, sw_dtype dtype, sw_op op) {
    static double x[COUNT], y[COUNT], out[COUNT], expected[COUNT];
    for (int i = 0; i < COUNT; i++)
        draw_floats(&x[i], &y[i], i < COUNT / 2);
    divide(swi_kernels_at(0), dtype, op, SW_FLOAT64, expected, x, y);
    divide(kernels, dtype, op, SW_FLOAT64, out, x, y);
    for (int i = 0; i < COUNT; i++) {
        double answer = op == SW_FMOD ? fmod(x[i], y[i]) : expected[i];
        if (isnan(answer) ? !isnan(out[i])
                          : out[i] != answer || !signbit(out[i]) != !signbit(answer))
            fail_msg("%s, operation %d on %a and %a gives %a, not %a", kernels->name, op, x[i],
                     y[i], out[i], answer);
    }
}

TEST(floats_leave_exact_remainders) {
    for (int table = 0; swi_kernels_at(table); table++)
        for (size_t i = 0; i < SWI_COUNT(divisions); i++) {
            check_floats(swi_kernels_at(table), SW_FLOAT32, divisions[i]);
            check_floats(swi_kernels_at(table), SW_FLOAT64, divisions[i]);
        }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(integers_divide_exactly),
              cmocka_unit_test(floats_leave_exact_remainders));
}
