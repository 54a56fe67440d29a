/* What pooling and interpolation share. Both change an image's size and keep its channels. */
#ifndef SWI_OPS_RESAMPLE_RESAMPLE_H
#define SWI_OPS_RESAMPLE_RESAMPLE_H

#include "ops/resample/loop.h"
#include "ops/spatial/spatial.h"

/* Lays the result out with these `sizes`. It keeps the memory format of the input's `images` if
 * `may_keep_format` is set and the input has a batch. */
static inline bool swi_lay_out_resampled(swi_job *job, int dims, const sw_layout *images,
                                         const int64_t sizes[2], bool may_keep_format,
                                         swi_result_plan *out) {
    int64_t shape[] = {images->shape[SWI_BATCH], images->shape[SWI_CHANNEL], sizes[0], sizes[1]};
    bool keeps_format = may_keep_format && swi_rank(job, 0) == dims + 2;
    job->work = job->steps[0]->numel;
    return swi_from_images(job, dims, shape,
                           keeps_format ? sw_layout_memory_format(images) : SW_CONTIGUOUS_FORMAT,
                           out);
}

/* Reads the sizes that the caller asks for, as a pair. */
static inline bool swi_read_sizes(swi_job *job, sw_dims list, int dims, int64_t sizes[2]) {
    sizes[0] = sizes[1] = 1;
    return list.count ? swi_read_pair(job, list, dims, sizes)
                      : SWI_REFUSE_JOB(job, .reason = "the list of sizes is empty");
}

/* A filter that only picks elements takes uint8 too, which passes through float32 unharmed. */
static inline bool swi_can_resample(swi_job *job, sw_dtype dtype, bool only_picks) {
    return (only_picks && dtype == SW_UINT8) || swi_is_float(job, dtype);
}

#endif
