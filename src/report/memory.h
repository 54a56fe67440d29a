/* What a report knows of the memory that tensors took. */
#ifndef SWI_REPORT_MEMORY_H
#define SWI_REPORT_MEMORY_H

#include "explain/render.h"

typedef struct swi_memory_curve {
    char *process;
    double seconds_per_sample;
    int64_t *samples;
    size_t count;
} swi_memory_curve;

typedef struct swi_memory_use {
    swi_memory_curve *curves;
    size_t curve_count, curve_capacity;
} swi_memory_use;

void swi_memory_use_free(swi_memory_use *use);

/* These write the members "peak_bytes" and "memory" of the object that is open, and the page's
 * section on memory. */
void swi_memory_json(swi_json *json, const sw_report *report);
void swi_memory_html(swi_text *page, const sw_report *report);

#endif
