/* Storages: the counted blocks of bytes that tensors are views of. */
#ifndef STRIDEWISE_STORAGE_H
#define STRIDEWISE_STORAGE_H

#include <stridewise/base.h>

typedef struct sw_storage sw_storage;

/* A storage on SW_META has a size but no bytes. Operations on its tensors give the layouts and the
 * errors that they would give on SW_CPU, in no time and no memory. */
typedef enum sw_device {
    SW_CPU,
    SW_META
} sw_device;

/* The same storage, with one more count. */
SW_API sw_storage *sw_storage_retain(const sw_storage *storage);

/* Drops a count. A storage is freed when its last tensor, count and pin are gone. */
SW_API void sw_storage_release(sw_storage *storage);

/* The first byte, or NULL if there is none. resize_ may move the bytes unless they are pinned. */
SW_API void *sw_storage_data_ptr(const sw_storage *storage);

/* The size in bytes, which a meta storage has too. */
SW_API int64_t sw_storage_nbytes(const sw_storage *storage);

/* Where the bytes are. */
SW_API sw_device sw_storage_device(const sw_storage *storage);

/* Whether every write to it is refused. */
SW_API bool sw_storage_is_read_only(const sw_storage *storage);

/* Whether the library owns the bytes, and so can regrow them while they are not pinned. */
SW_API bool sw_storage_is_resizable(const sw_storage *storage);

/* How many operations have written to it. Writes through a pointer are not counted. */
SW_API int64_t sw_storage_writes(const sw_storage *storage);

/* Keeps the storage alive and its bytes in place until the result is given to sw_storage_unpin. Pin
 * a storage for as long as other code holds a pointer into it. */
SW_API sw_storage *sw_storage_pin(const sw_storage *storage);

/* Undoes one pin. Any thread may do this, even without the lock of a binding that has set blocking
 * hooks. */
SW_API void sw_storage_unpin(sw_storage *storage);

#endif
