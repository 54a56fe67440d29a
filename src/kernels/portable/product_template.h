/* The template of a matrix product, which takes one of three ways.
 *
 * In general, a panel of the right matrix, two or four vectors wide, is packed so that it stays in
 * the core's cache. Bands of six rows of the left then pass it, each summed in registers.
 *
 * Packing does not pay for a few rows. If the right matrix's rows are adjacent numbers, each row of
 * the result is a weighted sum of them. If its columns are, the results are dot products.
 *
 * A complex product is a real one of twice the depth and twice the columns: a row of the left reads
 * as its parts, and x + yi in the right is packed as the block (x, y; -y, x). */

/* A product in real numbers. The numbers in a row of `out` or `left` are adjacent, and so are the
 * two parts of a complex number in `right`. */
typedef struct {
    T *out;
    const T *left, *right;
    int64_t rows, columns, depth, out_pitch, left_pitch, right_pitch, right_step;
    int parts; /* This is 2 for complex numbers, and otherwise 1. */
    bool adds;
    V *panel;
} OF(block);

/* ---- Packing ---- */

/* Transposes a square of vectors. For each bit, the numbers whose row and lane differ in that bit
 * change places, which in the end exchanges each number's row with its lane. */
SWI_SPECIALISED void OF(transpose)(V rows[LANES]) {
    UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
        OF(bits) lanes = OF(lane_numbers)();
        OF(bits) firsts = lanes + (lanes & (BITS)bit) * (BITS)(LANES / bit - 1);
        UNROLLED for (int i = 0; i < LANES; i++) {
            if (i & bit)
                continue;
            V upper = rows[i], lower = rows[i + bit];
            rows[i] = OF(shuffle)(upper, lower, firsts);
            rows[i + bit] = OF(shuffle)(upper, lower, firsts + (BITS)bit);
        }
    }
}

/* Packs `n` numbers from `i` on, of `count` columns, into one vector of LANES lines of a panel. */
SWI_SPECIALISED void OF(pack_square)(V *panel, int64_t vectors, const T *from, int64_t step,
                                     int64_t count, int64_t i, int64_t n) {
    V square[LANES];
    UNROLLED for (int j = 0; j < LANES; j++) square[j] = j < count ? GET(from + j * step) : (V){0};
    OF(transpose)(square);
    UNROLLED for (int k = 0; k < LANES; k++) panel[vectors * (i + k)] = square[k];
}

SWI_OUT_OF_LINE void OF(pack_columns)(V *panel, int64_t vectors, const T *from, int64_t step,
                                      int64_t count, int64_t depth) {
    EACH_VECTOR(depth, OF(pack_square)(panel, vectors, from, step, count, i, n));
}

/* Takes a vector as complex numbers, and conjugates them. */
SWI_SPECIALISED V OF(conjugate)(V x) {
    return CHOOSE((OF(lane_numbers)() & 1) == 0, x, -x);
}

SWI_SPECIALISED V OF(times_i)(V x) {
    return OF(swap)(OF(conjugate)(x), 1);
}

/* Packs the block's right matrix into lines of so many vectors, and pads them with zeros. */
SWI_SPECIALISED void OF(pack)(OF(block) block, int vectors) {
    int64_t width = block.columns, depth = block.depth, parts = block.parts;
    int64_t pitch = block.right_pitch, step = block.right_step;
    V *panel = block.panel;
    if (parts == 1 && pitch == 1 && step != 1) {
        for (int64_t v = 0, j = 0; v < vectors; v++, j += LANES)
            OF(pack_columns)(panel + v, vectors, block.right + j * step, step, width - j, depth);
        return;
    }
    for (int64_t k = 0; k < depth; k += parts) {
        const T *from = block.right + k * pitch;
        V *line = panel + vectors * k;
        if (step == 1 && width == vectors * LANES) {
            UNROLLED for (int v = 0; v < vectors; v++) line[v] = OF(load)(from + v * LANES);
        } else {
            UNROLLED for (int v = 0; v < vectors; v++) line[v] = (V){0};
            for (int64_t j = 0; j < width; j += parts)
                for (int64_t part = 0; part < parts; part++)
                    ((T *)line)[j + part] = from[j * step + part];
        }
        for (int v = 0; parts == 2 && v < vectors; v++)
            line[vectors + v] = OF(times_i)(line[v]);
    }
}

