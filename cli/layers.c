/* Making and calling the layers of nn, by running the code of their classes. */
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/escape.h"
#include "evaluator.h"
#include "layer_classes.h"
#include "repr.h"

enum {
    LONGEST_DESCRIPTION = 200 /* Arguments that would start past so many bytes are left out. */
};

typedef struct swi_layer {
    swi_opaque opaque;
    const swi_layer_class *type;
    swi_span span; /* of the call that made it */
    swi_scope attributes;
    const swi_node *inputs, *forward;
    swi_value children; /* a tuple, which is empty unless this is a Sequential */
    int depth;
    struct swi_layer *next;
} layer;

void swi_release_layers(swi_evaluator *e) {
    for (layer *each = e->layers; each; each = each->next)
        swi_close_scope(&each->attributes);
}

static layer *child_of(const layer *self, size_t index) {
    return swi_thing_of(&self->children.items[index], SWI_LAYER);
}

/* A few lines that put a Sequential into itself could make any number of visits. */
static bool visit(swi_evaluator *e, swi_span span) {
    return --e->layer_visits_left >= 0 ||
           swi_misuse(e->failure, span, "the expression runs layers more than %d times",
                      SWI_MAX_LAYER_VISITS);
}

/* ---- A class's code ---- */

/* Where the user's code was, while a class's runs. */
typedef struct outside {
    swi_scope *scope;
    const sw_site *site;
} outside;

static outside enter(swi_evaluator *e, swi_scope *scope, const sw_site *site) {
    outside saved = {e->scope, e->layer_site};
    e->scope = scope;
    e->layer_site = site;
    return saved;
}

/* A failure is moved to `span`, since its own lies in code that the user has never seen. */
static bool leave(swi_evaluator *e, outside saved, swi_span span) {
    e->scope = saved.scope;
    e->layer_site = saved.site;
    if (e->failure->error)
        e->failure->span = span;
    return !e->failure->error;
}

static const swi_node *parse(swi_evaluator *e, const char *code) {
    return swi_parse(code, e->evaluation->context.arena, e->failure);
}

static bool run_for_effect(swi_evaluator *e, const char *code) {
    swi_object result = {0};
    const swi_node *program = parse(e, code);
    bool ok = program && swi_evaluate_node(e, program, &result);
    swi_object_release(&result);
    return ok;
}

/* ---- Converting ---- */

/* A method of tensors, such as to() or half(), and the arguments that follow the tensor. */
typedef struct conversion {
    const swi_node *node;
    const swi_operation *method;
    const swi_arguments *arguments;
} conversion;

/* As in PyTorch, a memory format applies only to the weights of convolutions over images. */
static bool convert_tensor(swi_evaluator *e, const conversion *how, const swi_value *tensor,
                           swi_value *out) {
    swi_arguments arguments = *how->arguments;
    size_t count = arguments.positional_count++ + arguments.keyword_count;
    swi_value all;
    if (!swi_new_tuple(e, how->node->span, (int64_t)count + 1, &all))
        return false;
    all.items[0] = *tensor;
    for (size_t i = 0; i < count; i++) {
        all.items[i + 1] = arguments.values[i];
        if (arguments.values[i].type == SWI_VALUE_FORMAT && sw_dim(tensor->tensor) != 4)
            all.items[i + 1].format = SW_PRESERVE_FORMAT;
    }
    arguments.values = all.items;
    swi_object result = {0};
    bool ok = swi_run_operation(e, how->node, how->method, SWI_METHOD, &arguments, &result);
    *out = result.value;
    return ok;
}

static bool is_tuple_of_tensors(const swi_value *value) {
    bool is = swi_is_sequence(value) && value->count > 0;
    for (size_t i = 0; is && i < value->count; i++)
        is = value->items[i].type == SWI_VALUE_TENSOR;
    return is;
}

static bool convert_attribute(swi_evaluator *e, const conversion *how, swi_object *attribute) {
    const swi_value *old = &attribute->value;
    swi_value converted = {0};
    bool ok;
    if (old->type == SWI_VALUE_TENSOR) {
        ok = convert_tensor(e, how, old, &converted);
    } else if (is_tuple_of_tensors(old)) {
        ok = swi_new_tuple(e, how->node->span, (int64_t)old->count, &converted);
        for (size_t i = 0; ok && i < old->count; i++)
            ok = convert_tensor(e, how, &old->items[i], &converted.items[i]);
    } else {
        return true;
    }
    swi_object_release(attribute);
    attribute->value = converted;
    return ok;
}

