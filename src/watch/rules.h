/* The rules that raise warnings and notes. A false alarm costs more than a missed warning, so each
 * stays silent where sound code could look the same. */
#ifndef SWI_WATCH_RULES_H
#define SWI_WATCH_RULES_H

#include "explain/fix.h"
#include "watch/watch.h"

static inline swi_attempt swi_attempt_of(const swi_step *step) {
    return (swi_attempt){.site = &step->site, .call = &step->call, .input = step->parent};
}

static inline bool swi_is_regrouping(const swi_step *step) {
    return swi_call_has(&step->call, SWI_REGROUPS);
}

/* ---- scramble.c ---- */

/* Warns of a view or reshape that was meant as a transpose. */
void swi_judge_regrouping(const swi_step *step);

/* ---- broadcast.c ---- */

/* Judges two operands that are known to broadcast. A loss should get two of one shape. */
void swi_judge_broadcast(const swi_attempt *attempt, const swi_step *a, const swi_step *b,
                         bool is_loss);

/* Judges each pair of an elementwise operation's operands, of which some may be NULL. */
void swi_judge_operands(const swi_attempt *attempt, const swi_step *const *steps, size_t count);

/* Remembers a reduction into whose result `step` has put a dim back. */
void swi_notice_realignment(const swi_step *step);

/* ---- writes.c ---- */

/* Warns of a write to a part of an expanded tensor, which changes the rest of it too. */
void swi_judge_alias(const swi_attempt *attempt, const swi_step *target);

/* Words a write whose source overlaps its destination, or whose destination overlaps itself. */
void swi_word_overlap(sw_finding *finding, const swi_step *target, const swi_step *source);

/* Whether the code of a copying step would give a view of other tensors. */
bool swi_may_pass_for_view(const swi_step *copy);

/* Warns that the call of `form` at `site` wrote to such a copy, which nothing then read. */
void swi_warn_lost_write(const sw_site *site, const char *form, const swi_step *copy);

/* ---- waste.c ---- */

/* These note a copy of a copy that nothing used, and a contiguous() that a view did not need. */
void swi_judge_second_copy(const swi_step *step);
void swi_judge_view_of_copy(const swi_step *step);

/* Returns the bytes that a layout can reach, counting a shared slot once where it can tell. */
int64_t swi_reach_of(const swi_step *step);

/* Whether `step` is where its tensor came to reach under a tenth of a large storage. */
bool swi_is_narrowing(const swi_step *step, int64_t nbytes);

/* A storage is saved at `site`, or kept to the end if that is NULL, for views that together reach
 * `reach` bytes. `view` is one of them. */
void swi_judge_kept(const sw_site *site, const swi_step *view, int64_t reach, int64_t nbytes);

/* ---- resizes.c ---- */

/* Whether `step` is a resize_ that gives indices other elements, and the warning of that. */
bool swi_resize_reinterprets(const swi_step *step);
void swi_warn_resize(const swi_step *step);

/* Notes that `step` made its storage grow. */
void swi_warn_storage_moved(const swi_step *step, int64_t old_nbytes, int64_t nbytes,
                            bool has_other_views);

#endif
