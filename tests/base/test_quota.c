/* Limits on CPUs and memory, and what the cache of blocks makes of them. The cgroups are files in a
 * temporary folder. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stridewise/runtime.h>

#include "base/blocks.h"
#include "base/memory.h"
#include "base/quota.h"
#include "support/testing.h"

#define MIB ((int64_t)1 << 20)

static char root[32];

static int make_hierarchies(void **state) {
    (void)state;
    strcpy(root, "/tmp/stridewise-XXXXXX");
    swi_pretend_cgroups("membership", ".");
    return !mkdtemp(root) || chdir(root) || mkdir("a", 0700) || mkdir("a/b", 0700) ||
           mkdir("cpu", 0700) || mkdir("memory", 0700) || mkdir("memory/a", 0700) ||
           mkdir("memory/a/b", 0700);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)),
                        struct FTW *place __attribute__((unused))) {
    return remove(path);
}

static int remove_hierarchies(void **state) {
    (void)state;
    sw_empty_cache();
    return nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void write_mebibytes(const char *path, int64_t count) {
    char text[32];
    snprintf(text, sizeof text, "%lld\n", (long long)count * MIB);
    write_file(path, text);
}

static int cpu_limit_for(const char *membership) {
    write_file("membership", membership);
    return swi_cgroup_cpu_limit();
}

TEST(cpu_quotas_of_both_versions_are_inherited_and_rounded_up) {
    assert_int_equal(swi_cgroup_cpu_limit(), INT_MAX);
    write_file("a/cpu.max", "250000 100000\n");
    write_file("a/b/cpu.max", "max 100000\n");
    write_file("cpu/cpu.cfs_quota_us", "50000\n");
    write_file("cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(cpu_limit_for("0::/a/b\n"), 3);
    assert_int_equal(cpu_limit_for("0::/\n"), INT_MAX);
    assert_int_equal(cpu_limit_for("4:memory:/x\n2:cpuacct,cpu:/not/mounted\n"), 1);
    assert_int_equal(cpu_limit_for("3:cpuset:/\nnonsense\n"), INT_MAX);
    write_file("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cpu_limit_for("1:cpu:/\n"), INT_MAX);
}

static void assert_quota(const char *membership, int64_t limit, int64_t room) {
    write_file("membership", membership);
    swi_memory_quota quota = swi_find_memory_quota();
    assert_int_equal(quota.limit, limit * MIB);
    assert_int_equal(quota.room, room * MIB);
}

TEST(version_2_has_the_tightest_memory_limit_of_its_ancestors) {
    write_file("a/b/memory.max", "max\n");
    write_mebibytes("a/memory.max", 500);
    write_mebibytes("a/memory.current", 400);
    assert_quota("0::/a/b\n", 500, 100);
    write_file("a/memory.stat", "anon 1\ninactive_file 2097152\nactive_file 1048576\n");
    assert_quota("0::/a/b\n", 500, 103);
    write_mebibytes("a/b/memory.high", 300);
    assert_quota("0::/a/b\n", 300, 103);
    write_mebibytes("a/b/memory.current", 310);
    assert_quota("0::/a/b\n", 300, 0);
    write_mebibytes("memory.max", 64);
    assert_quota("0::/\n", 64, 64);
}

TEST(so_has_version_1) {
    write_file("memory/a/b/memory.limit_in_bytes", "9223372036854771712\n");
    write_mebibytes("memory/a/memory.limit_in_bytes", 200);
    write_mebibytes("memory/a/memory.usage_in_bytes", 150);
    write_file("memory/a/memory.stat", "rss 1\ninactive_file 5\ntotal_inactive_file 1048576\n");
    assert_quota("5:cpu:/\n4:memory:/a/b\n0::/\n", 200, 51);
    write_mebibytes("memory/memory.limit_in_bytes", 900);
    assert_quota("4:memory:/docker/not/mounted\n", 900, 900);
}

static void fill_cache(void) {
    void *blocks[24];
    for (size_t i = 0; i < SWI_COUNT(blocks); i++)
        assert_non_null(blocks[i] = swi_block_allocate(4 * MIB - 100, false));
    for (size_t i = 0; i < SWI_COUNT(blocks); i++)
        swi_block_free(blocks[i], 4 * MIB - 100);
}

TEST(the_cache_takes_a_small_share_of_a_limit_and_of_the_room_under_it) {
    write_file("membership", "0::/a/b\n");
    fill_cache();
    assert_true(sw_empty_cache() > 16 * MIB);
    write_mebibytes("a/memory.max", 256);
    fill_cache();
    assert_in_range(sw_empty_cache(), 4 * MIB, 16 * MIB);
    write_mebibytes("a/memory.current", 256);
    void *block = swi_block_allocate(8 * MIB, false);
    swi_block_free(block, 8 * MIB);
    assert_int_equal(sw_empty_cache(), 0);
}

/* Lets the address space grow by so much. It returns false if the system ignores that, as qemu
 * does. */
static bool limit_address_space(int64_t room) {
    char text[160];
    int64_t pages = strtoll(swi_read_system_file("/proc/self/statm", text, sizeof text), NULL, 10);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = room ? (rlim_t)(pages * sysconf(_SC_PAGESIZE) + room) : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
    void *probe = mmap(NULL, 24 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return probe == MAP_FAILED || munmap(probe, 24 * MIB) != 0;
}

TEST(the_cache_is_emptied_before_an_allocation_fails) {
#if defined(SANITIZED) || !defined(__linux__)
    skip(); /* A sanitizer ends the process when it cannot map memory. */
#endif
    for (int is_block = 0; is_block < 2; is_block++) {
        fill_cache();
        bool is_limited = limit_address_space(4 * MIB);
        void *block = is_block ? swi_block_allocate(40 * MIB, false) : swi_allocate(40 * MIB);
        int64_t limit = swi_find_memory_quota().limit;
        limit_address_space(0);
        if (!is_limited)
            skip();
        assert_non_null(block);
        assert_true(limit < INT64_MAX);
        assert_int_equal(sw_empty_cache(), 0);
        if (is_block)
            swi_block_free(block, 40 * MIB);
        else
            swi_free(block);
    }
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_hierarchies, remove_hierarchies)

int main(void) {
    RUN_TESTS(IN_FOLDER(cpu_quotas_of_both_versions_are_inherited_and_rounded_up),
              IN_FOLDER(version_2_has_the_tightest_memory_limit_of_its_ancestors),
              IN_FOLDER(so_has_version_1),
              IN_FOLDER(the_cache_takes_a_small_share_of_a_limit_and_of_the_room_under_it),
              IN_FOLDER(the_cache_is_emptied_before_an_allocation_fails));
}
