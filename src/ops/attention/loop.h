/* Scaled dot-product attention, on raw floats. */
#ifndef SWI_OPS_ATTENTION_LOOP_H
#define SWI_OPS_ATTENTION_LOOP_H

#include "loop/copy/copy.h"
#include "ops/dropout/loop.h"

enum {
    SWI_QUERY,
    SWI_KEY,
    SWI_VALUE,
    SWI_MASK, /* The mask is of bools or floats. Its data is NULL if there is none. */
    SWI_ATTENDED,
    SWI_ATTENTION_OPERANDS
};

/* Each operand has a stride for each batch dim, which is 0 where it is broadcast, and two for its
 * matrices. Only `keys` and `features` may be 0. */
typedef struct swi_attention {
    int batch_rank;
    const int64_t *batch;
    int64_t queries, keys, features, value_features;
    swi_operand operands[SWI_ATTENTION_OPERANDS];
    /* So many entries of the last batch dim share a matrix. */
    int64_t groups[SWI_ATTENTION_OPERANDS];
    bool is_causal;
    double scale;
    swi_dropout dropout;
} swi_attention;

/* Computes attention, in scratch memory that does not grow with the batch or the sequences. It
 * returns false if that memory cannot be had. */
bool swi_attend(const swi_attention *attention);

#endif
