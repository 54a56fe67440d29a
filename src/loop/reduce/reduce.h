/* Reducing some dims of a strided operand. */
#ifndef SWI_LOOP_REDUCE_REDUCE_H
#define SWI_LOOP_REDUCE_REDUCE_H

#include "kernels/reductions.h"
#include "loop/copy/copy.h"

/* What becomes of the elements, in order. */
typedef struct swi_recipe {
    sw_dtype via;     /* each is converted to this, */
    sw_dtype working; /* and then to this, of which bool is folded as uint8; */
    bool raises;      /* if this is set, it becomes |x|^power, which is real; */
    double power;
    swi_fold fold; /* they are folded; */
    bool scales;   /* if this is set, the total becomes (total / divisor)^exponent */
    double divisor, exponent;
} swi_recipe;

/* The results are row-major over the dims that are not reduced. Either may be NULL. An index counts
 * in row-major order over the reduced dims. */
typedef struct swi_reduction {
    int rank;
    const int64_t *shape; /* with no size of 0 */
    uint64_t reduced;     /* a bit for each dim */
    swi_operand input;
    char *values;
    sw_dtype dtype; /* of the values */
    int64_t *indices;
} swi_reduction;

/* Returns false if memory runs out. */
bool swi_reduce(const swi_reduction *reduction, const swi_recipe *recipe);

#endif
