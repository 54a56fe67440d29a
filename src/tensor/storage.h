/* The inside of a storage. */
#ifndef SWI_TENSOR_STORAGE_H
#define SWI_TENSOR_STORAGE_H

#include <stridewise/storage.h>

#include "base/count.h"
#include "watch/notes.h"

struct sw_storage {
    /* A binding's lock covers `count`, but any thread may end an export. So each pin is one of the
     * `keepers`, all the counted references together are one more, and the last keeper frees. */
    swi_count count, keepers;
    _Atomic(int64_t) pins; /* This is negative while the storage regrows. */
    _Atomic(int64_t) writes;
    _Atomic(char *) data;
    _Atomic(int64_t) nbytes;
    swi_notes_slot notes; /* This is what the watches know of it. */
    struct {
        uint64_t values, call; /* These are digests of what was copied, and of where. */
        int64_t edits;         /* This was swi_watch_edits() then. */
    } last_copy;               /* This is its latest hidden copy, under the watch's lock. */
    sw_device device;
    bool read_only;
    bool borrowed;  /* The bytes are someone else's, and `deleter` gives them back. */
    bool own_block; /* The bytes are a block of their own, and not the tail of this struct. */
    sw_deleter *deleter;
    void *context;
    sw_storage *next_waiting; /* This links the dead storages whose deleters have yet to run. */
};

/* These two return NULL when memory runs out. */
sw_storage *swi_storage_new(int64_t nbytes, sw_device device, bool zeroed);
sw_storage *swi_storage_borrow(void *data, int64_t nbytes, bool read_only);

/* Pins as sw_storage_pin does, but a watch does not take it for a read. */
sw_storage *swi_storage_pin_unread(sw_storage *storage);

typedef enum swi_growth {
    SWI_GROWN,
    SWI_GROWTH_BORROWED,
    SWI_GROWTH_PINNED,
    SWI_GROWTH_NO_MEMORY
} swi_growth;

/* Makes the storage at least `nbytes` long, keeping its bytes and zeroing the new ones. */
swi_growth swi_storage_grow(sw_storage *storage, int64_t nbytes);

#endif
