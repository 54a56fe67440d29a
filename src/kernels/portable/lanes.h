/* What the reducing kernels share. */
#ifndef SWI_KERNELS_PORTABLE_LANES_H
#define SWI_KERNELS_PORTABLE_LANES_H

#include <string.h>

#include "kernels/kernels.h"

/* These passes of gcc tangle chains of maximums, and put stalls and bulk into loops of one vector.
 * The last two options repeat the command line's, which this pragma resets before gcc 12. */
#ifndef __clang__
#pragma GCC optimize("no-thread-jumps", "no-tree-pre", "no-loop-unroll-and-jam",                   \
                     "no-tree-loop-distribute-patterns", "no-trapping-math", "fp-contract=off")
#endif

enum {
    VECTOR_BYTES = 32, /* it sets the order of additions, so all instruction sets share it */
    STRETCH = 128      /* a power of two that fits a byte */
};

/* A loop to vectorise. If gcc unrolled a short one first, it would vectorise the one around it. */
#ifdef __clang__
#define EACH_LANE(i, count) for (int64_t i = 0; (i) < (count); (i)++)
#else
#define EACH_LANE(i, count) _Pragma("GCC unroll 1") for (int64_t i = 0; (i) < (count); (i)++)
#endif

#define UNROLLED _Pragma("GCC unroll 8")

/* For any real type. */
#define IS_NAN(x) _Generic((x), float : ((x) != (x)), double : ((x) != (x)), default : 0)

#endif
