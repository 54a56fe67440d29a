/* How subscripts map onto dims, for those who follow dims through them. */
#ifndef SWI_LAYOUT_PART_H
#define SWI_LAYOUT_PART_H

#include <stridewise/layout.h>

/* More subscripts than this are refused: an index for each dim, as many new axes, and a `...`. */
enum {
    SWI_MAX_SUBSCRIPTS = 2 * SW_MAX_DIMS + 1
};

/* How many dims a subscript takes from the input, when those that no subscript names are
 * `*unnamed`. The first ellipsis takes them all. */
static inline int swi_subscript_width(sw_subscript_kind kind, int *unnamed) {
    if (kind != SW_SUBSCRIPT_ELLIPSIS)
        return kind == SW_SUBSCRIPT_NEW_AXIS ? 0 : 1;
    int width = *unnamed;
    *unnamed = 0;
    return width;
}

/* How many dims the integers and slices leave unnamed; negative if there are too many. */
int swi_unnamed_dims(int rank, sw_subscripts subscripts);

#endif
