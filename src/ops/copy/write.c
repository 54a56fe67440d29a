/* Writing to a tensor: fill_, copy_ and assignment. */
#include "tensor/write.h"

#include <stridewise/copy.h>
#include <stridewise/views.h>

#include "explain/copies.h"
#include "ops/index/indexing.h"
#include "watch/rules.h"
#include "watch/watch.h"

sw_error *swi_explain_read_only(const swi_attempt *attempt) {
    sw_refusal why = {.reason = "its memory was lent as read-only"};
    return swi_explain_with_clone(attempt, &why, NULL);
}

void swi_announce_write(const swi_attempt *attempt, const sw_tensor *tensor) {
    if (swi_is_watched(tensor) && tensor->step->numel) {
        swi_note_write(&tensor->storage->notes, attempt, tensor->storage->writes);
        swi_judge_alias(attempt, tensor->step);
    }
}

sw_error *swi_check_unaliased(const swi_attempt *attempt) {
    sw_layout layout;
    swi_step_layout(attempt->input, &layout);
    return swi_check_unaliased_part(attempt, &layout);
}

sw_error *swi_check_unaliased_part(const swi_attempt *attempt, const sw_layout *part) {
    /* Searching may cost about as much as the write itself, up to a second or so. */
    int64_t budget = swi_min(attempt->input->numel, 10000000) + SW_OVERLAP_BUDGET;
    sw_overlap overlap = sw_layout_self_overlap(part, budget);
    return overlap == SW_OVERLAP_NO ? NULL
                                    : swi_explain_aliased_write(attempt, overlap == SW_OVERLAP_YES);
}

/* Opens a tensor for writing, with each dim of stride 0 cut to the one entry that it repeats. */
static void open_destination(swi_access *access, const sw_tensor *tensor) {
    access->storage = swi_storage_pin_unread(tensor->storage);
    access->dtype = tensor->step->dtype;
    swi_step_layout(tensor->step, &access->layout);
    for (int d = 0; d < access->layout.rank; d++)
        if (access->layout.strides[d] == 0)
            access->layout.shape[d] = 1;
}

void swi_fill(sw_tensor *tensor, sw_scalar value) {
    static const int64_t still[SW_MAX_DIMS];
    if (swi_is_meta(tensor) || tensor->step->numel == 0) {
        tensor->storage->writes++;
        return;
    }
    swi_access to;
    swi_element element;
    open_destination(&to, tensor);
    to.storage->writes++;
    swi_scalar_store(value, &element, to.dtype);
    swi_run_copy(swi_shape(&to.layout), swi_access_operand(&to),
                 (swi_operand){element.bytes, to.dtype, still});
    swi_access_close(&to);
}

static sw_error *fill(const swi_attempt *attempt, sw_tensor *tensor, sw_scalar value,
                      swi_overflow overflow) {
    sw_error *error = swi_check_writable(attempt, tensor);
    if (!error)
        error = swi_check_scalar(attempt, value, tensor->step->dtype, overflow);
    if (error)
        return error;
    swi_announce_write(attempt, tensor);
    swi_fill(tensor, value);
    return NULL;
}

sw_error *sw_fill__at(const sw_site *site, sw_tensor *tensor, sw_scalar value) {
    swi_call call = {.form = "fill_(%v)", .verb = "fill", .extra = &value};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    return fill(&attempt, tensor, value, swi_fill_overflow(tensor));
}

static bool is_same_memory(const swi_access *a, const swi_access *b) {
    for (int d = 0; d < a->layout.rank; d++)
        if (a->layout.shape[d] > 1 && a->layout.strides[d] != b->layout.strides[d])
            return false;
    return a->dtype == b->dtype && swi_access_operand(a).data == swi_access_operand(b).data;
}

/* Opens `source` in the shape of `model`, to which it is known to broadcast. */
static void open_broadcast(swi_access *access, const sw_tensor *source, const sw_layout *model) {
    sw_layout own;
    swi_access_open(access, source);
    swi_layout_copy(&own, &access->layout);
    sw_layout_expand(&own, swi_shape(model), &access->layout, NULL);
}

