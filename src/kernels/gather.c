#include "kernels/gather.h"

#include "kernels/portable/copies.h"

enum {
    LONG_ITEM = 256,     /* An item of more bytes is left to memcpy. */
    COUNTED_BLOCK = 240, /* This is whole vectors, and its count fits a byte. */
    LISTED_BLOCK = 2 * sizeof(uint64_t)
};

SWI_SPECIALISED void move_items(const swi_indexed_run *shared, bool gathers, int64_t size,
                                int64_t width) {
    const swi_indexed_run run = *shared;
    for (int64_t i = 0; i < run.count; i++) {
        int64_t offset = *(const int64_t *)(run.offsets + i * run.offset_step);
        char *strided = run.strided + i * run.strided_step;
        char *indexed = run.indexed + (i * run.indexed_step + offset);
        if (width == sizeof(widest_move) && size > LONG_ITEM)
            memcpy(gathers ? strided : indexed, gathers ? indexed : strided, (size_t)size);
        else
            copy_item(gathers ? strided : indexed, gathers ? indexed : strided, size, width);
    }
}

void swi_gather_items(const swi_indexed_run *items) {
    WITH_ITEM_SIZE(items->size, move_items, items, true);
}

void swi_scatter_items(const swi_indexed_run *items) {
    WITH_ITEM_SIZE(items->size, move_items, items, false);
}

bool swi_index_offsets(int64_t *offsets, bool adds, const char *indices, sw_dtype dtype,
                       int64_t step, int64_t count, swi_index_range range, int64_t *bad_index) {
    for (int64_t i = 0; i < count; i++) {
        const char *at = indices + i * step;
        int64_t index = dtype == SW_INT64 ? *(const int64_t *)at : *(const int32_t *)at;
        if (index < range.lowest || index >= range.size) {
            *bad_index = index;
            return false;
        }
        index += index < 0 ? range.size : 0;
        offsets[i] = (adds ? offsets[i] : 0) + index * range.stride;
    }
    return true;
}

/* Adding the comparisons, where a branch could be, lets the loop be vectorised. */
int64_t swi_count_set(const char *mask, int64_t step, int64_t count) {
    int64_t total = 0, i = 0;
    for (; step == 1 && i + COUNTED_BLOCK <= count; i += COUNTED_BLOCK) {
        uint8_t set = 0;
        for (int k = 0; k < COUNTED_BLOCK; k++)
            set = (uint8_t)(set + (mask[i + k] != 0));
        total += set;
    }
    for (; i < count; i++)
        total += mask[i * step] != 0;
    return total;
}

/* Every position is written, and kept only if its byte is set, so that no branch is mispredicted.
 */
int64_t swi_list_set(int64_t *list, int64_t room, const char *mask, int64_t step, int64_t count,
                     int64_t first, int64_t stride) {
    int64_t found = 0, i = 0;
    for (; step == 1 && i + LISTED_BLOCK <= count && found + LISTED_BLOCK <= room;
         i += LISTED_BLOCK) {
        uint64_t words[2];
        memcpy(words, mask + i, sizeof words);
        for (int k = 0; k < LISTED_BLOCK && words[0] | words[1]; k++) {
            list[found] = first + (i + k) * stride;
            found += mask[i + k] != 0;
        }
    }
    for (; i < count && found < room; i++) {
        list[found] = first + i * stride;
        found += mask[i * step] != 0;
    }
    return found;
}
