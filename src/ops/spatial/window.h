/* The windows that convolutions and pooling slide over their input. */
#ifndef SWI_OPS_SPATIAL_WINDOW_H
#define SWI_OPS_SPATIAL_WINDOW_H

#include <stridewise/spatial.h>

#include "layout/layout.h"

/* Along one axis, tap t of place i reads entry i * stride + t * dilation - before. `before` and
 * `after` are the padding. */
typedef struct swi_window {
    int64_t size, stride, dilation, before, after;
} swi_window;

/* Counts the entries from the first tap to the last. */
static inline int64_t swi_window_reach(const swi_window *window) {
    return (window->size - 1) * window->dilation + 1;
}

#endif
