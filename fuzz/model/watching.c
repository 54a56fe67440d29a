/* A watch that is open for part of the sequence, and the ways to show a tensor. */
#include "actions.h"

static sw_watch *watch;
static int64_t writes_at_start, shortages_at_start;

static void check_text(char *text, int64_t shortages_before) {
    check(text ? *text : shortages_so_far() > shortages_before,
          "there is text unless memory ran out");
    sw_free(text);
}

void close_watch(void) {
    if (!watch)
        return;
    sw_watch_stop(watch);
    sw_report *report = sw_report_new();
    sw_watch_report(watch, report);
    const sw_finding *finding;
    for (size_t i = 0; (finding = sw_report_finding(report, i)); i++) {
        sw_kind kind = sw_finding_kind(finding);
        check((kind != SW_LOST_WRITE && kind != SW_ALIASED_WRITE) ||
                  writes_so_far() > writes_at_start,
              "only a write that happened is warned of");
    }
    check_text(one_in(2)   ? sw_report_json(report)
               : one_in(2) ? sw_report_html(report)
                           : sw_report_text(report, SW_PLAIN),
               shortages_at_start);
    sw_report_release(report);
    sw_watch_release(watch);
    watch = NULL;
}

static void open_or_close_watch(void) {
    if (watch) {
        close_watch();
        return;
    }
    watch = sw_watch_start(SW_WATCH_RECORD);
    writes_at_start = writes_so_far();
    shortages_at_start = shortages_so_far();
}

static void show(void) {
    const sw_tensor *x = draw_variable()->tensor;
    int64_t shortages_before = shortages_so_far();
    check_text(one_in(2)   ? sw_explain(x, SW_COLOR)
               : one_in(2) ? sw_picture_svg(x)
                           : sw_repr(x, NULL),
               shortages_before);
}

const action watch_actions[] = {ACTION(open_or_close_watch), ACTION(show), {0}};
