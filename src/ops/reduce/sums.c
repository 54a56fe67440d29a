/* The reductions that add or multiply. */
#include <math.h>

#include "ops/reduce/reduction.h"

#define PLAIN_AND_AS(verb, name)                                                                   \
    { {verb, SWI_FORMS(name, "", "")}, {verb, SWI_FORMS(name, ", ", "dtype=%d")}, }

static const swi_reduction_wording sums[] = PLAIN_AND_AS("sum", "sum"),
                                   products[] = PLAIN_AND_AS("take the product of", "prod"),
                                   means[] = PLAIN_AND_AS("take the mean of", "mean");

/* In this file a NULL `as` means that the caller names no dtype. */
static sw_error *check(const sw_site *site, swi_call *call, const sw_tensor *tensor,
                       swi_domain domain, const sw_dtype *as) {
    if (!as)
        return swi_check_reducible(site, call, tensor, domain);
    call->numbers[0] = (int)*as;
    return swi_check_reducible_as(site, call, tensor, domain, *as);
}

static sw_tensor *total(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                        const sw_dtype *as, swi_fold fold) {
    const swi_reduction_wording *wordings = fold == SWI_FOLD_SUM ? sums : products;
    swi_call call = swi_reduction_call(&wordings[as != NULL], dims, keepdim);
    sw_error *error = check(site, &call, tensor, SWI_ANY_NUMBERS, as);
    if (error)
        return swi_tensor_failing(error);
    sw_dtype dtype = as ? *as : swi_sum_dtype(tensor->step->dtype);
    swi_reduction_request request = {
        .recipe = {.via = dtype, .working = swi_accumulator(dtype), .fold = fold},
        .dtype = dtype,
        .of_nothing = fold != SWI_FOLD_SUM};
    return swi_run_reduction(site, &call, tensor, &request).values;
}

sw_tensor *sw_sum_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    return total(site, tensor, dims, keepdim, NULL, SWI_FOLD_SUM);
}

sw_tensor *sw_sum_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                        sw_dtype dtype) {
    return total(site, tensor, dims, keepdim, &dtype, SWI_FOLD_SUM);
}

sw_tensor *sw_prod_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    return total(site, tensor, dims, keepdim, NULL, SWI_FOLD_PRODUCT);
}

sw_tensor *sw_prod_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                         sw_dtype dtype) {
    return total(site, tensor, dims, keepdim, &dtype, SWI_FOLD_PRODUCT);
}

/* As in PyTorch, a mean in a half type does not round the elements to that type first. */
static sw_tensor *mean(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                       const sw_dtype *as) {
    swi_call call = swi_reduction_call(&means[as != NULL], dims, keepdim);
    sw_error *error = check(site, &call, tensor, SWI_FRACTIONS, as);
    if (error)
        return swi_tensor_failing(error);
    sw_dtype dtype = as ? *as : tensor->step->dtype, working = swi_accumulator(dtype);
    swi_reduction_request request = {.recipe = {.via = working,
                                                .working = working,
                                                .fold = SWI_FOLD_SUM,
                                                .scales = true,
                                                .exponent = 1},
                                     .dtype = dtype,
                                     .divides = true,
                                     .of_nothing = NAN};
    return swi_run_reduction(site, &call, tensor, &request).values;
}

sw_tensor *sw_mean_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim) {
    return mean(site, tensor, dims, keepdim, NULL);
}

sw_tensor *sw_mean_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                         sw_dtype dtype) {
    return mean(site, tensor, dims, keepdim, &dtype);
}

/* A whole number is written without a fraction, as a caller would. */
static sw_scalar as_written(double number) {
    bool is_whole = fabs(number) < 0x1p53 && number == (double)(int64_t)number;
    return is_whole ? sw_scalar_int((int64_t)number) : sw_scalar_float(number);
}

#define USUAL_AND_CORRECTED(verb, name)                                                            \
    { {verb, SWI_FORMS(name, "", "")}, {verb, SWI_FORMS(name, ", ", "correction=%v")}, }

