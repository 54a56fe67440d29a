/* Memory that is lent or borrowed: from_blob and DLPack. */
#include <stridewise/dlpack_abi.h>

#include "support/tensors.h"

static void count_call(void *context) {
    ++*(int *)context;
}

TEST(a_buffer_is_handed_back_after_its_last_view) {
    int16_t values[] = {0, 1, 2, 3, 4, 5};
    int calls = 0;
    sw_blob blob = {sizeof blob, values + 5, false, count_call, &calls};
    sw_tensor *x = sw_from_blob(&blob, SW_DIMS(2, 3), SW_DIMS(-1, -2), SW_INT16), *view = sw_t(x);
    assert_ptr_equal(sw_data_ptr(x), values + 5);
    assert_ptr_equal(sw_storage_data_ptr(sw_tensor_storage(x)), values);
    assert_int_equal(sw_storage_nbytes(sw_tensor_storage(x)), sizeof values);
    sw_release(x);
    assert_values(view, 5, 4, 3, 2, 1, 0);
    assert_int_equal(calls, 0);
    sw_release(view);
    assert_int_equal(calls, 1);
}

TEST(a_refused_buffer_stays_the_callers) {
    _Alignas(8) char bytes[16] = {0};
    int calls = 0;
    sw_blob blob = {sizeof blob, bytes + 1, false, count_call, &calls};
    assert_fails(sw_from_blob(&blob, SW_DIMS(2), SW_NO_DIMS, SW_INT32), SW_VALUE_ERROR, "multiple");
    assert_fails(sw_from_blob(&blob, SW_DIMS(2), SW_DIMS(1, 1), SW_INT8), SW_RUNTIME_ERROR,
                 "2 strides");
    assert_fails(sw_from_blob(&blob, SW_DIMS(2), SW_DIMS(-(1LL << 61)), SW_INT8), SW_VALUE_ERROR,
                 "address space");
    assert_fails(sw_from_blob(&(sw_blob){0}, SW_DIMS(2), SW_NO_DIMS, SW_INT8), SW_VALUE_ERROR,
                 "struct_size");
    assert_fails(sw_from_blob(&(sw_blob)SW_BLOB(NULL), SW_DIMS(2), SW_NO_DIMS, SW_INT8),
                 SW_VALUE_ERROR, "NULL");
    assert_int_equal(calls, 0);
    blob.deleter = NULL;
    sw_tensor *x = keep(sw_from_blob(&blob, SW_DIMS(8), SW_NO_DIMS, SW_INT8));
    assert_fails(sw_view_dtype(x, SW_INT32), SW_RUNTIME_ERROR, "clone().view(torch.int32)");
}

TEST(every_dtype_goes_through_dlpack_and_back) {
    for (sw_dtype dtype = 0; sw_dtype_name(dtype); dtype++) {
        sw_tensor *eye = keep(sw_eye(2, 3, dtype, SW_CPU));
        sw_tensor *x = keep(sw_index(eye, SW_SUBSCRIPTS(SW_SLICE(SW_OMITTED, SW_OMITTED, -1))));
        DLManagedTensorVersioned *versioned;
        DLManagedTensor *legacy;
        assert_ok(sw_to_dlpack(x, &versioned));
        assert_ok(sw_to_dlpack_legacy(x, &legacy));
        sw_tensor *back[] = {sw_from_dlpack(versioned), sw_from_dlpack_legacy(legacy)};
        for (int i = 0; i < 2; i++) {
            assert_refused(sw_resize_(eye, SW_DIMS(9), SW_PRESERVE_FORMAT), SW_RUNTIME_ERROR,
                           "pinned");
            assert_int_equal(sw_tensor_dtype(back[i]), dtype);
            assert_int_equal(sw_shares_memory(back[i], eye), SW_OVERLAP_YES);
            assert_dims(sw_strides(back[i]), -3, 1);
            assert_values(back[i], 0, 1, 0, 1, 0, 0);
            sw_release(back[i]);
        }
        assert_ok(sw_resize_(eye, SW_DIMS(9), SW_PRESERVE_FORMAT));
    }
}

