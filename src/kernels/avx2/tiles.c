/* These kernels transpose tiles in registers, or apply a shuffle pattern to them. */
#include "kernels/avx2/lanes.h"
#include "kernels/instruction_sets.h"
#include "kernels/portable/copies.h"

SWI_SPECIALISED void zip(__m256i a, __m256i b, __m256i *pair, int64_t size) {
    pair[0] = size == 1   ? _mm256_unpacklo_epi8(a, b)
              : size == 2 ? _mm256_unpacklo_epi16(a, b)
              : size == 4 ? _mm256_unpacklo_epi32(a, b)
                          : _mm256_unpacklo_epi64(a, b);
    pair[1] = size == 1   ? _mm256_unpackhi_epi8(a, b)
              : size == 2 ? _mm256_unpackhi_epi16(a, b)
              : size == 4 ? _mm256_unpackhi_epi32(a, b)
                          : _mm256_unpackhi_epi64(a, b);
}

#define LANES_VECTOR __m256i
#include "kernels/portable/lane_transpose.h"

/* Reads a square from each of two places, one into each lane, and transposes both. */
SWI_SPECIALISED void read_squares(__m256i *vectors, const char *from, const int64_t *low,
                                  const int64_t *high, int64_t size) {
    const int64_t side = LANE / size;
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        vectors[i] = load_lanes(from + low[i], from + high[i]);
    transpose_lanes(vectors, size);
}

/* Transposes a tile that has a side of less than a vector. Here and below, the last step along each
 * side goes back over the one before, to end where the tile does. */
SWI_SPECIALISED void transpose_narrow(swi_tile *tile, int64_t size) {
    const int64_t side = LANE / size;
    for (int64_t column = 0; column < tile->columns; column += 2 * side) {
        int64_t left = swi_min(column, tile->columns - side);
        int64_t right = swi_min(column + side, tile->columns - side);
        swi_look_ahead(&tile->ahead, tile->rows * swi_min(VECTOR, tile->columns * size));
        for (int64_t next = 0; next < tile->rows; next += side) {
            int64_t row = swi_min(next, tile->rows - side);
            __m256i vectors[LANE];
            read_squares(vectors, tile->from + row * size, tile->from_columns + left,
                         tile->from_columns + right, size);
#pragma GCC unroll 16
            for (int64_t i = 0; i < side; i++) {
                char *to = tile->to + tile->to_rows[row + i];
                store_lanes(to + left * size, to + right * size, vectors[i]);
            }
        }
    }
}

/* Transposes a block of one vector by one vector, four squares, into its rows. */
SWI_SPECIALISED void read_block(__m256i *rows, const char *from, const int64_t *from_columns,
                                int64_t size) {
    const int64_t side = LANE / size;
    __m256i halves[2][LANE];
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it loses count of the offsets set
            halves[half][i] = load_vector(from + from_columns[half * side + i]);
        transpose_lanes(halves[half], size);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) {
        rows[i] = _mm256_permute2x128_si256(halves[0][i], halves[1][i], 0x20);
        rows[side + i] = _mm256_permute2x128_si256(halves[0][i], halves[1][i], 0x31);
    }
}

/* Goes down a band of columns at a time. */
SWI_SPECIALISED void transpose_wide(swi_tile *tile, int64_t size) {
    const int64_t block = VECTOR / size;
    for (int64_t band = 0; band < tile->columns; band += block) {
        int64_t column = swi_min(band, tile->columns - block), offsets[VECTOR];
#pragma GCC unroll 32
        for (int64_t i = 0; i < block; i++)
            offsets[i] = tile->from_columns[column + i];
        for (int64_t next = 0; next < tile->rows; next += block) {
            int64_t row = swi_min(next, tile->rows - block);
            __m256i rows[VECTOR];
            read_block(rows, tile->from + row * size, offsets, size);
#pragma GCC unroll 32
            for (int64_t i = 0; i < block; i++)
                store_vector(tile->to + column * size + tile->to_rows[row + i], rows[i]);
            swi_look_ahead(&tile->ahead, block * VECTOR);
        }
    }
}

