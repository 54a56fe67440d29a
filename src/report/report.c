/* Collecting findings. */
#include "report/report.h"

#include <string.h>

#include "base/memory.h"
#include "base/struct_size.h"

enum {
    MOST_LINES_NAMED = 4
};

/* The findings whose site is a line, and the errors that name it or once did. */
typedef struct line_findings {
    char *key;
    swi_errors errors;
} line_findings;

sw_report *sw_report_new(void) {
    return swi_allocate_zeroed(1, sizeof(sw_report));
}

void sw_report_release(sw_report *report) {
    if (!report)
        return;
    for (size_t i = 0; i < report->row_count; i++) {
        swi_place_free(&report->rows[i].place);
        swi_step_release(report->rows[i].step);
    }
    for (size_t severity = 0; severity < SWI_COUNT(report->findings); severity++) {
        for (size_t i = 0; i < report->findings[severity].count; i++)
            sw_error_release(report->findings[severity].items[i]);
        swi_free(report->findings[severity].items);
    }
    for (size_t i = 0; i < report->findings_by_line.count; i++) {
        line_findings *line = report->findings_by_line.pairs[i].value;
        swi_free(line->key);
        swi_free(line->errors.items);
        swi_free(line);
    }
    swi_hash_map_free(&report->findings_by_line);
    swi_ledger_free(&report->ledger);
    swi_sources_free(&report->sources);
    swi_remarks_free(&report->failures);
    swi_remarks_free(&report->unwatched);
    sw_storage_release(report->storage);
    swi_free(report->rows);
    swi_memory_use_free(&report->memory);
    swi_free(report);
}

void sw_report_ignore(sw_report *report, sw_kind kind) {
    if (report && sw_kind_name(kind))
        report->ignored |= (uint64_t)1 << kind;
}

void sw_report_note_eager(sw_report *report) {
    if (report)
        report->ran_eagerly = true;
}

void sw_report_add_known(sw_report *report, int64_t count) {
    if (report && count > 0)
        report->known_count = swi_add_saturating(report->known_count, count);
}

static bool append(swi_errors *list, sw_error *error) {
    sw_error **items = swi_grow(list->items, &list->capacity, list->count + 1, sizeof *items);
    if (!items)
        return false;
    list->items = items;
    items[list->count++] = error;
    return true;
}

/* Returns NULL if the place is unknown, or if memory ran out. */
static char *key_of(sw_report *report, const sw_place *place) {
    if (!*swi_or_empty(place->file) && place->line <= 0)
        return NULL;
    swi_text key = {0};
    swi_text_fill(&key, "{0} ", &place->line);
    swi_text_add(&key, swi_or_empty(place->file));
    report->failed |= key.failed;
    return swi_text_finish(&key);
}

static swi_errors filed_under(sw_report *report, const sw_place *place) {
    char *key = key_of(report, place);
    const line_findings *line = key ? swi_hash_map_get(&report->findings_by_line, key) : NULL;
    swi_free(key);
    return line ? line->errors : (swi_errors){0};
}

static void file_under(sw_report *report, const sw_place *place, sw_error *error) {
    char *key = key_of(report, place);
    if (!key)
        return;
    line_findings *fresh = swi_allocate_zeroed(1, sizeof *fresh);
    line_findings *line = fresh ? swi_hash_map_add(&report->findings_by_line, key, fresh) : NULL;
    if (line && line == fresh) {
        line->key = key;
    } else {
        swi_free(fresh);
        swi_free(key);
    }
    report->failed |= !line || !append(&line->errors, error);
}

void sw_report_add_error(sw_report *report, const sw_error *error) {
    if (!report || !error)
        return;
    if (report->ignored >> error->finding.kind & 1) {
        sw_report_add_ignored(report, 1);
        return;
    }
    const sw_finding *finding = &error->finding;
    sw_error *held = sw_error_retain(error);
    if (!append(&report->findings[finding->severity], held)) {
        report->failed = true;
        sw_error_release(held);
        return;
    }
    file_under(report, sw_finding_site(finding), held);
    if (finding->severity != SW_SEVERITY_ERROR)
        return;
    file_under(report, sw_finding_cause(finding), held);
    for (size_t i = 0; i < finding->related_count; i++)
        file_under(report, &finding->related[i].place.view, held);
}

static bool is_same_line(const sw_place *ours, const sw_place *given) {
    return ours->line == given->line && strcmp(ours->file, swi_or_empty(given->file)) == 0;
}

static bool has_cause(const sw_finding_record *record) {
    return *swi_or_empty(record->since);
}

static bool are_known_to_differ(const char *ours, const char *given) {
    return *ours && *swi_or_empty(given) && strcmp(ours, given) != 0;
}

/* Each test builds its own inputs, so two that fail on one line may do so for different reasons. */
static bool is_same_fault(const sw_finding *finding, const sw_finding_record *record) {
    const sw_place *blamed = has_cause(record) ? &record->cause : &record->site;
    return finding->kind == record->kind && finding->severity == record->severity &&
           *finding->site.view.file && is_same_line(&finding->site.view, &record->site) &&
           !are_known_to_differ(swi_text_string(&finding->fingerprint), record->fingerprint) &&
           (!are_known_to_differ(swi_string_set_at(&finding->tests, 0), record->test) ||
            is_same_line(sw_finding_cause(finding), blamed));
}

