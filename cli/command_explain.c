/* stridewise explain */
#include <errno.h>
#include <string.h>

#include "base/escape.h"
#include "base/json_writer.h"
#include "command.h"
#include "differences.h"
#include "excerpt.h"
#include "repr.h"
#include "session.h"

enum {
    JSON,
    SVG
};

typedef struct explanation {
    swi_session session;
    sw_report *report;
    const char *note; /* for the next row, perhaps from one of its arguments */
    const char *cut_op;
    swi_span cut_span; /* of the last call that gave pieces or a pair */
} explanation;

/* `piece` is the number to put in brackets after the code, or -1. */
static void add_row(explanation *x, const char *op, swi_span span, int64_t piece,
                    const sw_tensor *tensor) {
    swi_text code = {0};
    swi_write_on_one_line(&code, x->session.source, span);
    if (piece >= 0)
        swi_text_fill(&code, "[{0}]", &piece);
    if (code.failed || sw_failed(tensor))
        swi_fail_for_memory(&x->session.failure);
    sw_report_add_step(x->report, op, swi_text_string(&code), tensor);
    sw_report_add_note(x->report, x->note);
    x->note = NULL;
    swi_text_free(&code);
}

static void on_step(void *listener, const swi_evaluated_call *step) {
    explanation *x = listener;
    if (!x->note)
        x->note = step->note ? step->note : swi_difference_from_pytorch(step);
    if (step->result->pieces || step->result->is_pair) {
        x->cut_op = step->op;
        x->cut_span = step->span;
    } else if (step->is_main) {
        add_row(x, step->op, step->span, -1, step->result->value.tensor);
    }
}

static void add_last_rows(explanation *x) {
    const sw_pieces *pieces = x->session.result.pieces;
    int64_t count = pieces ? sw_pieces_count(pieces) : 0;
    for (int64_t i = 0; i < count; i = swi_next_piece_shown(i, count)) {
        SW_AUTO sw_tensor *piece = sw_pieces_get(pieces, i);
        add_row(x, x->cut_op, x->cut_span, i, piece);
    }
    for (int i = 0; x->session.result.is_pair && i < 2; i++)
        add_row(x, x->cut_op, x->cut_span, i, x->session.result.value.items[i].tensor);
    sw_report_add_note(x->report, x->note);
}

/* Describes a result that is not a tensor. */
static void write_value(swi_text *text, const swi_object *result) {
    if (result->pieces)
        swi_text_fill(text, "{0 piece}", SWI_FACTS(sw_pieces_count(result->pieces)));
    else if (result->is_pair)
        swi_text_add(text, "values and indices");
    else
        swi_write_object(text, result);
}

static void write_assumptions(swi_json *json, const swi_session *session) {
    if (!memchr(session->assumed, true, sizeof session->assumed))
        return;
    swi_json_open_lines(json, "assumed");
    for (int i = 0; i < SWI_ASSUMPTION_COUNT; i++)
        if (session->assumed[i])
            swi_json_string(json, NULL, swi_assumptions[i]);
    swi_json_close(json, ']');
}

static void write_json(swi_text *text, const explanation *x) {
    const swi_session *session = &x->session;
    sw_report_add_error(x->report, session->failure.error);
    char *json = sw_report_json(x->report);
    if (json)
        *strrchr(json, '}') = '\0';
    swi_text_take(text, json);
    swi_json reopened = {.text = text, .needs_comma = true, .depth = 1};
    write_assumptions(&reopened, session);
    if (!session->failure.error && !swi_is_tensor(&session->result)) {
        swi_text value = {0};
        write_value(&value, &session->result);
        reopened.needs_newline = true;
        swi_json_string(&reopened, "value", swi_text_string(&value));
        swi_text_free_scratch(&value, text);
    }
    swi_json_close(&reopened, '}');
    swi_text_add(text, "\n");
}

