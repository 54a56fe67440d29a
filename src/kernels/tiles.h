/* What the kernels of tiled copies are given. */
#ifndef SWI_KERNELS_TILES_H
#define SWI_KERNELS_TILES_H

#include "base/cpu.h"

enum {
    SWI_CHUNK = 4 * SWI_CACHE_LINE
};

/* Chunks of memory to prefetch during a tile, one for every `interval` bytes that are copied, so
 * that waiting for them overlaps the work. The CPU does not foresee a tile's many short runs. */
typedef struct swi_lookahead {
    const char *const *bases;
    const int64_t *next, *end; /* offsets, whose lowest bit also says from which base */
    int64_t interval, credit;
} swi_lookahead;

/* A kernel calls this on its own copy, for every kilobyte or so. */
static inline void swi_look_ahead(swi_lookahead *ahead, int64_t nbytes) {
    for (ahead->credit += nbytes; ahead->credit > 0 && ahead->next != ahead->end; ahead->next++) {
        uintptr_t chunk = (uintptr_t)ahead->bases[*ahead->next & 1] + *ahead->next;
        for (int64_t at = 0; at < SWI_CHUNK; at += SWI_CACHE_LINE)
            __builtin_prefetch((const void *)(chunk + at), 0, 2);
        ahead->credit -= ahead->interval;
    }
}

/* Layers of rectangles of items of `size` bytes. The item in layer l, row r and column c goes
 *
 *     from   from + from_layers[l] + r * size   + from_columns[c]
 *     to     to   + to_layers[l]   + to_rows[r] + c * to_step
 *
 * Because of the lists, each of the three can span several dims of a tensor. */
typedef struct swi_tile {
    char *to;
    const char *from;
    const int64_t *to_layers, *from_layers, *to_rows, *from_columns;
    int64_t layers, rows, columns, size, to_step;
    bool streams; /* every row is whole cache lines, which the kernel may write as `stream` does */
    swi_lookahead ahead;
    bool repeats; /* there is one row, of a lane or more, and its columns all come from one item */
} swi_tile;

enum {
    SWI_LANE = 16, /* the bytes among which every instruction set can shuffle */
    SWI_WIDEST_LANE = 64,
    SWI_MAX_ROWS = 384,
    SWI_NO_PICK = 0x80,
    SWI_MAX_LANES = 32,
    SWI_MAX_WINDOWS = 128,
    SWI_LAYERS_AT_ONCE = 32 /* few enough to stay in the nearest cache while a kernel returns */
};

static inline bool swi_divides_lane(int64_t size) {
    return size <= SWI_LANE && (size & (size - 1)) == 0;
}

/* Whether the tile can be transposed in squares of `side` bytes. */
static inline bool swi_fills_squares(const swi_tile *tile, int64_t side) {
    int64_t size = tile->size;
    return swi_divides_lane(size) && tile->to_step == size && tile->rows > 1 &&
           tile->rows * size >= side && tile->columns * size >= side;
}

/* Sets `part` on the next layers of a tile after `done`, and on the last few too if it gets near.
 */
static inline void swi_take_layers(swi_tile *part, const swi_tile *tile, int64_t done) {
    int64_t left = tile->layers - done;
    part->to_layers = tile->to_layers + done;
    part->from_layers = tile->from_layers + done;
    part->layers = 2 * left < 3 * SWI_LAYERS_AT_ONCE ? left : SWI_LAYERS_AT_ONCE;
}

/* A lane of input, and which of its bytes each byte of a lane of output takes, if any. */
typedef struct swi_pick_window {
    uint8_t picks[SWI_WIDEST_LANE];
    int64_t from;
} swi_pick_window;

/* How to put `nbytes` adjacent bytes together, in lanes of `width`. Each lane takes its bytes from
 * the next `counts[lane]` windows. The last goes back over the one before, to end at `nbytes`. */
typedef struct swi_pattern {
    int64_t nbytes, width;
    uint8_t counts[SWI_MAX_LANES];
    swi_pick_window windows[SWI_MAX_WINDOWS];
} swi_pattern;

#endif
