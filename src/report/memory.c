/* Collecting the memory that tensors took, and writing it as JSON. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/struct_size.h"
#include "report/report.h"

typedef struct swi_line_texts {
    swi_place place;
    swi_text device;
} line_texts;

const char *sw_memory_kind_name(sw_memory_kind kind) {
    static const char *const names[SWI_MEMORY_KINDS] = {[SW_MEMORY_OTHER] = "other",
                                                        [SW_MEMORY_PARAMETERS] = "parameters",
                                                        [SW_MEMORY_GRADIENTS] = "gradients",
                                                        [SW_MEMORY_OPTIMIZER_STATE] =
                                                            "optimizer_state",
                                                        [SW_MEMORY_ACTIVATIONS] = "activations",
                                                        [SW_MEMORY_BUFFERS] = "buffers"};
    return (size_t)kind < SWI_COUNT(names) ? names[kind] : NULL;
}

int swi_compare_makers(const sw_memory_line *a, const sw_memory_line *b) {
    int order = strcmp(a->site.file, b->site.file);
    order = order ? order : swi_compare(a->site.line, b->site.line);
    order = order ? order : strcmp(a->site.op, b->site.op);
    order = order ? order : swi_compare(a->kind, b->kind);
    return order ? order : strcmp(a->device, b->device);
}

static int by_name(const void *first, const void *second) {
    const sw_memory_line *a = first, *b = second;
    int order = swi_compare_makers(a, b);
    return order ? order : strcmp(a->site.module, b->site.module);
}

static int by_most_bytes(const void *first, const void *second) {
    const sw_memory_line *a = first, *b = second;
    int order = swi_compare(b->nbytes, a->nbytes);
    return order ? order : by_name(a, b);
}

/* Makes one of the lines that differ only in their counts, and returns how many are left. */
static size_t merge_lines(sw_memory_line *lines, size_t count) {
    qsort(lines, count, sizeof *lines, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || by_name(&lines[kept - 1], &lines[i]) != 0) {
            lines[kept++] = lines[i];
            continue;
        }
        lines[kept - 1].nbytes = swi_add_count(lines[kept - 1].nbytes, lines[i].nbytes);
        lines[kept - 1].tensors = swi_add_count(lines[kept - 1].tensors, lines[i].tensors);
    }
    qsort(lines, kept, sizeof *lines, by_most_bytes);
    return kept;
}

static void copy_lines(sw_report *report, swi_process_memory *own, const sw_memory_record *record) {
    size_t count = record->lines ? record->line_count : 0;
    own->lines = swi_allocate_zeroed(count, sizeof *own->lines);
    own->texts = swi_allocate_zeroed(count, sizeof *own->texts);
    if (!own->lines || !own->texts) {
        report->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        sw_memory_line line = record->lines[i];
        line_texts *texts = &own->texts[own->text_count++];
        swi_report_copy_place(report, &texts->place, &line.site);
        swi_text_add(&texts->device, line.device ? line.device : "cpu");
        report->failed |= swi_place_failed(&texts->place) || texts->device.failed;
        sw_memory_kind kind = sw_memory_kind_name(line.kind) ? line.kind : SW_MEMORY_OTHER;
        own->lines[i] = (sw_memory_line){.site = texts->place.view,
                                         .kind = kind,
                                         .device = swi_text_string(&texts->device),
                                         .nbytes = swi_max(line.nbytes, 0),
                                         .tensors = swi_max(line.tensors, 0)};
        own->by_kind[kind] = swi_add_count(own->by_kind[kind], line.nbytes);
    }
    own->view.lines = own->lines;
    own->view.line_count = merge_lines(own->lines, count);
}

static void copy_samples(sw_report *report, swi_process_memory *own, sw_dims samples) {
    size_t count = samples.values ? samples.count : 0;
    own->samples = swi_allocate_zeroed(count, sizeof *own->samples);
    if (!own->samples) {
        report->failed = true;
        return;
    }
    for (size_t k = 0; k < count; k++) {
        own->samples[k] = swi_max(samples.values[k], 0);
        own->peak = swi_max(own->peak, own->samples[k]);
    }
    own->view.samples = sw_dims_of(own->samples, count);
}

