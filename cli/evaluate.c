/* The walk over the tree. `is_main` is handed down to the tensor that a call acts on. */
#include <string.h>

#include "base/memory.h"
#include "evaluator.h"

static bool evaluate(swi_evaluator *e, const swi_node *node, bool is_main, swi_object *out);

static void announce(const swi_evaluator *e, const swi_evaluated_call *step) {
    const swi_object *result = step->result;
    if (e->evaluation->on_step && (swi_is_tensor(result) || result->pieces || result->is_pair))
        e->evaluation->on_step(e->evaluation->listener, step);
}

static swi_context context_at(const swi_evaluator *e, const swi_node *node) {
    swi_context context = e->evaluation->context;
    if (context.site.file)
        context.site.line = node->line;
    return context;
}

/* ---- Items and arguments ---- */

/* Evaluates a value that is kept or passed on, where pieces cannot stay lazy. */
static bool evaluate_fully(swi_evaluator *e, const swi_node *node, bool is_main, swi_object *out) {
    return evaluate(e, node, is_main, out) && swi_make_pieces(e, node->span, out);
}

/* The items that `node` stands for: one, or any number if it is starred. */
static bool evaluate_group(swi_evaluator *e, const swi_node *node, bool is_main, swi_value *group) {
    swi_object item = {0};
    bool is_starred = node->kind == SWI_NODE_STARRED;
    bool is_wrapped = is_starred || node->kind == SWI_NODE_KEYWORD;
    if (!is_starred && !swi_new_tuple(e, node->span, 1, group))
        return false;
    bool ok = evaluate_fully(e, is_wrapped ? node->first : node, is_main, &item);
    *(is_starred ? group : group->items) = item.value;
    if (ok && !swi_is_sequence(group))
        return swi_misuse(e->failure, node->span, "only a tuple or a list can be unpacked");
    return ok;
}

/* A tuple of `receiver`, unless that is NULL, and of the children of `node`. */
static bool evaluate_children(swi_evaluator *e, const swi_value *receiver, const swi_node *node,
                              bool is_first_main, swi_value *tuple) {
    swi_value groups;
    if (!swi_new_tuple(e, node->span, (int64_t)node->child_count + 1, &groups))
        return false;
    groups.items[0] = (swi_value){
        .type = SWI_VALUE_TUPLE, .items = (swi_value *)receiver, .count = receiver ? 1 : 0};
    swi_value_retain(&groups.items[0]);
    bool ok = true;
    swi_value *group = &groups.items[1];
    for (const swi_node *child = node->first; ok && child; child = child->next)
        ok = evaluate_group(e, child, is_first_main && child == node->first, group++);
    ok = ok && swi_join(e, node->span, groups.items, groups.count, 1, tuple);
    swi_value_release(&groups);
    return ok;
}

static bool name_arguments(swi_evaluator *e, const swi_node *call, const swi_value *values,
                           swi_arguments *arguments) {
    const char **keywords =
        swi_arena_take(e->evaluation->context.arena, call->child_count, sizeof *keywords);
    if (!keywords)
        return swi_fail_for_memory(e->failure);
    size_t count = 0;
    for (const swi_node *child = call->first; child; child = child->next)
        if (child->kind == SWI_NODE_KEYWORD)
            keywords[count++] = child->name;
    *arguments = (swi_arguments){.values = values->items,
                                 .positional_count = values->count - count,
                                 .keywords = keywords,
                                 .keyword_count = count};
    return true;
}

/* ---- Calls ---- */

static bool adopt_list(swi_evaluator *e, swi_span span, const swi_result *result, swi_object *out) {
    if (!swi_new_tuple(e, span, (int64_t)result->list.count, &out->value))
        return false;
    for (size_t i = 0; i < result->list.count; i++)
        out->value.items[i] = swi_number_value(sw_scalar_int(result->list.values[i]));
    out->is_size = result->type == SWI_GIVES_SIZE;
    return true;
}

static bool adopt_tensors(swi_evaluator *e, swi_span span, const swi_result *result,
                          swi_object *out) {
    bool is_pair = result->type == SWI_GIVES_PAIR;
    size_t count = swi_tuple_count(result);
    bool ok = swi_new_tuple(e, span, (int64_t)count, &out->value);
    for (size_t i = 0; i < count; i++)
        if (ok)
            out->value.items[i] = (swi_value){.type = SWI_VALUE_TENSOR, .tensor = result->tuple[i]};
        else
            sw_release(result->tuple[i]);
    out->is_pair = ok && is_pair;
    return ok;
}

