/* Running code that was written for a GPU or for training, with neither.
 *
 * A tensor that the code puts on a GPU stays where it is, and its storage gets that GPU's name. So
 * a move between devices still copies, and questions about a device get PyTorch's answers. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "evaluator.h"

const char *const swi_assumptions[SWI_ASSUMPTION_COUNT] = {
    [SWI_ASSUMED_AVAILABLE] = "torch.cuda.is_available() was taken to be True",
    [SWI_ASSUMED_CPU] =
        "no GPU was used: results and strides are the CPU's, and a GPU's may differ",
    [SWI_ASSUMED_NO_GRAD] =
        "requires_grad was passed over: with no gradients, autograd's errors are not found"};

void swi_assume(swi_evaluator *e, swi_assumption assumption) {
    if (e->evaluation->assumed)
        e->evaluation->assumed[assumption] = true;
}

/* ---- Where each storage is ---- */

/* An entry outlives its storage, and is overwritten when another is made at that address. */
typedef struct placement {
    uint64_t address;
    const char *gpu;
} placement;

static placement *placement_of(const swi_evaluator *e, const sw_tensor *tensor) {
    return swi_hash_map_get(&e->gpus, &(uint64_t){(uintptr_t)sw_tensor_storage(tensor)});
}

const char *swi_gpu_of(const swi_evaluator *e, const sw_tensor *tensor) {
    const placement *entry = placement_of(e, tensor);
    return entry ? entry->gpu : NULL;
}

bool swi_place(swi_evaluator *e, const swi_value *value, const char *gpu) {
    for (size_t i = 0; swi_is_sequence(value) && i < value->count; i++)
        if (!swi_place(e, &value->items[i], gpu))
            return false;
    if (value->type != SWI_VALUE_TENSOR)
        return true;
    placement *entry = placement_of(e, value->tensor);
    if (!entry && gpu) {
        entry = swi_arena_take(e->evaluation->context.arena, 1, sizeof *entry);
        if (entry)
            entry->address = (uintptr_t)sw_tensor_storage(value->tensor);
        if (!entry || !swi_hash_map_add(&e->gpus, &entry->address, entry))
            return swi_fail_for_memory(e->failure);
    }
    if (entry)
        entry->gpu = gpu;
    return true;
}

