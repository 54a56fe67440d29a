/* The limits that cgroups and setrlimit put on this process. Each call asks the system.
 * Both versions of cgroups are read, and a group inherits the limits of its ancestors. */
#ifndef SWI_BASE_QUOTA_H
#define SWI_BASE_QUOTA_H

#include <stddef.h>
#include <stdint.h>

/* For tests: puts these paths, which must last, in place of /proc/self/cgroup and /sys/fs/cgroup.
 */
void swi_pretend_cgroups(const char *membership, const char *root);

/* Returns the tightest CPU quota, rounded up, or INT_MAX if there is none. */
int swi_cgroup_cpu_limit(void);

/* Both count bytes, and are INT64_MAX if nothing limits memory. */
typedef struct swi_memory_quota {
    int64_t limit; /* This is the lowest limit. */
    int64_t room;  /* So much more can be used before any is reached. */
} swi_memory_quota;

/* Heeds memory.max, memory.high, memory.limit_in_bytes, RLIMIT_AS and RLIMIT_DATA. Cached files
 * count as room, since the system drops them when it must. */
swi_memory_quota swi_find_memory_quota(void);

/* Reads the start of a file of /proc or /sys as a string, which is empty on failure. */
char *swi_read_system_file(const char *path, char *text, size_t capacity);

#endif