static swi_value value_of(const swi_result *result, const swi_arguments *arguments) {
    switch (result->type) {
    case SWI_GIVES_TENSOR:
        return (swi_value){.type = SWI_VALUE_TENSOR, .tensor = result->tensor};
    case SWI_GIVES_SELF:
        return (swi_value){.type = SWI_VALUE_TENSOR,
                           .tensor = sw_retain(arguments->values[0].tensor)};
    case SWI_GIVES_INTEGER:
        return swi_number_value(sw_scalar_int(result->integer));
    case SWI_GIVES_BOOL:
        return swi_number_value(sw_scalar_bool(result->truth));
    case SWI_GIVES_DTYPE:
        return (swi_value){.type = SWI_VALUE_DTYPE, .dtype = result->dtype};
    case SWI_GIVES_DEVICE:
        return (swi_value){.type = SWI_VALUE_STRING,
                           .string = result->integer == SW_META ? "meta" : "cpu"};
    default:
        return swi_number_value(result->number);
    }
}

static bool adopt_result(swi_evaluator *e, swi_span span, const swi_result *result,
                         const swi_arguments *arguments, swi_object *out) {
    if (result->error)
        return swi_fail_with(e->failure, span, result->error, result->is_misuse);
    if (result->type == SWI_GIVES_SIZE || result->type == SWI_GIVES_INTEGERS)
        return adopt_list(e, span, result, out);
    if (result->type == SWI_GIVES_PAIR || result->type == SWI_GIVES_TUPLE)
        return adopt_tensors(e, span, result, out);
    if (result->type == SWI_GIVES_PIECES)
        out->pieces = result->pieces;
    else
        out->value = value_of(result, arguments);
    return true;
}

/* Whether the code reads as a file name without quotes, as in.npy or data/in.npy does. */
static bool looks_like_path(const swi_node *node) {
    if (node->kind == SWI_NODE_OPERATOR)
        return looks_like_path(node->last);
    return node->kind == SWI_NODE_CHAIN && node->last->kind == SWI_NODE_PROPERTY;
}

/* A name with no prefix is taken from nn.functional if torch lacks it. */
static unsigned access_of(const swi_node *call) {
    if (call->kind != SWI_NODE_FUNCTION)
        return call->kind == SWI_NODE_METHOD ? SWI_METHOD : SWI_PROPERTY;
    bool is_functional =
        call->has_prefix ? call->is_functional : !swi_find_operation(call->name, SWI_FUNCTION);
    return is_functional ? SWI_FUNCTIONAL : SWI_FUNCTION;
}

/* Runs a function, or a method or property of `receiver`. `step` says how to announce it. */
static bool call_operation(swi_evaluator *e, const swi_value *receiver, const swi_node *call,
                           swi_evaluated_call step, swi_object *out) {
    unsigned access = access_of(call);
    const swi_operation *operation = swi_find_operation(call->name, access);
    if (!operation)
        return swi_refuse_unknown_call(e, call);
    swi_parameter_type first = operation->parameters[0].type;
    if (first == SWI_TAKES_STRING && call->first && looks_like_path(call->first))
        return swi_misuse(e->failure, call->first->span,
                          "a file name needs quotes, and the shell may have removed them\n"
                          "put the expression in single quotes: '%s(\"file.npy\")'",
                          call->name);
    bool leads = !receiver && (first == SWI_TAKES_TENSOR || first == SWI_TAKES_DATA ||
                               first == SWI_TAKES_OPERAND || first == SWI_TAKES_TENSOR_OPERAND);
    swi_value values = {0};
    swi_arguments arguments;
    bool ok = evaluate_children(e, receiver, call, leads && step.is_main, &values) &&
              name_arguments(e, call, &values, &arguments);
    if (ok) {
        swi_result result;
        swi_context context = context_at(e, call);
        swi_run(&context, operation, access, &arguments, &result);
        ok = adopt_result(e, call->span, &result, &arguments, out);
        announce(e, &(swi_evaluated_call){.op = operation->name,
                                          .span = step.span,
                                          .arguments = &arguments,
                                          .result = out,
                                          .is_main = step.is_main});
    }
    swi_value_release(&values);
    return ok;
}

