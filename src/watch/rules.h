/* The rules that raise warnings and notes. A false alarm costs more than a missed warning, so each
 * stays silent where sound code could look the same. */
#ifndef SWI_WATCH_RULES_H
#define SWI_WATCH_RULES_H

#include "explain/fix.h"
#include "explain/follow.h"
#include "history/provenance.h"
#include "history/regrouping.h"
#include "watch/watch.h"

static inline swi_attempt swi_attempt_of(const swi_step *step) {
    return (swi_attempt){.site = &step->site, .call = &step->call, .input = step->parent};
}

/* ---- uses.c ---- */

/* Records and judges a labelled use. */
void swi_watch_use(const swi_attempt *attempt, const swi_use *use);

/* Returns a mark of an operand, or of the result. */
static inline swi_mark swi_mark_of(const swi_use *use, int operand, swi_mark_kind kind) {
    return use->steps[operand] ? use->steps[operand]->provenance->marks[kind] : (swi_mark){0};
}

/* Whether the call is a loss, over numbers or over classes. */
static inline bool swi_is_loss(const swi_use *use) {
    return swi_call_has(use->call, SWI_LOSS) || swi_use_dim_called(use, 0, "class") >= 0;
}

/* Marks the result, and takes over the excerpts, which are NULL if memory ran out. */
void swi_mark_result(const swi_use *use, swi_mark_kind kind, swi_mark mark);

/* Returns an excerpt of a step, which may be NULL. It tells the watches if memory runs out. */
swi_step *swi_excerpt_for_mark(const swi_step *step);

/* Returns such an excerpt of the line that built the layer, if the use has an operand of its own.
 */
swi_step *swi_excerpt_of_layer(const swi_use *use);

/* Returns the dims of a step whose sizes are not 1, as bits. */
uint64_t swi_long_dims(const swi_step *step);

/* Returns the lowest of some dims. */
static inline int swi_first_dim(uint64_t dims) {
    return __builtin_ctzll(dims);
}

/* Makes `cause` the finding's cause, and returns the text that says what it did. */
swi_text *swi_blame_step(sw_finding *finding, const swi_step *cause);

/* ---- order.c ---- */

/* Warns of two merged axes that a call pairs, whose parts are in different orders. */
void swi_judge_order(const swi_attempt *attempt, const swi_use *use);

/* Whether a merged axis has a part along which its entries are copies. */
bool swi_has_copies(const swi_axis *merged);

/* Warns of a view that splits such an axis with its two parts swapped. */
void swi_warn_of_split_copies(const swi_attempt *attempt, const swi_axis *merged);

/* Writes how the axis was merged, as in "merged it as 4 copies x 3". */
void swi_write_merge(swi_text *text, const swi_axis *merged);

/* ---- weights.c, masks.c and sequences.c ---- */

/* Warns of a softmax along the wrong dim, there or when its result is used. */
void swi_judge_weights(const swi_attempt *attempt, const swi_use *use);

/* Marks the operands that are masks, before their marks are carried to the result. */
void swi_mark_masks(const swi_use *use);

/* Warns of a mask that varies along the queries and not along the keys. */
void swi_judge_masks(const swi_attempt *attempt, const swi_use *use);

/* Warns of a recurrent or attention layer that runs along the batch. */
void swi_judge_sequences(const swi_attempt *attempt, const swi_use *use);

/* ---- scramble.c ---- */

/* Warns of a view or reshape that was meant as a transpose. */
void swi_judge_regrouping(const swi_step *step);

/* Warns of a view that left the features of one layer where the next does not look for them. */
void swi_judge_features(const swi_attempt *attempt, const swi_use *use);

/* Warns of a view that merged the scores of the classes into the rows that a loss is given. */
void swi_judge_classes(const swi_attempt *attempt, const swi_use *use);

/* Attention runs along `heads`, which a view in the history of `step` split off. This warns of that
 * view, and returns true, if the tokens are just as many. */
bool swi_judge_heads_as_tokens(const swi_attempt *attempt, const swi_step *step,
                               const swi_axis *heads);

/* ---- broadcast.c ---- */

/* Judges two operands that are known to broadcast. A loss should get two of one shape. */
void swi_judge_broadcast(const swi_attempt *attempt, const swi_step *a, const swi_step *b,
                         bool is_loss);

/* Judges each pair of the operands of a call that broadcasts, and a reduction of their result. */
void swi_judge_operands(const swi_attempt *attempt, const swi_use *use);

/* Remembers a reduction into whose result `step` has put a dim back. */
void swi_notice_realignment(const swi_step *step);

/* ---- writes.c ---- */

/* Warns of a write to a part of an expanded tensor, which changes the rest of it too. */
void swi_judge_alias(const swi_attempt *attempt, const swi_step *target);

/* The same for a target that is one of some windows which overlap. */
void swi_judge_window_write(const swi_attempt *attempt, const swi_step *target);

/* Words a write whose source overlaps its destination, or whose destination overlaps itself. */
void swi_word_overlap(sw_finding *finding, const swi_step *target, const swi_step *source);

/* Whether the code of a copying step would give a view of other tensors. */
bool swi_may_pass_for_view(const swi_step *copy);

/* Warns that the call of `form` at `site` wrote to such a copy, which nothing then read. */
void swi_warn_lost_write(const sw_site *site, const char *form, const swi_step *copy);

/* Warns that the call returns a changed copy of an immutable tensor, and that this was dropped. */
void swi_warn_discarded_write(const swi_attempt *attempt);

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
