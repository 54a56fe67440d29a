#include "numbers.h"

#include <string.h>

typedef struct {
    int exponent_bits, fraction_bits;
} float_format;

static const float_format formats[] = {
    [SW_FLOAT16] = {5, 10},      [SW_BFLOAT16] = {8, 7},   [SW_FLOAT32] = {8, 23},
    [SW_FLOAT64] = {11, 52},     [SW_COMPLEX64] = {8, 23}, [SW_COMPLEX128] = {11, 52},
    [SW_FLOAT8_E4M3FN] = {4, 3}, [SW_FLOAT8_E5M2] = {5, 2}};

bool is_inexact(sw_dtype dtype) {
    return formats[dtype].exponent_bits > 0;
}

bool is_complex(sw_dtype dtype) {
    return dtype == SW_COMPLEX64 || dtype == SW_COMPLEX128;
}

static int bias_of(sw_dtype dtype) {
    return (1 << (formats[dtype].exponent_bits - 1)) - 1;
}

long double spacing(long double magnitude, sw_dtype dtype) {
    if (!is_inexact(dtype))
        return 0;
    if (!isfinite(magnitude))
        return INFINITY;
    int least = 1 - bias_of(dtype), exponent = magnitude == 0 ? least : ilogbl(magnitude);
    return ldexpl(1, (exponent < least ? least : exponent) - formats[dtype].fraction_bits);
}

static long double decode_float(const uint8_t *bytes, size_t size, sw_dtype dtype) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    int width = formats[dtype].fraction_bits, top = 2 * bias_of(dtype) + 1;
    uint64_t one = (uint64_t)1 << width, fraction = bits % one;
    int exponent = (int)(bits >> width & (uint64_t)top);
    long double sign = bits >> (8 * size - 1) ? -1 : 1;
    if (exponent == top && (dtype != SW_FLOAT8_E4M3FN || fraction == one - 1))
        return fraction ? NAN : sign * INFINITY;
    return sign * ldexpl((long double)(exponent ? one + fraction : 2 * fraction),
                         exponent - bias_of(dtype) - width);
}

number decode(const uint8_t *bytes, sw_dtype dtype) {
    size_t size = (size_t)sw_dtype_size(dtype);
    if (is_complex(dtype))
        return (number){.real = decode_float(bytes, size / 2, dtype),
                        .imaginary = decode_float(bytes + size / 2, size / 2, dtype)};
    if (is_inexact(dtype))
        return (number){.real = decode_float(bytes, size, dtype)};
    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    return wrapped(bits, dtype);
}

number wrapped(wide value, sw_dtype dtype) {
    if (dtype == SW_BOOL)
        return (number){.real = value != 0};
    wide range = (wide)1 << 8 * sw_dtype_size(dtype);
    value &= range - 1;
    bool is_negative = sw_dtype_kind(dtype) == SW_NUMBER_INT && value >= range / 2;
    return (number){.real = (long double)(is_negative ? value - range : value)};
}

static long double rounded(long double value, sw_dtype dtype) {
    if (dtype == SW_BFLOAT16 || sw_dtype_size(dtype) == 1)
        value = rounded(value, SW_FLOAT32);
    if (isfinite(value))
        value = rintl(value / spacing(value, dtype)) * spacing(value, dtype);
    if (dtype == SW_FLOAT8_E4M3FN)
        return fabsl(value) > 448 ? copysignl(448, value) : value;
    return fabsl(value) >= ldexpl(2, bias_of(dtype)) ? copysignl(INFINITY, value) : value;
}

static number converted_exactly(number value, sw_dtype from, sw_dtype to) {
    if (to == SW_BOOL)
        return (number){.real = value.real != 0 || value.imaginary != 0};
    if (is_inexact(to))
        return (number){.real = rounded(value.real, to),
                        .imaginary = is_complex(to) ? rounded(value.imaginary, to) : 0};
    if (!(fabsl(value.real) < 0x1p64L))
        return UNSPECIFIED;
    number result = wrapped((wide)value.real, to);
    return is_inexact(from) && result.real != truncl(value.real) ? UNSPECIFIED : result;
}

number converted(number value, sw_dtype from, sw_dtype to) {
    number result = converted_exactly(value, from, to);
    if (value.slack == 0)
        return result;
    long double farthest = fabsl(value.real) + fabsl(value.imaginary) + value.slack;
    if (!is_inexact(to) || !isfinite(rounded(farthest, to)))
        return UNSPECIFIED;
    result.slack = value.slack + spacing(farthest, to);
    return result;
}

static bool is_near(long double a, long double b, long double slack) {
    return a == b || (isnan(a) && isnan(b)) || fabsl(a - b) <= slack;
}

bool agrees(number expected, number actual) {
    return !isfinite(expected.slack) ||
           (is_near(expected.real, actual.real, expected.slack) &&
            is_near(expected.imaginary, actual.imaginary, expected.slack));
}
