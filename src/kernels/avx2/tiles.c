/* Tiles whose columns are adjacent items in the input, transposed in registers. */
#include "kernels/avx2/avx2.h"
#include "kernels/avx2/lanes.h"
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

/* Transposes the square of n x n items in each lane of n vectors. Write an item's place as the bits
 * of its vector and then those of its position. Zipping vector i with vector i + n/2 rotates these
 * bits left by one, so log2(n) rounds exchange the two halves. */
SWI_SPECIALISED void transpose_lanes(__m256i *vectors, int64_t size) {
    const int64_t side = LANE / size, half = side / 2, rounds = __builtin_ctzll(side);
#pragma GCC unroll 4
    for (int round = 0; round < rounds; round++) {
        __m256i zipped[LANE];
#pragma GCC unroll 8
        for (int64_t i = 0; i < half; i++)
            zip(vectors[i], vectors[i + half], &zipped[2 * i], size);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            vectors[i] = zipped[i];
    }
}

/* Reads a square from each of two places, one into each lane, and transposes both. */
SWI_SPECIALISED void read_squares(__m256i *vectors, const char *from, const int64_t *low,
                                  const int64_t *high, int64_t size) {
    const int64_t side = LANE / size;
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        vectors[i] = load_lanes(from + low[i], from + high[i]);
    transpose_lanes(vectors, size);
}

/* For a tile with a side of less than a vector. Here and below, the last step along each side goes
 * back over the one before, to end where the tile does. */
SWI_SPECIALISED void transpose_narrow(const swi_tile *tile, int64_t size) {
    const int64_t side = LANE / size;
    for (int64_t column = 0; column < tile->columns; column += 2 * side) {
        int64_t left = swi_min(column, tile->columns - side);
        int64_t right = swi_min(column + side, tile->columns - side);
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

/* Transposes a block of one vector by one vector: four squares. */
SWI_SPECIALISED void transpose_block(char *to, const int64_t *to_rows, const char *from,
                                     const int64_t *from_columns, int64_t size) {
    const int64_t side = LANE / size;
    __m256i halves[2][LANE];
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            halves[half][i] = load_vector(from + from_columns[half * side + i]);
        transpose_lanes(halves[half], size);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) {
        char *upper = to + to_rows[i], *lower = to + to_rows[side + i];
        store_vector(upper, _mm256_permute2x128_si256(halves[0][i], halves[1][i], 0x20));
        store_vector(lower, _mm256_permute2x128_si256(halves[0][i], halves[1][i], 0x31));
    }
}

/* Goes down a band of columns at a time. */
SWI_SPECIALISED void transpose(swi_tile tile, int64_t size) {
    const int64_t block = VECTOR / size;
    if (tile.rows < block || tile.columns < block) {
        transpose_narrow(&tile, size);
        return;
    }
    for (int64_t band = 0; band < tile.columns; band += block) {
        int64_t column = swi_min(band, tile.columns - block), offsets[VECTOR];
#pragma GCC unroll 32
        for (int64_t i = 0; i < block; i++)
            offsets[i] = tile.from_columns[column + i];
        for (int64_t next = 0; next < tile.rows; next += block) {
            int64_t row = swi_min(next, tile.rows - block);
            transpose_block(tile.to + column * size, tile.to_rows + row, tile.from + row * size,
                            offsets, size);
        }
    }
}

static void copy_tile(const swi_tile *tile) {
    int64_t size = tile->size;
    bool fits = tile->from_step == size && swi_min(tile->rows, tile->columns) * size >= LANE;
    switch (fits ? size : 0) {
    case 1:
        transpose(*tile, 1);
        break;
    case 2:
        transpose(*tile, 2);
        break;
    case 4:
        transpose(*tile, 4);
        break;
    case 8:
        transpose(*tile, 8);
        break;
    case 16:
        transpose(*tile, 16);
        break;
    default:
        copy_tile_by_items(tile);
    }
}

void swi_avx2_install_tiles(swi_kernels *kernels) {
    kernels->copy_tile = copy_tile;
}
