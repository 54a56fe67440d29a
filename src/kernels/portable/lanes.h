/* What the reducing kernels share. */
#ifndef SWI_KERNELS_PORTABLE_LANES_H
#define SWI_KERNELS_PORTABLE_LANES_H

#include <string.h>

#include "kernels/kernels.h"

/* This sets the order of additions, so it is the same for every instruction set. */
enum {
    VECTOR_BYTES = 32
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
