/* Writing the pickle of a checkpoint, with only what torch.load(weights_only=True) allows. */
#ifndef SWI_IO_PICKLE_WRITER_H
#define SWI_IO_PICKLE_WRITER_H

#include "io/saver.h"

/* Where a tensor's values go. Its host is the tensor whose storage holds them, perhaps itself. */
typedef struct swi_placement {
    const swi_saved *tensor;
    const void *storage; /* an identity */
    int64_t low, high;   /* its first and last slots there */
    bool is_dense;       /* it fills those, and keeps its strides */
    struct swi_placement *host;
    int64_t key; /* of a host's storage */
} swi_placement;

/* Every entry of the saver's tensors must have its placement. */
bool swi_pickle_contents(swi_saver *saver, swi_text *pickle);

#endif
