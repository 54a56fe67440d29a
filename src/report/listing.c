/* The order in which the text and the page list findings. */
#include <stdlib.h>

#include "base/memory.h"
#include "report/report.h"

static int compare(const void *one, const void *other) {
    const swi_listed *a = one, *b = other;
    int order = swi_compare((int64_t)a->group, (int64_t)b->group);
    return order ? order : swi_compare((int64_t)a->rank, (int64_t)b->rank);
}

swi_listed *swi_report_listing(const sw_report *report) {
    size_t count = 0;
    while (sw_report_finding(report, count))
        count++;
    swi_listed *listing = swi_allocate_zeroed(count + 1, sizeof *listing);
    swi_hash_map first_by_test = {0};
    bool failed = !listing;
    for (size_t i = 0; !failed && i < count; i++) {
        swi_listed *entry = &listing[i];
        *entry = (swi_listed){.finding = sw_report_finding(report, i), .rank = i};
        const char *test = swi_string_set_at(&entry->finding->tests, 0);
        if (!*test)
            continue;
        const swi_listed *first = swi_hash_map_add(&first_by_test, test, entry);
        failed = !first;
        entry->group = first ? first->rank + 1 : 0;
        entry->heading = first == entry ? test : NULL;
    }
    swi_hash_map_free(&first_by_test);
    if (failed) {
        swi_free(listing);
        return NULL;
    }
    qsort(listing, count, sizeof *listing, compare);
    return listing;
}
