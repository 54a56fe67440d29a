#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stridewise.h>

#include "support/testing.h"

static void assert_prints(const sw_tensor *tensor, const sw_print_options *options,
                          const char *expected) {
    char *text = sw_repr(tensor, options);
    assert_non_null(text);
    assert_string_equal(text, expected);
    sw_free(text);
}

static int64_t next_number(void) {
    return strtoll(strtok(NULL, " "), NULL, 10);
}

static void fill_from_hex(const sw_tensor *tensor, const char *hex) {
    unsigned char *bytes = sw_data_ptr(tensor);
    size_t nbytes = (size_t)(sw_numel(tensor) * sw_dtype_size(sw_tensor_dtype(tensor)));
    for (size_t i = 0; bytes && i < nbytes; i++) {
        const char *pair = hex + 2 * i % strlen(hex);
        bytes[i] = (unsigned char)strtol((char[]){pair[0], pair[1], 0}, NULL, 16);
    }
}

/* scripts/record_printing.py describes the line. */
static void check_recorded(char *line) {
    sw_dtype dtype;
    assert_true(sw_dtype_from_name(strtok(line, " "), &dtype));
    sw_device device = next_number() ? SW_META : SW_CPU;
    sw_print_options options = SW_PRINT_DEFAULTS;
    options.precision = next_number();
    options.threshold = next_number();
    options.edgeitems = next_number();
    options.linewidth = next_number();
    int64_t sci_mode = next_number(), shape[SW_MAX_DIMS];
    options.sci_mode = sci_mode < 0 ? SW_OMITTED : sci_mode;
    size_t rank = (size_t)next_number();
    for (size_t d = 0; d < rank; d++)
        shape[d] = next_number();
    SW_AUTO sw_tensor *tensor = sw_zeros(sw_dims_of(shape, rank), dtype, device);
    fill_from_hex(tensor, strtok(NULL, ":"));
    char *expected = strtok(NULL, "\n");
    for (char *bar = expected; (bar = strchr(bar, '|'));)
        *bar = '\n';
    assert_prints(tensor, &options, expected);
}

TEST(prints_what_pytorch_printed) {
    FILE *file = fopen(TEST_DATA "/printing.txt", "r");
    assert_non_null(file);
    char *line = NULL;
    int count = 0;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0; count++)
        check_recorded(line);
    assert_int_equal(count, 500);
    free(line);
    fclose(file);
}

static sw_tensor *counting(int64_t end) {
    return sw_arange(sw_scalar_int(0), sw_scalar_int(end), sw_scalar_int(1), SW_INT64, SW_CPU);
}

TEST(follows_strides_and_the_offset) {
    SW_AUTO sw_tensor *all = counting(12);
    SW_AUTO sw_tensor *view = sw_as_strided(all, SW_DIMS(2, 3), SW_DIMS(1, -4), 9);
    assert_prints(view, NULL, "tensor([[ 9,  5,  1],\n        [10,  6,  2]])");
}

TEST(a_summary_reads_only_what_it_shows) {
    SW_AUTO sw_tensor *one = sw_ones(SW_DIMS(1), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *vast = sw_expand(one, SW_DIMS(1000000000000));
    assert_prints(vast, NULL, "tensor([1., 1., 1.,  ..., 1., 1., 1.])");
    sw_print_options everything = SW_PRINT_DEFAULTS;
    everything.threshold = INT64_MAX;
    assert_prints(vast, &everything, "tensor([...], size=(1000000000000,))");
}

TEST(absurd_options_are_bounded) {
    SW_AUTO sw_tensor *halves = sw_full(SW_DIMS(2), sw_scalar_float(0.75), SW_FLOAT32, SW_CPU);
    sw_print_options low = {sizeof low, INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN, -1};
    assert_prints(halves, &low, "tensor([...],\n       size=(2,))");
    sw_print_options high = {sizeof high, INT64_MAX, 0, INT64_MAX, INT64_MAX, 0};
    char *text = sw_repr(halves, &high);
    assert_int_equal(strlen(text), strlen("tensor([0., 0.])") + 2 * (size_t)1074);
    sw_free(text);
    assert_prints(halves, &(sw_print_options){0}, "tensor([0.7500, 0.7500])");
}

TEST(a_failed_tensor_prints_its_error) {
    assert_prints(NULL, NULL, "error: the tensor is NULL");
    SW_AUTO sw_tensor *six = counting(6);
    SW_AUTO sw_tensor *failed = sw_view(six, SW_DIMS(4));
    char *text = sw_repr(failed, NULL);
    assert_non_null(strstr(text, "cannot view (6,) as (4,)"));
    sw_free(text);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(prints_what_pytorch_printed),
              cmocka_unit_test(follows_strides_and_the_offset),
              cmocka_unit_test(a_summary_reads_only_what_it_shows),
              cmocka_unit_test(absurd_options_are_bounded),
              cmocka_unit_test(a_failed_tensor_prints_its_error));
}
