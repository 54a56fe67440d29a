/* resize_, set_ and pins. */
#include "support/tensors.h"

static sw_error *resize(sw_tensor *tensor, sw_dims shape) {
    return sw_resize_(tensor, shape, SW_PRESERVE_FORMAT);
}

TEST(views_follow_a_storage_that_regrows) {
    sw_tensor *x = counting(SW_DIMS(2, 2)), *turned = keep(sw_t(x));
    void *before = sw_data_ptr(x);
    assert_ok(resize(x, SW_DIMS(3)));
    assert_ptr_equal(sw_data_ptr(x), before);
    assert_ok(resize(x, SW_DIMS(6)));
    assert_values(x, 0, 1, 2, 3, 0, 0);
    assert_ok(resize(x, SW_DIMS(1000, 1000)));
    assert_ptr_equal(sw_data_ptr(turned), sw_data_ptr(x));
    assert_values(turned, 0, 2, 1, 3);
    assert_int_equal(sw_storage_nbytes(sw_tensor_storage(turned)), 8000000);
}

TEST(resizing_ignores_strides_unless_the_shape_stays) {
    sw_tensor *x = keep(sw_t(keep(sw_narrow(counting(SW_DIMS(3, 2)), 0, 1, 2))));
    assert_ok(resize(x, SW_DIMS(2, 2)));
    assert_values(x, 2, 4, 3, 5);
    assert_ok(resize(x, SW_DIMS(5)));
    assert_values(x, 2, 3, 4, 5, 0);
}

TEST(a_refused_resize_changes_nothing) {
    sw_tensor *x = counting(SW_DIMS(2));
    sw_storage *pinned = sw_storage_pin(sw_tensor_storage(x));
    assert_refused(resize(x, SW_DIMS(3)), SW_RUNTIME_ERROR, "pinned");
    assert_ok(resize(keep(sw_detach(x)), SW_DIMS(1, 2)));
    sw_storage_unpin(pinned);
    assert_refused(resize(x, SW_DIMS(-1)), SW_RUNTIME_ERROR, "negative");
    assert_refused(resize(x, SW_DIMS(INT64_MAX)), SW_RUNTIME_ERROR, "64 bits");
    assert_refused(sw_transpose_(x, 0, 1), SW_INDEX_ERROR, "no dim 1");
    sw_error *error = sw_resize_(x, SW_DIMS(2, 2), SW_CHANNELS_LAST);
    assert_string_equal(sw_finding_since(sw_error_finding(error)), "");
    assert_refused(error, SW_RUNTIME_ERROR, "needs 4 dims");
    assert_dims(sw_shape(x), 2);
    assert_values(x, 0, 1);
    assert_ok(resize(x, SW_DIMS(3)));
}

TEST(borrowed_memory_cannot_grow) {
    int32_t values[] = {4, 5};
    sw_tensor *x = keep(sw_from_blob(&(sw_blob)SW_BLOB(values), SW_DIMS(2), SW_NO_DIMS, SW_INT32));
    assert_false(sw_storage_is_resizable(sw_tensor_storage(x)));
    assert_refused(resize(x, SW_DIMS(3)), SW_RUNTIME_ERROR, "borrowed");
    assert_ok(resize(x, SW_DIMS(1)));
    assert_values(x, 4);
}

TEST(set_takes_another_storage) {
    sw_tensor *x = counting(SW_DIMS(2)), *old = keep(sw_detach(x));
    sw_tensor *source = keep(sw_t(counting(SW_DIMS(2, 2))));
    assert_ok(sw_set_(x, source));
    assert_ok(sw_set_(x, x));
    assert_true(sw_shares_storage(x, source) && !sw_shares_storage(x, old));
    assert_values(x, 0, 2, 1, 3);
    assert_ok(sw_set_storage_(x, sw_tensor_storage(old), 1, SW_DIMS(2), SW_NO_DIMS));
    assert_values(x, 1, 0);
    assert_refused(sw_set_(x, shaped(SW_DIMS(2))), SW_RUNTIME_ERROR, "another dtype");
    assert_refused(sw_set_(x, keep(sw_meta_twin(x))), SW_RUNTIME_ERROR, "meta");
    assert_refused(sw_set_storage_(x, NULL, 0, SW_DIMS(1), SW_NO_DIMS), SW_VALUE_ERROR, "NULL");
    assert_refused(sw_set_storage_(x, sw_tensor_storage(old), 0, SW_DIMS(2), SW_DIMS(-1)),
                   SW_RUNTIME_ERROR, "before the storage");
    assert_values(x, 1, 0);
}

int main(void) {
    RUN_TESTS(KEEPING(views_follow_a_storage_that_regrows),
              KEEPING(resizing_ignores_strides_unless_the_shape_stays),
              KEEPING(a_refused_resize_changes_nothing), KEEPING(borrowed_memory_cannot_grow),
              KEEPING(set_takes_another_storage));
}
