/* Correlation of one plane, for one type of number. A tile is one vector wide and several rows
 * tall, so a vector that is loaded serves every row of the window. */

/* All ones in the lanes that lie in a row of `width`, for a vector that starts at `column`. */
static inline NAMED(mask) NAMED(lanes_inside)(int64_t column, int64_t width) {
    static const BITS numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    NAMED(mask) columns;
    memcpy(&columns, numbers, sizeof columns);
    columns += (BITS)column;
    return (columns >= 0) & (columns < (BITS)width);
}

SWI_SPECIALISED void NAMED(sum_plane_tile)(const swi_plane_correlation *job, int64_t row,
                                           int64_t column, int height) {
    VECTOR sums[SWI_PLANE_TILE_ROWS], weights[7];
    UNROLLED for (int r = 0; r < SWI_PLANE_TILE_ROWS; r++) {
        sums[r] = NAMED(splat)(*(const NUMBER *)job->bias);
    }
    for (int64_t x = 0; x < job->taps[1]; x++) {
        int64_t start = column + x * job->dilation - job->before;
        const NUMBER *from = (const NUMBER *)job->plane + row * job->width + start;
        const NUMBER *first = (const NUMBER *)job->weights + x * job->weight_strides[1];
        NAMED(mask) inside = NAMED(lanes_inside)(start, job->width);
        UNROLLED for (int y = 0; y < height; y++) {
            weights[y] = NAMED(splat)(first[y * job->weight_strides[0]]);
        }
        UNROLLED for (int r = 0; r < SWI_PLANE_TILE_ROWS + height - 1; r++) {
            VECTOR in = (VECTOR)((NAMED(mask))NAMED(load)(from) & inside);
            from += job->width;
            UNROLLED for (int y = 0; y < height; y++) {
                if (r >= y && r - y < SWI_PLANE_TILE_ROWS)
                    sums[r - y] = MULTIPLY_ADD(weights[y], in, sums[r - y]);
            }
        }
    }
    /* A row that is narrower than a vector spills into the next, which is written later. */
    int64_t at = row * job->columns + column, end = job->rows * job->columns;
    UNROLLED for (int r = 0; r < SWI_PLANE_TILE_ROWS; r++, at += job->columns) {
        if (at + LANES <= end)
            NAMED(store)((NUMBER *)job->out + at, sums[r]);
        else
            NAMED(store_part)((NUMBER *)job->out + at, (VECTOR[]){sums[r]}, job->columns);
    }
}

/* The last tile in each direction overlaps the one before it, if need be. */
SWI_SPECIALISED void NAMED(sum_plane)(const swi_plane_correlation *job, int height) {
    int64_t last_row = job->rows - SWI_PLANE_TILE_ROWS,
            last_column = swi_max(job->columns - LANES, 0);
    for (int64_t row = 0; row < job->rows; row += SWI_PLANE_TILE_ROWS) {
        for (int64_t column = 0; column < job->columns; column += LANES) {
            int64_t top = swi_min(row, last_row), left = swi_min(column, last_column);
            NAMED(sum_plane_tile)(job, top, left, height);
        }
    }
}

static void NAMED(correlate_plane)(const swi_plane_correlation *shared) {
    const swi_plane_correlation job = *shared;
    if (job.taps[0] == 3)
        NAMED(sum_plane)(&job, 3);
    else if (job.taps[0] == 5)
        NAMED(sum_plane)(&job, 5);
    else
        NAMED(sum_plane)(&job, 7);
}
