/* Composites that list positions. */
#include <stridewise.h>

#include "ops/driver.h"

static const sw_tensor *compose_repeat_positions(swi_job *job) {
    const sw_tensor *repeats = job->attempt.operands.values[0];
    sw_dtype dtype = sw_tensor_dtype(repeats) == SW_INT32 ? SW_INT32 : SW_INT64;
    const sw_tensor *positions = swi_keep(job, sw_arange_at(&job->inner_site, sw_scalar_int(0),
                                                            sw_scalar_int(sw_numel(repeats)),
                                                            sw_scalar_int(1), dtype, job->device));
    return swi_keep(job, sw_repeat_interleave_tensor_at(&job->inner_site, positions, repeats, 0));
}

sw_tensor *sw_repeat_positions_at(const sw_site *site, const sw_tensor *repeats) {
    static const swi_op op = {.form = "repeat_interleave(...)",
                              .verb = "repeat positions by",
                              .operands = {{"the repeats"}},
                              .compose = compose_repeat_positions};
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(repeats), NULL);
}

/* The driver gives only tensors, so this composite, which gives pieces, runs without it. */
sw_error *sw_nonzero_tuple_at(const sw_site *site, const sw_tensor *tensor, sw_pieces **pieces) {
    SW_AUTO sw_tensor *dims = sw_dim(tensor) ? sw_retain(tensor) : sw_unsqueeze_at(site, tensor, 0);
    SW_AUTO sw_tensor *rows = sw_nonzero_at(site, dims);
    return sw_unbind_at(site, rows, 1, pieces);
}
