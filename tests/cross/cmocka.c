#include "cmocka.h"

#include <setjmp.h>
#include <stdlib.h>

static jmp_buf after_test;

void skip(void) {
    longjmp(after_test, 1);
}

void _fail(const char *file, int line) {
    print_error("\n%s:%d: failed\n", file, line);
    exit(EXIT_FAILURE);
}

void _assert_true(uintmax_t holds, const char *text, const char *file, int line) {
    if (holds)
        return;
    print_error("%s is false", text);
    _fail(file, line);
}

void _assert_int_equal(uintmax_t a, uintmax_t b, const char *file, int line) {
    _assert_in_range(a, b, b, file, line);
}

void _assert_in_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file,
                      int line) {
    if (least <= value && value <= most)
        return;
    print_error("%jd is not within [%jd, %jd]", (intmax_t)value, (intmax_t)least, (intmax_t)most);
    _fail(file, line);
}

void _assert_string_equal(const char *a, const char *b, const char *file, int line) {
    if (strcmp(a, b) == 0)
        return;
    print_error("\"%s\" is not \"%s\"", a, b);
    _fail(file, line);
}

static void run_one(const struct CMUnitTest *entry, void *group_state) {
    static void *state;
    state = group_state;
    print_error("%s\n", entry->name);
    assert_true(!entry->setup || entry->setup(&state) == 0);
    if (setjmp(after_test) == 0)
        entry->test(&state);
    else
        print_error("skipped\n");
    assert_true(!entry->teardown || entry->teardown(&state) == 0);
}

int run_all(const struct CMUnitTest *tests, size_t count, test_fixture *setup,
            test_fixture *teardown) {
    void *state = NULL;
    assert_true(!setup || setup(&state) == 0);
    for (size_t i = 0; i < count; i++)
        run_one(&tests[i], state);
    assert_true(!teardown || teardown(&state) == 0);
    return EXIT_SUCCESS;
}
