/* The template of the folds whose partial result is an element. Besides T and DTYPE, it takes:
 *
 *     COUNTER    an integer type as wide as T, if there is one, so that the two share lanes
 *     WRAPPING   the type to add and multiply in, if that is not T
 *     UNORDERED  which is defined if T is complex */

#ifndef WRAPPING
#define WRAPPING T
#endif

SWI_SPECIALISED T OF(join)(swi_fold fold, T a, T b) {
#ifndef UNORDERED
    if (IS_EXTREME(fold)) {
        T extreme = (fold == SWI_FOLD_MAX ? a > b : a < b) ? a : b;
        return IS_NAN(a) ? a : extreme;
    }
#endif
    return (T)(fold == SWI_FOLD_PRODUCT ? (WRAPPING)a * (WRAPPING)b : (WRAPPING)a + (WRAPPING)b);
}

SWI_SPECIALISED T OF(term)(swi_fold fold, const char *line, int64_t i) {
    T x = ((const T *)line)[i];
    return fold == SWI_FOLD_SQUARES ? OF(join)(SWI_FOLD_PRODUCT, x, x) : x;
}

SWI_SPECIALISED T OF(two)(swi_fold fold, const char *line, int64_t step, int64_t i) {
    return OF(join)(fold, OF(term)(fold, line, i), OF(term)(fold, line + step, i));
}

SWI_SPECIALISED T OF(four)(swi_fold fold, const char *line, int64_t step, int64_t i) {
    return OF(join)(fold, OF(two)(fold, line, step, i), OF(two)(fold, line + 2 * step, step, i));
}

SWI_SPECIALISED T OF(eight)(swi_fold fold, const char *line, int64_t step, int64_t i) {
    return OF(join)(fold, OF(four)(fold, line, step, i), OF(four)(fold, line + 4 * step, step, i));
}

/* Returns a value that changes nothing when it is joined to a result that includes element i. */
SWI_SPECIALISED T OF(neutral)(swi_fold fold, const char *line, int64_t i) {
    if (IS_EXTREME(fold))
        return ((const T *)line)[i];
    return fold == SWI_FOLD_PRODUCT ? 1 : 0;
}

SWI_SPECIALISED void OF(fold_lines)(swi_fold fold, T *restrict totals, const char *data,
                                    int64_t width, int64_t depth, int64_t step) {
    EACH_LANE (i, width)
        totals[i] = OF(neutral)(fold, data, i);
    for (int64_t n = 0; n < depth / 8; n++) {
        if (__builtin_constant_p(step))
            prefetch_lines(data + 8 * n * step, (int)(8 * step));
        EACH_LANE (i, width)
            totals[i] = OF(join)(fold, totals[i], OF(eight)(fold, data + 8 * n * step, step, i));
    }
    NOT_UNROLLED
    for (int64_t left = depth % 8; left > 0; left--)
        EACH_LANE (i, width)
            totals[i] = OF(join)(fold, totals[i], OF(term)(fold, data + (depth - left) * step, i));
}

SWI_SPECIALISED void OF(join_pairs)(swi_fold fold, T *restrict to, const T *restrict from,
                                    int64_t count) {
    EACH_LANE (i, count)
        to[i] = OF(join)(fold, from[2 * i], from[2 * i + 1]);
}

/* Folds a run of at least `lanes` elements as lines of that many. The last line goes back over the
 * one before, to end where the run does, and leaves out what it meets again if that would matter.
 */
SWI_SPECIALISED void OF(fold_to_lanes)(swi_fold fold, T *restrict to, const char *run,
                                       int64_t count, int lanes) {
    T totals[WIDEST_VECTOR / sizeof(T)], more[WIDEST_VECTOR / sizeof(T)];
    int64_t lines = count / lanes, step = lanes * (int64_t)sizeof(T);
    int64_t chained = IS_EXTREME(fold) ? lines : swi_min(lines, CHAINED_LINES);
    OF(fold_lines)(fold, totals, run, lanes, chained, step);
    for (int64_t n = chained; n < lines; n += chained) {
        chained = swi_min(lines - n, CHAINED_LINES);
        OF(fold_lines)(fold, more, run + n * step, lanes, chained, step);
        EACH_LANE (i, lanes)
            totals[i] = OF(join)(fold, totals[i], more[i]);
    }
    const char *last = run + (count - lanes) * (int64_t)sizeof(T);
    COUNTER repeats = (COUNTER)(lanes - count % lanes), lane = 0;
    EACH_LANE (i, lanes) {
        T joined = OF(join)(fold, totals[i], OF(term)(fold, last, i));
        to[i] = (IS_EXTREME(fold) | (lane++ >= repeats)) ? joined : totals[i];
    }
}

/* Folding one vector across its lanes is slow. So the vectors of a batch of runs are laid end to
 * end, and neighbours are joined, a whole vector of pairs at a time, until each run has one left.
 */
SWI_SPECIALISED void OF(fold_runs)(swi_fold fold, T *restrict totals, swi_block block, int lanes) {
    T buffers[2][RUN_BATCH * WIDEST_VECTOR / sizeof(T)];
    for (int64_t first = 0; first < block.width; first += RUN_BATCH) {
        int64_t runs = swi_min(RUN_BATCH, block.width - first);
        for (int64_t i = 0; i < runs; i++) {
            const char *run = block.data + (first + i) * block.step;
            OF(fold_to_lanes)(fold, buffers[0] + i * lanes, run, block.depth, lanes);
        }
        NOT_UNROLLED
        for (int left = lanes / 2, turn = 0; left > 0; left /= 2, turn ^= 1) {
            T *to = left == 1 ? totals + first : buffers[turn ^ 1];
            OF(join_pairs)(fold, to, buffers[turn], runs * left);
        }
    }
}

SWI_SPECIALISED void OF(fold_short_runs)(swi_fold fold, T *restrict totals, swi_block block) {
    for (int64_t i = 0; i < block.width; i++) {
        const char *run = block.data + i * block.step;
        T total = OF(neutral)(fold, run, 0);
        for (int64_t n = 0; n < block.depth && n < SHORTEST_VECTOR_RUN(fold, T); n++)
            total = OF(join)(fold, total, OF(term)(fold, run, n));
        totals[i] = total;
    }
}

SWI_SPECIALISED void OF(fold_along)(swi_fold fold, T *restrict totals, const swi_block *block) {
    int lanes = (IS_EXTREME(fold) ? VECTOR_BYTES : SUM_BYTES) / (int)sizeof(T);
    if (block->depth < SHORTEST_VECTOR_RUN(fold, T))
        OF(fold_short_runs)(fold, totals, *block);
    else if (block->depth < lanes && IS_EXTREME(fold))
        OF(fold_runs)(fold, totals, *block, FEWEST_LANES(T));
    else
        OF(fold_runs)(fold, totals, *block, lanes);
}

SWI_SPECIALISED void OF(fold_across)(swi_fold fold, T *restrict totals, const swi_block *block) {
    OF(fold_lines)(fold, totals, block->data, block->width, block->depth, block->step);
}

SWI_SPECIALISED void OF(fold_merge)(swi_fold fold, T *restrict totals, const T *restrict others,
                                    int64_t width) {
    EACH_LANE (i, width)
        totals[i] = OF(join)(fold, totals[i], others[i]);
}

#ifndef UNORDERED
#include "kernels/portable/search_template.h"
#endif

#undef T
#undef COUNTER
#undef DTYPE
#undef WRAPPING
#undef UNORDERED
