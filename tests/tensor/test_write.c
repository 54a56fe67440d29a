/* copy_, fill_ and assignment. */
#include "support/allocator.h"
#include "support/layouts.h"
#include "support/tensors.h"

enum {
    SLOTS = 128
};

static sw_tensor *wrap(char *bytes, const sw_layout *layout, sw_dtype dtype) {
    sw_blob blob = SW_BLOB(bytes + layout->offset * sw_dtype_size(dtype));
    return keep(sw_from_blob(&blob, swi_shape(layout), swi_strides(layout), dtype));
}

static sw_tensor *restride(const sw_tensor *whole, const sw_layout *layout, sw_dtype dtype) {
    return keep(sw_as_strided(keep(sw_view_dtype(whole, dtype)), swi_shape(layout),
                              swi_strides(layout), layout->offset));
}

/* The destination is int32. The source lies in the same buffer, and is int32 or int16. */
static void check_copy(uint64_t *seed, const sw_layout *to, const sw_layout *from) {
    union {
        int32_t wide[SLOTS];
        int16_t narrow[2 * SLOTS];
        char bytes[4 * SLOTS];
    } memory, expected;
    for (int i = 0; i < SLOTS; i++)
        memory.wide[i] = expected.wide[i] = (int32_t)random_between(seed, 0, INT32_MAX);
    sw_dtype dtype = random_bits(seed) & 1 ? SW_INT32 : SW_INT16;
    bool is_aliased = sw_layout_self_overlap(to, SW_OVERLAP_BUDGET) != SW_OVERLAP_NO;
    for (int64_t i = 0; i < sw_layout_numel(to) && !is_aliased; i++)
        expected.wide[slot_of(to, i)] =
            dtype == SW_INT32 ? memory.wide[slot_of(from, i)] : memory.narrow[slot_of(from, i)];
    sw_tensor *whole = wrap(memory.bytes, &(sw_layout){1, 0, {SLOTS}, {1}}, SW_INT32);
    sw_error *error =
        random_bits(seed) & 1
            ? sw_copy_(restride(whole, to, SW_INT32), restride(whole, from, dtype))
            : sw_copy_(wrap(memory.bytes, to, SW_INT32), wrap(memory.bytes, from, dtype));
    assert_int_equal(error != NULL, is_aliased);
    sw_error_release(error);
    assert_memory_equal(memory.bytes, expected.bytes, sizeof memory);
    release_kept(NULL);
}

TEST(the_source_is_read_first_however_they_overlap) {
    uint64_t seed = 8;
    for (int round = 0; round < 8000; round++) {
        sw_layout to = random_layout(&seed, 3, 4, 9), from = to;
        for (int d = 0; d < from.rank; d++)
            from.strides[d] = random_bits(&seed) & 1 ? to.strides[d] : random_between(&seed, -9, 9);
        place_layout(&from, random_between(&seed, 0, 9));
        check_copy(&seed, &to, &from);
    }
}

TEST(a_large_matrix_takes_its_own_transpose) {
    sw_tensor *x = counting(SW_DIMS(300, 300));
    assert_ok(sw_copy_(x, keep(sw_t(x))));
    const int64_t *values = sw_data_ptr(x);
    for (int64_t i = 0; i < 300 * 300; i++)
        assert_int_equal(values[i], i % 300 * 300 + i / 300);
}

TEST(assignment_broadcasts_and_drops_leading_ones) {
    sw_tensor *x = counting(SW_DIMS(2, 3));
    sw_tensor *left = keep(sw_narrow(x, 1, 0, 2));
    assert_ok(sw_assign(x, SW_SUBSCRIPTS(SW_ALL, SW_SLICE(1, SW_OMITTED, 1)), left));
    assert_values(x, 0, 0, 1, 3, 3, 4);
    assert_ok(sw_assign(x, SW_SUBSCRIPTS(SW_AT(1)), counting(SW_DIMS(1, 1, 3))));
    assert_ok(sw_assign_scalar(x, SW_SUBSCRIPTS(SW_ELLIPSIS, SW_AT(0)), sw_scalar_float(7.9)));
    assert_values(x, 7, 0, 1, 7, 1, 2);
    assert_ok(sw_copy_(x, counting(SW_DIMS(2, 1))));
    assert_values(x, 0, 0, 0, 1, 1, 1);
    assert_int_equal(sw_storage_writes(sw_tensor_storage(x)), 4);
    assert_refused(sw_copy_(x, counting(SW_DIMS(1, 2, 3))), SW_RUNTIME_ERROR, "3 dims");
    assert_refused(sw_assign(x, SW_SUBSCRIPTS(SW_AT(2)), x), SW_INDEX_ERROR, "out of range");
    assert_refused(sw_copy_(x, shaped(SW_DIMS(3))), SW_RUNTIME_ERROR, "meta");
    assert_int_equal(sw_storage_writes(sw_tensor_storage(x)), 4);
}

