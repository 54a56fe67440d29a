#include "catalog/reductions.h"

#include <string.h>

#include "catalog/bind.h"

void swi_give_pair(sw_pair pair, swi_result *out) {
    if (sw_failed(pair.values)) {
        out->error = sw_error_retain(sw_tensor_error(pair.values));
        sw_release(pair.values);
        sw_release(pair.indices);
        return;
    }
    out->pair[0] = pair.values;
    out->pair[1] = pair.indices;
}

sw_tensor *swi_test_truth(const sw_site *site, swi_truth_test *test, const swi_argument *a) {
    if (!a[1].given || a[1].list.count)
        return test(site, a[0].tensor, a[1].list, a[2].integer);
    SW_AUTO sw_tensor *singles = sw_unsqueeze_at(site, a[0].tensor, 0);
    return test(site, singles, SW_DIMS(0), false);
}

/* Reads an optional number into `*real`, which holds its default. */
static sw_error *read_real(const swi_context *context, const char *op, const char *name,
                           const swi_argument *argument, double *real) {
    if (!argument->given)
        return NULL;
    const sw_scalar *number = &argument->number;
    if (number->kind == SW_NUMBER_COMPLEX)
        return swi_complain(context, SW_RUNTIME_ERROR, op, "%s must be a real number", name);
    *real = number->kind == SW_NUMBER_FLOAT  ? number->parts[0]
            : number->kind == SW_NUMBER_UINT ? (double)number->natural
                                             : (double)number->integer;
    return NULL;
}

void swi_corrected_spread(const swi_context *context, const char *name, swi_spread *spread,
                          const swi_argument *a, swi_result *out) {
    double correction = 1;
    out->error = read_real(context, name, "correction", &a[2], &correction);
    if (!out->error)
        out->tensor = spread(&context->site, a[0].tensor, a[1].list, a[3].integer, correction);
}

static sw_tensor *norm(const swi_context *context, const swi_argument *a, double p) {
    if (!a[4].given)
        return sw_norm_at(&context->site, a[0].tensor, a[2].list, a[3].integer, p);
    return sw_norm_as_at(&context->site, a[0].tensor, a[2].list, a[3].integer, p,
                         (sw_dtype)a[4].integer);
}

void swi_numbered_norm(const swi_context *context, const swi_argument *a, swi_result *out) {
    double p = 2;
    out->error = read_real(context, "norm", "p", &a[1], &p);
    if (!out->error)
        out->tensor = norm(context, a, p);
}

void swi_named_norm(const swi_context *context, const swi_argument *a, swi_result *out) {
    if (strcmp(a[1].value->string, "fro") != 0)
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "norm",
                                  "p must be a number or \"fro\": there is no other matrix norm");
    else if (a[2].list.count > 2)
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "norm",
                                  "the Frobenius norm takes at most 2 dims; p=2 takes any number");
    else
        out->tensor = norm(context, a, 2);
}
