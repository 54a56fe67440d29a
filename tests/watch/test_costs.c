/* What a watch makes of costs: the times, causes and fixes of copies, and the lines at the peak.
 * The tensors are shadows, so that the tests can say how long each call took. */
#include <math.h>
#include <string.h>

#include "support/allocator.h"
#include "support/reports.h"
#include "support/tensors.h"

#define AT(number, name)                                                                           \
    (&(const sw_site){.file = "model.py", .line = (number), .spelling = (name)})

enum {
    SIDE = 1024
};

static sw_tensor *event(const sw_site *site, sw_event_kind kind, sw_tensors inputs, int64_t rows,
                        int64_t columns) {
    return sw_watch_event_at(site, &(sw_event){.struct_size = sizeof(sw_event),
                                               .kind = kind,
                                               .inputs = inputs,
                                               .shape = SW_DIMS(rows, columns),
                                               .strides = SW_DIMS(columns, 1),
                                               .dtype = SW_FLOAT32,
                                               .storage_nbytes = 4 * rows * columns});
}

static sw_tensor *made(int64_t line, int64_t rows, int64_t columns) {
    return event(AT(line, "rand(...)"), SW_EVENT_CREATE, (sw_tensors){0}, rows, columns);
}

static sw_tensor *transposed(void) {
    SW_AUTO sw_tensor *x = made(1, SIDE, SIDE);
    return sw_t_at(AT(2, NULL), x);
}

static void assert_text(const sw_report *report, const char *words, bool is_there) {
    char *text = sw_report_text(report, SW_PLAIN);
    if (is_there)
        assert_contains(text, words);
    else
        assert_null(strstr(text, words));
    sw_free(text);
}

/* ---- Time ---- */

static void copy_inside(int64_t line, int64_t nbytes, sw_copy_timing timing, double seconds) {
    assert_ok(sw_watch_copy_event_at(AT(line, "mm(...)"),
                                     &(sw_copy_event){.struct_size = sizeof(sw_copy_event),
                                                      .nbytes = nbytes,
                                                      .reason = "it must",
                                                      .is_hidden = true,
                                                      .timing = timing,
                                                      .seconds = seconds}));
}

TEST(a_copy_has_the_time_of_its_call_and_the_line_that_caused_it) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = transposed();
    sw_watch_spent(3);
    sw_watch_spent(1);
    sw_release(sw_reshape_at(AT(3, NULL), x, SW_DIMS(-1)));
    sw_report *report = report_of(watch);
    const sw_copy_record *line = sw_report_copies(report, 0);
    assert_true(line->seconds == 1 && sw_report_operation_seconds(report) == 4);
    assert_int_equal(line->cause.line, 2);
    assert_string_equal(line->since, "turned strides (1024, 1) into (1, 1024)");
    assert_int_equal(line->avoidable_bytes, 0);
    assert_text(report, "    25.0%     4.0 MiB        1  hidden  model.py:3  reshape", true);
    assert_text(report, "since   model.py:2  t() turned", true);
    assert_text(report, "the share of the 4.0 s spent in tensor operations\n", true);
    sw_report_release(report);
}

TEST(no_time_is_counted_twice_or_made_up) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    copy_inside(1, 5 << 26, SW_TIMED_BY_CALL, 0);
    sw_watch_spent(4);
    copy_inside(2, 4 << 26, SW_TIMED_BY_EQUIVALENT, 3);
    copy_inside(3, 3 << 26, SW_TIMED_BY_EQUIVALENT, 3);
    copy_inside(3, 1, SW_TIMED_BY_EQUIVALENT, NAN);
    sw_watch_spent(NAN);
    sw_watch_spent(INFINITY);
    sw_report *report = report_of(watch);
    assert_int_equal(sw_report_copies(report, 0)->timed_calls, 0);
    assert_text(report, "   ~75.0%   256.0 MiB        1", true);
    assert_text(report, "  ~25.0%+   192.0 MiB        2", true);
    assert_text(report, "        ?   320.0 MiB        1", true);
    sw_report_release(report);
}

TEST(the_terminal_has_only_what_matters_and_json_has_all) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    const struct {
        int64_t nbytes;
        double seconds;
    } copies[] = {{1 << 30, 1}, {1 << 21, 3}, {1 << 20, 46}, {1 << 10, 50}};
    for (size_t i = 0; i < SWI_COUNT(copies); i++) {
        sw_watch_spent(copies[i].seconds);
        copy_inside((int64_t)i + 1, copies[i].nbytes, SW_TIMED_BY_CALL, 0);
    }
    sw_report *report = report_of(watch);
    char *text = sw_report_text(report, SW_PLAIN), *json = sw_report_json(report);
    assert_true(!strstr(text, "model.py:1") && !strstr(text, "model.py:4"));
    assert_contains(strstr(text, "model.py:3"), "model.py:2");
    assert_contains(text, "and 2 other lines");
    assert_contains(strstr(json, "\"seconds\": 1, \"share\": 0.01"), "\"share\": 0.5,");
    sw_free(text);
    sw_free(json);
    sw_report_release(report);
}

