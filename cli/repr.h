/* Values as Python prints them. */
#ifndef SWI_CLI_REPR_H
#define SWI_CLI_REPR_H

#include "object.h"

/* Of more pieces than this, only the first and last few are shown. */
enum {
    SWI_MOST_PIECES_SHOWN = 16,
    SWI_EDGE_PIECES = 3
};

/* The next piece to show after the one numbered `index`, of `count`. */
int64_t swi_next_piece_shown(int64_t index, int64_t count);

/* Appends the object as Python would print it. */
void swi_write_object(swi_text *text, const swi_object *object);

#endif