TEST(a_long_chain_of_imports_is_released_in_little_stack) {
    int calls = 0;
    sw_blob blob = {sizeof blob, &(int8_t){0}, false, count_call, &calls};
    sw_tensor *x = sw_from_blob(&blob, SW_NO_DIMS, SW_NO_DIMS, SW_INT8);
    for (int i = 0; i < 400000; i++) {
        DLManagedTensorVersioned *managed;
        assert_ok(sw_to_dlpack(x, &managed));
        sw_release(x);
        x = sw_from_dlpack(managed);
    }
    assert_int_equal(calls, 0);
    sw_release(x);
    assert_int_equal(calls, 1);
}

TEST(scalars_and_empty_tensors_go_through_dlpack) {
    DLManagedTensorVersioned *managed;
    assert_ok(sw_to_dlpack(counting(SW_NO_DIMS), &managed));
    assert_values(keep(sw_from_dlpack(managed)), 0);
    assert_ok(sw_to_dlpack(counting(SW_DIMS(2, 0)), &managed));
    assert_dims(sw_shape(keep(sw_from_dlpack(managed))), 2, 0);
    assert_refused(sw_to_dlpack(shaped(SW_DIMS(2)), &managed), SW_RUNTIME_ERROR, "meta");
    assert_null(managed);
}

static DLManagedTensorVersioned sound_struct(void) {
    static int32_t values[] = {7, 8, 9};
    static int64_t shape[] = {2};
    return (DLManagedTensorVersioned){
        .version = {1, 0}, .dl_tensor = {values, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, shape, NULL, 4}};
}

TEST(the_read_only_flag_travels) {
    DLManagedTensorVersioned given = sound_struct(), *again;
    given.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    SW_AUTO sw_tensor *x = sw_from_dlpack(&given);
    assert_values(x, 8, 9);
    assert_ok(sw_to_dlpack(x, &again));
    assert_int_equal(again->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    again->deleter(again);
    assert_refused(sw_to_dlpack_legacy(x, &(DLManagedTensor *){0}), SW_RUNTIME_ERROR, "read-only");
}

static void must_not_run(DLManagedTensorVersioned *managed) {
    fail_msg("%p was refused, and then deleted", (void *)managed);
}

TEST(malformed_structs_are_refused) {
    DLManagedTensorVersioned bad[11];
    for (size_t i = 0; i < SWI_COUNT(bad); i++) {
        bad[i] = sound_struct();
        bad[i].deleter = must_not_run;
    }
    bad[0].version.major = 2;
    bad[1].dl_tensor.device.device_type = 2;
    bad[2].dl_tensor.ndim = -1;
    bad[3].dl_tensor.ndim = 65;
    bad[4].dl_tensor.dtype.lanes = 2;
    bad[5].dl_tensor.dtype.bits = 24;
    bad[6].dl_tensor.shape = NULL;
    bad[7].dl_tensor.data = NULL;
    bad[8].dl_tensor.byte_offset = 1;
    bad[9].dl_tensor.byte_offset = UINT64_MAX - 3;
    bad[10].dl_tensor.strides = (int64_t[]){INT64_MAX};
    for (size_t i = 0; i < SWI_COUNT(bad); i++)
        assert_true(sw_failed(keep(sw_from_dlpack(&bad[i]))));
}

int main(void) {
    RUN_TESTS(KEEPING(a_buffer_is_handed_back_after_its_last_view),
              KEEPING(a_refused_buffer_stays_the_callers),
              KEEPING(every_dtype_goes_through_dlpack_and_back),
              KEEPING(a_long_chain_of_imports_is_released_in_little_stack),
              KEEPING(scalars_and_empty_tensors_go_through_dlpack),
              KEEPING(the_read_only_flag_travels), KEEPING(malformed_structs_are_refused));
}