static bool call_function(swi_evaluator *e, const swi_node *call, bool is_main, swi_object *out) {
    const swi_builtin *builtin = swi_builtins;
    while (builtin->name && strcmp(builtin->name, call->name) != 0)
        builtin++;
    bool is_print = strcmp(call->name, "print") == 0;
    if (!builtin->name && !is_print)
        return call_operation(e, NULL, call,
                              (swi_evaluated_call){.span = call->span, .is_main = is_main}, out);
    if (call->child_count != 1 || call->first->kind == SWI_NODE_KEYWORD ||
        call->first->kind == SWI_NODE_STARRED)
        return swi_misuse(e->failure, call->span, "%s() takes one plain argument here", call->name);
    if (is_print)
        return evaluate(e, call->first, is_main, out);
    swi_object argument = {0};
    bool ok = evaluate_fully(e, call->first, is_main, &argument) &&
              builtin->run(e, call, &argument.value, out);
    swi_object_release(&argument);
    return ok;
}

/* ---- Chains ---- */

static bool index_tensor(swi_evaluator *e, const swi_node *link, const sw_tensor *tensor,
                         const swi_value *index, swi_object *out) {
    swi_context context = context_at(e, link);
    SW_AUTO sw_tensor *part = swi_get_item(&context, tensor, index);
    if (sw_failed(part))
        return swi_fail_with(e->failure, link->span, sw_error_retain(sw_tensor_error(part)), false);
    out->value = (swi_value){.type = SWI_VALUE_TENSOR, .tensor = sw_retain(part)};
    return true;
}

static bool subscript(swi_evaluator *e, const swi_object *receiver, const swi_node *link,
                      swi_evaluated_call step, swi_object *out) {
    swi_object index = {0};
    bool ok =
        evaluate_fully(e, link->first, false, &index) &&
        (swi_is_tensor(receiver) ? index_tensor(e, link, receiver->value.tensor, &index.value, out)
                                 : swi_index_sequence(e, link->span, receiver, &index.value, out));
    step.arguments = &(swi_arguments){.values = (swi_value[]){receiver->value, index.value},
                                      .positional_count = 2};
    step.result = out;
    announce(e, &step);
    swi_object_release(&index);
    return ok;
}

static bool pick_from_pair(swi_evaluator *e, const swi_object *pair, const swi_node *link,
                           swi_evaluated_call step, swi_object *out) {
    bool is_indices = strcmp(link->name, "indices") == 0;
    if (link->kind != SWI_NODE_PROPERTY || !(is_indices || strcmp(link->name, "values") == 0))
        return swi_misuse(e->failure, link->name_span,
                          "\".%s\" follows a pair of values and indices\n"
                          "pick one first, with .values or .indices",
                          link->name);
    out->value = pair->value.items[is_indices ? 1 : 0];
    swi_value_retain(&out->value);
    step.arguments = &(swi_arguments){.values = &pair->value, .positional_count = 1};
    step.result = out;
    announce(e, &step);
    return true;
}

/* Replaces `object`, which `previous` gave, by the result of `link`. */
static bool follow(swi_evaluator *e, const swi_node *previous, const swi_node *link, bool is_main,
                   swi_object *object) {
    swi_object receiver = *object;
    *object = (swi_object){0};
    bool is_choice = receiver.pieces || (receiver.is_pair && previous->name);
    swi_evaluated_call step = {
        .op = is_choice ? previous->name : "getitem", .span = link->span, .is_main = is_main};
    if (is_choice || previous->kind == SWI_NODE_NAME)
        step.span.start = previous->span.start;
    bool ok;
    if (link->kind == SWI_NODE_SUBSCRIPT)
        ok = subscript(e, &receiver, link, step, object);
    else if (receiver.is_pair)
        ok = pick_from_pair(e, &receiver, link, step, object);
    else if (swi_is_tensor(&receiver))
        ok = call_operation(e, &receiver.value, link, step, object);
    else
        ok = swi_misuse(e->failure, link->name_span,
                        "\".%s\" needs a tensor, and follows a value of type %s%s", link->name,
                        swi_object_type_name(&receiver),
                        receiver.pieces ? "\npick one of the pieces first, as with [0]" : "");
    swi_object_release(&receiver);
    return ok;
}

