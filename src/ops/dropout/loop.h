/* Zeroing elements at random. */
#ifndef SWI_OPS_DROPOUT_LOOP_H
#define SWI_OPS_DROPOUT_LOOP_H

#include <stridewise/dtype.h>

typedef struct swi_dropout {
    double chance;   /* It is from 0 to 1. */
    uint64_t origin; /* A stream with a draw for each element starts here. */
} swi_dropout;

/* Multiplies each of `count` adjacent floats by 0 with that chance, and else by 1 / (1 - chance).
 * They take the draws from number `first` on. */
void swi_drop_out(swi_dropout dropout, uint64_t first, char *data, sw_dtype dtype, int64_t count);

#endif
