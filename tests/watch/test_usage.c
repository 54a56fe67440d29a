/* Writes, graphs, aliases and pointers, as a watch follows them for the library's own tensors. */
#include <string.h>

#include "support/allocator.h"
#include "support/reports.h"
#include "support/tensors.h"

/* Stops the watch, which must have found this alone. */
static void assert_found(sw_watch *watch, sw_kind kind, int64_t cause) {
    sw_report *report = report_of(watch);
    const sw_finding *finding = sw_report_finding(report, 0);
    assert_non_null(finding);
    assert_int_equal(sw_finding_kind(finding), kind);
    assert_int_equal(sw_finding_cause(finding)->line, cause);
    assert_null(sw_report_finding(report, 1));
    sw_report_release(report);
}

static void assert_silent(sw_watch *watch) {
    sw_report *report = report_of(watch);
    assert_null(sw_report_finding(report, 0));
    sw_report_release(report);
}

static sw_tensor *zeros(void) {
    return sw_zeros(SW_DIMS(2, 3), SW_FLOAT32, SW_CPU);
}

static void change(sw_tensor *tensor) {
    sw_error_release(sw_fill_(tensor, sw_scalar_int(1)));
}

static void read_values(const sw_tensor *tensor) {
    sw_release(sw_clone(tensor, SW_PRESERVE_FORMAT));
}

#define LINE(number) (&(sw_site){.file = "train.py", .line = (number), .spelling = "call()"})

static void assert_blames(sw_graph_failure failure, sw_kind kind, int64_t cause) {
    failure.struct_size = sizeof failure;
    sw_error *error = sw_explain_graph_at(LINE(1), &failure);
    assert_int_equal(sw_finding_kind(sw_error_finding(error)), kind);
    assert_int_equal(sw_finding_cause(sw_error_finding(error))->line, cause);
    sw_error_release(error);
}

TEST(the_first_write_after_a_value_was_saved_is_blamed) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = zeros();
    assert_ok(sw_fill__at(LINE(10), x, sw_scalar_int(1)));
    int64_t time = sw_watch_clock();
    assert_false(sw_watch_is_written_since(x, time));
    for (int turn = 0; turn < 5; turn++) {
        assert_ok(sw_fill__at(LINE(11), x, sw_scalar_int(2)));
        assert_ok(sw_fill__at(LINE(12), x, sw_scalar_int(3)));
    }
    assert_true(sw_watch_is_written_since(x, time));
    assert_blames((sw_graph_failure){.fault = SW_GRAPH_OVERWRITTEN, .tensor = x, .time = time},
                  SW_MODIFIED_IN_PLACE, 11);
    sw_claim claim = {.tensor = x, .property = SW_FAULT_VALUES};
    sw_error *error = sw_explain_claims(
        &(sw_failure){.struct_size = sizeof(sw_failure), .claims = &claim, .claim_count = 1});
    assert_int_equal(sw_finding_cause(sw_error_finding(error))->line, 12);
    sw_error_release(error);
    sw_watch_release(watch);
}

TEST(a_freed_graph_is_blamed_on_what_the_second_pass_had_no_use_for) {
    sw_graph_failure failure = {
        .fault = SW_GRAPH_FREED, .maker = LINE(2), .earlier_pass = LINE(3), .keeper = LINE(4)};
    assert_blames(failure, SW_GRAPH_REUSED, 3);
    failure.user = LINE(5);
    assert_blames(failure, SW_GRAPH_REUSED, 5);
    failure.is_next_step = true;
    assert_blames(failure, SW_GRAPH_REUSED, 4);
    failure.keeper = NULL;
    assert_blames(failure, SW_GRAPH_REUSED, 2);
}

TEST(a_result_inherits_the_cut_that_is_least_likely_to_be_meant) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *target = zeros(), *guess = zeros();
    sw_watch_cut_at(LINE(2), target, SW_CUT_NO_GRAD);
    sw_watch_cut_at(LINE(3), guess, SW_CUT_DISCRETE);
    SW_AUTO sw_tensor *loss = sw_apply(SW_SUB, SW_OPERANDS(SW_TENSOR(target), SW_TENSOR(guess)));
    assert_blames((sw_graph_failure){.fault = SW_GRAPH_MISSING, .tensor = loss}, SW_BAD_ARGUMENT,
                  3);
    sw_watch_release(watch);
}

