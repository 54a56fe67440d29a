/* Letting a binding's other threads run during long work: see sw_set_blocking_hooks. */
#ifndef SWI_BASE_BLOCKING_H
#define SWI_BASE_BLOCKING_H

#include <stdbool.h>

/* This is true if the hooks are set. The binding's lock then covers every handle and history. */
extern bool swi_is_serialised;

/* Between these two, no tensor handle may be read or written: another thread may be changing it. */
void *swi_blocking_begin(void);
void swi_blocking_end(void *token);

#endif
