#include <errno.h>

#include <stridewise.h>

#include "io/row_major.h"
#include "support/testing.h"

typedef struct checker {
    const sw_tensor *tensor;
    int64_t seen, most_bytes;
} checker;

static int check_piece(void *context, const void *bytes, int64_t count) {
    checker *check = context;
    assert_true(count <= check->most_bytes ||
                sw_is_contiguous(check->tensor, SW_CONTIGUOUS_FORMAT));
    for (int64_t i = 0; i < count / 4; i++) {
        sw_scalar expected;
        assert_null(sw_elements(check->tensor, check->seen++, 1, &expected));
        assert_int_equal(((const int32_t *)bytes)[i], expected.integer);
    }
    return 0;
}

static int stream(const sw_tensor *tensor, int64_t most_bytes, swi_sink *sink, void *context) {
    swi_access access;
    swi_access_open(&access, tensor);
    int number = swi_emit_row_major(&access, access.dtype, most_bytes, sink, context);
    swi_access_close(&access);
    return number;
}

TEST(any_layout_comes_in_order_in_bounded_pieces) {
    SW_AUTO sw_tensor *all =
        sw_arange(sw_scalar_int(0), sw_scalar_int(400), sw_scalar_int(1), SW_INT32, SW_CPU);
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        int64_t shape[4], strides[4];
        size_t rank = (size_t)random_between(&seed, 0, 4);
        for (size_t d = 0; d < rank; d++) {
            shape[d] = random_between(&seed, 0, 5);
            strides[d] = random_between(&seed, -12, 12);
        }
        SW_AUTO sw_tensor *view =
            sw_as_strided(all, sw_dims_of(shape, rank), sw_dims_of(strides, rank), 200);
        checker check = {view, 0, random_between(&seed, 4, 200)};
        assert_int_equal(stream(view, check.most_bytes, check_piece, &check), 0);
        assert_int_equal(check.seen, sw_numel(view));
    }
}

static int refuse(void *calls, const void *bytes, int64_t count) {
    assert_true(bytes && count == 64);
    ++*(int *)calls;
    return ENOSPC;
}

TEST(a_failing_sink_stops_it) {
    SW_AUTO sw_tensor *one = sw_ones(SW_DIMS(1), SW_INT32, SW_CPU);
    SW_AUTO sw_tensor *vast = sw_expand(one, SW_DIMS(1000000, 1000000));
    int calls = 0;
    assert_int_equal(stream(vast, 64, refuse, &calls), ENOSPC);
    assert_int_equal(calls, 1);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(any_layout_comes_in_order_in_bounded_pieces),
              cmocka_unit_test(a_failing_sink_stops_it));
}
