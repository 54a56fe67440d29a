#include "support/layouts.h"

#include <stridewise/create.h>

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
static size_t draw_fitting_list(uint64_t *seed, const sw_layout *in, view_kind kind,
                                int64_t *list) {
    size_t count = 0;
    if (kind == KIND_VIEW || kind == KIND_RESHAPE) {
        int64_t left = sw_layout_numel(in);
        for (int tries = 0; tries < 4; tries++) {
            int64_t size = random_between(seed, 1, 6);
            if (left % size == 0)
                left /= list[count++] = size;
        }
        list[count++] = left;
    }
    for (int d = 0; kind == KIND_PERMUTE && d < in->rank; d++)
        list[count++] = d;
    for (size_t i = count; i > 1; i--) {
        int64_t *other = &list[random_bits(seed) % i], held = *other;
        *other = list[i - 1];
        list[i - 1] = held;
    }
    for (int d = -1; kind == KIND_EXPAND && d < in->rank; d++)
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

static const swi_op *op_of(sw_tensor *view) {
    const swi_op *op = view->step->call.op;
    sw_release(view);
    return op;
}

static const swi_op *op_of_pieces(sw_error *error, sw_pieces **pieces) {
    assert_null(error);
    const swi_op *op = op_of(sw_pieces_get(*pieces, 0));
    sw_pieces_release(*pieces);
    return op;
}

/* Most descriptors are private to their files, so they are read from the steps of real views. */
static const swi_op *op_of_kind(view_kind kind) {
    static const swi_op *ops[KIND_COUNT] = {[KIND_CONTIGUOUS] = &swi_op_contiguous,
                                            [KIND_CLONE] = &swi_op_clone,
                                            [KIND_TO] = &swi_op_to,
                                            [KIND_VIEW] = &swi_op_view,
                                            [KIND_RESHAPE] = &swi_op_reshape,
                                            [KIND_FLATTEN] = &swi_op_flatten,
                                            [KIND_SQUEEZE] = &swi_op_squeeze,
                                            [KIND_SQUEEZE_DIMS] = &swi_op_squeeze_dims,
                                            [KIND_UNSQUEEZE] = &swi_op_unsqueeze,
                                            [KIND_TRANSPOSE] = &swi_op_transpose,
                                            [KIND_T_MATRIX] = &swi_op_t,
                                            [KIND_REVERSE] = &swi_op_T,
                                            [KIND_MT] = &swi_op_mT,
                                            [KIND_PERMUTE] = &swi_op_permute,
                                            [KIND_MOVEDIM] = &swi_op_movedim,
                                            [KIND_NARROW] = &swi_op_narrow,
                                            [KIND_INDEX] = &swi_op_index,
                                            [KIND_EXPAND] = &swi_op_expand,
                                            [KIND_AS_STRIDED] = &swi_op_as_strided,
                                            [KIND_SPLIT_WITH_SIZES] = &swi_op_split_with_sizes};
    if (ops[kind])
        return ops[kind];
    SW_AUTO sw_tensor *x = sw_zeros(SW_DIMS(2, 2), SW_FLOAT32, SW_META);
    SW_AUTO sw_tensor *complex = sw_view_as_complex(x);
    sw_pieces *pieces;
    ops[KIND_DETACH] = op_of(sw_detach(x));
    ops[KIND_UNFLATTEN] = op_of(sw_unflatten(x, 0, SW_DIMS(2, 1)));
    ops[KIND_SELECT] = op_of(sw_select(x, 0, 0));
    ops[KIND_DIAGONAL] = op_of(sw_diagonal(x, 0, 0, 1));
    ops[KIND_SPLIT] = op_of_pieces(sw_split(x, 1, 0, &pieces), &pieces);
    ops[KIND_CHUNK] = op_of_pieces(sw_chunk(x, 2, 0, &pieces), &pieces);
    ops[KIND_UNBIND] = op_of_pieces(sw_unbind(x, 0, &pieces), &pieces);
    ops[KIND_UNFOLD] = op_of(sw_unfold(x, 0, 1, 1));
    ops[KIND_VIEW_DTYPE] = op_of(sw_view_dtype(x, SW_INT32));
    ops[KIND_VIEW_AS_REAL] = op_of(sw_view_as_real(complex));
    ops[KIND_VIEW_AS_COMPLEX] = complex->step->call.op;
    return ops[kind];
}

void draw_call(uint64_t *seed, const sw_layout *in, bool extreme, random_call *drawn) {
    view_kind kind = drawn->kind =
        (view_kind)random_between(seed, KIND_CONTIGUOUS, KIND_VIEW_AS_COMPLEX);
    swi_call *call = &drawn->call;
    *call = (swi_call){.op = op_of_kind(kind)};
    bool is_long = extreme && random_bits(seed) % 8 == 0;
    size_t count = (size_t)random_between(seed, 0, 3) + (is_long ? SW_MAX_DIMS - 2 : 0);
    for (int n = 0; n < 3; n++)
        call->numbers[n] = draw_number(seed, extreme);
    for (int n = 0; n < 2; n++) {
        for (size_t i = 0; i < count; i++)
            drawn->lists[n][i] = i < 3 ? draw_number(seed, extreme) : 1;
        call->lists[n] = sw_dims_of(drawn->lists[n], count);
    }
    size_t fitting = random_bits(seed) % 4 ? draw_fitting_list(seed, in, kind, drawn->lists[0]) : 0;
    call->lists[0].count = fitting ? fitting : count;
    if (kind == KIND_INDEX)
        draw_subscripts(seed, count, extreme, drawn);
    if (kind == KIND_CONTIGUOUS || kind == KIND_CLONE)
        call->numbers[0] = random_between(seed, SW_PRESERVE_FORMAT, SW_CHANNELS_LAST_3D);
    if (kind == KIND_TO || kind == KIND_VIEW_DTYPE) {
        call->numbers[0] = random_between(seed, SW_BOOL, SW_COMPLEX128);
        call->numbers[1] = kind == KIND_TO ? SW_PRESERVE_FORMAT : SW_FLOAT32;
    }
    if (kind == KIND_CLONE || kind == KIND_TO)
        call->keeps_order = kind == KIND_TO || call->numbers[0] == SW_PRESERVE_FORMAT;
    if (kind == KIND_AS_STRIDED)
        call->numbers[1] = INT64_MAX;
}
