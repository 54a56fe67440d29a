/* The template of correlation across planes. A tile of a few channels by a few vectors of places
 * stays in registers for one block of the depth, which is short enough for its planes and weights
 * to stay in the cache from tile to tile. Weights are read one at a time, so they need no
 * packing. */

/* The last vector of a row may be cut short. */
SWI_OUT_OF_LINE V OF(load_tail)(const T *from, int64_t count) {
    V vector = {0};
    memcpy(&vector, from, (size_t)count * sizeof *from);
    return vector;
}

SWI_OUT_OF_LINE void OF(store_tail)(T *to, const V *vector, int64_t count) {
    memcpy(to, vector, (size_t)count * sizeof *to);
}

/* Adds the block of the depth that starts at `top`. The first block starts from the bias. */
SWI_SPECIALISED void OF(sum_tile)(const swi_correlation *job, int64_t top, int64_t channel,
                                  int channels, int64_t place, int vectors) {
    const int64_t depth = job->depth, stride = job->out_stride, *offsets = job->offsets;
    const int64_t last = (vectors - 1) * LANES, left = job->places - place - last;
    const T *weights = (const T *)job->weights + channel * depth;
    const T *planes = (const T *)job->planes + place;
    T *out = (T *)job->out + channel * stride + place;
    V sums[TILE_CHANNELS][TILE_VECTORS], in[TILE_VECTORS], ends[TILE_CHANNELS] = {{0}};
    for (int c = 0; c < channels && top > 0 && left < LANES; c++)
        ends[c] = OF(load_tail)(out + c * stride + last, left);
    UNROLLED for (int c = 0; c < channels; c++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[c][v] = top == 0 ? SPLAT(((const T *)job->bias)[channel + c])
                         : v == vectors - 1 && left < LANES
                             ? ends[c]
                             : OF(load)(out + c * stride + v * LANES);
        }
    }
    for (int64_t k = top, bottom = swi_min(top + BLOCK_DEPTH, depth); k < bottom; k++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            in[v] = OF(load)(planes + offsets[k] + v * LANES);
        }
        UNROLLED for (int c = 0; c < channels; c++) {
            V weight = SPLAT(weights[c * depth + k]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[c][v] = MULTIPLY_ADD(weight, in[v], sums[c][v]);
            }
        }
    }
    UNROLLED for (int c = 0; c < channels; c++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (v == vectors - 1 && left < LANES)
                ends[c] = sums[c][v];
            else
                OF(store)(out + c * stride + v * LANES, sums[c][v]);
        }
    }
    for (int c = 0; c < channels && left < LANES; c++)
        OF(store_tail)(out + c * stride + last, &ends[c], left);
}

SWI_SPECIALISED void OF(sum_tiles)(const swi_correlation *job, int64_t top, int64_t place,
                                   int vectors) {
    int64_t channel = 0;
    for (; channel + TILE_CHANNELS <= job->channels; channel += TILE_CHANNELS)
        OF(sum_tile)(job, top, channel, TILE_CHANNELS, place, vectors);
    for (; channel + 2 <= job->channels; channel += 2)
        OF(sum_tile)(job, top, channel, 2, place, vectors);
    if (channel < job->channels)
        OF(sum_tile)(job, top, channel, 1, place, vectors);
}

static void OF(correlate)(const swi_correlation *shared) {
    const swi_correlation job = *shared;
    for (int64_t top = 0; top < job.depth; top += BLOCK_DEPTH)
        for (int64_t place = 0, vectors; place < job.places; place += vectors * LANES) {
            int64_t left = swi_divide_up(job.places - place, LANES);
            /* A tile of one vector has too few sums to keep the multipliers busy. */
            vectors = left == TILE_VECTORS + 1 ? TILE_VECTORS - 1 : swi_min(left, TILE_VECTORS);
            if (vectors == 1)
                OF(sum_tiles)(&job, top, place, 1);
            else if (vectors == 2)
                OF(sum_tiles)(&job, top, place, 2);
            else if (vectors < TILE_VECTORS)
                OF(sum_tiles)(&job, top, place, TILE_VECTORS - 1);
            else
                OF(sum_tiles)(&job, top, place, TILE_VECTORS);
        }
}
