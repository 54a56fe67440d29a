/* Writing the pickle of a checkpoint, with only what torch.load(weights_only=True) allows. */
#ifndef SWI_IO_TORCH_PICKLE_WRITER_H
#define SWI_IO_TORCH_PICKLE_WRITER_H

#include "io/file_writer.h"

/* Where a tensor's values go. Its host is the tensor whose storage holds them, perhaps itself. */
typedef struct swi_placement {
    const swi_saved_tensor *tensor;
    const void *storage; /* It is only compared. */
    int64_t low, high;   /* its first and last slots there */
    bool is_dense;       /* it fills those, and keeps its strides */
    struct swi_placement *host;
    int64_t key; /* of a host's storage */
} swi_placement;

/* Pickles the file's contents. The entry of every tensor to be saved must have its placement. */
bool swi_pickle_contents(swi_file_writer *writer, swi_text *pickle);

#endif
