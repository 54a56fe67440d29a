#include "tensor/hooks.h"

#include "tensor/costs.h"
#include "tensor/following.h"
#include "watch/rules.h"
#include "watch/watch.h"

void swi_follow_axes(const swi_attempt *attempt, const char *pattern, const swi_step *result) {
    swi_use use = {.call = attempt->call,
                   .count = (int)swi_min((int64_t)attempt->operands.count, SWI_USED_OPERANDS)};
    for (int k = 0; k < use.count; k++)
        use.steps[k] = attempt->operands.values[k] ? attempt->operands.values[k]->step : NULL;
    use.steps[SWI_RESULT] = result;
    swi_use_label(&use, pattern);
    swi_watch_lock();
    swi_watch_use(attempt, &use);
    bool is_copy = result && result != use.steps[0] && result->effect != SWI_SHARED &&
                   swi_passes_values_on(result);
    const sw_tensor *source = is_copy && use.count > 0 ? attempt->operands.values[0] : NULL;
    swi_provenance *provenance = source ? result->provenance : NULL;
    if (provenance && !provenance->donors[SWI_DONATED_VALUES])
        provenance->donors[SWI_DONATED_VALUES] = swi_last_write(&source->storage->notes);
    swi_watch_unlock();
}

/* A call with a meta operand that no watch follows is not judged. */
static void note_use(const swi_attempt *attempt, const swi_step *result) {
    for (size_t k = 0; k < attempt->operands.count; k++)
        if (attempt->operands.values[k] && !swi_is_watched(attempt->operands.values[k]))
            return;
    const swi_op *op = attempt->call->op;
    if (attempt->operands.count)
        swi_follow_axes(attempt, op ? op->axes : NULL, result);
}

/* Tells the watches through `note` that the operands were read. Reading the storage that is being
 * written to, as x += 1 does, does not show that anyone wants what it holds. */
static void note_operands(const swi_attempt *attempt, const sw_storage *written,
                          void (*note)(swi_notes_slot *)) {
    for (size_t k = 0; k < attempt->operands.count; k++) {
        const sw_tensor *operand = attempt->operands.values[k];
        if (operand && operand->storage != written && operand->storage->notes)
            note(&operand->storage->notes);
    }
}

void swi_tensor_announce(sw_tensor *tensor) {
    const swi_step *step = tensor->step;
    tensor->noted = swi_note_handle(&tensor->storage->notes, step, tensor->storage->nbytes);
    if (!step->parent)
        return;
    if (step->effect == SWI_SHARED && step->rank > step->parent->rank)
        swi_notice_realignment(step);
    if (swi_is_regrouping(step) && !step->site.is_indirect && step->numel > 0) {
        swi_judge_regrouping(step);
        swi_judge_view_of_copy(step);
    }
}

static sw_error *note_result(const swi_attempt *attempt, sw_tensor *result) {
    const swi_step *step = result->step;
    note_use(attempt, step);
    swi_tensor_announce(result);
    swi_follow_result(result, attempt->operands);
    sw_error *error = attempt->copied_bytes ? swi_enter_result(attempt, result) : NULL;
    bool is_copy = attempt->copied_bytes || swi_call_has(attempt->call, SWI_GATHERS);
    if (!error && is_copy && attempt->operands.count) {
        sw_storage *source = attempt->operands.values[0]->storage;
        swi_note_copy(&result->storage->notes, step, &source->notes);
    }
    return error;
}

sw_tensor *swi_complete(const swi_attempt *attempt, sw_tensor *result) {
    const swi_call *call = attempt->call;
    bool is_new = result && !(call->op && call->op->compose);
    bool is_view = is_new && result->step->effect == SWI_SHARED;
    if (is_view && attempt->operands.count && !swi_call_has(call, SWI_DETACHES) &&
        result != attempt->operands.values[0])
        swi_tensor_set_base(result, attempt->operands.values[0]);
    if (!swi_is_watching())
        return result;
    sw_error *error = is_new && swi_is_watched(result) ? note_result(attempt, result) : NULL;
    if (error) {
        sw_release(result);
        return swi_tensor_failing(error);
    }
    if (!is_new && swi_call_has(call, SWI_BROADCASTS))
        note_use(attempt, NULL);
    if (!is_view && !swi_call_has(call, SWI_LAYOUT_ONLY)) {
        swi_follow_operands(attempt, NULL);
        note_operands(attempt, NULL, result ? swi_note_operand : swi_note_read);
    }
    return result;
}

void swi_commit_write(const swi_attempt *attempt, const sw_tensor *target) {
    sw_storage *storage = target->storage;
    storage->writes++;
    if (!swi_is_watched(target) || target->step->numel == 0)
        return;
    note_use(attempt, target->step);
    swi_follow_operands(attempt, target);
    note_operands(attempt, storage, swi_note_read);
    swi_note_write(&storage->notes, attempt);
    swi_judge_alias(attempt, target->step);
}
