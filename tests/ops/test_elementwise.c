#include <string.h>

#include "base/cpu.h"
#include "kernels/kernels.h"
#include "support/allocator.h"
#include "support/tensors.h"

static sw_tensor *as(const sw_tensor *tensor, sw_dtype dtype) {
    return keep(sw_to(tensor, dtype, SW_PRESERVE_FORMAT));
}

static sw_tensor *sliced(const sw_tensor *tensor, int64_t start, int64_t stop, int64_t step) {
    return keep(sw_index(tensor, SW_SUBSCRIPTS(SW_ELLIPSIS, SW_SLICE(start, stop, step))));
}

static sw_error *update(sw_op op, sw_tensor *tensor, sw_operand other) {
    return sw_apply_(op, SW_OPERANDS(SW_TENSOR(tensor), other));
}

/* Small whole numbers in a random memory order, perhaps gapped, reversed or of size 1. */
static sw_tensor *random_operand(uint64_t *seed, const int64_t *shape, bool may_broadcast) {
    static const sw_dtype dtypes[] = {SW_FLOAT32, SW_FLOAT32, SW_INT8,      SW_INT64,
                                      SW_FLOAT16, SW_FLOAT64, SW_COMPLEX128};
    int64_t order[] = {0, 1, 2}, stored[3] = {0}, step = random_between(seed, -2, 4);
    for (int d = 2; d > 0; d--) {
        int64_t other = random_between(seed, 0, d), kept = order[d];
        order[d] = order[other];
        order[other] = kept;
    }
    step = step == 0 || step > 2 ? 1 : step;
    for (int d = 0; d < 3; d++)
        stored[order[d]] = may_broadcast && random_between(seed, 0, 4) == 0 ? 1 : shape[d];
    stored[2] *= swi_abs(step);
    sw_tensor *numbers = counting(sw_dims_of(stored, 3));
    int64_t *values = sw_data_ptr(numbers);
    for (int64_t i = sw_numel(numbers) - 1; i >= 0; i--)
        values[i] = (int64_t)(random_bits(seed) % 50);
    sw_tensor *whole = as(numbers, dtypes[random_between(seed, 0, SWI_COUNT(dtypes) - 1)]);
    return keep(sw_permute(sliced(whole, SW_OMITTED, SW_OMITTED, step), sw_dims_of(order, 3)));
}

static const int64_t *flattened(const sw_tensor *tensor, sw_dims shape) {
    sw_tensor *expanded = keep(sw_expand(tensor, shape));
    return sw_data_ptr(keep(sw_to_copy(expanded, SW_INT64, SW_CPU, SW_CONTIGUOUS_FORMAT)));
}

static void check_random_difference(uint64_t *seed) {
    static const int64_t sizes[] = {1, 2, 3, 17, 64, 65, 129, 300};
    int64_t shape[3];
    do {
        for (int d = 0; d < 3; d++)
            shape[d] = sizes[random_between(seed, 0, SWI_COUNT(sizes) - 1)];
    } while (shape[0] * shape[1] * shape[2] > 60000);
    sw_dims dims = sw_dims_of(shape, 3);
    sw_tensor *x = random_operand(seed, shape, false), *y = random_operand(seed, shape, true);
    sw_tensor *result = keep(sw_binary(SW_SUB, x, y)), *out = random_operand(seed, shape, false);
    assert_ok(sw_apply_out(SW_EQ, SW_OPERANDS(SW_TENSOR(y), SW_TENSOR(x)), out));
    const int64_t *a = flattened(x, dims), *b = flattened(y, dims);
    const int64_t *difference = flattened(result, dims), *same = flattened(out, dims);
    int64_t wrong = 0;
    for (int64_t i = sw_numel(x) - 1; i >= 0; i--)
        wrong += difference[i] != a[i] - b[i] || same[i] != (a[i] == b[i]);
    assert_int_equal(wrong, 0);
    bool is_equal = false;
    assert_ok(sw_equal(keep(sw_binary(SW_ADD, result, y)), x, &is_equal));
    assert_true(is_equal);
}

