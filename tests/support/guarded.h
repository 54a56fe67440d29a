/* Buffers between pages that cannot be touched, so that a stray access is a crash. */
#ifndef TESTS_SUPPORT_GUARDED_H
#define TESTS_SUPPORT_GUARDED_H

#include <stdint.h>

typedef struct guarded {
    char *start, *end;
} guarded;

/* At least `nbytes` random bytes. They last until the program ends. */
guarded guarded_new(int64_t nbytes, uint64_t *seed);

/* A place for `nbytes` that touches one guard or the other. */
char *guarded_place(guarded buffer, int64_t nbytes, uint64_t *seed);

#endif
