/* The state of an evaluation, and the parts that it is made of. A function here that fills in an
 * object is given None, and leaves None if it fails. Its other objects are lent. */
#ifndef SWI_CLI_EVALUATOR_H
#define SWI_CLI_EVALUATOR_H

#include "evaluate.h"

typedef struct swi_variable {
    const char *name;
    swi_object object;
    size_t last_mention; /* where in the source */
} swi_variable;

typedef struct swi_evaluator {
    const swi_evaluation *evaluation;
    swi_failure *failure;
    const swi_node *program;
    swi_variable *variables;
    size_t variable_count, variable_capacity;
    int64_t items_left;
} swi_evaluator;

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

/* Finds the variable or the constant of that name. */
bool swi_look_up(swi_evaluator *e, const swi_node *name, swi_object *out);

/* Binds the name to `object`, which must not be pieces. */
bool swi_bind(swi_evaluator *e, const swi_node *name, const swi_object *object);

/* Releases the variables that are not mentioned from `position` of the source on. */
void swi_release_unused(swi_evaluator *e, size_t position);

/* Fails, saying why `call` names no function, method or property. */
bool swi_refuse_unknown_call(swi_evaluator *e, const swi_node *call);

/* ---- builtins.c ---- */

/* A function of one argument that is Python's own, or makes no tensor. */
typedef struct swi_builtin {
    const char *name;
    bool (*run)(swi_evaluator *e, const swi_node *call, const swi_value *argument, swi_object *out);
} swi_builtin;

/* The list ends with an entry that has no name. */
extern const swi_builtin swi_builtins[];

/* ---- arithmetic.c ---- */

/* Applies an operator. `operands` holds one object for each child of `node`, and none is a tensor.
 */
bool swi_operate(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                 swi_object *out);

/* ---- operators.c ---- */

/* The operation that an operator or an update stands for when an operand is a tensor, or NULL. It
 * may swap the two operands to suit. */
const swi_operation *swi_tensor_operator(const swi_node *node, swi_value *operands);

#endif
