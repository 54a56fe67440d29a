/* The part of cmocka that the tests use, for a cross build, whose toolchain comes with no cmocka.
 * The first failure ends the program. */
#ifndef TESTS_CROSS_CMOCKA_H
#define TESTS_CROSS_CMOCKA_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int test_fixture(void **state);

struct CMUnitTest {
    const char *name;
    void (*test)(void **state);
    test_fixture *setup, *teardown;
};

#define cmocka_unit_test_setup_teardown(test, setup, teardown)                                     \
    { #test, test, setup, teardown }
#define cmocka_unit_test_setup(test, before) cmocka_unit_test_setup_teardown(test, before, NULL)
#define cmocka_unit_test_teardown(test, after) cmocka_unit_test_setup_teardown(test, NULL, after)
#define cmocka_unit_test(test) cmocka_unit_test_teardown(test, NULL)
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_all(tests, sizeof(tests) / sizeof *(tests), setup, teardown)

int run_all(const struct CMUnitTest *tests, size_t count, test_fixture *setup,
            test_fixture *teardown);
_Noreturn void skip(void);
_Noreturn void _fail(const char *file, int line);
void _assert_true(uintmax_t holds, const char *text, const char *file, int line);
void _assert_int_equal(uintmax_t a, uintmax_t b, const char *file, int line);
void _assert_in_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file, int line);
void _assert_string_equal(const char *a, const char *b, const char *file, int line);

#define print_message(...) printf(__VA_ARGS__)
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define fail() _fail(__FILE__, __LINE__)
#define fail_msg(...) (print_error(__VA_ARGS__), fail())

#define assert_true(x) _assert_true(!!(x), #x, __FILE__, __LINE__)
#define assert_false(x) assert_true(!(x))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_ptr_not_equal(a, b) assert_true((const void *)(a) != (const void *)(b))
#define assert_int_equal(a, b) _assert_int_equal((uintmax_t)(a), (uintmax_t)(b), __FILE__, __LINE__)
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, least, most)                                                        \
    _assert_in_range((uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most), __FILE__, __LINE__)
#define assert_string_equal(a, b) _assert_string_equal(a, b, __FILE__, __LINE__)
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, nbytes) assert_true(memcmp(a, b, nbytes) == 0)
#define assert_memory_not_equal(a, b, nbytes) assert_true(memcmp(a, b, nbytes) != 0)

#endif
