/* A walk over the elements of several strided operands of one shape, in step. */
#ifndef SWI_LOOP_WALK_H
#define SWI_LOOP_WALK_H

#include "loop/copy/copy.h"

enum {
    SWI_MAX_OPERANDS = 4
};

/* Strides count bytes. Those of absent operands are 0. */
typedef struct swi_axis {
    int64_t size;
    int64_t strides[SWI_MAX_OPERANDS];
} swi_axis;

/* Only the first `rank` axes are set, so copy a walk by its parts. */
typedef struct swi_walk {
    int rank;
    int64_t count; /* It counts the elements. */
    char *data[SWI_MAX_OPERANDS];
    swi_axis axes[SW_MAX_DIMS]; /* The fastest axis is first. */
} swi_walk;

/* Plans to visit every element once, in the memory order of operand `leader`, with as few axes as
 * can be: it drops dims of size 1, reverses those that the leader walks backwards, sorts, and
 * merges. The walk has at least one axis, unless there are no elements: then it returns false. */
bool swi_plan_walk(swi_walk *walk, int rank, const int64_t *shape, int operand_count,
                   const swi_operand *operands, int leader);

/* Takes an axis out of the walk, leaving the elements at its index 0. The rank may fall to 0. */
swi_axis swi_take_axis(swi_walk *walk, int axis);

/* Returns the axis along which an operand takes its smallest step other than 0, or -1 if it never
 * moves. */
int swi_fastest_axis(const swi_walk *walk, int operand);

/* An odometer over some axes, the fastest first. */
typedef struct swi_odometer {
    const swi_axis *axes;
    int rank;
    int64_t offsets[SWI_MAX_OPERANDS];
    int64_t index[SW_MAX_DIMS];
} swi_odometer;

/* Sets the odometer on the element that the axes visit after `position` others. */
static inline void swi_seek(swi_odometer *odometer, const swi_axis *axes, int rank,
                            int64_t position) {
    odometer->axes = axes;
    odometer->rank = rank;
    for (int k = 0; k < SWI_MAX_OPERANDS; k++)
        odometer->offsets[k] = 0;
    for (int axis = 0; axis < rank; axis++) {
        int64_t rest = position < axes[axis].size ? 0 : position / axes[axis].size;
        odometer->index[axis] = position - rest * axes[axis].size;
        for (int k = 0; k < SWI_MAX_OPERANDS; k++)
            odometer->offsets[k] += odometer->index[axis] * axes[axis].strides[k];
        position = rest;
    }
}

/* Moves to the next element, or from the last to the first. */
static inline void swi_advance(swi_odometer *odometer) {
    for (int axis = 0; axis < odometer->rank; axis++) {
        const swi_axis *along = &odometer->axes[axis];
        if (++odometer->index[axis] < along->size) {
            for (int k = 0; k < SWI_MAX_OPERANDS; k++)
                odometer->offsets[k] += along->strides[k];
            return;
        }
        odometer->index[axis] = 0;
        for (int k = 0; k < SWI_MAX_OPERANDS; k++)
            odometer->offsets[k] -= (along->size - 1) * along->strides[k];
    }
}

/* Handles `count` elements along the walk's first axis, each operand's starting at `data`. */
typedef void swi_run_visitor(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count);

/* Visits the elements from position `begin` up to `end`, a range such as swi_parallel_for gives, in
 * runs along the first axis. */
void swi_visit_runs(const swi_walk *walk, int64_t begin, int64_t end, swi_run_visitor *visit,
                    void *context);

#endif
