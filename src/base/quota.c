#include "base/quota.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/checked.h"

enum {
    PATH_CAPACITY = 1024
};

char *swi_read_system_file(const char *path, char *text, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

/* ---- Cgroups ---- */

/* The first names the process's groups, and their hierarchies are mounted under the second. */
static const char *membership_file = "/proc/self/cgroup", *mount_folder = "/sys/fs/cgroup";

void swi_pretend_cgroups(const char *membership, const char *root) {
    membership_file = membership;
    mount_folder = root;
}

static char *read_setting(const char *folder, const char *name, char *text, size_t capacity) {
    char path[PATH_CAPACITY + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return swi_read_system_file(path, text, capacity);
}

/* Returns `otherwise` if the setting is missing or is a word, such as "max". */
static int64_t read_number(const char *folder, const char *name, int64_t otherwise) {
    char text[32], *end;
    int64_t number = strtoll(read_setting(folder, name, text, sizeof text), &end, 10);
    return end == text ? otherwise : number;
}

static bool lists(char *controllers, const char *wanted) {
    for (char *rest, *name = strtok_r(controllers, ",", &rest); name;
         name = strtok_r(NULL, ",", &rest)) {
        if (strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

typedef void group_visitor(void *context, const char *folder, bool is_version_2);

/* Visits the process's groups that may have the controller, and their ancestors. A container may
 * have its own group mounted as the root, so some of the folders may be missing.
 *
 * Each line of the membership is "NUMBER:CONTROLLERS:GROUP", with no controllers for version 2. */
static void visit_groups(const char *controller, group_visitor *visit, void *context) {
    char text[4096], folder[PATH_CAPACITY], *rest;
    swi_read_system_file(membership_file, text, sizeof text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        bool is_version_2 = *controllers == '\0';
        if (!is_version_2 && !lists(controllers, controller))
            continue;
        const char *hierarchy = is_version_2 ? "" : controller;
        snprintf(folder, sizeof folder, "%s/%s%s/", mount_folder, hierarchy,
                 strcmp(group, "/") ? group : "");
        size_t top = strlen(mount_folder) + 1 + strlen(hierarchy);
        for (char *slash; (slash = strrchr(folder, '/')) && slash >= folder + top;) {
            *slash = '\0';
            visit(context, folder, is_version_2);
        }
    }
}

/* Version 2 keeps "QUOTA PERIOD" in one file and version 1 in two. No limit is "max" or -1. */
static void heed_cpu_quota(void *context, const char *folder, bool is_version_2) {
    int64_t *limit = context, quota, period;
    if (is_version_2) {
        char text[64], *rest;
        quota = strtoll(read_setting(folder, "cpu.max", text, sizeof text), &rest, 10);
        period = strtoll(rest, NULL, 10);
    } else {
        quota = read_number(folder, "cpu.cfs_quota_us", 0);
        period = read_number(folder, "cpu.cfs_period_us", 0);
    }
    if (quota > 0 && period > 0)
        *limit = swi_min(*limit, swi_divide_up(quota, period));
}

int swi_cgroup_cpu_limit(void) {
    int64_t limit = INT_MAX;
    visit_groups("cpu", heed_cpu_quota, &limit);
    return (int)limit;
}

/* ---- Memory ---- */

/* Version 1 writes no limit as a number just under 2^63. */
static bool is_limit(uint64_t nbytes) {
    return nbytes < INT64_MAX / 2;
}

static void tighten(swi_memory_quota *quota, int64_t limit, int64_t used) {
    quota->limit = swi_min(quota->limit, limit);
    quota->room = swi_min(quota->room, swi_max(limit - swi_max(used, 0), 0));
}

static int64_t statistic(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

static void heed_group_memory(void *quota, const char *folder, bool is_version_2) {
    int64_t limit = is_version_2 ? swi_min(read_number(folder, "memory.max", INT64_MAX),
                                           read_number(folder, "memory.high", INT64_MAX))
                                 : read_number(folder, "memory.limit_in_bytes", INT64_MAX);
    if (!is_limit(limit))
        return;
    char text[2048];
    read_setting(folder, "memory.stat", text, sizeof text);
    int64_t used =
        read_number(folder, is_version_2 ? "memory.current" : "memory.usage_in_bytes", 0);
    used -= statistic(text, is_version_2 ? "\nactive_file " : "\ntotal_active_file ");
    used -= statistic(text, is_version_2 ? "\ninactive_file " : "\ntotal_inactive_file ");
    tighten(quota, limit, used);
}

/* The pages that count against a resource are in a column of /proc/self/statm. */
static void heed_resource(swi_memory_quota *quota, int resource, int column) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || !is_limit(limit.rlim_cur))
        return;
    char text[160], *rest = swi_read_system_file("/proc/self/statm", text, sizeof text);
    int64_t pages = 0;
    for (int i = 0; i <= column; i++)
        pages = strtoll(rest, &rest, 10);
    tighten(quota, (int64_t)limit.rlim_cur, pages * sysconf(_SC_PAGESIZE));
}

swi_memory_quota swi_find_memory_quota(void) {
    const int size_column = 0, data_column = 5;
    swi_memory_quota quota = {.limit = INT64_MAX, .room = INT64_MAX};
    visit_groups("memory", heed_group_memory, &quota);
    heed_resource(&quota, RLIMIT_AS, size_column);
    heed_resource(&quota, RLIMIT_DATA, data_column);
    return quota;
}
