/* The reductions that add or multiply. Here a NULL `as` means that the caller names no dtype. */
#include <math.h>

#include "ops/reduce/reduction.h"

/* Returns the dtype in which elements are added or multiplied. */
static sw_dtype accumulator(sw_dtype dtype) {
    return swi_compute_dtype(swi_sum_dtype(dtype));
}

static sw_tensor *total(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                        const sw_dtype *as, swi_fold fold) {
    static const swi_op sum = {SWI_REDUCTION("sum", SWI_SUMS), .plan = swi_plan_reducing},
                        product = {SWI_REDUCTION("take the product of", 0),
                                   .plan = swi_plan_reducing};
    static const swi_reduction_forms sums = SWI_FORMS("sum", "", ""),
                                     sums_as = SWI_FORMS("sum", ", ", "dtype=%d"),
                                     products = SWI_FORMS("prod", "", ""),
                                     products_as = SWI_FORMS("prod", ", ", "dtype=%d");
    bool adds = fold == SWI_FOLD_SUM;
    sw_dtype dtype = as ? *as : swi_sum_dtype(sw_tensor_dtype(tensor));
    swi_reducing how = {.forms = adds ? (as ? &sums_as : &sums) : (as ? &products_as : &products),
                        .as = as,
                        .recipe = {.via = dtype, .working = accumulator(dtype), .fold = fold},
                        .dtype = dtype,
                        .of_nothing = adds ? 0 : 1};
    return swi_reduce_tensor(site, adds ? &sum : &product, tensor, dims, keepdim, &how).values;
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
    static const swi_op op = {SWI_REDUCTION("take the mean of", 0), .plan = swi_plan_reducing};
    static const swi_reduction_forms plain = SWI_FORMS("mean", "", ""),
                                     typed = SWI_FORMS("mean", ", ", "dtype=%d");
    sw_dtype dtype = as ? *as : sw_tensor_dtype(tensor), working = accumulator(dtype);
    swi_reducing how = {.forms = as ? &typed : &plain,
                        .domain = SWI_FRACTIONS,
                        .as = as,
                        .recipe = {.via = working,
                                   .working = working,
                                   .fold = SWI_FOLD_SUM,
                                   .scales = true,
                                   .exponent = 1},
                        .dtype = dtype,
                        .divides = true,
                        .of_nothing = NAN};
    return swi_reduce_tensor(site, &op, tensor, dims, keepdim, &how).values;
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

static sw_tensor *spread(const sw_site *site, const swi_op *op, const swi_reduction_forms *forms,
                         const sw_tensor *tensor, sw_dims dims, bool keepdim, double correction,
                         double exponent) {
    sw_scalar written = as_written(correction);
    sw_dtype dtype = sw_tensor_dtype(tensor), working = accumulator(dtype);
    swi_reducing how = {.forms = forms,
                        .written = &written,
                        .domain = SWI_FRACTIONS,
                        .recipe = {.via = working,
                                   .working = working,
                                   .fold = SWI_FOLD_MOMENTS,
                                   .scales = true,
                                   .exponent = exponent},
                        .dtype = swi_real_dtype(dtype),
                        .divides = true,
                        .correction = correction,
                        .of_nothing = NAN};
    return swi_reduce_tensor(site, op, tensor, dims, keepdim, &how).values;
}

sw_tensor *sw_var_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                     double correction) {
    static const swi_op op = {SWI_REDUCTION("take the variance of", 0), .plan = swi_plan_reducing};
    static const swi_reduction_forms usual = SWI_FORMS("var", "", ""),
                                     corrected = SWI_FORMS("var", ", ", "correction=%v");
    return spread(site, &op, correction == 1 ? &usual : &corrected, tensor, dims, keepdim,
                  correction, 1);
}

sw_tensor *sw_std_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                     double correction) {
    static const swi_op op = {SWI_REDUCTION("take the standard deviation of", 0),
                              .plan = swi_plan_reducing};
    static const swi_reduction_forms usual = SWI_FORMS("std", "", ""),
                                     corrected = SWI_FORMS("std", ", ", "correction=%v");
    return spread(site, &op, correction == 1 ? &usual : &corrected, tensor, dims, keepdim,
                  correction, 0.5);
}

static swi_recipe norm_recipe(sw_dtype working, double p) {
    swi_recipe recipe = {
        .via = working, .working = working, .raises = true, .power = p, .fold = SWI_FOLD_SUM};
    if (isinf(p)) {
        recipe.power = 1;
        recipe.fold = p > 0 ? SWI_FOLD_MAX : SWI_FOLD_MIN;
    } else if (p != 0 && p != 1) {
        recipe.scales = true;
        recipe.divisor = 1;
        recipe.exponent = 1 / p;
    }
    if (p == 2 && swi_real_dtype(working) == working) {
        recipe.raises = false;
        recipe.fold = SWI_FOLD_SQUARES;
    }
    return recipe;
}

static bool plan_norm(swi_job *job, swi_result_plan *out) {
    const sw_dtype *as = ((const swi_reducing *)job->settings)->as;
    sw_dtype own = job->steps[0]->dtype, promoted;
    return swi_plan_reducing(job, out) &&
           (!as ||
            (swi_dtypes[own].kind == swi_dtypes[*as].kind &&
             sw_promote_types(own, *as, &promoted) && promoted == *as) ||
            SWI_REFUSE_JOB(
                job, .facts = {*as, own},
                .reason =
                    "the dtype must be of the same kind as {1:dtype} and hold all its values, "
                    "and {0:dtype} is not"));
}

static sw_tensor *norm(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                       double p, const sw_dtype *as) {
    static const swi_op op = {SWI_REDUCTION("take the norm of", SWI_MEASURES), .plan = plan_norm};
    static const swi_reduction_forms plain = {"norm(%v)", "norm(%v, keepdim=True)", "norm(%v, %o)",
                                              "norm(%v, %o, keepdim=True)"},
                                     typed = {"norm(%v, dtype=%d)",
                                              "norm(%v, keepdim=True, dtype=%d)",
                                              "norm(%v, %o, dtype=%d)",
                                              "norm(%v, %o, keepdim=True, dtype=%d)"};
    sw_scalar written = as_written(p);
    sw_dtype dtype = as ? *as : sw_tensor_dtype(tensor);
    swi_reducing how = {.forms = as ? &typed : &plain,
                        .written = &written,
                        .domain = SWI_FRACTIONS,
                        .as = as,
                        .recipe = norm_recipe(accumulator(dtype), p),
                        .dtype = swi_real_dtype(dtype),
                        .needs_entries = p < 0 || isinf(p)};
    return swi_reduce_tensor(site, &op, tensor, dims, keepdim, &how).values;
}

sw_tensor *sw_norm_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                      double p) {
    return norm(site, tensor, dims, keepdim, p, NULL);
}

sw_tensor *sw_norm_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims, bool keepdim,
                         double p, sw_dtype dtype) {
    return norm(site, tensor, dims, keepdim, p, &dtype);
}
