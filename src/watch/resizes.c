/* What resize_ does to the meaning of elements, and to their place in memory. */
#include "watch/rules.h"

static bool was_contiguous(const swi_step *step) {
    sw_layout layout;
    swi_step_layout(step->parent, &layout);
    return sw_layout_is_contiguous(&layout, SW_CONTIGUOUS_FORMAT);
}

/* resize_ ignores strides, so it keeps the elements only of a contiguous tensor. Even there it
 * moves them to other indices if it changes the number of them and any size but the first. */
bool swi_resize_reinterprets(const swi_step *step) {
    const swi_step *old = step->parent;
    if (step->call.op != &swi_op_resize || step->site.is_indirect || old->numel == 0 ||
        step->numel == 0)
        return false;
    if (!was_contiguous(step))
        return true;
    for (int d = 1; step->rank == old->rank && step->numel != old->numel && d < step->rank; d++)
        if (swi_step_size(step, d) != swi_step_size(old, d))
            return true;
    return false;
}

static void propose_instead(sw_finding *finding, const swi_step *step) {
    const swi_step *old = step->parent;
    swi_search search = swi_search_on(finding, old, NULL);
    swi_call reshape = swi_reshape_call(swi_step_shape(step));
    if (swi_try_call(search, reshape, "keeps the tensor's own elements") || step->rank != old->rank)
        return;
    sw_subscript corner[SW_MAX_DIMS];
    for (int d = 0; d < step->rank; d++)
        corner[d] = SW_SLICE(SW_OMITTED, swi_step_size(step, d), 1);
    swi_try_call(swi_search_before(search, &reshape),
                 swi_index_call((sw_subscripts){corner, (size_t)step->rank}),
                 "crops, and each element keeps its index");
}

void swi_warn_resize(const swi_step *step) {
    swi_attempt attempt = swi_attempt_of(step);
    sw_error draft;
    if (!swi_warning_begin(&draft, &attempt, SW_RESIZE_REINTERPRETS))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_tuples(&finding->message, "resizing {} to {} gives other elements than it seems to",
                    SWI_TUPLES(swi_step_shape(step->parent), swi_step_shape(step)));
    swi_text_add(&finding->because, swi_dialect_of(finding)->resize);
    if (was_contiguous(step))
        swi_text_add(&finding->because, " neither crops nor pads: it reads the same slots "
                                        "in rows of another length");
    else
        swi_text_tuples(&finding->because, " reads consecutive slots, and ignores the strides {}",
                        SWI_TUPLES(swi_step_strides(step->parent)));
    swi_finding_show(finding, step);
    propose_instead(finding, step);
    swi_warning_finish(&draft, &attempt);
}

void swi_warn_storage_moved(const swi_step *step, int64_t old_nbytes, int64_t nbytes,
                            bool has_other_views) {
    swi_attempt attempt = swi_attempt_of(step);
    sw_error draft;
    if (step->site.is_indirect || !swi_warning_begin(&draft, &attempt, SW_STORAGE_MOVED))
        return;
    swi_text_fill(&draft.finding.message,
                  "a storage grew from {0:bytes} to {1:bytes}, and so moved",
                  SWI_FACTS(old_nbytes, nbytes));
    swi_text_add(&draft.finding.because, "the new shape did not fit, so data_ptr() changes");
    swi_text_add(&draft.finding.because,
                 has_other_views && !step->is_shadow ? ", for its other views too" : "");
    swi_finding_show(&draft.finding, step);
    swi_warning_finish(&draft, &attempt);
}
