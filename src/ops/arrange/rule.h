/* The shape rules of repeat, repeat_interleave and roll. */
#ifndef SWI_OPS_ARRANGE_RULE_H
#define SWI_OPS_ARRANGE_RULE_H

#include "layout/layout.h"

/* A row-major result. Unless it is empty, `source` is a view of the input, with stride 0 where it
 * repeats, whose elements in row-major order are the result's. */
typedef struct swi_repetition {
    sw_layout result, source;
} swi_repetition;

/* With `pads`, the rule of tile, which takes fewer repeats than dims. */
bool swi_layout_repeat(const sw_layout *in, sw_dims repeats, bool pads, swi_repetition *out,
                       sw_refusal *why);

/* A `dim` of SW_OMITTED flattens. */
bool swi_layout_interleave(const sw_layout *in, int64_t repeats, int64_t dim, swi_repetition *out,
                           sw_refusal *why);

/* Gives each dim's whole shift, from 0 up to its size. With no `dims` it gives one, that of the
 * flattened input. */
bool swi_layout_roll(const sw_layout *in, sw_dims shifts, sw_dims dims, sw_layout *out,
                     int64_t *totals, sw_refusal *why);

#endif
