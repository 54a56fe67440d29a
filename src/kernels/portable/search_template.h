/* The template of ARGMAX and ARGMIN, which fold_template.h includes. */

/* NaN beats every number, and nothing beats NaN. */
SWI_SPECIALISED bool OF(beats)(swi_fold fold, T x, T best) {
    bool is_no_better = fold == SWI_FOLD_ARGMAX ? x <= best : x >= best;
    return !is_no_better & !IS_NAN(best);
}

SWI_SPECIALISED void OF(nominate)(swi_candidate *candidate, T value, const swi_block *block,
                                  int64_t n) {
    memcpy(candidate->value, &value, sizeof value);
    candidate->index = block->first + n * block->index_step;
}

/* Returns the first place of the extreme or of NaN, or STRETCH or more if there is neither. A
 * stretch is searched to its end, which costs less than one mispredicted branch. */
SWI_SPECIALISED int64_t OF(find_in_stretch)(const T *run, int64_t length, T extreme) {
    COUNTER first = STRETCH, place = 0;
    EACH_LANE (i, length) {
        COUNTER miss = ((run[i] == extreme) | IS_NAN(run[i])) ? 0 : STRETCH;
        COUNTER found = place++ | miss;
        first = found < first ? found : first;
    }
    return (int64_t)first;
}

SWI_OUT_OF_LINE int64_t OF(find)(const T *run, int64_t count, T extreme) {
    for (int64_t n = 0; n < count; n += STRETCH) {
        int64_t first = OF(find_in_stretch)(run + n, swi_min(count - n, STRETCH), extreme);
        if (first < STRETCH)
            return n + first;
    }
    return 0; /* Another thread has changed the run. */
}

/* A run is cut into parts of four vectors, the last of which goes back over the one before. Each
 * lane keeps its extreme, and the number of the first part that had it. */
SWI_SPECIALISED void OF(track_parts)(swi_fold fold, T *restrict extremes, COUNTER *restrict numbers,
                                     const T *run, int64_t count) {
    T bests[LANES_OF(T)];
    COUNTER parts[LANES_OF(T)], part = 0;
    EACH_LANE (i, LANES_OF(T)) {
        bests[i] = run[i];
        parts[i] = 0;
    }
    for (int64_t n = 0; n < count; n += 4 * LANES_OF(T), part++) {
        const char *lines = (const char *)(run + swi_min(n, count - 4 * LANES_OF(T)));
        prefetch_lines(lines, 4 * VECTOR_BYTES);
        EACH_LANE (i, LANES_OF(T)) {
            T x = OF(four)(EXTREME_OF(fold), lines, VECTOR_BYTES, i);
            parts[i] = OF(beats)(fold, x, bests[i]) ? part : parts[i];
            bests[i] = OF(join)(EXTREME_OF(fold), bests[i], x);
        }
    }
    EACH_LANE (i, LANES_OF(T)) {
        extremes[i] = bests[i];
        numbers[i] = parts[i];
    }
}

/* Returns where the first part that has the run's extreme starts. */
SWI_SPECIALISED int64_t OF(first_part)(const T *extremes, const COUNTER *numbers, T extreme,
                                       int64_t count) {
    COUNTER first = MOST_PARTS(T);
    EACH_LANE (i, LANES_OF(T)) {
        COUNTER miss = ((extremes[i] == extreme) | IS_NAN(extremes[i])) ? 0 : MOST_PARTS(T);
        COUNTER number = numbers[i] | miss;
        first = number < first ? number : first;
    }
    return swi_min((int64_t)first * 4 * LANES_OF(T), count - 4 * LANES_OF(T));
}

/* Finding the extreme and then looking for it, in the one part that has it, is quicker than
 * carrying every index. */
SWI_SPECIALISED void OF(search_along)(swi_fold fold, swi_fold_kernel *find_extremes,
                                      swi_candidate *restrict found, const swi_block *block) {
    T lanes[RUN_BATCH][LANES_OF(T)], extremes[RUN_BATCH];
    COUNTER numbers[RUN_BATCH][LANES_OF(T)];
    int64_t depth = block->depth, step = block->step, length = swi_min(depth, 4 * LANES_OF(T));
    for (int64_t first = 0; first < block->width; first += RUN_BATCH) {
        swi_block batch = {.data = block->data + first * step,
                           .width = swi_min(RUN_BATCH, block->width - first),
                           .depth = depth,
                           .step = step};
        for (int64_t i = 0; depth > length && i < batch.width; i++) {
            const T *run = (const T *)(batch.data + i * step);
            OF(track_parts)(fold, lanes[i], numbers[i], run, depth);
        }
        swi_block tracked = {.data = (const char *)lanes,
                             .width = batch.width,
                             .depth = LANES_OF(T),
                             .step = VECTOR_BYTES};
        find_extremes(extremes, depth > length ? &tracked : &batch);
        for (int64_t i = 0; i < batch.width; i++) {
            const T *run = (const T *)(batch.data + i * step);
            int64_t n =
                depth > length ? OF(first_part)(lanes[i], numbers[i], extremes[i], depth) : 0;
            n += OF(find)(run + n, length, extremes[i]);
            OF(nominate)(&found[first + i], run[n], block, n);
        }
    }
}

/* Updates the best elements so far with `count` lines, from line n on. */
SWI_SPECIALISED void OF(challenge)(swi_fold fold, T *restrict bests, COUNTER *restrict places,
                                   const swi_block *block, int64_t n, int count) {
    const char *lines = block->data + n * block->step;
    int64_t width = block->width, step = block->step;
    EACH_LANE (i, width) {
        T best = bests[i];
        COUNTER place = places[i];
        UNROLLED
        for (int k = 0; k < count; k++) {
            T x = ((const T *)(lines + k * step))[i];
            bool wins = OF(beats)(fold, x, best);
            best = wins ? x : best;
            place = wins ? (COUNTER)(n + k) : place;
        }
        bests[i] = best;
        places[i] = place;
    }
}

SWI_SPECIALISED void OF(search_across)(swi_fold fold, swi_candidate *restrict found,
                                       const swi_block *block) {
    T bests[SWI_MAX_PARTIALS_BYTES / sizeof *found];
    COUNTER places[SWI_MAX_PARTIALS_BYTES / sizeof *found];
    memcpy(bests, block->data, (size_t)block->width * sizeof *bests);
    memset(places, 0, (size_t)block->width * sizeof *places);
    int64_t n = 1;
    for (; n + 4 <= block->depth; n += 4)
        OF(challenge)(fold, bests, places, block, n, 4);
    for (; n < block->depth; n++)
        OF(challenge)(fold, bests, places, block, n, 1);
    for (int64_t i = 0; i < block->width; i++)
        OF(nominate)(&found[i], bests[i], block, (int64_t)places[i]);
}

SWI_SPECIALISED void OF(search_merge)(swi_fold fold, swi_candidate *restrict found,
                                      const swi_candidate *restrict others, int64_t width) {
    for (int64_t i = 0; i < width; i++) {
        T best, x;
        memcpy(&best, found[i].value, sizeof best);
        memcpy(&x, others[i].value, sizeof x);
        bool is_earlier = others[i].index < found[i].index;
        bool is_better = OF(beats)(fold, x, best), is_worse = OF(beats)(fold, best, x);
        bool wins = is_better | (is_earlier & !is_worse);
        memmove(&found[i], wins ? &others[i] : &found[i], sizeof *found);
    }
}