/* Finds the same finding on the same line. One that a caller also holds may not be changed. */
static sw_finding *find_duplicate(sw_report *report, const sw_finding_record *record) {
    swi_errors near = filed_under(report, &record->site);
    for (size_t i = 0; i < near.count; i++) {
        sw_finding *finding = &near.items[i]->finding;
        if (near.items[i]->count == 1 && is_same_fault(finding, record))
            return finding;
    }
    return NULL;
}

static bool names_line(const sw_finding *finding, const sw_place *place) {
    return place->file && place->line > 0 &&
           swi_finding_names_line(finding, finding->related_count, place);
}

static sw_error *find_error_naming(sw_report *report, const sw_place *place) {
    swi_errors near = filed_under(report, place);
    for (size_t i = 0; i < near.count; i++) {
        const sw_finding *finding = &near.items[i]->finding;
        if (finding->severity == SW_SEVERITY_ERROR && names_line(finding, place))
            return near.items[i];
    }
    return NULL;
}

/* A warning that shares a line with an error is an earlier symptom of the same fault. Returns that
 * error, or NULL. */
static sw_error *find_later_symptom(sw_report *report, const sw_finding_record *record) {
    if (record->severity == SW_SEVERITY_ERROR)
        return NULL;
    sw_error *error = find_error_naming(report, &record->site);
    return error ? error : find_error_naming(report, &record->cause);
}

/* Whether a line of source asks for findings of `kind` to be ignored. */
static bool line_silences(const char *line, sw_kind kind) {
    static const char mark[] = "stridewise: ignore";
    const char *found = strstr(line, mark);
    if (!found)
        return false;
    found += sizeof mark - 1;
    const char *named = strstr(found, sw_kind_name(kind));
    return *found != '[' || (named && named < found + strcspn(found, "]"));
}

void swi_report_copy_place(sw_report *report, swi_place *place, const sw_place *original) {
    if (!original->source)
        swi_source_line(&report->sources, &place->source, original->file, original->line);
    swi_place_copy(place, original);
}

static int count_lines(const sw_finding *finding) {
    int count = is_same_line(sw_finding_site(finding), sw_finding_cause(finding)) ? 1 : 2;
    for (size_t i = 0; i < finding->related_count; i++)
        if (!swi_finding_names_line(finding, i, &finding->related[i].place.view))
            count++;
    return count;
}

static bool has_room_for(const sw_finding *finding, const sw_place *place) {
    return finding->related_count < SWI_MAX_RELATED &&
           (names_line(finding, place) || count_lines(finding) < MOST_LINES_NAMED);
}

static swi_related *add_related(sw_report *report, sw_finding *finding, const sw_place *place,
                                const char *text) {
    swi_related *related = &finding->related[finding->related_count++];
    *related = (swi_related){0};
    swi_report_copy_place(report, &related->place, place);
    swi_text_add(&related->text, swi_or_empty(text));
    related->view = (sw_related){related->place.view, swi_text_string(&related->text)};
    return related;
}

/* The line that the warning blames may be the one to fix, so the error names it, if need be in
 * place of its last related ones. */
static void absorb_warning(sw_report *report, sw_error *later, const sw_finding_record *warning) {
    sw_finding *error = &later->finding;
    const sw_place *blamed = has_cause(warning) ? &warning->cause : &warning->site;
    if (warning->severity != SW_SEVERITY_WARNING || blamed->line <= 0 || names_line(error, blamed))
        return;
    while (!has_room_for(error, blamed)) {
        swi_related *last = &error->related[--error->related_count];
        swi_place_free(&last->place);
        swi_text_free(&last->text);
    }
    const swi_related *added =
        add_related(report, error, blamed, has_cause(warning) ? warning->since : warning->message);
    report->failed |= added->text.failed || swi_place_failed(&added->place);
    file_under(report, blamed, later);
}

static void add_names(sw_report *report, swi_string_set *set, const char *first,
                      sw_strings others) {
    report->failed |= !swi_string_set_add(set, first);
    for (size_t i = 0; others.values && i < others.count; i++)
        report->failed |= !swi_string_set_add(set, others.values[i]);
}

static void add_tests_and_processes(sw_report *report, sw_finding *finding,
                                    const sw_finding_record *record) {
    add_names(report, &finding->tests, record->test, record->other_tests);
    add_names(report, &finding->processes, record->process, record->other_processes);
}

/* Gives a place its source in `line`, if it has none. */
static void look_up_source(sw_report *report, sw_place *place, swi_text *line) {
    if (place->source)
        return;
    swi_source_line(&report->sources, line, place->file, place->line);
    place->source = swi_text_string(line);
    report->failed |= line->failed;
}

