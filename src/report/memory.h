/* What a report knows of the memory that tensors took. */
#ifndef SWI_REPORT_MEMORY_H
#define SWI_REPORT_MEMORY_H

#include "explain/render.h"

enum {
    SWI_MEMORY_KINDS = SW_MEMORY_BUFFERS + 1
};

/* This is one process's record. `view` points into the other fields. */
typedef struct swi_process_memory {
    sw_memory_record view;
    char *process;
    int64_t *samples;
    sw_memory_line *lines;
    struct swi_line_texts *texts; /* The lines' strings are here. */
    size_t text_count;
    int64_t peak, by_kind[SWI_MEMORY_KINDS];
} swi_process_memory;

typedef struct swi_memory_use {
    swi_process_memory *curves;
    size_t curve_count, curve_capacity;
} swi_memory_use;

/* ---- memory.c ---- */

void swi_memory_use_free(swi_memory_use *use);

/* Returns the process with the highest peak, or NULL if there is none. */
const swi_process_memory *swi_memory_fullest(const sw_report *report);

/* Orders lines by all but their modules and their counts. */
int swi_compare_makers(const sw_memory_line *a, const sw_memory_line *b);

/* Writes the members "peak_bytes" and "memory" of the object that is open. */
void swi_memory_json(swi_json *json, const sw_report *report);

/* ---- memory_rows.c ---- */

/* A row stands for the lines whose modules differ only in their numbers, as a model's blocks do. */
typedef struct swi_memory_row {
    const sw_memory_line *line; /* This is the first of them. */
    swi_text module;            /* such as "layers.[0-31].mlp" */
    int64_t nbytes, tensors;
} swi_memory_row;

typedef struct swi_memory_rows {
    swi_memory_row *items; /* Those with the most bytes come first. */
    size_t count;
    bool has_several_devices;
    bool failed; /* Memory ran out, so the rows are not whole. */
} swi_memory_rows;

swi_memory_rows swi_memory_rows_of(const swi_process_memory *process);

/* Frees the rows, and passes their failure on to the text that they were written to. */
void swi_memory_rows_free(swi_memory_rows *rows, swi_text *owner);

/* Writes what made a row's tensors, such as "linear in layers.[0-31].mlp on cuda:0", unescaped. */
void swi_memory_row_maker(swi_text *text, const swi_memory_rows *rows, const swi_memory_row *row);

/* Returns the kind in words, such as "optimiser state". */
const char *swi_memory_kind_words(sw_memory_kind kind);

/* Lists the kinds that the process held at its peak, most bytes first, and returns their count. */
size_t swi_memory_kinds_held(const swi_process_memory *process, sw_memory_kind *kinds);

/* ---- memory_text.c and memory_html.c ---- */

/* The first writes the peak for a terminal, if it is worth reading. The second writes the page's
 * section on memory. */
void swi_memory_text(swi_text *text, const sw_report *report, sw_style style);
void swi_memory_html(swi_text *page, const sw_report *report);

#endif