TEST(any_layouts_and_dtypes_give_the_same_values) {
    uint64_t seed = 1;
    const swi_kernels *best = swi_active_kernels();
    for (int table = 0; swi_kernels_at(table); table++) {
        swi_activate_kernels(swi_kernels_at(table));
        for (int trial = 0; trial < 120; trial++) {
            swi_pretend_cache_size(trial % 2 ? 4096 : 0);
            check_random_difference(&seed);
            release_kept(NULL);
        }
    }
    swi_pretend_cache_size(0);
    swi_activate_kernels(best);
}

/* Runs, boxes and broadcast rows, each with enough work for every thread. */
TEST(results_do_not_depend_on_the_thread_count) {
    sw_tensor *x = counting(SW_DIMS(731, 731));
    sw_tensor *others[] = {x, keep(sw_t(x)), keep(sw_select(x, 1, 0)), as(x, SW_INT16)};
    for (size_t i = 0; i < SWI_COUNT(others); i++) {
        sw_set_num_threads(1);
        sw_tensor *alone = keep(sw_binary(SW_SUB, x, others[i]));
        for (int threads = 3; threads <= 64; threads += 61) {
            sw_set_num_threads(threads);
            SW_AUTO sw_tensor *shared = sw_binary(SW_SUB, x, others[i]);
            assert_int_equal(
                memcmp(sw_data_ptr(shared), sw_data_ptr(alone), sw_numel(x) * sizeof(int64_t)), 0);
        }
    }
    sw_set_num_threads(0);
}

TEST(overlapping_operands_are_read_first) {
    sw_tensor *x = counting(SW_DIMS(5));
    assert_ok(update(SW_ADD, sliced(x, 1, 5, 1), SW_TENSOR(sliced(x, 0, 4, 1))));
    assert_values(x, 0, 1, 3, 5, 7);
    assert_ok(update(SW_SUB, x, SW_TENSOR(sliced(x, SW_OMITTED, SW_OMITTED, -1))));
    assert_values(x, -7, -4, 0, 4, 7);
    assert_ok(update(SW_ADD, x, SW_TENSOR(sliced(x, 0, 1, 1))));
    assert_values(x, -14, -11, -7, -3, 0);

    sw_tensor *pair = counting(SW_DIMS(2)), *column = keep(sw_view(pair, SW_DIMS(2, 1)));
    sw_tensor *row = keep(sw_view(pair, SW_DIMS(2)));
    assert_ok(sw_apply_out(SW_SUB, SW_OPERANDS(SW_TENSOR(column), SW_TENSOR(row)), pair));
    assert_values(pair, 0, -1, 1, 0);
}

TEST(a_refused_write_changes_nothing) {
    sw_tensor *x = counting(SW_DIMS(3)), *out = counting(SW_DIMS(1));
    sw_tensor *divisors = sliced(counting(SW_DIMS(3)), SW_OMITTED, SW_OMITTED, -1);
    assert_refused(update(SW_FLOOR_DIVIDE, x, SW_TENSOR(divisors)), SW_RUNTIME_ERROR, "by zero");
    assert_refused(sw_apply_out(SW_FMOD, SW_OPERANDS(SW_TENSOR(x), SW_INT(0)), out),
                   SW_RUNTIME_ERROR, "by zero");
    assert_refused(update(SW_MUL, x, SW_FLOAT(0.5)), SW_RUNTIME_ERROR, "the result is float32");
    assert_refused(update(SW_ADD, x, SW_TENSOR(counting(SW_DIMS(2, 3)))), SW_RUNTIME_ERROR,
                   "into shape (3,)");
    assert_refused(update(SW_ADD, keep(sw_expand(x, SW_DIMS(2, 3))), SW_INT(1)), SW_RUNTIME_ERROR,
                   "stride 0");
    assert_refused(sw_apply_out(SW_ADD, SW_OPERANDS(SW_TENSOR(x), SW_TENSOR(out)), out),
                   SW_RUNTIME_ERROR, "cannot be resized");
    assert_values(x, 0, 1, 2);
    assert_values(out, 0);
    assert_int_equal(sw_storage_writes(sw_tensor_storage(out)),
                     sw_storage_writes(sw_tensor_storage(x)));
}

