/* From a syntax tree to its value, through the list of operations. */
#ifndef SWI_CLI_EVALUATE_H
#define SWI_CLI_EVALUATE_H

#include "object.h"
#include "parser.h"

/* Code that needs more is refused. The items are those of all the tuples and lists that it makes or
 * reads from variables. A layer is visited when it is called, converted or switched to eval(). */
enum {
    SWI_MAX_VARIABLES = 256,
    SWI_MAX_ITEMS = 1 << 20,
    SWI_MAX_LAYER_VISITS = 1 << 13
};

/* A call that gave a tensor or pieces, or changed a tensor. All of it is lent. */
typedef struct swi_evaluated_call {
    const char *op; /* "getitem" and "setitem" for brackets; for one piece, the call that cut it */
    swi_span span;
    const swi_arguments *arguments; /* the tensor first; for "setitem", the part and the value */
    const swi_object *result;
    bool is_main;     /* it is on a statement's own chain, not on that of a later argument */
    const char *note; /* a static sentence if its tensors are on different devices, or NULL */
} swi_evaluated_call;

/* What was assumed in order to run code that was written for a GPU or for training. */
typedef enum swi_assumption {
    SWI_ASSUMED_AVAILABLE,
    SWI_ASSUMED_CPU,
    SWI_ASSUMED_NO_GRAD,
    SWI_ASSUMPTION_COUNT
} swi_assumption;

/* A sentence for each. */
extern const char *const swi_assumptions[SWI_ASSUMPTION_COUNT];

/* The context's arena takes the result's lists. If its site has a file, each call is given its own
 * line. `on_step` and `assumed` may be NULL. */
typedef struct swi_evaluation {
    swi_context context;
    void (*on_step)(void *listener, const swi_evaluated_call *step);
    void *listener;
    bool *assumed; /* a flag for each assumption, which is set when that is made */
} swi_evaluation;

/* Gives the value of the last statement, which the caller releases, or sets `failure`. Each tensor
 * on the way is released as soon as the code has no more use for it. */
bool swi_evaluate(const swi_evaluation *evaluation, const swi_node *program, swi_object *result,
                  swi_failure *failure);

/* Parses, and then evaluates. */
bool swi_evaluate_text(const swi_evaluation *evaluation, const char *source, swi_object *result,
                       swi_failure *failure);

#endif
