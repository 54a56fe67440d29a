#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stridewise/runtime.h>

#include "base/cpu.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "support/testing.h"

enum {
    MOST = 5000
};

typedef struct tally {
    int64_t count, grain;
    atomic_int bad_ranges;
    int visits[MOST];
} tally;

static void count_visits(void *context, int64_t begin, int64_t end) {
    tally *marks = context;
    marks->bad_ranges += begin >= end || (end - begin < marks->grain && end != marks->count);
    for (int64_t i = begin; i < end; i++)
        marks->visits[i]++;
}

static bool covers_once(int64_t count, int64_t grain) {
    tally marks = {.count = count, .grain = grain};
    swi_parallel_for(count, grain, count_visits, &marks);
    for (int64_t i = 0; i < MOST; i++) {
        if (marks.visits[i] != (i < count))
            return false;
    }
    return marks.bad_ranges == 0;
}

TEST(ranges_cover_everything_once_on_any_number_of_threads) {
    static const int threads[] = {1, 3, 64, 2};
    uint64_t seed = 1;
    for (size_t i = 0; i < SWI_COUNT(threads); i++) {
        sw_set_num_threads(threads[i]);
        assert_int_equal(sw_get_num_threads(), threads[i]);
        assert_true(covers_once(0, 1));
        for (int round = 0; round < 300; round++)
            assert_true(covers_once(random_between(&seed, 1, round % 2 ? 70 : MOST), round % 40));
    }
}

static void add_lengths(void *context, int64_t begin, int64_t end) {
    *(_Atomic(int64_t) *)context += end - begin;
}

TEST(the_largest_count_does_not_overflow) {
    sw_set_num_threads(3);
    _Atomic(int64_t) total = 0;
    swi_parallel_for(INT64_MAX, 1, add_lengths, (void *)&total);
    assert_int_equal(total, INT64_MAX);
}

static void nest(void *failures, int64_t begin, int64_t end) {
    *(atomic_int *)failures += !covers_once(100 + end - begin, 1);
}

static void *call_often(void *failures) {
    for (int round = 0; round < 50; round++)
        swi_parallel_for(6, 1, nest, failures);
    return NULL;
}

