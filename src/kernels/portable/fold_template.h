/* The folds whose partial result is an element, for one type. Define before including:
 *   T         the element type
 *   NAMED(x)  the name x with a suffix for the type
 *   WRAPPING  the type to add and multiply in, if it is not T
 *   UNORDERED if T is complex */

#ifndef WRAPPING
#define WRAPPING T
#endif

SWI_SPECIALISED T NAMED(join)(swi_fold fold, T a, T b) {
#ifndef UNORDERED
    if (fold == SWI_FOLD_MAX || fold == SWI_FOLD_MIN) {
        T extreme = (fold == SWI_FOLD_MAX ? a > b : a < b) ? a : b;
        return IS_NAN(a) ? a : extreme;
    }
#endif
    return (T)(fold == SWI_FOLD_PRODUCT ? (WRAPPING)a * (WRAPPING)b : (WRAPPING)a + (WRAPPING)b);
}

SWI_SPECIALISED T NAMED(term)(swi_fold fold, const char *line, int64_t i) {
    T x = ((const T *)line)[i];
    return fold == SWI_FOLD_SQUARES ? NAMED(join)(SWI_FOLD_PRODUCT, x, x) : x;
}

SWI_SPECIALISED T NAMED(two)(swi_fold fold, const char *line, int64_t step, int64_t i) {
    return NAMED(join)(fold, NAMED(term)(fold, line, i), NAMED(term)(fold, line + step, i));
}

SWI_SPECIALISED T NAMED(four)(swi_fold fold, const char *line, int64_t step, int64_t i) {
    return NAMED(join)(fold, NAMED(two)(fold, line, step, i),
                       NAMED(two)(fold, line + 2 * step, step, i));
}

SWI_SPECIALISED T NAMED(eight)(swi_fold fold, const char *line, int64_t step, int64_t i) {
    return NAMED(join)(fold, NAMED(four)(fold, line, step, i),
                       NAMED(four)(fold, line + 4 * step, step, i));
}

/* A value that changes nothing when it is joined to a result that includes element i. */
SWI_SPECIALISED T NAMED(neutral)(swi_fold fold, const char *line, int64_t i) {
    if (fold == SWI_FOLD_MAX || fold == SWI_FOLD_MIN)
        return ((const T *)line)[i];
    return fold == SWI_FOLD_PRODUCT;
}

SWI_SPECIALISED void NAMED(fold_lines)(swi_fold fold, T *restrict totals, const char *data,
                                       int64_t width, int64_t depth, int64_t step) {
    EACH_LANE (i, width)
        totals[i] = NAMED(neutral)(fold, data, i);
    int64_t n = 0;
    for (; n + 8 <= depth; n += 8)
        EACH_LANE (i, width)
            totals[i] = NAMED(join)(fold, totals[i], NAMED(eight)(fold, data + n * step, step, i));
    for (; n < depth; n++)
        EACH_LANE (i, width)
            totals[i] = NAMED(join)(fold, totals[i], NAMED(term)(fold, data + n * step, i));
}

/* A run is folded as lines of one vector each, and then the vector is folded in halves. */
SWI_SPECIALISED T NAMED(fold_run)(swi_fold fold, const char *run, int64_t count) {
    enum {
        LANES = VECTOR_BYTES / sizeof(T)
    };
    T total = NAMED(neutral)(fold, run, 0);
    if (count >= LANES) {
        T lanes[LANES];
        NAMED(fold_lines)(fold, lanes, run, LANES, count / LANES, VECTOR_BYTES);
        UNROLLED
        for (int half = LANES / 2; half > 0; half /= 2)
            for (int i = 0; i < half; i++)
                lanes[i] = NAMED(join)(fold, lanes[i], lanes[i + half]);
        total = lanes[0];
    }
    EACH_LANE (i, count % LANES)
        total = NAMED(join)(fold, total, NAMED(term)(fold, run, count - count % LANES + i));
    return total;
}

SWI_SPECIALISED void NAMED(fold_along)(swi_fold fold, T *restrict totals, const swi_block *block) {
    for (int64_t i = 0; i < block->width; i++)
        totals[i] = NAMED(fold_run)(fold, block->data + i * block->step, block->depth);
}

SWI_SPECIALISED void NAMED(fold_across)(swi_fold fold, T *restrict totals, const swi_block *block) {
    NAMED(fold_lines)(fold, totals, block->data, block->width, block->depth, block->step);
}

SWI_SPECIALISED void NAMED(fold_merge)(swi_fold fold, T *restrict totals, const T *restrict others,
                                       int64_t width) {
    EACH_LANE (i, width)
        totals[i] = NAMED(join)(fold, totals[i], others[i]);
}

#ifndef UNORDERED
#include "kernels/portable/search_template.h"
#endif

#undef T
#undef NAMED
#undef WRAPPING
#undef UNORDERED