static bool convert(swi_evaluator *e, layer *self, const conversion *how) {
    bool ok = visit(e, how->node->span);
    for (size_t i = 0; ok && i < self->attributes.count; i++)
        ok = convert_attribute(e, how, &self->attributes.variables[i].object);
    for (size_t i = 0; ok && i < self->children.count; i++)
        ok = convert(e, child_of(self, i), how);
    return ok;
}

static bool set_training(swi_evaluator *e, layer *self, swi_span span, bool is_training) {
    swi_variable *training = swi_find_variable(&self->attributes, "training");
    training->object.value = swi_number_value(sw_scalar_bool(is_training));
    bool ok = visit(e, span);
    for (size_t i = 0; ok && i < self->children.count; i++)
        ok = set_training(e, child_of(self, i), span, is_training);
    return ok;
}

/* ---- Making ---- */

static const swi_layer_class *find_class(const char *name) {
    const swi_layer_class *type = swi_layer_classes;
    while (type->name && strcmp(type->name, name) != 0)
        type++;
    return type->name ? type : NULL;
}

bool swi_makes_layer(const swi_node *call) {
    return call->is_in_nn || (!call->has_prefix && find_class(call->name));
}

static bool refuse_class(swi_evaluator *e, const swi_node *call) {
    swi_suggestion suggestion = {.misspelt = call->name};
    for (const swi_layer_class *type = swi_layer_classes; type->name; type++)
        swi_suggest(&suggestion, type->name);
    /* Conv3d is no misspelling of Conv1d. */
    if (strstr(call->name, "3d"))
        suggestion.best = NULL;
    swi_text hint = {0};
    if (suggestion.best)
        swi_text_printf(&hint, "; did you mean \"%s\"?", suggestion.best);
    swi_misuse(e->failure, call->name_span,
               "nn.%s is not known here%s\n\"stridewise operations\" lists the layers that are, "
               "and \"stridewise check\" runs any of PyTorch's",
               call->name, swi_text_string(&hint));
    swi_text_free(&hint);
    return false;
}

/* Writes the call with the values of its arguments: "Conv2d(3, 8, 3, padding=1)". */
static const char *describe(swi_evaluator *e, const char *name, const swi_arguments *arguments) {
    swi_text text = {0};
    swi_text_printf(&text, "%s(", name);
    for (size_t i = 0; i < arguments->positional_count + arguments->keyword_count; i++) {
        const swi_value *value = &arguments->values[i];
        swi_text_add(&text, i ? ", " : "");
        if (text.length > LONGEST_DESCRIPTION) {
            swi_text_add(&text, "...");
            break;
        }
        if (i >= arguments->positional_count)
            swi_text_printf(&text, "%s=", arguments->keywords[i - arguments->positional_count]);
        const layer *child = swi_thing_of(value, SWI_LAYER);
        if (value->type == SWI_VALUE_STRING)
            swi_text_quoted(&text, value->string);
        else if (value->type == SWI_VALUE_TENSOR ||
                 (child && strlen(child->opaque.repr) > LONGEST_DESCRIPTION))
            swi_text_add(&text, "...");
        else
            swi_write_object(&text, &(swi_object){.value = *value});
    }
    swi_text_add(&text, ")");
    return swi_keep_text(e, &text);
}

static bool adopt_children(swi_evaluator *e, layer *self, const swi_arguments *arguments) {
    if (arguments->keyword_count)
        return swi_misuse(e->failure, self->span, "it takes no keywords");
    if (!swi_new_tuple(e, self->span, (int64_t)arguments->positional_count, &self->children))
        return false;
    for (size_t i = 0; i < self->children.count; i++) {
        self->children.items[i] = arguments->values[i];
        if (!child_of(self, i))
            return swi_misuse(e->failure, self->span, "a value of type %s is not a layer",
                              swi_value_type_name(&arguments->values[i]));
        self->depth = (int)swi_max(self->depth, child_of(self, i)->depth + 1);
    }
    return self->depth <= SWI_MAX_NESTING ||
           swi_misuse(e->failure, self->span, "they are nested more than %d levels deep",
                      SWI_MAX_NESTING);
}

