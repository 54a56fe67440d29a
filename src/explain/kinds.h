/* What each kind of finding means, for a reader who meets it for the first time. */
#ifndef SWI_EXPLAIN_KINDS_H
#define SWI_EXPLAIN_KINDS_H

#include <stridewise/error.h>

typedef struct swi_kind {
    const char *name;        /* "view-needs-copy" */
    const char *title;       /* This is one short sentence. */
    const char *description; /* This says what usually lies behind it, and what cures it. */
    sw_severity severity;    /* A finding may have another. */
    bool is_about_memory;    /* The fault is in a tensor's strides, or in what shares its memory. */
} swi_kind;

/* Returns NULL if `kind` is not a kind. */
const swi_kind *swi_kind_of(sw_kind kind);

#endif
