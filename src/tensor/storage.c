#include "tensor/storage.h"

#include <sched.h>
#include <string.h>

#include "base/blocks.h"
#include "base/memory.h"

enum {
    LARGEST_INLINE = 768, /* Up to this size, the bytes share the struct's allocation. */
    DEEPEST_DELETER = 8
};

/* A regrowth adds this to the pins. It is so low that waiting pinners cannot lift it to 0. */
static const int64_t regrowing = INT64_MIN / 2;

sw_storage *swi_storage_new(int64_t nbytes, sw_device device, bool zeroed) {
    size_t size = device == SW_CPU ? (size_t)nbytes : 0;
    bool own_block = size > LARGEST_INLINE;
    size_t tail = size && !own_block ? size + SWI_BLOCK_ALIGNMENT - 1 : 0;
    sw_storage *storage = swi_allocate(sizeof *storage + tail);
    if (!storage)
        return NULL;
    char *data = own_block ? swi_block_allocate(size, zeroed) : NULL;
    if (own_block && !data) {
        swi_free(storage);
        return NULL;
    }
    if (tail) {
        data = (char *)(storage + 1);
        data += -(uintptr_t)data % SWI_BLOCK_ALIGNMENT;
        memset(data, 0, zeroed ? size : 0);
    }
    *storage = (sw_storage){.count = 1,
                            .keepers = 1,
                            .data = data,
                            .nbytes = nbytes,
                            .device = device,
                            .own_block = own_block};
    return storage;
}

sw_storage *swi_storage_borrow(void *data, int64_t nbytes, bool read_only) {
    sw_storage *storage = swi_allocate(sizeof *storage);
    if (storage)
        *storage = (sw_storage){.count = 1,
                                .keepers = 1,
                                .data = data,
                                .nbytes = nbytes,
                                .read_only = read_only,
                                .borrowed = true};
    return storage;
}

static bool move_to_larger_block(sw_storage *storage, int64_t nbytes) {
    if (storage->device == SW_CPU) {
        char *block = swi_block_allocate((size_t)nbytes, true), *old = storage->data;
        if (!block)
            return false;
        if (old)
            memcpy(block, old, (size_t)storage->nbytes);
        storage->data = block;
        if (storage->own_block)
            swi_block_free(old, (size_t)storage->nbytes);
        storage->own_block = true;
    }
    storage->nbytes = nbytes;
    return true;
}

swi_growth swi_storage_grow(sw_storage *storage, int64_t nbytes) {
    if (nbytes <= storage->nbytes)
        return SWI_GROWN;
    if (storage->borrowed)
        return SWI_GROWTH_BORROWED;
    int64_t unpinned = 0;
    if (!atomic_compare_exchange_strong(&storage->pins, &unpinned, regrowing))
        return SWI_GROWTH_PINNED;
    bool grown = nbytes <= storage->nbytes || move_to_larger_block(storage, nbytes);
    storage->pins -= regrowing;
    return grown ? SWI_GROWN : SWI_GROWTH_NO_MEMORY;
}

/* A deleter may release a storage that has a deleter, and so on down a chain of any length, as
 * after x = from_dlpack(x) in a loop. Past a few levels the next one waits, and the level above
 * runs it, so the stack stays shallow. */
static void give_back(sw_storage *storage) {
    static _Thread_local struct {
        int depth;
        sw_storage *waiting;
    } deleting;
    storage->next_waiting = deleting.waiting;
    deleting.waiting = storage;
    if (deleting.depth == DEEPEST_DELETER)
        return;
    deleting.depth++;
    while ((storage = deleting.waiting)) {
        deleting.waiting = storage->next_waiting;
        storage->deleter(storage->context);
        swi_free(storage);
    }
    deleting.depth--;
}

static void destroy(sw_storage *storage) {
    if (storage->own_block)
        swi_block_free(storage->data, (size_t)storage->nbytes);
    if (storage->deleter)
        give_back(storage);
    else
        swi_free(storage);
}

/* The count rises from 0 if the caller holds only a pin. */
sw_storage *sw_storage_retain(const sw_storage *storage) {
    if (storage && swi_covered_count_add(&storage->count, 1) == 1)
        swi_count_up(&storage->keepers);
    return (sw_storage *)storage;
}

void sw_storage_release(sw_storage *storage) {
    if (storage && swi_covered_count_add(&storage->count, -1) == 0 &&
        swi_count_down(&storage->keepers))
        destroy(storage);
}

sw_storage *swi_storage_pin_unread(sw_storage *storage) {
    swi_count_up(&storage->keepers);
    if (storage->pins++ < 0)
        while (storage->pins < 0)
            sched_yield();
    return storage;
}

sw_storage *sw_storage_pin(const sw_storage *storage) {
    sw_storage *pinned = (sw_storage *)storage;
    if (!pinned)
        return NULL;
    if (pinned->notes)
        swi_note_read(&pinned->notes);
    return swi_storage_pin_unread(pinned);
}

void sw_storage_unpin(sw_storage *storage) {
    if (!storage)
        return;
    storage->pins--;
    if (swi_count_down(&storage->keepers))
        destroy(storage);
}

void *sw_storage_data_ptr(const sw_storage *storage) {
    return storage ? storage->data : NULL;
}

int64_t sw_storage_nbytes(const sw_storage *storage) {
    return storage ? storage->nbytes : 0;
}

sw_device sw_storage_device(const sw_storage *storage) {
    return storage ? storage->device : SW_CPU;
}

bool sw_storage_is_read_only(const sw_storage *storage) {
    return storage && storage->read_only;
}

bool sw_storage_is_resizable(const sw_storage *storage) {
    return storage && !storage->borrowed;
}

int64_t sw_storage_writes(const sw_storage *storage) {
    return storage ? storage->writes : 0;
}
