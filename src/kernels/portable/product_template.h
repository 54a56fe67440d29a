/* The template of a blocked matrix product.
 *
 * A panel of the right matrix, two vectors wide, is packed so that it stays in the first-level
 * cache. Bands of six rows of the left then pass it, each summed in twelve registers.
 *
 * A complex product is a real one of twice the depth and twice the columns: a row of the left reads
 * as its parts, and x + yi in the right is packed as the block (x, y; -y, x). */

typedef T V __attribute__((vector_size(VECTOR_BYTES)));

typedef union {
    V vectors[2];
    T numbers[2 * LANES];
} OF(line);

/* Packs `depth` lines from line `top` and column `start`, all counted in real numbers. */
static void OF(pack)(OF(line) * panel, swi_matrix right, int parts, int64_t top, int64_t depth,
                     int64_t start, int64_t width) {
    for (int64_t k = 0; k < depth; k += parts) {
        const T *from =
            (const T *)right.data + ((top + k) * right.row_stride + start * right.column_stride);
        T *line = panel[k].numbers;
        if (width == 2 * LANES && right.column_stride == 1) {
            memcpy(line, from, sizeof *panel);
        } else {
            memset(line, 0, sizeof *panel);
            for (int64_t j = 0; j < width; j += parts) {
                line[j] = from[j * right.column_stride];
                if (parts == 2)
                    line[j + 1] = from[j * right.column_stride + 1];
            }
        }
        for (int j = 0; parts == 2 && j < 2 * LANES; j += 2) {
            panel[k + 1].numbers[j] = -line[j + 1];
            panel[k + 1].numbers[j + 1] = line[j];
        }
    }
}

SWI_SPECIALISED void OF(sum_band)(OF(line) * band, int rows, const T *const *left,
                                  const OF(line) * panel, int64_t depth) {
    V sums[BAND_ROWS][2] = {{{0}}};
    for (int64_t k = 0; k < depth; k++) {
#pragma GCC unroll 6
        for (int i = 0; i < rows; i++) {
            V factor = SPLAT(left[i][k]);
            sums[i][0] = MULTIPLY_ADD(factor, panel[k].vectors[0], sums[i][0]);
            sums[i][1] = MULTIPLY_ADD(factor, panel[k].vectors[1], sums[i][1]);
        }
    }
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++) {
        band[i].vectors[0] = sums[i][0];
        band[i].vectors[1] = sums[i][1];
    }
}

static inline void OF(store_line)(T *out, OF(line) * sums, int64_t width, bool adds) {
    if (width < 2 * LANES) {
        for (int64_t j = 0; j < width; j++)
            out[j] = adds ? out[j] + sums->numbers[j] : sums->numbers[j];
        return;
    }
    for (int half = 0; half < 2; half++) {
        V total = {0};
        if (adds)
            memcpy(&total, out + half * LANES, sizeof total);
        total += sums->vectors[half];
        memcpy(out + half * LANES, &total, sizeof total);
    }
}

static void OF(multiply)(const swi_gemm *shared) {
    const swi_gemm gemm = *shared;
    int parts = swi_dtypes[gemm.dtype].kind == SW_NUMBER_COMPLEX ? 2 : 1;
    OF(line) panel[PANEL_DEPTH], band[BAND_ROWS];
    for (int64_t top = 0; top < gemm.depth * parts; top += PANEL_DEPTH) {
        int64_t depth = swi_min(PANEL_DEPTH, gemm.depth * parts - top);
        for (int64_t start = 0; start < gemm.columns * parts; start += 2 * LANES) {
            int64_t width = swi_min(2 * LANES, gemm.columns * parts - start);
            OF(pack)(panel, gemm.right, parts, top, depth, start, width);
            for (int64_t row = 0; row < gemm.rows; row += BAND_ROWS) {
                int64_t rows = swi_min(BAND_ROWS, gemm.rows - row);
                const T *left[BAND_ROWS];
                for (int i = 0; i < BAND_ROWS; i++)
                    left[i] = (const T *)gemm.left.data +
                              ((row + swi_min(i, rows - 1)) * gemm.left.row_stride * parts + top);
                if (rows > 2)
                    OF(sum_band)(band, BAND_ROWS, left, panel, depth);
                else
                    OF(sum_band)(band, 2, left, panel, depth);
                T *out = (T *)gemm.out.data + start;
                for (int64_t i = 0; i < rows; i++) {
                    T *line = out + (row + i) * gemm.out.row_stride * parts;
                    OF(store_line)(line, &band[i], width, gemm.adds || top > 0);
                }
            }
        }
    }
}

#undef T
#undef DTYPE
