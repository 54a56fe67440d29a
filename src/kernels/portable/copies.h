/* Copies of items of any size, as plain loops that each instruction set compiles for itself. */
#ifndef SWI_KERNELS_PORTABLE_COPIES_H
#define SWI_KERNELS_PORTABLE_COPIES_H

#include <string.h>

#include "base/checked.h"
#include "kernels/kernels.h"

enum {
    LONGEST_FILL = 2048, /* bytes */
    BAND = 8,
    NARROW_BAND = 4,
    PREFETCH_BYTES = 1024, /* A gather prefetches after so many bytes, or so many small items. */
    PREFETCH_ITEMS = 64,
    FEW_SLICES = 8 /* Fewer slices do not repay keeping a band's offsets in registers. */
};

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

/* Small items are read a few at a time, lest each load wait on the store before it. */
SWI_SPECIALISED void copy_items(char *to, int64_t to_step, const char *from, int64_t from_step,
                                int64_t count, int64_t size, int64_t width) {
    int64_t done = 0;
    for (; width == size && width <= 16 && done + 4 <= count; done += 4) {
        char items[4][16];
#pragma GCC unroll 4
        for (int64_t i = 0; i < 4; i++)
            memcpy(items[i], from + (done + i) * from_step, (size_t)width);
#pragma GCC unroll 4
        for (int64_t i = 0; i < 4; i++)
            memcpy(to + (done + i) * to_step, items[i], (size_t)width);
    }
    for (; done < count; done++)
        copy_item(to + done * to_step, from + done * from_step, size, width);
}

SWI_OUT_OF_LINE void copy_run_by_items(char *to, int64_t to_step, const char *from,
                                       int64_t from_step, int64_t count, int64_t size) {
    WITH_ITEM_SIZE(size, copy_items, to, to_step, from, from_step, count);
}

SWI_SPECIALISED uint64_t repeated_in_word(const char *item, int64_t size) {
    union {
        uint8_t one;
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } read;
    memcpy(&read, item, (size_t)swi_min(size, 8));
    return size == 1   ? read.one * (UINT64_MAX / UINT8_MAX)
           : size == 2 ? read.two * (UINT64_MAX / UINT16_MAX)
           : size == 4 ? read.four * (UINT64_MAX / UINT32_MAX)
                       : read.eight;
}

/* Repeats an item whose size divides a lane over `nbytes`, a lane or more. */
SWI_SPECIALISED void fill_bytes(char *to, const char *item, int64_t nbytes, int64_t size) {
    typedef uint64_t lane __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t two_lanes __attribute__((vector_size(32), aligned(1), may_alias));
    uint64_t word = repeated_in_word(item, size);
    const lane half = size == 16 ? *(const lane *)item : (lane){word, word};
    if (nbytes < 32) {
        *(lane *)to = half;
        *(lane *)(to + nbytes - 16) = half;
        return;
    }
    const two_lanes vector = {half[0], half[1], half[0], half[1]};
    int64_t at = 0;
    for (; at + 64 < nbytes; at += 64) {
        *(two_lanes *)(to + at) = vector;
        *(two_lanes *)(to + at + 32) = vector;
    }
    *(two_lanes *)(to + swi_min(at, nbytes - 32)) = vector;
    *(two_lanes *)(to + nbytes - 32) = vector;
}

/* Longer runs are left to the C library, which has the widest stores that the CPU does. */
static inline bool suits_fill(int64_t count, int64_t size) {
    return swi_divides_lane(size) && count * size >= SWI_LANE && count * size <= LONGEST_FILL;
}

static inline void fill_run(char *to, const char *item, int64_t count, int64_t size) {
    SWI_WITH_LANE_DIVISOR(size, fill_bytes, to, item, count * size);
}

SWI_SPECIALISED void fill_slices(swi_tile tile, int64_t size) {
    for (int64_t slice = 0; slice < tile.slices; slice++) {
        swi_look_ahead(&tile.ahead, tile.columns * size);
        fill_bytes(tile.to + tile.to_slices[slice] + tile.to_rows[0],
                   tile.from + tile.from_slices[slice] + tile.from_columns[0], tile.columns * size,
                   size);
    }
}

