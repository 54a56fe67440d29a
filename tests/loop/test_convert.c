/* Conversions between all dtypes, on every instruction set, against arithmetic on long doubles. */
#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "loop/copy/copy.h"
#include "support/guarded.h"
#include "support/testing.h"

enum {
    SAMPLES = 3001,
    CAPACITY = 16 << 16
};

static uint64_t seed = 1;
static guarded input, output;

static int bits_of(sw_dtype dtype) {
    return 8 * swi_dtypes[dtype].size;
}

static bool is_floating(sw_dtype dtype) {
    return swi_dtypes[swi_real_dtype(dtype)].kind == SW_NUMBER_FLOAT;
}

/* The exponent of the smallest normal number. */
static int least_exponent(sw_dtype dtype) {
    return 2 - (1 << (bits_of(dtype) - swi_dtypes[dtype].digits - 1));
}

static uint64_t code_at(const char *element, sw_dtype dtype) {
    uint64_t code = 0;
    memcpy(&code, element, swi_dtypes[dtype].size);
    return code;
}

static long double decode(uint64_t code, sw_dtype dtype) {
    int fraction = swi_dtypes[dtype].digits - 1, bits = bits_of(dtype);
    bool negative = code >> (bits - 1);
    if (!is_floating(dtype))
        return dtype == SW_BOOL
                   ? code != 0
                   : code - (swi_dtypes[dtype].kind == SW_NUMBER_INT && negative ? ldexpl(1, bits)
                                                                                 : 0);
    uint64_t one = (uint64_t)1 << fraction, digits = code % one;
    int exponent = (int)(code >> fraction) & ((1 << (bits - 1 - fraction)) - 1);
    long double value = exponent ? ldexpl(one + digits, exponent - 1) : digits;
    value = ldexpl(value, least_exponent(dtype) - fraction);
    if (value > swi_dtypes[dtype].largest)
        value = digits ? NAN : INFINITY;
    return negative ? -value : value;
}

static long double part_of(const char *element, sw_dtype dtype, int part) {
    sw_dtype real = swi_real_dtype(dtype);
    return part && real == dtype
               ? 0
               : decode(code_at(element + part * swi_dtypes[real].size, real), real);
}

/* As in PyTorch, bfloat16 and float8 are rounded to float32 first, and e4m3fn saturates. */
static long double round_to(long double value, sw_dtype dtype) {
    if (bits_of(dtype) < 32 && dtype != SW_FLOAT16)
        value = round_to(value, SW_FLOAT32);
    if (isfinite(value) && value != 0) {
        int place =
            (int)swi_max(ilogbl(value), least_exponent(dtype)) - swi_dtypes[dtype].digits + 1;
        value = ldexpl(nearbyintl(ldexpl(value, -place)), place);
    }
    if (fabsl(value) > swi_dtypes[dtype].largest)
        return copysignl(dtype == SW_FLOAT8_E4M3FN ? 448 : INFINITY, value);
    return value;
}

static uint64_t wrap_to(long double value, sw_dtype to, bool was_floating) {
    bool through_int32 = to == SW_INT16 || to == SW_UINT16 || to == SW_INT32;
    long double limit = through_int32 ? 0x1p31L : 0x1p63L;
    value = truncl(value);
    if (was_floating && to == SW_UINT64 && value > 0)
        value = value < 0x1p64L ? value : 0;
    else if (was_floating && !(fabsl(value) < limit))
        value = -limit;
    return (value < 0 ? -(uint64_t)-value : (uint64_t)value) & (UINT64_MAX >> (64 - bits_of(to)));
}

