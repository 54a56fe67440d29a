/* What a report says of a program's costs: its copies by line, and its memory. A record whose
 * `struct_size` is not set is ignored. */
#ifndef STRIDEWISE_LEDGER_H
#define STRIDEWISE_LEDGER_H

#include <stridewise/error.h>

/* Steps, findings and costs, collected to be written out together. explain.h makes one. */
typedef struct sw_report sw_report;

/* One line of the ledger. */
typedef struct sw_copy_record {
    size_t struct_size;
    sw_place site;
    int64_t calls, nbytes;
    const char *reason;
    bool is_hidden;
    int64_t has_other_modules; /* Unless this is 0, the site's module stands for several. */
} sw_copy_record;

/* The bytes that one process's tensors took: the most in each interval. */
typedef struct sw_memory_record {
    size_t struct_size;
    const char *process;
    double seconds_per_sample;
    sw_dims samples;
} sw_memory_record;

/* Adds calls and bytes to the ledger, in which one call's copies for one reason share a line. */
SW_API void sw_report_add_copies(sw_report *report, const sw_copy_record *record);

/* Adds a copy of one process's samples of memory. */
SW_API void sw_report_add_memory(sw_report *report, const sw_memory_record *record);

/* The ledger's line numbered `index`, most bytes first, or NULL past the last. It lives until the
 * report changes. */
SW_API const sw_copy_record *sw_report_copies(const sw_report *report, size_t index);

/* The greatest sample of memory in any one process. */
SW_API int64_t sw_report_peak_bytes(const sw_report *report);

#endif