static bool is_same_device(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Whether it is one of the types below, alone or with a number such as ":1". */
static bool names_gpu(const char *name) {
    static const char *const types[] = {"cuda", "mps", "xpu"};
    size_t length = strcspn(name, ":");
    const char *index = name[length] ? name + length + 1 : "0";
    for (size_t i = 0; i < SWI_COUNT(types); i++)
        if (strncmp(name, types[i], length) == 0 && !types[i][length])
            return *index && !index[strspn(index, "0123456789")];
    return false;
}

bool swi_read_gpu(swi_evaluator *e, const swi_value *device, const char **gpu) {
    swi_text name = {0};
    *gpu = NULL;
    if (swi_is_number_of(device, SW_NUMBER_INT) && device->number.integer >= 0)
        swi_text_printf(&name, "cuda:%lld", (long long)device->number.integer);
    else if (device->type == SWI_VALUE_STRING && names_gpu(device->string))
        swi_text_printf(&name, "%s%s", device->string, strchr(device->string, ':') ? "" : ":0");
    else
        return true;
    swi_assume(e, SWI_ASSUMED_CPU);
    *gpu = swi_keep_text(e, &name);
    return *gpu != NULL;
}

/* ---- Before a call ---- */

static bool is_call_of(const swi_adapted_call *call, const char *name) {
    return strcmp(call->name, name) == 0;
}

/* Whether some signature takes the argument numbered `index` for a parameter of this type. */
static bool is_taken_as(const swi_adapted_call *call, size_t index, swi_parameter_type type) {
    const swi_arguments *given = &call->arguments;
    const char *keyword =
        index < given->positional_count ? NULL : given->keywords[index - given->positional_count];
    for (const swi_operation *signature = call->operation;
         signature == call->operation || signature->is_overload; signature++)
        for (size_t p = 0; signature->parameters[p].name; p++) {
            const swi_parameter *parameter = &signature->parameters[p];
            if (parameter->type == type && (keyword ? swi_is_named(parameter, keyword)
                                                    : p == index && !parameter->keyword_only))
                return true;
        }
    return false;
}

typedef struct devices_seen {
    const char *gpu; /* the first */
    bool has_cpu, has_other_gpu;
} devices_seen;

/* PyTorch lets a CPU tensor with no dims meet any other. */
static void see_devices(const swi_evaluator *e, const swi_value *values, size_t count,
                        devices_seen *seen) {
    for (size_t i = 0; i < count; i++) {
        if (swi_is_sequence(&values[i]))
            see_devices(e, values[i].items, values[i].count, seen);
        if (values[i].type != SWI_VALUE_TENSOR)
            continue;
        const char *gpu = swi_gpu_of(e, values[i].tensor);
        seen->gpu = seen->gpu ? seen->gpu : gpu;
        seen->has_cpu |= !gpu && sw_dim(values[i].tensor) > 0;
        seen->has_other_gpu |= gpu && !is_same_device(gpu, seen->gpu);
    }
}

static bool takes_any_devices(const swi_adapted_call *call) {
    static const char *const names[] = {"copy_",      "expand_as",  "is_set_to",     "new_tensor",
                                        "reshape_as", "resize_as_", "shares_memory", "view_as"};
    for (size_t i = 0; i < SWI_COUNT(names); i++)
        if (is_call_of(call, names[i]))
            return true;
    return false;
}

/* Finds the device of a call that names none. */
static void inherit_device(swi_evaluator *e, swi_adapted_call *call, size_t count) {
    const swi_value *values = call->arguments.values;
    bool is_conversion = is_call_of(call, "to") || is_call_of(call, "type_as");
    if (is_conversion && count > 1 && values[1].type == SWI_VALUE_TENSOR) {
        call->gpu = swi_gpu_of(e, values[1].tensor);
        call->names_device = true;
        return;
    }
    devices_seen seen = {0};
    see_devices(e, values, count > 0 && takes_any_devices(call) ? 1 : count, &seen);
    call->gpu = seen.gpu;
    if (seen.has_other_gpu || (seen.gpu && seen.has_cpu))
        e->note = "PyTorch refuses this, since its tensors are on different devices; there, move "
                  "one with to()";
}

/* cuda() is to() with the first GPU as its default, and requires_grad_() leaves nothing to do. */
static bool replace_operation(swi_evaluator *e, swi_adapted_call *call, size_t count) {
    if (is_call_of(call, "cuda")) {
        call->names_device = true;
        call->operation = swi_find_operation("to", SWI_METHOD);
        return swi_read_gpu(e, &(swi_value){.type = SWI_VALUE_STRING, .string = "cuda"},
                            &call->gpu);
    }
    const swi_value *last = count > 0 ? &call->arguments.values[count - 1] : NULL;
    bool is_true = count == 2 && swi_is_number_of(last, SW_NUMBER_BOOL) && last->number.integer;
    if (is_call_of(call, "requires_grad_") && (count == 1 || is_true)) {
        call->requires_grad = true;
        call->operation = swi_find_operation("to", SWI_METHOD);
        call->arguments = (swi_arguments){.values = call->arguments.values, .positional_count = 1};
    }
    call->names_device = is_call_of(call, "cpu");
    return true;
}

static bool adapt_argument(swi_evaluator *e, swi_adapted_call *call, size_t index,
                           swi_value *value) {
    if (swi_is_number_of(value, SW_NUMBER_BOOL) && is_taken_as(call, index, SWI_TAKES_GRAD)) {
        call->requires_grad = value->number.integer;
        value->number.integer = false;
    }
    bool may_be_device = value->type == SWI_VALUE_STRING || swi_is_number_of(value, SW_NUMBER_INT);
    if (!may_be_device || !is_taken_as(call, index, SWI_TAKES_DEVICE))
        return true;
    call->names_device = true;
    if (!swi_read_gpu(e, value, &call->gpu))
        return false;
    if (call->gpu)
        *value = (swi_value){.type = SWI_VALUE_STRING, .string = "cpu"};
    return true;
}

static size_t count_of(const swi_arguments *arguments) {
    return arguments->positional_count + arguments->keyword_count;
}

bool swi_adapt_call(swi_evaluator *e, swi_span span, swi_adapted_call *call) {
    call->name = call->operation->name;
    if (e->has_weights_or_gradients &&
        (is_call_of(call, "requires_grad") || is_call_of(call, "is_leaf")))
        return swi_fail(e->failure, span, SW_RUNTIME_ERROR,
                        "%s is not known here, since no gradient is tracked", call->name);
    if (!replace_operation(e, call, count_of(&call->arguments)))
        return false;
    size_t count = count_of(&call->arguments);
    swi_value *values = swi_arena_take(e->evaluation->context.arena, count, sizeof *values);
    if (!values)
        return swi_fail_for_memory(e->failure);
    for (size_t i = 0; i < count; i++) {
        values[i] = call->arguments.values[i];
        if (!adapt_argument(e, call, i, &values[i]))
            return false;
    }
    call->arguments.values = values;
    if (!call->names_device && e->gpus.count > 0)
        inherit_device(e, call, count);
    return true;
}

/* ---- After it ---- */

static void answer_for_gpu(const swi_adapted_call *call, swi_value *answer) {
    if (is_call_of(call, "device"))
        answer->string = call->gpu;
    else if (is_call_of(call, "is_cuda"))
        answer->number.integer = strncmp(call->gpu, "cuda", strlen("cuda")) == 0;
    else if (is_call_of(call, "is_cpu") || is_call_of(call, "is_meta"))
        answer->number.integer = false;
    else if (is_call_of(call, "get_device"))
        answer->number.integer = strtoll(strchr(call->gpu, ':') + 1, NULL, 10);
}

static bool shares_with_argument(const swi_adapted_call *call, const sw_tensor *result) {
    for (size_t i = 0; i < count_of(&call->arguments); i++) {
        const swi_value *argument = &call->arguments.values[i];
        if (argument->type == SWI_VALUE_TENSOR && sw_shares_storage(argument->tensor, result))
            return true;
    }
    return false;
}

static bool copy_to_device(swi_evaluator *e, const swi_node *node, const swi_adapted_call *call,
                           swi_value *value) {
    sw_site site = swi_context_at(e, node).site;
    if (!site.spelling)
        site.spelling = is_call_of(call, "cuda") ? "cuda()" : call->gpu ? "to(...)" : "cpu()";
    sw_tensor *original = value->tensor;
    value->tensor = sw_to_copy_at(&site, original, sw_tensor_dtype(original),
                                  sw_tensor_device(original), SW_PRESERVE_FORMAT);
    sw_release(original);
    return !sw_failed(value->tensor) ||
           swi_fail_with(e->failure, node->span, sw_error_retain(sw_tensor_error(value->tensor)),
                         false);
}

static bool pass_over_gradient(swi_evaluator *e, swi_span span, const sw_tensor *tensor) {
    sw_dtype dtype = sw_tensor_dtype(tensor);
    if (sw_dtype_kind(dtype) < SW_NUMBER_FLOAT)
        return swi_fail(e->failure, span, SW_RUNTIME_ERROR,
                        "only a floating or complex tensor can require gradients, and this is %s",
                        sw_dtype_name(dtype));
    e->has_weights_or_gradients = true;
    swi_assume(e, SWI_ASSUMED_NO_GRAD);
    return true;
}

bool swi_adapt_result(swi_evaluator *e, const swi_node *node, const swi_adapted_call *call,
                      swi_object *result) {
    swi_value *value = &result->value;
    if (call->gpu)
        answer_for_gpu(call, value);
    if (!swi_is_tensor(result))
        return swi_place(e, value, call->gpu);
    if (call->requires_grad && !pass_over_gradient(e, node->span, value->tensor))
        return false;
    if (!shares_with_argument(call, value->tensor))
        return swi_place(e, value, call->gpu);
    if (!call->names_device || is_same_device(swi_gpu_of(e, value->tensor), call->gpu))
        return true;
    return copy_to_device(e, node, call, value) && swi_place(e, value, call->gpu);
}
