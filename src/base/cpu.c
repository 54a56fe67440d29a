#include "base/cpu.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "base/affinity.h"
#include "base/checked.h"
#include "base/quota.h"

#if defined(__x86_64__)
#include <cpuid.h>

bool swi_cpu_has_avx2(void) {
    unsigned a, b, c, d;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}

bool swi_cpu_has_avx512(void) {
    return swi_cpu_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
}

bool swi_cpu_has_vbmi(void) {
    return swi_cpu_has_avx512() && __builtin_cpu_supports("avx512vbmi");
}
#else
bool swi_cpu_has_vbmi(void) {
    return false;
}

bool swi_cpu_has_avx2(void) {
    return false;
}

bool swi_cpu_has_avx512(void) {
    return false;
}
#endif

#ifdef __APPLE__
static int64_t reported_cache_size(void) {
    static const char *const names[] = {"hw.l3cachesize", "hw.perflevel0.l2cachesize",
                                        "hw.l2cachesize"};
    int64_t largest = 0;
    for (size_t i = 0; i < SWI_COUNT(names); i++) {
        int64_t nbytes = 0; /* some are of 32 bits, which fill its low half */
        if (sysctlbyname(names[i], &nbytes, &(size_t){sizeof nbytes}, NULL, 0) == 0)
            largest = swi_max(largest, nbytes);
    }
    return largest;
}
#else
static int64_t reported_cache_size(void) {
    int64_t kibibytes = 0;
    for (int index = 0; index < 5; index++) {
        char path[80], text[32];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
        kibibytes =
            swi_max(kibibytes, strtol(swi_read_system_file(path, text, sizeof text), NULL, 10));
    }
    return kibibytes * 1024;
}
#endif

static _Atomic(int64_t) cache_size; /* 0 until it is known */

int64_t swi_cpu_cache_size(void) {
    if (atomic_load(&cache_size) == 0) {
        int64_t reported = reported_cache_size();
        atomic_store(&cache_size, reported > 0 ? reported : 8 << 20);
    }
    return atomic_load(&cache_size);
}

void swi_pretend_cache_size(int64_t nbytes) {
    atomic_store(&cache_size, nbytes);
}

int swi_cpu_count(void) {
    return (int)swi_max(1, swi_min(swi_allowed_cpu_count(), swi_cgroup_cpu_limit()));
}