TEST(integers_wrap_without_trapping) {
    sw_tensor *least = counting(SW_DIMS(1));
    assert_ok(sw_fill_(least, sw_scalar_int(INT64_MIN)));
    sw_operands by_minus_one = SW_OPERANDS(SW_TENSOR(least), SW_INT(-1));
    assert_values(keep(sw_apply(SW_FLOOR_DIVIDE, by_minus_one)), INT64_MIN);
    assert_values(keep(sw_apply(SW_REMAINDER, by_minus_one)), 0);
    assert_values(keep(sw_apply(SW_ADD, by_minus_one)), INT64_MAX);
    assert_values(keep(sw_apply(SW_BITWISE_RIGHT_SHIFT, by_minus_one)), -1);
    assert_values(keep(sw_unary(SW_ABS, least)), INT64_MIN);
}

TEST(any_byte_but_zero_is_true) {
    sw_tensor *x = as(counting(SW_DIMS(3)), SW_BOOL), *y = as(counting(SW_DIMS(3)), SW_BOOL);
    memcpy(sw_data_ptr(x), "\0\2\xff", 3);
    assert_values(keep(sw_binary(SW_EQ, x, y)), 1, 1, 1);
    assert_values(keep(sw_binary(SW_BITWISE_AND, x, y)), 0, 1, 1);
    assert_values(keep(sw_unary(SW_BITWISE_NOT, x)), 1, 0, 0);
    assert_values(keep(sw_apply(SW_WHERE, SW_OPERANDS(SW_TENSOR(x), SW_INT(7), SW_INT(9)))), 9, 7,
                  7);
}

TEST(meta_tensors_get_the_same_layout) {
    sw_tensor *x = keep(sw_t(shaped(SW_DIMS(2, 3))));
    sw_tensor *sum = keep(sw_binary(SW_ADD, counting(SW_NO_DIMS), x));
    assert_int_equal(sw_tensor_device(sum), SW_META);
    assert_dims(sw_strides(sum), 1, 3);
    assert_fails(sw_view(sum, SW_DIMS(6)), SW_RUNTIME_ERROR, "t() turned strides");
    assert_ok(update(SW_REMAINDER, x, SW_INT(0)));
    assert_fails(sw_binary(SW_ADD, x, counting(SW_DIMS(2))), SW_RUNTIME_ERROR, "meta");
    assert_refused(
        update(SW_ADD, counting(SW_NO_DIMS), SW_TENSOR(as(shaped(SW_NO_DIMS), SW_INT64))),
        SW_RUNTIME_ERROR, "meta");
    assert_refused(sw_allclose(x, x, 0, 0, false, &(bool){false}), SW_RUNTIME_ERROR, "meta");
    sw_tensor *tall = shaped(SW_DIMS(INT64_C(1) << 40, 1));
    assert_fails(sw_binary(SW_ADD, tall, keep(sw_t(tall))), SW_RUNTIME_ERROR, "64 bits");
}

TEST(a_clash_is_explained) {
    sw_tensor *x = shaped(SW_DIMS(2, 3)), *sums = keep(sw_sum(x, SW_DIMS(1), false));
    assert_fails(sw_binary(SW_DIV, x, sums), SW_RUNTIME_ERROR, "sum(1, keepdim=True)");
    assert_fails(sw_binary(SW_DIV, x, sums), SW_RUNTIME_ERROR, "sum(1) reduced away");
    assert_fails(sw_binary(SW_DIV, x, sums), SW_RUNTIME_ERROR, "div(other.unsqueeze(1))");
    assert_fails(sw_binary(SW_DIV, sums, x), SW_RUNTIME_ERROR, "unsqueeze(1).div(other)");
    assert_fails(sw_binary(SW_ADD, x, shaped(SW_DIMS(3, 2))), SW_RUNTIME_ERROR, "add(other.T)");
    assert_fails(sw_binary(SW_ADD, sliced(x, 1, 3, 1), x), SW_RUNTIME_ERROR,
                 "cut dim 1 from 3 to 2");
    assert_fails(sw_apply(SW_WHERE, SW_OPERANDS(SW_TENSOR(sums), SW_INT(0), SW_TENSOR(x))),
                 SW_RUNTIME_ERROR, "where(condition.unsqueeze(1), input, other)");
}

