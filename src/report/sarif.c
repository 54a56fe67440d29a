/* A report in SARIF 2.1.0. Section numbers are those of the OASIS standard. */
#include <string.h>

#include "base/escape.h"
#include "explain/kinds.h"
#include "report/flow_rows.h"
#include "report/report.h"

enum {
    MOST_FLOW_STEPS = 12
};

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

/* Says whether the bracket at `at` belongs to something like "[text](target)". */
static bool looks_like_link(const char *at) {
    const char *end = *at == ']' ? at : at + 1 + strcspn(at + 1, "[]\n");
    return end[0] == ']' && end[1] == '(';
}

/* In a message, braces are placeholders (3.11.5) and brackets may be links (3.11.6). This writes
 * one that has neither, and frees `words`. */
static void write_message(swi_json *json, swi_text *words) {
    swi_text escaped = {0};
    for (const char *at = swi_text_string(words); *at; at++) {
        if (*at == '{' || *at == '}')
            swi_text_add_bytes(&escaped, at, 1);
        else if ((*at == '[' || *at == ']') && looks_like_link(at))
            swi_text_add(&escaped, "\\");
        swi_text_add_bytes(&escaped, at, 1);
    }
    swi_json_open(json, "message", '{');
    swi_json_string(json, "text", swi_text_string(&escaped));
    swi_json_close(json, '}');
    swi_text_free_scratch(&escaped, json->text);
    swi_text_free_scratch(words, json->text);
}

/* ---- Rules ---- */

static void write_description(swi_json *json, const char *key, const char *text) {
    swi_json_open(json, key, '{');
    swi_json_string(json, "text", text);
    swi_json_close(json, '}');
}

/* A rule's name is in Pascal case: "ViewNeedsCopy". */
static void write_rule_name(swi_json *json, const char *id) {
    swi_text name = {0};
    for (const char *at = id; *at; at++)
        if (*at != '-')
            swi_text_repeat(&name, (char)(at == id || at[-1] == '-' ? *at - 'a' + 'A' : *at), 1);
    swi_json_string(json, "name", swi_text_string(&name));
    swi_text_free_scratch(&name, json->text);
}

static void write_rule(swi_json *json, const swi_kind *kind) {
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "id", kind->name);
    write_rule_name(json, kind->name);
    write_description(json, "shortDescription", kind->title);
    write_description(json, "fullDescription", kind->description);
    write_description(json, "help", kind->description);
    swi_json_open(json, "defaultConfiguration", '{');
    swi_json_string(json, "level", sw_severity_name(kind->severity));
    swi_json_close(json, '}');
    swi_json_close(json, '}');
}

/* Every kind is listed, so a kind's number is the index of its rule. */
static void write_tool(swi_json *json) {
    swi_json_open(json, "tool", '{');
    swi_json_open(json, "driver", '{');
    swi_json_string(json, "name", "Stridewise");
    swi_json_string(json, "semanticVersion", SW_VERSION);
    swi_json_open_lines(json, "rules");
    for (sw_kind kind = 0; swi_kind_of(kind); kind++)
        write_rule(json, swi_kind_of(kind));
    swi_json_close(json, ']');
    swi_json_close(json, '}');
    swi_json_close(json, '}');
}

/* ---- Locations ---- */

/* Python names code that is in no file like "<string>". */
static bool is_in_file(const sw_place *place) {
    return *place->file && *place->file != '<';
}

