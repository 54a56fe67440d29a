/* Shadows of another library's tensors, and the events that make them. */
#include <stdlib.h>
#include <string.h>

#include <stridewise/watch.h>

#include "base/struct_size.h"
#include "tensor/following.h"
#include "tensor/hooks.h"
#include "watch/rules.h"

/* These stand for the other library's operations, of which only the sort is known. */
static const swi_op any_view = {.traits = SWI_RESTRIDES}, any_reduction = {.traits = SWI_REDUCES},
                    any_flip = {0}, any_window = {.traits = SWI_SLIDES},
                    any_elementwise = {.traits = SWI_BROADCASTS},
                    any_loss = {.traits = SWI_BROADCASTS | SWI_LOSS},
                    any_gather = {.form = "[...]", .traits = SWI_GATHERS};

/* The rules tell a few operations apart. NumPy's repeat is PyTorch's repeat_interleave. */
static const swi_op sum = {.traits = SWI_REDUCES | SWI_SUMS},
                    norm = {.traits = SWI_REDUCES | SWI_MEASURES},
                    power = {.traits = SWI_BROADCASTS | SWI_RAISES},
                    range = {.traits = SWI_ENUMERATES},
                    product = {.traits = SWI_BROADCASTS | SWI_SCALES},
                    softmax = {.traits = SWI_WEIGHS}, scaling = {.traits = SWI_SCALES},
                    encoding = {.traits = SWI_SETS_DTYPE}, join = {.traits = SWI_JOINS},
                    plain_copy = {.traits = SWI_GATHERS}, tile = {.traits = SWI_TILES},
                    interleave = {.traits = SWI_INTERLEAVES};
static const struct {
    const char *name;
    const swi_op *sort, *op;
} known[] = {{"sum", &any_reduction, &sum},
             {"norm", &any_reduction, &norm},
             {"vector_norm", &any_reduction, &norm},
             {"linalg_norm", &any_reduction, &norm},
             {"linalg_vector_norm", &any_reduction, &norm},
             {"pow", &any_elementwise, &power},
             {"power", &any_elementwise, &power},
             {"multiply", &any_elementwise, &product},
             {"divide", &any_elementwise, &product},
             {"flatten", &any_gather, &plain_copy},
             {"ravel", &any_gather, &plain_copy},
             {"numpy", &any_gather, &plain_copy},
             {"get_weights", &any_gather, &plain_copy},
             {"reduce_sum", &any_reduction, &sum},
             {"reduce_euclidean_norm", &any_reduction, &norm},
             {"truediv", &any_elementwise, &product},
             {"divide_no_nan", &any_elementwise, &product},
             {"multiply_no_nan", &any_elementwise, &product},
             {"range", NULL, &range},
             {"rsqrt", &any_elementwise, &power},
             {"sqrt", &any_elementwise, &power},
             {"square", &any_elementwise, &power},
             {"mul", &any_elementwise, &product},
             {"div", &any_elementwise, &product},
             {"softmax", &any_elementwise, &softmax},
             {"log_softmax", &any_elementwise, &softmax},
             {"mul_", NULL, &scaling},
             {"div_", NULL, &scaling},
             {"one_hot", NULL, &encoding},
             {"cat", NULL, &join},
             {"concat", NULL, &join},
             {"concatenate", NULL, &join},
             {"stack", NULL, &join},
             {"hstack", NULL, &join},
             {"vstack", NULL, &join},
             {"dstack", NULL, &join},
             {"column_stack", NULL, &join},
             {"append", NULL, &join},
             {"repeat", NULL, &tile},
             {"tile", NULL, &tile},
             {"repeat_interleave", NULL, &interleave},
             {"arange", NULL, &range},
             {"linspace", NULL, &range}};

/* Returns the operation that a recorder names in its site, or else `sort`. */
static const swi_op *named_op(const sw_site *site, const swi_op *sort) {
    const char *code = site && site->spelling ? site->spelling : "";
    size_t length = strcspn(code, "(");
    if (!sort && swi_dialect_name(site) != SW_DIALECT_PYTORCH &&
        !strncmp(code, "repeat(", strlen("repeat(")))
        return &interleave;
    for (size_t i = 0; i < SWI_COUNT(known); i++)
        if (known[i].sort == sort && strlen(known[i].name) == length &&
            !strncmp(code, known[i].name, length))
            return known[i].op;
    return sort;
}

static bool has_shape(const swi_step *step, const sw_layout *layout) {
    return swi_dims_equal(swi_step_shape(step), swi_shape(layout));
}

/* An elementwise result takes after an input of its shape, and best of all one with its strides. */
static const swi_step *closest_input(const sw_event *event, const sw_layout *layout) {
    const int64_t same_shape = SW_MAX_DIMS + 1, same_strides = 2 * same_shape; /* above any rank */
    const swi_step *closest = NULL;
    int64_t best = -1;
    for (size_t i = 0; i < event->inputs.count; i++) {
        const swi_step *input = event->inputs.values[i]->step;
        int64_t score = input->rank;
        if (has_shape(input, layout))
            score += swi_dims_equal(swi_step_strides(input), swi_strides(layout)) ? same_strides
                                                                                  : same_shape;
        if (input->rank <= layout->rank && score > best) {
            best = score;
            closest = input;
        }
    }
    return closest;
}

