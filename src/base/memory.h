/* All use of the heap goes through these functions, which sw_set_allocator redirects. */
#ifndef SWI_BASE_MEMORY_H
#define SWI_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Each returns NULL if memory runs out even after sw_empty_cache. */
void *swi_allocate(size_t nbytes);
void *swi_allocate_zeroed(size_t count, size_t size);
char *swi_duplicate(const char *string);

/* Makes room for `needed` items of `size` bytes in an array that has room for `*capacity`, and
 * returns it, perhaps moved. On failure it returns NULL and leaves the array as it was. */
void *swi_grow(void *items, size_t *capacity, size_t needed, size_t size);

void swi_free(void *block);

bool swi_has_custom_allocator(void);

#endif