void sw_report_add_memory(sw_report *report, const sw_memory_record *record) {
    sw_memory_record whole = {.struct_size = sizeof whole};
    if (!report || !record || !SWI_COPY_STRUCT(&whole, record))
        return;
    swi_process_memory *curves = swi_grow(report->memory.curves, &report->memory.curve_capacity,
                                          report->memory.curve_count + 1, sizeof *curves);
    report->failed |= !curves;
    if (!curves)
        return;
    report->memory.curves = curves;
    swi_process_memory *own = &curves[report->memory.curve_count++];
    *own = (swi_process_memory){.process = swi_duplicate(swi_or_empty(whole.process))};
    report->failed |= !own->process;
    double interval = swi_seconds_or_zero(whole.seconds_per_sample);
    own->view = (sw_memory_record){
        .struct_size = sizeof own->view,
        .process = swi_or_empty(own->process),
        .seconds_per_sample = interval > 0 ? interval : 1,
        .operation_seconds =
            whole.is_asynchronous ? 0 : swi_seconds_or_zero(whole.operation_seconds),
        .is_asynchronous = whole.is_asynchronous != 0};
    copy_samples(report, own, whole.samples);
    copy_lines(report, own, &whole);
}

const sw_memory_record *sw_report_memory(const sw_report *report, size_t index) {
    return report && index < report->memory.curve_count ? &report->memory.curves[index].view : NULL;
}

const swi_process_memory *swi_memory_fullest(const sw_report *report) {
    const swi_process_memory *fullest = NULL;
    for (size_t i = 0; report && i < report->memory.curve_count; i++)
        if (!fullest || report->memory.curves[i].peak > fullest->peak)
            fullest = &report->memory.curves[i];
    return fullest;
}

int64_t sw_report_peak_bytes(const sw_report *report) {
    const swi_process_memory *fullest = swi_memory_fullest(report);
    return fullest ? fullest->peak : 0;
}

double sw_report_operation_seconds(const sw_report *report) {
    double seconds = 0;
    const sw_memory_record *process;
    for (size_t i = 0; (process = sw_report_memory(report, i)); i++) {
        if (process->is_asynchronous)
            return 0;
        seconds += process->operation_seconds;
    }
    return seconds;
}

void swi_memory_use_free(swi_memory_use *use) {
    for (size_t i = 0; i < use->curve_count; i++) {
        swi_process_memory *own = &use->curves[i];
        for (size_t k = 0; k < own->text_count; k++) {
            swi_place_free(&own->texts[k].place);
            swi_text_free(&own->texts[k].device);
        }
        swi_free(own->texts);
        swi_free(own->lines);
        swi_free(own->process);
        swi_free(own->samples);
    }
    swi_free(use->curves);
}

static void write_line_json(swi_json *json, const sw_memory_line *line) {
    json->needs_newline = true;
    swi_json_open(json, NULL, '{');
    swi_render_place_json(json, "site", &line->site);
    swi_json_string(json, "kind", sw_memory_kind_name(line->kind));
    swi_json_string(json, "device", line->device);
    swi_json_int(json, "bytes", line->nbytes);
    swi_json_int(json, "tensors", line->tensors);
    swi_json_close(json, '}');
}

static void write_process_json(swi_json *json, const swi_process_memory *process) {
    const sw_memory_record *record = &process->view;
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "process", record->process);
    swi_json_real(json, "seconds_per_sample", record->seconds_per_sample);
    swi_json_ints(json, "samples", record->samples);
    if (record->is_asynchronous)
        swi_json_bool(json, "asynchronous", true);
    else
        swi_json_real(json, "operation_seconds", record->operation_seconds);
    swi_json_open(json, "by_kind", '{');
    for (sw_memory_kind kind = 0; sw_memory_kind_name(kind); kind++)
        swi_json_int(json, sw_memory_kind_name(kind), process->by_kind[kind]);
    swi_json_close(json, '}');
    swi_json_open(json, "by_line", '[');
    for (size_t i = 0; i < record->line_count; i++)
        write_line_json(json, &record->lines[i]);
    swi_json_close(json, ']');
    swi_json_close(json, '}');
}

void swi_memory_json(swi_json *json, const sw_report *report) {
    swi_json_int(json, "peak_bytes", sw_report_peak_bytes(report));
    swi_json_open_lines(json, "memory");
    for (size_t i = 0; i < report->memory.curve_count; i++)
        write_process_json(json, &report->memory.curves[i]);
    swi_json_close(json, ']');
}
