/* The walk over the tree. `is_main` is handed down to the tensor that a call acts on. */
#include <string.h>

#include "evaluator.h"

/* Evaluates a node whose value may stay the contents of a file. */
static bool evaluate_lazily(swi_evaluator *e, const swi_node *node, bool is_main, swi_object *out);

static bool evaluate(swi_evaluator *e, const swi_node *node, bool is_main, swi_object *out) {
    return evaluate_lazily(e, node, is_main, out) && swi_settle_contents(e, is_main, out);
}

bool swi_evaluate_node(swi_evaluator *e, const swi_node *node, swi_object *out) {
    return evaluate(e, node, false, out);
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
        bool opens = strcmp(operation->name, "load") == 0 && swi_loads_whole_file(&arguments);
        ok = opens ? swi_open_contents(e, call, &arguments, out)
                   : swi_run_operation(e, call, operation, access, &arguments, out);
        step.op = operation->name;
        step.arguments = &arguments;
        step.result = out;
        swi_announce(e, step);
    }
    swi_value_release(&values);
    return ok;
}

/* Applies `link` to a layer, or makes one if that is NULL. */
static bool call_layer(swi_evaluator *e, struct swi_layer *layer, const char *name,
                       const swi_node *link, swi_evaluated_call step, swi_object *out) {
    swi_value values = {0};
    swi_arguments arguments;
    step.arguments = &arguments;
    bool ok = evaluate_children(e, NULL, link, layer && step.is_main, &values) &&
              name_arguments(e, link, &values, &arguments) &&
              (layer ? swi_use_layer(e, layer, name, link, step, out)
                     : swi_make_layer(e, link, &arguments, out));
    swi_value_release(&values);
    return ok;
}

static bool check_plain_arguments(swi_evaluator *e, const swi_node *call, size_t least,
                                  size_t most) {
    bool are_plain = call->child_count >= least && call->child_count <= most;
    for (const swi_node *child = call->first; child; child = child->next)
        are_plain &= child->kind != SWI_NODE_KEYWORD && child->kind != SWI_NODE_STARRED;
    return are_plain || swi_misuse(e->failure, call->span, "%s() takes %s here", call->name,
                                   most == 0   ? "no argument"
                                   : most == 1 ? "one plain argument"
                                               : "one or two plain arguments");
}

static const swi_builtin *find_builtin(const swi_evaluator *e, const char *name) {
    for (const swi_builtin *builtin = swi_builtins; builtin->name; builtin++)
        if (strcmp(builtin->name, name) == 0 && (*name != '_' || e->layer_site))
            return builtin;
    return NULL;
}

static bool call_builtin(swi_evaluator *e, const swi_builtin *builtin, const swi_node *call,
                         bool is_main, swi_object *out) {
    swi_value values = {0};
    bool ok = check_plain_arguments(e, call, builtin->least_arguments, builtin->most_arguments) &&
              evaluate_children(e, NULL, call, is_main, &values) &&
              builtin->run(e, call, values.items, out);
    swi_value_release(&values);
    return ok;
}

static bool call_function(swi_evaluator *e, const swi_node *call, bool is_main, swi_object *out) {
    swi_evaluated_call step = {.span = call->span, .is_main = is_main};
    const swi_variable *variable =
        call->has_prefix ? NULL : swi_find_variable(e->scope, call->name);
    struct swi_layer *layer = variable ? swi_thing_of(&variable->object.value, SWI_LAYER) : NULL;
    const swi_builtin *builtin = find_builtin(e, call->name);
    if (layer)
        return call_layer(e, layer, call->name, call, step, out);
    if (builtin)
        return call_builtin(e, builtin, call, is_main, out);
    if (strcmp(call->name, "print") == 0)
        return check_plain_arguments(e, call, 1, 1) && evaluate(e, call->first, is_main, out);
    if (swi_makes_layer(call))
        return call_layer(e, NULL, NULL, call, step, out);
    return call_operation(e, NULL, call, step, out);
}

/* ---- Chains ---- */

