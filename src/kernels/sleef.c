#include "kernels/sleef.h"

#include <stddef.h>

#ifdef SWI_WITH_SLEEF
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#ifndef SWI_SLEEF_LIBRARY
#define SWI_SLEEF_LIBRARY "libsleef.so.3"
#endif

static void *library;

/* A process holds one library of each name, and some builds of PyTorch bring a SLEEF of their own
 * under this one. In a namespace apart, ours neither stands in for theirs nor is replaced by it. */
static void open_library(void) {
#ifdef LM_ID_NEWLM
    library = dlmopen(LM_ID_NEWLM, SWI_SLEEF_LIBRARY, RTLD_LAZY);
#else
    library = dlopen(SWI_SLEEF_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
#endif
}

swi_any_function *swi_sleef_function(swi_sleef_symbol *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    swi_any_function *function = atomic_load_explicit(&symbol->function, memory_order_acquire);
    if (function)
        return function;
    pthread_once(&once, open_library);
    void *address = library ? dlsym(library, symbol->name) : NULL;
    memcpy(&function, &address, sizeof function);
    if (function)
        atomic_store_explicit(&symbol->function, function, memory_order_release);
    return function;
}
#else
swi_any_function *swi_sleef_function(swi_sleef_symbol *symbol) {
    (void)symbol;
    return NULL;
}
#endif
