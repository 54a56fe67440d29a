#include "support/allocator.h"

#include <stdatomic.h>
#include <stdlib.h>

#include <stridewise.h>

#include "support/testing.h"

static _Atomic(int64_t) live, made;
static int64_t first_failure, last_failure;

static void *allocate(void *context, size_t nbytes) {
    (void)context;
    int64_t number = ++made;
    void *block = number >= first_failure && number <= last_failure ? NULL : malloc(nbytes);
    live += block != NULL;
    return block;
}

static void release(void *context, void *block) {
    (void)context;
    live--;
    free(block);
}

void start_counting_allocations(void) {
    live = made = first_failure = last_failure = 0;
    sw_set_allocator(&(sw_allocator){sizeof(sw_allocator), allocate, release, NULL});
}

void stop_counting_allocations(void) {
    sw_set_allocator(NULL);
    assert_int_equal(live, 0);
}

int64_t live_allocations(void) {
    return live;
}

void fail_each_allocation(bool (*scenario)(void *context), void *context) {
    for (int lasting = 0; lasting < 2; lasting++) {
        bool succeeded, disturbed = true;
        for (int64_t number = 1; disturbed; number++) {
            start_counting_allocations();
            first_failure = number;
            last_failure = lasting ? INT64_MAX : number;
            succeeded = scenario(context);
            stop_counting_allocations();
            disturbed = made >= number;
        }
        assert_true(succeeded);
    }
}
