/* Slow and obvious answers about layouts, and random layouts and calls to ask them of. */
#ifndef TESTS_SUPPORT_LAYOUTS_H
#define TESTS_SUPPORT_LAYOUTS_H

#include "layout/layout.h"
#include "ops/view/view.h"
#include "support/testing.h"

/* The slot of the element that is `number` in row-major order. */
int64_t slot_of(const sw_layout *layout, int64_t number);

/* Sets the offset so that the lowest slot is `lowest`. */
void place_layout(sw_layout *layout, int64_t lowest);

/* Sizes from 1 to `most_size`, strides of either sign up to `most_stride`, and a small offset. */
sw_layout random_layout(uint64_t *seed, int most_rank, int64_t most_size, int64_t most_stride);

/* The kinds from KIND_AS_STRIDED on do not keep a tensor's elements as they are. */
typedef enum view_kind {
    KIND_CONTIGUOUS,
    KIND_CLONE,
    KIND_TO,
    KIND_DETACH,
    KIND_VIEW,
    KIND_RESHAPE,
    KIND_FLATTEN,
    KIND_UNFLATTEN,
    KIND_SQUEEZE,
    KIND_SQUEEZE_DIMS,
    KIND_UNSQUEEZE,
    KIND_TRANSPOSE,
    KIND_T_MATRIX,
    KIND_REVERSE,
    KIND_MT,
    KIND_PERMUTE,
    KIND_MOVEDIM,
    KIND_NARROW,
    KIND_SELECT,
    KIND_INDEX,
    KIND_DIAGONAL,
    KIND_SPLIT,
    KIND_SPLIT_WITH_SIZES,
    KIND_CHUNK,
    KIND_UNBIND,
    KIND_EXPAND,
    KIND_UNFOLD,
    KIND_AS_STRIDED,
    KIND_VIEW_DTYPE,
    KIND_VIEW_AS_REAL,
    KIND_VIEW_AS_COMPLEX,
    KIND_COUNT
} view_kind;

/* A call, and the room that its arguments point into. */
typedef struct random_call {
    view_kind kind;
    swi_call call;
    int64_t lists[2][SW_MAX_DIMS + 2];
    sw_subscript subscripts[SW_MAX_DIMS + 2];
} random_call;

/* Draws a call of any rule that suits `in` fairly often. With `extreme`, some of its numbers are
 * at the ends of int64_t, and some of its lists are about as long as lists can be. */
void draw_call(uint64_t *seed, const sw_layout *in, bool extreme, random_call *drawn);

#endif
