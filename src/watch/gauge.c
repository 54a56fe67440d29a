#include "watch/gauge.h"

#include <time.h>

#include "base/checked.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void swi_gauge_start(swi_gauge *gauge) {
    *gauge = (swi_gauge){.start = now(), .seconds_per_sample = 1e-4, .count = 1};
}

static void halve(swi_gauge *gauge) {
    for (size_t i = 0; i < SWI_GAUGE_SAMPLES / 2; i++)
        gauge->samples[i] = swi_max(gauge->samples[2 * i], gauge->samples[2 * i + 1]);
    gauge->count = SWI_GAUGE_SAMPLES / 2;
    gauge->seconds_per_sample *= 2;
}

void swi_gauge_change(swi_gauge *gauge, int64_t change) {
    double elapsed = now() - gauge->start;
    while (elapsed >= gauge->seconds_per_sample * (double)gauge->count) {
        if (gauge->count == SWI_GAUGE_SAMPLES)
            halve(gauge);
        gauge->samples[gauge->count++] = gauge->level;
    }
    gauge->level = swi_add_saturating(gauge->level, change);
    gauge->samples[gauge->count - 1] = swi_max(gauge->samples[gauge->count - 1], gauge->level);
}
