/* What the kernels of tiled copies are given. */
#ifndef SWI_KERNELS_TILES_H
#define SWI_KERNELS_TILES_H

#include "base/checked.h"
#include "base/cpu.h"

enum {
    SWI_CHUNK = 4 * SWI_CACHE_LINE
};

/* The tile that comes next. Its list of chunks has offsets from `from`, and then, starting at
 * `first_of_to`, offsets from `to`. */
typedef struct swi_next_tile {
    const char *from, *to;
    const int64_t *first_of_to;
} swi_next_tile;

/* Chunks of the next tile to prefetch during this one, since the CPU does not foresee a tile's many
 * short runs. One is asked for every `interval` bytes that are copied, so waiting overlaps the
 * work. */
typedef struct swi_lookahead {
    const swi_next_tile *tile;
    const int64_t *next, *end; /* These bound the part of the list that is left. */
    int64_t interval, credit;
} swi_lookahead;

/* Prefetches the chunks that copying `nbytes` earns. A kernel calls this on its own copy of
 * `ahead`, for every kilobyte or so. */
static inline void swi_look_ahead(swi_lookahead *ahead, int64_t nbytes) {
    for (ahead->credit += nbytes; ahead->credit > 0 && ahead->next != ahead->end; ahead->next++) {
        const swi_next_tile *tile = ahead->tile;
        const char *base = ahead->next < tile->first_of_to ? tile->from : tile->to;
        uintptr_t chunk = (uintptr_t)base + *ahead->next;
        for (int64_t at = 0; at < SWI_CHUNK; at += SWI_CACHE_LINE)
            __builtin_prefetch((const void *)(chunk + at), 0, 2);
        ahead->credit -= ahead->interval;
    }
}

/* A tile is a stack of slices, each a rectangle of items of `size` bytes. The item in slice s, row
 * r and column c goes
 *
 *     from   from + from_slices[s] + r * size   + from_columns[c]
 *     to     to   + to_slices[s]   + to_rows[r] + c * to_step
 *
 * Because of the lists, each of the three can span several dims of a tensor. */
typedef struct swi_tile {
    char *to;
    const char *from;
    const int64_t *to_slices, *from_slices, *to_rows, *from_columns;
    int64_t slices, rows, columns, size, to_step;
    bool streams; /* Every row is whole cache lines, which the kernel may write as `stream` does. */
    swi_lookahead ahead;
    bool repeats; /* There is one row, of a lane or more, and its columns all come from one item. */
} swi_tile;

enum {
    SWI_LANE = 16, /* Every instruction set can shuffle among so many bytes. */
    SWI_WIDEST_LANE = 64,
    SWI_MAX_ROWS = 384,
    SWI_NO_INDEX = 0x80,
    SWI_MAX_LANES = 32,
    SWI_MAX_WINDOWS = 128,
    SWI_SLICES_AT_ONCE = 32 /* So many stay in the nearest cache while a kernel revisits them. */
};

static inline bool swi_divides_lane(int64_t size) {
    return size <= SWI_LANE && (size & (size - 1)) == 0;
}

/* Calls function(..., size) with a constant size that divides a lane. */
#define SWI_WITH_LANE_DIVISOR(size, function, ...)                                                 \
    ((size) == 4   ? function(__VA_ARGS__, 4)                                                      \
     : (size) == 1 ? function(__VA_ARGS__, 1)                                                      \
     : (size) == 2 ? function(__VA_ARGS__, 2)                                                      \
     : (size) == 8 ? function(__VA_ARGS__, 8)                                                      \
                   : function(__VA_ARGS__, 16))

/* Says whether a lane holds a whole number of such items, and more than one. */
static inline bool swi_shares_lane(int64_t size) {
    return size < SWI_LANE && swi_divides_lane(size);
}

/* Says whether the tile can be transposed in squares of `side` bytes. */
static inline bool swi_fills_squares(const swi_tile *tile, int64_t side) {
    int64_t size = tile->size;
    return swi_divides_lane(size) && tile->to_step == size && tile->rows > 1 &&
           tile->rows * size >= side && tile->columns * size >= side;
}

/* Points `part` at the next slices of a tile after `done`. It takes a short remainder along. */
static inline void swi_take_slices(swi_tile *part, const swi_tile *tile, int64_t done) {
    int64_t left = tile->slices - done;
    part->to_slices = tile->to_slices + done;
    part->from_slices = tile->from_slices + done;
    part->slices = 2 * left < 3 * SWI_SLICES_AT_ONCE ? left : SWI_SLICES_AT_ONCE;
}

/* A window is a lane of input at offset `from`. Each byte of a lane of output takes the window's
 * byte at its index, unless that is SWI_NO_INDEX. */
typedef struct swi_shuffle_window {
    uint8_t indices[SWI_WIDEST_LANE];
    int64_t from;
} swi_shuffle_window;

/* A pattern says how to put `nbytes` adjacent bytes together, in lanes of `width`. Each lane takes
 * its bytes from the next `counts[lane]` windows. The last goes back over the one before, to end at
 * `nbytes`. */
typedef struct swi_shuffle_pattern {
    int64_t nbytes, width;
    uint8_t counts[SWI_MAX_LANES];
    swi_shuffle_window windows[SWI_MAX_WINDOWS];
} swi_shuffle_pattern;

/* Makes one lane of output, from `count` windows, in each slice of `part`. */
typedef void swi_lane_shuffler(const swi_tile *part, char *to, const swi_shuffle_window *windows,
                               int64_t count);

/* Applies a pattern of lanes of `width`. Each lane is made for several slices in turn, so that its
 * indices stay in registers. */
static inline void swi_shuffle_lanes(const swi_tile *tile, const swi_shuffle_pattern *pattern,
                                     int64_t width, swi_lane_shuffler *shuffle_lane) {
    swi_tile part = *tile;
    for (int64_t done = 0; done < tile->slices; done += part.slices) {
        swi_take_slices(&part, tile, done);
        const swi_shuffle_window *windows = pattern->windows;
        for (int64_t lane = 0; lane * width < pattern->nbytes; windows += pattern->counts[lane++]) {
            swi_look_ahead(&part.ahead, part.slices * width);
            shuffle_lane(&part, tile->to + swi_min(lane * width, pattern->nbytes - width), windows,
                         pattern->counts[lane]);
        }
    }
}

#endif
