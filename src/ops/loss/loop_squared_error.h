/* The squared distance between two runs of numbers. */
#ifndef SWI_OPS_LOSS_LOOP_SQUARED_ERROR_H
#define SWI_OPS_LOSS_LOOP_SQUARED_ERROR_H

#include "base/dtype.h"

/* The sum of (a - b)^2 over adjacent float32 or float64, whatever the thread count. */
double swi_squared_distance(const char *a, const char *b, sw_dtype dtype, int64_t count);

#endif