/* A source that overlaps the destination is read into a tensor of its own first. */
static sw_error *transfer(const swi_attempt *attempt, sw_tensor *tensor, const sw_tensor *source) {
    swi_access to, from;
    open_destination(&to, tensor);
    open_broadcast(&from, source, &to.layout);
    sw_error *error = NULL;
    bool is_needed = !is_same_memory(&to, &from);
    if (is_needed && swi_access_overlap(&to, &from) != SW_OVERLAP_NO) {
        swi_call call = {.rule = SWI_RULE_CLONE, .form = "copy_(source)"};
        SW_AUTO sw_tensor *snapshot = swi_tensor_apply(attempt->site, source, &call);
        error = sw_error_retain(snapshot->error);
        if (!error) {
            swi_access_close(&from);
            open_broadcast(&from, snapshot, &to.layout);
        }
    }
    if (is_needed && !error && swi_is_watching())
        error = swi_watch_copied(attempt, sw_layout_numel(&to.layout) * sw_dtype_size(to.dtype),
                                 SWI_ASKED_FOR, false);
    if (!error)
        swi_announce_write(attempt, tensor);
    if (is_needed && !error)
        swi_run_copy(swi_shape(&to.layout), swi_access_operand(&to), swi_access_operand(&from));
    to.storage->writes += !error;
    swi_access_close(&from);
    swi_access_close(&to);
    return error;
}

/* `before` and `after` are the code around the source in the call. */
static sw_error *copy_into(const swi_attempt *attempt, sw_tensor *tensor, const sw_tensor *source,
                           const char *before, const char *after) {
    sw_error *error = swi_check_writable(attempt, tensor);
    if (error || swi_failed(source))
        return error ? error : swi_error_of(attempt, source);
    if (tensor == source)
        return NULL;
    sw_layout own, broadcast;
    swi_step_layout(source->step, &own);
    if (!sw_layout_expand(&own, swi_step_shape(tensor->step), &broadcast, NULL))
        return swi_explain_misfit(attempt, source->step, before, after);
    /* As in PyTorch, assigning a tensor with no dims is a fill. */
    bool is_fill = attempt->call->rule == SWI_RULE_INDEX && own.rank == 0;
    if (!is_fill && (error = swi_check_unaliased(attempt)))
        return error;
    if (swi_is_meta(tensor) || tensor->step->numel == 0) {
        swi_announce_write(attempt, tensor);
        tensor->storage->writes++;
        return NULL;
    }
    error = swi_check_readable(attempt, source);
    return error ? error : transfer(attempt, tensor, source);
}

sw_error *sw_copy__at(const sw_site *site, sw_tensor *tensor, const sw_tensor *source) {
    swi_call call = {.form = "copy_(source)", .verb = "copy into"};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    return copy_into(&attempt, tensor, source, "copy_(source", ")");
}

static swi_call assignment(sw_subscripts subscripts, const char *form) {
    swi_call call = swi_index_call(subscripts);
    call.form = form;
    call.verb = "assign to";
    return call;
}

sw_tensor *swi_without_leading_ones(const sw_site *site, const sw_tensor *source, int rank) {
    int64_t dims[SW_MAX_DIMS];
    sw_dims shape = sw_shape(source);
    size_t count = 0;
    for (; count + (size_t)rank < shape.count && shape.values[count] == 1; count++)
        dims[count] = (int64_t)count;
    return count ? sw_squeeze_dims_at(site, source, sw_dims_of(dims, count)) : sw_retain(source);
}

sw_error *sw_assign_at(const sw_site *site, sw_tensor *tensor, sw_subscripts subscripts,
                       const sw_tensor *source) {
    if (swi_has_index_tensor(subscripts))
        return swi_assign_by_tensors(site, tensor, subscripts, source, NULL);
    swi_call call = assignment(subscripts, "[%x] = source");
    SW_AUTO sw_tensor *part = sw_index_at(site, tensor, subscripts);
    SW_AUTO sw_tensor *trimmed = swi_without_leading_ones(site, source, sw_dim(part));
    swi_attempt attempt = swi_attempt_on(site, &call, part);
    return copy_into(&attempt, part, trimmed, "source", "");
}

sw_error *sw_assign_scalar_at(const sw_site *site, sw_tensor *tensor, sw_subscripts subscripts,
                              sw_scalar value) {
    if (swi_has_index_tensor(subscripts))
        return swi_assign_by_tensors(site, tensor, subscripts, NULL, &value);
    swi_call call = assignment(subscripts, "[%x] = value");
    SW_AUTO sw_tensor *part = sw_index_at(site, tensor, subscripts);
    swi_attempt attempt = swi_attempt_on(site, &call, part);
    return fill(&attempt, part, value, SWI_OVERFLOW_BELOW_32_BITS);
}