TEST(every_fault_is_worded_with_nothing_known_and_others_are_refused) {
    for (int fault = -1; fault <= SW_GRAPH_NOT_LEAF + 1; fault++) {
        sw_graph_failure failure = {.struct_size = sizeof failure, .fault = (sw_graph_fault)fault};
        sw_error *error = sw_explain_graph(&failure);
        bool is_refused = strstr(sw_error_message(error), "not an sw_graph_fault") != NULL;
        assert_int_equal(is_refused, fault < 0 || fault > SW_GRAPH_NOT_LEAF);
        assert_null(strchr(sw_finding_because(sw_error_finding(error)), '@'));
        sw_error_release(error);
    }
    sw_error *errors[] = {sw_explain_graph(NULL), sw_explain_graph(&(sw_graph_failure){0})};
    for (size_t i = 0; i < SWI_COUNT(errors); i++) {
        assert_int_equal(sw_finding_kind(sw_error_finding(errors[i])), SW_BAD_ARGUMENT);
        sw_error_release(errors[i]);
    }
}

TEST(graphs_that_are_kept_are_judged_by_their_steps_and_their_bytes) {
    sw_kept_graphs harmless[] = {{.steps = 11, .passes = 11, .is_freed = true},
                                 {.steps = 15, .nbytes = 1 << 20},
                                 {.steps = 500, .nbytes = 100},
                                 {.steps = 99, .nbytes = 1 << 20, .is_state = true}};
    sw_kept_graphs growing[] = {{.steps = 12, .passes = 11, .is_freed = true},
                                {.steps = 16, .nbytes = 1 << 20},
                                {.steps = 12, .passes = 11, .is_state = true, .is_retained = true},
                                {.steps = 100, .nbytes = 1 << 20, .is_state = true}};
    for (size_t i = 0; i < SWI_COUNT(harmless); i++) {
        harmless[i].struct_size = growing[i].struct_size = sizeof(sw_kept_graphs);
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        sw_watch_graphs_at(LINE(2), NULL);
        sw_watch_graphs_at(LINE(3), &harmless[i]);
        sw_watch_graphs_at(LINE(4), &growing[i]);
        assert_found(watch, SW_MEMORY_GROWTH, 4);
    }
}

TEST(an_alias_that_is_copied_back_restores_nothing) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = zeros();
    SW_AUTO sw_tensor *kept = sw_detach_at(LINE(2), x);
    assert_ok(sw_copy_(x, kept));
    assert_ok(sw_copy_(x, kept));
    sw_report *so_far = sw_report_new();
    sw_watch_report(watch, so_far);
    assert_null(sw_report_finding(so_far, 0));
    sw_report_release(so_far);
    change(x);
    assert_ok(sw_copy_(x, kept));
    assert_found(watch, SW_STALE_ALIAS, 2);
}

TEST(an_alias_from_among_the_changes_is_stale_unless_it_is_read_again) {
    for (int reads = 1; reads <= 2; reads++) {
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        SW_AUTO sw_tensor *x = zeros();
        change(x);
        SW_AUTO sw_tensor *best = sw_detach_at(LINE(2), x);
        sw_watch_alias(best, SW_ALIAS_STATE);
        for (int i = 0; i < reads; i++) {
            change(x);
            read_values(best);
        }
        if (reads == 1)
            assert_found(watch, SW_STALE_ALIAS, 2);
        else
            assert_silent(watch);
    }
}

TEST(a_buffer_is_stale_only_if_it_was_refilled) {
    for (int refill = 0; refill < 2; refill++) {
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        float buffer[3] = {0};
        sw_blob blob = {.struct_size = sizeof blob, .data = buffer};
        sw_tensor *rows[2];
        for (int i = 0; i < 2; i++) {
            buffer[2] = (float)(i * refill);
            rows[i] = sw_from_blob_at(LINE(2), &blob, SW_DIMS(3), SW_DIMS(1), SW_FLOAT32);
        }
        for (int i = 0; i < 2; i++) {
            read_values(rows[i]);
            sw_release(rows[i]);
        }
        if (refill)
            assert_found(watch, SW_STALE_ALIAS, 2);
        else
            assert_silent(watch);
    }
}