/* Evaluates the chain up to the link `stop`, or all of it if that is NULL. */
static bool evaluate_chain(swi_evaluator *e, const swi_node *chain, const swi_node *stop,
                           bool is_main, swi_object *out) {
    bool ok = evaluate(e, chain->first, is_main, out);
    for (const swi_node *node = chain->first; ok && node->next != stop; node = node->next)
        ok = follow(e, node, node->next, is_main, out);
    return ok;
}

/* ---- Operators ---- */

/* Applies an operator or an update to `left`, and to its last child if it has two. */
static bool operate(swi_evaluator *e, const swi_node *node, const swi_object *left, bool is_main,
                    swi_object *out) {
    swi_object operands[2] = {*left};
    bool ok = node->child_count == 1 ||
              evaluate_fully(e, node->last, is_main && !swi_is_tensor(left), &operands[1]);
    swi_value values[] = {operands[0].value, operands[1].value};
    bool has_tensor = swi_is_tensor(&operands[0]) || swi_is_tensor(&operands[1]);
    const swi_operation *operation = has_tensor ? swi_tensor_operator(node, values) : NULL;
    if (ok && operation) {
        swi_result result;
        swi_context context = context_at(e, node);
        swi_arguments arguments = {.values = values, .positional_count = node->child_count};
        unsigned access = operation->access & SWI_FUNCTION ? SWI_FUNCTION : SWI_METHOD;
        swi_run(&context, operation, access, &arguments, &result);
        ok = adopt_result(e, node->span, &result, &arguments, out);
        announce(e, &(swi_evaluated_call){.op = operation->name,
                                          .span = node->span,
                                          .arguments = &arguments,
                                          .result = out,
                                          .is_main = is_main});
    } else {
        ok = ok && swi_operate(e, node, operands, out);
    }
    swi_object_release(&operands[1]);
    return ok;
}

static bool evaluate_operator(swi_evaluator *e, const swi_node *node, bool is_main,
                              swi_object *out) {
    swi_object left = {0};
    bool ok =
        evaluate_fully(e, node->first, is_main, &left) && operate(e, node, &left, is_main, out);
    swi_object_release(&left);
    return ok;
}

/* ---- Statements ---- */

static bool write_part(swi_evaluator *e, const swi_node *assignment, const swi_object *target,
                       const swi_value *index, const swi_value *value) {
    swi_span span = assignment->span;
    if (!swi_is_tensor(target))
        return swi_misuse(e->failure, span, "only the elements of a tensor can be assigned to");
    const swi_node *link = assignment->first->last;
    swi_context context = context_at(e, link);
    sw_error *error = swi_set_item(&context, target->value.tensor, index, value);
    if (error)
        return swi_fail_with(e->failure, span, error, false);
    swi_object part = {0};
    if (!index_tensor(e, link, target->value.tensor, index, &part))
        return false;
    swi_arguments arguments = {.values = (swi_value[]){part.value, *value}, .positional_count = 2};
    announce(e, &(swi_evaluated_call){.op = "setitem",
                                      .span = span,
                                      .arguments = &arguments,
                                      .result = &part,
                                      .is_main = true});
    swi_object_release(&part);
    return true;
}

/* Runs `tensor[index] = value`, whose value is the whole tensor. */
static bool assign_to_part(swi_evaluator *e, const swi_node *assignment, swi_object *out) {
    const swi_node *chain = assignment->first;
    swi_object value = {0}, index = {0};
    bool ok = evaluate_fully(e, assignment->last, false, &value) &&
              evaluate_chain(e, chain, chain->last, true, out) &&
              evaluate_fully(e, chain->last->first, false, &index) &&
              write_part(e, assignment, out, &index.value, &value.value);
    swi_object_release(&value);
    swi_object_release(&index);
    return ok;
}

/* As in Python, the part is read, updated and written back. It gives the whole tensor. */
static bool update_part(swi_evaluator *e, const swi_node *update, swi_object *out) {
    const swi_node *chain = update->first;
    swi_object index = {0}, part = {0}, value = {0};
    bool ok = evaluate_chain(e, chain, chain->last, true, out) &&
              evaluate_fully(e, chain->last->first, false, &index) &&
              (!swi_is_tensor(out) ||
               (index_tensor(e, chain->last, out->value.tensor, &index.value, &part) &&
                operate(e, update, &part, false, &value))) &&
              write_part(e, update, out, &index.value, &value.value);
    swi_object_release(&index);
    swi_object_release(&part);
    swi_object_release(&value);
    return ok;
}

