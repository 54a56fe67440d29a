/* Where the sizes of tensors came from. */
#include <stridewise/explain.h>

#include "base/struct_size.h"
#include "explain/sizes.h"
#include "history/axes.h"
#include "tensor/tensor.h"

static sw_error *read_claim(const swi_attempt *attempt, sw_size_claim claim, swi_size *size) {
    if (swi_failed(claim.tensor))
        return swi_error_of(attempt, claim.tensor);
    *size = (swi_size){
        .step = claim.tensor->step, .dim = -1, .name = claim.name ? claim.name : "the tensor"};
    sw_refusal why;
    return claim.dim == SW_OMITTED ||
                   swi_wrap_real_dim(claim.dim, size->step->rank, &size->dim, &why)
               ? NULL
               : swi_explain_failure(attempt, &why);
}

sw_error *sw_check_sizes_at(const sw_site *site, sw_kind kind, const char *message,
                            sw_size_claim blamed, sw_size_claim other) {
    swi_attempt attempt = {.site = site, .call = &(swi_call){.verb = "compare the sizes"}};
    swi_size first = {0}, second = {0};
    sw_error *error = read_claim(&attempt, blamed, &first);
    if (error || (error = read_claim(&attempt, other, &second)))
        return error;
    return swi_explain_sizes(&attempt, sw_kind_name(kind) ? kind : SW_SIZE_MISMATCH,
                             message ? message : "two sizes differ", first, second);
}

sw_error *sw_check_layer_input_at(const sw_site *site, sw_size_claim input, sw_size_claim weight,
                                  int64_t groups) {
    swi_attempt attempt = {.site = site,
                           .call = &(swi_call){.form = "the layer", .verb = "compare the sizes"}};
    swi_size given = {0}, own = {0};
    sw_error *error = read_claim(&attempt, input, &given);
    if (error || (error = read_claim(&attempt, weight, &own)))
        return error;
    if (given.dim < 0 || own.dim < 0 || groups < 1)
        return SWI_FAIL(&attempt, .reason = "it needs two dims and at least one group");
    return swi_explain_layer_input(&attempt, given, own, groups);
}

bool sw_trace_size(const sw_tensor *tensor, int64_t dim, sw_size_origin *origin) {
    swi_blame size = {.fault = dim == SW_OMITTED ? SW_FAULT_RANK : SW_FAULT_SIZE};
    if (swi_failed(tensor) || !origin ||
        (dim != SW_OMITTED &&
         !swi_wrap_real_dim(dim, tensor->step->rank, &size.dims[0], &(sw_refusal){0})))
        return false;
    size.step = tensor->step;
    size = swi_blame_origin(size);
    if (!size.step)
        return false;
    swi_axis_origin axis = dim == SW_OMITTED ? (swi_axis_origin){.first = -1, .last = -1}
                                             : swi_step_axis(size.step, size.dims[0]);
    sw_size_origin found = {.struct_size = sizeof found,
                            .before =
                                size.step->parent ? swi_step_shape(size.step->parent) : SW_NO_DIMS,
                            .after = swi_step_shape(size.step),
                            .first = axis.first,
                            .last = axis.last,
                            .is_whole = axis.change == SWI_AXIS_MERGED,
                            .is_shared = true};
    for (const swi_step *step = tensor->step; step != size.step; step = step->parent)
        found.is_shared &= step->effect == SWI_SHARED;
    return SWI_COPY_STRUCT(origin, &found);
}
