#include "loop/walk.h"
#include "support/testing.h"

static int32_t sum[24], left[24];
static int8_t right[4];

TEST(dims_are_dropped_turned_sorted_and_merged) {
    const int64_t shape[] = {4, 1, 2, 3}, strides[] = {-1, 99, -12, -4};
    swi_walk walk;
    assert_true(
        swi_plan_walk(&walk, 4, shape, 1, &(swi_operand){(char *)&sum[23], SW_INT32, strides}, 0));
    assert_int_equal(walk.rank, 1);
    assert_int_equal(walk.axes[0].size, 24);
    assert_int_equal(walk.axes[0].strides[0], 4);
    assert_ptr_equal(walk.data[0], sum);
}

TEST(a_count_may_pass_32_bits) {
    const int64_t shape[] = {100000, 100000, 3}, strides[] = {300007, 3, 1};
    swi_walk walk;
    assert_true(
        swi_plan_walk(&walk, 3, shape, 1, &(swi_operand){(char *)right, SW_INT8, strides}, 0));
    assert_int_equal(walk.count, 30000000000);
    swi_odometer at;
    swi_seek(&at, walk.axes, walk.rank, walk.count - 300001);
    assert_int_equal(at.offsets[0], 99998 * (int64_t)300007 + 299999);
    swi_advance(&at);
    assert_int_equal(at.offsets[0], 99999 * (int64_t)300007);
}

static void add_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const int64_t *steps = ((const swi_walk *)context)->axes[0].strides;
    for (int64_t i = 0; i < count; i++)
        *(int32_t *)(data[0] + i * steps[0]) +=
            *(int32_t *)(data[1] + i * steps[1]) + *(int8_t *)(data[2] + i * steps[2]);
}

TEST(any_two_ranges_visit_three_operands_once_in_step) {
    const int64_t shape[] = {2, 3, 4};
    const swi_operand operands[] = {{(char *)sum, SW_INT32, (int64_t[]){12, 4, 1}},
                                    {(char *)left, SW_INT32, (int64_t[]){1, 2, 6}},
                                    {(char *)&right[3], SW_INT8, (int64_t[]){0, 0, -1}}};
    for (int cut = 0; cut <= 24; cut++) {
        for (int i = 0; i < 24; i++) {
            sum[i] = 0;
            left[i] = 100 * i;
            right[i % 4] = (int8_t)(i % 4 + 1);
        }
        swi_walk walk;
        assert_true(swi_plan_walk(&walk, 3, shape, 3, operands, cut % 3));
        swi_visit_runs(&walk, 0, cut, add_run, &walk);
        swi_visit_runs(&walk, cut, 24, add_run, &walk);
        for (int i = 0; i < 24; i++)
            assert_int_equal(sum[i], left[i / 12 + i / 4 % 3 * 2 + i % 4 * 6] + right[3 - i % 4]);
    }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(dims_are_dropped_turned_sorted_and_merged),
              cmocka_unit_test(a_count_may_pass_32_bits),
              cmocka_unit_test(any_two_ranges_visit_three_operands_once_in_step));
}
