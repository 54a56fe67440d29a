/* Ranking the steps that may be to blame for a failure. */
#ifndef SWI_EXPLAIN_SUSPECTS_H
#define SWI_EXPLAIN_SUSPECTS_H

#include "explain/claims.h"
#include "history/identity.h"

enum {
    SWI_MAX_SUSPECTS = 24
};

typedef struct swi_suspect {
    swi_blame origin;        /* This is the step, and what it gave the tensor. */
    const swi_axis *axis;    /* This is the axis that it made, or NULL. */
    const swi_step *builder; /* If this is not NULL, it built the layer whose work the step is. */
    size_t claim;            /* It lies in the history of this claim. */
    double weight;           /* Only the order of weights has a meaning. */
} swi_suspect;

typedef struct swi_suspects {
    swi_suspect values[SWI_MAX_SUSPECTS]; /* The likeliest is the first. */
    size_t count;
    bool blames_call; /* The failed call's own arguments are likelier than any of them. */
    bool failed;      /* Memory ran out. */
} swi_suspects;

/* Looks through the histories of the claims of a call that failed at `site`. */
void swi_find_suspects(swi_suspects *suspects, const sw_place *site, const swi_claim *claims,
                       size_t count);

/* Returns the first claim that has another value of a size or a rank, or NULL. */
const swi_claim *swi_rival_of(swi_blame own, const swi_claim *claims, size_t count);

/* These are the dims of a tensor, and those of the shape that a view asks for, that are left when
 * what the two have in common at either end is set aside. */
typedef struct swi_leftovers {
    sw_dims have, want;
    int first; /* This is the dim at which each begins. */
} swi_leftovers;

swi_leftovers swi_leftovers_of(sw_dims have, sw_dims want);

/* Says whether a layer or a product chose the size. */
bool swi_is_from_layer(swi_blame size);

/* Returns another dim that has the size which a layer wants of its input, or -1. The batch has it
 * only by chance, and so has an image's height when a layer chose the channels. */
int swi_dim_meant(swi_blame size, int64_t wanted);

#endif
