/* Running a call's rule. */
#include "history/call.h"
#include "layout/reduce.h"

static bool apply_copy(const swi_call *call, const sw_layout *in, sw_layout *out, bool *copies,
                       sw_refusal *why) {
    sw_memory_format format = (sw_memory_format)call->numbers[call->rule == SWI_RULE_TO];
    if (call->rule != SWI_RULE_CONTIGUOUS) {
        *copies = true;
        return sw_layout_like(in, format, out, why);
    }
    *copies = !sw_memory_format_name(format) || !sw_layout_is_contiguous(in, format);
    swi_layout_copy(out, in);
    return !*copies || sw_layout_dense(swi_shape(in), format, out, why);
}

static bool apply_uncommon(const swi_call *call, const sw_layout *in, sw_layout *out,
                           sw_refusal *why) {
    const int64_t *n = call->numbers;
    int64_t count;
    switch (call->rule) {
    case SWI_RULE_REDUCE:
        return swi_layout_reduce(in, call->lists[0], n[1], out, &(uint64_t){0}, why);
    case SWI_RULE_MOVEDIM:
        return sw_layout_movedim(in, call->lists[0], call->lists[1], out, why);
    case SWI_RULE_DIAGONAL:
        return sw_layout_diagonal(in, n[0], n[1], n[2], out, why);
    case SWI_RULE_SPLIT:
        return sw_layout_split(in, n[0], n[1], n[2], out, &count, why);
    case SWI_RULE_SPLIT_WITH_SIZES:
        return sw_layout_split_with_sizes(in, call->lists[0], n[0], n[1], out, &count, why);
    case SWI_RULE_CHUNK:
        return sw_layout_chunk(in, n[0], n[1], n[2], out, &count, why);
    case SWI_RULE_UNBIND:
        return sw_layout_unbind(in, n[0], n[1], out, &count, why);
    case SWI_RULE_UNFOLD:
        return sw_layout_unfold(in, n[0], n[1], n[2], out, why);
    case SWI_RULE_AS_STRIDED:
        return sw_layout_strided(call->lists[0], call->lists[1], n[0], n[1], out, why);
    case SWI_RULE_VIEW_DTYPE:
        return sw_layout_view_dtype(in, sw_dtype_size((sw_dtype)n[1]),
                                    sw_dtype_size((sw_dtype)n[0]), out, why);
    case SWI_RULE_VIEW_AS_REAL:
        return sw_layout_view_as_real(in, out, why);
    case SWI_RULE_VIEW_AS_COMPLEX:
        return sw_layout_view_as_complex(in, out, why);
    default:
        swi_layout_copy(out, in);
        return true;
    }
}

bool swi_call_apply(const swi_call *call, const sw_layout *in, sw_layout *out, bool *copies,
                    sw_refusal *why) {
    const int64_t *n = call->numbers;
    *copies = false;
    switch (call->rule) {
    case SWI_RULE_CONTIGUOUS:
    case SWI_RULE_CLONE:
    case SWI_RULE_TO:
        return apply_copy(call, in, out, copies, why);
    case SWI_RULE_VIEW:
        return sw_layout_view(in, call->lists[0], out, why);
    case SWI_RULE_RESHAPE:
        return sw_layout_reshape(in, call->lists[0], out, copies, why);
    case SWI_RULE_FLATTEN:
        return sw_layout_flatten(in, n[0], n[1], out, copies, why);
    case SWI_RULE_UNFLATTEN:
        return sw_layout_unflatten(in, n[0], call->lists[0], out, why);
    case SWI_RULE_SQUEEZE:
        return sw_layout_squeeze(in, out, why);
    case SWI_RULE_SQUEEZE_DIMS:
        return sw_layout_squeeze_dims(in, call->lists[0], out, why);
    case SWI_RULE_UNSQUEEZE:
        return sw_layout_unsqueeze(in, n[0], out, why);
    case SWI_RULE_TRANSPOSE:
        return sw_layout_transpose(in, n[0], n[1], out, why);
    case SWI_RULE_T_MATRIX:
        return sw_layout_t(in, out, why);
    case SWI_RULE_T:
        return sw_layout_T(in, out, why);
    case SWI_RULE_MT:
        return sw_layout_mT(in, out, why);
    case SWI_RULE_PERMUTE:
        return sw_layout_permute(in, call->lists[0], out, why);
    case SWI_RULE_NARROW:
        return sw_layout_narrow(in, n[0], n[1], n[2], out, why);
    case SWI_RULE_SELECT:
        return sw_layout_select(in, n[0], n[1], out, why);
    case SWI_RULE_INDEX:
        return sw_layout_index(in, swi_call_subscripts(call), out, why);
    case SWI_RULE_EXPAND:
        return sw_layout_expand(in, call->lists[0], out, why);
    default:
        return apply_uncommon(call, in, out, why);
    }
}
