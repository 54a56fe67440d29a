/* What a recorder says about shadows that exist: reads, writes, copies and saves. */
#include <stdlib.h>
#include <string.h>

#include <stridewise/watch.h>

#include "base/memory.h"
#include "base/struct_size.h"
#include "layout/layout.h"
#include "tensor/costs.h"
#include "tensor/hooks.h"
#include "watch/rules.h"

static const swi_call unnamed = {0};

void sw_watch_read(sw_tensors shadows) {
    for (size_t i = 0; shadows.values && i < shadows.count; i++) {
        sw_storage *storage = (sw_storage *)sw_tensor_storage(shadows.values[i]);
        if (storage && storage->notes)
            swi_note_read(&storage->notes);
    }
}

/* Reading each element just before overwriting that same element is safe. */
static bool is_overwritten_early(const sw_tensor *source, const sw_tensor *target) {
    sw_layout own, from, to;
    swi_step_layout(source->step, &own);
    swi_step_layout(target->step, &to);
    bool is_same = sw_layout_expand(&own, swi_shape(&to), &from, NULL) && from.offset == to.offset;
    for (int d = 0; is_same && d < to.rank; d++)
        is_same = to.shape[d] == 1 || from.strides[d] == to.strides[d];
    return !is_same && own.rank > 0 && sw_shares_memory(source, target) == SW_OVERLAP_YES;
}

/* A write that the other library refused gives an error, and one that it made gives a warning. */
static sw_error *judge_overlap(const swi_attempt *attempt, const sw_tensor *target,
                               const swi_step *source, bool was_refused) {
    sw_error draft;
    if (was_refused)
        swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, SW_ALIASED_WRITE);
    else if (!swi_warning_begin(&draft, attempt, SW_ALIASED_WRITE))
        return NULL;
    swi_word_overlap(&draft.finding, target->step, source);
    if (was_refused)
        return swi_error_finish(&draft);
    swi_warning_finish(&draft, attempt);
    return NULL;
}

/* Adding to windows one by one is how overlapping frames are summed into a signal. */
static bool accumulates(const sw_site *site) {
    const char *code = site && site->spelling ? site->spelling : "";
    return strstr(code, "+=") || !strncmp(code, "add", strlen("add"));
}

sw_error *sw_watch_write_at(const sw_site *site, const sw_tensor *target, sw_tensors sources,
                            sw_write_kind kind, bool was_refused) {
    swi_attempt attempt = swi_attempt_on(site, &unnamed, target);
    if (swi_failed(target))
        return swi_error_of(&attempt, target);
    if (target->step->numel == 0)
        return NULL;
    if (kind == SW_WRITE_DISCARDED) {
        swi_warn_discarded_write(&attempt);
        return NULL;
    }
    const swi_step *overlapping = NULL;
    for (size_t i = 0; sources.values && i < sources.count; i++) {
        const sw_tensor *source = sources.values[i];
        if (!sw_shares_storage(source, target))
            sw_watch_read(SW_TENSORS(source));
        else if (was_refused || (kind == SW_WRITE_ELEMENTS && is_overwritten_early(source, target)))
            overlapping = source->step;
        if (kind == SW_WRITE_ELEMENTS && !was_refused && !swi_failed(source) &&
            source->step->rank <= target->step->rank)
            swi_judge_broadcast(&attempt, target->step, source->step, false);
    }
    if (!was_refused)
        swi_commit_write(&attempt, target);
    sw_layout layout;
    swi_step_layout(target->step, &layout);
    if ((kind != SW_WRITE_FILL || was_refused) &&
        sw_layout_self_overlap(&layout, SW_OVERLAP_BUDGET) == SW_OVERLAP_YES)
        return judge_overlap(&attempt, target, NULL, was_refused);
    if (!was_refused && !accumulates(site))
        swi_judge_window_write(&attempt, target->step);
    return overlapping ? judge_overlap(&attempt, target, overlapping, was_refused) : NULL;
}

sw_error *sw_watch_copy_event_at(const sw_site *site, const sw_copy_event *copy) {
    swi_attempt attempt = {.site = site, .call = &unnamed};
    sw_copy_event whole = {.struct_size = sizeof whole};
    if (!copy)
        return swi_explain_null(&attempt, "copy");
    if (!SWI_COPY_STRUCT(&whole, copy))
        return swi_explain_struct_size(&attempt, "{sizeof(sw_copy_event)}");
    if (!whole.reason)
        return swi_explain_null(&attempt, "reason");
    if (whole.source && swi_failed(whole.source))
        return swi_error_of(&attempt, whole.source);
    if ((unsigned)whole.timing > SW_UNTIMED ||
        (whole.source && (!sw_dtype_name(whole.dtype) || !sw_memory_format_name(whole.format))))
        return SWI_FAIL(&attempt, .reason = "its timing, its dtype or its memory format is wrong");
    if (whole.nbytes <= 0)
        return NULL;
    return swi_enter_copy(&attempt, whole.source,
                          (swi_copy_entry){.nbytes = whole.nbytes,
                                           .reason = whole.reason,
                                           .is_hidden = whole.is_hidden,
                                           .source = whole.source ? whole.source->step : NULL,
                                           .dtype = whole.dtype,
                                           .format = whole.format,
                                           .timing = whole.timing,
                                           .seconds = whole.seconds});
}

sw_error *sw_watch_copy_at(const sw_site *site, int64_t nbytes, const char *reason,
                           bool is_hidden) {
    return sw_watch_copy_event_at(site, &(sw_copy_event){.struct_size = sizeof(sw_copy_event),
                                                         .nbytes = nbytes,
                                                         .reason = reason,
                                                         .is_hidden = is_hidden});
}

/* A view of a storage, and its place in the list that it came from. */
typedef struct {
    const sw_tensor *tensor;
    size_t place;
} listed_view;

static int by_storage(const void *a, const void *b) {
    const listed_view *left = a, *right = b;
    int order = swi_compare((intptr_t)left->tensor->storage, (intptr_t)right->tensor->storage);
    return order ? order : swi_compare((int64_t)left->place, (int64_t)right->place);
}

/* Judges each storage of tensors that are saved at `site`, or kept to the end if that is NULL. */
static void judge_kept(const sw_site *site, sw_tensors shadows) {
    if (!shadows.values)
        return;
    listed_view *sorted = swi_allocate_zeroed(shadows.count, sizeof *sorted);
    if (!sorted) {
        swi_watch_miss();
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < shadows.count; i++)
        if (!swi_failed(shadows.values[i]))
            sorted[count++] = (listed_view){.tensor = shadows.values[i], .place = i};
    qsort(sorted, count, sizeof *sorted, by_storage);
    for (size_t next = 0; next < count;) {
        const sw_tensor *view = sorted[next].tensor;
        int64_t reach = 0;
        for (; next < count && sorted[next].tensor->storage == view->storage; next++)
            reach = swi_add_saturating(reach, swi_reach_of(sorted[next].tensor->step));
        swi_judge_kept(site, view->step, reach, view->storage->nbytes);
    }
    swi_free(sorted);
}

void sw_watch_save_at(const sw_site *site, sw_tensors shadows) {
    judge_kept(site ? site : &(sw_site){0}, shadows);
    sw_watch_read(shadows);
}

void sw_watch_kept(sw_tensors shadows) {
    judge_kept(NULL, shadows);
}
