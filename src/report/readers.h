/* How many of a layout's elements read each slot, without visiting the elements. */
#ifndef SWI_REPORT_READERS_H
#define SWI_REPORT_READERS_H

#include "layout/layout.h"

/* A footprint is a layout without its order, its signs and the dims that do not move. */
typedef struct swi_footprint {
    sw_layout moving;               /* the dims that move: positive strides, largest first */
    int64_t reach[SW_MAX_DIMS + 1]; /* how far the dims from each on can go */
    int64_t repeats; /* the product of the other dims' sizes; 0 if the layout is empty */
} swi_footprint;

void swi_footprint_of(const sw_layout *layout, swi_footprint *footprint);

typedef struct swi_readers {
    int64_t count;
    bool is_exact; /* if not, there may be more */
} swi_readers;

/* Counts the elements that read `slot`, in a bounded time. */
swi_readers swi_readers_of(const swi_footprint *footprint, int64_t slot);

/* Counts the slots that are read, and those read twice or more. Returns false if that is too slow.
 */
bool swi_count_slots_read(const swi_footprint *footprint, int64_t *read, int64_t *shared);

#endif
