/* The dense layers from C: each instruction set against long doubles, and the calls' contracts. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/cpu.h"
#include "kernels/kernels.h"
#include "support/guarded.h"
#include "support/tensors.h"

enum {
    LONGEST = 2100
};

/* ---- Kernels, on runs that touch a guard page ---- */

typedef struct run {
    bool is_single;
    const swi_row_kernels *kernels;
    int64_t count;
    char *in, *out;
} run;

static long double at(const run *r, const char *data, int64_t i) {
    return r->is_single ? ((const float *)data)[i] : ((const double *)data)[i];
}

static void assert_near(const run *r, int64_t i, long double exact, long double floor, int ulps) {
    long double slack =
        ulps * (r->is_single ? FLT_EPSILON : DBL_EPSILON) * fmaxl(fabsl(exact), floor);
    if (!(fabsl(at(r, r->out, i) - exact) <= slack))
        fail_msg("%s, element %d of %d: %Lg is not %Lg", sw_instruction_set(), (int)i,
                 (int)r->count, at(r, r->out, i), exact);
}

static void for_each_run(void (*check)(const run *r)) {
    uint64_t seed = 1;
    guarded buffers[] = {guarded_new(8 * LONGEST, &seed), guarded_new(8 * LONGEST, &seed)};
    for (int k = 0; swi_kernels_at(k / 2); k++) {
        swi_activate_kernels(swi_kernels_at(k / 2));
        for (int64_t count = 1; count <= LONGEST; count += count < 70 ? 1 : 1015) {
            run r = {.is_single = k % 2 == 0,
                     .kernels = swi_row_kernels_for(k % 2 == 0 ? SW_FLOAT32 : SW_FLOAT64),
                     .count = count};
            r.in = guarded_place(buffers[0], count * (r.is_single ? 4 : 8), &seed);
            r.out = guarded_place(buffers[1], count * (r.is_single ? 4 : 8), &seed);
            for (int64_t i = 0; i < count; i++) {
                double x = (double)random_between(&seed, -4096, 4096) / 1024;
                r.is_single ? (void)(((float *)r.in)[i] = (float)x)
                            : (void)(((double *)r.in)[i] = x);
            }
            check(&r);
        }
    }
}

static void check_activations(const run *r) {
    static const int ops[] = {SWI_GELU, SWI_GELU_TANH, SWI_SILU, SWI_LEAKY_RELU};
    sw_dtype dtype = r->is_single ? SW_FLOAT32 : SW_FLOAT64;
    for (size_t kind = 0; kind < SWI_COUNT(ops); kind++) {
        swi_map_kernel *kernel = swi_active_kernels()->maps.of[dtype][ops[kind]];
        kernel(r->out, (const void *[]){r->in, &(double){0.25}}, r->count);
        for (int64_t i = 0; i < r->count; i++) {
            long double x = at(r, r->in, i), u = sqrtl(2 / acosl(-1)) * (x + 0.044715 * x * x * x);
            long double factors[] = {erfcl(-x / sqrtl(2)) / 2, 1 / (1 + expl(-2 * u)),
                                     1 / (1 + expl(-x)), x > 0 ? 1 : 0.25};
            assert_near(r, i, x * factors[kind], 0, 24);
        }
    }
}

static void check_softmax(const run *r) {
    long double total = 0;
    for (int64_t i = 0; i < r->count; i++)
        total += expl(at(r, r->in, i));
    for (int way = 0; way < 4; way++) {
        bool is_log = way % 2;
        if (way < 2)
            r->kernels->softmax_row(r->out, r->in, r->count, is_log);
        else
            r->kernels->softmax_columns(r->out, r->in, r->count, 1, 1, is_log);
        for (int64_t i = 0; i < r->count; i++) {
            long double log = at(r, r->in, i) - logl(total);
            assert_near(r, i, is_log ? log : expl(log), is_log, 8);
        }
    }
}

static void check_normalising(const run *r) {
    long double mean = 0, variance = 0;
    for (int64_t i = 0; i < r->count; i++)
        mean += at(r, r->in, i) / r->count;
    for (int64_t i = 0; i < r->count; i++)
        variance += powl(at(r, r->in, i) - mean, 2) / r->count;
    r->kernels->normalize_row(r->out, r->in, r->in, r->in, r->count, 0.5);
    for (int64_t i = 0; i < r->count; i++) {
        long double x = at(r, r->in, i);
        assert_near(r, i, (x - mean) / sqrtl(variance + 0.5) * x + x, 4, 8);
    }
}

