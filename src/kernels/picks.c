#include "kernels/picks.h"

#include "kernels/portable/copies.h"

SWI_SPECIALISED void move_items(const swi_picks *shared, bool gathers, int64_t size,
                                int64_t width) {
    const swi_picks run = *shared;
    for (int64_t i = 0; i < run.count; i++) {
        int64_t offset = *(const int64_t *)(run.offsets + i * run.offset_step);
        char *plain = run.plain + i * run.plain_step;
        char *picked = run.picked + (i * run.picked_step + offset);
        if (width == sizeof(widest_move) && size > 256)
            memcpy(gathers ? plain : picked, gathers ? picked : plain, (size_t)size);
        else
            copy_item(gathers ? plain : picked, gathers ? picked : plain, size, width);
    }
}

void swi_gather_items(const swi_picks *picks) {
    WITH_ITEM_SIZE(picks->size, move_items, picks, true);
}

void swi_scatter_items(const swi_picks *picks) {
    WITH_ITEM_SIZE(picks->size, move_items, picks, false);
}

bool swi_index_offsets(int64_t *offsets, bool adds, const char *indices, sw_dtype dtype,
                       int64_t step, int64_t count, swi_entries entries, int64_t *stray) {
    for (int64_t i = 0; i < count; i++) {
        const char *at = indices + i * step;
        int64_t index = dtype == SW_INT64 ? *(const int64_t *)at : *(const int32_t *)at;
        if (index < entries.lowest || index >= entries.size) {
            *stray = index;
            return false;
        }
        index += index < 0 ? entries.size : 0;
        offsets[i] = (adds ? offsets[i] : 0) + index * entries.stride;
    }
    return true;
}

int64_t swi_count_set(const char *mask, int64_t step, int64_t count) {
    enum {
        BLOCK = 240 /* whole vectors, whose count fits a byte */
    };
    int64_t total = 0, i = 0;
    for (; step == 1 && i + BLOCK <= count; i += BLOCK) {
        uint8_t set = 0;
        for (int k = 0; k < BLOCK; k++)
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
    for (; step == 1 && i + 16 <= count && found + 16 <= room; i += 16) {
        uint64_t words[2];
        memcpy(words, mask + i, sizeof words);
        for (int k = 0; k < 16 && words[0] | words[1]; k++) {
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
