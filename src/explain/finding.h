/* Findings and errors, and how one is put together. */
#ifndef SWI_EXPLAIN_FINDING_H
#define SWI_EXPLAIN_FINDING_H

#include <stridewise/explain.h>
#include <stridewise/tensor.h>

#include "base/string_set.h"
#include "explain/flows.h"
#include "history/blame.h"
#include "history/dialect.h"

enum {
    SWI_MAX_FIXES = 3,
    SWI_MAX_RELATED = 4
};

/* In these three, `view` points into the texts once the finding is finished. */
typedef struct swi_place {
    swi_text op, code, file, module, source;
    sw_place view;
} swi_place;

typedef struct swi_related {
    swi_place place;
    swi_text text;
    sw_related view;
} swi_related;

typedef struct swi_fix {
    swi_text code, effect;
    sw_fix view;
    /* If the code changes an operand, these are the bytes that name it, and its shape. */
    size_t subject_start, subject_end;
    swi_text subject_shape;
} swi_fix;

/* This dim of a layer's input does not have the size that this dim of its weight asks for. */
typedef struct swi_weight_mismatch {
    bool is_known;
    int dim, weight_dim;
    int64_t expected;
} swi_weight_mismatch;

/* Only `because` may hold several lines. Users' text goes in through swi_text_quoted. */
struct sw_finding {
    sw_kind kind;
    sw_severity severity;
    sw_dialect dialect; /* This is its site's. A report's copy of a finding has no need of it. */
    int64_t repeats;    /* It happened this many more times. */
    bool needs_values;
    swi_weight_mismatch mismatch;
    swi_text message, because, since;
    swi_text operands;     /* Only a report's findings have these, which come from the source. */
    swi_place site, cause; /* There is a cause only if `since` is not empty. */
    swi_related related[SWI_MAX_RELATED];
    size_t related_count;
    swi_fix fixes[SWI_MAX_FIXES];
    size_t fix_count;
    swi_text history; /* This and `layout` describe the tensor concerned, if it is not empty. */
    sw_layout layout;
    bool hides_strides; /* That tensor is of a library whose programs cannot see any. */
    swi_flows flows;
    /* Only a report's findings have these. The first test is the one that it is listed under. */
    swi_string_set tests, processes;
    swi_text fingerprint;
};

struct sw_error {
    swi_count count; /* This is 0 in a static error. */
    sw_category category;
    int number;
    sw_finding finding;
    swi_text text;
};

/* An attempt is a call that is being made. Explanations need only its first three members, and the
 * hooks are given them all. */
typedef struct swi_attempt {
    const sw_site *site; /* This may be NULL. */
    const swi_call *call;
    const swi_step *input; /* The result's history follows this step, unless it is NULL. */
    sw_tensors operands;   /* These are the caller's handles. An absent operand is NULL. */
    const void *settings;  /* These are the other arguments, in the operation's own struct. */
    int64_t copied_bytes;  /* The call enters this many bytes in a watch's ledger of copies. */
} swi_attempt;

static inline const swi_dialect *swi_dialect_of(const sw_finding *finding) {
    return swi_dialect_called(finding->dialect);
}

/* These stand in when no error can be allocated, or there is no call to blame. */
extern sw_error swi_out_of_memory_error, swi_null_tensor_error, swi_interrupted_error;

/* To make an error, begin a draft on the stack, write its finding's texts, and finish it. Finishing
 * frees the draft, and never returns NULL. */
void swi_error_begin(sw_error *draft, const swi_attempt *attempt, sw_category category,
                     sw_kind kind);
sw_error *swi_error_finish(sw_error *draft);

/* Records that the fix's code starts with `before`, which ends in a name for `operand`, so that a
 * binding can put the source's name there. `before` may be NULL, or end in no name. */
void swi_fix_set_subject(swi_fix *fix, const char *before, const swi_step *operand);

void swi_place_set(swi_place *place, const sw_site *site, const swi_call *call);
/* The same for a call whose arguments are no longer known: its code is just its name. */
void swi_place_name(swi_place *place, const sw_site *site, const char *form);
void swi_place_copy(swi_place *place, const sw_place *original);
bool swi_place_failed(const swi_place *place);
void swi_place_free(swi_place *place);

/* How many watches are open. While there are any, findings show their tensor's history. */
extern _Atomic(int) swi_open_watches;

static inline bool swi_is_watching(void) {
    return atomic_load_explicit(&swi_open_watches, memory_order_relaxed) != 0;
}

/* How many of them take meta tensors for real ones. */
extern _Atomic(int) swi_meta_watches;

static inline bool swi_is_watching_meta(void) {
    return atomic_load_explicit(&swi_meta_watches, memory_order_relaxed) != 0;
}

/* Makes `step` the tensor concerned, unless one is already or no watch is open. */
void swi_finding_show(sw_finding *finding, const swi_step *step);

/* Writes `cause` and `since`, if some step is to blame for the property. */
void swi_finding_blame(sw_finding *finding, swi_blame property);

/* Adds the step to blame for the property to the related places, as swi_finding_add_related does.
 */
void swi_finding_relate(sw_finding *finding, swi_blame property);

/* Adds a related place, and returns the text that says what it did, for the caller to write. It
 * returns NULL, and adds nothing, if the finding names that call already or has no room. */
swi_text *swi_finding_add_related(sw_finding *finding, const sw_site *site, const swi_call *call);

/* Appends a line for each named shape, right-aligned, and a line that marks the dim that is
 * `marked` from the right, counting from 1. Each line is begun with a newline. */
void swi_write_lined_up(swi_text *text, const char *const *names, const sw_dims *shapes, int count,
                        int marked);

#endif
