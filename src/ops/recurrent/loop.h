/* One direction of one recurrent layer, on raw floats. */
#ifndef SWI_OPS_RECURRENT_LOOP_H
#define SWI_OPS_RECURRENT_LOOP_H

#include "loop/copy/copy.h"

/* Every array is row-major and of `dtype`, which is float32 or float64. Only `features` may be 0.
 * An LSTM has a `cell` and 4 x `units` gates; a GRU has none and 3 x `units`. */
typedef struct swi_recurrence {
    sw_dtype dtype;
    int64_t steps, batch, features, units;
    int64_t outputs; /* The hidden state has this size, which is `units` if not projected. */
    bool is_reversed;
    const char *input;                       /* steps x batch x features */
    const char *input_weight, *input_bias;   /* gates x features; gates, or NULL */
    const char *hidden_weight, *hidden_bias; /* gates x outputs; gates, or NULL */
    const char *projection;                  /* outputs x units, or NULL */
    char *hidden, *cell;                     /* batch x outputs and batch x units, updated */
    char *output;                            /* steps x batch rows of `outputs`, `pitch` apart */
    int64_t pitch;
} swi_recurrence;

/* Runs every step, and returns false if memory runs out. */
bool swi_run_recurrence(const swi_recurrence *recurrence);

#endif
