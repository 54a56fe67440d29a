/* Passing what happens to tensors on to the usage of their storages. */
#include "tensor/following.h"

#include "base/struct_size.h"
#include "tensor/costs.h"
#include "watch/usage.h"
#include "watch/watch.h"

/* Returns NULL if no watch knows the tensor's storage. The caller holds the lock. */
static swi_usage *usage_of(const sw_tensor *tensor) {
    return swi_failed(tensor) ? NULL : swi_notes_usage(&tensor->storage->notes);
}

void swi_follow_result(const sw_tensor *result, sw_tensors operands) {
    const swi_step *step = result->step;
    const sw_storage *storage = result->storage;
    swi_watch_lock();
    swi_usage *usage = usage_of(result);
    for (size_t k = 0; usage && step->effect != SWI_SHARED && k < operands.count; k++) {
        const swi_usage *source = usage_of(operands.values[k]);
        if (source)
            swi_usage_inherit(usage, source);
    }
    if (usage)
        swi_follow_costs(result, operands);
    bool is_own = usage && !step->is_shadow && !swi_is_meta(result) && !step->site.is_indirect;
    if (is_own && swi_call_has(&step->call, SWI_DETACHES))
        swi_alias_take(usage, step, SW_ALIAS_DETACHED, storage->nbytes);
    else if (is_own && storage->borrowed && !storage->read_only && !step->parent)
        swi_alias_borrow(usage, step, storage->data, storage->nbytes);
    swi_watch_unlock();
}

static bool is_twin(const sw_tensor *a, const sw_tensor *b) {
    return !swi_failed(b) && a != b && a->storage == b->storage &&
           a->step->offset == b->step->offset &&
           swi_dims_equal(swi_step_shape(a->step), swi_step_shape(b->step)) &&
           swi_dims_equal(swi_step_strides(a->step), swi_step_strides(b->step));
}

void swi_follow_operands(const swi_attempt *attempt, const sw_tensor *written) {
    sw_tensors operands = attempt->operands;
    swi_watch_lock();
    for (size_t k = 0; k < operands.count; k++) {
        const sw_tensor *operand = operands.values[k];
        swi_usage *usage = operand == written ? NULL : usage_of(operand);
        if (!usage || !usage->aliases)
            continue;
        swi_reading reading = {.attempt = attempt,
                               .step = operand->step,
                               .nbytes = operand->storage->nbytes,
                               .is_written = is_twin(operand, written)};
        reading.twin = reading.is_written ? written->step : NULL;
        /* Only a short list compares its operands, and a long one is slow to search. */
        for (size_t j = 0; !reading.twin && operands.count <= 2 && j < operands.count; j++)
            reading.twin = is_twin(operand, operands.values[j]) ? operands.values[j]->step : NULL;
        swi_alias_read(usage, reading);
    }
    swi_usage *usage = usage_of(written);
    if (usage && usage->aliases)
        swi_alias_write(usage, written->step);
    swi_watch_unlock();
}

int64_t sw_watch_clock(void) {
    swi_watch_lock();
    int64_t time = swi_usage_clock();
    swi_watch_unlock();
    return time;
}

bool sw_watch_is_written_since(const sw_tensor *tensor, int64_t time) {
    swi_watch_lock();
    const swi_usage *usage = usage_of(tensor);
    bool is_written = usage && swi_usage_write_after(usage, time);
    swi_watch_unlock();
    return is_written;
}

void sw_watch_cut_at(const sw_site *site, const sw_tensor *result, sw_cut cut) {
    swi_attempt attempt = {.site = site, .call = &(swi_call){0}};
    swi_watch_lock();
    swi_usage *usage = usage_of(result);
    if (usage && (unsigned)cut <= SW_CUT_DISCRETE)
        swi_usage_cut(usage, swi_step_of_attempt(&attempt, NULL), cut);
    swi_watch_unlock();
}

sw_error *sw_explain_graph_at(const sw_site *site, const sw_graph_failure *failure) {
    swi_attempt attempt = {.site = site, .call = &(swi_call){.verb = "explain the failure"}};
    sw_graph_failure whole = {.struct_size = sizeof whole};
    if (!failure)
        return swi_explain_null(&attempt, "failure");
    if (!SWI_COPY_STRUCT(&whole, failure))
        return swi_explain_struct_size(&attempt, "{sizeof(sw_graph_failure)}");
    if ((unsigned)whole.fault > SW_GRAPH_NOT_LEAF)
        return SWI_FAIL(&attempt, .reason = "its fault is not an sw_graph_fault");
    if (whole.tensor && whole.tensor->error)
        return swi_error_of(&attempt, whole.tensor);
    sw_error draft;
    swi_error_begin(&draft, &attempt, SW_RUNTIME_ERROR, SW_BAD_ARGUMENT);
    swi_watch_lock();
    swi_word_graph_failure(&draft.finding, &whole, whole.tensor ? whole.tensor->step : NULL,
                           usage_of(whole.tensor));
    swi_watch_unlock();
    return swi_error_finish(&draft);
}

void sw_watch_graphs_at(const sw_site *site, const sw_kept_graphs *kept) {
    sw_kept_graphs whole = {.struct_size = sizeof whole};
    if (kept && SWI_COPY_STRUCT(&whole, kept))
        swi_judge_kept_graphs(&(swi_attempt){.site = site, .call = &(swi_call){0}}, &whole);
}

void sw_watch_alias(const sw_tensor *alias, sw_alias_kind kind) {
    swi_watch_lock();
    swi_usage *usage = usage_of(alias);
    if (usage && (unsigned)kind <= SW_ALIAS_EXPORTED)
        swi_alias_take(usage, alias->step, kind, alias->storage->nbytes);
    swi_watch_unlock();
}

void sw_watch_borrow(const sw_tensor *alias, const void *data) {
    swi_watch_lock();
    swi_usage *usage = usage_of(alias);
    if (usage)
        swi_alias_borrow(usage, alias->step, data, alias->storage->nbytes);
    swi_watch_unlock();
}

void sw_watch_use_at(const sw_site *site, sw_tensors read, const sw_tensor *written) {
    swi_attempt attempt = {.site = site, .call = &(swi_call){0}};
    if (read.values)
        attempt.operands = read;
    swi_follow_operands(&attempt, written);
}

void sw_watch_pointer_at(const sw_site *site, const sw_tensor *tensor) {
    swi_call call = {.form = "data_ptr()"};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    swi_watch_lock();
    swi_usage *usage = usage_of(tensor);
    if (usage)
        swi_pointer_take(usage, &attempt);
    swi_watch_unlock();
}

void sw_watch_strides(const sw_tensor *tensor) {
    swi_watch_lock();
    swi_usage *usage = usage_of(tensor);
    if (usage)
        usage->are_strides_known = true;
    swi_watch_unlock();
}
