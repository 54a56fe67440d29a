/* Reducing some dims of a strided operand. */
#ifndef SWI_LOOP_REDUCE_REDUCE_H
#define SWI_LOOP_REDUCE_REDUCE_H

#include "kernels/reductions.h"
#include "loop/copy/copy.h"

/* A recipe says what becomes of the elements, in order. */
typedef struct swi_recipe {
    sw_dtype via;     /* Each element is converted to this dtype, */
    sw_dtype working; /* and then to this one. Bool is folded as uint8. */
    bool raises;      /* If this is set, the element becomes |x|^power, which is real. */
    double power;
    swi_fold fold; /* The elements are folded. */
    bool scales;   /* If this is set, the total becomes (total / divisor)^exponent. */
    double divisor, exponent;
} swi_recipe;

/* The results are row-major over the dims that are not reduced. Either may be NULL. An index counts
 * in row-major order over the reduced dims. */
typedef struct swi_reduction {
    int rank;
    const int64_t *shape; /* No size is 0. */
    uint64_t reduced;     /* It has a bit for each dim that is reduced. */
    swi_operand input;
    char *values;
    sw_dtype dtype; /* The values have this dtype. */
    int64_t *indices;
} swi_reduction;

/* Runs a reduction, and returns false if memory runs out. */
bool swi_reduce(const swi_reduction *reduction, const swi_recipe *recipe);

#endif
