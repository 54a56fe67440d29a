/* What differs between the libraries whose programs are explained: their words, their code, and
 * their habits. A site names its dialect, and so every step and every finding has one. */
#ifndef SWI_HISTORY_DIALECT_H
#define SWI_HISTORY_DIALECT_H

#include "history/call.h"

enum {
    SWI_MOST_COLOURS = 4 /* A dim of an image that is no longer than this holds its channels. */
};

/* What a call in a fix does to its operand, and the arguments that its spelling is given. */
typedef enum swi_deed {
    SWI_DEED_RESHAPE,   /* the new shape */
    SWI_DEED_PERMUTE,   /* the order of the dims */
    SWI_DEED_FLIP,      /* nothing; it transposes a matrix */
    SWI_DEED_SQUEEZE,   /* the dims */
    SWI_DEED_INDEX,     /* the subscripts */
    SWI_DEED_BROADCAST, /* the new shape */
    SWI_DEED_REPEAT,    /* the number of copies of each entry, and the dim */
    SWI_DEED_CONVERT,   /* the dtype */
    SWI_DEED_COPY,      /* nothing */
    SWI_DEED_PACK,      /* nothing; it makes the operand contiguous */
    SWI_DEEDS
} swi_deed;

/* The code before the operand, and a call's form for the code after it. Both are NULL for a deed
 * that has no meaning in the dialect. */
typedef struct swi_spelling {
    const char *opening, *form;
} swi_spelling;

typedef struct swi_dialect {
    bool has_strides; /* Otherwise a program cannot tell a view from a copy. */
    bool has_channels_last;
    const char *noun, *a_noun, *entries;  /* "tensor", "a tensor", and a list that is joined */
    const char *view, *expanded, *resize; /* These name those operations in a sentence. */
    const char *keepdim, *dim;            /* These are keywords, the last with {0} as its value. */
    const char *cat, *stack;              /* These are calls along dim {0}. */
    const char *interleave, *tile;        /* These take {0} and dim {1}, and the tuple {}. */
    const swi_spelling
        *spellings; /* There is one for each deed, or NULL if a call's own form is. */
} swi_dialect;

/* Returns the dialect of the site, which may be NULL. */
sw_dialect swi_dialect_name(const sw_site *site);

const swi_dialect *swi_dialect_called(sw_dialect name);

static inline const swi_dialect *swi_dialect_at(const sw_site *site) {
    return swi_dialect_called(swi_dialect_name(site));
}

#endif
