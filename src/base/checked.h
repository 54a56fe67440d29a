/* Integer arithmetic that says when it overflows. */
#ifndef SWI_BASE_CHECKED_H
#define SWI_BASE_CHECKED_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

#define SWI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Each stores the result and returns true, or returns false if it does not fit. */
static inline bool swi_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool swi_subtract(int64_t a, int64_t b, int64_t *difference) {
    return !__builtin_sub_overflow(a, b, difference);
}

static inline bool swi_multiply(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

/* Returns a * b for non-negative factors, or INT64_MAX if that is less. */
static inline int64_t swi_multiply_saturating(int64_t a, int64_t b) {
    int64_t product;
    return swi_multiply(a, b, &product) ? product : INT64_MAX;
}

/* Returns a + b, or INT64_MAX if that is less. The sum must not be below INT64_MIN. */
static inline int64_t swi_add_saturating(int64_t a, int64_t b) {
    int64_t sum;
    return swi_add(a, b, &sum) ? sum : INT64_MAX;
}

/* Returns -1, 0 or 1, as qsort wants. */
static inline int swi_compare(int64_t a, int64_t b) {
    return a < b ? -1 : a > b ? 1 : 0;
}

static inline int64_t swi_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t swi_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* `a` must not be INT64_MIN. */
static inline int64_t swi_abs(int64_t a) {
    return a < 0 ? -a : a;
}

/* Returns a / b rounded up, for a >= 0 and b > 0. */
static inline int64_t swi_divide_up(int64_t a, int64_t b) {
    return a / b + (a % b ? 1 : 0);
}

/* Returns the greatest common divisor of two numbers that are not negative. */
static inline int64_t swi_common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

#endif