TEST(several_callers_may_nest_calls_at_once) {
    sw_set_num_threads(3);
    atomic_int failures = 0;
    pthread_t callers[4];
    for (size_t i = 0; i < SWI_COUNT(callers); i++)
        assert_int_equal(pthread_create(&callers[i], NULL, call_often, (void *)&failures), 0);
    for (size_t i = 0; i < SWI_COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    assert_int_equal(failures, 0);
}

typedef struct meeting {
    atomic_int present, deaf, rounding_up;
} meeting;

/* Returns only when three threads are inside at once. */
static void meet(void *context, int64_t begin, int64_t end) {
    meeting *room = context;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    room->deaf += sigismember(&blocked, SIGINT);
    room->rounding_up += fegetround() == FE_UPWARD;
    room->present += (int)(end - begin);
    while (room->present < 3)
        usleep(100);
}

static bool two_workers_come_with_signals_blocked(void) {
    meeting room = {0};
    sw_set_num_threads(3);
    alarm(60);
    swi_parallel_for(3, 1, meet, &room);
    alarm(0);
    return room.deaf == 2;
}

TEST(workers_wake_from_sleep_and_take_no_signals) {
    for (int round = 0; round < 20; round++) {
        assert_true(two_workers_come_with_signals_blocked());
        usleep(round * 100);
    }
}

TEST(workers_take_the_callers_floating_point_mode) {
    sw_set_num_threads(3);
    for (int round = 0; round < 4; round++) {
        meeting room = {0};
        fesetround(round % 2 ? FE_UPWARD : FE_TONEAREST);
        swi_parallel_for(3, 1, meet, &room);
        fesetround(FE_TONEAREST);
        assert_int_equal(room.rounding_up, round % 2 ? 3 : 0);
    }
}

static bool never(void) {
    return false;
}

TEST(ranges_are_as_good_in_a_loop_that_could_be_abandoned) {
    sw_set_interrupt_hook(never);
    uint64_t seed = 2;
    for (int round = 0; round < 300; round++) {
        sw_set_num_threads(1 + round % 3);
        swi_abandonable loop;
        swi_abandonable_begin(&loop);
        assert_true(covers_once(random_between(&seed, 1, MOST), round % 7));
        assert_false(swi_abandonable_end(&loop));
    }
    sw_set_interrupt_hook(NULL);
}

static pthread_t caller;
static atomic_bool has_caller_finished;

static bool once_the_caller_has_finished(void) {
    assert_true(pthread_equal(pthread_self(), caller));
    return has_caller_finished;
}

/* The caller's item ends at once, and a worker's only when the loop is abandoned. */
static void outlast_the_caller(void *room, int64_t begin, int64_t end) {
    meet(room, begin, end);
    if (pthread_equal(pthread_self(), caller))
        has_caller_finished = true;
    else
        while (!swi_is_abandoned())
            usleep(100);
}

TEST(a_caller_that_waits_for_workers_still_hears_an_interruption) {
    caller = pthread_self();
    sw_set_num_threads(3);
    sw_set_interrupt_hook(once_the_caller_has_finished);
    swi_abandonable loop;
    swi_abandonable_begin(&loop);
    alarm(60);
    swi_parallel_for(3, 1, outlast_the_caller, &(meeting){0});
    alarm(0);
    assert_true(swi_abandonable_end(&loop));
    sw_set_interrupt_hook(NULL);
    assert_true(covers_once(MOST, 1));
}

/* ThreadSanitizer refuses by default to start threads after a fork, and cannot reuse their ids. */
static bool can_start_threads_after_fork(void) {
    extern void __tsan_init(void) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)
    return __tsan_init == NULL;
}

TEST(the_child_of_a_fork_gets_workers_of_its_own) {
    if (!can_start_threads_after_fork())
        skip();
    assert_true(two_workers_come_with_signals_blocked());
    pid_t child = fork();
    if (child == 0)
        _exit(!(two_workers_come_with_signals_blocked() && covers_once(MOST, 1)));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(covers_once(MOST, 1));
}

static int default_with(const char *setting) {
    setenv("STRIDEWISE_NUM_THREADS", setting, 1);
    sw_set_num_threads(0);
    return sw_get_num_threads();
}

TEST(the_environment_sets_the_default_if_it_holds_a_count) {
    setenv("OMP_NUM_THREADS", "7", 1);
    assert_int_equal(default_with("5"), 5);
    assert_int_equal(default_with(""), 7);
    setenv("OMP_NUM_THREADS", " 6 ,2", 1);
    assert_int_equal(default_with(""), 6);
    unsetenv("OMP_NUM_THREADS");
    assert_int_equal(default_with("99999999999999999999"), 256);
    assert_int_equal(default_with("-3"), swi_min(swi_cpu_count(), 256));
    assert_int_equal(default_with("77 cats"), swi_min(swi_cpu_count(), 256));
}

int main(void) {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    RUN_TESTS(cmocka_unit_test(ranges_cover_everything_once_on_any_number_of_threads),
              cmocka_unit_test(the_largest_count_does_not_overflow),
              cmocka_unit_test(several_callers_may_nest_calls_at_once),
              cmocka_unit_test(workers_wake_from_sleep_and_take_no_signals),
              cmocka_unit_test(workers_take_the_callers_floating_point_mode),
              cmocka_unit_test(ranges_are_as_good_in_a_loop_that_could_be_abandoned),
              cmocka_unit_test(a_caller_that_waits_for_workers_still_hears_an_interruption),
              cmocka_unit_test(the_child_of_a_fork_gets_workers_of_its_own),
              cmocka_unit_test(the_environment_sets_the_default_if_it_holds_a_count));
}
