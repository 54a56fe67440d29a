/* Memory for tensors' elements: aligned, on huge pages when large, and reused when freed. */
#ifndef SWI_BASE_BLOCKS_H
#define SWI_BASE_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SWI_BLOCK_ALIGNMENT = 64,
    SWI_SMALLEST_MAPPING = 256 << 10 /* Smaller blocks come from the heap. */
};

/* Returns NULL when memory runs out. `nbytes` must not be 0. */
void *swi_block_allocate(size_t nbytes, bool zeroed);

/* `nbytes` is what the block was allocated with. */
void swi_block_free(void *block, size_t nbytes);

/* Frees a block that was mapped, and does not keep it. */
void swi_unmap_block(void *block, size_t nbytes);

#endif
