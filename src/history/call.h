/* A call as data, so that it can be run, remembered, written out, altered and tried again. */
#ifndef SWI_HISTORY_CALL_H
#define SWI_HISTORY_CALL_H

#include <stridewise/layout.h>

#include "base/text.h"

/* What a call does to a layout. Each comment gives the call's arguments. */
typedef enum swi_rule {
    SWI_RULE_NONE,       /* keeps the dims, lined up from the right, and their order in memory */
    SWI_RULE_OMITTED,    /* numbers: how many steps are forgotten; lists: each axis's first, last */
    SWI_RULE_REPLACE,    /* lays dims over a storage that owe nothing to the old ones */
    SWI_RULE_COMPUTE,    /* keeps the dims in order, but for those in `dropped` and `fresh` */
    SWI_RULE_REDUCE,     /* the same for a reduction. numbers: dtype, keepdim; lists: dims */
    SWI_RULE_CONTIGUOUS, /* numbers: format */
    SWI_RULE_CLONE,      /* numbers: format */
    SWI_RULE_TO,         /* numbers: dtype, format */
    SWI_RULE_DETACH,
    SWI_RULE_VIEW,      /* lists: shape */
    SWI_RULE_RESHAPE,   /* lists: shape */
    SWI_RULE_FLATTEN,   /* numbers: start_dim, end_dim */
    SWI_RULE_UNFLATTEN, /* numbers: dim; lists: sizes */
    SWI_RULE_SQUEEZE,
    SWI_RULE_SQUEEZE_DIMS, /* lists: dims */
    SWI_RULE_UNSQUEEZE,    /* numbers: dim */
    SWI_RULE_TRANSPOSE,    /* numbers: dim0, dim1 */
    SWI_RULE_T_MATRIX,
    SWI_RULE_T,
    SWI_RULE_MT,
    SWI_RULE_PERMUTE,          /* lists: dims */
    SWI_RULE_MOVEDIM,          /* lists: source, destination */
    SWI_RULE_NARROW,           /* numbers: dim, start, length */
    SWI_RULE_SELECT,           /* numbers: dim, index */
    SWI_RULE_INDEX,            /* extra: subscripts */
    SWI_RULE_DIAGONAL,         /* numbers: offset, dim1, dim2 */
    SWI_RULE_SPLIT,            /* numbers: size, dim, piece */
    SWI_RULE_SPLIT_WITH_SIZES, /* numbers: dim, piece; lists: sizes */
    SWI_RULE_CHUNK,            /* numbers: chunks, dim, piece */
    SWI_RULE_UNBIND,           /* numbers: dim, piece */
    SWI_RULE_EXPAND,           /* lists: shape */
    SWI_RULE_UNFOLD,           /* numbers: dim, size, step */
    SWI_RULE_AS_STRIDED,       /* numbers: offset, slots; lists: shape, strides */
    SWI_RULE_VIEW_DTYPE,       /* numbers: new dtype, old dtype */
    SWI_RULE_VIEW_AS_REAL,
    SWI_RULE_VIEW_AS_COMPLEX
} swi_rule;

/* `form` is the call as Python code, in which a letter after % takes the next argument of its sort:
 *   numbers  %i an integer, %a a dim, %d a dtype, %m a memory format as a keyword, if it is one
 *   lists    %l bare, %t as a tuple, %o bare if it has one item and else as a tuple
 *   extra    %x all of it as subscripts, %s as a string, %v the next sw_scalar,
 *            %k all of it as swi_keyword values, each after a comma
 * `verb` completes "cannot ... a tensor of shape (2, 3)", or just "cannot ..." for a call with no
 * input. Both are static strings, and may be NULL if the rule's own will do. */
typedef struct swi_call {
    swi_rule rule;
    const char *form, *verb;
    int64_t numbers[3];
    sw_dims lists[2];
    const void *extra;
    size_t extra_size;
    uint64_t dropped, fresh; /* a bit for each dim that the input loses, or that the result gains */
} swi_call;

/* name=value, or name=(value, value). With no values, the static `name` says it all. */
typedef struct swi_keyword {
    const char *name;
    size_t count;
    int64_t values[2];
} swi_keyword;

static inline swi_call swi_index_call(sw_subscripts subscripts) {
    size_t most = SIZE_MAX / sizeof(sw_subscript); /* so that an absurd count stays absurd */
    size_t size = (subscripts.count < most ? subscripts.count : most) * sizeof(sw_subscript);
    return (swi_call){.rule = SWI_RULE_INDEX, .extra = subscripts.values, .extra_size = size};
}

static inline sw_subscripts swi_call_subscripts(const swi_call *call) {
    return (sw_subscripts){call->extra, call->extra_size / sizeof(sw_subscript)};
}

/* Runs the call's rule. `*copies` tells whether `out` describes a new storage. */
bool swi_call_apply(const swi_call *call, const sw_layout *in, sw_layout *out, bool *copies,
                    sw_refusal *why);

const char *swi_call_form(const swi_call *call);
const char *swi_call_verb(const swi_call *call);

/* Appends the call as code, such as "narrow(0, 1, 2)". `site` may be NULL. */
void swi_call_write(swi_text *text, const sw_site *site, const swi_call *call);

/* Appends the name alone, such as "narrow". */
void swi_call_write_name(swi_text *text, const sw_site *site, const swi_call *call);

#endif