static const char *inputs_of(const swi_layer_class *type) {
    return type->inputs ? type->inputs : "input";
}

static bool apply_device_and_dtype(swi_evaluator *e, layer *self, const swi_node *call) {
    static const char *const keywords[] = {"device", "dtype"};
    const swi_variable *device = swi_find_variable(e->scope, "device");
    if (!device)
        return true;
    e->has_weights_or_gradients = true;
    swi_value values[] = {device->object.value, swi_find_variable(e->scope, "dtype")->object.value};
    swi_arguments arguments = {.values = values, .keywords = keywords, .keyword_count = 2};
    if (values[0].type == SWI_VALUE_TENSOR || values[1].type == SWI_VALUE_TENSOR ||
        swi_is_sequence(&values[0]) || swi_is_sequence(&values[1]))
        return swi_misuse(e->failure, call->span, "that is no device or dtype");
    return convert(e, self, &(conversion){call, swi_find_operation("to", SWI_METHOD), &arguments});
}

static bool set_up(swi_evaluator *e, layer *self, const swi_node *call,
                   const swi_arguments *arguments) {
    const swi_layer_class *type = self->type;
    const swi_node *signature = swi_parse_signature(e, type->name, type->parameters);
    self->inputs = signature ? swi_parse_signature(e, "forward", inputs_of(type)) : NULL;
    self->forward = self->inputs ? parse(e, type->forward) : NULL;
    return self->forward && swi_bind_arguments(e, signature, arguments) &&
           (!type->setup || run_for_effect(e, type->setup)) &&
           apply_device_and_dtype(e, self, call);
}

bool swi_make_layer(swi_evaluator *e, const swi_node *call, const swi_arguments *arguments,
                    swi_object *out) {
    const swi_layer_class *type = find_class(call->name);
    if (!type)
        return refuse_class(e, call);
    sw_site site = swi_context_at(e, call).site;
    site.spelling = describe(e, type->name, arguments);
    layer *self = swi_arena_take(e->evaluation->context.arena, 1, sizeof *self);
    if (!self || !site.spelling)
        return swi_fail_for_memory(e->failure);
    *self = (layer){.opaque = {.kind = SWI_LAYER, .repr = site.spelling},
                    .type = type,
                    .span = call->span,
                    .next = e->layers};
    snprintf(self->opaque.type_name, sizeof self->opaque.type_name, "%s", type->name);
    e->layers = self;

    outside saved = enter(e, &self->attributes, &site);
    if (type->forward ? set_up(e, self, call, arguments) : adopt_children(e, self, arguments))
        run_for_effect(e, "training = True");
    swi_blame_arguments(e, type->name, type->name, type->parameters);
    if (!leave(e, saved, call->span))
        return false;
    out->value = swi_opaque_value(&self->opaque);
    return true;
}

/* ---- Calling ---- */

static bool forward(swi_evaluator *e, layer *self, sw_site site, swi_evaluated_call step,
                    swi_object *out);

/* Each layer of a Sequential is a step, which shows the code that made that layer. */
static bool forward_in_turn(swi_evaluator *e, const layer *self, sw_site site,
                            swi_evaluated_call step, swi_object *out) {
    if (step.arguments->positional_count != 1 || step.arguments->keyword_count)
        return swi_misuse(e->failure, step.span, "a Sequential takes one input");
    bool ok = swi_share(e, step.span, step.arguments->values);
    if (ok)
        out->value = step.arguments->values[0];
    const char *name = site.module;
    for (size_t i = 0; ok && i < self->children.count; i++) {
        swi_text path = {0};
        swi_text_printf(&path, "%s.%zu", name, i);
        site.module = swi_keep_text(e, &path);
        swi_object input = *out;
        *out = (swi_object){0};
        step.span = child_of(self, i)->span;
        step.arguments = &(swi_arguments){.values = &input.value, .positional_count = 1};
        ok = site.module && forward(e, child_of(self, i), site, step, out);
        swi_object_release(&input);
    }
    return ok;
}