TEST(an_address_needs_strides_unless_the_tensor_is_contiguous) {
    for (int asks = 0; asks < 2; asks++) {
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        SW_AUTO sw_tensor *x = zeros(), *other = zeros();
        SW_AUTO sw_tensor *turned = sw_t_at(LINE(2), x);
        sw_watch_pointer(other);
        sw_watch_pointer(NULL);
        sw_watch_pointer(turned);
        if (asks) {
            sw_watch_strides(turned);
            assert_silent(watch);
        } else {
            assert_found(watch, SW_STRIDES_IGNORED, 2);
        }
    }
}

static bool follow_everything(void *context) {
    (void)context;
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    sw_tensor *x = zeros(), *path[10];
    for (size_t i = 0; i < SWI_COUNT(path); i++) {
        path[i] = sw_detach(x);
        change(x);
    }
    read_values(path[0]);
    sw_tensor *turned = sw_t(x);
    sw_watch_pointer(turned);
    sw_watch_cut(x, SW_CUT_DETACHED);
    sw_error_release(sw_explain_graph(&(sw_graph_failure){
        .struct_size = sizeof(sw_graph_failure), .tensor = x, .user = LINE(2), .name = "x"}));
    for (size_t i = 0; i < SWI_COUNT(path); i++)
        sw_release(path[i]);
    sw_release(turned);
    sw_release(x);
    sw_report *report = report_of(watch);
    char *text = sw_report_text(report, SW_PLAIN);
    bool is_whole = text && strstr(text, "stale-alias") && strstr(text, "strides-ignored");
    sw_free(text);
    sw_report_release(report);
    return is_whole;
}

TEST(each_allocation_may_fail) {
    fail_each_allocation(follow_everything, NULL);
}

static sw_tensor *shaped_at(const sw_site *site, sw_dims shape) {
    return sw_zeros_at(site, shape, SW_FLOAT32, SW_META);
}

TEST(data_is_held_to_a_declared_input) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *declared = shaped_at(LINE(1), SW_DIMS(1, 24, sw_watch_unknown_size()));
    SW_AUTO sw_tensor *fitting = shaped_at(LINE(2), SW_DIMS(8, 24, 5));
    SW_AUTO sw_tensor *cropped = shaped_at(LINE(3), SW_DIMS(8, 16, 5));
    SW_AUTO sw_tensor *single = shaped_at(LINE(4), SW_DIMS(24, 5));
    assert_null(sw_watch_declared_at(LINE(9), fitting, declared, true));
    assert_null(sw_watch_declared_at(LINE(9), fitting, declared, false));
    sw_error *error = sw_watch_declared_at(LINE(9), single, declared, true);
    assert_int_equal(sw_finding_cause(sw_error_finding(error))->line, 4);
    assert_contains(sw_error_message(error), "(1, 24, None), and gets (24, 5)");
    sw_error_release(error);
    error = sw_watch_declared_at(LINE(9), NULL, declared, false);
    assert_non_null(error);
    sw_error_release(error);
    assert_null(sw_watch_declared_at(LINE(9), cropped, declared, false));
    assert_found(watch, SW_SIZE_MISMATCH, 3);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(data_is_held_to_a_declared_input),
              cmocka_unit_test(the_first_write_after_a_value_was_saved_is_blamed),
              cmocka_unit_test(a_freed_graph_is_blamed_on_what_the_second_pass_had_no_use_for),
              cmocka_unit_test(a_result_inherits_the_cut_that_is_least_likely_to_be_meant),
              cmocka_unit_test(every_fault_is_worded_with_nothing_known_and_others_are_refused),
              cmocka_unit_test(graphs_that_are_kept_are_judged_by_their_steps_and_their_bytes),
              cmocka_unit_test(an_alias_that_is_copied_back_restores_nothing),
              cmocka_unit_test(an_alias_from_among_the_changes_is_stale_unless_it_is_read_again),
              cmocka_unit_test(a_buffer_is_stale_only_if_it_was_refilled),
              cmocka_unit_test(an_address_needs_strides_unless_the_tensor_is_contiguous),
              cmocka_unit_test(each_allocation_may_fail));
}
