/* The step that is blamed, however long ago it was, and the memory that remembering takes. */
#include "support/allocator.h"
#include "support/layouts.h"
#include "support/tensors.h"
#include "tensor/tensor.h"

#define LINE(number) (&(const sw_site){"model.c", (number), NULL, NULL})

static int64_t blamed_line(sw_tensor *failed) {
    assert_true(sw_failed(keep(failed)));
    return sw_finding_cause(sw_error_finding(sw_tensor_error(failed)))->line;
}

static void replace(sw_tensor **tensor, sw_tensor *next) {
    assert_false(sw_failed(next));
    sw_release(*tensor);
    *tensor = next;
}

/* The same layout, `rounds` harmless steps later. */
static sw_tensor *much_later(const sw_tensor *tensor, int rounds) {
    sw_tensor *x = sw_retain(tensor);
    for (int i = 0; i < rounds; i++)
        replace(&x, i % 2 ? sw_detach(x) : sw_index(x, SW_SUBSCRIPTS(SW_ELLIPSIS)));
    return keep(x);
}

TEST(each_property_is_followed_to_its_origin) {
    for (int rounds = 0; rounds < 5000; rounds = 3 * rounds + 1) {
        sw_tensor *x = much_later(shaped(SW_DIMS(4, 6, 8)), rounds);
        x = much_later(keep(sw_transpose_at(LINE(1), x, 0, 1)), rounds);
        x = much_later(keep(sw_narrow_at(LINE(2), x, 0, 1, 3)), rounds);
        x = much_later(keep(sw_unsqueeze_at(LINE(3), x, 0)), rounds);
        assert_int_equal(blamed_line(sw_view(x, SW_DIMS(12, 8))), 1);
        assert_int_equal(blamed_line(sw_view(x, SW_DIMS(7))), 2);
        assert_int_equal(blamed_line(sw_select(x, 1, 3)), 2);
        assert_int_equal(blamed_line(sw_select(x, 4, 0)), 3);
        x = much_later(keep(sw_expand_at(LINE(4), x, SW_DIMS(2, -1, -1, -1))), rounds);
        sw_error *error = sw_copy_(x, shaped(SW_DIMS(8)));
        assert_int_equal(sw_finding_cause(sw_error_finding(error))->line, 4);
        sw_error_release(error);
    }
}

TEST(a_gap_survives_forgotten_merges_and_splits) {
    sw_tensor *x = sw_narrow_at(LINE(1), shaped(SW_DIMS(2, 3, 8)), 2, 0, 4);
    for (int i = 0; i < 1000; i++) {
        replace(&x, i % 3 ? sw_view(x, SW_DIMS(6, 4)) : sw_view(x, SW_DIMS(2, 3, 2, 2)));
        assert_int_equal(blamed_line(sw_view(x, SW_DIMS(-1))), 1);
        release_kept(NULL);
    }
    sw_release(x);
}

TEST(a_reordering_that_was_undone_is_not_to_blame) {
    sw_tensor *x = shaped(SW_DIMS(4, 6)), *turned = keep(sw_T_at(LINE(2), x));
    sw_tensor *cut = keep(sw_T_at(LINE(2), keep(sw_narrow_at(LINE(1), x, 1, 0, 2))));
    assert_int_equal(blamed_line(sw_view(keep(sw_T_at(LINE(3), cut)), SW_DIMS(-1))), 1);
    assert_int_equal(blamed_line(sw_view(cut, SW_DIMS(-1))), 2);
    sw_tensor *between = keep(sw_narrow_at(LINE(4), turned, 0, 0, 2));
    assert_int_equal(blamed_line(sw_view(keep(sw_T_at(LINE(3), between)), SW_DIMS(-1))), 4);
    sw_tensor *thrice = keep(sw_T_at(LINE(5), keep(sw_T_at(LINE(3), turned))));
    assert_int_equal(blamed_line(sw_view(thrice, SW_DIMS(-1))), 5);
    sw_tensor *stepped = keep(sw_index_at(LINE(6), x, SW_SUBSCRIPTS(SW_ALL, SW_SLICE(0, 4, 2))));
    sw_tensor *back = keep(sw_T_at(LINE(3), keep(sw_T_at(LINE(2), stepped))));
    assert_int_equal(blamed_line(sw_view_dtype(back, SW_INT8)), 6);
}

TEST(copies_pass_on_only_the_order_that_they_keep) {
    sw_tensor *turned = keep(sw_T_at(LINE(1), shaped(SW_DIMS(2, 3, 4, 5))));
    sw_tensor *kept = keep(sw_to(turned, SW_FLOAT16, SW_PRESERVE_FORMAT));
    sw_tensor *chosen = keep(sw_clone_at(LINE(2), turned, SW_CHANNELS_LAST));
    assert_int_equal(blamed_line(sw_view(kept, SW_DIMS(-1))), 1);
    assert_int_equal(blamed_line(sw_view(chosen, SW_DIMS(-1))), 2);
}

