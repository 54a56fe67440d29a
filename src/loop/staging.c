#include "loop/staging.h"

#include <stdalign.h>

#include "base/checked.h"
#include "base/cpu.h"
#include "kernels/kernels.h"

enum {
    BATCH = 256
};

static void load(char *to, sw_dtype dtype, swi_strided_run from) {
    int64_t size = swi_dtypes[from.dtype].size;
    if (from.step == size) {
        swi_convert(to, dtype, from.data, from.dtype, from.count);
    } else if (dtype == from.dtype) {
        swi_active_kernels()->copy_run(to, size, from.data, from.step, from.count, size);
    } else {
        alignas(SWI_CACHE_LINE) char batch[BATCH * SWI_MAX_ELEMENT_SIZE];
        for (int64_t done = 0; done < from.count; done += BATCH) {
            int64_t count = swi_min(BATCH, from.count - done);
            swi_active_kernels()->copy_run(batch, size, from.data + done * from.step, from.step,
                                           count, size);
            swi_convert(to + done * swi_dtypes[dtype].size, dtype, batch, from.dtype, count);
        }
    }
}

void swi_load_run(void *to, sw_dtype dtype, sw_dtype via, swi_strided_run from) {
    if (via == dtype || via == from.dtype) {
        load(to, dtype, from);
        return;
    }
    alignas(SWI_CACHE_LINE) char batch[BATCH * SWI_MAX_ELEMENT_SIZE];
    for (int64_t done = 0; done < from.count; done += BATCH) {
        int64_t count = swi_min(BATCH, from.count - done);
        load(batch, via,
             (swi_strided_run){.data = from.data + done * from.step,
                               .dtype = from.dtype,
                               .step = from.step,
                               .count = count});
        swi_convert((char *)to + done * swi_dtypes[dtype].size, dtype, batch, via, count);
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
