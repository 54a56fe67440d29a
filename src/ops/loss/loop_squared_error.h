/* The squared error between two runs of numbers. */
#ifndef SWI_OPS_LOSS_LOOP_SQUARED_ERROR_H
#define SWI_OPS_LOSS_LOOP_SQUARED_ERROR_H

#include "base/dtype.h"

/* Returns the sum of (a - b)^2 over adjacent float32 or float64. Threads do not change it. */
double swi_squared_distance(const char *a, const char *b, sw_dtype dtype, int64_t count);

#endif