/* ---- Bands ---- */

/* Writes or adds the first `count` numbers of a vector, if there are any. */
SWI_OUT_OF_LINE void OF(finish_part)(T *out, V sum, int64_t count, bool adds) {
    EACH_VECTOR(swi_min(count, LANES), PUT(out, sum + (adds ? GET(out) : (V){0})));
}

/* Multiplies a band of the left by the panel. */
SWI_SPECIALISED void OF(multiply_band)(const OF(block) * block, int64_t row, int rows,
                                       int vectors) {
    const T *left = block->left + row * block->left_pitch;
    const V *panel = block->panel;
    T *out = block->out + row * block->out_pitch;
    int64_t width = vectors * LANES;
    V sums[BAND_ROWS][BAND_VECTORS] = {{{0}}};
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int64_t j = 0; j < width; j += SWI_CACHE_LINE / sizeof(T)) {
            __builtin_prefetch(out + r * block->out_pitch + j, 1);
            /* The bands share the work of fetching the lines of the next panel. */
            if (rows == BAND_ROWS && block->right_step == 1 && row + r < block->depth)
                __builtin_prefetch(
                    block->right + (row + r) * block->right_pitch + 2 * width - 1 - j, 0, 2);
        }
    }
#pragma GCC unroll 4
    for (int64_t k = 0; k < block->depth; k++) {
        V line[BAND_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) line[v] = panel[vectors * k + v];
        UNROLLED for (int r = 0; r < rows; r++) {
            V factor = SPLAT(left[r * block->left_pitch + k]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] =
                MULTIPLY_ADD(factor, line[v], sums[r][v]);
        }
    }

    bool adds = block->adds;
    int64_t columns = block->columns, pitch = block->out_pitch;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            T *to = out + r * pitch + v * LANES;
            if (vectors > NARROW_BAND || columns == width)
                OF(store)(to, sums[r][v] + (adds ? OF(load)(to) : (V){0}));
            else
                OF(finish_part)(to, sums[r][v], columns - v * LANES, adds);
        }
    }
}

/* Multiplies the left by the first columns of the right, and moves the block past those. Only a
 * narrow panel may be partly used. */
SWI_SPECIALISED void OF(multiply_panel)(OF(block) * rest, int vectors) {
    OF(block) block = *rest;
    block.columns = swi_min(vectors * LANES, rest->columns);
    OF(pack)(block, vectors);
    int64_t row = 0;
    for (; row + BAND_ROWS <= block.rows; row += BAND_ROWS)
        OF(multiply_band)(&block, row, BAND_ROWS, vectors);
    UNROLLED for (int rows = 4; rows > 0; rows /= 2) {
        if (row + rows <= block.rows) {
            OF(multiply_band)(&block, row, rows, vectors);
            row += rows;
        }
    }
    rest->columns -= block.columns;
    rest->out += block.columns;
    rest->right += block.columns * block.right_step;
}

static void OF(multiply_by_bands)(OF(block) block) {
    _Static_assert(BAND_VECTORS * PANEL_DEPTH * sizeof(V) <= SWI_PANEL_BYTES, "a panel fits");
    while (BAND_VECTORS > NARROW_BAND && block.columns >= BAND_VECTORS * LANES)
        OF(multiply_panel)(&block, BAND_VECTORS);
    while (block.columns > 0)
        OF(multiply_panel)(&block, NARROW_BAND);
}

/* ---- Sums of rows ---- */

/* Sums `count` columns of a row in registers, `vectors` of them for each part of the left's
 * numbers. Only the last vector may be partly used. A complex row's sum is that by the real parts,
 * plus i times that by the imaginary parts. */
