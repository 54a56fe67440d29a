/* To list the living storages at each new peak would take quadratic time, so the list is implicit.
 *
 * Storages are numbered in order of birth, and the gauge notes the first number after the peak.
 * Those that were alive at the peak are then the living ones with lower numbers, and the ones with
 * lower numbers that have died since, which are kept as they go. A new peak empties that list. The
 * level only peaks just before a death, so that is the one place to look for a new peak. A birth or
 * a death thus takes constant time, amortised, and a storage may learn its kind after the peak. */
#include "watch/gauge.h"

#include "base/clock.h"
#include "base/memory.h"
#include "report/report.h"
#include "watch/holders.h"

static void halve(swi_curve *curve) {
    for (size_t i = 0; i < SWI_GAUGE_SAMPLES / 2; i++)
        curve->samples[i] = swi_max(curve->samples[2 * i], curve->samples[2 * i + 1]);
    curve->count = SWI_GAUGE_SAMPLES / 2;
    curve->seconds_per_sample *= 2;
}

/* Records that the level changes now. A change of 0 just brings the samples up to date. */
static void change_level(swi_curve *curve, int64_t change) {
    double elapsed = (double)(swi_nanoseconds() - curve->start) * (1.0 / SWI_SECOND);
    while (elapsed >= curve->seconds_per_sample * (double)curve->count) {
        if (curve->count == SWI_GAUGE_SAMPLES)
            halve(curve);
        curve->samples[curve->count++] = curve->level;
    }
    int64_t *sample = &curve->samples[curve->count - 1];
    curve->level = swi_add_saturating(curve->level, change);
    curve->sample_before_change = *sample;
    *sample = swi_max(*sample, curve->level);
}

void swi_gauge_open(swi_gauge *gauge, int64_t first_serial) {
    *gauge =
        (swi_gauge){.curve = {.start = swi_nanoseconds(), .seconds_per_sample = 1e-4, .count = 1},
                    .first_serial = first_serial,
                    .peak_serial = first_serial};
}

static bool counts(const swi_gauge *gauge, const swi_holding *held) {
    return held->serial >= gauge->first_serial && held->nbytes > 0;
}

static bool is_at_peak(const swi_gauge *gauge) {
    return gauge->curve.level > gauge->peak;
}

/* The storage is alive now. */
static bool was_alive_at_peak(const swi_gauge *gauge, const swi_holding *held) {
    return counts(gauge, held) && (is_at_peak(gauge) || held->sized_at < gauge->peak_serial);
}

static void forget_departed(swi_gauge *gauge) {
    while (gauge->departed_count > 0)
        swi_step_release(gauge->departed[--gauge->departed_count].maker);
}

static void keep_if_at_peak(void *context, const swi_holding *held) {
    swi_gauge *gauge = context;
    if (!was_alive_at_peak(gauge, held))
        return;
    swi_holding *departed = swi_grow(gauge->departed, &gauge->departed_capacity,
                                     gauge->departed_count + 1, sizeof *departed);
    gauge->failed |= !departed;
    if (!departed)
        return;
    gauge->departed = departed;
    departed[gauge->departed_count++] = *held;
    swi_step_retain(held->maker);
}

static void look_for_peak(swi_gauge *gauge, int64_t next_serial) {
    if (!is_at_peak(gauge))
        return;
    gauge->peak = gauge->curve.level;
    gauge->peak_serial = next_serial;
    forget_departed(gauge);
}

void swi_gauge_rise(swi_gauge *gauge, const swi_holding *held) {
    if (!counts(gauge, held))
        return;
    change_level(&gauge->curve, held->nbytes);
    gauge->latest_serial = held->serial;
}

void swi_gauge_fall(swi_gauge *gauge, const swi_holding *held, int64_t next_serial) {
    if (!counts(gauge, held))
        return;
    look_for_peak(gauge, next_serial);
    keep_if_at_peak(gauge, held);
    change_level(&gauge->curve, -held->nbytes);
    gauge->latest_serial = 0;
}

bool swi_gauge_backdate(swi_gauge *gauge, const swi_holding *held) {
    if (gauge->latest_serial != held->serial)
        return false;
    swi_curve *curve = &gauge->curve;
    curve->samples[curve->count - 1] = curve->sample_before_change;
    for (size_t i = 0; i < curve->count; i++)
        curve->samples[i] = swi_add_saturating(curve->samples[i], held->nbytes);
    gauge->peak = swi_add_saturating(gauge->peak, held->nbytes);
    gauge->latest_serial = 0;
    return true;
}

void swi_gauge_close(swi_gauge *gauge) {
    change_level(&gauge->curve, 0);
    look_for_peak(gauge, INT64_MAX);
    swi_notes_visit(keep_if_at_peak, gauge);
    gauge->is_closed = true;
}

void swi_gauge_free(swi_gauge *gauge) {
    forget_departed(gauge);
    swi_free(gauge->departed);
}

typedef struct census {
    const swi_gauge *gauge;
    swi_holders holders;
} census;

static void count_if_at_peak(void *context, const swi_holding *held) {
    census *self = context;
    if (was_alive_at_peak(self->gauge, held))
        swi_holders_add(&self->holders, held);
}

static swi_holders holders_at_peak(const swi_gauge *gauge) {
    census self = {.gauge = gauge};
    for (size_t i = 0; i < gauge->departed_count && !is_at_peak(gauge); i++)
        swi_holders_add(&self.holders, &gauge->departed[i]);
    if (!gauge->is_closed)
        swi_notes_visit(count_if_at_peak, &self);
    return self.holders;
}

/* A line's calls may have had any arguments, so only the operation's name is given. Where an older
 * storage was made is not known, so its line is that of its first use. */
static sw_memory_line line_of(swi_holder *holder) {
    const swi_step *maker = holder->maker;
    sw_site site = maker->site;
    site.spelling = holder->is_older ? "first use" : site.spelling;
    swi_place_name(&holder->place, &site, swi_call_form(&maker->call));
    sw_memory_line line = {.site = holder->place.view,
                           .kind = holder->kind,
                           .device = maker->device,
                           .nbytes = holder->nbytes,
                           .tensors = holder->storages};
    line.site.source = NULL;
    return line;
}

void swi_gauge_report(const swi_gauge *gauge, sw_memory_record record, sw_report *report) {
    swi_curve curve = gauge->curve;
    if (!gauge->is_closed)
        change_level(&curve, 0);
    swi_holders holders = holders_at_peak(gauge);
    sw_memory_line *lines = swi_allocate_zeroed(holders.count, sizeof *lines);
    report->failed |= gauge->failed || holders.failed || !lines;
    for (size_t i = 0; lines && i < holders.count; i++) {
        lines[i] = line_of(holders.items[i]);
        report->failed |= swi_place_failed(&holders.items[i]->place);
    }
    record.seconds_per_sample = curve.seconds_per_sample;
    record.samples = sw_dims_of(curve.samples, curve.count);
    record.lines = lines;
    record.line_count = holders.count;
    sw_report_add_memory(report, &record);
    swi_free(lines);
    swi_holders_free(&holders);
}
