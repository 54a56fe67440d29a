/* stridewise eval */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "command.h"
#include "excerpt.h"
#include "repr.h"
#include "session.h"

enum {
    OUTPUT,
    SEED
};

static bool set_seed(const char *digits, swi_failure *failure) {
    char *end;
    errno = 0;
    uint64_t seed = strtoull(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || *end || errno)
        return swi_misuse(failure, (swi_span){0}, "--seed needs an integer from 0 to 2^64 - 1");
    sw_manual_seed(NULL, seed);
    return true;
}

static void save(const swi_object *result, const char *path, swi_failure *failure) {
    if (!swi_is_tensor(result)) {
        swi_misuse(failure, (swi_span){0}, "-o saves a tensor, and the result is of type %s%s",
                   swi_object_type_name(result),
                   result->pieces    ? "\npick one of the pieces, as with [0]"
                   : result->is_pair ? "\npick .values or .indices"
                                     : "");
        return;
    }
    sw_error *error = sw_save_at(NULL, result->value.tensor, path);
    if (error)
        swi_fail_with(failure, (swi_span){0}, error, false);
}

static swi_status print(const swi_object *result) {
    swi_text text = {0};
    swi_write_object(&text, result);
    swi_text_add(&text, "\n");
    return swi_print(&text);
}

/* Notes go to standard error, so that the output stays the result alone. */
static void on_step(void *listener, const swi_evaluated_call *step) {
    const swi_session *session = listener;
    if (!step->note)
        return;
    swi_text text = {0};
    swi_write_on_one_line(&text, session->source, step->span);
    fprintf(stderr, "note: %s: %s\n", swi_text_string(&text), step->note);
    swi_text_free(&text);
}

static bool evaluate(swi_session *session) {
    session->evaluation.context.maps_files = true;
    session->evaluation.on_step = on_step;
    session->evaluation.listener = session;
    bool succeeded = swi_session_run(session);
    swi_text notes = {0};
    swi_session_write_assumptions(&notes, session);
    fputs(swi_text_string(&notes), stderr);
    if (notes.failed)
        succeeded = swi_fail_for_memory(&session->failure);
    swi_text_free(&notes);
    return succeeded;
}

static swi_status run(const swi_invocation *invocation) {
    swi_session session;
    swi_status status = swi_session_open(&session, invocation->operands[0]);
    if (status != SWI_SUCCESS)
        return status;
    const char *seed = invocation->options[SEED], *path = invocation->options[OUTPUT];
    if ((!seed || set_seed(seed, &session.failure)) && evaluate(&session)) {
        if (path)
            save(&session.result, path, &session.failure);
        else
            status = print(&session.result);
    }
    return swi_session_close(&session, status);
}

const swi_command swi_eval_command = {
    .name = "eval",
    .summary = "Compute the result, and print or save it.",
    .run = run,
    .takes = SWI_CODE,
    .operands = {"EXPR"},
    .options = {[OUTPUT] = {.name = "--output",
                            .letter = "-o",
                            .value = "FILE",
                            .summary = "save the result as .npy, .npz, .safetensors or .pt"},
                [SEED] = {.name = "--seed",
                          .value = "N",
                          .summary = "give rand, randn and randint the same numbers on every run"}},
    .description = "Computes the result and prints it as PyTorch would, or saves it. Files are "
                   "mapped, so only\n"
                   "the part that is used is read. A save that fails leaves any old file whole.\n",
    .examples = "  stridewise eval 'arange(6).view(2, 3).T'\n"
                "  stridewise eval 'load(\"in.npy\").permute(2, 0, 1).contiguous()' -o out.npy\n"};
