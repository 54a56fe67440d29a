/* The reductions that compare. */
#include "ops/reduce/reduction.h"

#define GREATEST "find the greatest in"
#define LEAST "find the least in"

static swi_reduction_request request_for(const sw_tensor *tensor, swi_fold fold) {
    sw_dtype dtype = tensor->step->dtype;
    bool searches = fold == SWI_FOLD_ARGMAX || fold == SWI_FOLD_ARGMIN;
    /* Bytes that are both true must tie. */
    sw_dtype working = searches && dtype == SW_BOOL ? SW_UINT8 : swi_compute_dtype(dtype);
    return (swi_reduction_request){.recipe = {.via = dtype, .working = working, .fold = fold},
                                   .dtype = dtype,
                                   .has_indices = searches,
                                   .needs_entries = true,
                                   .if_empty = SW_INDEX_ERROR};
}

static sw_tensor *extreme(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                          swi_fold fold) {
    static const swi_reduction_wording wordings[] = {{GREATEST, SWI_FORMS("amax", "", "")},
                                                     {LEAST, SWI_FORMS("amin", "", "")}};
    swi_call call = swi_reduction_call(&wordings[fold == SWI_FOLD_MIN], dims, keepdim);
    sw_error *error = swi_check_reducible(site, &call, tensor, SWI_ORDERED);
    if (error)
        return swi_tensor_failing(error);
    swi_reduction_request request = request_for(tensor, fold);
    request.if_empty = dims.count ? SW_INDEX_ERROR : SW_RUNTIME_ERROR;
    return swi_run_reduction(site, &call, tensor, &request).values;
}

sw_tensor *sw_amax_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    return extreme(site, tensor, dims, keepdim, SWI_FOLD_MAX);
}

sw_tensor *sw_amin_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    return extreme(site, tensor, dims, keepdim, SWI_FOLD_MIN);
}

static sw_pair search(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim,
                      swi_fold fold) {
    static const swi_reduction_wording wordings[] = {{GREATEST, SWI_FORMS("max", "", "")},
                                                     {LEAST, SWI_FORMS("min", "", "")}};
    swi_call call =
        swi_reduction_call(&wordings[fold == SWI_FOLD_ARGMIN], sw_dims_of(&dim, 1), keepdim);
    sw_error *error = swi_check_reducible(site, &call, tensor, SWI_ORDERED);
    if (error)
        return swi_pair_failing(error);
    swi_reduction_request request = request_for(tensor, fold);
    return swi_run_reduction(site, &call, tensor, &request);
}

sw_pair sw_max_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    return search(site, tensor, dim, keepdim, SWI_FOLD_ARGMAX);
}

sw_pair sw_min_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    return search(site, tensor, dim, keepdim, SWI_FOLD_ARGMIN);
}

static sw_tensor *locate(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim,
                         swi_fold fold) {
    static const swi_reduction_wording wordings[] = {{GREATEST, SWI_FORMS("argmax", "", "")},
                                                     {LEAST, SWI_FORMS("argmin", "", "")}};
    swi_call call = swi_reduction_call(&wordings[fold == SWI_FOLD_ARGMIN],
                                       sw_dims_of(&dim, dim != SW_OMITTED), keepdim);
    sw_error *error = swi_check_reducible(site, &call, tensor, SWI_ORDERED_NUMBERS);
    if (error)
        return swi_tensor_failing(error);
    swi_reduction_request request = request_for(tensor, fold);
    request.omits_values = true;
    return swi_run_reduction(site, &call, tensor, &request).indices;
}

sw_tensor *sw_argmax_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    return locate(site, tensor, dim, keepdim, SWI_FOLD_ARGMAX);
}

sw_tensor *sw_argmin_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    return locate(site, tensor, dim, keepdim, SWI_FOLD_ARGMIN);
}

/* Some byte is true if the greatest is, and all are if the least is. */
static sw_tensor *test(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                       swi_fold fold) {
    static const swi_reduction_wording wordings[] = {{"test", SWI_FORMS("any", "", "")},
                                                     {"test", SWI_FORMS("all", "", "")}};
    swi_call call = swi_reduction_call(&wordings[fold == SWI_FOLD_MIN], dims, keepdim);
    sw_error *error = swi_check_reducible(site, &call, tensor, SWI_ANY_NUMBERS);
    if (error)
        return swi_tensor_failing(error);
    sw_dtype dtype = tensor->step->dtype == SW_UINT8 ? SW_UINT8 : SW_BOOL;
    swi_reduction_request request = {.recipe = {.via = dtype, .working = dtype, .fold = fold},
                                     .dtype = dtype,
                                     .are_truths = true,
                                     .of_nothing = fold == SWI_FOLD_MIN};
    return swi_run_reduction(site, &call, tensor, &request).values;
}

sw_tensor *sw_any_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    return test(site, tensor, dims, keepdim, SWI_FOLD_MAX);
}

sw_tensor *sw_all_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    return test(site, tensor, dims, keepdim, SWI_FOLD_MIN);
}
