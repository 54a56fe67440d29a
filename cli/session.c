#include "session.h"

#include <errno.h>
#include <string.h>

#include "tokens.h"

/* Stops once there is more than the parser takes, so that endless input is refused too. */
static swi_status read_input(swi_text *input) {
    char block[4096];
    while (input->length <= SWI_MAX_SOURCE_BYTES && !input->failed && !feof(stdin)) {
        swi_text_add_bytes(input, block, fread(block, 1, sizeof block, stdin));
        if (ferror(stdin))
            return swi_report_errno("read standard input", NULL, errno);
    }
    swi_failure failure = {0};
    if (input->failed)
        swi_fail_for_memory(&failure);
    else if (strlen(swi_text_string(input)) < input->length)
        swi_misuse(&failure, (swi_span){0}, "standard input is not text: it holds a NUL byte");
    return failure.error ? swi_report_failure(&failure, NULL) : SWI_SUCCESS;
}

swi_status swi_session_open(swi_session *session, const char *operand) {
    *session = (swi_session){.source = operand};
    if (strcmp(operand, "-") == 0) {
        swi_status status = read_input(&session->input);
        if (status != SWI_SUCCESS) {
            swi_text_free(&session->input);
            return status;
        }
        session->source = swi_text_string(&session->input);
    }
    swi_arena_open(&session->arena);
    session->evaluation.context.arena = &session->arena;
    session->evaluation.assumed = session->assumed;
    if (swi_has_several_lines(session->source))
        session->evaluation.context.site.file = "EXPR";
    return SWI_SUCCESS;
}

bool swi_session_run(swi_session *session) {
    return swi_evaluate_text(&session->evaluation, session->source, &session->result,
                             &session->failure);
}

void swi_session_write_assumptions(swi_text *text, const swi_session *session) {
    for (int i = 0; i < SWI_ASSUMPTION_COUNT; i++)
        if (session->assumed[i])
            swi_text_printf(text, "note: %s\n", swi_assumptions[i]);
}

swi_status swi_session_close(swi_session *session, swi_status status) {
    if (session->failure.error)
        status = swi_report_failure(&session->failure, session->source);
    swi_object_release(&session->result);
    swi_arena_close(&session->arena);
    swi_text_free(&session->input);
    return status;
}