TEST(as_strided_answers_for_its_own_overlap) {
    sw_tensor *wide = keep(sw_expand(shaped(SW_DIMS(4)), SW_DIMS(2, 4)));
    sw_tensor *x = keep(sw_as_strided_at(LINE(1), wide, SW_DIMS(2, 2), SW_DIMS(1, 1), 0));
    assert_refused(sw_copy_(x, shaped(SW_DIMS(2))), SW_RUNTIME_ERROR, "since    model.c:1 ");
}

static int64_t origin_line(const swi_step *step, sw_fault fault, int dim) {
    swi_blame property = {step, fault, {dim, swi_next_long_dim(step, dim)}};
    const swi_step *origin = swi_blame_origin(property).step;
    return origin ? origin->site.line : -1;
}

static void compare_with_abridged(const swi_step *step) {
    const swi_step *brief = swi_step_abridged(step);
    assert_true(brief->depth < step->depth);
    for (int d = 0; d < step->rank; d++) {
        assert_int_equal(origin_line(brief, SW_FAULT_SIZE, d), origin_line(step, SW_FAULT_SIZE, d));
        if (swi_has_gap(step, d))
            assert_int_equal(origin_line(brief, SW_FAULT_GAP, d),
                             origin_line(step, SW_FAULT_GAP, d));
    }
    for (sw_fault fault = SW_FAULT_RANK; fault <= SW_FAULT_COUNT; fault++)
        assert_int_equal(origin_line(brief, fault, 0), origin_line(step, fault, 0));
}

TEST(abridging_a_random_history_changes_no_blame) {
    uint64_t seed = 7;
    for (int round = 0; round < 150; round++) {
        sw_tensor *x = sw_retain(shaped(SW_DIMS(4, 6, 8, 6)));
        for (int line = 1; x->step->depth < SWI_MAX_DEPTH; line++) {
            sw_layout in, out;
            random_call drawn;
            bool copies;
            sw_tensor_layout(x, &in);
            draw_call(&seed, &in, false, &drawn);
            if (drawn.kind < KIND_AS_STRIDED &&
                swi_call_apply(&drawn.call, &in, &out, &copies, NULL) && out.rank <= 5 &&
                sw_layout_numel(&out) >= 100)
                replace(&x, swi_tensor_apply(LINE(line), x, &drawn.call));
        }
        compare_with_abridged(keep(x)->step);
        release_kept(NULL);
    }
}

TEST(a_million_views_take_bounded_memory) {
    start_counting_allocations();
    sw_tensor *x = sw_zeros(SW_DIMS(2, 3), SW_FLOAT32, SW_CPU);
    int64_t most = 0;
    for (int i = 0; i < 1000000; i++) {
        replace(&x, sw_t(x));
        most = swi_max(most, live_allocations());
    }
    assert_in_range(most, 1, 2 * SWI_MAX_DEPTH);
    sw_release(x);
    stop_counting_allocations();
}

static const char *since_of(sw_tensor *failed) {
    return sw_finding_since(sw_error_finding(sw_tensor_error(keep(failed))));
}

TEST(a_reduction_answers_for_the_dims_that_it_took) {
    sw_tensor *x = keep(sw_narrow_at(LINE(1), shaped(SW_DIMS(2, 9, 4, 5)), 1, 0, 3));
    sw_tensor *kept = much_later(keep(sw_sum_at(LINE(2), x, SW_DIMS(2), true)), 100);
    assert_string_equal(since_of(sw_select(kept, 2, 1)), "reduced dim 2 from size 4 to 1");
    sw_tensor *fewer = keep(sw_sum_at(LINE(2), x, SW_DIMS(0), false));
    assert_int_equal(blamed_line(sw_select(fewer, 0, 3)), 1);
    assert_string_equal(since_of(sw_select(fewer, 3, 0)),
                        "reduced away dim 0, which turned shape (2, 3, 4, 5) into (3, 4, 5)");
    assert_string_equal(since_of(sw_view(keep(sw_amax(x, SW_DIMS(0, 2, 3), false)), SW_DIMS(7))),
                        "reduced away dims 0, 2 and 3, which turned shape (2, 3, 4, 5) into (3,)");
    assert_string_equal(since_of(sw_select(keep(sw_sum(x, SW_NO_DIMS, false)), 0, 0)),
                        "reduced away every dim, which turned shape (2, 3, 4, 5) into ()");
}

TEST(a_sort_passes_on_its_memory_order) {
    sw_tensor *x = keep(sw_t_at(LINE(1), shaped(SW_DIMS(2, 3))));
    assert_int_equal(blamed_line(sw_view(keep(sw_argsort(x, 0, false)), SW_DIMS(6))), 1);
}

int main(void) {
    RUN_TESTS(KEEPING(each_property_is_followed_to_its_origin),
              KEEPING(a_gap_survives_forgotten_merges_and_splits),
              KEEPING(a_reordering_that_was_undone_is_not_to_blame),
              KEEPING(copies_pass_on_only_the_order_that_they_keep),
              KEEPING(as_strided_answers_for_its_own_overlap),
              KEEPING(abridging_a_random_history_changes_no_blame),
              KEEPING(a_reduction_answers_for_the_dims_that_it_took),
              KEEPING(a_sort_passes_on_its_memory_order),
              cmocka_unit_test(a_million_views_take_bounded_memory));
}
