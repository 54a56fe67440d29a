/* What the reducing kernels share. */
#ifndef SWI_KERNELS_PORTABLE_REDUCER_LOOPS_H
#define SWI_KERNELS_PORTABLE_REDUCER_LOOPS_H

#include <string.h>

#include "base/checked.h"
#include "base/cpu.h"
#include "kernels/kernels.h"

/* These passes of gcc tangle chains of maximums, and put stalls and bulk into loops of one vector.
 * The last two options repeat the command line's, which this pragma resets before gcc 12. */
#ifndef __clang__
#pragma GCC optimize("no-thread-jumps", "no-tree-pre", "no-loop-unroll-and-jam",                   \
                     "no-tree-loop-distribute-patterns", "no-trapping-math", "fp-contract=off")
#endif

/* The width of the registers, which an instruction set may define before it includes this. */
#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif

enum {
    WIDEST_VECTOR = 64,
    SUM_BYTES = 32,      /* This sets the order of additions, so all instruction sets share it. */
    CHAINED_LINES = 128, /* At most so many lines are added in a chain, since errors pile up. */
    RUN_BATCH = 32,
    LOOKAHEAD = 4096,
    STRETCH = 128 /* A search takes so many elements at once: a power of two that fits a byte. */
};

/* This is a power of two that fits T's counter, and exceeds the number of parts in a search. */
#define MOST_PARTS(T) (SWI_MAX_SEARCH_LENGTH / (4 * LANES_OF(T)))
#define LANES_OF(T) (VECTOR_BYTES / (int64_t)sizeof(T))
#define FEWEST_LANES(T) ((int)swi_max(2, 16 / sizeof(T)))
#define SHORTEST_VECTOR_RUN(fold, T) (IS_EXTREME(fold) ? FEWEST_LANES(T) : 12)

/* This loop is to be vectorised. If gcc unrolled a short one first, it would vectorise the one
 * around it. */
#ifdef __clang__
#define EACH_LANE(i, count) for (int64_t i = 0; (i) < (count); (i)++)
#else
#define EACH_LANE(i, count) _Pragma("GCC unroll 1") for (int64_t i = 0; (i) < (count); (i)++)
#endif

#define UNROLLED _Pragma("GCC unroll 8")
#define NOT_UNROLLED _Pragma("GCC unroll 1")

#define IS_EXTREME(fold) ((fold) == SWI_FOLD_MAX || (fold) == SWI_FOLD_MIN)

#define EXTREME_OF(search) ((search) == SWI_FOLD_ARGMAX ? SWI_FOLD_MAX : SWI_FOLD_MIN)

/* This works for integers too. */
#define IS_NAN(x) _Generic((x), float : ((x) != (x)), double : ((x) != (x)), default : 0)

SWI_SPECIALISED void prefetch_lines(const char *start, int nbytes) {
    UNROLLED
    for (int offset = 0; offset < nbytes; offset += SWI_CACHE_LINE)
        swi_prefetch(start, LOOKAHEAD + offset);
}

#endif
