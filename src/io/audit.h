/* Which of a file's tensors share a storage, and how many of its bytes they use. */
#ifndef SWI_IO_AUDIT_H
#define SWI_IO_AUDIT_H

#include "io/file.h"

typedef struct swi_tensor_audit {
    size_t first;   /* the first tensor with the same storage */
    size_t next;    /* the next one, or 0 */
    size_t storage; /* storages are numbered in the order of their first tensors */
    int64_t unused; /* bytes of the storage that no tensor reads; set in its first tensor */
} swi_tensor_audit;

typedef struct swi_audit {
    swi_tensor_audit *tensors; /* as in the file's listing; the caller frees it */
    int64_t unused;
    bool is_exact; /* If not, the unused bytes are at least as many as stated. */
} swi_audit;

/* Returns false if memory runs out. */
bool swi_audit_file(const sw_file *file, swi_audit *audit);

#endif