/* All but the slashes and the unreserved characters of RFC 3986 are encoded. */
static void write_artifact(swi_json *json, const char *path) {
    static const char kept[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~/";
    bool is_absolute = *path == '/';
    while (path[0] == '.' && path[1] == '/')
        path += 1 + strspn(path + 1, "/");
    swi_text uri = {0};
    swi_text_add(&uri, is_absolute ? "file://" : "");
    for (; *path; path++)
        swi_text_printf(&uri, strchr(kept, *path) ? "%c" : "%%%02X", (unsigned char)*path);
    swi_json_open(json, "artifactLocation", '{');
    swi_json_string(json, "uri", swi_text_string(&uri));
    if (!is_absolute)
        swi_json_string(json, "uriBaseId", "%SRCROOT%");
    swi_json_close(json, '}');
    swi_text_free_scratch(&uri, json->text);
}

static void write_physical_location(swi_json *json, const char *file, int64_t line) {
    swi_json_open(json, "physicalLocation", '{');
    write_artifact(json, file);
    if (line > 0) {
        swi_json_open(json, "region", '{');
        swi_json_int(json, "startLine", line);
        swi_json_close(json, '}');
    }
    swi_json_close(json, '}');
}

/* Returns the line to fix or, if that is in no file, the next best. It may be NULL. */
static const sw_place *place_to_fix(const sw_finding *finding) {
    if (is_in_file(sw_finding_cause(finding)))
        return sw_finding_cause(finding);
    if (is_in_file(sw_finding_site(finding)))
        return sw_finding_site(finding);
    for (size_t i = 0; i < finding->related_count; i++)
        if (is_in_file(&finding->related[i].view.place))
            return &finding->related[i].view.place;
    return NULL;
}

/* Code scanning refuses a log in which a result has no location. A finding with no place lies in
 * the file of its test, or else at the root of the sources. */
static void write_location(swi_json *json, const sw_finding *finding) {
    const sw_place *place = place_to_fix(finding);
    const char *test = swi_string_set_at(&finding->tests, 0), *end = strstr(test, "::");
    swi_text file = {0};
    if (place)
        swi_text_add(&file, place->file);
    else if (end && end > test)
        swi_text_add_bytes(&file, test, (size_t)(end - test));
    else
        swi_text_add(&file, ".");
    swi_json_open(json, "locations", '[');
    swi_json_open(json, NULL, '{');
    write_physical_location(json, swi_text_string(&file), place ? place->line : 0);
    swi_json_close(json, '}');
    swi_json_close(json, ']');
    swi_text_free_scratch(&file, json->text);
}

/* Writes "view(8, -1) in encoder", and what it did. */
static void write_deed(swi_text *text, const sw_place *place, const char *deed) {
    swi_text_plain(text, *place->code ? place->code : "this line");
    swi_text_add(text, *place->module ? " in " : "");
    swi_text_plain(text, place->module);
    swi_text_add(text, *deed ? " " : "");
    swi_text_plain(text, deed);
}

static void write_related_location(swi_json *json, int64_t id, const sw_place *place,
                                   const char *deed) {
    if (!is_in_file(place))
        return;
    swi_text words = {0};
    write_deed(&words, place, deed);
    swi_json_open(json, NULL, '{');
    swi_json_int(json, "id", id);
    write_physical_location(json, place->file, place->line);
    write_message(json, &words);
    swi_json_close(json, '}');
}

static void write_related_locations(swi_json *json, const sw_finding *finding) {
    int64_t id = 1;
    swi_json_open(json, "relatedLocations", '[');
    if (place_to_fix(finding) != sw_finding_site(finding))
        write_related_location(json, id++, sw_finding_site(finding),
                               finding->severity == SW_SEVERITY_ERROR ? "failed" : "shows it");
    for (size_t i = 0; i < finding->related_count; i++)
        write_related_location(json, id++, &finding->related[i].view.place,
                               finding->related[i].view.text);
    swi_json_close(json, ']');
}

/* ---- Code flows ---- */

/* `step` is NULL for the call at which the flow ends. */
static void write_flow_location(swi_json *json, const sw_place *place, const sw_flow_step *step) {
    swi_text words = {0};
    write_deed(&words, place, step ? "gives shape " : "");
    if (step)
        swi_write_flow_shape(&words, step);
    swi_json_open(json, NULL, '{');
    swi_json_open(json, "location", '{');
    write_physical_location(json, place->file, place->line);
    write_message(json, &words);
    swi_json_close(json, '}');
    swi_json_close(json, '}');
}

static void write_code_flow(swi_json *json, const sw_flow *flow, const swi_mentions *mentions) {
    const swi_mention *site = &mentions->values[mentions->count - 1];
    swi_flow_rows rows;
    swi_choose_rows(&rows, flow, mentions, MOST_FLOW_STEPS);
    swi_json_open(json, NULL, '{');
    swi_json_open(json, "threadFlows", '[');
    swi_json_open(json, NULL, '{');
    swi_json_open(json, "locations", '[');
    for (size_t i = 0; i < rows.count; i++) {
        const sw_flow_step *step = &flow->steps[rows.values[i].last];
        if (!rows.values[i].is_folded && is_in_file(&step->place) && site->anchor != &step->place)
            write_flow_location(json, &step->place, step);
    }
    write_flow_location(json, site->place, NULL);
    swi_json_close(json, ']');
    swi_json_close(json, '}');
    swi_json_close(json, ']');
    swi_json_close(json, '}');
}

/* Code scanning shows these as the paths of an alert. Each ends at the finding's site. */
static void write_code_flows(swi_json *json, const sw_finding *finding) {
    if (finding->flows.count == 0 || !is_in_file(sw_finding_site(finding)))
        return;
    swi_mentions mentions;
    swi_find_mentions(&mentions, finding);
    swi_json_open(json, "codeFlows", '[');
    for (size_t i = 0; i < finding->flows.count; i++)
        write_code_flow(json, &finding->flows.values[i], &mentions);
    swi_json_close(json, ']');
}

/* ---- Results ---- */

static void describe_place(swi_text *text, const char *label, const sw_place *place,
                           const char *deed) {
    if (!*place->file && !*place->code)
        return;
    swi_text_printf(text, "\n%s ", label);
    swi_render_position(text, place);
    if (!*place->code && !*deed)
        return;
    swi_text_add(text, *place->file ? ": " : "");
    write_deed(text, place, deed);
}

static void describe_names(swi_text *text, const swi_string_set *names) {
    swi_text_add(text, swi_string_set_count(names) ? "\nIn " : "");
    swi_render_names(text, names, 0);
}

/* The message is all that some viewers show, so it tells the whole finding. */
static void describe(swi_text *text, const sw_finding *finding) {
    const char *message = sw_finding_message(finding), *because = sw_finding_because(finding);
    swi_text_plain(text, *message ? message : swi_kind_of(finding->kind)->title);
    describe_place(text, "At", sw_finding_site(finding), "");
    swi_text_add(text, finding->operands.length ? "\nWith " : "");
    swi_text_plain(text, swi_text_string(&finding->operands));
    swi_text line = {0};
    for (const char *label = "\nBecause "; swi_text_next_line(&line, &because); label = "\n") {
        swi_text_add(text, label);
        swi_text_plain(text, swi_text_string(&line));
    }
    swi_text_free_scratch(&line, text);
    if (*sw_finding_since(finding))
        describe_place(text, "Since", sw_finding_cause(finding), sw_finding_since(finding));
    for (size_t i = 0; i < finding->related_count; i++)
        describe_place(text, "And", &finding->related[i].view.place, finding->related[i].view.text);
    for (size_t i = 0; i < finding->fix_count; i++) {
        swi_text_add(text, i ? "\nOr: " : "\nFix: ");
        swi_text_plain(text, finding->fixes[i].view.code);
        swi_text_add(text, " - ");
        swi_text_plain(text, finding->fixes[i].view.effect);
    }
    describe_names(text, &finding->tests);
    describe_names(text, &finding->processes);
}

static void write_result(swi_json *json, const sw_finding *finding) {
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "ruleId", sw_kind_name(finding->kind));
    swi_json_int(json, "ruleIndex", finding->kind);
    swi_json_string(json, "level", sw_severity_name(finding->severity));
    swi_text words = {0};
    describe(&words, finding);
    write_message(json, &words);
    write_location(json, finding);
    write_related_locations(json, finding);
    write_code_flows(json, finding);
    if (finding->fingerprint.length) {
        swi_json_open(json, "partialFingerprints", '{');
        swi_json_string(json, "stridewise/v1", swi_text_string(&finding->fingerprint));
        swi_json_close(json, '}');
    }
    swi_json_int(json, "occurrenceCount", sw_finding_count(finding));
    swi_json_close(json, '}');
}