TEST(a_program_with_a_device_has_no_times) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    sw_release(sw_watch_event(&(sw_event){.struct_size = sizeof(sw_event),
                                          .dtype = SW_FLOAT32,
                                          .storage_nbytes = 4,
                                          .device = "cuda:0"}));
    sw_watch_spent(1);
    copy_inside(1, 1 << 30, SW_TIMED_BY_CALL, 0);
    sw_report *report = report_of(watch);
    assert_int_equal(sw_report_copies(report, 0)->timed_calls, 0);
    assert_true(sw_report_operation_seconds(report) == 0);
    assert_text(report, "time: not measured, since the watch never waits for a device", true);
    sw_report_release(report);
}

TEST(a_wrong_copy_event_is_refused) {
    SW_AUTO sw_tensor *x = transposed();
    sw_copy_event sound = {.struct_size = sizeof sound, .nbytes = 1, .reason = "it must"};
    sw_copy_event wrong[] = {sound, sound, sound, sound};
    wrong[0].struct_size = 0;
    wrong[1].reason = NULL;
    wrong[2].timing = (sw_copy_timing)3;
    wrong[3].source = x;
    wrong[3].dtype = (sw_dtype)99;
    for (size_t i = 0; i <= SWI_COUNT(wrong); i++) {
        sw_error *error = sw_watch_copy_event(i < SWI_COUNT(wrong) ? &wrong[i] : NULL);
        assert_non_null(error);
        sw_error_release(error);
    }
}

/* ---- The peak ---- */

static int64_t bytes_at(const sw_report *report, int64_t line, sw_memory_kind kind) {
    const sw_memory_record *record = sw_report_memory(report, 0);
    int64_t nbytes = 0;
    for (size_t i = 0; i < record->line_count; i++)
        if (record->lines[i].site.line == line && record->lines[i].kind == kind)
            nbytes += record->lines[i].nbytes;
    return nbytes;
}

/* The reference lists the living storages afresh at each new peak. */
TEST(the_lines_at_the_peak_are_those_that_a_full_listing_finds) {
    enum {
        LINES = 12
    };
    uint32_t random = 1;
    for (int run = 0; run < 40; run++) {
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        sw_tensor *living[LINES] = {0};
        int64_t sizes[LINES] = {0}, at_peak[LINES] = {0}, level = 0, peak = 0;
        for (int step = 0; step < 5 * run; step++) {
            random = random * 1664525U + 1013904223U;
            int64_t k = (random >> 8) % LINES, count = 1 + (random >> 20) % 50;
            bool is_born = !living[k];
            sw_release(living[k]);
            living[k] = is_born ? made(k + 1, count, 1) : NULL;
            level += is_born ? 4 * count : -sizes[k];
            sizes[k] = is_born ? 4 * count : 0;
            if (level > peak) {
                peak = level;
                memcpy(at_peak, sizes, sizeof sizes);
            }
        }
        assert_int_equal(sw_watch_bytes_alive(), level);
        sw_report *reports[] = {sw_report_new(), sw_report_new()};
        sw_watch_report(watch, reports[0]);
        sw_watch_stop(watch);
        for (int k = 0; k < LINES; k++)
            sw_release(living[k]);
        sw_watch_report(watch, reports[1]);
        sw_watch_release(watch);
        for (size_t i = 0; i < SWI_COUNT(reports); i++) {
            assert_int_equal(sw_report_peak_bytes(reports[i]), peak);
            for (int k = 0; k < LINES; k++)
                assert_int_equal(bytes_at(reports[i], k + 1, SW_MEMORY_OTHER), at_peak[k]);
            sw_report_release(reports[i]);
        }
    }
}

TEST(a_storage_may_learn_its_kind_or_its_age_after_the_peak) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    sw_tensor *gradient = made(1, 10, 1);
    sw_release(made(2, 100, 1));
    sw_watch_holds(SW_TENSORS(gradient, NULL), SW_MEMORY_GRADIENTS);
    sw_watch_holds(SW_TENSORS(gradient), (sw_memory_kind)99);
    sw_watch_backdate(gradient); /* It is too late for this one. */
    sw_release(gradient);
    SW_AUTO sw_tensor *moments = made(3, 1000, 1);
    sw_watch_backdate(moments);
    sw_watch_backdate(moments);
    sw_report *report = report_of(watch);
    assert_int_equal(sw_report_peak_bytes(report), 4440);
    assert_int_equal(bytes_at(report, 1, SW_MEMORY_GRADIENTS), 40);
    assert_int_equal(bytes_at(report, 2, SW_MEMORY_OTHER), 400);
    assert_string_equal(sw_report_memory(report, 0)->lines[0].site.op, "first use");
    assert_null(sw_report_memory(report, 1));
    sw_report_release(report);
}

