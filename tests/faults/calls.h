/* One call of one signature of the catalog, with its arguments as code in which x is a matrix. */
#ifndef TESTS_FAULTS_CALLS_H
#define TESTS_FAULTS_CALLS_H

#include "catalog/catalog.h"

typedef struct call {
    swi_operation signature[2]; /* alone, so that no other is tried; with no name for x[...] */
    char source[512];
    const char *keywords[SWI_MAX_PARAMETERS]; /* of the last arguments */
    size_t keyword_count;
    const char *replacement; /* if not NULL, stands for the argument numbered `replaced` */
    size_t replaced;
    bool is_watched;
} call;

/* The call with one more argument, which goes by its keyword unless it is required. */
call with_argument(call self, const swi_parameter *parameter, const char *value);

/* The call with this value for the parameter, whether or not it had one. */
call with_value(call self, const swi_parameter *parameter, const char *value);

/* Fails each of its allocations in turn. */
void fail_allocations(call self);

typedef enum verdict {
    MISUSED,
    REFUSED,
    WORKS
} verdict;

/* Runs it once, and asserts that it fits on a small stack, that nothing leaks and that a refusal
 * changes nothing. A refusal in new words also has its allocations failed. */
verdict try_out(call self);

/* Runs it once, and asserts that each tensor it makes or lays out anew passes the completion hook,
 * and that each write to an argument passes the write hook. */
void assert_reaches_hooks(call self);

#endif
