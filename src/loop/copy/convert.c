/* Converting runs on the calling thread. */
#include <stdalign.h>
#include <string.h>

#include "base/checked.h"
#include "base/cpu.h"
#include "kernels/kernels.h"
#include "loop/copy/copy.h"

enum {
    BATCH = 256
};

static bool is_integral(sw_dtype dtype) {
    return swi_dtypes[dtype].kind != SW_NUMBER_FLOAT && swi_dtypes[dtype].kind != SW_NUMBER_COMPLEX;
}

/* Returns the dtype to pass through when a pair has no direct loop. It loses nothing, except that
 * bfloat16 and float8 are reached through float32, as they are in PyTorch. */
static sw_dtype intermediate_dtype(sw_dtype to, sw_dtype from) {
    if (swi_real_dtype(from) != from)
        return swi_real_dtype(from);
    if (swi_real_dtype(to) != to)
        return swi_real_dtype(to);
    return is_integral(to) && is_integral(from) ? SW_INT64 : SW_FLOAT32;
}

void swi_convert(void *to, sw_dtype to_dtype, const void *from, sw_dtype from_dtype,
                 int64_t count) {
    if (count <= 0)
        return;
    int64_t to_size = swi_dtypes[to_dtype].size, from_size = swi_dtypes[from_dtype].size;
    swi_conversion *direct = swi_active_kernels()->convert[to_dtype][from_dtype];
    if (to_dtype == from_dtype) {
        memcpy(to, from, (size_t)(count * to_size));
    } else if (direct) {
        direct(to, from, count);
    } else {
        alignas(SWI_CACHE_LINE) char batch[BATCH * sizeof(double)];
        sw_dtype middle = intermediate_dtype(to_dtype, from_dtype);
        for (int64_t done = 0; done < count; done += BATCH) {
            int64_t length = swi_min(BATCH, count - done);
            swi_convert(batch, middle, (const char *)from + done * from_size, from_dtype, length);
            swi_convert((char *)to + done * to_size, to_dtype, batch, middle, length);
        }
    }
}

void swi_load_run(void *to, sw_dtype dtype, sw_dtype via, swi_strided_run from) {
    int64_t size = swi_dtypes[from.dtype].size;
    if (via == dtype)
        via = from.dtype;
    if (via == from.dtype && from.step == size) {
        swi_convert(to, dtype, from.data, from.dtype, from.count);
    } else if (via == dtype) {
        swi_active_kernels()->copy_run(to, size, from.data, from.step, from.count, size);
    } else {
        alignas(SWI_CACHE_LINE) char batch[BATCH * SWI_MAX_ELEMENT_SIZE];
        swi_strided_run part = from;
        for (int64_t done = 0; done < from.count; done += BATCH) {
            part.data = from.data + done * from.step;
            part.count = swi_min(BATCH, from.count - done);
            swi_load_run(batch, via, via, part);
            swi_convert((char *)to + done * swi_dtypes[dtype].size, dtype, batch, via, part.count);
        }
    }
}

void swi_store_run(swi_strided_run to, const void *from, sw_dtype dtype) {
    int64_t size = swi_dtypes[to.dtype].size;
    if (to.step == size || to.count == 1) {
        swi_convert(to.data, to.dtype, from, dtype, to.count);
        return;
    }
    alignas(SWI_CACHE_LINE) char batch[BATCH * SWI_MAX_ELEMENT_SIZE];
    for (int64_t done = 0; done < to.count; done += BATCH) {
        int64_t count = swi_min(BATCH, to.count - done);
        swi_convert(batch, to.dtype, (const char *)from + done * swi_dtypes[dtype].size, dtype,
                    count);
        swi_active_kernels()->copy_run(to.data + done * to.step, to.step, batch, size, count, size);
    }
}
