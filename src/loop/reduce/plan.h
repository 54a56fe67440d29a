/* How a reduction is cut up. The cuts depend on the layout alone, never on the threads.
 *
 * The results are cut into groups, each a span of one kept axis. The elements of a group are cut
 * into leaves, each a span of one reduced axis. A kernel folds one leaf of one group, and the
 * leaves are merged as a balanced tree, which makes a sum pairwise in every direction. When there
 * are too few groups to share among threads, the leaves are first cut into segments. Where a
 * group has one result and the runs are short, a leaf is a stack of whole runs. */
#ifndef SWI_LOOP_REDUCE_PLAN_H
#define SWI_LOOP_REDUCE_PLAN_H

#include "loop/reduce/reduce.h"
#include "loop/walk.h"

enum {
    SWI_REDUCE_STAGE_BYTES = 16384,
    SWI_BUNDLE = 16,
    SWI_NARROW_BYTES = 128,
    SWI_MOST_STACKED = 256
};

/* The operands of the two walks. The second counts elements, and has no memory behind it: it is the
 * place of a result in the kept walk, and the index of an element in the reduced one. */
enum {
    SWI_ELEMENTS,
    SWI_PLACES
};

/* A walk in which axis `cut` steps over stretches of `length` entries of `whole`. */
typedef struct swi_cut_walk {
    swi_walk walk;
    swi_axis whole;
    int cut;
    int64_t length;
    int64_t start[2]; /* Each operand has this offset at the first position. */
} swi_cut_walk;

typedef struct swi_reduce_plan {
    swi_cut_walk groups, leaves;
    const swi_reducer *reducer;
    sw_dtype folded;      /* The reducer takes this dtype. */
    int64_t partial_size; /* A partial result has so many bytes. */
    bool is_along;        /* A block's lines run along the reduced axis. */
    bool is_bundled;      /* The lines run across, but are so short that SWI_BUNDLE make one. */
    bool is_staged;       /* The lines must first be gathered or converted into a buffer. */
    int64_t line_step;    /* The elements of a line are so many bytes apart. */
    swi_axis stacked;     /* If its size is not 0, each entry of a leaf is a whole run of it. */
    int64_t grain;        /* A thread takes at least so many elements. */
    int64_t segments;
} swi_reduce_plan;

/* Chooses the kernel and the cuts. */
void swi_plan_reduction(swi_reduce_plan *plan, const swi_reduction *reduction,
                        const swi_recipe *recipe);

/* Plans and runs a reduction, writing each result in place. It returns false if memory runs out. */
bool swi_reduce_directly(const swi_reduction *reduction, const swi_recipe *recipe);

#endif
