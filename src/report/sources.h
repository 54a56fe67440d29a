/* Lines of source files. Each file is scanned once, however many of its lines are asked for. */
#ifndef SWI_REPORT_SOURCES_H
#define SWI_REPORT_SOURCES_H

#include "base/hash_map.h"
#include "base/text.h"

/* Start from {0}. */
typedef struct swi_sources {
    swi_hash_map files;
} swi_sources;

/* Appends line `number` of a file, without the space around it, if it can be read. `file` may be
 * NULL. If memory runs out, the text has failed. */
void swi_source_line(swi_sources *sources, swi_text *text, const char *file, int64_t number);

void swi_sources_free(swi_sources *sources);

#endif
