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

/* Returns room for rows x columns elements, or NULL if that is none or cannot be had. */
char *swi_scratch_take(swi_scratch *scratch, int64_t rows, int64_t columns, sw_dtype dtype);

/* Returns the elements as row-major `dtype`: where they lie if they are so already, and else in a
 * copy. */
char *swi_scratch_rows(swi_scratch *scratch, sw_dims shape, swi_operand from, sw_dtype dtype);

/* Frees every block, and returns false if memory ran out at any time. */
bool swi_scratch_free(swi_scratch *scratch);

/* Says whether the elements, of which there are some, are adjacent and in row-major order. */
bool swi_is_row_major(sw_dims shape, const int64_t *strides);

/* Makes a matrix into an operand that lasts as long as the enclosing block. */
#define SWI_MATRIX(data, dtype, row_stride, column_stride)                                         \
    ((swi_operand){(char *)(data), dtype, (const int64_t[]){row_stride, column_stride}})

#endif
