/* A watch that reaches a limit says so, and a report holds as many lines as a watch can give. */
#include <string.h>

#include "support/reports.h"
#include "support/tensors.h"

enum {
    MOST_SITES = 50000,
    MOST_ALIASES = 64
};

#define LINE(number) (&(sw_site){.file = "train.py", .line = (number), .spelling = "call()"})

/* Releases the report. NULL stands for no limit. */
static void assert_reached(sw_report *report, const char *limit) {
    char *forms[] = {sw_report_text(report, SW_PLAIN), sw_report_json(report)};
    for (size_t i = 0; i < SWI_COUNT(forms); i++) {
        if (limit) {
            assert_contains(forms[i], limit);
            assert_null(strstr(forms[i], "nothing wrong"));
        } else {
            assert_null(strstr(forms[i], "past the limit"));
        }
        sw_free(forms[i]);
    }
    sw_report_release(report);
}

static void scramble_at(const sw_site *site) {
    SW_AUTO sw_tensor *image = sw_zeros(SW_DIMS(6, 8, 3), SW_FLOAT32, SW_CPU);
    sw_release(sw_view_at(site, image, SW_DIMS(3, 6, 8)));
}

TEST(copies_past_the_limit_leave_room_for_findings) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = sw_zeros(SW_DIMS(2), SW_FLOAT32, SW_CPU);
    for (int line = 1; line <= MOST_SITES + 1; line++)
        sw_release(sw_clone_at(LINE(line), x, SW_PRESERVE_FORMAT));
    sw_release(sw_clone_at(LINE(7), x, SW_PRESERVE_FORMAT));
    assert_int_equal(sw_watch_finding_sites(watch), 0);
    scramble_at(LINE(1));
    assert_int_equal(sw_watch_finding_sites(watch), 1);
    sw_report *report = report_of(watch);
    assert_int_equal(sw_finding_kind(sw_report_finding(report, 0)), SW_SCRAMBLED_AXES);
    assert_int_equal(sw_report_copies(report, 0)->site.line, 7);
    assert_int_equal(sw_report_copies(report, 1)->site.line, 1);
    assert_int_equal(sw_report_copies(report, MOST_SITES - 1)->site.line, MOST_SITES);
    assert_null(sw_report_copies(report, MOST_SITES));
    assert_reached(report, "copies past the limit of 50,000 call sites");
}

TEST(findings_past_the_limit_are_admitted) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    for (int line = 1; line <= MOST_SITES + 1; line++)
        scramble_at(LINE(line));
    sw_report *report = sw_report_new();
    sw_report_ignore(report, SW_SCRAMBLED_AXES);
    sw_watch_report(watch, report);
    sw_watch_release(watch);
    assert_reached(report, "findings past the limit of 50,000 call sites");
}

TEST(aliases_reach_a_limit_only_if_their_sites_differ) {
    for (int step = 0; step <= 1; step++) {
        sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
        SW_AUTO sw_tensor *x = sw_zeros(SW_DIMS(2), SW_FLOAT32, SW_CPU);
        for (int i = 0; i <= MOST_ALIASES; i++)
            keep(sw_detach_at(LINE(1 + i * step), x));
        assert_reached(report_of(watch), step ? "aliases of one storage past the limit" : NULL);
    }
}

TEST(an_unknown_size_is_written_as_none_and_takes_no_memory) {
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    int64_t batch = sw_watch_unknown_size();
    sw_event event = {.struct_size = sizeof event,
                      .shape = SW_DIMS(batch, 3),
                      .strides = SW_DIMS(3, 1),
                      .dtype = SW_UINT8,
                      .storage_nbytes = 3 * batch,
                      .device = "meta"};
    SW_AUTO sw_tensor *rows = sw_watch_event_at(LINE(1), &event);
    SW_AUTO sw_tensor *flat = sw_view(rows, SW_DIMS(-1));
    char *text = sw_explain(flat, SW_PLAIN);
    assert_contains(text, "(None, 3)");
    assert_contains(text, "(None,)");
    sw_free(text);
    sw_report *report = report_of(watch);
    assert_int_equal(sw_report_peak_bytes(report), 0);
    sw_report_release(report);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(copies_past_the_limit_leave_room_for_findings),
              cmocka_unit_test(findings_past_the_limit_are_admitted),
              KEEPING(aliases_reach_a_limit_only_if_their_sites_differ),
              KEEPING(an_unknown_size_is_written_as_none_and_takes_no_memory));
}
