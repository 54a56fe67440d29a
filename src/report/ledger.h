/* A report's ledger of copies. */
#ifndef SWI_REPORT_LEDGER_H
#define SWI_REPORT_LEDGER_H

#include "base/hash_map.h"
#include "explain/render.h"

enum {
    SWI_MOST_SECONDS = 1000 * 1000 * 1000
};

/* A time that is negative, absurd or not a number counts as none. */
static inline double swi_seconds_or_zero(double seconds) {
    return seconds > 0 && seconds < SWI_MOST_SECONDS ? seconds : 0;
}

typedef struct swi_ledger {
    struct swi_ledger_line **lines;
    size_t count, capacity;
    swi_hash_map by_key;
    bool is_sorted;
} swi_ledger;

void swi_ledger_free(swi_ledger *ledger);

/* These write the ledger's part of a report: the rows that matter, for a terminal, the member
 * "copies" of the object that is open, and its section of the page. */
void swi_ledger_text(swi_text *text, const sw_report *report, sw_style style);
void swi_ledger_json(swi_json *json, const sw_report *report);
void swi_ledger_html(swi_text *page, const sw_report *report);

#endif
