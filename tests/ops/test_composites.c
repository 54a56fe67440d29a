/* The operations that are made of others, from C. The expected values are PyTorch's. */
#include <math.h>

#include "support/tensors.h"

static sw_tensor *transposed(void) {
    return keep(sw_t(counting(SW_DIMS(2, 3))));
}

TEST(full_like_keeps_the_memory_order) {
    sw_tensor *sevens =
        keep(sw_full_like(transposed(), sw_scalar_int(7), SW_INT8, SW_CPU, SW_PRESERVE_FORMAT));
    assert_dims(sw_strides(sevens), 1, 3);
    assert_values(sevens, 7, 7, 7, 7, 7, 7);
    assert_fails(sw_full_like(sevens, sw_scalar_int(300), SW_INT8, SW_CPU, SW_PRESERVE_FORMAT),
                 SW_RUNTIME_ERROR, "300");
    assert_fails(sw_full_like(NULL, sw_scalar_int(0), SW_INT8, SW_CPU, SW_PRESERVE_FORMAT),
                 SW_VALUE_ERROR, "NULL");
}

static void assert_same_draw(sw_tensor *like, sw_tensor *plain) {
    bool are_equal = false;
    assert_ok(sw_equal(keep(like), keep(plain), &are_equal));
    assert_true(are_equal);
    assert_dims(sw_strides(like), 1, 3);
}

TEST(random_numbers_do_not_depend_on_the_models_strides) {
    sw_generator *a = sw_generator_new(1), *b = sw_generator_new(1);
    sw_tensor *model = transposed();
    assert_same_draw(sw_rand_like(model, SW_FLOAT32, SW_CPU, SW_PRESERVE_FORMAT, a),
                     sw_rand(SW_DIMS(3, 2), SW_FLOAT32, SW_CPU, b));
    assert_same_draw(sw_randn_like(model, SW_FLOAT64, SW_CPU, SW_PRESERVE_FORMAT, a),
                     sw_randn(SW_DIMS(3, 2), SW_FLOAT64, SW_CPU, b));
    assert_same_draw(sw_randint_like(model, 5, 99, SW_INT32, SW_CPU, SW_PRESERVE_FORMAT, a),
                     sw_randint(5, 99, SW_DIMS(3, 2), SW_INT32, SW_CPU, b));
    sw_generator_release(a);
    sw_generator_release(b);
}

TEST(ravel_copies_only_if_it_must_and_reshape_copy_always) {
    sw_tensor *x = counting(SW_DIMS(2, 3));
    assert_ptr_equal(sw_base(keep(sw_ravel(x))), sw_base(x) ? sw_base(x) : x);
    assert_values(keep(sw_ravel(transposed())), 0, 3, 1, 4, 2, 5);
    assert_dims(sw_strides(keep(sw_ravel(keep(sw_select(x, 1, 0))))), 1);
    sw_tensor *copy = keep(sw_reshape_copy(x, SW_DIMS(3, -1)));
    assert_false(sw_shares_storage(copy, x));
    assert_dims(sw_shape(copy), 3, 2);
    assert_values(copy, 0, 1, 2, 3, 4, 5);
    assert_fails(sw_reshape_copy(x, SW_DIMS(4)), SW_RUNTIME_ERROR, "6 elements");
}

TEST(positions_are_repeated_and_listed) {
    assert_values(keep(sw_repeat_positions(counting(SW_DIMS(4)))), 1, 2, 2, 3, 3, 3);
    sw_pieces *indices;
    assert_ok(sw_nonzero_tuple(counting(SW_DIMS(2, 2)), &indices));
    assert_int_equal(sw_pieces_count(indices), 2);
    assert_values(keep(sw_pieces_get(indices, 0)), 0, 1, 1);
    assert_values(keep(sw_pieces_get(indices, 1)), 1, 0, 1);
    sw_pieces_release(indices);
    assert_refused(sw_nonzero_tuple(NULL, &indices), SW_VALUE_ERROR, "NULL");
}

TEST(softmax_converts_first) {
    sw_tensor *x = counting(SW_DIMS(2));
    sw_scalar share, logarithm;
    assert_ok(sw_element(keep(sw_softmax_as(x, 0, SW_FLOAT64)), SW_DIMS(0), &share));
    assert_ok(sw_element(keep(sw_log_softmax_as(x, 0, SW_FLOAT64)), SW_DIMS(0), &logarithm));
    assert_true(fabs(share.parts[0] - 1 / (1 + exp(1))) < 1e-14);
    assert_true(fabs(logarithm.parts[0] + log(1 + exp(1))) < 1e-14);
}

TEST(a_users_own_function_can_fail_as_the_librarys_do) {
    sw_error *error = sw_error_new(SW_INDEX_ERROR, "mine", "my own refusal", NULL);
    sw_tensor *failed = keep(sw_failed_tensor(error));
    sw_error_release(error);
    assert_fails(sw_ravel(failed), SW_INDEX_ERROR, "my own refusal");
    assert_fails(sw_failed_tensor(NULL), SW_MEMORY_ERROR, "memory");
}

int main(void) {
    RUN_TESTS(KEEPING(full_like_keeps_the_memory_order),
              KEEPING(random_numbers_do_not_depend_on_the_models_strides),
              KEEPING(ravel_copies_only_if_it_must_and_reshape_copy_always),
              KEEPING(positions_are_repeated_and_listed), KEEPING(softmax_converts_first),
              KEEPING(a_users_own_function_can_fail_as_the_librarys_do));
}
