#include "support/allocator.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <stridewise.h>

#include "support/testing.h"

/* So that a test may ask for absurd sizes. */
enum {
    LARGEST_BLOCK = 64 << 20
};

static _Atomic(int64_t) live, made, largest;
static int64_t first_failure, last_failure;

static void *allocate(void *context, size_t nbytes) {
    (void)context;
    int64_t number = ++made;
    for (int64_t seen = largest; seen < (int64_t)nbytes;)
        atomic_compare_exchange_weak(&largest, &seen, (int64_t)nbytes);
    bool fails = nbytes > LARGEST_BLOCK || (number >= first_failure && number <= last_failure);
    void *block = fails ? NULL : malloc(nbytes);
    live += block != NULL;
    return block ? memset(block, 0xa5, nbytes) : NULL;
}

static void release(void *context, void *block) {
    (void)context;
    live--;
    free(block);
}

void start_counting_allocations(void) {
    live = made = largest = first_failure = last_failure = 0;
    sw_set_allocator(&(sw_allocator){sizeof(sw_allocator), allocate, release, NULL});
}

void stop_counting_allocations(void) {
    sw_set_allocator(NULL);
    assert_int_equal(live, 0);
}

int64_t live_allocations(void) {
    return live;
}

int64_t largest_allocation(void) {
    return largest;
}

void start_failing_allocations(int64_t nth, bool lasts) {
    made = largest = 0;
    first_failure = nth;
    last_failure = lasts ? INT64_MAX : nth;
}

bool stop_failing_allocations(void) {
    last_failure = 0;
    return made >= first_failure;
}

void fail_each_allocation(bool (*scenario)(void *context), void *context) {
    for (int lasting = 0; lasting < 2; lasting++) {
        bool succeeded, disturbed = true;
        for (int64_t number = 1; disturbed; number++) {
            start_counting_allocations();
            start_failing_allocations(number, lasting);
            succeeded = scenario(context);
            disturbed = stop_failing_allocations();
            stop_counting_allocations();
        }
        assert_true(succeeded);
    }
}
