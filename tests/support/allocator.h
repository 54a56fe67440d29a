/* An allocator that counts the library's blocks, fills them with one pattern, and can fail. */
#ifndef TESTS_SUPPORT_ALLOCATOR_H
#define TESTS_SUPPORT_ALLOCATOR_H

#include <stdbool.h>
#include <stdint.h>

/* Call these while the library has nothing allocated. Stopping asserts that nothing leaked. */
void start_counting_allocations(void);
void stop_counting_allocations(void);

int64_t live_allocations(void);

/* The bytes of the largest block that was asked for since counting or failing last started. */
int64_t largest_allocation(void);

/* While counting: fails the nth allocation from now, and with `lasts` all later ones. Stopping
 * returns whether the nth was reached. */
void start_failing_allocations(int64_t nth, bool lasts);
bool stop_failing_allocations(void);

/* Runs `scenario` with its 1st allocation failing, then its 2nd, and so on until a run is not
 * disturbed, and asserts that no run leaks. It then does the same with every later allocation
 * failing too. The scenario returns whether it succeeded, which the last run must. */
void fail_each_allocation(bool (*scenario)(void *context), void *context);

#endif