/* Goes along a strip of rows at a time, and writes both halves of each line together. */
SWI_SPECIALISED void transpose_streaming(swi_tile *tile, int64_t size) {
    const int64_t block = VECTOR / size;
    for (int64_t strip = 0; strip < tile->rows; strip += block) {
        int64_t row = swi_min(strip, tile->rows - block);
        for (int64_t column = 0; column < tile->columns; column += 2 * block) {
            __m256i left[VECTOR], right[VECTOR];
            read_block(left, tile->from + row * size, tile->from_columns + column, size);
            read_block(right, tile->from + row * size, tile->from_columns + column + block, size);
#pragma GCC unroll 32
            for (int64_t i = 0; i < block; i++) {
                stream_line(tile->to + column * size + tile->to_rows[row + i], left[i], right[i]);
                if (i % 8 == 0)
                    swi_look_ahead(&tile->ahead, swi_min(block, 8) * SWI_CACHE_LINE);
            }
        }
    }
}

SWI_SPECIALISED void transpose(const swi_tile *tile, int64_t size) {
    swi_tile slice = *tile;
    for (int64_t i = 0; i < slice.slices; i++) {
        slice.to = tile->to + slice.to_slices[i];
        slice.from = tile->from + slice.from_slices[i];
        if (swi_min(slice.rows, slice.columns) * size < VECTOR)
            transpose_narrow(&slice, size);
        else if (slice.streams)
            transpose_streaming(&slice, size);
        else
            transpose_wide(&slice, size);
    }
}

/* Streams a tile of one row, whose items are whole cache lines. */
static void stream_items(swi_tile tile) {
    for (int64_t slice = 0; slice < tile.slices; slice++) {
        char *to = tile.to + tile.to_slices[slice] + tile.to_rows[0];
        for (int64_t column = 0; column < tile.columns; column++) {
            const char *from = tile.from + tile.from_slices[slice] + tile.from_columns[column];
            for (const char *end = from + tile.size; from < end; from += SWI_CACHE_LINE) {
                stream_line(to, load_vector(from), load_vector(from + VECTOR));
                to += SWI_CACHE_LINE;
            }
            swi_look_ahead(&tile.ahead, tile.size);
        }
    }
}

void swi_avx2_copy_tile(const swi_tile *tile) {
    int64_t size = tile->size;
    if (swi_fills_squares(tile, LANE))
        SWI_WITH_LANE_DIVISOR(size, transpose, tile);
    else if (tile->streams && tile->rows == 1 && size % SWI_CACHE_LINE == 0)
        stream_items(*tile);
    else
        copy_tile_by_items(tile);
}

/* Makes one lane of output in two slices at a time. With an odd number, one slice is made twice. */
SWI_SPECIALISED void shuffle_lane(const swi_tile *part, char *to, const swi_shuffle_window *windows,
                                  int64_t count) {
    __m256i indices[LANE];
    const char *inputs[LANE];
    for (int64_t i = 0; i < count; i++) {
        indices[i] = load_in_both_lanes(windows[i].indices);
        inputs[i] = part->from + windows[i].from;
    }
    for (int64_t first = 0, second = part->slices / 2; second < part->slices; first++, second++) {
        int64_t low = part->from_slices[first], high = part->from_slices[second];
        __m256i output = _mm256_setzero_si256();
        for (int64_t i = 0; i < count; i++) {
            __m256i input = load_lanes(inputs[i] + low, inputs[i] + high);
            output = _mm256_or_si256(output, _mm256_shuffle_epi8(input, indices[i]));
        }
        store_lanes(to + part->to_slices[first], to + part->to_slices[second], output);
    }
}

static __attribute__((noinline)) void shuffle_any_lane(const swi_tile *shared, char *to,
                                                       const swi_shuffle_window *windows,
                                                       int64_t count) {
    const swi_tile part = {.from = shared->from,
                           .to_slices = shared->to_slices,
                           .from_slices = shared->from_slices,
                           .slices = shared->slices};
    count == 1   ? shuffle_lane(&part, to, windows, 1)
    : count == 2 ? shuffle_lane(&part, to, windows, 2)
    : count == 3 ? shuffle_lane(&part, to, windows, 3)
    : count == 4 ? shuffle_lane(&part, to, windows, 4)
    : count == 5 ? shuffle_lane(&part, to, windows, 5)
    : count == 6 ? shuffle_lane(&part, to, windows, 6)
                 : shuffle_lane(&part, to, windows, count);
}

void swi_avx2_shuffle_tile(const swi_tile *tile, const swi_shuffle_pattern *pattern) {
    swi_shuffle_lanes(tile, pattern, LANE, shuffle_any_lane);
}

void swi_avx2_install_tiles(swi_kernels *kernels) {
    kernels->copy_tile = swi_avx2_copy_tile;
    kernels->shuffle_tile = swi_avx2_shuffle_tile;
    kernels->widest_lane = LANE;
}
