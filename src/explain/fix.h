/* The search for fixes, which serves every operation. A guess proposes calls that change one
 * operand. The search runs them on the operand's layout, runs the refused rule again on what they
 * give, and offers those that pass. No data is touched, so a guess may be wild. */
#ifndef SWI_EXPLAIN_FIX_H
#define SWI_EXPLAIN_FIX_H

#include "explain/finding.h"
#include "ops/view/descriptors.h"

/* Runs the refused rule with `changed` in the operand's place, and lays out its result. */
typedef bool swi_retry(const swi_search *search, const sw_layout *changed, sw_dtype dtype,
                       sw_layout *result);

struct swi_search {
    sw_finding *finding;
    const swi_step *operand;
    const char *before, *after; /* This code goes around a proposal's calls. Either may be NULL. */
    const char *name;           /* If not NULL, this is what other dialects call the operand. */
    swi_retry *retry;           /* If this is NULL, a proposal replaces the refused call. */
    const void *context;        /* This is for `retry`, as is the operand's `number`. */
    size_t number;
    bool is_earlier;   /* A fix replaces an earlier call, so the failed line has no name for it. */
    bool tells_result; /* A fix tells the shape of the result, and not of the operand. */
    const swi_call *call; /* These two tell a guess what was refused, and why. */
    const sw_refusal *why;
};

typedef struct swi_proposal {
    swi_call calls[3];  /* Those that are not used have no operation. */
    const char *remark; /* If this is NULL, the fix says where writes go, or else the new shape. */
    bool same_values;
} swi_proposal;

/* Returns a search whose fixes are written as calls on `name`, which may be NULL. */
static inline swi_search swi_search_on(sw_finding *finding, const swi_step *operand,
                                       const char *name) {
    return (swi_search){.finding = finding, .operand = operand, .before = name};
}

/* Returns a search whose fixes replace the earlier call that `operand` was given to or came from.
 */
static inline swi_search swi_search_earlier(sw_finding *finding, const swi_step *operand) {
    return (swi_search){.finding = finding, .operand = operand, .is_earlier = true};
}

/* Returns the search with a `test`, which must work after a proposal but is not written. */
swi_search swi_search_before(swi_search search, const swi_call *test);

/* Returns whether the proposal works. If so, and it is new and there is room, it becomes the
 * finding's next fix, unless it would silence an error and do harm: by only undoing the program's
 * own reordering of dims, or by scrambling or cutting across its axes. A proposal that has no
 * meaning in the operand's dialect does not work. */
bool swi_try_fix(swi_search search, swi_proposal proposal);

/* Tries a proposal of one call. */
static inline bool swi_try_call(swi_search search, swi_call call, const char *remark) {
    return swi_try_fix(search, (swi_proposal){.calls = {call}, .remark = remark});
}

/* Many operations share these guesses. Each offers its first change that works, and returns whether
 * there was one. They swap two dims, move a dim of size `wanted` to `place`, drop a dim of size 1,
 * and add one. */
bool swi_try_transposes(swi_search search);
bool swi_try_moves(swi_search search, int64_t place, int64_t wanted);
bool swi_try_squeezes(swi_search search, const char *remark);
bool swi_try_unsqueezes(swi_search search);

/* Offers to name the dims in an earlier squeeze(), which dropped the operand's batch of one. The
 * search must have a `retry`. */
bool swi_try_keeping_batch(swi_search search);

/* Offers the small changes that are usually meant when an operand does not broadcast, each followed
 * by `next` unless that is NULL. */
void swi_try_realignments(swi_search search, const swi_call *next);

#endif