/* ---- The invocation ---- */

/* Frees `words`. */
static void write_notification(swi_json *json, sw_severity level, swi_text *words) {
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "level", sw_severity_name(level));
    write_message(json, words);
    swi_json_close(json, '}');
}

static void notify_of_failure(swi_json *json, const swi_remark *failure) {
    swi_text words = {0};
    swi_text_plain(&words, failure->subject);
    swi_text_add(&words, failure->ending == SW_ENDING_INTERRUPTED ? " was interrupted" : " failed");
    swi_text_add(&words, *failure->reason ? ": " : "");
    swi_text_plain(&words, failure->reason);
    write_notification(
        json, failure->ending == SW_ENDING_EXPLAINED ? SW_SEVERITY_NOTE : SW_SEVERITY_WARNING,
        &words);
}

/* A program that fails is what the tool is for, so that leaves the tool's own run a success. */
static void write_invocation(swi_json *json, const sw_report *report) {
    swi_json_open(json, NULL, '{');
    swi_json_bool(json, "executionSuccessful", true);
    swi_json_open_lines(json, "toolExecutionNotifications");
    for (size_t i = 0; i < report->failures.count; i++)
        notify_of_failure(json, &report->failures.items[i]);
    for (size_t i = 0; i < report->unwatched.count; i++) {
        swi_text words = {0};
        swi_text_add(&words, "not watched: ");
        swi_text_plain(&words, report->unwatched.items[i].subject);
        write_notification(json, SW_SEVERITY_WARNING, &words);
    }
    swi_json_close(json, ']');
    swi_json_close(json, '}');
}

char *sw_report_sarif(const sw_report *report) {
    if (!report || report->failed)
        return NULL;
    swi_text text = {0};
    swi_json json = {.text = &text};
    swi_json_open(&json, NULL, '{');
    swi_json_string(&json, "$schema", SCHEMA);
    swi_json_string(&json, "version", "2.1.0");
    swi_json_open(&json, "runs", '[');
    json.needs_newline = true;
    swi_json_open(&json, NULL, '{');
    write_tool(&json);
    json.needs_newline = true;
    swi_json_open(&json, "invocations", '[');
    write_invocation(&json, report);
    swi_json_close(&json, ']');
    swi_json_open_lines(&json, "results");
    for (size_t i = 0; sw_report_finding(report, i); i++)
        write_result(&json, sw_report_finding(report, i));
    swi_json_close(&json, ']');
    swi_json_close(&json, '}');
    swi_json_close(&json, ']');
    swi_json_close(&json, '}');
    swi_text_add(&text, "\n");
    return swi_text_finish(&text);
}