/* The run is taken as up to 5 rows, each multiplied by each. */
static void check_product(const run *r) {
    int64_t rows = r->count < 25 ? 1 : r->count % 5 + 1, depth = r->count / rows;
    const char *matrix = r->in + r->count % rows * (r->is_single ? 4 : 8);
    sw_dtype dtype = r->is_single ? SW_FLOAT32 : SW_FLOAT64;
    swi_matrix left = {.data = (char *)matrix, .row_stride = depth, .column_stride = 1};
    static _Alignas(SWI_CACHE_LINE) char panel[SWI_PANEL_BYTES];
    swi_gemm gemm = {.dtype = dtype,
                     .rows = rows,
                     .columns = rows,
                     .depth = depth,
                     .out = {.data = r->out, .row_stride = rows, .column_stride = 1},
                     .left = left,
                     .right = swi_transposed(left),
                     .panel = panel};
    swi_active_kernels()->multiply[dtype](&gemm);
    for (int64_t i = 0; i < rows * rows; i++) {
        long double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += at(r, matrix, i / rows * depth + k) * at(r, matrix, i % rows * depth + k);
        assert_near(r, i, sum, 4 * depth, 8);
    }
}

TEST(the_kernels_are_accurate_and_stay_in_their_buffers) {
    for_each_run(check_activations);
    for_each_run(check_softmax);
    for_each_run(check_normalising);
    for_each_run(check_product);
}

/* ---- Calls ---- */

static sw_tensor *noise(sw_dims shape) {
    return keep(sw_randn(shape, SW_FLOAT32, SW_CPU, NULL));
}

static bool are_close(const sw_tensor *a, const sw_tensor *b, double tolerance) {
    bool answer = false;
    assert_ok(sw_allclose(a, b, tolerance, tolerance, false, &answer));
    return answer;
}

static double mean_of(const sw_tensor *tensor) {
    SW_AUTO sw_tensor *mean = sw_mean_as(tensor, SW_NO_DIMS, false, SW_FLOAT64);
    return *(const double *)sw_data_ptr(mean);
}

TEST(a_mismatch_names_the_layer_and_where_the_size_came_from) {
    sw_tensor *maps = keep(sw_flatten(shaped(SW_DIMS(8, 32, 28, 28)), 1, -1));
    sw_tensor *weight = shaped(SW_DIMS(10, 1568));
    const sw_site fc = {.module = "fc"}, first = {.module = "first"};
    sw_tensor *failed = keep(sw_linear_at(&fc, maps, weight, NULL));
    assert_int_equal(sw_finding_kind(sw_error_finding(sw_tensor_error(failed))), SW_SIZE_MISMATCH);
    assert_fails(sw_softmax(failed, 1), SW_RUNTIME_ERROR,
                 "fc expects 1568 features and gets 25088 = 32 x 28 x 28");
    sw_tensor *hidden = keep(sw_linear_at(&first, maps, shaped(SW_DIMS(64, 25088)), NULL));
    assert_fails(sw_linear_at(&fc, keep(sw_gelu(hidden, false)), weight, NULL), SW_RUNTIME_ERROR,
                 "fc expects 1568 features and gets 64, from first");
    assert_fails(sw_layer_norm(shaped(SW_DIMS(2, 96, 7, 7)), SW_DIMS(96), NULL, NULL, 1e-5),
                 SW_RUNTIME_ERROR, "input.movedim(1, 3)");
}

static void assert_blames(const sw_error *error, const char *op) {
    assert_string_equal(sw_finding_cause(sw_error_finding(error))->op, op);
}

TEST(inside_a_module_the_weight_is_blamed_unless_something_points_to_the_input) {
    const sw_site fc = {.module = "fc"};
    sw_tensor *weight = keep(sw_t(shaped(SW_DIMS(6, 2))));
    weight = keep(sw_narrow(weight, 1, 0, 5));
    sw_tensor *rows = keep(sw_flatten(shaped(SW_DIMS(3, 2, 2)), 1, -1));
    sw_tensor *merged = keep(sw_flatten(shaped(SW_DIMS(3, 5)), 0, -1));
    sw_tensor *turned = keep(sw_flatten(shaped(SW_DIMS(3, 5, 2, 2)), 2, -1));
    assert_blames(sw_tensor_error(keep(sw_linear_at(&fc, rows, weight, NULL))), "narrow");
    assert_blames(sw_tensor_error(keep(sw_linear(rows, weight, NULL))), "flatten");
    assert_blames(sw_tensor_error(keep(sw_linear_at(&fc, merged, weight, NULL))), "flatten");
    assert_blames(sw_tensor_error(keep(sw_linear_at(&fc, turned, weight, NULL))), "flatten");

    sw_size_claim input = {rows, -1, "the input"}, own = {weight, 1, "its weight"};
    sw_error *error = sw_check_layer_input_at(&fc, input, own, 1);
    assert_string_equal(sw_finding_message(sw_error_finding(error)),
                        "fc expects 5 features and gets 4 = 2 x 2");
    assert_blames(error, "narrow");
    sw_error_release(error);
    assert_null(sw_check_layer_input((sw_size_claim){merged, 0, "the input"}, own, 3));
}

