/* The template of correlation within one plane. A tile is one vector wide and several rows tall, so
 * a vector that is loaded serves every row of the window. */

/* Returns all ones in the lanes that lie in a row of `width`, for a vector that starts at
 * `column`. */
static inline OF(bits) OF(lanes_inside)(int64_t column, int64_t width) {
    return (OF(bits))(OF(lane_numbers)() + (BITS)column < (BITS)width);
}

SWI_SPECIALISED void OF(sum_plane_tile)(const swi_plane_correlation *job, int64_t row,
                                        int64_t column, int height) {
    V sums[SWI_PLANE_TILE_ROWS], weights[WIDEST_WINDOW];
    UNROLLED for (int r = 0; r < SWI_PLANE_TILE_ROWS; r++) {
        sums[r] = SPLAT(*(const T *)job->bias);
    }
    for (int64_t x = 0; x < job->taps[1]; x++) {
        int64_t start = column + x * job->dilation - job->before;
        const T *from = (const T *)job->plane + row * job->width + start;
        const T *first = (const T *)job->weights + x * job->weight_strides[1];
        OF(bits) inside = OF(lanes_inside)(start, job->width);
        UNROLLED for (int y = 0; y < height; y++) {
            weights[y] = SPLAT(first[y * job->weight_strides[0]]);
        }
        UNROLLED for (int r = 0; r < SWI_PLANE_TILE_ROWS + height - 1; r++) {
            V in = (V)((OF(bits))OF(load)(from) & inside);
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
            OF(store)((T *)job->out + at, sums[r]);
        else
            OF(store_tail)((T *)job->out + at, (V[]){sums[r]}, job->columns);
    }
}

/* The last tile in each direction overlaps the one before it, if need be. */
SWI_SPECIALISED void OF(sum_plane)(const swi_plane_correlation *job, int height) {
    int64_t last_row = job->rows - SWI_PLANE_TILE_ROWS,
            last_column = swi_max(job->columns - LANES, 0);
    for (int64_t row = 0; row < job->rows; row += SWI_PLANE_TILE_ROWS) {
        for (int64_t column = 0; column < job->columns; column += LANES) {
            int64_t top = swi_min(row, last_row), left = swi_min(column, last_column);
            OF(sum_plane_tile)(job, top, left, height);
        }
    }
}

static void OF(correlate_plane)(const swi_plane_correlation *shared) {
    const swi_plane_correlation job = *shared;
    if (job.taps[0] == 3)
        OF(sum_plane)(&job, 3);
    else if (job.taps[0] == 5)
        OF(sum_plane)(&job, 5);
    else
        OF(sum_plane)(&job, 7);
}
