/* The watch from C: the ledger, events about shadows, threads, and allocations that fail. */
#include <pthread.h>
#include <string.h>

#include "support/allocator.h"
#include "support/reports.h"
#include "support/tensors.h"

static sw_tensor *transposed(void) {
    SW_AUTO sw_tensor *x = sw_zeros(SW_DIMS(20, 30), SW_FLOAT32, SW_CPU);
    return sw_t(x);
}

TEST(a_lost_write_names_both_lines) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = transposed();
    int line = __LINE__ + 1;
    sw_tensor *flat = sw_reshape(x, SW_DIMS(-1));
    assert_ok(sw_fill_(flat, sw_scalar_int(1)));
    sw_release(flat);
    sw_report *report = report_of(watch);
    const sw_finding *finding = sw_report_finding(report, 0);
    assert_int_equal(sw_finding_kind(finding), SW_LOST_WRITE);
    assert_int_equal(sw_finding_severity(finding), SW_SEVERITY_WARNING);
    assert_int_equal(sw_finding_cause(finding)->line, line);
    assert_int_equal(sw_finding_site(finding)->line, line + 1);
    assert_int_equal(sw_report_copies(report, 0)->nbytes, 2400);
    assert_int_equal(sw_report_peak_bytes(report), 4800);
    sw_report_release(report);
}

TEST(a_refused_write_is_not_lost) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = transposed();
    SW_AUTO sw_tensor *rows = sw_full(SW_DIMS(2), sw_scalar_int(7), SW_INT64, SW_CPU);
    SW_AUTO sw_tensor *wide = sw_expand(rows, SW_DIMS(3, 2));
    sw_tensor *gathered = sw_index(x, SW_SUBSCRIPTS(SW_BY(rows)));
    sw_error *errors[] = {sw_assign_scalar(gathered, SW_SUBSCRIPTS(SW_BY(rows)), sw_scalar_int(1)),
                          sw_scatter_scalar_(gathered, 0, wide, sw_scalar_int(1)),
                          sw_copy_(gathered, x),
                          sw_fill_(gathered, sw_scalar_complex(0, 1)),
                          sw_apply_(SW_ADD, SW_OPERANDS(SW_TENSOR(gathered), SW_TENSOR(x))),
                          sw_assign(wide, SW_SUBSCRIPTS(SW_AT(0)), x)};
    for (size_t i = 0; i < SWI_COUNT(errors); i++) {
        assert_non_null(errors[i]);
        sw_error_release(errors[i]);
    }
    sw_release(gathered);
    sw_report *report = report_of(watch);
    assert_null(sw_report_finding(report, 0));
    sw_report_release(report);
}

TEST(a_watch_does_not_report_what_an_earlier_one_saw) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = transposed();
    sw_tensor *flat = sw_reshape(x, SW_DIMS(-1));
    assert_ok(sw_fill_(flat, sw_scalar_int(1)));
    sw_report_release(report_of(watch));
    watch = sw_watch_start(SW_WATCH_RECORD);
    sw_release(flat);
    sw_report *report = report_of(watch);
    assert_null(sw_report_finding(report, 0));
    sw_report_release(report);
}

static void *copy_often(void *tensor) {
    for (int i = 0; i < 200; i++) {
        SW_AUTO sw_tensor *view = sw_detach(tensor);
        sw_release(sw_contiguous(view, SW_CONTIGUOUS_FORMAT));
    }
    return NULL;
}

TEST(every_thread_is_counted) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = transposed();
    pthread_t threads[3];
    for (size_t i = 0; i < SWI_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, copy_often, x), 0);
    for (size_t i = 0; i < SWI_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    sw_report *report = report_of(watch);
    assert_int_equal(sw_report_copies(report, 0)->calls, 600);
    assert_null(sw_report_copies(report, 1));
    sw_report_release(report);
}

#define CALLED(name) (&(const sw_site){"model.py", __LINE__, name "(...)"})

static sw_tensor *matrix_event(const sw_site *site, sw_event_kind kind, sw_tensors inputs,
                               int64_t rows, int64_t columns) {
    sw_event event = {
        sizeof event,        kind, inputs,     SW_DIMS(-1),       SW_DIMS(rows, columns),
        SW_DIMS(columns, 1), 0,    SW_FLOAT32, 4 * rows * columns};
    return sw_watch_event_at(site, &event);
}

