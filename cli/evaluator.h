/* The state of an evaluation, and the parts that it is made of. A function here that fills in an
 * object is given None, and leaves None if it fails. Its other objects are lent. */
#ifndef SWI_CLI_EVALUATOR_H
#define SWI_CLI_EVALUATOR_H

#include "base/hash_map.h"
#include "evaluate.h"

typedef struct swi_variable {
    const char *name;
    swi_object object;
    size_t last_mention; /* where in the source */
} swi_variable;

/* The variables of the user's code, of a layer, or of one call of a layer. */
typedef struct swi_scope {
    swi_variable *variables;
    size_t count, capacity;
    const swi_node *program; /* If this is set, a variable is released after its last mention. */
    const struct swi_scope *outer;
} swi_scope;

typedef struct swi_evaluator {
    const swi_evaluation *evaluation;
    swi_failure *failure;
    swi_scope *scope;
    const sw_site *layer_site; /* While a layer's own code runs, this is the site of its calls. */
    int64_t items_left, layer_visits_left;
    struct swi_layer *layers;      /* all that have been made */
    struct swi_open_file *files;   /* all that have been opened */
    swi_hash_map gpus;             /* the GPU that each storage is taken to be on */
    bool has_weights_or_gradients; /* so PyTorch would track some tensors */
    const char *note;              /* for the next step that is announced */
} swi_evaluator;

/* ---- evaluate.c ---- */

/* Evaluates any node. Its value may be pieces. */
bool swi_evaluate_node(swi_evaluator *e, const swi_node *node, swi_object *out);

/* ---- calls.c ---- */

/* The circumstances of the call that `node` makes. */
swi_context swi_context_at(const swi_evaluator *e, const swi_node *node);

/* Tells the listener of a step that gave tensors, unless a layer's own code made it. */
void swi_announce(swi_evaluator *e, swi_evaluated_call step);

/* Runs an operation of the catalog for `node`. */
bool swi_run_operation(swi_evaluator *e, const swi_node *node, const swi_operation *operation,
                       unsigned access, const swi_arguments *arguments, swi_object *out);

/* Moves the text into the arena. Returns NULL after a failure. */
const char *swi_keep_text(swi_evaluator *e, swi_text *text);

/* ---- devices.c ---- */

/* A call, as it can be made with no GPU and no autograd, and what the code had asked of it. */
typedef struct swi_adapted_call {
    const swi_operation *operation;
    unsigned access;
    swi_arguments arguments;
    const char *name;  /* of the operation that the code called */
    const char *gpu;   /* that of the result, such as "cuda:0", or NULL for the CPU */
    bool names_device; /* so the result must be a copy if its input is elsewhere */
    bool requires_grad;
} swi_adapted_call;

void swi_assume(swi_evaluator *e, swi_assumption assumption);

/* Sets `*gpu` to the full name of the GPU that a string or a number names, or else to NULL. */
bool swi_read_gpu(swi_evaluator *e, const swi_value *device, const char **gpu);

/* The GPU that a tensor is taken to be on, or NULL. */
const char *swi_gpu_of(const swi_evaluator *e, const sw_tensor *tensor);

/* Records where the tensors in a new value are. Every new storage must pass through here. */
bool swi_place(swi_evaluator *e, const swi_value *value, const char *gpu);

/* The first rewrites a call whose first three fields are set. Once that has run, the second makes
 * its result what the code had asked for. */
bool swi_adapt_call(swi_evaluator *e, swi_span span, swi_adapted_call *call);
bool swi_adapt_result(swi_evaluator *e, const swi_node *node, const swi_adapted_call *call,
                      swi_object *result);

/* ---- layers.c ---- */

/* Whether the call is of a class of nn, or of what should be one. */
bool swi_makes_layer(const swi_node *call);
bool swi_make_layer(swi_evaluator *e, const swi_node *call, const swi_arguments *arguments,
                    swi_object *out);

/* Applies a link of a chain, or a call by name, to a layer. `name` is that of its variable, or
 * NULL. `step` has the link's arguments or its index, and says how to announce a call. */
bool swi_use_layer(swi_evaluator *e, struct swi_layer *self, const char *name, const swi_node *link,
                   swi_evaluated_call step, swi_object *out);

void swi_release_layers(swi_evaluator *e);

/* ---- signatures.c ---- */

/* Reads parameters as a call, whose children are names and, if they have defaults, keywords. */
const swi_node *swi_parse_signature(swi_evaluator *e, const char *name, const char *parameters);

