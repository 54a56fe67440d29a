/* The copy engine. */
#ifndef SWI_LOOP_COPY_COPY_H
#define SWI_LOOP_COPY_COPY_H

#include <stridewise/dtype.h>

/* Elements in memory. `data` is element [0, 0, ...], aligned for the dtype. Strides count elements
 * and may be negative or zero; that of a dimension of size 1 may be anything. */
typedef struct swi_operand {
    char *data;
    sw_dtype dtype;
    const int64_t *strides;
} swi_operand;

/* Copies and converts every element. It cannot fail: without memory it is only slower. The operands
 * must not overlap each other, and `to` may overlap itself only if `from` is one repeated element.
 */
void swi_copy(int rank, const int64_t *shape, swi_operand to, swi_operand from);

/* Converts `count` adjacent elements on the calling thread. */
void swi_convert(void *to, sw_dtype to_dtype, const void *from, sw_dtype from_dtype, int64_t count);

/* Elements that are `step` bytes apart. */
typedef struct swi_strided_run {
    char *data;
    sw_dtype dtype;
    int64_t step, count;
} swi_strided_run;

/* Converts the run to `via`, and that to adjacent elements of `dtype`. */
void swi_load_run(void *to, sw_dtype dtype, sw_dtype via, swi_strided_run from);

/* Converts adjacent elements of `dtype` into the run. */
void swi_store_run(swi_strided_run to, const void *from, sw_dtype dtype);

#endif