static bool update(swi_evaluator *e, const swi_node *node, swi_object *out) {
    if (node->first->kind == SWI_NODE_CHAIN)
        return update_part(e, node, out);
    return evaluate_operator(e, node, true, out) && swi_bind(e, node->first, out);
}

static bool unpack(swi_evaluator *e, const swi_node *names, const swi_value *value) {
    if (!swi_is_sequence(value))
        return swi_misuse(e->failure, names->span, "only a tuple or a list can be unpacked");
    if (value->count != names->child_count)
        return swi_fail(e->failure, names->span, SW_VALUE_ERROR,
                        "the number of names is %zu, but the number of values is %zu",
                        names->child_count, value->count);
    const swi_value *item = value->items;
    for (const swi_node *name = names->first; name; name = name->next)
        if (!swi_bind(e, name, &(swi_object){.value = *item++}))
            return false;
    return true;
}

static bool assign(swi_evaluator *e, const swi_node *assignment, swi_object *out) {
    const swi_node *target = assignment->first;
    if (target->kind == SWI_NODE_CHAIN)
        return assign_to_part(e, assignment, out);
    return evaluate_fully(e, assignment->last, true, out) &&
           (target->kind == SWI_NODE_NAME ? swi_bind(e, target, out)
                                          : unpack(e, target, &out->value));
}

static bool run_statements(swi_evaluator *e, const swi_node *program, swi_object *out) {
    bool ok = true;
    for (const swi_node *statement = program->first; ok && statement; statement = statement->next) {
        swi_object_release(out);
        swi_release_unused(e, statement->span.start);
        ok = evaluate(e, statement, true, out);
    }
    return ok;
}

/* ---- Any node ---- */

static bool evaluate_sequence(swi_evaluator *e, const swi_node *node, swi_object *out) {
    if (!evaluate_children(e, NULL, node, false, &out->value))
        return false;
    out->value.type = node->kind == SWI_NODE_LIST    ? SWI_VALUE_LIST
                      : node->kind == SWI_NODE_SLICE ? SWI_VALUE_SLICE
                                                     : SWI_VALUE_TUPLE;
    return true;
}

static bool evaluate_by_kind(swi_evaluator *e, const swi_node *node, bool is_main,
                             swi_object *out) {
    switch (node->kind) {
    case SWI_NODE_LITERAL:
        out->value = node->value;
        return true;
    case SWI_NODE_NAME:
        return swi_look_up(e, node, out);
    case SWI_NODE_OPERATOR:
        return evaluate_operator(e, node, is_main, out);
    case SWI_NODE_FUNCTION:
        return call_function(e, node, is_main, out);
    case SWI_NODE_CHAIN:
        return evaluate_chain(e, node, NULL, is_main, out);
    case SWI_NODE_ASSIGNMENT:
        return assign(e, node, out);
    case SWI_NODE_UPDATE:
        return update(e, node, out);
    case SWI_NODE_PROGRAM:
        return run_statements(e, node, out);
    default:
        return evaluate_sequence(e, node, out);
    }
}

static bool evaluate(swi_evaluator *e, const swi_node *node, bool is_main, swi_object *out) {
    if (evaluate_by_kind(e, node, is_main, out))
        return true;
    swi_object_release(out);
    return false;
}

bool swi_evaluate(const swi_evaluation *evaluation, const swi_node *program, swi_object *result,
                  swi_failure *failure) {
    swi_evaluator e = {.evaluation = evaluation,
                       .failure = failure,
                       .program = program,
                       .items_left = SWI_MAX_ITEMS};
    *result = (swi_object){0};
    bool ok = evaluate(&e, program, true, result);
    swi_release_unused(&e, SIZE_MAX);
    swi_free(e.variables);
    return ok;
}

bool swi_evaluate_text(const swi_evaluation *evaluation, const char *source, swi_object *result,
                       swi_failure *failure) {
    *result = (swi_object){0};
    const swi_node *program = swi_parse(source, evaluation->context.arena, failure);
    return program && swi_evaluate(evaluation, program, result, failure);
}