static bool forward(swi_evaluator *e, layer *self, sw_site site, swi_evaluated_call step,
                    swi_object *out) {
    if (!visit(e, step.span))
        return false;
    if (!self->forward)
        return forward_in_turn(e, self, site, step, out);
    swi_scope locals = {0};
    outside saved = enter(e, &locals, &site);
    if (swi_bind_arguments(e, self->inputs, step.arguments)) {
        locals.outer = &self->attributes;
        swi_evaluate_node(e, self->forward, out);
    }
    swi_close_scope(&locals);
    swi_blame_arguments(e, self->opaque.repr, "layer", inputs_of(self->type));
    if (!leave(e, saved, step.span))
        return false;
    /* Of several results, the first is the output. */
    bool has_several = swi_is_sequence(&out->value) && out->value.count > 0;
    step.op = self->type->name;
    step.result = has_several ? &(swi_object){.value = out->value.items[0]} : out;
    swi_announce(e, step);
    return true;
}

/* ---- Attributes and methods ---- */

static bool read_attribute(swi_evaluator *e, const layer *self, const swi_node *link,
                           swi_evaluated_call step, swi_object *out) {
    const swi_variable *attribute = swi_find_variable(&self->attributes, link->name);
    if (!attribute) {
        swi_suggestion suggestion = {.misspelt = link->name};
        for (size_t i = 0; i < self->attributes.count; i++)
            swi_suggest(&suggestion, self->attributes.variables[i].name);
        return swi_misspelt(e->failure, link->name_span, "attribute", &suggestion,
                            "a layer has its weights and the arguments that it was made with");
    }
    if (!swi_share(e, link->span, &attribute->object.value))
        return false;
    *out = attribute->object;
    step.op = link->name;
    step.result = out;
    step.arguments = &(swi_arguments){.values = &out->value, .positional_count = 1};
    swi_announce(e, step);
    return true;
}

static bool pick_child(swi_evaluator *e, const layer *self, const swi_node *link,
                       const swi_value *index, swi_object *out) {
    if (self->forward || index->type == SWI_VALUE_SLICE)
        return swi_misuse(e->failure, link->span,
                          "of the layers, only a Sequential can be indexed, and by one number");
    return swi_index_sequence(e, link->span, &(swi_object){.value = self->children}, index, out);
}

static bool call_method(swi_evaluator *e, layer *self, const swi_node *link,
                        const swi_arguments *arguments) {
    static const char *const conversions[] = {"to",    "cuda",   "cpu",     "half",
                                              "float", "double", "bfloat16"};
    for (size_t i = 0; i < SWI_COUNT(conversions); i++)
        if (strcmp(link->name, conversions[i]) == 0)
            return convert(
                e, self,
                &(conversion){link, swi_find_operation(link->name, SWI_METHOD), arguments});
    size_t count = arguments->positional_count + arguments->keyword_count;
    bool is_training = strcmp(link->name, "train") == 0;
    if ((!is_training && strcmp(link->name, "eval") != 0) || count > (is_training ? 1 : 0))
        return swi_misuse(e->failure, link->name_span,
                          "that call of a layer's method is not known here\n"
                          "there are eval(), train(), to(...), cuda(), half() and their like");
    return (count == 0 || swi_truth_of(e, link, arguments->values, &is_training)) &&
           set_training(e, self, link->span, is_training);
}

bool swi_use_layer(swi_evaluator *e, layer *self, const char *name, const swi_node *link,
                   swi_evaluated_call step, swi_object *out) {
    if (link->kind == SWI_NODE_PROPERTY)
        return read_attribute(e, self, link, step, out);
    if (link->kind == SWI_NODE_SUBSCRIPT)
        return pick_child(e, self, link, step.arguments->values, out);
    if (link->kind == SWI_NODE_METHOD && strcmp(link->name, "forward") != 0) {
        if (!call_method(e, self, link, step.arguments))
            return false;
        out->value = swi_opaque_value(&self->opaque);
        return true;
    }
    sw_site site = swi_context_at(e, link).site;
    site.module = name ? name : self->type->name;
    return forward(e, self, site, step, out);
}
