/* Fixes: a proposal is run on the layout, and offered only if it works. */
#ifndef SWI_EXPLAIN_FIX_H
#define SWI_EXPLAIN_FIX_H

#include "explain/finding.h"

typedef struct swi_proposal {
    swi_call calls[2];
    int count;
    const swi_call *test;       /* if not NULL, this must work next, though it is not written */
    const char *before, *after; /* code around the calls, or NULL */
    const char *remark;         /* if NULL: where writes go if it copies, or else the new shape */
    bool same_values;
} swi_proposal;

/* Returns whether the proposal works on `input`. If so, and it is new and there is room, it becomes
 * the finding's next fix. */
bool swi_try_fix(sw_finding *finding, const swi_step *input, const swi_proposal *proposal);

/* Tries the fixes that suit a call which its rule refused. */
void swi_propose_fixes(sw_finding *finding, const swi_attempt *attempt, const sw_refusal *why);

/* Tries the small changes to `input` that are usually meant when it does not broadcast, each as
 * `frame` with a call put in front. */
void swi_propose_realignments(sw_finding *finding, const swi_step *input, swi_proposal frame);

#endif
