/* The CPUs that the pool's threads may run on.
 *
 * They are those of the calling thread, unless an OpenMP runtime has bound that to one of its
 * places, as PyTorch's does on import under OMP_PROC_BIND. Then they are those of all its places,
 * which lie within whatever taskset or a scheduler gave the process. */
#ifndef SWI_BASE_AFFINITY_H
#define SWI_BASE_AFFINITY_H

#include <pthread.h>

/* Counts those CPUs. */
int swi_allowed_cpu_count(void);

/* Gives those CPUs to a thread that the calling one has just started. */
void swi_unpin_thread(pthread_t thread);

#endif