static sw_tensor *spread(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                         double correction, bool takes_root) {
    static const swi_reduction_wording wordings[2][2] = {
        USUAL_AND_CORRECTED("take the variance of", "var"),
        USUAL_AND_CORRECTED("take the standard deviation of", "std")};
    swi_call call = swi_reduction_call(&wordings[takes_root][correction != 1], dims, keepdim);
    sw_scalar written = as_written(correction);
    call.extra = &written;
    call.extra_size = sizeof written;
    sw_error *error = swi_check_reducible(site, &call, tensor, SWI_FRACTIONS);
    if (error)
        return swi_tensor_failing(error);
    sw_dtype working = swi_accumulator(tensor->step->dtype);
    swi_reduction_request request = {.recipe = {.via = working,
                                                .working = working,
                                                .fold = SWI_FOLD_MOMENTS,
                                                .scales = true,
                                                .exponent = takes_root ? 0.5 : 1},
                                     .dtype = swi_real_dtype(tensor->step->dtype),
                                     .divides = true,
                                     .correction = correction,
                                     .of_nothing = NAN};
    return swi_run_reduction(site, &call, tensor, &request).values;
}

sw_tensor *sw_var_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                     double correction) {
    return spread(site, tensor, dims, keepdim, correction, false);
}

sw_tensor *sw_std_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                     double correction) {
    return spread(site, tensor, dims, keepdim, correction, true);
}

static swi_recipe norm_recipe(sw_dtype working, double p) {
    if (isinf(p))
        return (swi_recipe){.via = working,
                            .working = working,
                            .raises = true,
                            .power = 1,
                            .fold = p > 0 ? SWI_FOLD_MAX : SWI_FOLD_MIN};
    if (p == 0 || p == 1)
        return (swi_recipe){
            .via = working, .working = working, .raises = true, .power = p, .fold = SWI_FOLD_SUM};
    if (p == 2 && swi_real_dtype(working) == working)
        return (swi_recipe){.via = working,
                            .working = working,
                            .raises = false,
                            .power = p,
                            .fold = SWI_FOLD_SQUARES,
                            .scales = true,
                            .divisor = 1,
                            .exponent = 1 / p};
    return (swi_recipe){.via = working,
                        .working = working,
                        .raises = true,
                        .power = p,
                        .fold = SWI_FOLD_SUM,
                        .scales = true,
                        .divisor = 1,
                        .exponent = 1 / p};
}

static bool widens(sw_dtype from, sw_dtype to) {
    sw_dtype promoted;
    return swi_dtypes[from].kind == swi_dtypes[to].kind && sw_promote_types(from, to, &promoted) &&
           promoted == to;
}

static sw_tensor *norm(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                       double p, const sw_dtype *as) {
    static const swi_reduction_wording wordings[] = {
        {"take the norm of",
         {"norm(%v)", "norm(%v, keepdim=True)", "norm(%v, %o)", "norm(%v, %o, keepdim=True)"}},
        {"take the norm of",
         {"norm(%v, dtype=%d)", "norm(%v, keepdim=True, dtype=%d)", "norm(%v, %o, dtype=%d)",
          "norm(%v, %o, keepdim=True, dtype=%d)"}}};
    swi_call call = swi_reduction_call(&wordings[as != NULL], dims, keepdim);
    sw_scalar written = as_written(p);
    call.extra = &written;
    call.extra_size = sizeof written;
    sw_error *error = check(site, &call, tensor, SWI_FRACTIONS, as);
    if (error)
        return swi_tensor_failing(error);
    sw_dtype own = tensor->step->dtype, dtype = as ? *as : own;
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (!widens(own, dtype))
        return swi_tensor_failing(SWI_FAIL(
            &attempt, .facts = {dtype, own},
            .reason = "the dtype must be of the same kind as {1:dtype} and hold all its values, "
                      "and {0:dtype} is not"));
    swi_reduction_request request = {.recipe = norm_recipe(swi_accumulator(dtype), p),
                                     .dtype = swi_real_dtype(dtype),
                                     .needs_entries = p < 0 || isinf(p)};
    return swi_run_reduction(site, &call, tensor, &request).values;
}

sw_tensor *sw_norm_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                      double p) {
    return norm(site, tensor, dims, keepdim, p, NULL);
}

sw_tensor *sw_norm_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                         double p, sw_dtype dtype) {
    return norm(site, tensor, dims, keepdim, p, &dtype);
}
