/* What the tests of watches share. */
#ifndef TESTS_SUPPORT_REPORTS_H
#define TESTS_SUPPORT_REPORTS_H

#include <stridewise.h>

/* Stops and releases the watch. */
static inline sw_report *report_of(sw_watch *watch) {
    sw_report *report = sw_report_new();
    sw_watch_stop(watch);
    sw_watch_report(watch, report);
    sw_watch_release(watch);
    return report;
}

#endif