static void misuse_shadows(void) {
    SW_AUTO sw_tensor *x = matrix_event(CALLED("rand"), SW_EVENT_CREATE, (sw_tensors){0}, 8, 3);
    SW_AUTO sw_tensor *y = matrix_event(CALLED("linear"), SW_EVENT_COMPUTE, SW_TENSORS(x), 8, 1);
    SW_AUTO sw_tensor *row = sw_select(x, 1, 0);
    sw_release(matrix_event(CALLED("sub"), SW_EVENT_ELEMENTWISE, SW_TENSORS(y, row), 8, 8));
    SW_AUTO sw_tensor *top = sw_narrow(x, 0, 0, 7);
    SW_AUTO sw_tensor *bottom = sw_narrow(x, 0, 1, 7);
    sw_error_release(
        sw_watch_write_at(CALLED("copy_"), bottom, SW_TENSORS(top), SW_WRITE_ELEMENTS, false));
    sw_release(sw_view(x, SW_DIMS(3, 8)));
    sw_watch_save_at(CALLED("save"), SW_TENSORS(x, NULL, top));
    sw_error_release(
        sw_check_sizes(SW_SIZE_MISMATCH, "", (sw_size_claim){x, 1}, (sw_size_claim){y, 1}));
}

TEST(a_twin_has_the_history_of_its_shadow_and_a_storage_apart) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = matrix_event(CALLED("rand"), SW_EVENT_CREATE, (sw_tensors){0}, 8, 3);
    SW_AUTO sw_tensor *y = matrix_event(CALLED("linear"), SW_EVENT_COMPUTE, SW_TENSORS(x), 8, 1);
    SW_AUTO sw_tensor *twin = sw_watch_twin(y), *row = sw_select(x, 1, 0);
    assert_ptr_not_equal(sw_tensor_storage(twin), sw_tensor_storage(y));
    sw_release(matrix_event(CALLED("sub"), SW_EVENT_ELEMENTWISE, SW_TENSORS(twin, row), 8, 8));
    SW_AUTO sw_tensor *real = sw_zeros(SW_DIMS(2), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *of_real = sw_watch_twin(real), *of_null = sw_watch_twin(NULL);
    assert_true(sw_failed(of_real) && sw_failed(of_null));
    sw_report *report = report_of(watch);
    assert_string_equal(sw_finding_cause(sw_report_finding(report, 0))->op, "linear");
    sw_report_release(report);
}

/* Returns the text of the report on a write to one of the windows that are `step` apart. */
static char *after_window_write(const char *spelling, int64_t step, sw_write_kind kind) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = matrix_event(CALLED("rand"), SW_EVENT_CREATE, (sw_tensors){0}, 2, 6);
    SW_AUTO sw_tensor *windows = sw_unfold(x, 1, 3, step);
    SW_AUTO sw_tensor *first = sw_select(windows, 1, 0);
    sw_site site = {"model.py", 1, spelling};
    assert_ok(sw_watch_write_at(&site, first, (sw_tensors){0}, kind, false));
    sw_report *report = report_of(watch);
    char *text = sw_report_text(report, SW_PLAIN);
    sw_report_release(report);
    return text;
}

TEST(a_write_is_suspect_if_its_window_overlaps_or_its_result_is_dropped) {
    char *texts[] = {after_window_write("[0] = ...", 1, SW_WRITE_FILL),
                     after_window_write("[0] = ...", 3, SW_WRITE_FILL),
                     after_window_write("[0] += ...", 1, SW_WRITE_ELEMENTS),
                     after_window_write("at[0].set(...)", 3, SW_WRITE_DISCARDED)};
    const char *words[] = {"changes other windows too", "nothing wrong", "nothing wrong",
                           "x = x.at[0].set(...)"};
    for (size_t i = 0; i < SWI_COUNT(texts); i++) {
        assert_contains(texts[i], words[i]);
        sw_free(texts[i]);
    }
}

TEST(shadows_feed_the_same_rules) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    misuse_shadows();
    sw_report *report = report_of(watch);
    sw_kind expected[] = {SW_SUSPECT_BROADCAST, SW_ALIASED_WRITE, SW_SCRAMBLED_AXES};
    for (size_t i = 0; i < SWI_COUNT(expected); i++)
        assert_int_equal(sw_finding_kind(sw_report_finding(report, i)), expected[i]);
    assert_null(sw_report_finding(report, SWI_COUNT(expected)));
    assert_string_equal(sw_finding_cause(sw_report_finding(report, 0))->op, "linear");
    sw_report_release(report);
}

static bool watch_and_write_out(void *unused) {
    (void)unused;
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    misuse_shadows();
    SW_AUTO sw_tensor *x = transposed();
    SW_AUTO sw_tensor *flat = sw_flatten(x, 0, 1);
    sw_error_release(sw_fill_(flat, sw_scalar_int(1)));
    sw_report *report = report_of(watch);
    char *json = sw_report_json(report);
    bool succeeded = json && strstr(json, "lost-write");
    sw_free(json);
    sw_free(sw_report_html(report));
    sw_report_release(report);
    return succeeded;
}

TEST(running_out_of_memory_leaks_nothing) {
    fail_each_allocation(watch_and_write_out, NULL);
}

TEST(memory_does_not_grow_with_the_number_of_calls) {
    start_counting_allocations();
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    int64_t after_ten = 0;
    for (int i = 0; i < 2000; i++) {
        misuse_shadows();
        after_ten = i == 10 ? live_allocations() : after_ten;
    }
    assert_int_equal(live_allocations(), after_ten);
    sw_watch_release(watch);
    stop_counting_allocations();
}