static bool index_tensor(swi_evaluator *e, const swi_node *link, const sw_tensor *tensor,
                         const swi_value *index, swi_object *out) {
    swi_context context = swi_context_at(e, link);
    SW_AUTO sw_tensor *part = swi_get_item(&context, tensor, index);
    if (sw_failed(part))
        return swi_fail_with(e->failure, link->span, sw_error_retain(sw_tensor_error(part)), false);
    swi_value value = {.type = SWI_VALUE_TENSOR, .tensor = part};
    if (!swi_place(e, &value, swi_gpu_of(e, tensor)))
        return false;
    swi_value_retain(&value);
    out->value = value;
    return true;
}

/* `start` is that of the whole chain, which a step that loads a tensor shows. */
static bool subscript(swi_evaluator *e, swi_object *receiver, const swi_node *link, size_t start,
                      swi_evaluated_call step, swi_object *out) {
    swi_object index = {0};
    bool ok = evaluate_fully(e, link->first, false, &index);
    if (ok && swi_is_key_of(receiver, &index.value)) {
        step.op = "load";
        step.span.start = start;
        ok = swi_index_contents(e, link, receiver, &index.value, out);
    } else if (ok && (ok = swi_settle_contents(e, step.is_main, receiver))) {
        ok = swi_is_tensor(receiver)
                 ? index_tensor(e, link, receiver->value.tensor, &index.value, out)
                 : swi_index_sequence(e, link->span, receiver, &index.value, out);
    }
    step.arguments = &(swi_arguments){.values = (swi_value[]){receiver->value, index.value},
                                      .positional_count = 2};
    step.result = out;
    swi_announce(e, step);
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
    swi_announce(e, step);
    return true;
}

