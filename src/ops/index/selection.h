/* Elements of a tensor that indices choose, as a layout and a table of offsets from it.
 *
 * The table is built, and so every index checked, before an element moves. It is our own, so it
 * does not matter if the indices share memory with the destination. All of these may run long
 * loops: give them tensors that are held. */
#ifndef SWI_OPS_INDEX_SELECTION_H
#define SWI_OPS_INDEX_SELECTION_H

#include "loop/gather/gather.h"
#include "tensor/write.h"

typedef struct swi_selection {
    const swi_attempt *attempt;
    const sw_tensor *tensor;
    const sw_layout *layout; /* over the tensor's storage; entry 0 of each dim that is chosen in */
    sw_dims table_shape;
    int64_t table_strides[SW_MAX_DIMS]; /* in the dims of `layout` */
    int64_t *table, length;             /* NULL and 0 if there is nothing to look up */
    bool is_begun;
} swi_selection;

/* Opens a selection whose table, of `table_shape`, lies along the dims of `layout` from `first` on,
 * each of which it matches or has size 1 in. Close it even if that fails. */
sw_error *swi_selection_open(swi_selection *selection, const swi_attempt *attempt,
                             const sw_tensor *tensor, const sw_layout *layout, sw_dims table_shape,
                             int first);
void swi_selection_close(swi_selection *selection);

/* A dim of the tensor to choose in, and how to refuse an index outside it. */
typedef struct swi_choice {
    int dim;
    bool counts_from_end;
    sw_category category;
} swi_choice;

/* The bytes between the entries of a dim; 0 if no step is ever taken along it. */
int64_t swi_byte_stride(const sw_tensor *tensor, int dim);

/* Adds to the table the offsets of `indices`, whose layout has the table's shape. */
sw_error *swi_selection_choose(swi_selection *selection, const swi_access *indices,
                               swi_choice choice);

/* Refuses indices on meta for a tensor that is not; NULL if the two can go together. */
sw_error *swi_check_index_device(const swi_attempt *attempt, const sw_tensor *tensor,
                                 const sw_tensor *index);

/* The attempt's result: the chosen elements, in a new tensor of this layout. */
sw_tensor *swi_selection_read(const swi_selection *selection, const sw_layout *result);

/* The same into a new tensor that has values. */
void swi_selection_read_into(const swi_selection *selection, const sw_tensor *result);

/* Gives `source` the selection's shape, which it is known to suit. */
typedef void swi_fitting(const sw_layout *source, sw_dims shape, sw_layout *out);

/* Writes to the chosen elements of a tensor that has been checked for it. `source` is of its dtype,
 * and if the two overlap it is read first, in a copy that is on record as `form`. */
sw_error *swi_selection_write(const swi_selection *selection, const sw_tensor *source,
                              swi_fitting *fit, const char *form);
void swi_selection_fill(const swi_selection *selection, sw_scalar value);

/* Counts the true elements of an open mask. Then lists their indices times `weights`, summed. */
int64_t swi_mask_count(const swi_access *mask, swi_tally *tally);
void swi_mask_list(const swi_access *mask, const swi_tally *tally, const int64_t *weights,
                   int64_t *list);

#endif
