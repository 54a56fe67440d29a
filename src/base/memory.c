#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/struct_size.h"

static sw_allocator custom;

void sw_set_allocator(const sw_allocator *allocator) {
    sw_allocator given = {.struct_size = sizeof given};
    bool is_complete = SWI_COPY_STRUCT(&given, allocator) && given.allocate && given.release;
    custom = is_complete ? given : (sw_allocator){0};
    /* Nothing would reuse what is kept, and a custom allocator that fails cannot reclaim it. */
    if (is_complete)
        sw_empty_cache();
}

bool swi_has_custom_allocator(void) {
    return custom.allocate != NULL;
}

void *swi_allocate(size_t nbytes) {
    nbytes = nbytes ? nbytes : 1;
    if (custom.allocate)
        return custom.allocate(custom.context, nbytes);
    void *block = malloc(nbytes);
    if (block)
        return block;
    sw_empty_cache();
    return malloc(nbytes);
}

void *swi_allocate_zeroed(size_t count, size_t size) {
    size_t nbytes;
    if (__builtin_mul_overflow(count, size, &nbytes))
        return NULL;
    void *block = swi_allocate(nbytes);
    return block ? memset(block, 0, nbytes) : NULL;
}

char *swi_duplicate(const char *string) {
    size_t nbytes = strlen(string) + 1;
    char *copy = swi_allocate(nbytes);
    return copy ? memcpy(copy, string, nbytes) : NULL;
}

void *swi_grow(void *items, size_t *capacity, size_t needed, size_t size) {
    if (items && needed <= *capacity)
        return items;
    size_t roomy, nbytes;
    if (__builtin_add_overflow(needed, needed / 2 + 8, &roomy) ||
        __builtin_mul_overflow(roomy, size, &nbytes))
        return NULL;
    void *grown = swi_allocate(nbytes);
    if (!grown)
        return NULL;
    if (items)
        memcpy(grown, items, *capacity * size);
    swi_free(items);
    *capacity = roomy;
    return grown;
}

void swi_free(void *block) {
    if (!custom.release)
        free(block);
    else if (block)
        custom.release(custom.context, block);
}

void sw_free(char *text) {
    swi_free(text);
}