TEST(a_fix_is_offered_only_if_the_layer_accepts_it) {
    sw_tensor *classes = keep(sw_zeros(SW_DIMS(8, 1), SW_INT64, SW_META));
    sw_tensor *heads = shaped(SW_DIMS(2, 4, 5, 8));
    sw_attention_options options = SW_ATTENTION_DEFAULTS;
    options.attn_mask = shaped(SW_DIMS(2, 5));
    assert_fails(sw_linear(shaped(SW_DIMS(2, 3)), shaped(SW_DIMS(3, 4)), NULL), SW_RUNTIME_ERROR,
                 "weight.T");
    assert_fails(sw_cross_entropy(shaped(SW_DIMS(8, 10)), classes, NULL), SW_RUNTIME_ERROR,
                 "target.squeeze(1)");
    assert_fails(sw_scaled_dot_product_attention(heads, heads, heads, &options), SW_RUNTIME_ERROR,
                 "mask.unsqueeze(1).unsqueeze(1)");
    sw_tensor *failed = keep(sw_layer_norm(shaped(SW_DIMS(6, 5, 7)), SW_DIMS(5, 6), NULL, NULL, 0));
    assert_true(sw_failed(failed));
    assert_null(strstr(sw_error_message(sw_tensor_error(failed)), "movedim"));
}

TEST(bad_arguments_are_refused) {
    sw_tensor *x = noise(SW_DIMS(2, 3, 4)), *classes = counting(SW_DIMS(2, 4));
    sw_class_loss_options loss = SW_CLASS_LOSS_DEFAULTS;
    assert_fails(sw_linear(x, NULL, NULL), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_linear(x, shaped(SW_DIMS(4, 4)), NULL), SW_RUNTIME_ERROR,
                 "two devices, cpu and meta");
    assert_fails(sw_layer_norm(x, sw_dims_of(NULL, 1), NULL, NULL, 0), SW_VALUE_ERROR, "NULL");
    assert_fails(sw_gelu(classes, false), SW_RUNTIME_ERROR, "not int64");
    assert_fails(sw_dropout(x, NAN), SW_VALUE_ERROR, "from 0 to 1");
    assert_fails(sw_embedding(classes, noise(SW_DIMS(7, 2))), SW_INDEX_ERROR, "index 7");
    assert_fails(sw_embedding(classes, noise(SW_DIMS(7, 0))), SW_INDEX_ERROR, "index 7");
    assert_int_equal(sw_dim(keep(sw_embedding(classes, noise(SW_DIMS(99, 0))))),
                     sw_dim(classes) + 1);
    assert_fails(sw_cross_entropy(x, classes, NULL), SW_INDEX_ERROR, "class 3");
    assert_fails(sw_mse_loss(x, x, (sw_loss_reduction)7), SW_VALUE_ERROR, "not a reduction");
    loss.struct_size = 0;
    assert_fails(sw_nll_loss(x, classes, &loss), SW_VALUE_ERROR, "struct_size");
    assert_refused(sw_silu_(keep(sw_expand(x, SW_DIMS(2, 2, 3, 4)))), SW_RUNTIME_ERROR, "");
}

TEST(a_recurrent_layer_starts_from_zeros_and_fails_as_a_whole) {
    sw_tensor *x = noise(SW_DIMS(5, 2, 4)),
              *zeros = keep(sw_zeros(SW_DIMS(1, 2, 3), SW_FLOAT32, SW_CPU));
    const sw_tensor *weights[] = {noise(SW_DIMS(12, 4)), noise(SW_DIMS(12, 3)), noise(SW_DIMS(12)),
                                  noise(SW_DIMS(12))};
    sw_recurrent_result all[] = {sw_lstm(x, NULL, NULL, (sw_tensors){weights, 4}, NULL),
                                 sw_lstm(x, zeros, zeros, (sw_tensors){weights, 4}, NULL),
                                 sw_lstm(zeros, NULL, NULL, (sw_tensors){weights, 4}, NULL),
                                 sw_gru(x, NULL, (sw_tensors){weights, 3}, NULL)};
    assert_true(are_close(keep(all[0].output), keep(all[1].output), 0));
    assert_true(are_close(keep(all[0].cell), keep(all[1].cell), 0));
    assert_true(are_close(keep(all[0].hidden), keep(sw_narrow(all[1].output, 0, 4, 1)), 0));
    keep(all[1].hidden);
    assert_true(sw_failed(keep(all[2].output)) && sw_failed(keep(all[2].hidden)));
    assert_fails(all[2].cell, SW_RUNTIME_ERROR, "lstm expects 4 features and gets 3");
    assert_fails(all[3].output, SW_RUNTIME_ERROR, "gets 3 in all");
    assert_true(sw_failed(keep(all[3].hidden)) && !all[3].cell);
}

