/* Variables, constants, and what to say of a name that is neither. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "catalog/dtype_names.h"
#include "evaluator.h"

static const struct constant {
    const char *name;
    swi_value value;
} constants[] = {
    {"None", {.type = SWI_VALUE_NONE}},
    {"True", {.type = SWI_VALUE_NUMBER, .number = {SW_NUMBER_BOOL, .integer = 1}}},
    {"False", {.type = SWI_VALUE_NUMBER, .number = {SW_NUMBER_BOOL, .integer = 0}}},
    {"Ellipsis", {.type = SWI_VALUE_ELLIPSIS}},
    {"newaxis", {.type = SWI_VALUE_NONE}},
    {"inf", {.type = SWI_VALUE_NUMBER, .number = {SW_NUMBER_FLOAT, .parts = {INFINITY}}}},
    {"nan", {.type = SWI_VALUE_NUMBER, .number = {SW_NUMBER_FLOAT, .parts = {NAN}}}},
    {"pi", {.type = SWI_VALUE_NUMBER, .number = {SW_NUMBER_FLOAT, .parts = {M_PI}}}},
    {"strided", {.type = SWI_VALUE_STRING, .string = "torch.strided"}},
    {"contiguous_format", {.type = SWI_VALUE_FORMAT, .format = SW_CONTIGUOUS_FORMAT}},
    {"preserve_format", {.type = SWI_VALUE_FORMAT, .format = SW_PRESERVE_FORMAT}},
    {"channels_last", {.type = SWI_VALUE_FORMAT, .format = SW_CHANNELS_LAST}},
    {"channels_last_3d", {.type = SWI_VALUE_FORMAT, .format = SW_CHANNELS_LAST_3D}},
};

static bool find_constant(const swi_node *name, swi_value *value) {
    for (size_t i = 0; i < SWI_COUNT(constants); i++)
        if (strcmp(constants[i].name, name->name) == 0) {
            *value = constants[i].value;
            return true;
        }
    sw_dtype dtype;
    /* PyTorch has no torch.bf16, so a short name is taken only where it stands alone. */
    if (!(name->has_prefix ? sw_dtype_from_name : swi_dtype_named)(name->name, &dtype))
        return false;
    /* Without "torch." these two are Python's types, which PyTorch reads as the widest dtypes. */
    if (!name->has_prefix && strcmp(name->name, "int") == 0)
        dtype = SW_INT64;
    if (!name->has_prefix && strcmp(name->name, "float") == 0)
        dtype = SW_FLOAT64;
    *value = (swi_value){.type = SWI_VALUE_DTYPE, .dtype = dtype};
    return true;
}

static swi_variable *find_own_variable(const swi_scope *scope, const char *name) {
    for (size_t i = 0; i < scope->count; i++)
        if (strcmp(scope->variables[i].name, name) == 0)
            return &scope->variables[i];
    return NULL;
}

swi_variable *swi_find_variable(const swi_scope *scope, const char *name) {
    swi_variable *variable = NULL;
    for (; scope && !variable; scope = scope->outer)
        variable = find_own_variable(scope, name);
    return variable;
}

static bool refuse_name(swi_evaluator *e, const swi_node *node) {
    const char *name = node->name;
    if (swi_find_operation(name, SWI_FUNCTION | SWI_FUNCTIONAL) && node->has_prefix)
        return swi_misuse(e->failure, node->span, "%s is a function: call it, as in %s(...)", name,
                          name);
    if (strcmp(name, "np") == 0 || strcmp(name, "numpy") == 0)
        return swi_misuse(e->failure, node->span,
                          "NumPy's functions are not known here\n"
                          "write PyTorch's, such as zeros(2, 3) or load(\"file.npy\")");
    if (swi_makes_layer(node) && node->has_prefix)
        return swi_misuse(e->failure, node->span,
                          "a layer is made by a call, as in nn.Linear(10, 5) or nn.ReLU()");
    if (strcmp(name, "device") == 0)
        return swi_misuse(e->failure, node->span,
                          "\"device\" is not defined\ngive it first: device = \"cuda\"; ...");
    swi_suggestion suggestion = {.misspelt = name};
    sw_dtype meant;
    if (swi_dtype_named(name, &meant))
        suggestion.best = sw_dtype_name(meant);
    for (size_t i = 0; i < e->scope->count && !node->has_prefix; i++)
        swi_suggest(&suggestion, e->scope->variables[i].name);
    for (size_t i = 0; i < SWI_COUNT(constants); i++)
        swi_suggest(&suggestion, constants[i].name);
    for (int i = 0; i < SWI_DTYPE_COUNT; i++) {
        swi_suggest(&suggestion, swi_dtypes[i].name);
        if (swi_dtypes[i].alias)
            swi_suggest(&suggestion, swi_dtypes[i].alias);
    }
    if (!node->has_prefix)
        swi_suggest(&suggestion, "torch");
    if (node->has_prefix || (suggestion.best && strlen(name) > 3))
        return swi_misspelt(e->failure, node->name_span,
                            node->has_prefix ? "dtype or constant" : "variable or constant",
                            &suggestion,
                            "after \"torch.\" comes a function, or a name such as float32");
    return swi_misuse(e->failure, node->span,
                      "\"%s\" is not defined\n"
                      "if it is a tensor, start from one of its shape: %s = empty(2, 3, 4); ...\n"
                      "if it is a number, give it first: %s = 8; ...",
                      name, name, name);
}

