/* From text to a syntax tree. It looks up no names and touches no tensors. */
#ifndef SWI_CLI_PARSER_H
#define SWI_CLI_PARSER_H

#include "failure.h"

/* Longer or deeper code is refused. A chain of calls is flat, so its length is not depth. */
enum {
    SWI_MAX_SOURCE_BYTES = 64 * 1024,
    SWI_MAX_NESTING = 200
};

/* Each comment lists the node's children. */
typedef enum swi_node_kind {
    SWI_NODE_LITERAL,
    SWI_NODE_NAME,
    SWI_NODE_TUPLE,       /* items */
    SWI_NODE_LIST,        /* items */
    SWI_NODE_SLICE,       /* start, stop and step, which are None where left out */
    SWI_NODE_STARRED,     /* the sequence to unpack */
    SWI_NODE_KEYWORD,     /* the argument */
    SWI_NODE_OPERATOR,    /* one or two operands */
    SWI_NODE_CONDITIONAL, /* the value, the condition, and the value otherwise */
    SWI_NODE_FUNCTION,    /* arguments, the keywords last */
    SWI_NODE_CHAIN,       /* an expression, and then links: the four kinds below */
    SWI_NODE_METHOD,      /* arguments, the keywords last */
    SWI_NODE_PROPERTY,    /* none */
    SWI_NODE_SUBSCRIPT,   /* the index */
    SWI_NODE_CALL,        /* arguments, the keywords last */
    SWI_NODE_ASSERTION,   /* the condition, and perhaps a message */
    SWI_NODE_ASSIGNMENT,  /* the target and the value */
    SWI_NODE_UPDATE,      /* the same, for "+=" and its like; the name is the operator alone */
    SWI_NODE_PROGRAM      /* one or more statements */
} swi_node_kind;

typedef struct swi_node {
    swi_node_kind kind;
    swi_span span;
    const char *name; /* of what is named, called or read; an operator's symbol */
    swi_span name_span;
    int line;           /* of the name, from 1 */
    bool is_functional; /* the name followed "F." or "nn.functional." */
    bool is_in_nn;      /* the name followed "nn." */
    bool has_prefix;    /* the name followed "torch." or "stridewise." */
    swi_value value;    /* of a literal */
    struct swi_node *first, *last, *next;
    size_t child_count;
    int height;
} swi_node;

/* The program that `source` holds, built in `arena`, or NULL if it sets `failure`. */
const swi_node *swi_parse(const char *source, swi_arena *arena, swi_failure *failure);

#endif
