/* What the layout rules share.
 *
 * In a valid layout the number of elements fits int64_t, no stride is INT64_MIN, the offset is not
 * negative, and every element's slot lies from 0 to INT64_MAX. The strides of dims of size 1, and
 * all those of an empty layout, are not bounded by that, so arithmetic on strides is checked. */
#ifndef SWI_LAYOUT_LAYOUT_H
#define SWI_LAYOUT_LAYOUT_H

#include <stridewise/layout.h>

#include "base/checked.h"

/* `return SWI_REFUSE(why, .reason = ...)`. Unless the fields say otherwise, the refusal is a
 * runtime error about a bad argument. base/text.h gives the syntax of a reason. */
#define SWI_REFUSE(why, ...) swi_refuse(why, &(const sw_refusal){__VA_ARGS__})

static inline bool swi_refuse(sw_refusal *why, const sw_refusal *refusal) {
    if (why)
        *why = *refusal;
    return false;
}

static inline bool swi_refuse_overflow(sw_refusal *why) {
    return SWI_REFUSE(why, .reason = "a size, stride or offset of the result overflows 64 bits");
}

/* Sets of dims are kept as bits. These give the set of one dim, and of the first `count`. */
static inline uint64_t swi_bit(int dim) {
    return (uint64_t)1 << dim;
}

static inline uint64_t swi_first_bits(int count) {
    return count == SW_MAX_DIMS ? UINT64_MAX : swi_bit(count) - 1;
}

static inline sw_dims swi_shape(const sw_layout *layout) {
    return sw_dims_of(layout->shape, (size_t)layout->rank);
}

static inline sw_dims swi_strides(const sw_layout *layout) {
    return sw_dims_of(layout->strides, (size_t)layout->rank);
}

/* These build a layout one dim at a time. */
static inline void swi_layout_begin(sw_layout *out, int64_t offset) {
    out->rank = 0;
    out->offset = offset;
}

static inline void swi_layout_push(sw_layout *out, int64_t size, int64_t stride) {
    out->shape[out->rank] = size;
    out->strides[out->rank++] = stride;
}

/* Appends the dims of `in` from `first` up to `end`. */
static inline void swi_layout_push_dims(sw_layout *out, const sw_layout *in, int first, int end) {
    for (int d = first; d < end; d++)
        swi_layout_push(out, in->shape[d], in->strides[d]);
}

/* This is much quicker than assignment, which would copy all 64 dims. */
static inline void swi_layout_copy(sw_layout *out, const sw_layout *in) {
    swi_layout_begin(out, in->offset);
    swi_layout_push_dims(out, in, 0, in->rank);
}

/* Multiplies, and returns false unless the product can serve as a stride. */
static inline bool swi_stride_product(int64_t a, int64_t b, int64_t *stride) {
    return swi_multiply(a, b, stride) && *stride != INT64_MIN;
}

/* Whether one step along the outer dim goes exactly as far as the whole inner dim. */
static inline bool swi_adjacent(int64_t outer_stride, int64_t inner_size, int64_t inner_stride) {
    int64_t span;
    return swi_multiply(inner_size, inner_stride, &span) && span == outer_stride;
}

bool swi_dims_equal(sw_dims a, sw_dims b);

/* The product of sizes that are not negative; false if it overflows, even on its way to 0. */
static inline bool swi_count_elements(sw_dims shape, int64_t *count) {
    bool fits = true;
    int64_t product = 1;
    for (size_t d = 0; d < shape.count; d++)
        fits &= swi_multiply(product, shape.values[d], &product);
    *count = product;
    return fits;
}

static inline int64_t swi_layout_numel(const sw_layout *layout) {
    int64_t count = 1;
    for (int d = 0; d < layout->rank; d++)
        swi_multiply(count, layout->shape[d], &count);
    return count;
}

/* The lowest and highest slots of a layout that is not empty; false if they overflow. */
bool swi_layout_reach(const sw_layout *layout, int64_t *lowest, int64_t *highest);

/* How many slots a storage needs to hold a valid layout, at most INT64_MAX. */
int64_t swi_layout_slots(const sw_layout *layout);

/* sw_layout_order for several layouts of one shape: the first that tells two dims apart decides. */
void swi_layouts_order(const sw_layout *layouts, int count, int *order);

/* sw_layout_overlap, when the storage of `b` starts `distance` bytes after that of `a`. */
sw_overlap swi_overlap_at(const sw_layout *a, int64_t a_element_size, const sw_layout *b,
                          int64_t b_element_size, int64_t distance, int64_t budget);

/* Stores in order[i] the dim that movedim brings to place i. */
bool swi_movedim_order(int rank, sw_dims source, sw_dims destination, int *order, sw_refusal *why);

/* ---- Checks on arguments, each of which refuses as a rule does ---- */

/* Checks that a result may have this many dims. */
static inline bool swi_check_rank(size_t rank, sw_refusal *why) {
    return rank <= SW_MAX_DIMS ||
           SWI_REFUSE(why, .reason = "that takes {0} dims, and a tensor can have at most {1}",
                      .facts = {(int64_t)rank, SW_MAX_DIMS});
}

/* Checks that the list is readable and not longer than a rank can be. */
static inline bool swi_check_list(sw_dims list, sw_refusal *why) {
    if (list.count && !list.values)
        return SWI_REFUSE(why, .category = SW_VALUE_ERROR, .reason = "a list's values are NULL");
    return swi_check_rank(list.count, why);
}

/* Checks that the list is a shape: no size is negative, and their product fits. */
bool swi_check_shape(sw_dims shape, sw_refusal *why);

/* Turns `dim`, which may count from the end, into an index below `rank`. As in PyTorch, a tensor
 * with no dims takes 0 and -1 as if it had one. */
bool swi_wrap_dim(int64_t dim, int rank, int *wrapped, sw_refusal *why);

/* swi_wrap_dim, except that a tensor with no dims takes none. */
bool swi_wrap_real_dim(int64_t dim, int rank, int *wrapped, sw_refusal *why);

/* Wraps a list in which no dim may repeat, and gives the dims as bits too. */
bool swi_wrap_dims(sw_dims dims, int rank, int *wrapped, uint64_t *mask, sw_refusal *why);

/* Turns `index`, which may count from the end, into an entry of `dim`. */
bool swi_wrap_index(const sw_layout *layout, int dim, int64_t index, int64_t *wrapped,
                    sw_refusal *why);

#endif
