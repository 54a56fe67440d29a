/* A caller's struct may be shorter or longer than the library's. */
#include <stdlib.h>
#include <string.h>

#include "base/struct_size.h"
#include "support/testing.h"

/* sw_print_options as a later release might have it. */
typedef struct grown_options {
    sw_print_options released;
    int64_t added;
} grown_options;

enum {
    UNTOUCHED = 0x5a
};

static const size_t released_size = SWI_END_OF(sw_print_options, sci_mode);

TEST(a_later_library_gives_defaults_to_the_fields_that_a_caller_lacks) {
    struct {
        sw_print_options options;
        int64_t neighbour;
    } caller = {.options = SW_PRINT_DEFAULTS, .neighbour = UNTOUCHED};
    caller.options.sci_mode = 1;
    grown_options library = {.released = {.struct_size = sizeof library}, .added = 7};
    assert_true(swi_copy_struct(&library, &caller.options, released_size));
    assert_int_equal(library.released.struct_size, sizeof library);
    assert_int_equal(library.released.precision, 4);
    assert_int_equal(library.released.sci_mode, 1);
    assert_int_equal(library.added, 7);

    library.released.sci_mode = 0;
    assert_true(swi_copy_struct(&caller.options, &library, released_size));
    assert_int_equal(caller.options.struct_size, sizeof caller.options);
    assert_int_equal(caller.options.sci_mode, 0);
    assert_int_equal(caller.neighbour, UNTOUCHED);
}

TEST(a_struct_that_no_release_had_is_refused) {
    sw_print_options library = SW_PRINT_DEFAULTS;
    sw_print_options caller = {.struct_size = released_size - 1, .precision = 9};
    assert_false(SWI_COPY_STRUCT(&library, &caller));
    assert_int_equal(library.precision, 4);
    assert_false(SWI_COPY_STRUCT(&caller, &library));
    assert_int_equal(caller.precision, 9);
}

TEST(a_longer_struct_is_read_as_far_as_the_library_knows_it) {
    grown_options caller = {.released = SW_PRINT_DEFAULTS, .added = UNTOUCHED};
    caller.released.struct_size = sizeof caller;
    caller.released.precision = 1;
    SW_AUTO sw_tensor *x = sw_full(SW_DIMS(1), sw_scalar_float(0.125), SW_FLOAT32, SW_CPU);
    char *text = sw_repr(x, &caller.released);
    assert_string_equal(text, "tensor([0.1])");
    sw_free(text);
}

/* Without the padding at their ends, these two structs are shorter than the library's today. */
TEST(a_public_function_writes_nothing_past_a_shorter_struct) {
    sw_size_origin origin;
    memset(&origin, UNTOUCHED, sizeof origin);
    size_t size = origin.struct_size = SWI_RELEASED_SIZE(origin);
    assert_true(size < sizeof origin);
    SW_AUTO sw_tensor *x = sw_zeros(SW_DIMS(2, 3), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *flat = sw_flatten(x, 0, -1);
    assert_true(sw_trace_size(flat, 0, &origin));
    assert_true(origin.struct_size == size && origin.last == 1 && origin.is_shared);
    for (size_t i = size; i < sizeof origin; i++)
        assert_int_equal(((unsigned char *)&origin)[i], UNTOUCHED);
}

TEST(a_public_function_reads_a_shorter_struct) {
    sw_copy_record record = {.site = {.file = "a.py", .line = 1}, .calls = 2, .nbytes = 64};
    record.struct_size = SWI_RELEASED_SIZE(record);
    assert_true(record.struct_size < sizeof record);
    void *shorter = malloc(record.struct_size); /* The sanitizers see a read past its end. */
    assert_non_null(shorter);
    sw_report *report = sw_report_new();
    sw_report_add_copies(report, memcpy(shorter, &record, record.struct_size));
    assert_non_null(sw_report_copies(report, 0));
    assert_int_equal(sw_report_copies(report, 0)->nbytes, 64);
    sw_report_release(report);
    free(shorter);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(a_later_library_gives_defaults_to_the_fields_that_a_caller_lacks),
              cmocka_unit_test(a_struct_that_no_release_had_is_refused),
              cmocka_unit_test(a_longer_struct_is_read_as_far_as_the_library_knows_it),
              cmocka_unit_test(a_public_function_writes_nothing_past_a_shorter_struct),
              cmocka_unit_test(a_public_function_reads_a_shorter_struct));
}
