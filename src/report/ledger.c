/* The ledger of copies. It is sorted when it is read, so that adding takes constant time. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/struct_size.h"
#include "report/report.h"

/* The copies of one reason on one line of source. `view` points into the other fields. */
typedef struct swi_ledger_line {
    char *key;
    size_t number; /* in the order of adding */
    swi_place site, cause;
    swi_text reason, since, fix_code, fix_effect;
    sw_copy_record view;
} ledger_line;

/* The lengths keep the strings apart. Returns NULL if memory ran out. */
static char *key_of(const sw_copy_record *record) {
    const char *file = swi_or_empty(record->site.file), *code = swi_or_empty(record->site.code);
    swi_text key = {0};
    swi_text_fill(&key, "{0} {1} {2} ",
                  SWI_FACTS(record->site.line, (int64_t)strlen(file), (int64_t)strlen(code)));
    swi_text_add(&key, file);
    swi_text_add(&key, code);
    swi_text_add(&key, swi_or_empty(record->reason));
    return swi_text_finish(&key);
}

/* The line takes the key, unless memory ran out and the result is NULL. */
static ledger_line *new_line(sw_report *report, char *key, const sw_copy_record *record) {
    swi_ledger *ledger = &report->ledger;
    ledger_line **lines =
        swi_grow(ledger->lines, &ledger->capacity, ledger->count + 1, sizeof *lines);
    if (!lines)
        return NULL;
    ledger->lines = lines;
    ledger_line *line = swi_allocate(sizeof *line);
    if (!line || !swi_hash_map_add(&ledger->by_key, key, line)) {
        swi_free(line);
        return NULL;
    }
    *line = (ledger_line){.key = key, .number = ledger->count};
    lines[ledger->count++] = line;
    swi_report_copy_place(report, &line->site, &record->site);
    swi_text_add(&line->reason, swi_or_empty(record->reason));
    line->view =
        (sw_copy_record){.struct_size = sizeof line->view,
                         .site = line->site.view,
                         .reason = swi_text_string(&line->reason),
                         .is_hidden = record->is_hidden,
                         .has_other_modules = record->has_other_modules,
                         .cause = {.op = "", .code = "", .file = "", .module = "", .source = ""},
                         .since = "",
                         .fix = {.code = "", .effect = ""}};
    report->failed |= line->reason.failed || swi_place_failed(&line->site);
    return line;
}

/* Finds or makes the record's line. Returns NULL if memory ran out. */
static ledger_line *line_of(sw_report *report, const sw_copy_record *record) {
    char *key = key_of(record);
    ledger_line *line = key ? swi_hash_map_get(&report->ledger.by_key, key) : NULL;
    if (key && !line && (line = new_line(report, key, record)))
        return line;
    swi_free(key);
    return line;
}

/* When several modules copy on one line, the line names the first "and others". */
static void note_other_module(sw_report *report, ledger_line *line, const char *module) {
    const char *known = line->view.site.module;
    if (!*known || strcmp(known, swi_or_empty(module)) == 0 || line->view.has_other_modules)
        return;
    line->view.has_other_modules = true;
    swi_text_add(&line->site.module, " and others");
    line->view.site.module = swi_text_string(&line->site.module);
    report->failed |= line->site.module.failed;
}

static void set_cause(sw_report *report, ledger_line *line, const sw_copy_record *record) {
    swi_place_free(&line->cause);
    swi_text_free(&line->since);
    swi_report_copy_place(report, &line->cause, &record->cause);
    swi_text_add(&line->since, record->since);
    line->view.cause = line->cause.view;
    line->view.since = swi_text_string(&line->since);
    report->failed |= line->since.failed || swi_place_failed(&line->cause);
}

static void set_fix(sw_report *report, ledger_line *line, sw_fix fix) {
    swi_text_add(&line->fix_code, fix.code);
    swi_text_add(&line->fix_effect, swi_or_empty(fix.effect));
    line->view.fix = fix;
    line->view.fix.code = swi_text_string(&line->fix_code);
    line->view.fix.effect = swi_text_string(&line->fix_effect);
    report->failed |= line->fix_code.failed || line->fix_effect.failed;
}

/* A line has the first fix that it is given, with the cause that goes with that, or else the first
 * cause. */
static void add_advice(sw_report *report, ledger_line *line, const sw_copy_record *record) {
    int64_t avoidable = record->fix.code ? swi_min(record->avoidable_bytes, record->nbytes) : 0;
    bool is_first_fix = avoidable > 0 && line->view.avoidable_bytes == 0;
    if (*swi_or_empty(record->since) && (is_first_fix || !*line->view.since))
        set_cause(report, line, record);
    if (is_first_fix)
        set_fix(report, line, record->fix);
    line->view.avoidable_bytes = swi_add_count(line->view.avoidable_bytes, avoidable);
}

static void add_time(sw_copy_record *sum, const sw_copy_record *record) {
    int64_t timed = swi_min(record->timed_calls, record->calls);
    if (timed <= 0)
        return;
    sum->seconds += swi_seconds_or_zero(record->seconds);
    sum->timed_calls = swi_add_count(sum->timed_calls, timed);
    sum->equivalent_calls =
        swi_add_count(sum->equivalent_calls, swi_min(record->equivalent_calls, timed));
}

void sw_report_add_copies(sw_report *report, const sw_copy_record *record) {
    sw_copy_record whole = {.struct_size = sizeof whole};
    if (!report || !record || !SWI_COPY_STRUCT(&whole, record))
        return;
    ledger_line *line = line_of(report, &whole);
    report->failed |= !line;
    if (!line)
        return;
    note_other_module(report, line, whole.site.module);
    line->view.calls = swi_add_count(line->view.calls, whole.calls);
    line->view.nbytes = swi_add_count(line->view.nbytes, whole.nbytes);
    add_time(&line->view, &whole);
    add_advice(report, line, &whole);
    report->ledger.is_sorted = false;
}

static int by_most_bytes(const void *first, const void *second) {
    const ledger_line *a = *(ledger_line *const *)first, *b = *(ledger_line *const *)second;
    if (a->view.nbytes != b->view.nbytes)
        return a->view.nbytes > b->view.nbytes ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

/* Several threads may read one report at once. */
static void sort(swi_ledger *ledger) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    if (!ledger->is_sorted)
        qsort(ledger->lines, ledger->count, sizeof *ledger->lines, by_most_bytes);
    ledger->is_sorted = true;
    pthread_mutex_unlock(&mutex);
}

const sw_copy_record *sw_report_copies(const sw_report *report, size_t index) {
    if (!report || index >= report->ledger.count)
        return NULL;
    sort((swi_ledger *)&report->ledger);
    return &report->ledger.lines[index]->view;
}

void swi_ledger_free(swi_ledger *ledger) {
    for (size_t i = 0; i < ledger->count; i++) {
        ledger_line *line = ledger->lines[i];
        swi_place_free(&line->site);
        swi_place_free(&line->cause);
        swi_text_free(&line->reason);
        swi_text_free(&line->since);
        swi_text_free(&line->fix_code);
        swi_text_free(&line->fix_effect);
        swi_free(line->key);
        swi_free(line);
    }
    swi_free(ledger->lines);
    swi_hash_map_free(&ledger->by_key);
}
