/* The inside of a report. */
#ifndef SWI_REPORT_REPORT_H
#define SWI_REPORT_REPORT_H

#include "explain/render.h"
#include "report/ledger.h"
#include "report/memory.h"
#include "report/sources.h"

typedef struct swi_errors {
    sw_error **items;
    size_t count, capacity;
} swi_errors;

/* A failure, or something that was not watched, which has only a subject. */
typedef struct swi_remark {
    char *subject, *reason;
    sw_ending ending;
} swi_remark;

typedef struct swi_remarks {
    swi_remark *items;
    size_t count, capacity;
} swi_remarks;

struct sw_report {
    swi_row *rows;
    size_t row_count, row_capacity;
    swi_errors findings[SW_SEVERITY_NOTE + 1]; /* The errors hold findings of that severity. */
    swi_hash_map findings_by_line;
    swi_ledger ledger;
    swi_sources sources;
    swi_memory_use memory;
    swi_remarks failures, unwatched;
    int64_t ignored_count, known_count;
    bool ran_eagerly;
    uint64_t ignored;    /* a bit for each kind */
    sw_storage *storage; /* that of the last row, held so that its address is not reused */
    int64_t storage_nbytes;
    bool failed; /* Memory ran out, so the report is incomplete. */
};

/* Whether the report tells of a whole program, rather than of a chain of steps. */
static inline bool swi_report_is_of_watch(const sw_report *report) {
    return report->memory.curve_count > 0;
}

/* A sum that overflows stays one under the limit, as a finding's count is its repeats plus one. */
static inline int64_t swi_add_count(int64_t a, int64_t b) {
    int64_t sum;
    return swi_add(a, swi_max(b, 0), &sum) ? sum : INT64_MAX - 1;
}

/* ---- report.c ---- */

/* Copies a place, and reads its source from the file if that is NULL. */
void swi_report_copy_place(sw_report *report, swi_place *place, const sw_place *original);

/* Adds a copy of a finding that happened `count` times, with the source of its places. */
void swi_report_add_copy(sw_report *report, const sw_finding *finding, int64_t count);

/* ---- listing.c ---- */

/* A finding, where the text and the page list it. */
typedef struct swi_listed {
    const sw_finding *finding;
    const char *heading; /* This is the name of its test if it is that test's first, or NULL. */
    size_t group, rank;  /* The list is sorted by these. */
} swi_listed;

/* Lists the findings that belong to no test, and then those of each test, gravest first. The caller
 * frees the list, which ends in an entry with no finding. It is NULL if memory ran out. */
swi_listed *swi_report_listing(const sw_report *report);

/* ---- outcome.c ---- */

void swi_remarks_free(swi_remarks *list);

/* Adds the members "failures", "unwatched" and "ignored" to the object that is open. */
void swi_report_outcome_json(swi_json *json, const sw_report *report);

/* Writes one line of totals, such as "nothing wrong; no copies; ...", with no newline. */
void swi_report_summary(swi_text *text, const sw_report *report);

#endif
