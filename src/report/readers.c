/* The readers of a slot are the solutions of  sum(index[d] * stride[d]) = slot - offset.
 *
 * Reversing a dim changes no count, so strides are made positive, and a dim of stride 0 only
 * multiplies the count. The rest are searched from the largest stride down. With `distance` left to
 * cover, an index is worth trying only if it leaves between 0 and the reach of the later dims. In a
 * layout made by slicing and permuting, that is one index at most. */
#include "report/readers.h"

enum {
    STEPS_FOR_A_SLOT = 4096,
    STEPS_FOR_ALL_SLOTS = 400000
};

static void insert_by_stride(sw_layout *layout, int64_t size, int64_t stride) {
    int at = layout->rank++;
    for (; at > 0 && layout->strides[at - 1] < stride; at--) {
        layout->shape[at] = layout->shape[at - 1];
        layout->strides[at] = layout->strides[at - 1];
    }
    layout->shape[at] = size;
    layout->strides[at] = stride;
}

void swi_footprint_of(const sw_layout *layout, swi_footprint *footprint) {
    *footprint = (swi_footprint){.repeats = swi_min(sw_layout_numel(layout), 1)};
    if (footprint->repeats == 0)
        return;
    sw_layout *moving = &footprint->moving;
    swi_layout_reach(layout, &moving->offset, &(int64_t){0});
    for (int d = 0; d < layout->rank; d++)
        if (layout->shape[d] == 1 || layout->strides[d] == 0)
            footprint->repeats *= layout->shape[d];
        else
            insert_by_stride(moving, layout->shape[d], swi_abs(layout->strides[d]));
    for (int d = moving->rank - 1; d >= 0; d--)
        footprint->reach[d] = footprint->reach[d + 1] + (moving->shape[d] - 1) * moving->strides[d];
}

/* Stops on finding `enough`, or when `*steps` goes below 0. */
static int64_t count_solutions(const swi_footprint *footprint, int dim, int64_t distance,
                               int64_t enough, int64_t *steps) {
    if (--*steps < 0 || distance < 0 || distance > footprint->reach[dim])
        return 0;
    if (dim == footprint->moving.rank)
        return 1;
    int64_t stride = footprint->moving.strides[dim], count = 0;
    int64_t first = swi_divide_up(swi_max(0, distance - footprint->reach[dim + 1]), stride);
    int64_t last = swi_min(footprint->moving.shape[dim] - 1, distance / stride);
    for (int64_t i = first; i <= last && count < enough && *steps >= 0; i++)
        count += count_solutions(footprint, dim + 1, distance - i * stride, enough - count, steps);
    return count;
}

swi_readers swi_readers_of(const swi_footprint *footprint, int64_t slot) {
    int64_t steps = STEPS_FOR_A_SLOT;
    int64_t count =
        count_solutions(footprint, 0, slot - footprint->moving.offset, INT64_MAX, &steps);
    return (swi_readers){.count = count * footprint->repeats, .is_exact = steps >= 0};
}

bool swi_count_slots_read(const swi_footprint *footprint, int64_t *read, int64_t *shared) {
    int64_t steps = STEPS_FOR_ALL_SLOTS;
    *read = *shared = 0;
    if (sw_layout_self_overlap(&footprint->moving, SW_OVERLAP_BUDGET) == SW_OVERLAP_NO) {
        *read = footprint->repeats ? sw_layout_numel(&footprint->moving) : 0;
        *shared = footprint->repeats > 1 ? *read : 0;
        return true;
    }
    for (int64_t distance = 0; distance <= footprint->reach[0] && steps >= 0; distance++) {
        int64_t count = count_solutions(footprint, 0, distance, 2, &steps) * footprint->repeats;
        *read += count > 0 ? 1 : 0;
        *shared += count > 1 ? 1 : 0;
    }
    return steps >= 0;
}