TEST(each_watch_has_a_peak_of_its_own) {
    sw_watch *outer = sw_watch_start(SW_WATCH_RECORD);
    sw_tensor *early = made(1, 100, 1);
    sw_watch *inner = sw_watch_start(SW_WATCH_RECORD);
    sw_release(made(2, 10, 1));
    sw_release(early);
    sw_release(made(3, 20, 1));
    sw_report *of_inner = report_of(inner), *of_outer = report_of(outer);
    assert_int_equal(sw_report_memory(of_inner, 0)->line_count, 1);
    assert_int_equal(bytes_at(of_inner, 3, SW_MEMORY_OTHER), 80);
    assert_int_equal(sw_report_memory(of_outer, 0)->line_count, 2);
    assert_int_equal(bytes_at(of_outer, 2, SW_MEMORY_OTHER), 40);
    sw_report_release(of_inner);
    sw_report_release(of_outer);
}

static sw_report *report_of_blocks(int64_t rows) {
    static const char *const modules[] = {"layers.9.fc1", "layers.10.fc1", "layers.2.fc1",
                                          "<head>"};
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = made(1, 1, 1);
    sw_tensor *results[SWI_COUNT(modules)];
    for (size_t i = 0; i < SWI_COUNT(modules); i++) {
        sw_site site = *AT(7, "linear(...)");
        site.module = modules[i];
        results[i] = event(&site, SW_EVENT_COMPUTE, SW_TENSORS(x), rows, SIDE);
    }
    for (size_t i = 0; i < SWI_COUNT(modules); i++)
        sw_release(results[i]);
    return report_of(watch);
}

TEST(repeated_blocks_share_a_row_and_a_small_peak_is_left_to_the_page) {
    sw_report *large = report_of_blocks(8 * SIDE), *small = report_of_blocks(1);
    assert_text(large, "at the peak: activations 128.0 MiB, other 4 bytes\n", true);
    assert_text(
        large, "96.0 MiB        3  activations      model.py:7  linear in layers.[2-10].fc1", true);
    assert_text(small, "at the peak", false);
    char *page = sw_report_html(small);
    const char *chart = strstr(page, "Alive at the peak");
    assert_true(strstr(chart, "model.py:7") < strstr(chart, "</svg>"));
    assert_contains(chart, "linear in &#60;head&#62;");
    sw_free(page);
    sw_report_release(large);
    sw_report_release(small);
}

static bool advise_and_write_out(void *unused __attribute__((unused))) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = transposed();
    sw_release(made(3, 32 * SIDE, SIDE));
    for (int i = 0; i < 2; i++) {
        sw_watch_spent(1);
        sw_release(sw_reshape_at(AT(4, NULL), x, SW_DIMS(-1)));
    }
    sw_watch_spent(1);
    SW_AUTO sw_tensor *dense = sw_contiguous_at(AT(5, NULL), x, SW_CONTIGUOUS_FORMAT);
    sw_release(event(AT(6, "mm(...)"), SW_EVENT_COMPUTE, SW_TENSORS(dense, dense), SIDE, SIDE));
    sw_report *report = report_of(watch);
    char *text = sw_report_text(report, SW_PLAIN), *page = sw_report_html(report);
    bool is_whole = text && page && strstr(text, "t().contiguous()   copies 4.0 MiB") &&
                    strstr(text, "saves 50% of these bytes") &&
                    strstr(page, "leave out contiguous") && strstr(text, "peak: 132.0 MiB");
    sw_free(text);
    sw_free(page);
    sw_report_release(report);
    return is_whole;
}

TEST(running_out_of_memory_leaks_nothing) {
    fail_each_allocation(advise_and_write_out, NULL);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(a_copy_has_the_time_of_its_call_and_the_line_that_caused_it),
              cmocka_unit_test(no_time_is_counted_twice_or_made_up),
              cmocka_unit_test(the_terminal_has_only_what_matters_and_json_has_all),
              cmocka_unit_test(a_program_with_a_device_has_no_times),
              cmocka_unit_test(a_wrong_copy_event_is_refused),
              cmocka_unit_test(the_lines_at_the_peak_are_those_that_a_full_listing_finds),
              cmocka_unit_test(a_storage_may_learn_its_kind_or_its_age_after_the_peak),
              cmocka_unit_test(each_watch_has_a_peak_of_its_own),
              cmocka_unit_test(repeated_blocks_share_a_row_and_a_small_peak_is_left_to_the_page),
              cmocka_unit_test(running_out_of_memory_leaks_nothing));
}
