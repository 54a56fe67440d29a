/* The thread pool. */
#ifndef SWI_BASE_POOL_H
#define SWI_BASE_POOL_H

#include <stdint.h>

typedef void swi_task(void *context, int64_t begin, int64_t end);

/* Calls `task` on ranges that together cover [0, count) once, and returns when all are done. Each
 * range but the last holds at least `grain` items. It cannot fail: without threads, and inside
 * another task, the caller does all the work. Workers compute in the caller's floating-point mode.
 *
 * In a loop that can be abandoned (base/interrupt.h), ranges are kept short and may be skipped. For
 * that, `grain` items must take little time, unless `grain` is 1. */
void swi_parallel_for(int64_t count, int64_t grain, swi_task *task, void *context);

#endif
