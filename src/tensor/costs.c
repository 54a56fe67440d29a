#include "tensor/costs.h"

#include "explain/copies.h"
#include "explain/fix.h"
#include "watch/usage.h"
#include "watch/watch.h"

/* ---- Copies ---- */

/* This is a step of FNV-1a, on a word. */
static uint64_t mix(uint64_t digest, int64_t word) {
    const uint64_t prime = 0x100000001b3U;
    return (digest ^ (uint64_t)word) * prime;
}

/* A recorder of NumPy's arrays does not report each write, and nobody reports a write through an
 * address or to borrowed memory, or autograd's addition to a gradient. */
static bool sees_each_write(const sw_storage *storage, const swi_step *step) {
    const swi_usage *usage = swi_notes_usage(&storage->notes);
    const swi_holding *held = swi_notes_holding(&storage->notes);
    return swi_dialect_name(&step->site) == SW_DIALECT_PYTORCH && !storage->borrowed &&
           storage->pins == 0 && !(held && held->kind == SW_MEMORY_GRADIENTS) &&
           !(usage && (usage->pointer || swi_aliases_reach_outside(usage)));
}

/* The ledger knows whether a call's own copies are edited. Another call's copy counts as edited if
 * any copy has been since it was made. */
static bool repeats_last_copy(sw_storage *storage, const sw_site *site,
                              const swi_copy_entry *copy) {
    const uint64_t basis = 0xcbf29ce484222325U;
    const swi_step *source = copy->source;
    uint64_t digest = mix(mix(basis, storage->writes), source->offset);
    digest = mix(mix(mix(digest, source->dtype), copy->dtype), copy->format);
    for (int d = 0; d < source->rank; d++)
        digest = mix(mix(digest, swi_step_size(source, d)), swi_step_stride(source, d));
    uint64_t call = site ? mix(mix(basis, site->line), (intptr_t)site->source) : basis;
    swi_watch_lock();
    bool is_repeat =
        storage->last_copy.values == digest && sees_each_write(storage, source) &&
        (storage->last_copy.call == call || storage->last_copy.edits == swi_watch_edits());
    storage->last_copy.values = digest;
    storage->last_copy.call = call;
    storage->last_copy.edits = swi_watch_edits();
    swi_watch_unlock();
    return is_repeat;
}

sw_error *swi_enter_copy(const swi_attempt *attempt, const sw_tensor *source, swi_copy_entry copy) {
    copy.is_repeat = source && copy.source && copy.is_hidden &&
                     repeats_last_copy(source->storage, attempt->site, &copy);
    copy.is_parameter = copy.is_repeat && sw_watch_memory_kind(source) == SW_MEMORY_PARAMETERS;
    return swi_watch_copied(attempt, copy);
}

static sw_memory_format format_of(const swi_call *call) {
    if (call->op == &swi_op_to)
        return (sw_memory_format)call->numbers[1];
    return call->op == &swi_op_contiguous ? (sw_memory_format)call->numbers[0]
                                          : SW_CONTIGUOUS_FORMAT;
}

/* A call with a layout rule does nothing but copy. Any other copies on its way, inside its loop. */
sw_error *swi_enter_result(const swi_attempt *attempt, const sw_tensor *result) {
    const swi_step *step = result->step;
    bool is_timed = step->call.op->layout && (step->is_shadow || !swi_is_meta(result));
    return swi_enter_copy(attempt, attempt->operands.values[0],
                          (swi_copy_entry){.nbytes = attempt->copied_bytes,
                                           .reason = swi_copy_reason(step),
                                           .is_hidden = swi_copy_is_hidden(step),
                                           .source = step->parent,
                                           .result = step,
                                           .dtype = step->dtype,
                                           .format = format_of(&step->call),
                                           .timing = is_timed ? SW_TIMED_BY_CALL : SW_UNTIMED});
}

/* A copy that was asked for is never forbidden. */
void swi_enter_write(const swi_attempt *attempt) {
    swi_copy_entry copy = {.nbytes = attempt->copied_bytes, .reason = SWI_ASKED_FOR};
    sw_error_release(swi_watch_copied(attempt, copy));
}

/* ---- Kinds of memory ---- */

static swi_holding *holding_of(const sw_tensor *tensor) {
    return swi_failed(tensor) ? NULL : swi_notes_holding(&tensor->storage->notes);
}

static sw_memory_kind kind_of(const sw_tensor *tensor) {
    const swi_holding *held = holding_of(tensor);
    return held ? held->kind : SW_MEMORY_OTHER;
}

/* `kinds` has a bit for the kind of each operand. Outside a layer, a copy holds what its source
 * held, so that parameters stay parameters when a model is moved, converted or copied. */
static sw_memory_kind kind_of_result(const swi_step *step, sw_tensors operands, unsigned kinds) {
    const unsigned model_on_data = 1U << SW_MEMORY_PARAMETERS | 1U << SW_MEMORY_OTHER;
    if (step->site.module || kinds & 1U << SW_MEMORY_ACTIVATIONS ||
        (kinds & model_on_data) == model_on_data)
        return SW_MEMORY_ACTIVATIONS;
    bool is_copy = step->effect == SWI_COPIED && operands.count == 1;
    return is_copy ? kind_of(operands.values[0]) : SW_MEMORY_OTHER;
}

void swi_follow_costs(const sw_tensor *result, sw_tensors operands) {
    const swi_step *step = result->step, *first_two[2] = {0};
    size_t count = 0;
    for (size_t k = 0; k < operands.count; k++)
        if (operands.values[k] && count++ < SWI_COUNT(first_two))
            first_two[count - 1] = operands.values[k]->step;
    unsigned kinds = 0;
    for (size_t k = 0; k < operands.count; k++) {
        const sw_tensor *operand = operands.values[k];
        if (!operand)
            continue;
        swi_note_reader(&operand->storage->notes, step, first_two, count);
        kinds |= 1U << kind_of(operand);
    }
    swi_holding *held = holding_of(result);
    if (held && held->maker == step && count > 0)
        held->kind = kind_of_result(step, operands, kinds);
}

void sw_watch_holds(sw_tensors tensors, sw_memory_kind kind) {
    if (!tensors.values || !sw_memory_kind_name(kind))
        return;
    swi_watch_lock();
    for (size_t i = 0; i < tensors.count; i++) {
        swi_holding *held = holding_of(tensors.values[i]);
        if (held)
            held->kind = kind;
    }
    swi_watch_unlock();
}

sw_memory_kind sw_watch_memory_kind(const sw_tensor *tensor) {
    swi_watch_lock();
    sw_memory_kind kind = kind_of(tensor);
    swi_watch_unlock();
    return kind;
}

void sw_watch_backdate(const sw_tensor *shadow) {
    swi_watch_lock();
    swi_holding *held = holding_of(shadow);
    if (held)
        swi_watch_backdate(held);
    swi_watch_unlock();
}
