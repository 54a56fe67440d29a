#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cpu.h"
#include "support/testing.h"

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int limit_for(const char *membership) {
    write_file("membership", membership);
    return swi_cgroup_cpu_limit("membership", ".");
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)),
                        struct FTW *place __attribute__((unused))) {
    return remove(path);
}

TEST(cgroup_quotas_of_both_versions_are_inherited_and_rounded_up) {
    char root[] = "/tmp/stridewise-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(chdir(root), 0);
    assert_int_equal(mkdir("a", 0700) | mkdir("a/b", 0700) | mkdir("cpu", 0700), 0);
    write_file("a/cpu.max", "250000 100000\n");
    write_file("a/b/cpu.max", "max 100000\n");
    write_file("cpu/cpu.cfs_quota_us", "50000\n");
    write_file("cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(limit_for("0::/a/b\n"), 3);
    assert_int_equal(limit_for("0::/\n"), INT_MAX);
    assert_int_equal(limit_for("4:memory:/x\n2:cpuacct,cpu:/not/mounted\n"), 1);
    assert_int_equal(limit_for("3:cpuset:/\nnonsense\n"), INT_MAX);
    write_file("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(limit_for("1:cpu:/\n"), INT_MAX);
    assert_int_equal(swi_cgroup_cpu_limit("absent", "."), INT_MAX);
    assert_int_equal(nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

TEST(affinity_limits_the_count) {
#if defined(__linux__)
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(swi_cpu_count(), 1);
#else
    skip();
#endif
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(cgroup_quotas_of_both_versions_are_inherited_and_rounded_up),
              cmocka_unit_test(affinity_limits_the_count));
}
