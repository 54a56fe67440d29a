/* The template of correlation across pixels. Vectors run across the channels, and the last one
 * overlaps the one before it, if need be. */

/* Adds the block of the depth that starts at `top`; the first starts from the bias. The tile is
 * that of correlation_template.h, with places and channels exchanged. */
SWI_SPECIALISED void OF(sum_panel_tile)(const swi_panel_correlation *job, int64_t top,
                                        int64_t place, int places, int vectors) {
    const int64_t last = job->channels - LANES, *offsets = job->offsets;
    const T *weights = (const T *)job->weights + top * job->weight_stride;
    const T *pixels[TILE_CHANNELS];
    V sums[TILE_CHANNELS][TILE_VECTORS], row[TILE_VECTORS];
    UNROLLED for (int p = 0; p < places; p++) {
        const T *start = top == 0 ? job->bias : (T *)job->out + job->targets[place + p];
        pixels[p] = (const T *)job->pixels + job->sources[place + p];
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[p][v] = OF(load)(start + (v == vectors - 1 ? last : v * LANES));
        }
    }
    for (int64_t k = top, bottom = swi_min(top + BLOCK_DEPTH, job->depth); k < bottom; k++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            row[v] = OF(load)(weights + (v == vectors - 1 ? last : v * LANES));
        }
        weights += job->weight_stride;
        UNROLLED for (int p = 0; p < places; p++) {
            V in = SPLAT(pixels[p][offsets[k]]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[p][v] = MULTIPLY_ADD(row[v], in, sums[p][v]);
            }
        }
    }
    UNROLLED for (int p = 0; p < places; p++) {
        T *out = (T *)job->out + job->targets[place + p];
        UNROLLED for (int v = 0; v < vectors; v++) {
            OF(store)(out + (v == vectors - 1 ? last : v * LANES), sums[p][v]);
        }
    }
}

SWI_SPECIALISED void OF(sum_panel)(const swi_panel_correlation *job, int vectors) {
    for (int64_t top = 0; top < job->depth; top += BLOCK_DEPTH) {
        int64_t place = 0;
        for (; place + TILE_CHANNELS <= job->places; place += TILE_CHANNELS)
            OF(sum_panel_tile)(job, top, place, TILE_CHANNELS, vectors);
        for (; place + 2 <= job->places; place += 2)
            OF(sum_panel_tile)(job, top, place, 2, vectors);
        if (place < job->places)
            OF(sum_panel_tile)(job, top, place, 1, vectors);
    }
}

static void OF(correlate_panel)(const swi_panel_correlation *shared) {
    const swi_panel_correlation job = *shared;
    if (job.channels <= LANES)
        OF(sum_panel)(&job, 1);
    else if (job.channels <= 2 * LANES)
        OF(sum_panel)(&job, 2);
    else if (job.channels > (TILE_VECTORS - 1) * LANES)
        OF(sum_panel)(&job, TILE_VECTORS);
    else
        OF(sum_panel)(&job, TILE_VECTORS - 1);
}

/* Adds a row of the window to the sums of several places, which share each weight. */
SWI_SPECIALISED void OF(add_taps)(const swi_pixel_correlation *job, V *sums, int places,
                                  const T *weights, const T *pixels) {
    for (int64_t x = 0; x < job->taps[1]; x++, pixels += job->steps[1]) {
        V weight = OF(load)(weights + x * job->weight_strides[1]);
        UNROLLED for (int p = 0; p < places; p++) {
            sums[p] = MULTIPLY_ADD(weight, OF(load)(pixels + p * job->pixel_stride), sums[p]);
        }
    }
}

/* Does the same for `width` taps as far apart as the places, which then share each pixel too. */
SWI_SPECIALISED void OF(slide_taps)(const swi_pixel_correlation *job, V *sums, int places,
                                    const T *weights, const T *pixels, int width) {
    V row[WIDEST_WINDOW];
    UNROLLED for (int x = 0; x < width; x++) {
        row[x] = OF(load)(weights + x * job->weight_strides[1]);
    }
    UNROLLED for (int p = 0; p < places + width - 1; p++, pixels += job->pixel_stride) {
        V in = OF(load)(pixels);
        UNROLLED for (int x = 0; x < width; x++) {
            if (p >= x && p - x < places)
                sums[p - x] = MULTIPLY_ADD(row[x], in, sums[p - x]);
        }
    }
}

/* Makes `places` pixels of the result. `width` is that of a window that slides, or 0. */
SWI_SPECIALISED void OF(sum_pixels)(const swi_pixel_correlation *job, int64_t place, int places,
                                    int width) {
    for (int64_t next = 0; next < job->channels; next += LANES) {
        int64_t c = swi_min(next, job->channels - LANES);
        V sums[PIXEL_TILE];
        UNROLLED for (int p = 0; p < places; p++) {
            sums[p] = OF(load)((const T *)job->bias + c);
        }
        for (int64_t y = 0; y < job->taps[0]; y++) {
            const T *weights = (const T *)job->weights + y * job->weight_strides[0] + c;
            const T *pixels =
                (const T *)job->pixels + y * job->steps[0] + place * job->pixel_stride + c;
            if (width > 0)
                OF(slide_taps)(job, sums, places, weights, pixels, width);
            else
                OF(add_taps)(job, sums, places, weights, pixels);
        }
        UNROLLED for (int p = 0; p < places; p++) {
            OF(store)((T *)job->out + (place + p) * job->out_stride + c, sums[p]);
        }
    }
}

/* Returns how many places it made. The last tile overlaps the one before it, if need be. */
SWI_SPECIALISED int64_t OF(sum_pixel_tiles)(const swi_pixel_correlation *job, int width) {
    int64_t place = 0;
    for (; job->places >= PIXEL_TILE && place + 4 < job->places; place += PIXEL_TILE)
        OF(sum_pixels)(job, swi_min(place, job->places - PIXEL_TILE), PIXEL_TILE, width);
    return place;
}

static void OF(correlate_pixels)(const swi_pixel_correlation *shared) {
    const swi_pixel_correlation job = *shared;
    int64_t width = job.steps[1] == job.pixel_stride ? job.taps[1] : 0;
    int64_t place = width == 3   ? OF(sum_pixel_tiles)(&job, 3)
                    : width == 5 ? OF(sum_pixel_tiles)(&job, 5)
                    : width == 7 ? OF(sum_pixel_tiles)(&job, 7)
                                 : OF(sum_pixel_tiles)(&job, 0);
    for (; job.places >= 4 && place + 1 < job.places; place += 4)
        OF(sum_pixels)(&job, swi_min(place, job.places - 4), 4, 0);
    for (; place < job.places; place++)
        OF(sum_pixels)(&job, place, 1, 0);
}
