/* Where axes came from, against stepping along them and seeing which old indices change. */
#include "history/axes.h"
#include "support/layouts.h"
#include "support/tensors.h"
#include "tensor/tensor.h"

/* The old axes that change along `axis`, as bits. A slot of row-major `in` is an element number. */
static uint64_t moved_axes(const sw_layout *in, const sw_layout *out, int axis) {
    sw_layout numbering;
    sw_layout_dense(swi_shape(out), SW_CONTIGUOUS_FORMAT, &numbering, NULL);
    uint64_t moved = 0;
    for (int64_t i = 0, step = numbering.strides[axis]; i < sw_layout_numel(out); i++) {
        if (i / step % out->shape[axis] == 0)
            continue;
        int64_t here = slot_of(out, i), before = slot_of(out, i - step);
        for (int d = 0; d < in->rank; d++)
            if (here / in->strides[d] % in->shape[d] != before / in->strides[d] % in->shape[d])
                moved |= 1U << d;
    }
    return moved;
}

static void check_axis(view_kind kind, const swi_step *step, const sw_layout *in,
                       const sw_layout *out, int axis) {
    swi_axis_origin origin = swi_step_axis(step, axis);
    uint64_t moved = moved_axes(in, out, axis), claimed = 0;
    assert_true(origin.first <= origin.last && origin.last < in->rank);
    for (int d = origin.first; d >= 0 && d <= origin.last; d++)
        claimed |= (uint64_t)(in->shape[d] > 1) << d;
    if (origin.change == SWI_AXIS_KEPT)
        assert_int_equal(out->shape[axis], in->shape[origin.first]);
    if (origin.change == SWI_AXIS_CREATED)
        assert_true(axis == out->rank - 1 && (kind == KIND_DIAGONAL || kind == KIND_UNFOLD));
    else if (origin.change == SWI_AXIS_MIXED)
        assert_true(moved & claimed);
    else if (out->shape[axis] > 1)
        assert_int_equal(moved, claimed);
}

TEST(random_views_of_a_dense_tensor) {
    uint64_t seed = 6;
    int checked = 0;
    for (int round = 0; round < 30000; round++) {
        sw_layout in = random_layout(&seed, 4, 4, 1), out;
        sw_tensor *x = shaped(swi_shape(&in));
        sw_tensor_layout(x, &in);
        random_call drawn;
        draw_call(&seed, &in, false, &drawn);
        view_kind kind = drawn.kind;
        bool copies;
        if (kind < KIND_AS_STRIDED && swi_call_apply(&drawn.call, &in, &out, &copies, NULL) &&
            !copies && sw_layout_numel(&out) && kind != KIND_CONTIGUOUS) {
            sw_tensor *y = keep(swi_tensor_apply(NULL, x, &drawn.call));
            for (int axis = 0; y != x && axis < out.rank; axis++, checked++)
                check_axis(kind, y->step, &in, &out, axis);
        }
        release_kept(NULL);
    }
    assert_true(checked > 10000);
}

static void assert_axis(sw_tensor *tensor, int axis, swi_axis_change change, int first, int last) {
    swi_axis_origin origin = swi_step_axis(keep(tensor)->step, axis);
    assert_dims(SW_DIMS(origin.change, origin.first, origin.last), change, first, last);
}

TEST(each_kind_of_change) {
    sw_tensor *x = shaped(SW_DIMS(2, 1, 6));
    assert_axis(sw_T(x), 0, SWI_AXIS_KEPT, 2, 2);
    assert_axis(sw_view(x, SW_DIMS(2, 1, 2, 3)), 1, SWI_AXIS_KEPT, 1, 1);
    assert_axis(sw_view(x, SW_DIMS(2, 1, 2, 3)), 3, SWI_AXIS_SPLIT, 2, 2);
    assert_axis(sw_view(x, SW_DIMS(12)), 0, SWI_AXIS_MERGED, 0, 2);
    assert_axis(sw_view(x, SW_DIMS(3, 4)), 0, SWI_AXIS_MIXED, 0, 2);
    assert_axis(sw_narrow(x, 2, 1, 2), 2, SWI_AXIS_CUT, 2, 2);
    assert_axis(sw_expand(x, SW_DIMS(5, 2, 4, 6)), 2, SWI_AXIS_STRETCHED, 1, 1);
    assert_axis(sw_expand(x, SW_DIMS(5, 2, 4, 6)), 0, SWI_AXIS_ADDED, -1, -1);
    assert_axis(sw_as_strided(x, SW_DIMS(2), SW_DIMS(6), 0), 0, SWI_AXIS_CREATED, -1, -1);
}

TEST(axes_of_computed_results) {
    sw_tensor *x = shaped(SW_DIMS(2, 3, 4, 5));
    assert_axis(sw_sum(x, SW_DIMS(0, 2), false), 0, SWI_AXIS_KEPT, 1, 1);
    assert_axis(sw_sum(x, SW_DIMS(0, 2), false), 1, SWI_AXIS_KEPT, 3, 3);
    for (int axis = 0; axis < 4; axis++) {
        assert_axis(sw_sum(x, SW_DIMS(-2, 0), true), axis,
                    axis % 2 ? SWI_AXIS_KEPT : SWI_AXIS_REDUCED, axis, axis);
        assert_axis(sw_argmax(x, SW_OMITTED, true), axis, SWI_AXIS_REDUCED, axis, axis);
        assert_axis(sw_cumsum(x, 1), axis, SWI_AXIS_KEPT, axis, axis);
    }
    sw_pair top = sw_topk(x, 2, 2, true);
    assert_axis(top.values, 2, SWI_AXIS_CUT, 2, 2);
    assert_axis(top.indices, 3, SWI_AXIS_KEPT, 3, 3);
}

TEST(a_computation_may_put_new_axes_in_place_of_old) {
    swi_call call = {.dropped = 0x2, .fresh = 0x6};
    swi_attempt attempt = swi_attempt_on(NULL, &call, shaped(SW_DIMS(2, 3, 4)));
    sw_layout layout;
    sw_layout_dense(SW_DIMS(2, 7, 8, 4), SW_CONTIGUOUS_FORMAT, &layout, NULL);
    sw_tensor *y = keep(swi_tensor_allocate(
        &attempt, (swi_allocation){.layout = &layout, .dtype = SW_FLOAT32, .device = SW_META}));
    assert_axis(sw_retain(y), 0, SWI_AXIS_KEPT, 0, 0);
    assert_axis(sw_retain(y), 2, SWI_AXIS_CREATED, -1, -1);
    assert_axis(sw_retain(y), 3, SWI_AXIS_KEPT, 2, 2);
}

int main(void) {
    RUN_TESTS(KEEPING(random_views_of_a_dense_tensor), KEEPING(each_kind_of_change),
              KEEPING(axes_of_computed_results),
              KEEPING(a_computation_may_put_new_axes_in_place_of_old));
}