/* Makes a variable for each parameter, in the scope, which must be empty and have no outer one. */
bool swi_bind_arguments(swi_evaluator *e, const swi_node *signature,
                        const swi_arguments *arguments);

/* Rewords a misuse, whose message may be about a function that only the class calls. */
void swi_blame_arguments(swi_evaluator *e, const char *subject, const char *name,
                         const char *parameters);

/* ---- contents.c ---- */

/* Whether these arguments of load() are sound, and name no tensor. */
bool swi_loads_whole_file(const swi_arguments *arguments);

/* Runs such a call. It gives a tensor if the file is just that, and else the file's contents. */
bool swi_open_contents(swi_evaluator *e, const swi_node *call, const swi_arguments *arguments,
                       swi_object *out);

/* Whether `object` is contents, and `key` picks from them rather than from their only tensor. */
bool swi_is_key_of(const swi_object *object, const swi_value *key);

/* object[key], for such a key. That is a tensor or contents again. */
bool swi_index_contents(swi_evaluator *e, const swi_node *link, const swi_object *object,
                        const swi_value *key, swi_object *out);

/* Replaces contents by their only tensor, or fails. Other objects stay as they are. */
bool swi_settle_contents(swi_evaluator *e, bool is_main, swi_object *object);

void swi_close_files(swi_evaluator *e);

/* ---- sequences.c ---- */

/* Makes a tuple of `count` Nones. */
bool swi_new_tuple(swi_evaluator *e, swi_span span, int64_t count, swi_value *tuple);

/* Retains `value`, unless that passes the limit on items or on nesting. */
bool swi_share(swi_evaluator *e, swi_span span, const swi_value *value);

/* Turns pieces into a plain tuple. Other objects stay as they are. */
bool swi_make_pieces(swi_evaluator *e, swi_span span, swi_object *object);

/* sequence[index], for a tuple, a list or pieces. */
bool swi_index_sequence(swi_evaluator *e, swi_span span, const swi_object *sequence,
                        const swi_value *index, swi_object *out);

/* Makes a tuple of the items of `count` sequences, one after another, `times` times over. */
bool swi_join(swi_evaluator *e, swi_span span, const swi_value *sequences, size_t count,
              int64_t times, swi_value *out);

/* ---- names.c ---- */

/* The variable of that name in the scope or around it, or NULL. */
swi_variable *swi_find_variable(const swi_scope *scope, const char *name);

/* Finds the variable or the constant of that name. */
bool swi_look_up(swi_evaluator *e, const swi_node *name, swi_object *out);

/* Binds the name to `object`, which must not be pieces. */
bool swi_bind(swi_evaluator *e, const swi_node *name, const swi_object *object);

/* Releases the variables that are not mentioned from `position` of the source on. */
void swi_release_unused(swi_evaluator *e, size_t position);

/* Releases a scope's variables and its room for them. */
void swi_close_scope(swi_scope *scope);

/* Fails, saying why `call` names no function, method or property. */
bool swi_refuse_unknown_call(swi_evaluator *e, const swi_node *call);

/* ---- builtins.c ---- */

/* A function that is Python's own or is not in the catalog. Its arguments are positional. One whose
 * name starts with "_" is only for the code of layers. */
typedef struct swi_builtin {
    const char *name;
    bool (*run)(swi_evaluator *e, const swi_node *call, const swi_value *arguments,
                swi_object *out);
    size_t least_arguments, most_arguments;
} swi_builtin;

/* The list ends with an entry that has no name. */
extern const swi_builtin swi_builtins[];

/* ---- arithmetic.c ---- */

/* Applies an operator. `operands` holds one object for each child of `node`, and none is a tensor.
 */
bool swi_operate(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                 swi_object *out);

/* ---- comparisons.c ---- */

/* Whether the operator is one that compares, such as "<=" or "is not". */
bool swi_is_comparison(const swi_node *node);

/* Applies one to two values. Tensors can only be compared with None here. */
bool swi_compare_objects(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                         swi_object *out);

/* What Python's bool() makes of the value of `node`. */
bool swi_truth_of(swi_evaluator *e, const swi_node *node, const swi_value *value, bool *truth);

/* ---- operators.c ---- */

/* The operation that an operator or an update stands for when an operand is a tensor, or NULL. It
 * may swap the two operands to suit. */
const swi_operation *swi_tensor_operator(const swi_node *node, swi_value *operands);

#endif
