/* Steps as the rows of a table, in text and in JSON. */
#ifndef SWI_EXPLAIN_TABLE_H
#define SWI_EXPLAIN_TABLE_H

#include "base/json_writer.h"
#include "explain/finding.h"

typedef struct swi_row {
    swi_place place;
    swi_step *step;
    swi_memory_effect effect;
    int64_t nbytes;   /* of the new storage */
    const char *note; /* static; NULL if there is none */
} swi_row;

void swi_table_text(swi_text *text, const swi_row *rows, size_t count, sw_style style);
void swi_row_json(swi_json *json, const swi_row *row);

/* Writes the table of the whole history that ends in `step`. */
void swi_table_of_history(swi_text *text, const swi_step *step, sw_style style);

#endif
