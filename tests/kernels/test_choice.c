#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stridewise/runtime.h>

#include "base/cpu.h"
#include "support/testing.h"

/* The choice is made once, so each needs a process of its own. */
static void check_choice(const char *setting, const char *expected) {
    pid_t child = fork();
    if (child == 0) {
        setenv("STRIDEWISE_ISA", setting, 1);
        _exit(strcmp(sw_instruction_set(), expected) != 0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(the_environment_chooses_among_the_sets_that_the_cpu_runs) {
#if defined(__aarch64__)
    const char *second = "neon";
#else
    const char *second = swi_cpu_has_avx2() ? "avx2" : "portable";
#endif
    const char *best = swi_cpu_has_avx512() ? "avx512" : second;
    check_choice("portable", "portable");
    check_choice("avx2", second);
    check_choice("neon", best);
    check_choice("avx512", best);
    check_choice("abacus", best);
    check_choice("", best);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(the_environment_chooses_among_the_sets_that_the_cpu_runs));
}