TEST(bad_arguments_are_refused) {
    sw_tensor *x = counting(SW_DIMS(2));
    assert_fails(sw_unary(SW_ADD, x), SW_TYPE_ERROR, "takes 2 operands, not 1");
    assert_fails(sw_unary(SW_LAST_UNARY_OP, x), SW_TYPE_ERROR, "not an operation");
    assert_fails(sw_unary((sw_op)-1, x), SW_TYPE_ERROR, "not an operation");
    assert_fails(sw_apply(SW_NEG, (sw_operands){NULL, 1}), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_binary(SW_ADD, x, NULL), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_binary(SW_ADD, x, keep(sw_view(x, SW_DIMS(3)))), SW_RUNTIME_ERROR, "view");
    assert_fails(sw_unary(SW_NEG, as(x, SW_UINT16)), SW_RUNTIME_ERROR, "not computed on");
    assert_refused(update(SW_ADD, x, sw_number_operand((sw_scalar){(sw_number_kind)9})),
                   SW_TYPE_ERROR, "kind of number");
    assert_refused(sw_apply_out(SW_NEG, SW_OPERANDS(SW_TENSOR(x)), NULL), SW_VALUE_ERROR, "NULL");
    assert_refused(sw_apply_(SW_NEG, SW_OPERANDS(SW_INT(1))), SW_VALUE_ERROR, "NULL");
    assert_refused(sw_equal(x, x, NULL), SW_VALUE_ERROR, "NULL");
}

static bool is_not_exhaustion(sw_error *error) {
    bool is_other = !error || sw_error_category(error) != SW_MEMORY_ERROR;
    sw_error_release(error);
    return is_other;
}

static bool compute_and_fail(void *context) {
    (void)context;
    SW_AUTO sw_tensor *x = sw_ones(SW_DIMS(2, 3), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *row = sw_select(x, 0, 0);
    SW_AUTO sw_tensor *sums = sw_sum(x, SW_DIMS(1), false);
    SW_AUTO sw_tensor *out = sw_empty(SW_DIMS(0), SW_FLOAT64, SW_CPU, SW_CONTIGUOUS_FORMAT);
    sw_tensor *views[2] = {NULL};
    bool succeeded = is_not_exhaustion(update(SW_ADD, x, SW_TENSOR(row)));
    succeeded &= is_not_exhaustion(update(SW_ADD, row, SW_TENSOR(x)));
    succeeded &= is_not_exhaustion(error_of(sw_binary(SW_SUB, x, sums)));
    succeeded &= is_not_exhaustion(sw_apply_out(SW_EXP, SW_OPERANDS(SW_TENSOR(x)), out));
    succeeded &= is_not_exhaustion(sw_broadcast_tensors(SW_TENSORS(x, row), views));
    sw_release(views[0]);
    sw_release(views[1]);
    return succeeded;
}

TEST(each_allocation_may_fail) {
    fail_each_allocation(compute_and_fail, NULL);
}

int main(void) {
    RUN_TESTS(KEEPING(any_layouts_and_dtypes_give_the_same_values),
              KEEPING(results_do_not_depend_on_the_thread_count),
              KEEPING(overlapping_operands_are_read_first),
              KEEPING(a_refused_write_changes_nothing), KEEPING(integers_wrap_without_trapping),
              KEEPING(any_byte_but_zero_is_true), KEEPING(meta_tensors_get_the_same_layout),
              KEEPING(a_clash_is_explained), KEEPING(bad_arguments_are_refused),
              cmocka_unit_test(each_allocation_may_fail));
}