/* The operation is unknown, so dims are taken to stay in place if the rank does. Otherwise those at
 * either end that keep their sizes are taken to be kept. */
static void guess_axes(swi_call *call, const swi_step *input, const sw_layout *layout,
                       uint64_t fresh) {
    call->dropped = call->fresh = fresh;
    if (input->rank == layout->rank)
        return;
    call->dropped = 0;
    if (fresh && input->rank + __builtin_popcountll(fresh) == layout->rank)
        return;
    int shorter = input->rank < layout->rank ? input->rank : layout->rank, front = 0, back = 0;
    while (front < shorter && !(fresh >> front & 1) &&
           swi_step_size(input, front) == layout->shape[front])
        front++;
    while (front + back < shorter && !(fresh >> (layout->rank - 1 - back) & 1) &&
           swi_step_size(input, input->rank - 1 - back) == layout->shape[layout->rank - 1 - back])
        back++;
    call->dropped = call->fresh = 0;
    for (int d = front; d < input->rank - back; d++)
        call->dropped |= (uint64_t)1 << d;
    for (int d = front; d < layout->rank - back; d++)
        call->fresh |= (uint64_t)1 << d;
}

static uint64_t mask_of(sw_dims dims, int rank) {
    int wrapped[SW_MAX_DIMS];
    uint64_t mask = 0;
    return rank > 0 && swi_wrap_dims(dims, rank, wrapped, &mask, NULL) ? mask : 0;
}

static void describe_reduction(swi_call *call, const swi_step *input, const sw_layout *layout,
                               sw_dims dims) {
    uint64_t mask = mask_of(dims, input->rank);
    bool keeps = layout->rank == input->rank;
    if (mask && (keeps || layout->rank == input->rank - __builtin_popcountll(mask)))
        *call = (swi_call){.op = &any_reduction, .dropped = mask, .fresh = keeps ? mask : 0};
    else
        guess_axes(call, input, layout, 0);
}

/* A copy that did not keep the order of its input's dims chose the order itself. */
static void describe_copy(swi_call *call, const swi_step *input, const sw_layout *layout,
                          sw_dtype dtype) {
    sw_layout in, kept;
    swi_step_layout(input, &in);
    sw_layout_like(&in, SW_PRESERVE_FORMAT, &kept, NULL);
    bool preserves = swi_dims_equal(swi_strides(&kept), swi_strides(layout));
    *call = swi_to_call(dtype, preserves ? SW_PRESERVE_FORMAT : sw_layout_memory_format(layout));
}

/* Says whether a view at most reverses some of its input's dims. */
static bool keeps_axes(const swi_step *input, const sw_layout *layout) {
    bool keeps = has_shape(input, layout);
    for (int d = 0; keeps && d < layout->rank; d++)
        keeps =
            layout->shape[d] == 1 || llabs(swi_step_stride(input, d)) == llabs(layout->strides[d]);
    return keeps;
}

/* Fills in the call, and returns the step that the result follows from, or NULL. */
static const swi_step *describe(swi_call *call, const sw_event *event, const sw_layout *layout) {
    sw_event_kind kind = event->kind;
    if (kind == SW_EVENT_CREATE || event->inputs.count == 0)
        return NULL;
    call->keeps_order = kind == SW_EVENT_ELEMENTWISE;
    if (kind == SW_EVENT_ELEMENTWISE) {
        call->op = &any_elementwise;
        call->numbers[0] =
            event->dims.count && event->dims.values ? event->dims.values[0] : SW_OMITTED;
        return closest_input(event, layout);
    }
    const swi_step *input = event->inputs.values[0]->step;
    if (kind == SW_EVENT_VIEW)
        call->op = keeps_axes(input, layout) ? &any_flip : &any_view;
    else if (kind == SW_EVENT_COPY && has_shape(input, layout))
        describe_copy(call, input, layout, event->dtype);
    else if (kind == SW_EVENT_REDUCE)
        describe_reduction(call, input, layout, event->dims);
    else
        guess_axes(call, input, layout, mask_of(event->dims, layout->rank));
    if (kind == SW_EVENT_GATHER || kind == SW_EVENT_LOSS)
        call->op = kind == SW_EVENT_LOSS ? &any_loss : &any_gather;
    if (event->windows.count && event->windows.values) {
        call->op = &any_window;
        call->lists[0] = event->windows;
    }
    return input;
}

