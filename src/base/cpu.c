#include "base/cpu.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "base/checked.h"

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

/* Reads the start of a file as a string, which is empty on failure. */
static char *read_text(const char *path, char *text, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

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
        kibibytes = swi_max(kibibytes, strtol(read_text(path, text, sizeof text), NULL, 10));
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

enum {
    PATH_CAPACITY = 1024
};

static char *read_setting(const char *folder, const char *name, char *text, size_t capacity) {
    char path[PATH_CAPACITY + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return read_text(path, text, capacity);
}

/* Version 2 keeps "QUOTA PERIOD" in one file and version 1 in two. No limit is "max" or -1. */
static int64_t quota_of(const char *folder) {
    char text[64], *rest;
    int64_t quota = strtoll(read_setting(folder, "cpu.max", text, sizeof text), &rest, 10);
    int64_t period = strtoll(rest, NULL, 10);
    if (quota <= 0) {
        quota = strtoll(read_setting(folder, "cpu.cfs_quota_us", text, sizeof text), NULL, 10);
        period = strtoll(read_setting(folder, "cpu.cfs_period_us", text, sizeof text), NULL, 10);
    }
    return quota > 0 && period > 0 ? swi_divide_up(quota, period) : INT_MAX;
}

/* A container may have its own group mounted as the root, so missing folders are passed over. */
static int64_t inherited_quota(const char *root, const char *hierarchy, const char *group) {
    char folder[PATH_CAPACITY];
    snprintf(folder, sizeof folder, "%s%s%s/", root, hierarchy, group);
    size_t top = strlen(root) + strlen(hierarchy);
    int64_t limit = INT_MAX;
    for (char *slash; (slash = strrchr(folder, '/')) && slash >= folder + top;) {
        *slash = '\0';
        limit = swi_min(limit, quota_of(folder));
    }
    return limit;
}

static bool lists_cpu(char *controllers) {
    for (char *rest, *name = strtok_r(controllers, ",", &rest); name;
         name = strtok_r(NULL, ",", &rest)) {
        if (strcmp(name, "cpu") == 0)
            return true;
    }
    return false;
}

/* Each line is "NUMBER:CONTROLLERS:GROUP", with no controllers for version 2. */
int swi_cgroup_cpu_limit(const char *membership, const char *root) {
    char text[4096], *rest;
    int64_t limit = INT_MAX;
    for (char *line = strtok_r(read_text(membership, text, sizeof text), "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (*controllers == '\0')
            limit = swi_min(limit, inherited_quota(root, "", group));
        else if (lists_cpu(controllers))
            limit = swi_min(limit, inherited_quota(root, "/cpu", group));
    }
    return (int)limit;
}

static int64_t allowed_cpus(void) {
#if defined(__linux__)
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0)
        return CPU_COUNT(&set);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

int swi_cpu_count(void) {
    int limit = swi_cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return (int)swi_max(1, swi_min(allowed_cpus(), limit));
}
