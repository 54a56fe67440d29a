/* The shape rule of cat and stack. */
#ifndef SWI_OPS_ARRANGE_JOIN_RULE_H
#define SWI_OPS_ARRANGE_JOIN_RULE_H

#include "layout/layout.h"

/* There may be millions of entries, so `read` gives the layout of one at a time. */
typedef struct swi_join {
    bool stacks;
    int64_t dim;
    size_t count;
    void (*read)(const void *entries, size_t index, sw_layout *layout);
    const void *entries;
} swi_join;

/* Where a join goes, or where it fails. */
typedef struct swi_seam {
    int dim;      /* of the result */
    size_t model; /* the entry that sets the other sizes */
    size_t odd;   /* the entry that a refusal is about */
} swi_seam;

bool swi_layout_join(const swi_join *join, sw_layout *out, swi_seam *seam, sw_refusal *why);

/* Whether cat passes over an entry, as PyTorch does over one of shape (0,). */
static inline bool swi_join_skips(const swi_join *join, const sw_layout *entry) {
    return !join->stacks && entry->rank == 1 && entry->shape[0] == 0;
}

#endif
