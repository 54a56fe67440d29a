/* Writes that land in more places than were meant, or in none. */
#include "explain/copies.h"
#include "watch/rules.h"

/* Counts the elements that read each slot because of strides of 0. */
static int64_t repetition(const swi_step *step) {
    int64_t count = 1;
    for (int d = 0; d < step->rank; d++)
        if (swi_step_stride(step, d) == 0)
            count = swi_multiply_saturating(count, swi_step_size(step, d));
    return count;
}

static void propose_clone(sw_finding *finding, const swi_step *step, const char *before,
                          const char *remark) {
    swi_try_call(swi_search_on(finding, step, before), swi_clone_call(SW_PRESERVE_FORMAT), remark);
}

void swi_judge_alias(const swi_attempt *attempt, const swi_step *target) {
    const swi_step *whole = target;
    while (whole->parent && whole->effect == SWI_SHARED &&
           !swi_call_has(&whole->call, SWI_RESTRIDES) && repetition(whole) <= repetition(target))
        whole = whole->parent;
    sw_error draft;
    if (repetition(whole) <= repetition(target) ||
        !swi_warning_begin(&draft, attempt, SW_ALIASED_WRITE))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_printf(&finding->message, "writing to a part of %s %s",
                    swi_dialect_of(finding)->expanded, swi_dialect_of(finding)->noun);
    swi_text_tuples(&finding->message, " of shape {} changes other parts too",
                    SWI_TUPLES(swi_step_shape(whole)));
    swi_text_fill(&finding->because, "a dim with stride 0 makes {0} elements share each slot",
                  SWI_FACTS(repetition(whole)));
    swi_finding_blame(finding, (swi_blame){.step = whole, .fault = SW_FAULT_OVERLAP});
    propose_clone(finding, whole, "expanded", "each element gets a slot of its own");
    swi_warning_finish(&draft, attempt);
}

static bool has_overlapping_windows(const swi_step *step) {
    sw_layout layout;
    swi_step_layout(step, &layout);
    return repetition(step) == 1 &&
           sw_layout_self_overlap(&layout, SW_OVERLAP_BUDGET) == SW_OVERLAP_YES;
}

void swi_judge_window_write(const swi_attempt *attempt, const swi_step *target) {
    const swi_step *whole = target;
    while (whole->parent && whole->effect == SWI_SHARED && whole->rank <= target->rank &&
           !swi_call_has(&whole->call, SWI_RESTRIDES))
        whole = whole->parent;
    sw_error draft;
    if (whole->rank <= target->rank || !has_overlapping_windows(whole) ||
        !swi_warning_begin(&draft, attempt, SW_ALIASED_WRITE))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_tuples(&finding->message,
                    "writing to a part of the windows of shape {} changes other windows too",
                    SWI_TUPLES(swi_step_shape(whole)));
    swi_text_add(&finding->because, "the windows overlap, so neighbours share their slots");
    swi_finding_blame(finding, (swi_blame){.step = whole, .fault = SW_FAULT_OVERLAP});
    propose_clone(finding, whole, "windows", "each element gets a slot of its own");
    swi_warning_finish(&draft, attempt);
}

void swi_word_overlap(sw_finding *finding, const swi_step *target, const swi_step *source) {
    swi_text_tuples(&finding->message, "a write to shape {}", SWI_TUPLES(swi_step_shape(target)));
    if (source) {
        swi_text_add(&finding->message, " reads memory that it is overwriting");
        swi_text_add(&finding->because,
                     "the source overlaps the destination, so the result depends "
                     "on the order in which the elements are visited");
        swi_finding_show(finding, source);
        propose_clone(finding, source, "source", "the source is read before anything is written");
    } else {
        swi_text_add(&finding->message, " puts differing values in one slot");
        swi_text_add(&finding->because, "several of its elements share a slot, so one write undoes "
                                        "another");
        swi_finding_blame(finding, (swi_blame){.step = target, .fault = SW_FAULT_OVERLAP});
        propose_clone(finding, target, "destination", "each element gets a slot of its own");
    }
}

static bool is_gather(const swi_step *step) {
    return swi_call_has(&step->call, SWI_GATHERS);
}

bool swi_may_pass_for_view(const swi_step *copy) {
    return !copy->site.is_indirect &&
           (is_gather(copy) || (swi_copy_is_hidden(copy) && !copy->call.form));
}

void swi_warn_lost_write(const sw_site *site, const char *form, const swi_step *copy) {
    swi_attempt attempt = {.site = site, .call = &(swi_call){.form = form}};
    sw_error draft;
    if (!swi_warning_begin_unplaced(&draft, &attempt, SW_LOST_WRITE))
        return;
    sw_finding *finding = &draft.finding;
    swi_place_name(&finding->site, site, swi_call_form(attempt.call));
    swi_text_add(&finding->message, "a write went to a copy that nothing reads");
    swi_text_printf(&finding->because, "the original %s was left as it was",
                    swi_dialect_of(finding)->noun);
    swi_place_set(&finding->cause, &copy->site, &copy->call);
    swi_text_add(&finding->since, "made a copy, not a view: ");
    if (is_gather(copy) && copy->call.op->form)
        swi_text_printf(&finding->since, "it indexes with %s or a list",
                        swi_dialect_of(finding)->a_noun);
    else
        swi_text_add(&finding->since, is_gather(copy) ? "it copies even where a view would do"
                                                      : swi_copy_reason(copy));
    swi_finding_show(finding, copy);
    swi_warning_finish(&draft, &attempt);
}

void swi_warn_discarded_write(const swi_attempt *attempt) {
    sw_error draft;
    if (!swi_warning_begin(&draft, attempt, SW_LOST_WRITE))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_add(&finding->message, "a write went to a copy that is thrown away");
    swi_text_add(&finding->because,
                 "the original cannot be changed, so the call returns a changed copy of it");
    if (attempt->site && attempt->site->spelling) {
        swi_fix *fix = &finding->fixes[finding->fix_count++];
        swi_text_add(&fix->code, "x = x.");
        swi_text_add(&fix->code, attempt->site->spelling);
        swi_text_add(&fix->effect, "keeps the copy, which a function must also return");
    }
    swi_warning_finish(&draft, attempt);
}
