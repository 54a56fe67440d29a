/* The model's numbers: every dtype's values, held exactly in long double. */
#ifndef FUZZ_MODEL_NUMBERS_H
#define FUZZ_MODEL_NUMBERS_H

#include <math.h>

#include <stridewise.h>

__extension__ typedef __int128 wide;

/* The library's answer may be `slack` away. */
typedef struct number {
    long double real, imaginary, slack;
} number;

#define UNSPECIFIED ((number){0, 0, INFINITY})

bool is_inexact(sw_dtype dtype);
bool is_complex(sw_dtype dtype);

/* Twice the greatest error of rounding a number of this magnitude; 0 for exact dtypes. */
long double spacing(long double magnitude, sw_dtype dtype);

number decode(const uint8_t *bytes, sw_dtype dtype);
number wrapped(wide value, sw_dtype dtype);
number converted(number value, sw_dtype from, sw_dtype to);

/* NaN agrees with NaN. */
bool agrees(number expected, number actual);

#endif
