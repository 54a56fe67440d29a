/* What a step can do. Each action draws its arguments, works out the model's answer, calls the
 * library and compares. Each list ends with an entry that has no name. */
#ifndef FUZZ_MODEL_ACTIONS_H
#define FUZZ_MODEL_ACTIONS_H

#include "variables.h"

typedef struct action {
    const char *name;
    void (*run)(void);
} action;

#define ACTION(function)                                                                           \
    { #function, function }

extern const action lifetime_actions[], view_actions[], index_actions[], copy_actions[],
    elementwise_actions[], reduction_actions[], watch_actions[];

/* The first action of every sequence, and the last. */
void create(void);
void close_watch(void);

/* A variable to write to `to`: any that fits, or a view of `target` that overlaps it. One of the
 * second kind lasts until the step ends. */
const variable *draw_source(const variable *target, shape to);

/* A small number that every dtype holds. */
int64_t draw_small(void);
array filled(shape of, int64_t value, sw_dtype dtype);

static inline bool is_computable(sw_dtype dtype) {
    return dtype <= SW_COMPLEX128;
}

#endif
