/* Runs an elementwise kernel over strided operands of any dtypes, in one pass. */
#ifndef SWI_LOOP_MAP_MAP_H
#define SWI_LOOP_MAP_MAP_H

#include "kernels/kernels.h"
#include "loop/walk.h"

/* Each array has the output first, and then the inputs. An input is converted from its own dtype to
 * `rounded` and then to `computed`, which the kernel takes, and the output the other way. */
typedef struct swi_map {
    swi_map_kernel *kernel;
    /* If not NULL, it takes runs that meet one element of operand 2. */
    swi_map_kernel *kernel_by_number;
    const void *settings;
    int cost;  /* The kernel takes about as long as so many copies; 0 counts as 1. */
    int count; /* It counts the operands, the output included. */
    swi_operand operands[SWI_MAX_OPERANDS];
    sw_dtype rounded[SWI_MAX_OPERANDS], computed[SWI_MAX_OPERANDS];
} swi_map;

/* Computes every element. It cannot fail: without memory it is only slower. The output may not
 * overlap itself, nor an input unless that has the very same elements. */
void swi_run_map(const swi_map *map, sw_dims shape);

/* Says whether a kernel that gives bools gives only true. The output operand is not used. */
bool swi_map_holds(const swi_map *map, sw_dims shape);

#endif
