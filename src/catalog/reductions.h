/* The adapters of reductions.def. */
#ifndef SWI_CATALOG_REDUCTIONS_H
#define SWI_CATALOG_REDUCTIONS_H

#include "catalog/adapters.h"

typedef sw_tensor *truth_function(const sw_site *site, const sw_tensor *input, sw_dims dims,
                                  bool keepdim);

/* any() or all(). To PyTorch an empty list means no dims here, where the library takes it for all
 * of them, so the test then runs over a new dim of size 1. */
static inline sw_tensor *test_truth(const sw_site *site, truth_function *test,
                                    const sw_tensor *input, const sw_dims *dims, bool keepdim) {
    if (!dims || dims->count)
        return test(site, input, dims ? *dims : SW_NO_DIMS, keepdim);
    SW_AUTO sw_tensor *singles = sw_unsqueeze_at(site, input, 0);
    return test(site, singles, SW_DIMS(0), false);
}

typedef sw_tensor *spread_function(const sw_site *site, const sw_tensor *input, sw_dims dims,
                                   bool keepdim, double correction);

/* var() or std(), whose correction is 1 unless it is given. */
static inline sw_tensor *spread(const swi_context *context, const char *op,
                                spread_function *function, const sw_tensor *input, sw_dims dims,
                                bool keepdim, const sw_scalar *correction) {
    if (correction && correction->kind == SW_NUMBER_COMPLEX)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, op, "correction must be a real number");
    return function(&context->site, input, dims, keepdim,
                    correction ? swi_scalar_real(*correction) : 1);
}

static inline sw_tensor *norm(const swi_context *context, const sw_tensor *input, sw_scalar p,
                              sw_dims dims, bool keepdim, const sw_dtype *dtype) {
    if (p.kind == SW_NUMBER_COMPLEX)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "norm", "p must be a real number");
    return dtype ? sw_norm_as_at(&context->site, input, dims, keepdim, swi_scalar_real(p), *dtype)
                 : sw_norm_at(&context->site, input, dims, keepdim, swi_scalar_real(p));
}

static inline sw_tensor *named_norm(const swi_context *context, const sw_tensor *input,
                                    const char *p, sw_dims dims, bool keepdim,
                                    const sw_dtype *dtype) {
    if (strcmp(p, "fro") != 0)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "norm",
                           "p must be a number or \"fro\": there is no other matrix norm");
    if (dims.count > 2)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "norm",
                           "the Frobenius norm takes at most 2 dims; p=2 takes any number");
    return norm(context, input, sw_scalar_int(2), dims, keepdim, dtype);
}

#endif
