/* The loops of the losses, on raw operands. */
#ifndef SWI_OPS_LOSS_LOOP_H
#define SWI_OPS_LOSS_LOOP_H

#include "loop/copy/copy.h"

/* The operands' strides are over `shape`, the positions, of which there is at least one. */
typedef struct swi_cross_entropy {
    sw_dims shape;
    int64_t classes;
    swi_operand losses; /* They are float64. */
    swi_operand scores;
    swi_operand target; /* It has int64 classes, negative where ignored, or probabilities. */
    int64_t score_stride, target_stride; /* These lead from one class to the next. */
    const double *weights;               /* Each class has a weight, unless this is NULL. */
    double smoothing;
    bool is_normalized; /* The scores are the logarithms of probabilities already. */
} swi_cross_entropy;

/* Computes the loss at each position, and returns false if memory runs out. */
bool swi_compute_cross_entropy(const swi_cross_entropy *task);

/* Returns the sum of (a - b)^2 over adjacent float32 or float64. Threads do not change it. */
double swi_sum_squared_errors(const char *a, const char *b, sw_dtype dtype, int64_t count);

#endif
