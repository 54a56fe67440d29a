/* Loops on pointers and counts, in one table for each instruction set. Strides and offsets count
 * bytes. A kernel's input and output must not overlap. It writes only its output's items, and reads
 * nothing before the lowest item of its input or after the highest. */
#ifndef SWI_KERNELS_KERNELS_H
#define SWI_KERNELS_KERNELS_H

#include "base/dtype.h"

/* For a function whose callers pass constants that the compiler must fold. */
#define SWI_SPECIALISED static inline __attribute__((always_inline))

typedef void swi_conversion(void *restrict to, const void *restrict from, int64_t count);

typedef struct swi_kernels {
    const char *name;

    /* [to][from], on adjacent and aligned elements; NULL for a pair with no direct loop. */
    swi_conversion *convert[SWI_DTYPE_COUNT][SWI_DTYPE_COUNT];
} swi_kernels;

/* The table in use. */
const swi_kernels *swi_active_kernels(void);

/* The tables that this CPU runs, from the portable one at 0 to the best; then NULL. */
const swi_kernels *swi_kernels_at(int index);

/* Puts one of those tables in use, so that tests can run each. No operation may be running. */
void swi_activate_kernels(const swi_kernels *kernels);

#endif
