/* Slices against Python's definition, which walks from one end until it passes the other. */
#include "support/layouts.h"

static int64_t python_end(int64_t end, int64_t size, int64_t step) {
    if (end < -size)
        return step < 0 ? -1 : 0;
    if (end >= size)
        return step < 0 ? size - 1 : size;
    return end < 0 ? end + size : end;
}

static void check_slice(const sw_layout *in, int64_t start, int64_t stop, int64_t step) {
    sw_layout out;
    assert_true(sw_layout_index(in, SW_SUBSCRIPTS(SW_SLICE(start, stop, step)), &out, NULL));
    step = step == SW_OMITTED ? 1 : step;
    int64_t size = in->shape[0], far = step < 0 ? -100 : 100, count = 0;
    int64_t at = python_end(start == SW_OMITTED ? -far : start, size, step);
    int64_t end = python_end(stop == SW_OMITTED ? far : stop, size, step);
    for (; step < 0 ? at > end : at < end; at += swi_max(swi_min(step, 100), -100), count++) {
        assert_true(count < out.shape[0]);
        assert_int_equal(slot_of(&out, count), slot_of(in, at));
    }
    assert_int_equal(out.shape[0], count);
    assert_true(out.offset >= 0);
}

TEST(every_slice_of_a_short_dim) {
    static const int64_t numbers[] = {SW_OMITTED, -INT64_MAX, INT64_MAX, -6, -5, -4, -3, -2,
                                      -1,         1,          2,         3,  4,  5,  6,  0};
    const size_t count = SWI_COUNT(numbers);
    for (int64_t size = 0; size <= 5; size++)
        for (int64_t stride = -3; stride <= 3; stride += 3) {
            sw_layout in = {1, stride < 0 ? 3 * swi_max(size - 1, 0) : 0, {size}, {stride}};
            for (size_t i = 0; i < count * count * (count - 1); i++)
                check_slice(&in, numbers[i % count], numbers[i / count % count],
                            numbers[i / count / count]);
        }
}

TEST(malformed_subscripts_are_refused) {
    sw_layout in = {1, 0, {3}, {1}}, out;
    sw_refusal why;
    sw_subscript unknown = {.kind = (sw_subscript_kind)9}, with_tensor = SW_AT(0);
    with_tensor.tensor = (const sw_tensor *)&in;
    assert_false(sw_layout_index(&in, SW_SUBSCRIPTS(SW_SLICE(0, 1, 0)), &out, &why));
    assert_int_equal(why.category, SW_VALUE_ERROR);
    assert_false(sw_layout_index(&in, (sw_subscripts){&unknown, 1}, &out, &why));
    assert_false(sw_layout_index(&in, (sw_subscripts){&with_tensor, 1}, &out, &why));
    assert_false(sw_layout_index(&in, (sw_subscripts){NULL, 1}, &out, &why));
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(every_slice_of_a_short_dim),
              cmocka_unit_test(malformed_subscripts_are_refused));
}
