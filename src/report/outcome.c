/* How a watched program ended, what the report does not cover, and the line that sums it up. */
#include <string.h>

#include "base/escape.h"
#include "base/memory.h"
#include "report/report.h"

enum {
    MOST_FAILURES_TOLD = 3
};

const char *sw_ending_name(sw_ending ending) {
    static const char *const names[] = {[SW_ENDING_EXPLAINED] = "explained",
                                        [SW_ENDING_UNEXPLAINED] = "unexplained",
                                        [SW_ENDING_UNRELATED] = "unrelated",
                                        [SW_ENDING_INTERRUPTED] = "interrupted"};
    return (size_t)ending < SWI_COUNT(names) ? names[ending] : NULL;
}

static void add_remark(sw_report *report, swi_remarks *list, const char *subject,
                       const char *reason, sw_ending ending) {
    for (size_t i = 0; i < list->count; i++) {
        const swi_remark *known = &list->items[i];
        if (known->ending == ending && strcmp(known->subject, subject) == 0 &&
            strcmp(known->reason, reason) == 0)
            return;
    }
    swi_remark *items = swi_grow(list->items, &list->capacity, list->count + 1, sizeof *items);
    swi_remark remark = {
        .subject = swi_duplicate(subject), .reason = swi_duplicate(reason), .ending = ending};
    if (items)
        list->items = items;
    if (items && remark.subject && remark.reason) {
        items[list->count++] = remark;
        return;
    }
    report->failed = true;
    swi_free(remark.subject);
    swi_free(remark.reason);
}

void swi_remarks_free(swi_remarks *list) {
    for (size_t i = 0; i < list->count; i++) {
        swi_free(list->items[i].subject);
        swi_free(list->items[i].reason);
    }
    swi_free(list->items);
}

void sw_report_add_failure(sw_report *report, sw_ending ending, const char *subject,
                           const char *reason) {
    if (report && subject && sw_ending_name(ending))
        add_remark(report, &report->failures, subject, reason ? reason : "", ending);
}

void sw_report_add_unwatched(sw_report *report, const char *what) {
    if (report && what)
        add_remark(report, &report->unwatched, what, "", SW_ENDING_EXPLAINED);
}

void sw_report_add_ignored(sw_report *report, int64_t count) {
    if (report && count > 0)
        report->ignored_count = swi_add_saturating(report->ignored_count, count);
}

static void write_failure(swi_text *text, const swi_remark *remark) {
    swi_text_plain(text, remark->subject);
    if (remark->ending == SW_ENDING_INTERRUPTED) {
        bool is_signal = strncmp(remark->reason, "SIG", strlen("SIG")) == 0;
        swi_text_add(text, is_signal ? " was interrupted by " : " was interrupted");
        swi_text_plain(text, is_signal ? remark->reason : "");
        swi_text_add(text, "; ");
        return;
    }
    swi_text_add(text, *remark->reason ? " failed with " : " failed");
    swi_text_plain(text, remark->reason);
    swi_text_add(text,
                 remark->ending == SW_ENDING_UNRELATED ? ", and no tensor was involved; " : "; ");
}

/* A failure that has a finding goes without saying, if errors are listed. */
static void write_failures(swi_text *text, const sw_report *report, bool has_errors) {
    int64_t count = 0;
    for (size_t i = 0; i < report->failures.count; i++) {
        const swi_remark *remark = &report->failures.items[i];
        if (remark->ending == SW_ENDING_EXPLAINED && has_errors)
            continue;
        if (count++ < MOST_FAILURES_TOLD)
            write_failure(text, remark);
    }
    if (count > MOST_FAILURES_TOLD)
        swi_text_fill(text, "{0 other failure}; ", SWI_FACTS(count - MOST_FAILURES_TOLD));
}

static void write_verdict(swi_text *text, const sw_report *report) {
    int64_t counts[SWI_COUNT(report->findings)];
    for (size_t severity = 0; severity < SWI_COUNT(counts); severity++)
        counts[severity] = (int64_t)report->findings[severity].count;
    bool has_findings = sw_report_finding(report, 0) != NULL;
    write_failures(text, report, counts[SW_SEVERITY_ERROR] > 0);
    if (has_findings)
        swi_text_fill(text, "{0 error}, {1 warning}, {2 note}", counts);
    else if (report->ignored_count)
        swi_text_fill(text, "{0 finding} ignored", &report->ignored_count);
    else if (report->known_count)
        swi_text_add(text, "no new findings");
    else if (report->failures.count || report->unwatched.count)
        swi_text_add(text, "no findings");
    else
        swi_text_add(text, "nothing wrong");
    if (has_findings && report->ignored_count)
        swi_text_fill(text, ", {0} ignored", &report->ignored_count);
    if (report->known_count)
        swi_text_fill(text, ", {0} known", &report->known_count);
}

static void write_copies(swi_text *text, const sw_report *report) {
    int64_t calls = 0;
    double nbytes = 0, hidden = 0;
    for (size_t i = 0; i < report->ledger.count; i++) {
        const sw_copy_record *line = sw_report_copies(report, i);
        calls = swi_add_saturating(calls, line->calls);
        nbytes += (double)line->nbytes;
        hidden += line->is_hidden ? (double)line->nbytes : 0;
    }
    swi_text_add(text, calls ? "; copied " : "; no copies");
    if (calls) {
        swi_text_size(text, nbytes);
        swi_text_fill(text, " in {0 call}, ", &calls);
        swi_text_size(text, hidden);
        swi_text_add(text, " of it hidden");
    }
}

void swi_report_summary(swi_text *text, const sw_report *report) {
    write_verdict(text, report);
    write_copies(text, report);
    swi_text_fill(text, "; tensors peaked at {0:bytes}", SWI_FACTS(sw_report_peak_bytes(report)));
    swi_text_add(text, report->ran_eagerly ? "; compiled code ran eagerly" : "");
    for (size_t i = 0; i < report->unwatched.count; i++) {
        swi_text_add(text, i ? ", " : "; not watched: ");
        swi_text_plain(text, report->unwatched.items[i].subject);
    }
}

void swi_report_outcome_json(swi_json *json, const sw_report *report) {
    swi_json_open_lines(json, "failures");
    for (size_t i = 0; i < report->failures.count; i++) {
        const swi_remark *remark = &report->failures.items[i];
        swi_json_open(json, NULL, '{');
        swi_json_string(json, "kind", sw_ending_name(remark->ending));
        swi_json_string(json, "subject", remark->subject);
        swi_json_string(json, "reason", remark->reason);
        swi_json_close(json, '}');
    }
    swi_json_close(json, ']');
    swi_json_open_lines(json, "unwatched");
    for (size_t i = 0; i < report->unwatched.count; i++)
        swi_json_string(json, NULL, report->unwatched.items[i].subject);
    swi_json_close(json, ']');
    json->needs_newline = true;
    swi_json_int(json, "ignored", report->ignored_count);
    if (report->known_count)
        swi_json_int(json, "known", report->known_count);
    if (report->ran_eagerly)
        swi_json_bool(json, "ran_eagerly", true);
}