TEST(only_one_value_can_go_into_repeated_elements) {
    sw_tensor *row = counting(SW_DIMS(2)), *wide = keep(sw_expand(row, SW_DIMS(1LL << 40, 2)));
    assert_refused(sw_copy_(wide, counting(SW_DIMS(2))), SW_RUNTIME_ERROR, "stride 0");
    assert_values(row, 0, 1);
    assert_ok(sw_fill_(wide, sw_scalar_int(5)));
    assert_values(row, 5, 5);
    assert_ok(sw_assign(wide, SW_SUBSCRIPTS(SW_ALL), counting(SW_NO_DIMS)));
    assert_values(row, 0, 0);
}

TEST(read_only_memory_is_never_written) {
    static const int64_t values[] = {1, 2};
    sw_blob blob = SW_BLOB((void *)values);
    blob.read_only = true;
    sw_tensor *x = keep(sw_t(keep(sw_from_blob(&blob, SW_DIMS(2), SW_NO_DIMS, SW_INT64))));
    assert_refused(sw_fill_(x, sw_scalar_int(0)), SW_RUNTIME_ERROR, "read-only");
    assert_refused(sw_copy_(x, counting(SW_DIMS(2))), SW_RUNTIME_ERROR, "read-only");
    assert_refused(sw_assign_scalar(x, SW_SUBSCRIPTS(SW_AT(0)), sw_scalar_int(0)), SW_RUNTIME_ERROR,
                   "clone()[0] = value   copies 16 bytes");
    assert_ok(sw_fill_(keep(sw_clone(x, SW_PRESERVE_FORMAT)), sw_scalar_int(0)));
}

static bool are_equal(const sw_tensor *a, const sw_tensor *b) {
    bool is_equal = false;
    assert_ok(sw_equal(a, b, &is_equal));
    return is_equal;
}

/* The engine asks only for its workspaces, which have a fixed size, and can do without them. */
TEST(a_copy_without_overlap_takes_no_scratch_memory) {
    sw_empty_cache();
    start_counting_allocations();
    sw_tensor *from = keep(sw_permute(counting(SW_DIMS(64, 3, 50, 100)), SW_DIMS(3, 0, 2, 1)));
    sw_tensor *both =
        keep(sw_empty(SW_DIMS(2, 100, 64, 50, 3), SW_FLOAT32, SW_CPU, SW_CONTIGUOUS_FORMAT));
    sw_tensor *converted = keep(sw_select(both, 0, 0));
    sw_tensor *neighbour = keep(sw_select(both, 0, 1));
    sw_tensor *same = keep(sw_empty(sw_shape(from), SW_INT64, SW_CPU, SW_CONTIGUOUS_FORMAT));
    for (int can_allocate = 0; can_allocate < 2; can_allocate++) {
        assert_ok(sw_fill_(same, sw_scalar_int(-1)));
        assert_ok(sw_fill_(both, sw_scalar_int(-1)));
        start_failing_allocations(can_allocate ? INT64_MAX : 1, true);
        assert_ok(sw_copy_(same, from));
        assert_ok(sw_copy_(converted, from));
        assert_ok(sw_copy_(neighbour, converted));
        stop_failing_allocations();
        assert_in_range(largest_allocation(), 0, 80 << 10);
        assert_true(are_equal(same, from) && are_equal(neighbour, from));
    }
    release_kept(NULL);
    stop_counting_allocations();
}

int main(void) {
    RUN_TESTS(KEEPING(the_source_is_read_first_however_they_overlap),
              KEEPING(a_large_matrix_takes_its_own_transpose),
              KEEPING(assignment_broadcasts_and_drops_leading_ones),
              KEEPING(only_one_value_can_go_into_repeated_elements),
              KEEPING(a_copy_without_overlap_takes_no_scratch_memory),
              KEEPING(read_only_memory_is_never_written));
}
