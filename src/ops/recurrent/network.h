/* One call of an LSTM or a GRU. A cell, here, is one direction of one layer. */
#ifndef SWI_OPS_RECURRENT_NETWORK_H
#define SWI_OPS_RECURRENT_NETWORK_H

#include <stridewise/layers.h>

#include "ops/rule.h"

/* The first three operands are followed by the last five, once for each cell. */
enum {
    SWI_SEQUENCE,
    SWI_HIDDEN,
    SWI_CELL,
    SWI_INPUT_WEIGHT,
    SWI_HIDDEN_WEIGHT,
    SWI_INPUT_BIAS,
    SWI_HIDDEN_BIAS,
    SWI_PROJECTION,
    SWI_PARAMETERS_PER_CELL = SWI_PROJECTION - SWI_CELL
};

/* These are the settings. The results are the output, and then the last of each state. */
typedef struct swi_network {
    sw_recurrent_options options;
    bool is_lstm;
    int64_t directions, cells;
    int64_t steps, batch, features, units, outputs; /* The rule sets these, from the first cell. */
} swi_network;

/* Returns the number of the operand that is this parameter of a cell. */
static inline int swi_parameter_of(int64_t cell, int parameter) {
    return (int)cell * SWI_PARAMETERS_PER_CELL + parameter;
}

/* These give the dims of the sequence that count its steps and its batch. */
static inline int swi_step_dim(const swi_network *net) {
    return net->options.batch_first ? 1 : 0;
}

static inline int swi_batch_dim(const swi_network *net) {
    return net->options.batch_first ? 0 : 1;
}

bool swi_plan_network(swi_job *job, swi_result_plan *out);

#endif
