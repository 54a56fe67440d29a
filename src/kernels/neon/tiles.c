/* These kernels transpose tiles in registers, or apply a shuffle pattern to them. */
#include "kernels/instruction_sets.h"
#include "kernels/neon/shuffles.h"
#include "kernels/portable/copies.h"

#define ZIP(half, bits, a, b)                                                                      \
    vreinterpretq_u8_u##bits(                                                                      \
        vzip##half##q_u##bits(vreinterpretq_u##bits##_u8(a), vreinterpretq_u##bits##_u8(b)))

SWI_SPECIALISED void zip(uint8x16_t a, uint8x16_t b, uint8x16_t *pair, int64_t size) {
    pair[0] = size == 1   ? vzip1q_u8(a, b)
              : size == 2 ? ZIP(1, 16, a, b)
              : size == 4 ? ZIP(1, 32, a, b)
                          : ZIP(1, 64, a, b);
    pair[1] = size == 1   ? vzip2q_u8(a, b)
              : size == 2 ? ZIP(2, 16, a, b)
              : size == 4 ? ZIP(2, 32, a, b)
                          : ZIP(2, 64, a, b);
}

#define LANES_VECTOR uint8x16_t
#include "kernels/portable/lane_transpose.h"

SWI_SPECIALISED void transpose_square(char *to, const int64_t *to_rows, const char *from,
                                      const int64_t *from_columns, int64_t size) {
    const int64_t side = SWI_LANE / size;
    uint8x16_t vectors[SWI_LANE];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        vectors[i] = load_vector(from + from_columns[i]);
    transpose_lanes(vectors, size);
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        store_vector(to + to_rows[i], vectors[i]);
}

/* Goes down a band of columns at a time, which is as wide as a cache line, so that each line of the
 * output is finished at once. The last step along each side goes back over the one before. */
SWI_SPECIALISED void transpose_slice(swi_tile *tile, char *to, const char *from, int64_t size) {
    const int64_t side = SWI_LANE / size, width = SWI_CACHE_LINE / size;
    for (int64_t band = 0; band < tile->columns; band += width) {
        int64_t end = swi_min(band + width, tile->columns);
        for (int64_t down = 0; down < tile->rows; down += side) {
            int64_t row = swi_min(down, tile->rows - side);
            for (int64_t across = band; across < end; across += side) {
                int64_t column = swi_min(across, tile->columns - side);
                transpose_square(to + column * size, tile->to_rows + row, from + row * size,
                                 tile->from_columns + column, size);
            }
            swi_look_ahead(&tile->ahead, (end - band) * SWI_LANE);
        }
    }
}

SWI_SPECIALISED void transpose(swi_tile tile, int64_t size) {
    for (int64_t i = 0; i < tile.slices; i++)
        transpose_slice(&tile, tile.to + tile.to_slices[i], tile.from + tile.from_slices[i], size);
}

static void copy_tile(const swi_tile *tile) {
    if (swi_fills_squares(tile, SWI_LANE) && tile->size < SWI_LANE)
        SWI_WITH_LANE_DIVISOR(tile->size, transpose, *tile);
    else
        copy_tile_by_items(tile);
}

/* Makes one vector of some slices. A lookup leaves alone the bytes whose index is SWI_NO_INDEX. */
SWI_SPECIALISED void shuffle_vector(swi_tile part, char *to, const swi_shuffle_window *windows,
                                    int64_t count) {
    uint8x16_t indices[SWI_LANE];
    const char *inputs[SWI_LANE];
    for (int64_t i = 0; i < count; i++) {
        indices[i] = load_vector(windows[i].indices);
        inputs[i] = part.from + windows[i].from;
    }
    for (int64_t slice = 0; slice < part.slices; slice++) {
        uint8x16_t output = vdupq_n_u8(0);
        for (int64_t i = 0; i < count; i++)
            output =
                vqtbx1q_u8(output, load_vector(inputs[i] + part.from_slices[slice]), indices[i]);
        store_vector(to + part.to_slices[slice], output);
    }
}

static void shuffle_lane(const swi_tile *part, char *to, const swi_shuffle_window *windows,
                         int64_t count) {
    count == 1   ? shuffle_vector(*part, to, windows, 1)
    : count == 2 ? shuffle_vector(*part, to, windows, 2)
    : count == 3 ? shuffle_vector(*part, to, windows, 3)
    : count == 4 ? shuffle_vector(*part, to, windows, 4)
                 : shuffle_vector(*part, to, windows, count);
}

static void shuffle_tile(const swi_tile *tile, const swi_shuffle_pattern *pattern) {
    swi_shuffle_lanes(tile, pattern, SWI_LANE, shuffle_lane);
}

void swi_neon_install_tiles(swi_kernels *kernels) {
    kernels->copy_tile = copy_tile;
    kernels->shuffle_tile = shuffle_tile;
    kernels->widest_lane = SWI_LANE;
}
