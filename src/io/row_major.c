/* A piece is some entries of one dim, the `cut`, with the whole of every dim after it. The cut is
 * the first dim of which one entry fits the buffer, so pieces are as large as they can be, and each
 * is a strided block that the copy engine can tile. */
#include "io/row_major.h"

#include <errno.h>

#include "base/blocks.h"

typedef struct piece_plan {
    int cut;
    int64_t entry_count;       /* elements in one entry of the cut */
    int64_t entries_per_piece; /* the last piece of a run may have fewer */
} piece_plan;

static piece_plan plan_pieces(const sw_layout *layout, int64_t capacity) {
    piece_plan plan = {.cut = layout->rank - 1, .entry_count = 1};
    while (plan.cut > 0 && layout->shape[plan.cut] <= capacity / plan.entry_count)
        plan.entry_count *= layout->shape[plan.cut--];
    plan.entries_per_piece = swi_min(capacity / plan.entry_count, layout->shape[plan.cut]);
    return plan;
}

/* Copies the piece that begins with element number `first`, and returns its number of elements. */
static int64_t gather(const swi_access *access, const piece_plan *plan, int64_t first, char *buffer,
                      sw_dtype dtype) {
    const sw_layout *layout = &access->layout;
    sw_layout piece, dense;
    int64_t entry = first / plan->entry_count, size = layout->shape[plan->cut];
    swi_layout_begin(&piece, 0);
    swi_layout_push_dims(&piece, layout, plan->cut, layout->rank);
    piece.shape[0] = swi_min(plan->entries_per_piece, size - entry % size);
    sw_layout_dense(swi_shape(&piece), SW_CONTIGUOUS_FORMAT, &dense, NULL);
    swi_operand from = swi_access_operand(access);
    from.strides = piece.strides;
    for (int d = plan->cut; d >= 0; d--) {
        from.data += entry % layout->shape[d] * layout->strides[d] * swi_dtypes[from.dtype].size;
        entry /= layout->shape[d];
    }
    swi_loop loop = swi_loop_begin(sw_layout_numel(&piece));
    swi_copy(piece.rank, piece.shape, (swi_operand){buffer, dtype, dense.strides}, from);
    swi_loop_end(loop);
    return piece.shape[0] * plan->entry_count;
}

int swi_gather_row_major(const swi_access *access, sw_dtype dtype, int64_t most_bytes,
                         swi_sink *sink, void *context) {
    int64_t size = swi_dtypes[dtype].size, count = sw_layout_numel(&access->layout);
    if (count == 0)
        return 0;
    if (count == 1) {
        _Alignas(SWI_MAX_ELEMENT_SIZE) char element[SWI_MAX_ELEMENT_SIZE];
        swi_convert(element, dtype, swi_access_operand(access).data, access->dtype, 1);
        return sink(context, element, size);
    }
    piece_plan plan = plan_pieces(&access->layout, most_bytes / size);
    size_t nbytes = (size_t)(plan.entries_per_piece * plan.entry_count * size);
    char *buffer = swi_block_allocate(nbytes, false);
    if (!buffer)
        return ENOMEM;
    int errnum = 0;
    for (int64_t done = 0; done < count && !errnum;) {
        int64_t gathered = gather(access, &plan, done, buffer, dtype);
        errnum = sink(context, buffer, gathered * size);
        done += gathered;
    }
    swi_block_free(buffer, nbytes);
    return errnum;
}

int swi_emit_row_major(const swi_access *access, sw_dtype dtype, int64_t most_bytes, swi_sink *sink,
                       void *context) {
    int64_t count = sw_layout_numel(&access->layout);
    if (count && dtype == access->dtype &&
        sw_layout_is_contiguous(&access->layout, SW_CONTIGUOUS_FORMAT))
        return sink(context, swi_access_operand(access).data, count * swi_dtypes[dtype].size);
    return swi_gather_row_major(access, dtype, most_bytes, sink, context);
}
