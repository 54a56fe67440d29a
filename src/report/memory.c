/* The memory that tensors took, and how a report shows it. */
#include "base/memory.h"
#include "base/escape.h"
#include "base/struct_size.h"
#include "report/report.h"

void sw_report_add_memory(sw_report *report, const sw_memory_record *record) {
    sw_memory_record whole = {.struct_size = sizeof whole};
    if (!report || !record || !SWI_COPY_STRUCT(&whole, record))
        return;
    record = &whole;
    swi_memory_curve *curves = swi_grow(report->memory.curves, &report->memory.curve_capacity,
                                        report->memory.curve_count + 1, sizeof *curves);
    report->failed |= !curves;
    if (!curves)
        return;
    report->memory.curves = curves;
    size_t count = record->samples.values ? record->samples.count : 0;
    double seconds = record->seconds_per_sample;
    swi_memory_curve curve = {.process = swi_duplicate(swi_or_empty(record->process)),
                              .seconds_per_sample = seconds > 0 && seconds < 1e9 ? seconds : 1,
                              .samples = swi_allocate_zeroed(count, sizeof(int64_t))};
    report->failed |= !curve.process || !curve.samples;
    for (; curve.samples && curve.count < count; curve.count++)
        curve.samples[curve.count] = swi_max(record->samples.values[curve.count], 0);
    curves[report->memory.curve_count++] = curve;
}

int64_t sw_report_peak_bytes(const sw_report *report) {
    int64_t peak = 0;
    for (size_t i = 0; report && i < report->memory.curve_count; i++)
        for (size_t k = 0; k < report->memory.curves[i].count; k++)
            peak = swi_max(peak, report->memory.curves[i].samples[k]);
    return peak;
}

void swi_memory_use_free(swi_memory_use *use) {
    for (size_t i = 0; i < use->curve_count; i++) {
        swi_free(use->curves[i].process);
        swi_free(use->curves[i].samples);
    }
    swi_free(use->curves);
}

static void write_curve_json(swi_json *json, const swi_memory_curve *curve) {
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "process", curve->process);
    swi_json_real(json, "seconds_per_sample", curve->seconds_per_sample);
    swi_json_ints(json, "samples", sw_dims_of(curve->samples, curve->count));
    swi_json_close(json, '}');
}

void swi_memory_json(swi_json *json, const sw_report *report) {
    swi_json_int(json, "peak_bytes", sw_report_peak_bytes(report));
    swi_json_open_lines(json, "memory");
    for (size_t i = 0; i < report->memory.curve_count; i++)
        write_curve_json(json, &report->memory.curves[i]);
    swi_json_close(json, ']');
}

/* These place the chart of memory, in pixels. */
enum {
    LEFT = 90,
    TOP = 12,
    WIDTH = 800,
    HEIGHT = 200
};

static void write_curve(swi_text *page, const swi_memory_curve *curve, size_t number,
                        double seconds, double peak) {
    static const char *const colours[] = {"#28a", "#e70", "#3a5", "#b4c", "#d44", "#888"};
    const char *colour = colours[number % SWI_COUNT(colours)];
    swi_text_printf(page, "<polyline fill=\"none\" stroke-width=\"1.5\" stroke=\"%s\" points=\"",
                    colour);
    double step = WIDTH * curve->seconds_per_sample / seconds;
    for (size_t k = 0; k < curve->count; k++) {
        double x = LEFT + step * (double)k,
               y = TOP + HEIGHT * (1 - (double)curve->samples[k] / peak);
        swi_text_printf(page, "%.1f,%.1f %.1f,%.1f ", x, y, x + step, y);
    }
    swi_text_printf(page, "\"/><text x=\"%d\" y=\"%d\" fill=\"%s\">", LEFT + WIDTH + 10,
                    TOP + 5 + 16 * (int)number, colour);
    swi_text_markup(page, curve->process);
    swi_text_add(page, "</text>\n");
}

void swi_memory_html(swi_text *page, const sw_report *report) {
    int64_t peak = sw_report_peak_bytes(report);
    double seconds = 1e-3;
    for (size_t i = 0; i < report->memory.curve_count; i++) {
        double length =
            report->memory.curves[i].seconds_per_sample * (double)report->memory.curves[i].count;
        seconds = length > seconds ? length : seconds;
    }
    swi_text_fill(page,
                  "<h2>Memory of tensors over time</h2>\n"
                  "<svg viewBox=\"0 0 1050 240\" role=\"img\" aria-label=\"Memory over time\" "
                  "font-size=\"13\" fill=\"currentColor\">\n"
                  "<path d=\"M{0} {1}v{2}h{3}\" fill=\"none\" stroke=\"#888\"/>\n"
                  "<g text-anchor=\"end\"><text x=\"82\" y=\"17\">{4:bytes}</text>"
                  "<text x=\"82\" y=\"216\">0</text>",
                  SWI_FACTS(LEFT, TOP, HEIGHT, WIDTH, peak));
    swi_text_printf(page, "<text x=\"%d\" y=\"232\">%.3g s</text></g>\n", LEFT + WIDTH, seconds);
    for (size_t i = 0; i < report->memory.curve_count; i++)
        write_curve(page, &report->memory.curves[i], i, seconds, (double)swi_max(peak, 1));
    swi_text_add(page, "</svg>\n");
}
