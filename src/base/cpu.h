/* What the processor can do, and how much of it this process may use. */
#ifndef SWI_BASE_CPU_H
#define SWI_BASE_CPU_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SWI_CACHE_LINE = 64
};

/* Whether the CPU and the system run AVX2, FMA and F16C. */
bool swi_cpu_has_avx2(void);

/* Whether they run AVX-512 as well: F, BW, DQ and VL. */
bool swi_cpu_has_avx512(void);

/* Whether they also run VBMI, which shuffles bytes across a whole vector. */
bool swi_cpu_has_vbmi(void);

/* The bytes of the largest cache that this CPU reaches, or a guess if the system does not say. */
int64_t swi_cpu_cache_size(void);

/* Makes swi_cpu_cache_size return `nbytes`, so that small tests take the paths of large copies; 0
 * restores the truth. */
void swi_pretend_cache_size(int64_t nbytes);

/* The CPUs that affinity and cgroup limits allow; at least 1. It asks the system each time. */
int swi_cpu_count(void);

/* Asks for the line at `offset` bytes from `base`, which need not be memory that exists. */
static inline void swi_prefetch(const void *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset), 0, 3);
}

/* Tells the CPU that this thread is waiting in a loop. */
static inline void swi_cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