static void copy_flow(sw_report *report, swi_flows *flows, const sw_flow *flow) {
    if (!swi_flow_has_shapes(flow) || !swi_flows_begin(flows, flow))
        return;
    for (size_t i = 0; i < flow->step_count; i++) {
        sw_flow_step step = flow->steps[i];
        swi_text line = {0}, layer_line = {0};
        look_up_source(report, &step.place, &line);
        look_up_source(report, &step.layer, &layer_line);
        swi_flows_add_step(flows, &step);
        swi_text_free(&line);
        swi_text_free(&layer_line);
    }
}

static void copy_record(sw_report *report, sw_finding *finding, const sw_finding_record *record) {
    swi_text_add(&finding->message, swi_or_empty(record->message));
    swi_text_add(&finding->because, swi_or_empty(record->because));
    swi_text_add(&finding->since, swi_or_empty(record->since));
    swi_text_add(&finding->operands, swi_or_empty(record->operands));
    swi_text_add(&finding->fingerprint, swi_or_empty(record->fingerprint));
    add_tests_and_processes(report, finding, record);
    swi_report_copy_place(report, &finding->site, &record->site);
    swi_report_copy_place(report, &finding->cause, &record->cause);
    for (size_t i = 0; record->related && i < record->related_count; i++)
        if (has_room_for(finding, &record->related[i].place))
            add_related(report, finding, &record->related[i].place, record->related[i].text);
    for (size_t i = 0; record->fixes && i < record->fix_count && i < SWI_MAX_FIXES; i++) {
        swi_fix *fix = &finding->fixes[finding->fix_count++];
        fix->view = record->fixes[i];
        swi_text_add(&fix->code, swi_or_empty(fix->view.code));
        swi_text_add(&fix->effect, swi_or_empty(fix->view.effect));
    }
    if (record->layout) {
        swi_text_add(&finding->history, swi_or_empty(record->history));
        swi_layout_copy(&finding->layout, record->layout);
        finding->hides_strides = record->hides_strides;
    }
    for (size_t i = 0; record->flows && i < record->flow_count; i++)
        copy_flow(report, &finding->flows, &record->flows[i]);
}

void sw_report_add_finding(sw_report *report, const sw_finding_record *record) {
    sw_finding_record whole = {.struct_size = sizeof whole};
    if (!report || !record || !SWI_COPY_STRUCT(&whole, record))
        return;
    record = &whole;
    if (!sw_kind_name(record->kind) || !sw_severity_name(record->severity))
        return;
    sw_error *later = find_later_symptom(report, record);
    if (later) {
        if (later->count == 1)
            absorb_warning(report, later, record);
        return;
    }
    sw_finding *duplicate = find_duplicate(report, record);
    if (duplicate) {
        duplicate->repeats = swi_add_count(duplicate->repeats, record->count);
        add_tests_and_processes(report, duplicate, record);
        return;
    }
    sw_error draft = {.count = 1,
                      .finding = {.kind = record->kind,
                                  .severity = record->severity,
                                  .repeats = swi_max(record->count, 1) - 1}};
    copy_record(report, &draft.finding, record);
    bool silenced = line_silences(draft.finding.site.view.source, record->kind) ||
                    line_silences(draft.finding.cause.view.source, record->kind);
    sw_error *error = swi_error_finish(&draft);
    report->failed |= error == &swi_out_of_memory_error;
    if (silenced)
        sw_report_add_ignored(report, 1);
    else
        sw_report_add_error(report, error);
    sw_error_release(error);
}

void swi_report_add_copy(sw_report *report, const sw_finding *finding, int64_t count) {
    sw_fix fixes[SWI_MAX_FIXES];
    for (size_t i = 0; i < finding->fix_count; i++)
        fixes[i] = finding->fixes[i].view;
    sw_related related[SWI_MAX_RELATED];
    for (size_t i = 0; i < finding->related_count; i++) {
        related[i] = finding->related[i].view;
        related[i].place.source = NULL;
    }
    sw_finding_record record = {.struct_size = sizeof record,
                                .kind = finding->kind,
                                .severity = finding->severity,
                                .message = sw_finding_message(finding),
                                .because = sw_finding_because(finding),
                                .since = sw_finding_since(finding),
                                .site = *sw_finding_site(finding),
                                .cause = *sw_finding_cause(finding),
                                .fixes = fixes,
                                .fix_count = finding->fix_count,
                                .count = count,
                                .history = swi_text_string(&finding->history),
                                .layout = &finding->layout,
                                .related = related,
                                .related_count = finding->related_count,
                                .flows = finding->flows.values,
                                .flow_count = finding->flows.count,
                                .hides_strides = finding->hides_strides};
    record.site.source = record.cause.source = NULL;
    sw_report_add_finding(report, &record);
}

const sw_finding *sw_report_finding(const sw_report *report, size_t index) {
    for (size_t severity = 0; report && severity < SWI_COUNT(report->findings); severity++) {
        const swi_errors *list = &report->findings[severity];
        if (index < list->count)
            return &list->items[index]->finding;
        index -= list->count;
    }
    return NULL;
}