static bool is_same(long double a, long double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static bool is_right(const char *result, sw_dtype to, const char *source, sw_dtype from) {
    long double real = part_of(source, from, 0), imaginary = part_of(source, from, 1);
    if (to == from)
        return memcmp(result, source, swi_dtypes[to].size) == 0;
    if (to == SW_BOOL)
        return *result == (real != 0 || imaginary != 0);
    if (!is_floating(to))
        return code_at(result, to) == wrap_to(real, to, is_floating(from));
    sw_dtype part = swi_real_dtype(to);
    return is_same(part_of(result, to, 0), round_to(real, part)) &&
           (part == to || is_same(part_of(result, to, 1), round_to(imaginary, part)));
}

/* Mostly numbers of few digits, which are ties and limits in other dtypes, and their neighbours. */
static uint64_t telling_code(sw_dtype dtype) {
    static const double special[] = {0, INFINITY, NAN, 65520, 464, 61440, 0x1p31, 0x1p63, 0x1p64};
    int digits = (int)random_between(&seed, 1, 26);
    uint64_t code = random_bits(&seed), few = random_bits(&seed) >> (64 - digits);
    bool negative = code & 1;
    if (code % 8 < 2)
        return random_bits(&seed);
    if (is_floating(dtype)) {
        double value = code % 32 < 8
                           ? special[few % SWI_COUNT(special)]
                           : ldexp((double)few, (int)random_between(&seed, -28, 66) - digits);
        value = negative ? -value : value;
        code =
            code_at(dtype == SW_FLOAT32 ? (char *)&(float){(float)value} : (char *)&value, dtype);
    } else {
        code = (negative ? -few : few) << random_between(&seed, 0, bits_of(dtype) - 1);
    }
    return code + (uint64_t)random_between(&seed, -1, 1);
}

static void check_pair(sw_dtype to, sw_dtype from, int64_t count) {
    static char first_results[CAPACITY];
    sw_dtype real = swi_real_dtype(from);
    int64_t to_size = swi_dtypes[to].size, from_size = swi_dtypes[from].size;
    char *source = input.end - count * from_size, *results = output.end - count * to_size;
    uint64_t next = random_bits(&seed);
    for (char *at = source; at < input.end; at += swi_dtypes[real].size)
        memcpy(at, &(uint64_t){from_size <= 2 ? next += 40503 : telling_code(real)},
               swi_dtypes[real].size);
    for (int index = 0; swi_kernels_at(index); index++) {
        swi_activate_kernels(swi_kernels_at(index));
        memset(results, 0x5a, count * to_size);
        swi_convert(results, to, source, from, count);
        if (index == 0)
            memcpy(first_results, results, count * to_size);
        assert_memory_equal(results, first_results, count * to_size);
    }
    for (int64_t i = count - case_count((int)count); i < count; i++) {
        if (!is_right(results + i * to_size, to, source + i * from_size, from))
            fail_msg("%s %La to %s", sw_dtype_name(from), part_of(source + i * from_size, from, 0),
                     sw_dtype_name(to));
    }
}

TEST(every_pair_of_dtypes) {
    static const int64_t counts[] = {1, 7, 8, 9, 33, 256, 257, SAMPLES};
    for (int pair = 0; pair < SWI_DTYPE_COUNT * SWI_DTYPE_COUNT; pair++) {
        for (size_t i = 0; i < SWI_COUNT(counts); i++)
            check_pair(pair / SWI_DTYPE_COUNT, pair % SWI_DTYPE_COUNT, counts[i]);
    }
}

TEST(every_half_and_many_ties) {
    static const sw_dtype small[] = {SW_FLOAT16, SW_BFLOAT16, SW_FLOAT8_E4M3FN, SW_FLOAT8_E5M2};
    for (size_t i = 0; i < SWI_COUNT(small); i++) {
        check_pair(SW_FLOAT32, small[i], 1 << 16);
        check_pair(small[i], SW_FLOAT32, 1 << 16);
        check_pair(small[i], SW_FLOAT64, 1 << 16);
    }
}

/* Recorded from PyTorch 2.14 on x86-64, one element at a time; the last is NumPy's. */
TEST(edges_agree_with_pytorch) {
    static const struct {
        double value;
        sw_dtype to;
        uint64_t code;
    } cases[] = {{-1.5, SW_UINT8, 255},
                 {300, SW_INT8, 44},
                 {0x1p32 + 257, SW_INT8, 1},
                 {70000, SW_INT16, 4464},
                 {0x1p32 + 257, SW_INT16, 0},
                 {3e9, SW_INT32, 0x80000000},
                 {NAN, SW_INT32, 0x80000000},
                 {-3e9, SW_UINT32, 1294967296},
                 {INFINITY, SW_INT64, 0x8000000000000000},
                 {1e19, SW_UINT64, 10000000000000000000U},
                 {2e19, SW_UINT64, 0},
                 {NAN, SW_UINT64, 0x8000000000000000},
                 {NAN, SW_BOOL, 1},
                 {465, SW_FLOAT8_E4M3FN, 0x7e},
                 {-INFINITY, SW_FLOAT8_E4M3FN, 0xfe},
                 {NAN, SW_FLOAT8_E4M3FN, 0x7f},
                 {61439, SW_FLOAT8_E5M2, 0x7b},
                 {61440, SW_FLOAT8_E5M2, 0x7c},
                 {1 + 0x1p-8 + 0x1p-40, SW_BFLOAT16, 0x3f80},
                 {1 + 0x1p-11 + 0x1p-40, SW_FLOAT16, 0x3c01}};
    for (size_t i = 0; i < SWI_COUNT(cases); i++) {
        swi_convert(output.start, cases[i].to, &cases[i].value, SW_FLOAT64, 1);
        assert_int_equal(code_at(output.start, cases[i].to), cases[i].code);
    }
}

int main(void) {
    input = guarded_new(CAPACITY, &seed);
    output = guarded_new(CAPACITY, &seed);
    RUN_TESTS(cmocka_unit_test(every_pair_of_dtypes), cmocka_unit_test(every_half_and_many_ties),
              cmocka_unit_test(edges_agree_with_pytorch));
}
