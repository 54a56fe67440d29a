/* The kernels that work on rows of floats, for softmax, normalisation, attention, recurrent cells
 * and losses. Counts and strides are in elements. An output may be the very input that it replaces.
 * Results may differ in their last bits between instruction sets, since those that can fuse a
 * multiplication with an addition do. Softmax and normalisation stop early in a loop that has been
 * abandoned. */
#ifndef SWI_KERNELS_ROWS_H
#define SWI_KERNELS_ROWS_H

#include "base/dtype.h"

enum {
    SWI_SOFTMAX_COLUMNS = 256
};

/* A softmax that sees its row a piece at a time. Start from {-INFINITY, 0}. */
typedef struct swi_running_softmax {
    double peak, total;
} swi_running_softmax;

/* One sample's step through a recurrent cell of `size` units. Its gates are the sum of two rows,
 * each of which has its bias already. The states are updated in place. */
typedef struct swi_cell_step {
    const void *from_input, *from_hidden;
    void *hidden, *cell;
    int64_t size;
} swi_cell_step;

typedef struct swi_row_kernels {
    /* Computes the softmax of a row, or its logarithm. */
    void (*softmax_row)(void *out, const void *in, int64_t count, bool is_log);

    /* Does the same down each of at most SWI_SOFTMAX_COLUMNS columns, whose rows are `pitch`
     * apart. */
    void (*softmax_columns)(void *out, const void *in, int64_t rows, int64_t columns, int64_t pitch,
                            bool is_log);

    /* Replaces scores by exp(score - peak), and returns the factor by which the new peak shrinks
     * the earlier ones. While every score so far is -inf, they all become 0. */
    double (*softmax_piece)(void *scores, int64_t count, swi_running_softmax *softmax);

    /* Gives a row mean 0 and variance 1, and then a weight and a bias, unless those are NULL. */
    void (*normalize_row)(void *out, const void *in, const void *weight, const void *bias,
                          int64_t count, double epsilon);

    /* Computes out = out * factor + addend, where a NULL addend is 0. */
    void (*scale_and_add)(void *out, double factor, const void *addend, int64_t count);

    /* Sets the scores to -inf where `mask` is 0. */
    void (*mask_scores)(void *scores, const void *mask, int64_t count);

    /* Returns the sum of (a - b)^2. */
    double (*squared_error)(const void *a, const void *b, int64_t count);

    /* These take the gates in PyTorch's order. A GRU has no `cell`. */
    void (*lstm_step)(const swi_cell_step *step);
    void (*gru_step)(const swi_cell_step *step);
} swi_row_kernels;

#endif
