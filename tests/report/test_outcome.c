/* The last line of a watch's report, and the findings that a report leaves out. */
#include "support/allocator.h"
#include "support/tensors.h"

static sw_report *of_watch(void) {
    sw_report *report = sw_report_new();
    sw_report_add_memory(report, &(sw_memory_record){.struct_size = sizeof(sw_memory_record)});
    return report;
}

static sw_place line(int64_t number) {
    return (sw_place){.file = "main.py", .line = number, .source = "source"};
}

static void add(sw_report *report, sw_severity severity, int64_t site, int64_t cause) {
    const sw_related related[] = {{line(3), "did"}, {line(4), "did"}, {line(5), "did"}};
    bool is_error = severity == SW_SEVERITY_ERROR;
    sw_report_add_finding(report,
                          &(sw_finding_record){.struct_size = sizeof(sw_finding_record),
                                               .kind = is_error ? SW_SIZE_MISMATCH : SW_WRONG_AXIS,
                                               .severity = severity,
                                               .since = "made it",
                                               .site = line(site),
                                               .cause = line(cause),
                                               .related = related,
                                               .related_count = is_error ? 3 : 0,
                                               .operands = "x: (2, 3)"});
}

/* Releases the report. */
static void assert_says(sw_report *report, const char *words) {
    char *text = sw_report_text(report, SW_PLAIN), *page = sw_report_html(report);
    assert_contains(text, words);
    assert_contains(page, words);
    sw_free(text);
    sw_free(page);
    sw_report_release(report);
}

TEST(nothing_is_wrong_only_after_a_whole_success) {
    assert_says(of_watch(), "nothing wrong; no copies");

    sw_report *report = of_watch();
    sw_report_add_failure(report, SW_ENDING_UNRELATED, "the program", "KeyError");
    sw_report_add_failure(report, SW_ENDING_UNRELATED, "the program", "KeyError");
    sw_report_add_failure(report, SW_ENDING_INTERRUPTED, "a thread", NULL);
    assert_says(report, "the program failed with KeyError, and no tensor was involved; "
                        "a thread was interrupted; no findings; no copies");

    report = of_watch();
    sw_report_add_failure(report, SW_ENDING_INTERRUPTED, "the program", "SIGTERM");
    assert_says(report, "the program was interrupted by SIGTERM; no findings");

    report = of_watch();
    sw_report_add_unwatched(report, "compiled code");
    sw_report_add_unwatched(report, "JAX");
    sw_report_add_unwatched(report, "JAX");
    assert_says(report, "no findings; no copies; tensors peaked at 0 bytes; "
                        "not watched: compiled code, JAX");
}

TEST(a_failure_is_told_if_its_finding_is_ignored) {
    sw_report *report = of_watch();
    sw_report_ignore(report, SW_SIZE_MISMATCH);
    add(report, SW_SEVERITY_ERROR, 9, 2);
    sw_report_add_failure(report, SW_ENDING_EXPLAINED, "the program", "RuntimeError");
    char *json = sw_report_json(report);
    assert_contains(json, "{\"kind\": \"explained\", \"subject\": \"the program\"");
    assert_contains(json, "\"ignored\": 1");
    sw_free(json);
    assert_says(report, "the program failed with RuntimeError; 1 finding ignored");
}

TEST(an_error_names_four_lines_and_absorbs_the_warnings_on_them) {
    sw_report *report = of_watch();
    add(report, SW_SEVERITY_ERROR, 9, 2);
    assert_non_null(sw_finding_related(sw_report_finding(report, 0), 1));
    assert_null(sw_finding_related(sw_report_finding(report, 0), 2));
    add(report, SW_SEVERITY_WARNING, 3, 1);
    assert_int_equal(sw_finding_related(sw_report_finding(report, 0), 1)->place.line, 1);
    add(report, SW_SEVERITY_WARNING, 7, 2);
    assert_null(sw_report_finding(report, 1));
    add(report, SW_SEVERITY_WARNING, 7, 6);
    assert_non_null(sw_report_finding(report, 1));
    char *text = sw_report_text(report, SW_PLAIN);
    assert_contains(text, "  with     x: (2, 3)\n");
    sw_free(text);
    assert_says(report, "x: (2, 3)");
}

static bool write_outcome(void *context) {
    (void)context;
    sw_report *report = of_watch();
    add(report, SW_SEVERITY_ERROR, 9, 2);
    add(report, SW_SEVERITY_WARNING, 3, 1);
    sw_report_add_failure(report, SW_ENDING_UNEXPLAINED, "a worker", "KeyError");
    sw_report_add_unwatched(report, "TorchScript");
    char *text = sw_report_text(report, SW_PLAIN);
    bool is_written = text != NULL;
    if (is_written) {
        assert_contains(text, "a worker failed with KeyError; 1 error");
        assert_contains(text, "not watched: TorchScript");
    }
    sw_free(text);
    sw_report_release(report);
    return is_written;
}

TEST(a_report_that_runs_out_of_memory_is_not_written) {
    fail_each_allocation(write_outcome, NULL);
}

int main(void) {
    RUN_TESTS(KEEPING(nothing_is_wrong_only_after_a_whole_success),
              KEEPING(a_failure_is_told_if_its_finding_is_ignored),
              KEEPING(an_error_names_four_lines_and_absorbs_the_warnings_on_them),
              cmocka_unit_test(a_report_that_runs_out_of_memory_is_not_written));
}
