#include <sched.h>

#include "base/cpu.h"
#include "support/testing.h"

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
    RUN_TESTS(cmocka_unit_test(affinity_limits_the_count));
}
