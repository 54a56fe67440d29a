/* view and reshape against brute force, on every small layout and every shape. */
#include "support/layouts.h"

/* Strides are forced by the first step along each dim; a view exists if they fit every element. */
static bool has_view(const sw_layout *in, sw_dims shape) {
    sw_layout guess;
    assert_true(sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, &guess, NULL));
    guess.offset = in->offset;
    for (int d = 0; d < guess.rank; d++)
        guess.strides[d] = guess.shape[d] > 1 ? slot_of(in, guess.strides[d]) - in->offset : 0;
    for (int64_t i = 0; i < sw_layout_numel(in); i++)
        if (slot_of(&guess, i) != slot_of(in, i))
            return false;
    return true;
}

static void check_shape(const sw_layout *in, sw_dims shape) {
    sw_layout viewed, reshaped;
    sw_refusal why;
    bool copies, exists = has_view(in, shape);
    assert_int_equal(sw_layout_view(in, shape, &viewed, &why), exists);
    assert_true(sw_layout_reshape(in, shape, &reshaped, &copies, NULL));
    assert_int_equal(copies, !exists);
    assert_true(swi_dims_equal(swi_shape(&reshaped), shape));
    for (int64_t i = 0; i < sw_layout_numel(in); i++) {
        assert_int_equal(slot_of(&reshaped, i), exists ? slot_of(in, i) : i);
        assert_true(!exists || slot_of(&viewed, i) == slot_of(in, i));
    }
    if (!exists) {
        int outer = why.dims[0], inner = why.dims[1];
        assert_int_equal(why.kind, SW_VIEW_NEEDS_COPY);
        assert_true(outer < inner && in->shape[outer] > 1 && in->shape[inner] > 1);
        assert_int_not_equal(in->strides[outer], in->shape[inner] * in->strides[inner]);
    }
}

static void check_every_shape(const sw_layout *in) {
    int64_t count = sw_layout_numel(in);
    check_shape(in, SW_DIMS(count));
    for (int64_t a = 1; a <= count; a++)
        for (int64_t b = 1; count % a == 0 && b <= count / a; b++)
            if (count / a % b == 0)
                check_shape(in, SW_DIMS(a, b, count / a / b));
}

TEST(every_layout_of_three_small_dims) {
    static const int64_t strides[] = {-6, -2, -1, 0, 1, 2, 3, 4, 6};
    for (int number = 0; number < 27 * 27 * 27; number++) {
        sw_layout in = {.rank = 3};
        for (int d = 0, rest = number; d < 3; d++, rest /= 27) {
            in.shape[d] = 1 + rest % 3;
            in.strides[d] = strides[rest % 27 / 3];
        }
        place_layout(&in, 1);
        check_every_shape(&in);
    }
}

TEST(random_layouts_with_long_runs) {
    uint64_t seed = 1;
    for (int round = 0; round < 1500; round++) {
        sw_layout in = random_layout(&seed, 5, 3, 4);
        for (int d = in.rank - 2; d >= 0; d--)
            if (random_bits(&seed) % 4)
                in.strides[d] = in.shape[d + 1] * in.strides[d + 1];
        place_layout(&in, 0);
        check_every_shape(&in);
    }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(every_layout_of_three_small_dims),
              cmocka_unit_test(random_layouts_with_long_runs));
}
