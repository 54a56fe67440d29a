/* A call as data, so that it can be run, remembered, written out, altered and tried again. */
#ifndef SWI_HISTORY_CALL_H
#define SWI_HISTORY_CALL_H

#include "base/text.h"
#include "history/op.h"

/* `form` is the call as Python code, in which a letter after % takes the next argument of its sort:
 *   numbers  %i an integer, %a a dim, %d a dtype, %n its bare name, %m a memory format as a keyword
 *            unless it is contiguous_format or preserve_format, %p the same unless it is
 *            preserve_format
 *   lists    %l bare, %t as a tuple, %o bare if it has one item and else as a tuple
 *   extra    %x all of it as subscripts, %s as a string, %v the next sw_scalar,
 *            %k all of it as swi_keyword values, each after a comma
 * `verb` completes "cannot ... a tensor of shape (2, 3)", or just "cannot ..." for a call with no
 * input. Both are static strings, and are NULL where the descriptor's own will do. */
struct swi_call {
    const swi_op *op; /* This is NULL for a query, such as item(), and for an import. */
    const char *form, *verb;
    int64_t numbers[3];
    sw_dims lists[2];
    const void *extra;
    size_t extra_size;
    uint64_t dropped, fresh; /* Their bits mark the dims that are lost, and those that are new. */
    bool keeps_order; /* A new storage has its dims in the order that the input's has them. */
    bool is_on_part;  /* It assigns to a view that its own subscripts took of the tensor. */
};

/* A keyword is written name=value or name=(value, value). With no values, `name` says it all. */
typedef struct swi_keyword {
    const char *name;
    size_t count;
    int64_t values[2];
} swi_keyword;

static inline bool swi_call_has(const swi_call *call, unsigned traits) {
    return call->op && (call->op->traits & traits);
}

static inline sw_subscripts swi_call_subscripts(const swi_call *call) {
    return (sw_subscripts){call->extra, call->extra_size / sizeof(sw_subscript)};
}

/* Runs the layout rule of the call's operation. `*copies` tells whether `out` is a new storage. */
static inline bool swi_call_apply(const swi_call *call, const sw_layout *in, sw_layout *out,
                                  bool *copies, sw_refusal *why) {
    swi_viewing view = {.call = call, .in = in, .out = out, .why = why};
    bool is_accepted = call->op->layout(&view);
    *copies = view.copies;
    return is_accepted;
}

const char *swi_call_form(const swi_call *call);
const char *swi_call_verb(const swi_call *call);

/* Appends the call as code, such as "narrow(0, 1, 2)". `site` may be NULL. */
void swi_call_write(swi_text *text, const sw_site *site, const swi_call *call);

/* Appends the name alone, such as "narrow". */
void swi_call_write_name(swi_text *text, const sw_site *site, const swi_call *call);

#endif
