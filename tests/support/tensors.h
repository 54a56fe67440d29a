/* Assertions on tensors and errors, and a pool that lets calls nest without leaking. */
#ifndef TESTS_SUPPORT_TENSORS_H
#define TESTS_SUPPORT_TENSORS_H

#include <stridewise.h>

#include "support/testing.h"

/* Returns `tensor`, which is released when the test ends or release_kept is called. */
sw_tensor *keep(sw_tensor *tensor);
int release_kept(void **state);

/* The entry for a test that uses keep(). */
#define KEEPING(test) cmocka_unit_test_teardown(test, release_kept)

/* Kept tensors: 0, 1, 2, ... as int64, and a meta tensor of float32. */
sw_tensor *counting(sw_dims shape);
sw_tensor *shaped(sw_dims shape);

/* Each reports a failure at `site`. The two that take an error release it. */
void check_ok(const sw_site *site, sw_error *error);
void check_refused(const sw_site *site, sw_error *error, sw_category category, const char *words);
void check_contains(const sw_site *site, const char *text, const char *words);
void check_dims(const sw_site *site, sw_dims actual, sw_dims expected);
void check_values(const sw_site *site, const sw_tensor *tensor, sw_dims expected);

#define assert_ok(...) check_ok(SW_HERE, __VA_ARGS__)
#define assert_refused(...) check_refused(SW_HERE, __VA_ARGS__)
#define assert_contains(...) check_contains(SW_HERE, __VA_ARGS__)
#define assert_dims(actual, ...) check_dims(SW_HERE, actual, SW_DIMS(__VA_ARGS__))

/* The elements in row-major order, as integers. */
#define assert_values(tensor, ...) check_values(SW_HERE, tensor, SW_DIMS(__VA_ARGS__))

/* The error of a new tensor, which is released; NULL if it did not fail. */
sw_error *error_of(sw_tensor *tensor);
#define assert_fails(tensor, ...) assert_refused(error_of(tensor), __VA_ARGS__)

#endif