TEST(meta_tensors_count_only_when_asked) {
    for (int asks = 1; asks >= 0; asks--) {
        sw_watch *watch = sw_watch_start(asks ? SW_WATCH_INCLUDE_META : SW_WATCH_RECORD);
        sw_release(sw_zeros(SW_DIMS(1 << 20, 1 << 20), SW_FLOAT32, SW_META));
        sw_report *report = report_of(watch);
        assert_int_equal(sw_report_peak_bytes(report), asks ? (int64_t)4 << 40 : 0);
        sw_report_release(report);
    }
}

TEST(a_size_is_traced_to_the_dims_that_merged) {
    SW_AUTO sw_tensor *x = sw_zeros(SW_DIMS(2, 3, 4), SW_FLOAT32, SW_META);
    SW_AUTO sw_tensor *rows = sw_view(x, SW_DIMS(2, 12));
    SW_AUTO sw_tensor *columns = sw_t(rows);
    sw_size_origin origin = {.struct_size = sizeof origin};
    assert_true(sw_trace_size(columns, 0, &origin));
    assert_true(origin.is_whole && origin.is_shared && origin.first == 1 && origin.last == 2);
    assert_true(origin.before.count == 3 && origin.after.count == 2);
    assert_true(sw_trace_size(columns, -1, &origin));
    assert_true(origin.before.count == 0 && origin.first == -1);
    assert_false(sw_trace_size(columns, 2, &origin) || sw_trace_size(NULL, 0, &origin));
}

TEST(a_save_at_an_unknown_place_is_not_the_end_of_the_program) {
    for (int saves = 0; saves < 2; saves++) {
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        SW_AUTO sw_tensor *x =
            matrix_event(CALLED("rand"), SW_EVENT_CREATE, (sw_tensors){0}, 1024, 1024);
        SW_AUTO sw_tensor *row = sw_select(x, 0, 0);
        if (saves)
            sw_watch_save_at(NULL, SW_TENSORS(row));
        else
            sw_watch_kept(SW_TENSORS(row));
        sw_report *report = report_of(watch);
        assert_non_null(strstr(sw_finding_message(sw_report_finding(report, 0)),
                               saves ? "is saved" : "is kept to the end"));
        sw_report_release(report);
    }
}

TEST(a_struct_without_its_size_is_not_read) {
    SW_AUTO sw_tensor *shadow = sw_watch_event(&(sw_event){0});
    assert_non_null(strstr(sw_error_message(sw_tensor_error(shadow)), "struct_size"));
    sw_report *report = sw_report_new();
    sw_report_add_copies(report, &(sw_copy_record){.calls = 1, .nbytes = 8});
    sw_report_add_memory(report, &(sw_memory_record){.samples = SW_DIMS(8)});
    assert_null(sw_report_copies(report, 0));
    assert_int_equal(sw_report_peak_bytes(report), 0);
    sw_report_release(report);
}

static const sw_copy_record *copy_in_module(sw_report *report, const char *module) {
    sw_report_add_copies(report, &(sw_copy_record){.struct_size = sizeof(sw_copy_record),
                                                   .site = {.module = module}});
    return sw_report_copies(report, 0);
}

TEST(a_line_of_several_modules_says_so_once) {
    sw_report *report = sw_report_new(), *merged = sw_report_new();
    assert_false(copy_in_module(report, "us and others")->has_other_modules);
    assert_false(copy_in_module(report, "us and others")->has_other_modules);
    assert_string_equal(copy_in_module(report, "b")->site.module, "us and others and others");
    sw_report_add_copies(merged, copy_in_module(report, "c"));
    assert_string_equal(copy_in_module(merged, "d")->site.module, "us and others and others");
    sw_report_release(merged);
    sw_report_release(report);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(a_line_of_several_modules_says_so_once),
              cmocka_unit_test(a_lost_write_names_both_lines),
              cmocka_unit_test(a_refused_write_is_not_lost),
              cmocka_unit_test(a_watch_does_not_report_what_an_earlier_one_saw),
              cmocka_unit_test(every_thread_is_counted),
              cmocka_unit_test(a_save_at_an_unknown_place_is_not_the_end_of_the_program),
              cmocka_unit_test(a_struct_without_its_size_is_not_read),
              cmocka_unit_test(shadows_feed_the_same_rules),
              cmocka_unit_test(a_write_is_suspect_if_its_window_overlaps_or_its_result_is_dropped),
              cmocka_unit_test(a_twin_has_the_history_of_its_shadow_and_a_storage_apart),
              cmocka_unit_test(meta_tensors_count_only_when_asked),
              cmocka_unit_test(a_size_is_traced_to_the_dims_that_merged),
              cmocka_unit_test(running_out_of_memory_leaks_nothing),
              cmocka_unit_test(memory_does_not_grow_with_the_number_of_calls));
}
