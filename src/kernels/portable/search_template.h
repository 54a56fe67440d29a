/* ARGMAX and ARGMIN for one type: a part of fold_template.h. Define also
 *   COUNTER   an integer type as wide as T, so that the two share a vector's lanes */

/* NaN beats every number, and nothing beats NaN. */
SWI_SPECIALISED bool NAMED(beats)(swi_fold fold, T x, T best) {
    bool is_no_better = fold == SWI_FOLD_ARGMAX ? x <= best : x >= best;
    return !is_no_better & !IS_NAN(best);
}

SWI_SPECIALISED void NAMED(nominate)(swi_candidate *candidate, T value, const swi_block *block,
                                     int64_t n) {
    memcpy(candidate->value, &value, sizeof value);
    candidate->index = block->first + n * block->index_step;
}

/* The first place of the run's extreme, which is NaN if any element is. A stretch is searched to
 * its end, which costs less than one mispredicted branch. */
static inline int64_t NAMED(find)(const T *run, int64_t count, T extreme) {
    for (int64_t n = 0; n < count; n += STRETCH) {
        COUNTER first = STRETCH, place = 0;
        int64_t length = count - n < STRETCH ? count - n : STRETCH;
        EACH_LANE (i, length) {
            COUNTER miss = ((run[n + i] == extreme) | IS_NAN(run[n + i])) ? 0 : STRETCH;
            COUNTER found = place++ | miss;
            first = found < first ? found : first;
        }
        if (first < STRETCH)
            return n + first;
    }
    return 0; /* another thread has changed the run */
}

/* Finding the extreme and then looking for it, in the cache, is quicker than carrying indices. */
SWI_SPECIALISED void NAMED(search_along)(swi_fold fold, swi_candidate *restrict found,
                                         const swi_block *block) {
    for (int64_t i = 0; i < block->width; i++) {
        const T *run = (const T *)(block->data + i * block->step);
        T extreme = NAMED(fold_run)(fold == SWI_FOLD_ARGMAX ? SWI_FOLD_MAX : SWI_FOLD_MIN,
                                    (const char *)run, block->depth);
        int64_t n = NAMED(find)(run, block->depth, extreme);
        NAMED(nominate)(&found[i], run[n], block, n);
    }
}

/* Lets `count` lines, from line n on, challenge the best so far. */
SWI_SPECIALISED void NAMED(challenge)(swi_fold fold, T *restrict bests, COUNTER *restrict places,
                                      const swi_block *block, int64_t n, int count) {
    const char *lines = block->data + n * block->step;
    int64_t width = block->width, step = block->step;
    EACH_LANE (i, width) {
        T best = bests[i];
        COUNTER place = places[i];
        UNROLLED
        for (int k = 0; k < count; k++) {
            T x = ((const T *)(lines + k * step))[i];
            bool wins = NAMED(beats)(fold, x, best);
            best = wins ? x : best;
            place = wins ? (COUNTER)(n + k) : place;
        }
        bests[i] = best;
        places[i] = place;
    }
}

SWI_SPECIALISED void NAMED(search_across)(swi_fold fold, swi_candidate *restrict found,
                                          const swi_block *block) {
    T bests[SWI_MAX_PARTIALS_BYTES / sizeof *found];
    COUNTER places[SWI_MAX_PARTIALS_BYTES / sizeof *found];
    memcpy(bests, block->data, (size_t)block->width * sizeof *bests);
    memset(places, 0, (size_t)block->width * sizeof *places);
    int64_t n = 0;
    for (; n + 4 <= block->depth; n += 4)
        NAMED(challenge)(fold, bests, places, block, n, 4);
    for (; n < block->depth; n++)
        NAMED(challenge)(fold, bests, places, block, n, 1);
    for (int64_t i = 0; i < block->width; i++)
        NAMED(nominate)(&found[i], bests[i], block, (int64_t)places[i]);
}

SWI_SPECIALISED void NAMED(search_merge)(swi_fold fold, swi_candidate *restrict found,
                                         const swi_candidate *restrict others, int64_t width) {
    for (int64_t i = 0; i < width; i++) {
        T best, x;
        memcpy(&best, found[i].value, sizeof best);
        memcpy(&x, others[i].value, sizeof x);
        bool is_earlier = others[i].index < found[i].index;
        bool is_better = NAMED(beats)(fold, x, best), is_worse = NAMED(beats)(fold, best, x);
        bool wins = is_better | (is_earlier & !is_worse);
        memmove(&found[i], wins ? &others[i] : &found[i], sizeof *found);
    }
}

#undef COUNTER
