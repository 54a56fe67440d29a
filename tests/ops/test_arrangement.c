/* What PyTorch cannot judge of joins, indexing by tensors and matrix products. */
#include "support/allocator.h"
#include "support/tensors.h"

static sw_tensor *listing(sw_dims values) {
    sw_tensor *list = keep(sw_zeros(SW_DIMS((int64_t)values.count), SW_INT64, SW_CPU));
    for (size_t i = 0; i < values.count; i++)
        ((int64_t *)sw_data_ptr(list))[i] = values.values[i];
    return list;
}

#define LIST(...) listing(SW_DIMS(__VA_ARGS__))
#define BY(index) SW_SUBSCRIPTS(SW_BY(index))

TEST(negative_strides_are_followed) {
    sw_subscript back = SW_SLICE(SW_OMITTED, SW_OMITTED, -1);
    sw_tensor *x = keep(sw_index(counting(SW_DIMS(2, 3)), SW_SUBSCRIPTS(back, back)));
    sw_tensor *index = keep(sw_index(LIST(0, 2), SW_SUBSCRIPTS(back)));
    assert_values(keep(sw_index(x, SW_SUBSCRIPTS(SW_ALL, SW_BY(index)))), 3, 5, 0, 2);
    assert_values(keep(sw_index(x, BY(keep(sw_to(x, SW_BOOL, SW_PRESERVE_FORMAT))))), 5, 4, 3, 2,
                  1);
    assert_values(keep(sw_cat(SW_TENSORS(x, x), 1)), 5, 4, 3, 5, 4, 3, 2, 1, 0, 2, 1, 0);
    assert_values(keep(sw_roll(x, SW_DIMS(1), SW_DIMS(1))), 3, 5, 4, 0, 2, 1);
    assert_values(keep(sw_flip(x, SW_DIMS(0))), 2, 1, 0, 5, 4, 3);
    assert_ok(sw_assign(x, SW_SUBSCRIPTS(SW_AT(0), SW_BY(index)), LIST(7, 8)));
    assert_values(x, 8, 4, 7, 2, 1, 0);
}

TEST(a_write_reads_its_source_and_its_index_first) {
    sw_tensor *x = LIST(1, 2, 3, 0);
    assert_ok(sw_assign(x, BY(x), x));
    assert_values(x, 0, 1, 2, 3);
    x = LIST(1, 2, 3, 0);
    assert_ok(sw_scatter_(x, 0, x, x));
    assert_values(x, 0, 1, 2, 3);
}

TEST(a_refused_write_changes_nothing) {
    sw_tensor *x = counting(SW_DIMS(3));
    assert_refused(sw_assign_scalar(x, BY(LIST(0, 3, 9)), sw_scalar_int(5)), SW_INDEX_ERROR,
                   "index 3 is out of range");
    assert_refused(sw_scatter_(x, 0, LIST(0, -1), LIST(7, 7)), SW_RUNTIME_ERROR, "index -1");
    sw_tensor *wide = keep(sw_expand(x, SW_DIMS(2, 3)));
    assert_refused(sw_assign(wide, BY(LIST(0, 1)), LIST(7, 8, 9)), SW_RUNTIME_ERROR, "stride 0");
    assert_values(x, 0, 1, 2);
}

TEST(any_byte_but_zero_is_true) {
    sw_tensor *bytes = keep(sw_to(LIST(2, 0, 255), SW_UINT8, SW_PRESERVE_FORMAT));
    assert_values(keep(sw_nonzero(keep(sw_view_dtype(bytes, SW_BOOL)))), 0, 2);
}

TEST(the_history_outlives_the_index) {
    sw_tensor *index = sw_zeros(SW_DIMS(5), SW_INT64, SW_CPU);
    sw_tensor *picked =
        keep(sw_index(shaped(SW_DIMS(4, 3)), SW_SUBSCRIPTS(SW_NEW_AXIS, SW_BY(index))));
    sw_release(index);
    assert_fails(sw_select(picked, 1, 7), SW_INDEX_ERROR, "[None, index] turned shape (4, 3)");
    assert_fails(sw_select(picked, 2, 7), SW_INDEX_ERROR, "made a tensor of shape (4, 3)");
}