static void write_text(swi_text *text, const explanation *x) {
    const swi_session *session = &x->session;
    sw_style style = swi_style_of(stdout);
    if (session->failure.is_misuse)
        return;
    swi_text_take(text, sw_report_text(x->report, style));
    swi_session_write_assumptions(text, session);
    swi_text_add(text, text->length ? "\n" : "");
    if (session->failure.error)
        return;
    if (swi_is_tensor(&session->result)) {
        swi_text_take(text, sw_picture(session->result.value.tensor, style));
    } else {
        write_value(text, &session->result);
        swi_text_add(text, "\n");
    }
}

static swi_status save_picture(const sw_tensor *tensor, const char *path) {
    char *svg = sw_picture_svg(tensor);
    if (!svg)
        return swi_report_errno("draw", path, ENOMEM);
    sw_error *error = sw_write_file_at(NULL, path, svg, strlen(svg));
    sw_free(svg);
    return error ? swi_report_failure(&(swi_failure){.error = error}, NULL) : SWI_SUCCESS;
}

/* The library would blame a meta tensor, which the user never asked for. */
static void redirect_to_eval(swi_failure *failure) {
    const sw_place *site =
        failure->error ? sw_finding_site(sw_error_finding(failure->error)) : NULL;
    if (!site || failure->is_misuse || strcmp(site->op, "item") != 0)
        return;
    sw_error_release(failure->error);
    failure->error = NULL;
    swi_fail(failure, failure->span, SW_RUNTIME_ERROR,
             "explain has no values for item() to read\n\"stridewise eval\" computes them");
}

static swi_status explain(explanation *x, bool as_json, const char *svg_path) {
    swi_session *session = &x->session;
    if (swi_session_run(session) && svg_path && !swi_is_tensor(&session->result))
        swi_misuse(&session->failure, (swi_span){0},
                   "--svg draws a tensor, and the result is of type %s",
                   swi_object_type_name(&session->result));
    redirect_to_eval(&session->failure);
    add_last_rows(x);
    swi_text text = {0};
    (as_json ? write_json : write_text)(&text, x);
    swi_status status = swi_print(&text);
    if (!session->failure.error)
        return svg_path && save_picture(session->result.value.tensor, svg_path) ? SWI_FAILED
                                                                                : status;
    if (as_json && !session->failure.is_misuse) {
        sw_error_release(session->failure.error); /* The report has told it. */
        session->failure.error = NULL;
    }
    return SWI_FAILED;
}

static swi_status run(const swi_invocation *invocation) {
    explanation x = {0};
    swi_status status = swi_session_open(&x.session, invocation->operands[0]);
    if (status != SWI_SUCCESS)
        return status;
    x.report = sw_report_new();
    x.session.evaluation.context.layouts_only = true;
    x.session.evaluation.on_step = on_step;
    x.session.evaluation.listener = &x;
    status = explain(&x, invocation->options[JSON] != NULL, invocation->options[SVG]);
    sw_report_release(x.report);
    return swi_session_close(&x.session, status);
}

const swi_command swi_explain_command = {
    .name = "explain",
    .summary = "Show each step's layout and copies, or why a step fails.",
    .run = run,
    .takes = SWI_CODE,
    .operands = {"EXPR"},
    .options = {[JSON] = {.name = "--json", .summary = "print the steps and any failure as JSON"},
                [SVG] = {.name = "--svg",
                         .value = "FILE",
                         .summary = "also save the picture of the result"}},
    .description = "Shows each step's shape, strides and offset, and whether it shared memory or "
                   "copied. Then it\n"
                   "draws the result over its storage, or explains the step that failed. It "
                   "touches no data, so\n"
                   "any size is instant.\n",
    .examples = "  stridewise explain 'empty(2, 3, 4).mT.view(2, 12)'\n"
                "  stridewise explain 'x = torch.zeros(4, 6); x[1:, ::2]' --svg slice.svg\n"};