SWI_SPECIALISED void OF(sum_strip)(const OF(block) * block, int parts, int vectors, int64_t column,
                                   int64_t count) {
    V sums[STRIP_VECTORS] = {{0}};
    int64_t last = count - (vectors - 1) * LANES;
    for (int64_t k = 0; k < block->depth; k += parts) {
        const T *from = block->right + k * block->right_pitch + column;
        UNROLLED for (int v = 0; v < vectors; v++) {
            V line = OF(load_part)(from + v * LANES, v == vectors - 1 ? last : LANES);
            UNROLLED for (int part = 0; part < parts; part++) sums[v * parts + part] =
                MULTIPLY_ADD(SPLAT(block->left[k + part]), line, sums[v * parts + part]);
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        int64_t i = column + v * LANES, n = v == vectors - 1 ? last : LANES;
        V sum = parts == 2 ? sums[2 * v] + OF(times_i)(sums[2 * v + 1]) : sums[v];
        PUT(block->out, block->adds ? GET(block->out) + sum : sum);
    }
}

SWI_SPECIALISED void OF(sum_row)(const OF(block) * block, int parts) {
    int64_t column = 0;
    UNROLLED for (int vectors = STRIP_VECTORS / parts; vectors > 0; vectors /= 2) {
        for (; column + vectors * LANES <= block->columns; column += vectors * LANES)
            OF(sum_strip)(block, parts, vectors, column, vectors * LANES);
    }
    if (column < block->columns)
        OF(sum_strip)(block, parts, 1, column, block->columns - column);
}

static void OF(multiply_by_rows)(OF(block) block) {
    for (int64_t row = 0; row < block.rows; row++) {
        if (block.parts == 2)
            OF(sum_row)(&block, 2);
        else
            OF(sum_row)(&block, 1);
        block.left += block.left_pitch;
        block.out += block.out_pitch;
    }
}

/* ---- Dot products ---- */

/* A row of complex numbers counts as two rows. The imaginary part of its product with w is the real
 * dot product of w with its parts swapped. The real part is that with the row itself, but with the
 * odd lanes subtracted. */
SWI_SPECIALISED V OF(dot_factor)(V x, int row, int parts) {
    return parts == 2 && row == 1 ? OF(swap)(x, 1) : x;
}

SWI_SPECIALISED void OF(finish_dot)(T *out, V sum, int row, int parts, bool adds) {
    *out = (adds ? *out : 0) + OF(fold)(parts == 2 && row == 0 ? OF(conjugate)(sum) : sum, true);
}

SWI_SPECIALISED void OF(dot_step)(V sums[DOT_ROWS][DOT_COLUMNS], int rows, int parts, const T *left,
                                  int64_t pitch, const T *const *right, int64_t i, int64_t n) {
    UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) {
        V weights = GET(right[c]);
        UNROLLED for (int r = 0; r < rows; r++) {
            V x = OF(dot_factor)(GET(left + r / parts * pitch), r, parts);
            sums[r][c] = MULTIPLY_ADD(x, weights, sums[r][c]);
        }
    }
}

/* Computes DOT_COLUMNS columns of some rows. Columns past the last repeat it, and are not
 * written. */
SWI_SPECIALISED void OF(multiply_dots)(const OF(block) * block, int64_t row, int rows, int parts,
                                       int64_t column) {
    const T *left = block->left + row * block->left_pitch, *right[DOT_COLUMNS];
    V sums[DOT_ROWS][DOT_COLUMNS] = {{{0}}};
    for (int c = 0; c < DOT_COLUMNS; c++)
        right[c] =
            block->right + swi_min(column + c * parts, block->columns - parts) * block->right_step;
    EACH_VECTOR(block->depth,
                OF(dot_step)(sums, rows, parts, left, block->left_pitch, right, i, n));
    UNROLLED for (int r = 0; r < rows; r++) {
        T *out = block->out + (row + r / parts) * block->out_pitch + column + r % parts;
        UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) {
            if (column + c * parts < block->columns)
                OF(finish_dot)(out + c * parts, sums[r][c], r, parts, block->adds);
        }
    }
}

