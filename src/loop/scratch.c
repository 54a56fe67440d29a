#include "loop/scratch.h"

#include <stridewise/layout.h>

#include "base/blocks.h"
#include "base/checked.h"
#include "base/dtype.h"

char *swi_scratch_take(swi_scratch *scratch, int64_t rows, int64_t columns, sw_dtype dtype) {
    int64_t nbytes =
        swi_multiply_saturating(swi_multiply_saturating(rows, columns), swi_dtypes[dtype].size);
    if (nbytes == 0 || scratch->failed)
        return NULL;
    bool has_room = nbytes < INT64_MAX && scratch->count < SWI_SCRATCH_BLOCKS;
    char *block = has_room ? swi_block_allocate((size_t)nbytes, false) : NULL;
    scratch->failed = !block;
    if (block) {
        scratch->blocks[scratch->count] = block;
        scratch->sizes[scratch->count++] = (size_t)nbytes;
    }
    return block;
}

bool swi_is_row_major(sw_dims shape, const int64_t *strides) {
    int64_t stride = 1;
    for (size_t d = shape.count; d-- > 0; stride *= shape.values[d])
        if (shape.values[d] > 1 && strides[d] != stride)
            return false;
    return true;
}

char *swi_scratch_rows(swi_scratch *scratch, sw_dims shape, swi_operand from, sw_dtype dtype) {
    int64_t strides[SW_MAX_DIMS], count = 1;
    for (size_t d = shape.count; d-- > 0; count *= shape.values[d])
        strides[d] = count;
    if (count > 0 && from.dtype == dtype && swi_is_row_major(shape, from.strides))
        return from.data;
    char *copy = swi_scratch_take(scratch, count, 1, dtype);
    if (copy)
        swi_copy((int)shape.count, shape.values, (swi_operand){copy, dtype, strides}, from);
    return copy;
}

bool swi_scratch_free(swi_scratch *scratch) {
    while (scratch->count > 0) {
        scratch->count--;
        swi_block_free(scratch->blocks[scratch->count], scratch->sizes[scratch->count]);
    }
    return !scratch->failed;
}