/* Replaces `object`, which `previous` gave, by the result of the link after that. */
static bool follow(swi_evaluator *e, const swi_node *chain, const swi_node *previous, bool is_main,
                   swi_object *object) {
    const swi_node *link = previous->next;
    if (link->kind != SWI_NODE_SUBSCRIPT && !swi_settle_contents(e, is_main, object))
        return false;
    swi_object receiver = *object;
    *object = (swi_object){0};
    bool is_choice = receiver.pieces || (receiver.is_pair && previous->name);
    swi_evaluated_call step = {
        .op = is_choice ? previous->name : "getitem", .span = link->span, .is_main = is_main};
    if (is_choice || previous->kind == SWI_NODE_NAME)
        step.span.start = previous->span.start;
    struct swi_layer *layer = swi_thing_of(&receiver.value, SWI_LAYER);
    bool ok;
    if (layer)
        ok = call_layer(
            e, layer, previous->kind == SWI_NODE_NAME ? previous->name : NULL, link,
            (swi_evaluated_call){.span = {chain->span.start, link->span.end}, .is_main = is_main},
            object);
    else if (link->kind == SWI_NODE_CALL)
        ok = swi_misuse(e->failure, link->span, "a value of type %s cannot be called",
                        swi_object_type_name(&receiver));
    else if (link->kind == SWI_NODE_SUBSCRIPT)
        ok = subscript(e, &receiver, link, chain->span.start, step, object);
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
    bool ok = evaluate_lazily(e, chain->first, is_main, out);
    for (const swi_node *node = chain->first; ok && node->next != stop; node = node->next)
        ok = follow(e, chain, node, is_main, out);
    return ok && (!stop || swi_settle_contents(e, is_main, out));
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
        swi_arguments arguments = {.values = values, .positional_count = node->child_count};
        unsigned access = operation->access & SWI_FUNCTION ? SWI_FUNCTION : SWI_METHOD;
        ok = swi_run_operation(e, node, operation, access, &arguments, out);
        swi_announce(e, (swi_evaluated_call){.op = operation->name,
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

static bool evaluate_condition(swi_evaluator *e, const swi_node *node, bool *truth) {
    swi_object condition = {0};
    bool ok = evaluate_fully(e, node, false, &condition) &&
              swi_truth_of(e, node, &condition.value, truth);
    swi_object_release(&condition);
    return ok;
}

static bool evaluate_conditional(swi_evaluator *e, const swi_node *node, bool is_main,
                                 swi_object *out) {
    bool truth;
    return evaluate_condition(e, node->first->next, &truth) &&
           evaluate(e, truth ? node->first : node->last, is_main, out);
}

/* ---- Statements ---- */

static bool check_assertion(swi_evaluator *e, const swi_node *node, swi_object *out) {
    bool truth;
    if (!evaluate_condition(e, node->first, &truth))
        return false;
    if (truth || (node->child_count == 2 && !evaluate(e, node->last, false, out)))
        return truth;
    bool has_message = out->value.type == SWI_VALUE_STRING && *out->value.string;
    return swi_fail(e->failure, node->first->span, SW_RUNTIME_ERROR, "%s",
                    has_message ? out->value.string : "this assertion is false");
}

static bool write_part(swi_evaluator *e, const swi_node *assignment, const swi_object *target,
                       const swi_value *index, const swi_value *value) {
    swi_span span = assignment->span;
    if (!swi_is_tensor(target))
        return swi_misuse(e->failure, span, "only the elements of a tensor can be assigned to");
    const swi_node *link = assignment->first->last;
    swi_context context = swi_context_at(e, link);
    sw_error *error = swi_set_item(&context, target->value.tensor, index, value);
    if (error)
        return swi_fail_with(e->failure, span, error, false);
    swi_object part = {0};
    if (!index_tensor(e, link, target->value.tensor, index, &part))
        return false;
    swi_arguments arguments = {.values = (swi_value[]){part.value, *value}, .positional_count = 2};
    swi_announce(e, (swi_evaluated_call){.op = "setitem",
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
    for (const swi_node *name = names->first; name; name = name->next, item++)
        if (name->kind == SWI_NODE_TUPLE ? !unpack(e, name, item)
                                         : !swi_bind(e, name, &(swi_object){.value = *item}))
            return false;
    return true;
}

static bool assign(swi_evaluator *e, const swi_node *assignment, swi_object *out) {
    const swi_node *target = assignment->first;
    if (target->kind == SWI_NODE_CHAIN)
        return assign_to_part(e, assignment, out);
    if (target->kind == SWI_NODE_TUPLE)
        return evaluate_fully(e, assignment->last, true, out) && unpack(e, target, &out->value);
    return evaluate_lazily(e, assignment->last, true, out) &&
           swi_make_pieces(e, assignment->last->span, out) && swi_bind(e, target, out);
}

static bool run_statements(swi_evaluator *e, const swi_node *program, swi_object *out) {
    bool ok = true;
    for (const swi_node *statement = program->first; ok && statement; statement = statement->next) {
        swi_object_release(out);
        swi_release_unused(e, statement->span.start);
        ok = evaluate_lazily(e, statement, true, out);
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
    case SWI_NODE_CONDITIONAL:
        return evaluate_conditional(e, node, is_main, out);
    case SWI_NODE_ASSERTION:
        return check_assertion(e, node, out);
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

static bool evaluate_lazily(swi_evaluator *e, const swi_node *node, bool is_main, swi_object *out) {
    if (evaluate_by_kind(e, node, is_main, out))
        return true;
    swi_object_release(out);
    return false;
}

bool swi_evaluate(const swi_evaluation *evaluation, const swi_node *program, swi_object *result,
                  swi_failure *failure) {
    swi_scope scope = {.program = program};
    swi_evaluator e = {.evaluation = evaluation,
                       .failure = failure,
                       .scope = &scope,
                       .items_left = SWI_MAX_ITEMS,
                       .layer_visits_left = SWI_MAX_LAYER_VISITS,
                       .gpus = {.key_words = 1}};
    *result = (swi_object){0};
    bool ok = evaluate(&e, program, true, result);
    swi_close_scope(&scope);
    swi_release_layers(&e);
    swi_close_files(&e);
    swi_hash_map_free(&e.gpus);
    return ok;
}

bool swi_evaluate_text(const swi_evaluation *evaluation, const char *source, swi_object *result,
                       swi_failure *failure) {
    *result = (swi_object){0};
    const swi_node *program = swi_parse(source, evaluation->context.arena, failure);
    return program && swi_evaluate(evaluation, program, result, failure);
}
