#include "support/stack.h"

#include <string.h>

#include "support/testing.h"

enum {
    /* The rest of 64 KiB is for the caller, the thread's own data and a signal handler. */
    ALLOWED_BYTES = 40 << 10,
    MARKED_BYTES = 24 << 10, /* No frame is large enough to step over so many. */
    PATTERN = 0xa5
};

#if defined(__OPTIMIZE__) && !defined(SANITIZED)
static unsigned char *marked;

__attribute__((noinline)) void mark_stack(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    marked = memset((void *)(here - ALLOWED_BYTES - MARKED_BYTES), PATTERN, MARKED_BYTES);
}

void assert_stack_sufficed(const char *name) {
    if (marked[0] == PATTERN && memcmp(marked, marked + 1, MARKED_BYTES - 1) == 0)
        return;
    int untouched = 0;
    while (marked[untouched] == PATTERN)
        untouched++;
    fail_msg("%s takes at least %d bytes of stack, and may take %d", name,
             ALLOWED_BYTES + MARKED_BYTES - untouched, ALLOWED_BYTES);
}
#else
void mark_stack(void) {}

void assert_stack_sufficed(const char *name) {
    (void)name;
}
#endif
