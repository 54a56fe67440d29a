/* These kernels transpose or shuffle a cache line at a time. Tiles too narrow for that go to
 * AVX2. */
#include <immintrin.h>

#include "kernels/instruction_sets.h"

enum {
    LANE = 16,
    LANES = 4,
    VECTOR = 64
};

SWI_SPECIALISED void write_line(char *to, __m512i vector, bool streams) {
    if (streams)
        _mm512_stream_si512((__m512i *)to, vector);
    else
        _mm512_storeu_si512(to, vector);
}

SWI_SPECIALISED void zip(__m512i a, __m512i b, __m512i *pair, int64_t size) {
    pair[0] = size == 1   ? _mm512_unpacklo_epi8(a, b)
              : size == 2 ? _mm512_unpacklo_epi16(a, b)
              : size == 4 ? _mm512_unpacklo_epi32(a, b)
                          : _mm512_unpacklo_epi64(a, b);
    pair[1] = size == 1   ? _mm512_unpackhi_epi8(a, b)
              : size == 2 ? _mm512_unpackhi_epi16(a, b)
              : size == 4 ? _mm512_unpackhi_epi32(a, b)
                          : _mm512_unpackhi_epi64(a, b);
}

#define LANES_VECTOR __m512i
#include "kernels/portable/lane_transpose.h"

/* Transposes the square of 4 x 4 lanes in four vectors. */
SWI_SPECIALISED void transpose_vectors(__m512i *vectors) {
#pragma GCC unroll 2
    for (int round = 0; round < 2; round++) {
        __m512i a = vectors[0], b = vectors[1], c = vectors[2], d = vectors[3];
        vectors[0] = _mm512_shuffle_i32x4(a, b, 0x88);
        vectors[1] = _mm512_shuffle_i32x4(c, d, 0x88);
        vectors[2] = _mm512_shuffle_i32x4(a, b, 0xdd);
        vectors[3] = _mm512_shuffle_i32x4(c, d, 0xdd);
    }
}

/* Transposes a block of one vector by one vector: first within its 16 squares, then among them. */
SWI_SPECIALISED void transpose_block(char *to, const int64_t *to_rows, const char *from,
                                     const int64_t *from_columns, swi_lookahead *ahead,
                                     int64_t size, bool streams) {
    const int64_t side = LANE / size;
    __m512i quarters[LANES][LANE];
#pragma GCC unroll 4
    for (int quarter = 0; quarter < LANES; quarter++) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            quarters[quarter][i] = _mm512_loadu_si512(from + from_columns[quarter * side + i]);
        transpose_lanes(quarters[quarter], size);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) {
        __m512i rows[] = {quarters[0][i], quarters[1][i], quarters[2][i], quarters[3][i]};
        transpose_vectors(rows);
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++)
            write_line(to + to_rows[lane * side + i], rows[lane], streams);
        if (i % 4 == 0)
            swi_look_ahead(ahead, swi_min(side, 4) * LANES * VECTOR);
    }
}

/* Streaming goes along the rows, so that memory gets whole runs. Otherwise it goes down the
 * columns, which the CPU can foresee. The last step along each side goes back over the one before.
 */
SWI_SPECIALISED void transpose(swi_tile tile, bool streams, int64_t size) {
    const int64_t block = VECTOR / size;
    const int64_t outer = streams ? tile.rows : tile.columns;
    const int64_t inner = streams ? tile.columns : tile.rows;
    for (int64_t slice = 0; slice < tile.slices; slice++) {
        char *to = tile.to + tile.to_slices[slice];
        const char *from = tile.from + tile.from_slices[slice];
        for (int64_t i = 0; i < outer; i += block) {
            for (int64_t k = 0; k < inner; k += block) {
                int64_t row = swi_min(streams ? i : k, tile.rows - block);
                int64_t column = swi_min(streams ? k : i, tile.columns - block);
                transpose_block(to + column * size, tile.to_rows + row, from + row * size,
                                tile.from_columns + column, &tile.ahead, size, streams);
            }
        }
    }
}

static void copy_tile(const swi_tile *tile) {
    if (!swi_fills_squares(tile, VECTOR))
        swi_avx2_copy_tile(tile);
    else if (tile->streams)
        SWI_WITH_LANE_DIVISOR(tile->size, transpose, *tile, true);
    else
        SWI_WITH_LANE_DIVISOR(tile->size, transpose, *tile, false);
}

#define WITH_VBMI __attribute__((target("avx512vbmi")))

/* Makes one lane of output in each slice of `part`. */
WITH_VBMI SWI_SPECIALISED void shuffle_lane(const swi_tile *part, char *to,
                                            const swi_shuffle_window *windows, int64_t count) {
    __m512i indices[VECTOR];
    __mmask64 taken[VECTOR];
    const char *inputs[VECTOR];
    for (int64_t i = 0; i < count; i++) {
        indices[i] = _mm512_loadu_si512(windows[i].indices);
        taken[i] = ~_mm512_movepi8_mask(indices[i]);
        inputs[i] = part->from + windows[i].from;
    }
    for (int64_t slice = 0; slice < part->slices; slice++) {
        int64_t offset = part->from_slices[slice];
        __m512i output = _mm512_setzero_si512();
        for (int64_t i = 0; i < count; i++)
            output = _mm512_mask_permutexvar_epi8(output, taken[i], indices[i],
                                                  _mm512_loadu_si512(inputs[i] + offset));
        write_line(to + part->to_slices[slice], output, part->streams);
    }
}

WITH_VBMI static void shuffle_any_lane(const swi_tile *shared, char *to,
                                       const swi_shuffle_window *windows, int64_t count) {
    const swi_tile part = {.from = shared->from,
                           .to_slices = shared->to_slices,
                           .from_slices = shared->from_slices,
                           .slices = shared->slices,
                           .streams = shared->streams};
    count == 1   ? shuffle_lane(&part, to, windows, 1)
    : count == 2 ? shuffle_lane(&part, to, windows, 2)
    : count == 3 ? shuffle_lane(&part, to, windows, 3)
    : count == 4 ? shuffle_lane(&part, to, windows, 4)
    : count == 5 ? shuffle_lane(&part, to, windows, 5)
    : count == 6 ? shuffle_lane(&part, to, windows, 6)
    : count == 7 ? shuffle_lane(&part, to, windows, 7)
    : count == 8 ? shuffle_lane(&part, to, windows, 8)
                 : shuffle_lane(&part, to, windows, count);
}

static void shuffle_tile(const swi_tile *tile, const swi_shuffle_pattern *pattern) {
    if (pattern->width == VECTOR)
        swi_shuffle_lanes(tile, pattern, VECTOR, shuffle_any_lane);
    else
        swi_avx2_shuffle_tile(tile, pattern);
}

void swi_avx512_install_tiles(swi_kernels *kernels) {
    kernels->copy_tile = copy_tile;
    if (swi_cpu_has_vbmi()) {
        kernels->shuffle_tile = shuffle_tile;
        kernels->widest_lane = VECTOR;
    }
}
