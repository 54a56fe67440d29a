/* A clock for spacing things out. */
#ifndef SWI_BASE_CLOCK_H
#define SWI_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

enum {
    SWI_MILLISECOND = 1000 * 1000,
    SWI_SECOND = 1000 * SWI_MILLISECOND
};

/* The time since some fixed moment. It never goes back. */
static inline int64_t swi_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SWI_SECOND + now.tv_nsec;
}

#endif