bool swi_look_up(swi_evaluator *e, const swi_node *name, swi_object *out) {
    swi_variable *variable = name->has_prefix ? NULL : swi_find_variable(e->scope, name->name);
    if (!variable)
        return find_constant(name, &out->value) || refuse_name(e, name);
    if (!swi_share(e, name->span, &variable->object.value))
        return false;
    *out = variable->object;
    if (variable->last_mention == name->name_span.start)
        swi_object_release(&variable->object);
    return true;
}

/* A value is evaluated before the target that stands to its left, and so is a condition before its
 * value. A mention within either of those counts as being at the end of it. */
static size_t last_mention(const swi_node *node, const char *name) {
    bool is_reordered = node->kind == SWI_NODE_CONDITIONAL ||
                        (node->kind == SWI_NODE_ASSIGNMENT && node->first->kind == SWI_NODE_CHAIN);
    bool is_mention = (node->kind == SWI_NODE_NAME || node->kind == SWI_NODE_FUNCTION) &&
                      strcmp(node->name, name) == 0;
    size_t last = is_mention ? node->name_span.start : 0;
    for (const swi_node *child = node->first; child; child = child->next)
        last = (size_t)swi_max((int64_t)last, (int64_t)last_mention(child, name));
    return last && is_reordered ? node->span.end : last;
}

static swi_variable *add_variable(swi_evaluator *e, const swi_node *name) {
    if (e->scope->count == SWI_MAX_VARIABLES) {
        swi_misuse(e->failure, name->span, "there are more than %d variables", SWI_MAX_VARIABLES);
        return NULL;
    }
    swi_variable *variables =
        swi_grow(e->scope->variables, &e->scope->capacity, e->scope->count + 1, sizeof *variables);
    if (!variables) {
        swi_fail_for_memory(e->failure);
        return NULL;
    }
    e->scope->variables = variables;
    const swi_node *program = e->scope->program;
    variables[e->scope->count] = (swi_variable){
        .name = name->name, .last_mention = program ? last_mention(program, name->name) : SIZE_MAX};
    return &variables[e->scope->count++];
}

bool swi_bind(swi_evaluator *e, const swi_node *name, const swi_object *object) {
    swi_variable *variable = find_own_variable(e->scope, name->name);
    if (!variable)
        variable = add_variable(e, name);
    if (!variable || !swi_share(e, name->span, &object->value))
        return false;
    swi_object_release(&variable->object);
    variable->object = *object;
    return true;
}

void swi_release_unused(swi_evaluator *e, size_t position) {
    for (size_t i = 0; i < e->scope->count; i++)
        if (e->scope->variables[i].last_mention < position)
            swi_object_release(&e->scope->variables[i].object);
}

void swi_close_scope(swi_scope *scope) {
    for (size_t i = 0; i < scope->count; i++)
        swi_object_release(&scope->variables[i].object);
    swi_free(scope->variables);
    *scope = (swi_scope){0};
}

bool swi_refuse_unknown_call(swi_evaluator *e, const swi_node *call) {
    const char *name = call->name;
    swi_span span = call->name_span;
    if (swi_find_operation(name, SWI_METHOD))
        return swi_misuse(e->failure, span, "%s is a method: write tensor.%s(...)", name, name);
    if (swi_find_operation(name, SWI_PROPERTY))
        return swi_misuse(e->failure, span, "%s is a property: write tensor.%s, with no brackets",
                          name, name);
    if (swi_find_operation(name, SWI_FUNCTION))
        return swi_misuse(e->failure, span, "%s is a function: write torch.%s(...)", name, name);
    if (swi_find_operation(name, SWI_FUNCTIONAL))
        return swi_misuse(e->failure, span, "%s is in nn.functional: write F.%s(...)", name, name);
    if (strcmp(name, "from_numpy") == 0 || strcmp(name, "Tensor") == 0)
        return swi_misuse(e->failure, span,
                          "%s is not known here\n"
                          "start from empty(2, 3), tensor([1, 2]) or load(\"file.npy\")",
                          name);
    bool is_function = call->kind == SWI_NODE_FUNCTION;
    unsigned access = is_function ? SWI_FUNCTION | SWI_FUNCTIONAL : SWI_METHOD | SWI_PROPERTY;
    swi_suggestion suggestion = {.misspelt = name};
    for (const swi_operation *operation = swi_operations; operation->name; operation++)
        if (operation->access & access)
            swi_suggest(&suggestion, operation->name);
    for (const swi_builtin *builtin = swi_builtins; is_function && builtin->name; builtin++)
        if (*builtin->name != '_')
            swi_suggest(&suggestion, builtin->name);
    for (size_t i = 0; is_function && !call->has_prefix && i < e->scope->count; i++)
        if (swi_thing_of(&e->scope->variables[i].object.value, SWI_LAYER))
            swi_suggest(&suggestion, e->scope->variables[i].name);
    return swi_misspelt(e->failure, span,
                        is_function                     ? "function"
                        : call->kind == SWI_NODE_METHOD ? "method"
                                                        : "property",
                        &suggestion, "\"stridewise operations\" lists those that there are");
}
