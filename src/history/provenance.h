/* What a watch knows of a step besides its chain: its axes, what it owes to operands other than its
 * parent, and what earlier calls did along its dims. */
#ifndef SWI_HISTORY_PROVENANCE_H
#define SWI_HISTORY_PROVENANCE_H

#include "history/blame.h"
#include "history/use.h"

/* A result may take these from any of its operands. */
typedef enum swi_donation {
    SWI_DONATED_ORDER, /* This is the order of its dims in memory. */
    SWI_DONATED_DTYPE,
    SWI_DONATED_DEVICE,
    SWI_DONATED_VALUES, /* This is the last write to what the step copied. */
    SWI_DONATIONS
} swi_donation;

/* In self-attention the queries and the keys are one axis, so some facts belong to a dim rather
 * than to an axis. These marks follow their dims from step to step. */
typedef enum swi_mark_kind {
    SWI_MARK_QUERIES,   /* These are the rows of a product. */
    SWI_MARK_KEYS,      /* These are its columns. */
    SWI_MARK_MASK,      /* A mask varies along these. */
    SWI_MARK_WEIGHTS,   /* A softmax made the entries along this sum to 1. */
    SWI_MARK_WEIGHTED,  /* Such weights have been multiplied by values. */
    SWI_MARK_TIME,      /* A layer ran along this, */
    SWI_MARK_BATCH,     /* and took this as its batch. */
    SWI_MARK_UNBATCHED, /* It ran along this, and its batch has been taken away since. */
    SWI_MARK_OUTER,     /* A column and a row of one length were multiplied to make these. */
    SWI_MARKS
} swi_mark_kind;

typedef struct swi_mark {
    uint64_t dims; /* The bits are clear, and the rest is zero, if there is no such mark. */
    swi_step *site, *cause; /* A warning would name these excerpts. Either may be NULL. */
    int64_t size;           /* This is the size of a layer's batch, or the extra dim of a column. */
    bool is_sure;           /* The rule that reads the mark needs no further evidence. */
} swi_mark;

enum {
    SWI_MAX_LENDERS = 3
};

/* Only the marks and the trail change once the call is complete, under the watches' lock. */
struct swi_provenance {
    swi_count count;
    /* Each is NULL, or an excerpt of the step that gave another operand the property. */
    swi_step *donors[SWI_DONATIONS];
    /* These are trails of the first few operands other than the parent, or NULL. */
    swi_step *lenders[SWI_MAX_LENDERS];
    /* Each of the first few dims that is not the parent's has its lender and its dim there. */
    swi_used_dim loans[SWI_USED_RANK];
    swi_step *trail; /* This is NULL until the step has been a lender. */
    swi_mark marks[SWI_MARKS];
    int rank;
    swi_axis *axes[];
};

/* Returns the axis of a step's dim, or NULL if no watch has seen the step. */
static inline swi_axis *swi_axis_of(const swi_step *step, int dim) {
    const swi_provenance *provenance = step->provenance;
    return provenance ? provenance->axes[dim] : NULL;
}

/* Whether a step was made from an operand that has a provenance. A step at the greatest depth is
 * not its child's parent, but shares a provenance with that. */
static inline bool swi_is_parent(const swi_step *operand, const swi_step *step) {
    return step->parent && step->parent->provenance == operand->provenance;
}

/* Returns the size of another operand from which a step took the size of `dim`, as a product takes
 * its columns. The result's step is NULL if it took it from none. */
swi_blame swi_lender_of(const swi_step *step, int dim);

/* Replaces a mark of a step that has a provenance. The step takes counts of its own. */
void swi_set_mark(const swi_step *step, swi_mark_kind kind, swi_mark mark);

/* Returns SWI_DONATIONS for a property that no operand but the parent can give. */
swi_donation swi_donation_of(sw_fault property);

/* Gives a provenance to each step of a labelled use that lacks one. It returns false if memory runs
 * out. Only one thread at a time may call it. */
bool swi_provenance_record(const swi_use *use);

/* Both take NULL. */
swi_provenance *swi_provenance_retain(swi_provenance *provenance);
void swi_provenance_release(swi_provenance *provenance);

#endif
