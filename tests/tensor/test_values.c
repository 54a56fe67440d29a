/* The values of new and filled tensors, against those recorded from PyTorch. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/tensors.h"

static sw_scalar parse_number(const char *word) {
    char *rest;
    double real = strtod(word + 1, &rest);
    switch (word[0]) {
    case 'b':
        return sw_scalar_bool(real != 0);
    case 'i':
        return sw_scalar_int(strtoll(word + 1, NULL, 10));
    case 'u':
        return sw_scalar_uint(strtoull(word + 1, NULL, 10));
    case 'f':
        return sw_scalar_float(real);
    default:
        return sw_scalar_complex(real, strtod(rest + 1, NULL));
    }
}

/* Returns NULL or a failed tensor if the call is refused. */
static sw_tensor *run(const char *line) {
    char name[32], type[32], words[3][64] = {"", "", "i0"};
    sw_dtype dtype;
    assert_true(sscanf(line, "%31s %31s %63s %63s %63[^ :]", name, type, words[0], words[1],
                       words[2]) >= 4);
    assert_true(sw_dtype_from_name(type, &dtype));
    sw_scalar first = parse_number(words[0]), value = parse_number(words[1]);
    if (strcmp(name, "arange") == 0)
        return keep(sw_arange(first, value, parse_number(words[2]), dtype, SW_CPU));
    if (strcmp(name, "full") == 0)
        return keep(sw_full(SW_DIMS(first.integer), value, dtype, SW_CPU));
    if (strcmp(name, "tensor") == 0)
        return keep(sw_from_scalars((sw_scalar[]){value, value}, SW_DIMS(2), dtype, SW_CPU));
    sw_tensor *x = keep(sw_zeros(SW_DIMS(first.integer), dtype, SW_CPU));
    sw_error *error = strcmp(name, "fill_") == 0
                          ? sw_fill_(x, value)
                          : sw_assign_scalar(x, SW_SUBSCRIPTS(SW_ALL), value);
    x = error ? NULL : x;
    sw_error_release(error);
    return x;
}

TEST(values_are_pytorchs) {
    FILE *file = fopen(TEST_DATA "/values.txt", "r");
    assert_non_null(file);
    int count = 0, wrong = 0;
    for (char line[1024]; fgets(line, sizeof line, file); count++, release_kept(NULL)) {
        line[strcspn(line, "\n")] = '\0';
        const sw_tensor *x = run(line);
        const unsigned char *bytes = sw_data_ptr(x);
        char outcome[512] = "";
        for (int64_t i = 0; i < sw_numel(x) * sw_dtype_size(sw_tensor_dtype(x)) && i < 255; i++)
            snprintf(outcome + 2 * i, 3, "%02x", bytes[i]);
        if (strcmp(sw_failed(x) ? "refused" : outcome, strchr(line, ':') + 1) != 0) {
            print_error("%s, but here %s\n", line, sw_failed(x) ? "refused" : outcome);
            wrong++;
        }
    }
    fclose(file);
    assert_true(count > 2000);
    assert_int_equal(wrong, 0);
}

TEST(zeros_ones_and_eye_in_every_dtype) {
    for (sw_dtype dtype = 0; sw_dtype_name(dtype); dtype++) {
        assert_values(keep(sw_zeros(SW_DIMS(3), dtype, SW_CPU)), 0, 0, 0);
        assert_values(keep(sw_ones(SW_NO_DIMS, dtype, SW_CPU)), 1);
        assert_values(keep(sw_eye(2, 3, dtype, SW_CPU)), 1, 0, 0, 0, 1, 0);
        assert_values(keep(sw_eye(3, 1, dtype, SW_CPU)), 1, 0, 0);
    }
}

TEST(a_long_arange_is_whole) {
    const int64_t *values = sw_data_ptr(counting(SW_DIMS(100003)));
    for (int64_t i = 0; i < 100003; i++)
        assert_int_equal(values[i], i);
}

TEST(bad_requests) {
    assert_fails(sw_zeros(SW_DIMS(2, -1), SW_INT8, SW_CPU), SW_RUNTIME_ERROR, "negative");
    assert_fails(sw_zeros(SW_DIMS(2), (sw_dtype)99, SW_CPU), SW_TYPE_ERROR, "99 is not a dtype");
    assert_fails(sw_ones(SW_DIMS(2), SW_INT8, (sw_device)7), SW_RUNTIME_ERROR, "not a device");
    assert_fails(sw_zeros(SW_DIMS(INT64_MAX), SW_INT16, SW_META), SW_RUNTIME_ERROR, "64 bits");
    assert_fails(sw_from_scalars(NULL, SW_DIMS(1), SW_INT8, SW_CPU), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_full(SW_DIMS(1), (sw_scalar){.kind = (sw_number_kind)9}, SW_INT8, SW_CPU),
                 SW_TYPE_ERROR, "not a kind of number");
    assert_fails(sw_empty_strided(SW_DIMS(2), SW_DIMS(-1), SW_INT8, SW_CPU), SW_RUNTIME_ERROR,
                 "before the storage");
}

int main(void) {
    RUN_TESTS(KEEPING(values_are_pytorchs), KEEPING(zeros_ones_and_eye_in_every_dtype),
              KEEPING(a_long_arange_is_whole), KEEPING(bad_requests));
}