/* All the items are read before any is written, lest each load wait on the store before it. */
SWI_SPECIALISED void gather_band(char *to, int64_t to_step, const char *from,
                                 const int64_t *offsets, int64_t count, int64_t size,
                                 int64_t width) {
    char heads[BAND][16], tails[BAND][16];
    int64_t last = size - width;
    if (width > 16) {
        for (int64_t i = 0; i < count; i++)
            copy_item(to + i * to_step, from + offsets[i], size, width);
        return;
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        memcpy(heads[i], from + offsets[i], (size_t)width);
        memcpy(tails[i], from + offsets[i] + last, (size_t)width);
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_step, heads[i], (size_t)width);
        memcpy(to + i * to_step + last, tails[i], (size_t)width);
    }
}

/* Takes `count` columns at a time from `column` on, so that their offsets stay in registers and
 * each line of the input is used up while it is cached. Returns the first column that is left. */
SWI_SPECIALISED int64_t gather_bands(swi_tile *tile, int64_t to_step, int64_t column, int64_t count,
                                     int64_t size, int64_t width) {
    const int64_t *to_slices = tile->to_slices, *from_slices = tile->from_slices;
    for (int64_t slices = tile->slices; column + count <= tile->columns; column += count) {
        int64_t offsets[BAND];
        memcpy(offsets, tile->from_columns + column, (size_t)count * sizeof *offsets);
        char *to = tile->to + column * to_step;
        const char *from = tile->from;
        swi_look_ahead(&tile->ahead, slices * count * size);
        for (int64_t slice = 0; slice < slices; slice++)
            gather_band(to + to_slices[slice], to_step, from + from_slices[slice], offsets, count,
                        size, width);
    }
    return column;
}

/* Gathers a tile one slice at a time. */
SWI_SPECIALISED void gather_in_order(swi_tile tile, int64_t size, int64_t width) {
    const int64_t most = width > 16 ? swi_max(PREFETCH_BYTES / size, 1) : PREFETCH_ITEMS;
    for (int64_t slice = 0; slice < tile.slices; slice++) {
        char *to = tile.to + tile.to_slices[slice];
        const char *from = tile.from + tile.from_slices[slice];
        for (int64_t column = 0, end; column < tile.columns; column = end) {
            end = swi_min(column + most, tile.columns);
            swi_look_ahead(&tile.ahead, (end - column) * size);
            for (; column + NARROW_BAND <= end; column += NARROW_BAND)
                gather_band(to + column * tile.to_step, tile.to_step, from,
                            tile.from_columns + column, NARROW_BAND, size, width);
            for (; column < end; column++)
                copy_item(to + column * tile.to_step, from + tile.from_columns[column], size,
                          width);
        }
    }
}

SWI_SPECIALISED void gather_slices(const swi_tile *tile, int64_t size, int64_t width) {
    if (size >= SWI_CACHE_LINE || (tile->slices < FEW_SLICES && tile->columns >= BAND)) {
        gather_in_order(*tile, size, width);
        return;
    }
    swi_tile part = *tile;
    for (int64_t done = 0; done < tile->slices; done += part.slices) {
        int64_t column = 0;
        swi_take_slices(&part, tile, done);
        if (width == size && part.to_step == size)
            column = gather_bands(&part, size, column, BAND, size, width);
        column = gather_bands(&part, part.to_step, column, NARROW_BAND, size, width);
        gather_bands(&part, part.to_step, column, 1, size, width);
    }
}

/* The rows of a slice are gathered as if they were slices. */
SWI_OUT_OF_LINE void copy_tile_by_items(const swi_tile *tile) {
    if (tile->repeats) {
        SWI_WITH_LANE_DIVISOR(tile->size, fill_slices, *tile);
        return;
    }
    swi_tile part = *tile;
    int64_t from_rows[SWI_MAX_ROWS], parts = tile->rows > 1 ? tile->slices : 1;
    for (int64_t row = 0; row < tile->rows; row++)
        from_rows[row] = row * tile->size;
    for (int64_t i = 0; i < parts; i++) {
        part.to = tile->to + (tile->rows > 1 ? tile->to_slices[i] : tile->to_rows[0]);
        if (tile->rows > 1) {
            part.from = tile->from + tile->from_slices[i];
            part.to_slices = tile->to_rows;
            part.from_slices = from_rows;
            part.slices = tile->rows;
            if (i > 0 && tile->ahead.next)
                part.ahead.next =
                    tile->ahead.next + (tile->ahead.end - tile->ahead.next) * i / parts;
        }
        WITH_ITEM_SIZE(tile->size, gather_slices, &part);
    }
}

#endif
