/* Choosing the steps of a flow that are worth a row, and tying the finding's places to them. */
#ifndef SWI_REPORT_FLOW_ROWS_H
#define SWI_REPORT_FLOW_ROWS_H

#include "explain/finding.h"

typedef enum swi_part {
    SWI_PART_CAUSE,
    SWI_PART_RELATED,
    SWI_PART_SITE
} swi_part;

/* A place that a finding names. */
typedef struct swi_mention {
    swi_part part;
    const sw_place *place;
    const char *text; /* This is what it did, or "". */
    const sw_place
        *anchor; /* This is the place, in a step of a flow, that it stands at, or NULL. */
} swi_mention;

typedef struct swi_mentions {
    swi_mention values[SWI_MAX_RELATED + 2]; /* The site is the last. */
    size_t count;
} swi_mentions;

void swi_find_mentions(swi_mentions *mentions, const sw_finding *finding);

/* Returns the mention that stands at a place of a step, or NULL. */
const swi_mention *swi_mention_at(const swi_mentions *mentions, const sw_place *anchor);

/* A row shows the step `last`. If it is folded, it stands for all those from `first`. */
typedef struct swi_flow_row {
    size_t first, last;
    bool is_folded;
    const sw_place *line; /* If the folded steps begin a long call, this is its line. */
} swi_flow_row;

typedef struct swi_flow_rows {
    swi_flow_row values[SWI_MAX_FLOW_STEPS];
    size_t count;
} swi_flow_rows;

/* Gives rows of their own to the steps that are mentioned, and to the most telling of the others
 * until there are `most`. Each run of the remaining steps is folded. */
void swi_choose_rows(swi_flow_rows *rows, const sw_flow *flow, const swi_mentions *mentions,
                     size_t most);

/* Stores, for each dim of a row's last step, the set of the previous row's dims that it is from. */
void swi_row_sources(const sw_flow *flow, swi_flow_row row, uint64_t *sources);

/* Says whether a row leaves each dim as it was, where it was. */
bool swi_row_keeps_shape(const sw_flow *flow, swi_flow_row row);

#endif
