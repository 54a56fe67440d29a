/* Absurd arguments to every rule: each is explained, or gives a valid layout. */
#include <string.h>

#include "explain/failures.h"
#include "support/layouts.h"
#include "support/tensors.h"

static void assert_valid(const sw_layout *layout) {
    assert_in_range(layout->rank, 0, SW_MAX_DIMS);
    assert_true(layout->offset >= 0);
    bool is_empty = false;
    for (int d = 0; d < layout->rank; d++) {
        assert_true(layout->shape[d] >= 0 && layout->strides[d] != INT64_MIN);
        is_empty |= layout->shape[d] == 0;
    }
    int64_t count = 1, span, ends[] = {layout->offset, layout->offset};
    for (int d = 0; d < layout->rank && !is_empty; d++) {
        assert_true(swi_multiply(count, layout->shape[d], &count));
        assert_true(swi_multiply(layout->shape[d] - 1, layout->strides[d], &span));
        assert_true(swi_add(ends[span > 0], span, &ends[span > 0]));
    }
    assert_true(ends[0] >= 0);
    assert_int_equal(sw_layout_numel(layout), is_empty ? 0 : count);
}

static void ask_every_question(const sw_layout *layout, const sw_layout *other) {
    bool is_dense = sw_layout_is_dense(layout);
    assert_true(is_dense || !sw_layout_is_contiguous(layout, sw_layout_memory_format(layout)));
    assert_true(sw_layout_self_overlap(layout, 50) == SW_OVERLAP_NO || !is_dense);
    sw_overlap there = sw_layout_overlap(layout, 1, other, 2, 50);
    sw_overlap back = sw_layout_overlap(other, 2, layout, 1, 50);
    assert_true(there == back || there == SW_OVERLAP_MAYBE || back == SW_OVERLAP_MAYBE);
}

static void run_chain(uint64_t *seed, sw_layout in) {
    swi_call origin = {.form = "origin()"};
    swi_step *step = swi_step_new(NULL, NULL, &origin, &in, SW_FLOAT32, SWI_SHARED);
    for (int round = 0; round < 24; round++) {
        random_call drawn;
        sw_layout out;
        sw_refusal why;
        bool copies;
        draw_call(seed, &in, true, &drawn);
        if (!swi_call_apply(&drawn.call, &in, &out, &copies, &why)) {
            sw_error *error =
                swi_explain_view(&(swi_attempt){.call = &drawn.call, .input = step}, &why);
            assert_null(strchr(sw_error_message(error), '{'));
            assert_refused(error, why.category, "because");
            continue;
        }
        assert_valid(&out);
        ask_every_question(&out, &in);
        swi_step *next = swi_step_new(step, NULL, &drawn.call, &out, SW_FLOAT32,
                                      copies ? SWI_COPIED : SWI_SHARED);
        swi_step_release(step);
        step = next;
        swi_layout_copy(&in, &out);
    }
    swi_step_release(step);
}

TEST(chains_of_extreme_calls) {
    sw_layout starts[] = {{0},
                          {3, 0, {2, 3, 4}, {12, 4, 1}},
                          {1, 0, {INT64_MAX}, {1}},
                          {1, INT64_MAX - 1, {INT64_MAX}, {-1}},
                          {1, INT64_MAX - 2, {2}, {1}},
                          {2, 1LL << 61, {3, 2}, {1LL << 60, 1}},
                          {2, 0, {1LL << 31, 1LL << 31}, {1, 1LL << 31}},
                          {3, INT64_MAX, {0, INT64_MAX, INT64_MAX}, {INT64_MAX, -INT64_MAX, 1}},
                          {4, 0, {1, 2, 1, 2}, {INT64_MAX, 2, -INT64_MAX, 1}},
                          {0}};
    for (int d = 0; d < SW_MAX_DIMS; d++)
        swi_layout_push(&starts[SWI_COUNT(starts) - 1], 1 + (d % 16 == 0), d + 1);
    uint64_t seed = 5;
    for (size_t round = 0; round < 2000; round++)
        run_chain(&seed, starts[round % SWI_COUNT(starts)]);
}

TEST(smaller_elements_cannot_push_slots_past_the_limit) {
    sw_layout in = {2, 1LL << 61, {3, 2}, {1LL << 60, 1}}, out;
    assert_false(sw_layout_view_as_real(&in, &out, NULL));
    assert_false(sw_layout_view_dtype(&in, 2, 1, &out, NULL));
}

TEST(the_limit_is_64_dims) {
    int64_t ones[SW_MAX_DIMS + 1];
    for (size_t d = 0; d < SWI_COUNT(ones); d++)
        ones[d] = 1;
    sw_tensor *full = shaped(sw_dims_of(ones, 64));
    assert_int_equal(sw_dim(keep(sw_T(full))), 64);
    assert_fails(sw_view(full, sw_dims_of(ones, 65)), SW_RUNTIME_ERROR, "at most 64");
    assert_fails(sw_unsqueeze(full, 0), SW_RUNTIME_ERROR, "at most 64");
    assert_fails(sw_unfold(full, 0, 1, 1), SW_RUNTIME_ERROR, "at most 64");
    assert_fails(sw_unflatten(full, 0, SW_DIMS(1, 1)), SW_RUNTIME_ERROR, "at most 64");
    assert_fails(sw_index(full, SW_SUBSCRIPTS(SW_NEW_AXIS)), SW_RUNTIME_ERROR, "at most 64");
}

/* The counts lie, so reading past the few items that a message shows would be caught. */
TEST(huge_and_null_lists_are_refused_unread) {
    sw_tensor *x = shaped(SW_DIMS(2, 3));
    sw_dims lists[] = {{(int64_t[8]){0}, SIZE_MAX / 8 + 1}, {NULL, 2}};
    for (size_t i = 0; i < SWI_COUNT(lists); i++) {
        sw_dims list = lists[i];
        sw_tensor *results[] = {
            sw_view(x, list),
            sw_reshape(x, list),
            sw_unflatten(x, 0, list),
            sw_squeeze_dims(x, list),
            sw_permute(x, list),
            sw_movedim(x, list, list),
            sw_expand(x, list),
            sw_as_strided(x, list, list, 0),
            sw_zeros(list, SW_BOOL, SW_CPU),
            sw_index(x, (sw_subscripts){i ? NULL : (sw_subscript[]){SW_ALL}, list.count})};
        for (size_t k = 0; k < SWI_COUNT(results); k++)
            assert_true(sw_failed(keep(results[k])));
    }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(chains_of_extreme_calls),
              cmocka_unit_test(smaller_elements_cannot_push_slots_past_the_limit),
              KEEPING(the_limit_is_64_dims), KEEPING(huge_and_null_lists_are_refused_unread));
}