static sw_error *read_event(const swi_attempt *attempt, const sw_event *given, sw_event *event) {
    if (!given)
        return swi_explain_null(attempt, "event");
    if (!SWI_COPY_STRUCT(event, given))
        return swi_explain_struct_size(attempt, "{sizeof(sw_event)}");
    if (event->inputs.count && !event->inputs.values)
        return swi_explain_null(attempt, "list of inputs");
    for (size_t i = 0; i < event->inputs.count; i++)
        if (swi_failed(event->inputs.values[i]))
            return swi_error_of(attempt, event->inputs.values[i]);
    if ((unsigned)event->kind > SW_EVENT_COMPUTE || event->storage_nbytes < 0 ||
        (event->kind == SW_EVENT_VIEW && event->inputs.count == 0))
        return SWI_FAIL(attempt, .reason = "its kind, its inputs or its storage's size is wrong");
    if (event->kind == SW_EVENT_VIEW && !swi_is_meta(event->inputs.values[0]))
        return SWI_FAIL(attempt,
                        .reason = "a view's input must be a shadow, which is a meta tensor");
    return swi_check_type(attempt, event->dtype, SW_META);
}

sw_tensor *sw_watch_event_at(const sw_site *site, const sw_event *event) {
    swi_call call = {.verb = "record the event"};
    swi_attempt attempt = {.site = site, .call = &call};
    sw_event whole = {.struct_size = sizeof whole};
    sw_error *error = read_event(&attempt, event, &whole);
    if (error)
        return swi_tensor_failing(error);
    event = &whole;
    sw_layout layout;
    sw_refusal why;
    if (!sw_layout_strided(event->shape, event->strides, event->offset,
                           event->storage_nbytes / sw_dtype_size(event->dtype), &layout, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    attempt.input = describe(&call, event, &layout);
    call.op = named_op(site, call.op);
    if (event->axes && call.op == &any_elementwise)
        call.op = NULL; /* Its pattern, and not broadcasting, lines the operands up. */
    const sw_tensor *first = attempt.input ? event->inputs.values[0] : NULL;
    bool is_view = first && event->kind == SW_EVENT_VIEW;
    bool is_copy = first && (event->kind == SW_EVENT_COPY || event->kind == SW_EVENT_GATHER);
    sw_storage *storage = is_view ? sw_storage_retain(first->storage)
                                  : swi_storage_new(event->storage_nbytes, SW_META, false);
    if (is_view)
        swi_storage_grow(storage, event->storage_nbytes);
    sw_tensor *shadow = swi_tensor_over(&attempt, storage, &layout, event->dtype,
                                        is_view   ? SWI_SHARED
                                        : is_copy ? SWI_COPIED
                                                  : SWI_ALLOCATED);
    if (swi_failed(shadow))
        return shadow;
    shadow->step->is_shadow = true;
    shadow->step->device = event->device ? event->device : first ? first->step->device : "cpu";
    attempt.operands = event->inputs;
    if (swi_is_watching())
        swi_follow_axes(&attempt, event->axes, shadow->step);
    if (!shadow->noted && swi_is_watching())
        swi_tensor_announce(shadow);
    swi_follow_result(shadow, event->inputs);
    if (is_copy)
        swi_note_copy(&storage->notes, shadow->step, &first->storage->notes);
    for (size_t i = 0; !is_view && i < event->inputs.count; i++)
        swi_note_operand(&event->inputs.values[i]->storage->notes);
    return shadow;
}

sw_tensor *sw_watch_twin(const sw_tensor *shadow) {
    swi_attempt attempt = {.call = &(swi_call){.verb = "make a twin"}};
    if (swi_failed(shadow))
        return swi_pass_on(&attempt, shadow);
    if (!swi_is_meta(shadow))
        return swi_tensor_failing(
            SWI_FAIL(&attempt, .reason = "it must be a shadow, which is a meta tensor"));
    sw_storage *storage = swi_storage_new(sw_storage_nbytes(shadow->storage), SW_META, false);
    sw_tensor *twin = storage ? swi_handle_new(storage, shadow->step) : NULL;
    sw_storage_release(storage);
    return twin ? twin : &swi_out_of_memory_tensor;
}

void sw_watch_count_twin(sw_tensor *twin) {
    if (!swi_failed(twin) && twin->step->is_shadow && !twin->noted && swi_is_watching())
        twin->noted = swi_note_handle(&twin->storage->notes, twin->step, twin->storage->nbytes);
}

void sw_watch_axes_at(const sw_site *site, sw_tensors shadows, const char *axes) {
    for (size_t i = 0; shadows.values && i < shadows.count; i++)
        if (swi_failed(shadows.values[i]))
            return;
    if (!shadows.values || shadows.count == 0 || !axes || !swi_is_watching())
        return;
    swi_attempt attempt = {
        .site = site, .call = &(swi_call){.op = named_op(site, NULL)}, .operands = shadows};
    swi_follow_axes(&attempt, axes, shadows.values[0]->step);
}

const char *sw_watch_role(const sw_tensor *tensor, int64_t dim) {
    int wrapped;
    if (swi_failed(tensor) ||
        !swi_wrap_real_dim(dim, tensor->step->rank, &wrapped, &(sw_refusal){0}))
        return "";
    return swi_role_name(swi_axis_roles(swi_axis_of(tensor->step, wrapped)));
}
