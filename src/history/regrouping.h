/* Telling a view or reshape that scrambles the axes from one that splits and merges them. */
#ifndef SWI_HISTORY_REGROUPING_H
#define SWI_HISTORY_REGROUPING_H

#include "history/step.h"

typedef enum swi_scramble_sort {
    SWI_SCRAMBLE_NONE,
    SWI_SCRAMBLE_JUMP,     /* The new dim `to` is meant to be the old dim `from`, and is not. */
    SWI_SCRAMBLE_PATCHES,  /* It is meant to cut patches of `side` from images whose height is dim
                              `from`. If `to` is not 0, the channels stay in that dim. */
    SWI_SCRAMBLE_CHANNELS, /* It is meant to end with the channels of a map, or some of them. */
    SWI_SCRAMBLE_HEADS, /* It leaves heads in dim `to`, and merges their width with as many tokens.
                         */
    SWI_SCRAMBLE_PARTS /* It splits the merged dim `from` at `to`, with the parts' sizes swapped. */
} swi_scramble_sort;

typedef struct swi_scramble {
    swi_scramble_sort sort;
    int from, to;
    int64_t side;
    int side_count; /* A patch has this many sides. */
} swi_scramble;

static inline bool swi_is_regrouping(const swi_step *step) {
    return swi_call_has(&step->call, SWI_REGROUPS);
}

/* Says whether the step puts the long dims of its parent in another order. */
bool swi_reorders(const swi_step *step);

/* Any step may be asked about. More is found if a watch knows its axes. */
swi_scramble swi_find_scramble(const swi_step *step);

static inline bool swi_is_scramble(const swi_step *step) {
    return swi_find_scramble(step).sort != SWI_SCRAMBLE_NONE;
}

/* These are parts of swi_find_scramble, for a regrouping that is not empty. The first is only for
 * one that is more than splits and merges, and regrouping.c says what it is for marks to nest. */
swi_scramble swi_find_patches(const swi_step *step, bool marks_nest);
swi_scramble swi_find_scramble_by_axes(const swi_step *step);

/* Says whether the step ends the shift of relative attention, which rereads a matrix at another
 * row length, drops some rows, and reads it back with as many columns less. */
bool swi_ends_shift(const swi_step *step);

#endif
