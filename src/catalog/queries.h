/* The adapters of queries.def. */
#ifndef SWI_CATALOG_QUERIES_H
#define SWI_CATALOG_QUERIES_H

#include "catalog/adapters.h"

/* Lists the dims from the slowest in memory to the fastest, in the call's arena. */
static inline sw_error *dim_order(const swi_context *context, const sw_tensor *input,
                                  sw_dims *list) {
    sw_layout layout;
    sw_tensor_layout(input, &layout);
    int rank = layout.rank, fastest_first[SW_MAX_DIMS];
    int64_t *order = swi_arena_take(context->arena, (size_t)rank, sizeof *order);
    if (!order)
        return swi_refuse_call(context, SW_MEMORY_ERROR, "dim_order", "out of memory");
    /* The strides decide, unless the layout is in exactly one of the two formats. */
    static const int64_t channels_last[] = {0, 2, 3, 1};
    bool is_row_major = sw_layout_is_contiguous(&layout, SW_CONTIGUOUS_FORMAT);
    bool is_channels_last = sw_layout_is_contiguous(&layout, SW_CHANNELS_LAST);
    sw_layout_order(&layout, fastest_first);
    for (int d = 0; d < rank; d++)
        order[d] = is_row_major == is_channels_last ? fastest_first[rank - 1 - d]
                   : is_row_major                   ? d
                                                    : channels_last[d];
    *list = sw_dims_of(order, (size_t)rank);
    return NULL;
}

static inline sw_error *promote_types(const swi_context *context, sw_dtype a, sw_dtype b,
                                      sw_dtype *promoted) {
    if (sw_promote_types(a, b, promoted))
        return NULL;
    return swi_refuse_call(context, SW_RUNTIME_ERROR, "promote_types",
                           "%s and %s have no common dtype: convert one with to()",
                           sw_dtype_name(a), sw_dtype_name(b));
}

static inline sw_error *refuse_autograd(const swi_context *context, const char *op) {
    return swi_refuse_call(context, SW_RUNTIME_ERROR, op,
                           "%s() is not supported: Stridewise has no autograd", op);
}

#endif
