/* What other operations borrow from the random generators. */
#ifndef SWI_OPS_CREATE_RANDOM_H
#define SWI_OPS_CREATE_RANDOM_H

#include <stridewise/create.h>

/* Sets aside the generator's next `count` draws, and returns their origin for swi_draw. */
uint64_t swi_reserve_draws(sw_generator *generator, uint64_t count);

#endif
