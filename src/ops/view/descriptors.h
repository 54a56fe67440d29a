/* The views and copies that other code names. Explanations write their fixes in these, so this one
 * header of src/ops may be included from the layers below. A view that nothing else names needs no
 * line here. */
#ifndef SWI_OPS_VIEW_DESCRIPTORS_H
#define SWI_OPS_VIEW_DESCRIPTORS_H

#include "history/call.h"

extern const swi_op swi_op_view, swi_op_reshape, swi_op_flatten, swi_op_squeeze,
    swi_op_squeeze_dims, swi_op_unsqueeze, swi_op_transpose, swi_op_t, swi_op_T, swi_op_mT,
    swi_op_permute, swi_op_movedim, swi_op_narrow, swi_op_index, swi_op_split_with_sizes,
    swi_op_expand, swi_op_as_strided, swi_op_resize, swi_op_contiguous, swi_op_clone, swi_op_to;

static inline swi_call swi_reshape_call(sw_dims shape) {
    return (swi_call){.op = &swi_op_reshape, .lists = {shape}};
}

static inline swi_call swi_expand_call(sw_dims shape) {
    return (swi_call){.op = &swi_op_expand, .lists = {shape}};
}

static inline swi_call swi_unsqueeze_call(int64_t dim) {
    return (swi_call){.op = &swi_op_unsqueeze, .numbers = {dim}};
}

static inline swi_call swi_squeeze_call(const int64_t *dim) {
    return (swi_call){.op = &swi_op_squeeze_dims, .lists = {sw_dims_of(dim, 1)}};
}

static inline swi_call swi_movedim_call(const int64_t *from, const int64_t *to) {
    return (swi_call){.op = &swi_op_movedim, .lists = {sw_dims_of(from, 1), sw_dims_of(to, 1)}};
}

static inline swi_call swi_index_call(sw_subscripts subscripts) {
    size_t most = SIZE_MAX / sizeof(sw_subscript); /* An absurd count must stay absurd. */
    size_t size = (subscripts.count < most ? subscripts.count : most) * sizeof(sw_subscript);
    return (swi_call){.op = &swi_op_index, .extra = subscripts.values, .extra_size = size};
}

static inline swi_call swi_clone_call(sw_memory_format format) {
    return (swi_call){
        .op = &swi_op_clone, .numbers = {format}, .keeps_order = format == SW_PRESERVE_FORMAT};
}

static inline swi_call swi_to_call(sw_dtype dtype, sw_memory_format format) {
    return (swi_call){
        .op = &swi_op_to, .numbers = {dtype, format}, .keeps_order = format == SW_PRESERVE_FORMAT};
}

#endif
