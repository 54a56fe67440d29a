/* Both overlap questions against marking every byte. */
#include "support/layouts.h"

enum {
    ROOM = 4096
};

/* Marks the layout's bytes with `mark`, and returns the marks that were there. */
static int paint(char *bytes, const sw_layout *layout, int64_t element_size, int mark) {
    int found = 0;
    for (int64_t i = 0; i < sw_layout_numel(layout); i++)
        for (int64_t at = slot_of(layout, i) * element_size, n = 0; n < element_size; n++, at++) {
            assert_in_range(at, 0, ROOM - 1);
            found |= bytes[at];
            bytes[at] = (char)(bytes[at] | mark);
        }
    return found;
}

static void check_self(const sw_layout *layout) {
    sw_overlap truth = paint((char[ROOM]){0}, layout, 1, 1) ? SW_OVERLAP_YES : SW_OVERLAP_NO;
    assert_int_equal(sw_layout_self_overlap(layout, SW_OVERLAP_BUDGET), truth);
    sw_overlap hasty = sw_layout_self_overlap(layout, 1);
    assert_true(hasty == truth || hasty == SW_OVERLAP_MAYBE);
}

TEST(every_small_layout_with_itself) {
    for (int number = 0; number < 42 * 42 * 42; number++) {
        sw_layout layout = {.rank = 3};
        for (int d = 0, rest = number; d < 3; d++, rest /= 42) {
            layout.shape[d] = 1 + rest % 3;
            layout.strides[d] = rest % 42 / 3 - 4;
        }
        place_layout(&layout, 0);
        check_self(&layout);
    }
}

TEST(tangled_layouts_with_themselves) {
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        sw_layout layout = random_layout(&seed, 5, 4, 150);
        check_self(&layout);
    }
}

TEST(pairs_with_mixed_element_sizes) {
    uint64_t seed = 3;
    for (int round = 0; round < 60000; round++) {
        sw_layout a = random_layout(&seed, 3, 4, 20), b = random_layout(&seed, 3, 4, 20);
        int64_t a_size = 1 << random_between(&seed, 0, 4), b_size = random_between(&seed, 1, 8);
        char bytes[ROOM] = {0};
        paint(bytes, &a, a_size, 1);
        sw_overlap truth = paint(bytes, &b, b_size, 2) & 1 ? SW_OVERLAP_YES : SW_OVERLAP_NO;
        assert_int_equal(sw_layout_overlap(&a, a_size, &b, b_size, SW_OVERLAP_BUDGET), truth);
        sw_overlap hasty = sw_layout_overlap(&b, b_size, &a, a_size, 1);
        assert_true(hasty == truth || hasty == SW_OVERLAP_MAYBE);
    }
}

TEST(huge_ordinary_layouts_take_few_steps) {
    sw_layout even = {2, 0, {1000000, 500000}, {1000000, 2}}, odd = even;
    sw_layout left = {2, 0, {1000000, 500000}, {1000000, 1}}, right = left,
              empty = {.rank = 1, .offset = 0, .shape = {0}};
    odd.offset = 1;
    right.offset = 500000;
    assert_int_equal(sw_layout_overlap(&even, 4, &odd, 4, 10), SW_OVERLAP_NO);
    assert_int_equal(sw_layout_overlap(&left, 4, &right, 4, 10), SW_OVERLAP_NO);
    assert_int_equal(sw_layout_overlap(&odd, 4, &right, 4, 10), SW_OVERLAP_YES);
    assert_int_equal(sw_layout_overlap(&empty, 4, &left, 4, 0), SW_OVERLAP_NO);
    assert_int_equal(sw_layout_self_overlap(&even, 0), SW_OVERLAP_NO);
}

TEST(a_subset_sum_exhausts_the_budget) {
    uint64_t seed = 4;
    sw_layout layout = {0};
    for (int d = 0; d < 30; d++)
        swi_layout_push(&layout, 2, random_between(&seed, 1LL << 54, 1LL << 55));
    assert_int_equal(sw_layout_self_overlap(&layout, SW_OVERLAP_BUDGET), SW_OVERLAP_MAYBE);
    assert_int_equal(sw_layout_self_overlap(&layout, INT64_MIN), SW_OVERLAP_MAYBE);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(every_small_layout_with_itself),
              cmocka_unit_test(tangled_layouts_with_themselves),
              cmocka_unit_test(pairs_with_mixed_element_sizes),
              cmocka_unit_test(huge_ordinary_layouts_take_few_steps),
              cmocka_unit_test(a_subset_sum_exhausts_the_budget));
}
