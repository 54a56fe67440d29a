#include "support/layouts.h"

int64_t slot_of(const sw_layout *layout, int64_t number) {
    int64_t slot = layout->offset;
    for (int d = layout->rank - 1; d >= 0; number /= layout->shape[d--])
        slot += number % layout->shape[d] * layout->strides[d];
    return slot;
}

void place_layout(sw_layout *layout, int64_t lowest) {
    layout->offset = lowest;
    for (int d = 0; d < layout->rank; d++)
        layout->offset -= (layout->shape[d] - 1) * swi_min(layout->strides[d], 0);
}

sw_layout random_layout(uint64_t *seed, int most_rank, int64_t most_size, int64_t most_stride) {
    sw_layout layout = {.rank = (int)random_between(seed, 0, most_rank)};
    for (int d = 0; d < layout.rank; d++) {
        layout.shape[d] = random_between(seed, 1, most_size);
        layout.strides[d] = random_between(seed, -most_stride, most_stride);
    }
    place_layout(&layout, random_between(seed, 0, most_stride));
    return layout;
}

static int64_t draw_number(uint64_t *seed, bool extreme) {
    static const int64_t ends[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_MAX - 1, 63, 64, -65,
                                   1LL << 31, INT64_MAX / 2, 1LL << 62, -(1LL << 62)};
    if (extreme && random_bits(seed) % 4 == 0)
        return ends[random_bits(seed) % SWI_COUNT(ends)];
    return random_between(seed, -2, 3);
}

/* The factors of the element count in some order, or the dims in some order. */
static size_t draw_fitting_list(uint64_t *seed, const sw_layout *in, swi_rule rule, int64_t *list) {
    size_t count = 0;
    if (rule == SWI_RULE_VIEW || rule == SWI_RULE_RESHAPE) {
        int64_t left = sw_layout_numel(in);
        for (int tries = 0; tries < 4; tries++) {
            int64_t size = random_between(seed, 1, 6);
            if (left % size == 0)
                left /= list[count++] = size;
        }
        list[count++] = left;
    }
    for (int d = 0; rule == SWI_RULE_PERMUTE && d < in->rank; d++)
        list[count++] = d;
    for (size_t i = count; i > 1; i--) {
        int64_t *other = &list[random_bits(seed) % i], held = *other;
        *other = list[i - 1];
        list[i - 1] = held;
    }
    for (int d = -1; rule == SWI_RULE_EXPAND && d < in->rank; d++)
        list[count++] = d < 0 || in->shape[d] == 1 ? random_between(seed, 1, 3) : -1;
    return count;
}

static void draw_subscripts(uint64_t *seed, size_t count, bool extreme, random_call *drawn) {
    for (size_t i = 0; i < count; i++) {
        sw_subscript *item = &drawn->subscripts[i];
        *item = SW_NEW_AXIS;
        if (count < SW_MAX_DIMS / 2)
            item->kind = (sw_subscript_kind)random_between(seed, 0, SW_SUBSCRIPT_ELLIPSIS);
        item->start = draw_number(seed, extreme);
        item->stop = random_bits(seed) & 1 ? SW_OMITTED : draw_number(seed, extreme);
        item->step = draw_number(seed, extreme);
    }
    drawn->call = swi_index_call((sw_subscripts){drawn->subscripts, count});
}

void draw_call(uint64_t *seed, const sw_layout *in, bool extreme, random_call *drawn) {
    swi_rule rule = (swi_rule)random_between(seed, SWI_RULE_CONTIGUOUS, SWI_RULE_VIEW_AS_COMPLEX);
    swi_call *call = &drawn->call;
    *call = (swi_call){.rule = rule};
    bool is_long = extreme && random_bits(seed) % 8 == 0;
    size_t count = (size_t)random_between(seed, 0, 3) + (is_long ? SW_MAX_DIMS - 2 : 0);
    for (int n = 0; n < 3; n++)
        call->numbers[n] = draw_number(seed, extreme);
    for (int n = 0; n < 2; n++) {
        for (size_t i = 0; i < count; i++)
            drawn->lists[n][i] = i < 3 ? draw_number(seed, extreme) : 1;
        call->lists[n] = sw_dims_of(drawn->lists[n], count);
    }
    size_t fitting = random_bits(seed) % 4 ? draw_fitting_list(seed, in, rule, drawn->lists[0]) : 0;
    call->lists[0].count = fitting ? fitting : count;
    if (rule == SWI_RULE_INDEX)
        draw_subscripts(seed, count, extreme, drawn);
    if (rule == SWI_RULE_CONTIGUOUS || rule == SWI_RULE_CLONE)
        call->numbers[0] = random_between(seed, SW_PRESERVE_FORMAT, SW_CHANNELS_LAST_3D);
    if (rule == SWI_RULE_TO || rule == SWI_RULE_VIEW_DTYPE) {
        call->numbers[0] = random_between(seed, SW_BOOL, SW_COMPLEX128);
        call->numbers[1] = rule == SWI_RULE_TO ? SW_PRESERVE_FORMAT : SW_FLOAT32;
    }
    if (rule == SWI_RULE_AS_STRIDED)
        call->numbers[1] = INT64_MAX;
}
