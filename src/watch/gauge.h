/* A watch's measure of memory: its level over time, and the storages that were alive at its peak.
 * Everything here needs the watch's lock. */
#ifndef SWI_WATCH_GAUGE_H
#define SWI_WATCH_GAUGE_H

#include "watch/notes.h"

enum {
    SWI_GAUGE_SAMPLES = 256
};

/* This is the level over time. When the samples run out, each pair becomes one. */
typedef struct swi_curve {
    int64_t start; /* in nanoseconds */
    double seconds_per_sample;
    int64_t level;
    size_t count;
    int64_t samples[SWI_GAUGE_SAMPLES]; /* Each is the highest level in its interval. */
    int64_t sample_before_change;       /* The last sample was this before the latest change. */
} swi_curve;

typedef struct swi_gauge {
    swi_curve curve;
    int64_t first_serial; /* Storages with lower numbers are not counted. */
    int64_t peak, peak_serial;
    int64_t latest_serial; /* This storage's rise was the latest change, unless it is 0. */
    swi_holding *departed; /* These were alive at the peak, and have died since. */
    size_t departed_count, departed_capacity;
    bool is_closed;
    bool failed; /* Memory ran out, so `departed` is not whole. */
} swi_gauge;

void swi_gauge_open(swi_gauge *gauge, int64_t first_serial);

/* A storage has been born, or is about to die. The next storage will be numbered `next_serial`. */
void swi_gauge_rise(swi_gauge *gauge, const swi_holding *held);
void swi_gauge_fall(swi_gauge *gauge, const swi_holding *held, int64_t next_serial);

/* Counts a storage as if it had been there from the start. Returns false, and does nothing, unless
 * its rise was the latest change. */
bool swi_gauge_backdate(swi_gauge *gauge, const swi_holding *held);

/* Keeps what it needs of the living storages, since it will not be told of their deaths. */
void swi_gauge_close(swi_gauge *gauge);
void swi_gauge_free(swi_gauge *gauge);

/* Adds the record to a report, with the gauge's samples and lines. */
void swi_gauge_report(const swi_gauge *gauge, sw_memory_record record, sw_report *report);

#endif
