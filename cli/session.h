/* One run of the expression that a command was given. */
#ifndef SWI_CLI_SESSION_H
#define SWI_CLI_SESSION_H

#include "console.h"
#include "evaluate.h"

typedef struct swi_session {
    const char *source;
    swi_text input; /* holds the source if that came from standard input */
    swi_arena arena;
    swi_evaluation evaluation;
    swi_object result;
    swi_failure failure;
    bool assumed[SWI_ASSUMPTION_COUNT];
} swi_session;

/* Takes the expression from `operand`, or from standard input if that is "-". A failure is
 * reported, and leaves nothing to close. */
swi_status swi_session_open(swi_session *session, const char *operand);

/* Evaluates the expression, and sets `result` or `failure`. */
bool swi_session_run(swi_session *session);

/* Appends a line for each assumption that the evaluation made. */
void swi_session_write_assumptions(swi_text *text, const swi_session *session);

/* Reports any failure. Returns its status, or else `status`. */
swi_status swi_session_close(swi_session *session, swi_status status);

#endif