TEST(mismatches_are_explained) {
    sw_tensor *a = shaped(SW_DIMS(2, 3)), *cut = keep(sw_narrow(a, 1, 0, 2));
    sw_tensor *product = keep(sw_matmul(a, a));
    const sw_finding *finding = sw_error_finding(sw_tensor_error(product));
    assert_int_equal(sw_finding_kind(finding), SW_SIZE_MISMATCH);
    assert_string_equal(sw_finding_fix(finding, 0)->code, "matmul(other.T)");
    assert_string_equal(sw_finding_fix(finding, 1)->code, "T.matmul(other)");
    assert_fails(sw_matmul(a, cut), SW_RUNTIME_ERROR,
                 "has size 3 and dim 0 of the right has size 2");
    assert_fails(sw_mm(a, shaped(SW_DIMS(3))), SW_RUNTIME_ERROR, "mm(other.unsqueeze(1))");
    assert_fails(sw_cat(SW_TENSORS(cut, a), 0), SW_RUNTIME_ERROR, "narrow(1, 0, 2) cut dim 1");
    assert_fails(sw_cat(SW_TENSORS(a, shaped(SW_DIMS(3))), 0), SW_RUNTIME_ERROR,
                 "tensors[1].unsqueeze(0)");
    assert_fails(sw_stack(SW_TENSORS(cut, a, a), 0), SW_RUNTIME_ERROR, "entry 0 has size 2");
    assert_fails(sw_stack(SW_TENSORS(a, a, cut), 0), SW_RUNTIME_ERROR, "entry 2 has size 2");
    assert_fails(sw_nonzero(a), SW_RUNTIME_ERROR, "depends on the values");
}

TEST(absurd_arguments_are_refused) {
    sw_tensor *x = counting(SW_DIMS(2, 2));
    sw_tensor *vast = keep(sw_expand(keep(sw_select(x, 0, 0)), SW_DIMS(INT64_MAX / 2, 2)));
    assert_fails(sw_cat(SW_TENSORS(vast, vast, vast), 0), SW_RUNTIME_ERROR, "overflows");
    assert_fails(sw_repeat(x, SW_DIMS(INT64_MAX, 1)), SW_RUNTIME_ERROR, "overflows");
    assert_fails(sw_repeat_interleave(x, INT64_MAX, 0), SW_RUNTIME_ERROR, "overflows");
    assert_fails(sw_index(x, BY(LIST(INT64_MIN))), SW_INDEX_ERROR, "out of range");
    assert_values(keep(sw_tril(x, INT64_MAX)), 0, 1, 2, 3);
    assert_values(keep(sw_triu(x, INT64_MIN)), 0, 1, 2, 3);
    assert_values(keep(sw_roll(x, SW_DIMS(INT64_MIN, INT64_MAX), SW_DIMS(0, 1))), 1, 0, 3, 2);
    assert_fails(sw_cat(SW_TENSORS(x, NULL), 0), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_index(x, BY(NULL)), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_index(NULL, BY(x)), SW_VALUE_ERROR, "NULL");
    assert_refused(sw_assign(x, BY(x), NULL), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_scatter(x, 0, x, NULL), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_gather(NULL, 0, x), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_tril(NULL, 0), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_matmul(x, NULL), SW_VALUE_ERROR, "NULL");
}

static bool uses_everything(void *unused) {
    (void)unused;
    SW_AUTO sw_tensor *x = sw_ones(SW_DIMS(3, 3), SW_INT16, SW_CPU);
    SW_AUTO sw_tensor *index = sw_ones(SW_DIMS(3), SW_INT64, SW_CPU);
    SW_AUTO sw_tensor *mask = sw_to(index, SW_BOOL, SW_PRESERVE_FORMAT);
    SW_AUTO sw_tensor *product = sw_matmul(x, x);
    SW_AUTO sw_tensor *joined = sw_cat(SW_TENSORS(product, x, x, x, x, x, x, x, x), 0);
    SW_AUTO sw_tensor *repeated = sw_repeat_interleave_tensor(joined, index, 1);
    SW_AUTO sw_tensor *rolled = sw_roll(repeated, SW_DIMS(1), SW_NO_DIMS);
    SW_AUTO sw_tensor *picked = sw_index(rolled, SW_SUBSCRIPTS(SW_BY(index), SW_BY(mask)));
    SW_AUTO sw_tensor *scattered = sw_scatter(picked, 0, index, picked);
    SW_AUTO sw_tensor *places = sw_nonzero(scattered);
    SW_AUTO sw_tensor *bad_product = sw_matmul(joined, joined);
    SW_AUTO sw_tensor *bad_join = sw_cat(SW_TENSORS(x, joined), 1);
    sw_error *error = sw_assign(x, BY(index), x);
    bool succeeded =
        !error && !sw_failed(places) &&
        sw_finding_kind(sw_error_finding(sw_tensor_error(bad_product))) == SW_SIZE_MISMATCH &&
        sw_finding_kind(sw_error_finding(sw_tensor_error(bad_join))) == SW_SIZE_MISMATCH;
    sw_error_release(error);
    return succeeded;
}

TEST(every_allocation_may_fail) {
    fail_each_allocation(uses_everything, NULL);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(every_allocation_may_fail), KEEPING(negative_strides_are_followed),
              KEEPING(a_write_reads_its_source_and_its_index_first),
              KEEPING(a_refused_write_changes_nothing), KEEPING(any_byte_but_zero_is_true),
              KEEPING(the_history_outlives_the_index), KEEPING(mismatches_are_explained),
              KEEPING(absurd_arguments_are_refused));
}
