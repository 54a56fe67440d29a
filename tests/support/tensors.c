#include "support/tensors.h"

#include <string.h>

#include "layout/layout.h"

static sw_tensor *kept[4096];
static size_t kept_count;

sw_tensor *keep(sw_tensor *tensor) {
    assert_true(kept_count < SWI_COUNT(kept));
    return kept[kept_count++] = tensor;
}

int release_kept(void **state) {
    (void)state;
    while (kept_count) {
        sw_release(kept[--kept_count]);
        kept[kept_count] = NULL;
    }
    return 0;
}

sw_tensor *counting(sw_dims shape) {
    int64_t count;
    swi_count_elements(shape, &count);
    SW_AUTO sw_tensor *flat =
        sw_arange(sw_scalar_int(0), sw_scalar_int(count), sw_scalar_int(1), SW_INT64, SW_CPU);
    return keep(sw_view(flat, shape));
}

sw_tensor *shaped(sw_dims shape) {
    return keep(sw_empty_at(NULL, shape, SW_FLOAT32, SW_META, SW_CONTIGUOUS_FORMAT));
}

sw_error *error_of(sw_tensor *tensor) {
    sw_error *error = sw_error_retain(sw_tensor_error(tensor));
    sw_release(tensor);
    return error;
}

static void check(const sw_site *site, bool holds, const char *complaint) {
    _assert_true(holds, complaint, site->file, (int)site->line);
}

void check_ok(const sw_site *site, sw_error *error) {
    check(site, !error, sw_error_message(error));
}

void check_contains(const sw_site *site, const char *text, const char *words) {
    check(site, text && strstr(text, words), text ? text : "there is no text");
}

void check_refused(const sw_site *site, sw_error *error, sw_category category, const char *words) {
    check(site, error != NULL, "the call succeeded");
    check_contains(site, sw_error_message(error), words);
    check(site, sw_error_category(error) == category, "the category differs");
    sw_error_release(error);
}

void check_dims(const sw_site *site, sw_dims actual, sw_dims expected) {
    _assert_int_equal(actual.count, expected.count, site->file, (int)site->line);
    for (size_t i = 0; i < actual.count; i++)
        _assert_int_equal(actual.values[i], expected.values[i], site->file, (int)site->line);
}

void check_values(const sw_site *site, const sw_tensor *tensor, sw_dims expected) {
    SW_AUTO sw_tensor *dense = sw_to_copy(tensor, SW_INT64, SW_CPU, SW_CONTIGUOUS_FORMAT);
    check(site, !sw_failed(dense), sw_error_message(sw_tensor_error(dense)));
    check_dims(site, sw_dims_of(sw_data_ptr(dense), (size_t)sw_numel(dense)), expected);
}
