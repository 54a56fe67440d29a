/* What every C test includes: cmocka, and seeded random numbers. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/checked.h"

/* Declares a cmocka test that needs no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* The body of main(), given cmocka_unit_test(...) entries. */
#define RUN_TESTS(...)                                                                             \
    const struct CMUnitTest tests[] = {__VA_ARGS__};                                               \
    return cmocka_run_group_tests(tests, NULL, NULL)

/* How many random cases to draw: `usual`, or a tenth of that if FEWER_CASES is set, as under qemu.
 */
int case_count(int usual);

/* Advances `*seed` and returns 64 random bits. */
uint64_t random_bits(uint64_t *seed);

/* A number from `low` to `high`, both included. */
int64_t random_between(uint64_t *seed, int64_t low, int64_t high);

#endif
