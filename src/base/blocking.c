#include "base/blocking.h"

#include <stridewise/runtime.h>

bool swi_is_serialised;

static void *(*leave_hook)(void);
static void (*rejoin_hook)(void *token);

void sw_set_blocking_hooks(void *(*leave)(void), void (*rejoin)(void *token)) {
    swi_is_serialised = leave && rejoin;
    leave_hook = rejoin ? leave : NULL;
    rejoin_hook = leave ? rejoin : NULL;
}

void *swi_blocking_begin(void) {
    return leave_hook ? leave_hook() : NULL;
}

void swi_blocking_end(void *token) {
    if (rejoin_hook)
        rejoin_hook(token);
}
