/* Views and copies of real tensors: their elements, their meta twins, and pieces. */
#include "support/layouts.h"
#include "support/tensors.h"
#include "tensor/tensor.h"

static void assert_same_outcome(const sw_tensor *real, const sw_tensor *twin) {
    assert_string_equal(sw_error_message(sw_tensor_error(real)),
                        sw_error_message(sw_tensor_error(twin)));
    check_dims(SW_HERE, sw_shape(twin), sw_shape(real));
    check_dims(SW_HERE, sw_strides(twin), sw_strides(real));
    assert_int_equal(sw_storage_offset(twin), sw_storage_offset(real));
    assert_int_equal(sw_storage_nbytes(sw_tensor_storage(twin)),
                     sw_storage_nbytes(sw_tensor_storage(real)));
}

static void assert_same_elements(const sw_tensor *copy, const sw_tensor *original) {
    sw_layout layout;
    sw_tensor_layout(original, &layout);
    const int64_t *slots = sw_storage_data_ptr(sw_tensor_storage(original));
    for (int64_t i = 0; i < sw_numel(original); i++) {
        sw_scalar value;
        assert_ok(sw_elements(copy, i, 1, &value));
        assert_int_equal(value.integer, slots[slot_of(&layout, i)]);
    }
}

TEST(meta_tensors_agree_and_copies_keep_their_elements) {
    uint64_t seed = 9;
    for (int round = 0; round < 600; round++, release_kept(NULL)) {
        sw_layout layout = random_layout(&seed, 4, 4, 1);
        sw_tensor *real = counting(swi_shape(&layout)), *twin = keep(sw_meta_twin(real));
        for (int i = 0; i < 12; i++) {
            random_call drawn;
            sw_tensor_layout(real, &layout);
            draw_call(&seed, &layout, false, &drawn);
            if (drawn.kind >= KIND_AS_STRIDED)
                continue;
            sw_tensor *next = keep(swi_tensor_apply(NULL, real, &drawn.call));
            sw_tensor *next_twin = keep(swi_tensor_apply(NULL, twin, &drawn.call));
            assert_same_outcome(next, next_twin);
            assert_int_equal(sw_shares_storage(next, real), sw_shares_storage(next_twin, twin));
            if (sw_failed(next))
                continue;
            assert_same_elements(next, sw_shares_storage(next, real) ? next : real);
            real = next;
            twin = next_twin;
        }
    }
}

TEST(meta_tensors_have_no_values) {
    sw_tensor *x = shaped(SW_DIMS(1LL << 50));
    assert_null(sw_data_ptr(x));
    assert_ok(sw_fill_(x, sw_scalar_int(1)));
    assert_ok(sw_copy_(x, counting(SW_DIMS(1))));
    assert_refused(sw_element(x, SW_DIMS(0), &(sw_scalar){0}), SW_RUNTIME_ERROR, "no values");
    assert_fails(sw_to_copy(x, SW_INT8, SW_CPU, SW_PRESERVE_FORMAT), SW_RUNTIME_ERROR, "no values");
    x = keep(sw_from_layout(SW_DIMS(2), SW_DIMS(3), 1, SW_OMITTED, SW_INT16));
    assert_int_equal(sw_storage_nbytes(sw_tensor_storage(x)), 10);
    assert_fails(sw_from_layout(SW_DIMS(2), SW_DIMS(3), 1, 9, SW_INT16), SW_RUNTIME_ERROR,
                 "slot 4");
}

TEST(pieces_outlive_changes_to_their_tensor) {
    sw_tensor *x = counting(SW_DIMS(5));
    sw_pieces *even, *sized;
    assert_ok(sw_split(x, 2, 0, &even));
    assert_ok(sw_split_with_sizes(x, SW_DIMS(1, 0, 4), -1, &sized));
    assert_ok(sw_resize_(x, SW_DIMS(40, 40), SW_PRESERVE_FORMAT));
    assert_int_equal(sw_pieces_count(even), 3);
    assert_values(keep(sw_pieces_get(even, 1)), 2, 3);
    assert_values(keep(sw_pieces_get(even, -1)), 4);
    assert_dims(sw_shape(keep(sw_pieces_get(sized, 1))), 0);
    assert_values(keep(sw_pieces_get(sized, -1)), 1, 2, 3, 4);
    assert_fails(sw_pieces_get(sized, INT64_MIN), SW_INDEX_ERROR, "no piece");
    sw_pieces_release(even);
    sw_pieces_release(sized);
    assert_ok(sw_unbind(shaped(SW_DIMS(1LL << 50)), 0, &even));
    assert_int_equal(sw_storage_offset(keep(sw_pieces_get(even, -1))), (1LL << 50) - 1);
    sw_pieces_release(even);
    assert_refused(sw_chunk(x, 0, 0, &even), SW_RUNTIME_ERROR, "at least 1");
    assert_null(even);
}

TEST(elements_are_read_by_position_or_number) {
    sw_tensor *x = keep(sw_t(counting(SW_DIMS(2, 3))));
    sw_scalar values[3];
    assert_ok(sw_elements(x, 1, 3, values));
    assert_dims(SW_DIMS(values[0].integer, values[1].integer, values[2].integer), 3, 1, 4);
    assert_ok(sw_element(x, SW_DIMS(-1, 0), values));
    assert_int_equal(values[0].integer, 2);
    assert_ok(sw_item(keep(sw_full(SW_DIMS(1, 1), sw_scalar_complex(1, -2), SW_COMPLEX64, SW_CPU)),
                      values));
    assert_true(values[0].kind == SW_NUMBER_COMPLEX && values[0].parts[1] == -2);
    assert_ok(sw_elements(x, 6, 0, NULL));
    assert_refused(sw_elements(x, 4, 3, values), SW_INDEX_ERROR, "6 elements");
    assert_refused(sw_elements(x, INT64_MAX, INT64_MAX, values), SW_INDEX_ERROR, "6 elements");
    assert_refused(sw_element(x, SW_DIMS(0), values), SW_INDEX_ERROR, "2 dims");
    assert_refused(sw_element(x, SW_DIMS(0, 2), values), SW_INDEX_ERROR, "out of range");
    assert_refused(sw_item(x, values), SW_RUNTIME_ERROR, "not one");
}

TEST(a_view_keeps_its_base_alive) {
    sw_tensor *x = sw_zeros(SW_DIMS(4, 6), SW_FLOAT32, SW_CPU);
    sw_tensor *row = keep(sw_select(keep(sw_T(x)), 0, 1)), *detached = keep(sw_detach(row));
    sw_pieces *pieces;
    assert_null(sw_chunk(row, 2, 0, &pieces));
    assert_null(sw_base(x));
    assert_null(sw_base(NULL));
    assert_null(sw_base(detached));
    assert_null(sw_base(keep(sw_clone(row, SW_PRESERVE_FORMAT))));
    assert_ptr_equal(sw_base(keep(sw_unsqueeze(detached, 0))), detached);
    assert_ptr_equal(sw_base(keep(sw_pieces_get(pieces, 1))), x);
    sw_pieces_release(pieces);
    assert_null(sw_t_(x));
    sw_release(x);
    assert_dims(sw_shape(sw_base(row)), 6, 4);
}

int main(void) {
    RUN_TESTS(KEEPING(a_view_keeps_its_base_alive),
              KEEPING(meta_tensors_agree_and_copies_keep_their_elements),
              KEEPING(meta_tensors_have_no_values), KEEPING(pieces_outlive_changes_to_their_tensor),
              KEEPING(elements_are_read_by_position_or_number));
}
