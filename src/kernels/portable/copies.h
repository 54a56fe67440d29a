/* Copies of items of any size, as plain loops that each instruction set compiles for itself. */
#ifndef SWI_KERNELS_PORTABLE_COPIES_H
#define SWI_KERNELS_PORTABLE_COPIES_H

#include <string.h>

#include "base/checked.h"
#include "kernels/kernels.h"

/* Calls function(..., size, width) with a constant width, the widest move that fits in the item.
 * The size is a constant too if it is that of a dtype. */
#define WITH_ITEM_SIZE(size, function, ...)                                                        \
    ((size) == 4    ? function(__VA_ARGS__, 4, 4)                                                  \
     : (size) == 1  ? function(__VA_ARGS__, 1, 1)                                                  \
     : (size) == 2  ? function(__VA_ARGS__, 2, 2)                                                  \
     : (size) == 8  ? function(__VA_ARGS__, 8, 8)                                                  \
     : (size) == 16 ? function(__VA_ARGS__, 16, 16)                                                \
     : (size) == 3  ? function(__VA_ARGS__, 3, 2)                                                  \
     : (size) < 8   ? function(__VA_ARGS__, size, 4)                                               \
     : (size) < 16  ? function(__VA_ARGS__, size, 8)                                               \
     : (size) < 32  ? function(__VA_ARGS__, size, 16)                                              \
                    : function(__VA_ARGS__, size, 32))

typedef char widest_move __attribute__((vector_size(32), aligned(1), may_alias));

/* The last move overlaps the one before it, so that none passes the item's end. */
SWI_SPECIALISED void copy_item(char *to, const char *from, int64_t size, int64_t width) {
    int64_t last = size - width;
    if (width == sizeof(widest_move)) {
        for (int64_t at = 0; at < last; at += width)
            *(widest_move *)(to + at) = *(const widest_move *)(from + at);
        *(widest_move *)(to + last) = *(const widest_move *)(from + last);
    } else {
        memcpy(to, from, (size_t)width);
        if (last > 0)
            memcpy(to + last, from + last, (size_t)width);
    }
}

SWI_SPECIALISED void copy_items(char *to, int64_t to_step, const char *from, int64_t from_step,
                                int64_t count, int64_t size, int64_t width) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        copy_item(to + i * to_step, from + i * from_step, size, width);
}

SWI_OUT_OF_LINE void copy_run_by_items(char *to, int64_t to_step, const char *from,
                                       int64_t from_step, int64_t count, int64_t size) {
    WITH_ITEM_SIZE(size, copy_items, to, to_step, from, from_step, count);
}

enum {
    BAND = 8
};

/* All the items are read before any is written, lest each load wait on the store before it. */
SWI_SPECIALISED void gather_band(char *to, const char *from, const int64_t *offsets, int64_t size,
                                 int64_t width) {
    char heads[BAND][16], tails[BAND][16];
    int64_t last = size - width;
#pragma GCC unroll 8
    for (int i = 0; i < BAND; i++) {
        memcpy(heads[i], from + offsets[i], (size_t)width);
        memcpy(tails[i], from + offsets[i] + last, (size_t)width);
    }
#pragma GCC unroll 8
    for (int i = 0; i < BAND; i++) {
        memcpy(to + i * size, heads[i], (size_t)width);
        memcpy(to + i * size + last, tails[i], (size_t)width);
    }
}

/* Takes a few columns at a time, so that each line of the input is used up while it is cached. */
SWI_SPECIALISED void copy_bands(const swi_tile *shared, int64_t size, int64_t width) {
    const swi_tile tile = *shared;
    int64_t column = 0;
    for (; width < 32 && column + BAND <= tile.columns; column += BAND) {
        int64_t offsets[BAND];
        memcpy(offsets, tile.from_columns + column, sizeof offsets);
        for (int64_t row = 0; row < tile.rows; row++) {
            char *to = tile.to + tile.to_rows[row] + column * size;
            const char *from = tile.from + row * tile.from_step;
            gather_band(to, from, offsets, size, width);
        }
    }
    for (; column < tile.columns; column++) {
        const char *from = tile.from + tile.from_columns[column];
        for (int64_t row = 0; row < tile.rows; row++)
            copy_item(tile.to + tile.to_rows[row] + column * size, from + row * tile.from_step,
                      size, width);
    }
}

static inline void copy_tile_by_items(const swi_tile *tile) {
    WITH_ITEM_SIZE(tile->size, copy_bands, tile);
}

#endif
