/* What went wrong with an expression, and where in its text. */
#ifndef SWI_CLI_FAILURE_H
#define SWI_CLI_FAILURE_H

#include "catalog/catalog.h"

/* Bytes of the source, from `start` up to `end`. */
typedef struct swi_span {
    size_t start, end;
} swi_span;

/* Start from {0}. Only the first failure is kept. */
typedef struct swi_failure {
    sw_error *error; /* owned */
    bool is_misuse;  /* the code is wrong whatever the tensors are */
    swi_span span;
} swi_failure;

/* Every function here records a failure and returns false. A message is made as by printf, and
 * its lines after the first are advice. swi_misuse is for code that is wrong whatever the tensors.
 */
bool swi_misuse(swi_failure *failure, swi_span span, const char *format, ...) SWI_PRINTF(3, 4);
bool swi_fail(swi_failure *failure, swi_span span, sw_category category, const char *format, ...)
    SWI_PRINTF(4, 5);
bool swi_fail_for_memory(swi_failure *failure);

/* Takes over `error`. */
bool swi_fail_with(swi_failure *failure, swi_span span, sw_error *error, bool is_misuse);

/* "there is no WHAT called NAME", with the suggestion if there is one, and else `advice`. */
bool swi_misspelt(swi_failure *failure, swi_span span, const char *what,
                  const swi_suggestion *suggestion, const char *advice);

#endif
