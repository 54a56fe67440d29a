#include "explain/finding.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "explain/follow.h"
#include "explain/render.h"

_Atomic(int) swi_open_watches, swi_meta_watches;

/* A text that is never written to or freed. */
#define FIXED(string)                                                                              \
    { .data = (string), .length = sizeof(string) - 1 }

#define FIXED_ERROR(kind_, sentence, ...)                                                          \
    {                                                                                              \
        __VA_ARGS__, .text = FIXED("error: " sentence "\n"),                                       \
                     .finding = {.kind = (kind_),                                                  \
                                 .message = FIXED(sentence),                                       \
                                 .site.view = {"", "", "", 0, "", ""}},                            \
    }

sw_error swi_out_of_memory_error =
    FIXED_ERROR(SW_OUT_OF_MEMORY, "out of memory", .category = SW_MEMORY_ERROR);
sw_error swi_null_tensor_error =
    FIXED_ERROR(SW_BAD_ARGUMENT, "the tensor is NULL", .category = SW_VALUE_ERROR);
sw_error swi_interrupted_error = FIXED_ERROR(SW_BAD_ARGUMENT, "the operation was interrupted",
                                             .category = SW_RUNTIME_ERROR, .number = EINTR);

const char *sw_severity_name(sw_severity severity) {
    static const char *const names[] = {"error", "warning", "note"};
    return (size_t)severity < SWI_COUNT(names) ? names[severity] : NULL;
}

void swi_finding_show(sw_finding *finding, const swi_step *step) {
    if (!step || finding->history.length || !swi_is_watching())
        return;
    swi_table_of_history(&finding->history, step, SW_PLAIN);
    swi_step_layout(step, &finding->layout);
    finding->hides_strides = !swi_dialect_at(&step->site)->has_strides;
    if (finding->flows.count == 0)
        swi_follow_property(finding, (swi_blame){.step = step});
}

static bool is_same_call(const swi_place *a, const swi_place *b) {
    return a->view.line == b->view.line &&
           strcmp(swi_text_string(&a->file), swi_text_string(&b->file)) == 0 &&
           strcmp(swi_text_string(&a->code), swi_text_string(&b->code)) == 0;
}

swi_text *swi_finding_add_related(sw_finding *finding, const sw_site *site, const swi_call *call) {
    swi_place place = {0};
    swi_place_set(&place, site, call);
    bool is_wanted =
        finding->related_count < SWI_MAX_RELATED && !is_same_call(&place, &finding->cause);
    for (size_t i = 0; i < finding->related_count; i++)
        is_wanted &= !is_same_call(&place, &finding->related[i].place);
    if (!is_wanted) {
        finding->message.failed |= swi_place_failed(&place);
        swi_place_free(&place);
        return NULL;
    }
    swi_related *related = &finding->related[finding->related_count++];
    related->place = place;
    return &related->text;
}

void swi_fix_set_subject(swi_fix *fix, const char *before, const swi_step *operand) {
    size_t end = before ? strlen(before) : 0, start = end;
    while (start > 0 && (isalnum((unsigned char)before[start - 1]) || before[start - 1] == '_'))
        start--;
    if (start == end)
        return;
    fix->subject_start = start;
    fix->subject_end = end;
    swi_text_tuple(&fix->subject_shape, swi_step_shape(operand));
}

static void free_texts(sw_error *error) {
    sw_finding *finding = &error->finding;
    for (size_t i = 0; i < finding->related_count; i++) {
        swi_place_free(&finding->related[i].place);
        swi_text_free(&finding->related[i].text);
    }
    for (size_t i = 0; i < finding->fix_count; i++) {
        swi_text_free(&finding->fixes[i].code);
        swi_text_free(&finding->fixes[i].effect);
        swi_text_free(&finding->fixes[i].subject_shape);
    }
    swi_text_free(&finding->message);
    swi_text_free(&finding->because);
    swi_text_free(&finding->since);
    swi_text_free(&finding->operands);
    swi_text_free(&finding->history);
    swi_text_free(&finding->fingerprint);
    swi_flows_free(&finding->flows);
    swi_string_set_free(&finding->tests);
    swi_string_set_free(&finding->processes);
    swi_place_free(&finding->site);
    swi_place_free(&finding->cause);
    swi_text_free(&error->text);
}

static bool has_failed(const sw_error *error) {
    const sw_finding *finding = &error->finding;
    for (size_t i = 0; i < finding->fix_count; i++)
        if (finding->fixes[i].code.failed || finding->fixes[i].effect.failed ||
            finding->fixes[i].subject_shape.failed)
            return true;
    for (size_t i = 0; i < finding->related_count; i++)
        if (swi_place_failed(&finding->related[i].place) || finding->related[i].text.failed)
            return true;
    return finding->message.failed || finding->because.failed || finding->since.failed ||
           finding->operands.failed || finding->history.failed || finding->fingerprint.failed ||
           finding->flows.failed || swi_place_failed(&finding->site) ||
           swi_place_failed(&finding->cause) || error->text.failed;
}