TEST(attention_in_blocks_is_attention_at_once) {
    sw_tensor *query = noise(SW_DIMS(2, 130, 9)), *key = noise(SW_DIMS(2, 1030, 9));
    sw_tensor *value = keep(sw_flip(noise(SW_DIMS(1, 1030, 5)), SW_DIMS(1)));
    sw_attention_options options = SW_ATTENTION_DEFAULTS;
    options.has_scale = true;
    options.scale = 1;
    sw_tensor *scores = keep(sw_matmul(query, keep(sw_transpose(key, 1, 2))));
    assert_true(are_close(keep(sw_scaled_dot_product_attention(query, key, value, &options)),
                          keep(sw_matmul(keep(sw_softmax(scores, 2)), value)), 1e-5));
}

TEST(dropout_keeps_the_mean) {
    sw_manual_seed(NULL, 3);
    sw_tensor *ones = keep(sw_ones(SW_DIMS(400, 250), SW_FLOAT32, SW_CPU));
    sw_tensor *dropped = keep(sw_dropout(ones, 0.75)),
              *flat = keep(sw_zeros(SW_DIMS(400, 1), SW_FLOAT32, SW_CPU));
    assert_true(fabs(mean_of(dropped) - 1) < 0.02);
    assert_true(are_close(keep(sw_unary(SW_SQUARE, dropped)),
                          keep(sw_apply(SW_MUL, SW_OPERANDS(SW_TENSOR(dropped), SW_INT(4)))), 0));
    sw_attention_options options = SW_ATTENTION_DEFAULTS;
    options.dropout_p = 0.5;
    sw_tensor *attended = keep(sw_scaled_dot_product_attention(flat, flat, ones, &options));
    assert_true(fabs(mean_of(attended) - 1) < 0.02 && !are_close(attended, ones, 0.01));
    sw_manual_seed(NULL, 3);
    assert_ok(sw_dropout_(ones, 0.75));
    assert_true(are_close(ones, dropped, 0));
}

TEST(random_fills_have_their_distribution_in_any_layout) {
    sw_manual_seed(NULL, 4);
    sw_tensor *x = keep(sw_t(keep(sw_zeros(SW_DIMS(300, 300), SW_BFLOAT16, SW_CPU))));
    assert_ok(sw_uniform_(x, 2, 3, NULL));
    assert_true(fabs(mean_of(x) - 2.5) < 0.02);
    assert_true(mean_of(keep(sw_amin(x, SW_NO_DIMS, false))) == 2);
    assert_true(mean_of(keep(sw_amax(x, SW_NO_DIMS, false))) < 3);
    assert_ok(sw_normal_(x, -1, 3, NULL));
    assert_true(fabs(mean_of(x) + 1) < 0.05);
    assert_true(fabs(mean_of(keep(sw_std(x, SW_NO_DIMS, false, 1))) - 3) < 0.05);
    assert_refused(sw_uniform_(x, 1, 0, NULL), SW_RUNTIME_ERROR, "in order");
    assert_refused(sw_normal_(x, 0, -1, NULL), SW_RUNTIME_ERROR, "0 or more");
}

TEST(results_do_not_depend_on_the_thread_count) {
    sw_tensor *x = noise(SW_DIMS(3, 150, 301)), *results[2][5];
    sw_tensor *classes = keep(sw_randint(0, 150, SW_DIMS(3, 301), SW_INT64, SW_CPU, NULL));
    for (int k = 0; k < 2; k++) {
        sw_set_num_threads(1 + 2 * k);
        results[k][0] = keep(sw_softmax(x, 1));
        results[k][1] = keep(sw_layer_norm(x, SW_DIMS(301), NULL, NULL, 1e-5));
        results[k][2] = keep(sw_gelu(x, false));
        results[k][3] = keep(sw_scaled_dot_product_attention(x, x, x, NULL));
        results[k][4] = keep(sw_cross_entropy(x, classes, NULL));
    }
    for (int i = 0; i < 5; i++)
        assert_true(are_close(results[0][i], results[1][i], 0));
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(the_kernels_are_accurate_and_stay_in_their_buffers),
              KEEPING(a_mismatch_names_the_layer_and_where_the_size_came_from),
              KEEPING(inside_a_module_the_weight_is_blamed_unless_something_points_to_the_input),
              KEEPING(a_fix_is_offered_only_if_the_layer_accepts_it),
              KEEPING(bad_arguments_are_refused),
              KEEPING(a_recurrent_layer_starts_from_zeros_and_fails_as_a_whole),
              KEEPING(attention_in_blocks_is_attention_at_once), KEEPING(dropout_keeps_the_mean),
              KEEPING(random_fills_have_their_distribution_in_any_layout),
              KEEPING(results_do_not_depend_on_the_thread_count));
}
