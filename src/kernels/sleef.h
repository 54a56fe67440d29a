/* SLEEF, the library of vector math, which is opened on first use. */
#ifndef SWI_KERNELS_SLEEF_H
#define SWI_KERNELS_SLEEF_H

#include <stdatomic.h>

typedef void swi_any_function(void);

/* A function of SLEEF. Set the name alone. */
typedef struct swi_sleef_symbol {
    const char *name;
    _Atomic(swi_any_function *) function;
} swi_sleef_symbol;

/* NULL if the build or the system has no SLEEF, or that lacks the function. */
swi_any_function *swi_sleef_function(swi_sleef_symbol *symbol);

#endif
