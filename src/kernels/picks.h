/* Loops through lists of offsets. They wait on memory, so one build serves every instruction set.
 * Steps and offsets count bytes. */
#ifndef SWI_KERNELS_PICKS_H
#define SWI_KERNELS_PICKS_H

#include "base/dtype.h"

/* `count` items of `size` bytes. Item i is at plain + i * plain_step on one side, and on the other
 * at picked + i * picked_step + the int64_t at offsets + i * offset_step. */
typedef struct swi_picks {
    char *plain, *picked;
    const char *offsets;
    int64_t plain_step, picked_step, offset_step, count, size;
} swi_picks;

/* From the picked side to the plain one, and back, in order. */
void swi_gather_items(const swi_picks *picks);
void swi_scatter_items(const swi_picks *picks);

/* Indices into `size` entries that lie `stride` apart. None may be below `lowest`, which is 0, or
 * -size if they can count from the end. */
typedef struct swi_entries {
    int64_t lowest, size, stride;
} swi_entries;

/* Stores the offset of each of `count` indices, which are int64 or int32, or with `adds` adds it to
 * what is there. At an index out of range it stops, and returns false with that in `*stray`. */
bool swi_index_offsets(int64_t *offsets, bool adds, const char *indices, sw_dtype dtype,
                       int64_t step, int64_t count, swi_entries entries, int64_t *stray);

/* How many of `count` bytes are not 0. */
int64_t swi_count_set(const char *mask, int64_t step, int64_t count);

/* Lists first + i * stride for each byte i that is not 0, up to `room` of them, and returns how
 * many. The rest of the room may be written to. */
int64_t swi_list_set(int64_t *list, int64_t room, const char *mask, int64_t step, int64_t count,
                     int64_t first, int64_t stride);

#endif
