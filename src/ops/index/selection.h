/* A selection is the elements of a tensor that indices choose, as a layout and a table of offsets.
 *
 * An operation's rule builds the table, and so checks every index, before an element moves. The
 * table is in the job's scratch, so it does not matter if the indices share memory with the
 * destination. */
#ifndef SWI_OPS_INDEX_SELECTION_H
#define SWI_OPS_INDEX_SELECTION_H

#include "loop/gather/gather.h"
#include "ops/rule.h"

typedef struct swi_selection {
    int operand;            /* The indices choose among this operand's elements. */
    const int64_t *strides; /* These are the operand's strides, or those of a copy of it. */
    sw_layout layout;       /* This has entry 0 of each dim that is chosen in. */
    sw_layout table_layout;
    int64_t table_strides[SW_MAX_DIMS]; /* These are for the dims of `layout`. */
    int64_t *table, length;             /* These are NULL and 0 if there is nothing to look up. */
    bool is_begun;                      /* The table holds offsets, which further indices add to. */
} swi_selection;

/* A table of this shape is empty. */
#define SWI_NO_TABLE SW_DIMS(0)

/* Begins a selection whose `layout` has been set. Its table, of `table_shape`, lies along the dims
 * of that layout from `first` on, each of which it matches or has size 1 in. */
bool swi_selection_begin(swi_job *job, swi_selection *selection, int operand, sw_dims table_shape,
                         int first);

/* A choice names a dim to choose in, and tells how to refuse an index outside it. */
typedef struct swi_choice {
    int dim;
    bool counts_from_end;
    sw_category category;
} swi_choice;

/* Returns the bytes between the entries of a dim, or 0 if no step is ever taken along it. */
int64_t swi_selection_stride(const swi_job *job, const swi_selection *selection, int dim);

/* Adds to the table the offsets of the operand `indices`, which broadcasts to its shape. */
bool swi_selection_choose(swi_job *job, swi_selection *selection, int indices, swi_choice choice);

/* This is the guess of an operation that takes indices. Rearranged to fit, they would choose other
 * elements. */
void swi_guess_nothing(swi_search search);

/* The operand `index` may be on meta only if operand 0 is. */
bool swi_check_index_device(swi_job *job, int index);

/* This is the loop of an operation that reads the selection which its settings begin with. */
bool swi_run_selection(swi_job *job, const swi_operand *out);

/* Writes `from`, of the selection's shape and dtype, to the chosen elements of the storage at
 * `data`. */
void swi_selection_write(const swi_selection *selection, char *data, swi_operand from);

/* Counts the true elements of a mask of one-byte elements, for a rule. If that is interrupted, it
 * refuses the job. */
bool swi_count_mask(swi_job *job, sw_dims shape, swi_operand mask, swi_mask_counts *counts,
                    int64_t *total);

#endif