void swi_error_begin(sw_error *draft, const swi_attempt *attempt, sw_category category,
                     sw_kind kind) {
    *draft = (sw_error){.count = 1,
                        .category = category,
                        .finding = {.kind = kind, .dialect = swi_dialect_name(attempt->site)}};
    swi_place_set(&draft->finding.site, attempt->site, attempt->call);
}

sw_error *swi_error_finish(sw_error *draft) {
    for (size_t i = 0; i < draft->finding.fix_count; i++) {
        swi_fix *fix = &draft->finding.fixes[i];
        fix->view.code = swi_text_string(&fix->code);
        fix->view.effect = swi_text_string(&fix->effect);
    }
    for (size_t i = 0; i < draft->finding.related_count; i++) {
        swi_related *related = &draft->finding.related[i];
        related->view = (sw_related){related->place.view, swi_text_string(&related->text)};
    }
    swi_render_finding(&draft->text, &draft->finding, SW_PLAIN);
    sw_error *error = has_failed(draft) ? NULL : swi_allocate(sizeof *error);
    if (!error) {
        free_texts(draft);
        return &swi_out_of_memory_error;
    }
    *error = *draft;
    return error;
}

sw_error *sw_error_new_at(const sw_site *site, sw_category category, const char *op,
                          const char *message, const char *because) {
    sw_site unspelt = site ? *site : (sw_site){0};
    unspelt.spelling = NULL;
    sw_error draft;
    swi_error_begin(&draft, &(swi_attempt){.site = &unspelt, .call = &(swi_call){0}}, category,
                    category == SW_MEMORY_ERROR ? SW_OUT_OF_MEMORY : SW_BAD_ARGUMENT);
    swi_place *place = &draft.finding.site;
    swi_text_add(&place->op, op ? op : "");
    swi_text_add(&place->code, op ? op : "");
    place->view.op = swi_text_string(&place->op);
    place->view.code = swi_text_string(&place->code);
    swi_text_add(&draft.finding.message, message ? message : "");
    swi_text_add(&draft.finding.because, because ? because : "");
    return swi_error_finish(&draft);
}

sw_error *sw_error_retain(const sw_error *error) {
    if (error && error->count)
        swi_count_up(&error->count);
    return (sw_error *)error;
}

void sw_error_release(sw_error *error) {
    if (error && error->count && swi_count_down(&error->count)) {
        free_texts(error);
        swi_free(error);
    }
}

const char *sw_error_message(const sw_error *error) {
    return error ? swi_text_string(&error->text) : "";
}

sw_category sw_error_category(const sw_error *error) {
    return error ? error->category : SW_RUNTIME_ERROR;
}

int sw_error_number(const sw_error *error) {
    return error ? error->number : 0;
}

const sw_finding *sw_error_finding(const sw_error *error) {
    return error ? &error->finding : NULL;
}

static const sw_finding *or_blank(const sw_finding *finding) {
    static const sw_finding blank = {
        .site.view = {.op = "", .code = "", .file = "", .line = 0, .module = "", .source = ""}};
    return finding ? finding : &blank;
}

sw_kind sw_finding_kind(const sw_finding *finding) {
    return or_blank(finding)->kind;
}

sw_severity sw_finding_severity(const sw_finding *finding) {
    return or_blank(finding)->severity;
}

bool sw_finding_needs_values(const sw_finding *finding) {
    return or_blank(finding)->needs_values;
}

int64_t sw_finding_count(const sw_finding *finding) {
    return finding ? 1 + finding->repeats : 0;
}

const char *sw_finding_message(const sw_finding *finding) {
    return swi_text_string(&or_blank(finding)->message);
}

const char *sw_finding_because(const sw_finding *finding) {
    return swi_text_string(&or_blank(finding)->because);
}

const char *sw_finding_since(const sw_finding *finding) {
    return swi_text_string(&or_blank(finding)->since);
}

const sw_place *sw_finding_site(const sw_finding *finding) {
    return &or_blank(finding)->site.view;
}

const sw_place *sw_finding_cause(const sw_finding *finding) {
    return or_blank(finding)->since.length ? &finding->cause.view : sw_finding_site(finding);
}

const sw_related *sw_finding_related(const sw_finding *finding, size_t index) {
    return index < or_blank(finding)->related_count ? &finding->related[index].view : NULL;
}

const sw_fix *sw_finding_fix(const sw_finding *finding, size_t index) {
    return index < or_blank(finding)->fix_count ? &finding->fixes[index].view : NULL;
}
