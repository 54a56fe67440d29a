/* What the operations that make tensors from nothing share. */
#ifndef SWI_OPS_CREATE_CREATE_H
#define SWI_OPS_CREATE_CREATE_H

#include <stridewise/create.h>

#include "ops/rule.h"

#define SWI_CREATE "create the tensor"

/* These are members of the descriptor of an operation that makes a tensor like its operand, the
 * model. The call's first number is the memory format. */
#define SWI_LIKE(code) .form = (code), .verb = "make a tensor like", .traits = SWI_LAYOUT_ONLY

/* The settings of each begin with this. */
typedef struct swi_creation {
    sw_dtype dtype;
    sw_device device;
} swi_creation;

/* Checks the dtype and the device, and lays the result out like the job's model. If there is none,
 * the result is row-major, of `shape`. */
bool swi_plan_creation(swi_job *job, sw_dims shape, swi_result_plan *out);

/* Writes the elements numbered from `first` to `values`. It is called from several threads. */
typedef void swi_producer(const void *context, int64_t first, int64_t count, void *values);

/* Fills `count` adjacent elements with what `produce` gives in `dtype`. */
void swi_generate(swi_operand to, int64_t count, sw_dtype dtype, swi_producer *produce,
                  const void *context);

/* Sets aside the generator's next `count` draws, and returns their origin for swi_draw. */
uint64_t swi_reserve_draws(sw_generator *generator, uint64_t count);

#endif
