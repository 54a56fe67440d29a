/* Loops through lists of offsets. They wait on memory, so one build serves every instruction set.
 * Steps and offsets count bytes. */
#ifndef SWI_KERNELS_GATHER_H
#define SWI_KERNELS_GATHER_H

#include "base/dtype.h"

/* A run of `count` items of `size` bytes. Item i is at strided + i * strided_step on one side, and
 * on the other at indexed + i * indexed_step + the int64_t at offsets + i * offset_step. */
typedef struct swi_indexed_run {
    char *strided, *indexed;
    const char *offsets;
    int64_t strided_step, indexed_step, offset_step, count, size;
} swi_indexed_run;

/* These copy the items in order: from the indexed side to the strided one, and the other way. */
void swi_gather_items(const swi_indexed_run *items);
void swi_scatter_items(const swi_indexed_run *items);

/* Indices into `size` entries that lie `stride` apart. None may be below `lowest`, which is 0, or
 * -size if they can count from the end. */
typedef struct swi_index_range {
    int64_t lowest, size, stride;
} swi_index_range;

/* Stores the offset of each of `count` indices, which are int64 or int32, or with `adds` adds it to
 * what is there. At an index out of range it stops, and returns false with that in `*bad_index`. */
bool swi_index_offsets(int64_t *offsets, bool adds, const char *indices, sw_dtype dtype,
                       int64_t step, int64_t count, swi_index_range range, int64_t *bad_index);

/* Returns how many of `count` bytes are not 0. */
int64_t swi_count_set(const char *mask, int64_t step, int64_t count);

/* Lists first + i * stride for each byte i that is not 0, up to `room` of them, and returns how
 * many. The rest of the room may be written to. */
int64_t swi_list_set(int64_t *list, int64_t room, const char *mask, int64_t step, int64_t count,
                     int64_t first, int64_t stride);

#endif
