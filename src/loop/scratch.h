/* Working memory for a layer's loop. */
#ifndef SWI_LOOP_SCRATCH_H
#define SWI_LOOP_SCRATCH_H

#include "loop/copy/copy.h"

enum {
    SWI_SCRATCH_BLOCKS = 16
};

/* Blocks that are freed together. It remembers running out of memory, so callers check once, before
 * they use any. Start from {0}. */
typedef struct swi_scratch {
    bool failed;
    int count;
    void *blocks[SWI_SCRATCH_BLOCKS];
    size_t sizes[SWI_SCRATCH_BLOCKS];
} swi_scratch;

/* Room for rows x columns elements, or NULL if that is none or cannot be had. */
char *swi_scratch_take(swi_scratch *scratch, int64_t rows, int64_t columns, sw_dtype dtype);

/* The elements as row-major `dtype`: where they lie if they are so already, and else in a copy. */
char *swi_scratch_rows(swi_scratch *scratch, sw_dims shape, swi_operand from, sw_dtype dtype);

/* Returns whether all the memory was had. */
bool swi_scratch_free(swi_scratch *scratch);

/* Whether the elements, of which there are some, are adjacent and in row-major order. */
bool swi_is_row_major(sw_dims shape, const int64_t *strides);

/* A matrix, as an operand that lasts as long as the enclosing block. */
#define SWI_MATRIX(data, dtype, row_stride, column_stride)                                         \
    ((swi_operand){(char *)(data), dtype, (const int64_t[]){row_stride, column_stride}})

#endif