/* A single result has no neighbours to keep the adders busy, so its vectors take turns. */
SWI_SPECIALISED void OF(multiply_vectors)(const OF(block) * block, int parts) {
    V sums[2][DOT_COLUMNS] = {{{0}}};
    const T *left = block->left, *right = block->right;
    int64_t rest = block->depth;
    for (; rest >= DOT_COLUMNS * LANES; rest -= DOT_COLUMNS * LANES) {
        UNROLLED for (int turn = 0; turn < DOT_COLUMNS; turn++, left += LANES, right += LANES) {
            UNROLLED for (int r = 0; r < parts; r++) sums[r][turn] = MULTIPLY_ADD(
                OF(dot_factor)(OF(load)(left), r, parts), OF(load)(right), sums[r][turn]);
        }
    }
    UNROLLED for (int r = 0; r < parts; r++) {
        V sum = {0};
        EACH_VECTOR(rest, sum = MULTIPLY_ADD(OF(dot_factor)(GET(left), r, parts), GET(right), sum));
        UNROLLED for (int turn = 0; turn < DOT_COLUMNS; turn++) sum += sums[r][turn];
        OF(finish_dot)(block->out + r, sum, r, parts, block->adds);
    }
}

static void OF(multiply_by_one_dot)(OF(block) block) {
    if (block.parts == 2)
        OF(multiply_vectors)(&block, 2);
    else
        OF(multiply_vectors)(&block, 1);
}

static void OF(multiply_by_dots)(OF(block) block) {
    for (int64_t column = 0; column < block.columns; column += DOT_COLUMNS * block.parts) {
        int64_t row = 0;
        for (; block.parts == 2 && row < block.rows; row++)
            OF(multiply_dots)(&block, row, 2, 2, column);
        for (; row + DOT_ROWS <= block.rows; row += DOT_ROWS)
            OF(multiply_dots)(&block, row, DOT_ROWS, 1, column);
        if (row + 2 == block.rows)
            OF(multiply_dots)(&block, row, 2, 1, column);
        else if (row < block.rows)
            OF(multiply_dots)(&block, row, 1, 1, column);
    }
}

/* ---- The whole product ---- */

static void OF(multiply)(const swi_gemm *gemm) {
    int parts = swi_dtypes[gemm->dtype].kind == SW_NUMBER_COMPLEX ? 2 : 1;
    OF(block)
    block = {.out = (T *)gemm->out.data,
             .left = (const T *)gemm->left.data,
             .right = (const T *)gemm->right.data,
             .rows = gemm->rows,
             .columns = gemm->columns * parts,
             .out_pitch = gemm->out.row_stride * parts,
             .left_pitch = gemm->left.row_stride * parts,
             .right_pitch = gemm->right.row_stride,
             .right_step = gemm->right.column_stride,
             .parts = parts,
             .adds = gemm->adds,
             .panel = gemm->panel};
    void (*multiply_block)(OF(block)) = OF(multiply_by_bands);
    int64_t deepest = PANEL_DEPTH;
    if (swi_suits_dots(gemm->rows, gemm->depth, gemm->right)) {
        bool is_single = gemm->rows == 1 && gemm->columns == 1;
        multiply_block = is_single ? OF(multiply_by_one_dot) : OF(multiply_by_dots);
        deepest = DOT_DEPTH;
    } else if (block.rows <= MOST_SUMMED_ROWS && block.right_step == 1) {
        multiply_block = OF(multiply_by_rows);
        int64_t short_rows = STREAMED_BYTES / (block.columns * (int64_t)sizeof(T));
        deepest = swi_min(swi_max(STREAMED_ROWS, short_rows) * parts, PANEL_DEPTH);
    }
    for (int64_t rest = gemm->depth * parts; rest > 0; rest -= deepest) {
        block.depth = swi_min(deepest, rest);
        multiply_block(block);
        block.left += block.depth;
        block.right += block.depth * block.right_pitch;
        block.adds = true;
    }
}

#undef BITS
#undef T
#undef DTYPE
