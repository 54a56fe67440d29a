/* How many elements a layout has, and which slots they reach. */
#include "layout/layout.h"

bool swi_dims_equal(sw_dims a, sw_dims b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (a.values[i] != b.values[i])
            return false;
    return a.count == b.count;
}

int64_t sw_layout_numel(const sw_layout *layout) {
    return swi_layout_numel(layout);
}

bool swi_layout_reach(const sw_layout *layout, int64_t *lowest, int64_t *highest) {
    *lowest = *highest = layout->offset;
    for (int d = 0; d < layout->rank; d++) {
        int64_t span, *end = layout->strides[d] < 0 ? lowest : highest;
        if (!swi_multiply(layout->shape[d] - 1, layout->strides[d], &span) ||
            !swi_add(*end, span, end))
            return false;
    }
    return true;
}

int64_t swi_layout_slots(const sw_layout *layout) {
    int64_t lowest, highest;
    if (sw_layout_numel(layout) == 0)
        return 0;
    return swi_layout_reach(layout, &lowest, &highest) && highest < INT64_MAX ? highest + 1
                                                                              : INT64_MAX;
}

bool sw_layout_strided(sw_dims shape, sw_dims strides, int64_t offset, int64_t slots,
                       sw_layout *out, sw_refusal *why) {
    if (!swi_check_shape(shape, why) || !swi_check_list(strides, why))
        return false;
    if (shape.count != strides.count)
        return SWI_REFUSE(why,
                          .reason = "each size needs a stride, and it got {0 size} and {1 stride}",
                          .facts = {(int64_t)shape.count, (int64_t)strides.count});
    if (offset < 0)
        return SWI_REFUSE(why, .reason = "offset {0} lies before the storage", .facts = {offset});
    swi_layout_begin(out, offset);
    for (size_t d = 0; d < shape.count; d++) {
        if (strides.values[d] == INT64_MIN)
            return swi_refuse_overflow(why);
        swi_layout_push(out, shape.values[d], strides.values[d]);
    }
    int64_t lowest, highest;
    if (sw_layout_numel(out) == 0)
        return true;
    if (!swi_layout_reach(out, &lowest, &highest))
        return swi_refuse_overflow(why);
    if (lowest < 0)
        return SWI_REFUSE(why, .kind = SW_NEGATIVE_STRIDE, .facts = {lowest},
                          .reason = "a negative stride reaches slot {0}, before the storage");
    return highest < slots ||
           SWI_REFUSE(why, .reason = "it reaches slot {0}, and the storage has only {1 slot}",
                      .facts = {highest, slots});
}
