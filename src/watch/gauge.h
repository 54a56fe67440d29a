/* Memory over time, in fixed room: when the samples run out, each pair becomes one. */
#ifndef SWI_WATCH_GAUGE_H
#define SWI_WATCH_GAUGE_H

#include <stddef.h>
#include <stdint.h>

enum {
    SWI_GAUGE_SAMPLES = 256
};

typedef struct swi_gauge {
    double start, seconds_per_sample;
    int64_t level;
    size_t count;
    int64_t samples[SWI_GAUGE_SAMPLES]; /* the highest level in each interval */
} swi_gauge;

void swi_gauge_start(swi_gauge *gauge);

/* Records that the level changes now. A change of 0 just brings the samples up to date. */
void swi_gauge_change(swi_gauge *gauge, int64_t change);

#endif
