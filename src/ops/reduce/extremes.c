/* The reductions that compare. */
#include "ops/reduce/reduction.h"

#define GREATEST SWI_REDUCTION("find the greatest in", 0), .plan = swi_plan_reducing
#define LEAST SWI_REDUCTION("find the least in", 0), .plan = swi_plan_reducing

static swi_reducing comparing(const sw_tensor *tensor, const swi_reduction_forms *forms,
                              swi_fold fold) {
    sw_dtype dtype = sw_tensor_dtype(tensor);
    bool searches = fold == SWI_FOLD_ARGMAX || fold == SWI_FOLD_ARGMIN;
    /* Bytes that are both true must tie. */
    sw_dtype working = searches && dtype == SW_BOOL ? SW_UINT8 : swi_compute_dtype(dtype);
    return (swi_reducing){.forms = forms,
                          .domain = SWI_ORDERED,
                          .recipe = {.via = dtype, .working = working, .fold = fold},
                          .dtype = dtype,
                          .needs_entries = true,
                          .if_empty = SW_INDEX_ERROR};
}

sw_tensor *sw_amax_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    static const swi_op op = {GREATEST};
    static const swi_reduction_forms forms = SWI_FORMS("amax", "", "");
    swi_reducing how = comparing(tensor, &forms, SWI_FOLD_MAX);
    how.if_empty = dims.count ? SW_INDEX_ERROR : SW_RUNTIME_ERROR;
    return swi_reduce_tensor(site, &op, tensor, dims, keepdim, &how).values;
}

sw_tensor *sw_amin_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    static const swi_op op = {LEAST};
    static const swi_reduction_forms forms = SWI_FORMS("amin", "", "");
    swi_reducing how = comparing(tensor, &forms, SWI_FOLD_MIN);
    how.if_empty = dims.count ? SW_INDEX_ERROR : SW_RUNTIME_ERROR;
    return swi_reduce_tensor(site, &op, tensor, dims, keepdim, &how).values;
}

sw_pair sw_max_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    static const swi_op op = {GREATEST, .extra_results = 1};
    static const swi_reduction_forms forms = SWI_FORMS("max", "", "");
    swi_reducing how = comparing(tensor, &forms, SWI_FOLD_ARGMAX);
    return swi_reduce_tensor(site, &op, tensor, sw_dims_of(&dim, 1), keepdim, &how);
}

sw_pair sw_min_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    static const swi_op op = {LEAST, .extra_results = 1};
    static const swi_reduction_forms forms = SWI_FORMS("min", "", "");
    swi_reducing how = comparing(tensor, &forms, SWI_FOLD_ARGMIN);
    return swi_reduce_tensor(site, &op, tensor, sw_dims_of(&dim, 1), keepdim, &how);
}

static sw_tensor *locate(const sw_site *site, const swi_op *op, const sw_tensor *tensor,
                         int64_t dim, bool keepdim, swi_reducing how) {
    how.domain = SWI_ORDERED_NUMBERS;
    how.dtype = SW_INT64;
    how.is_index = true;
    return swi_reduce_tensor(site, op, tensor, dim == SW_OMITTED ? SW_NO_DIMS : sw_dims_of(&dim, 1),
                             keepdim, &how)
        .values;
}

sw_tensor *sw_argmax_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    static const swi_op op = {GREATEST};
    static const swi_reduction_forms forms = SWI_FORMS("argmax", "", "");
    return locate(site, &op, tensor, dim, keepdim, comparing(tensor, &forms, SWI_FOLD_ARGMAX));
}

sw_tensor *sw_argmin_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim) {
    static const swi_op op = {LEAST};
    static const swi_reduction_forms forms = SWI_FORMS("argmin", "", "");
    return locate(site, &op, tensor, dim, keepdim, comparing(tensor, &forms, SWI_FOLD_ARGMIN));
}

/* Some byte is true if the greatest is, and all are if the least is. */
static swi_reducing testing(const sw_tensor *tensor, const swi_reduction_forms *forms,
                            swi_fold fold) {
    sw_dtype dtype = sw_tensor_dtype(tensor) == SW_UINT8 ? SW_UINT8 : SW_BOOL;
    return (swi_reducing){.forms = forms,
                          .recipe = {.via = dtype, .working = dtype, .fold = fold},
                          .dtype = dtype,
                          .are_truths = true,
                          .of_nothing = fold == SWI_FOLD_MIN ? 1 : 0};
}

sw_tensor *sw_any_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    static const swi_op op = {SWI_REDUCTION("test", 0), .plan = swi_plan_reducing};
    static const swi_reduction_forms forms = SWI_FORMS("any", "", "");
    swi_reducing how = testing(tensor, &forms, SWI_FOLD_MAX);
    return swi_reduce_tensor(site, &op, tensor, dims, keepdim, &how).values;
}

sw_tensor *sw_all_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    static const swi_op op = {SWI_REDUCTION("test", 0), .plan = swi_plan_reducing};
    static const swi_reduction_forms forms = SWI_FORMS("all", "", "");
    swi_reducing how = testing(tensor, &forms, SWI_FOLD_MIN);
    return swi_reduce_tensor(site, &op, tensor, dims, keepdim, &how).values;
}
