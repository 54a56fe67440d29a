/* Moving a strided run to or from a buffer of another dtype, on the calling thread. */
#ifndef SWI_LOOP_STAGING_H
#define SWI_LOOP_STAGING_H

#include "loop/copy/copy.h"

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
