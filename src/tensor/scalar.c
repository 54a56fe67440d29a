#include "tensor/scalar.h"

#include <math.h>

#include "loop/copy/copy.h"

/* A scalar of each kind is laid out as this dtype. */
static const sw_dtype widest[] = {
    [SW_NUMBER_BOOL] = SW_INT64,         [SW_NUMBER_INT] = SW_INT64,
    [SW_NUMBER_UINT] = SW_UINT64,        [SW_NUMBER_FLOAT] = SW_FLOAT64,
    [SW_NUMBER_COMPLEX] = SW_COMPLEX128,
};

sw_scalar swi_scalar_load(const void *element, sw_dtype dtype) {
    sw_scalar value = {.kind = swi_dtypes[dtype].kind, .parts = {0, 0}};
    swi_convert(value.parts, widest[value.kind], element, dtype, 1);
    return value;
}

void swi_scalar_store(sw_scalar value, void *element, sw_dtype dtype) {
    swi_convert(element, dtype, value.parts, widest[value.kind], 1);
}

static bool fits_integer(sw_scalar value, const swi_dtype_facts *facts) {
    bool is_signed = facts->kind == SW_NUMBER_INT;
    if (value.kind >= SW_NUMBER_FLOAT) {
        double bound = ldexp(1, facts->digits);
        return value.parts[0] < bound && value.parts[0] >= (is_signed ? -bound : 0);
    }
    uint64_t largest = UINT64_MAX >> (64 - facts->digits);
    if (value.kind == SW_NUMBER_UINT || value.integer >= 0)
        return value.natural <= largest;
    return -value.natural - is_signed <= largest;
}

static bool fits_float(double value, sw_dtype dtype) {
    return isinf(value) ? dtype != SW_FLOAT8_E4M3FN : !(fabs(value) > swi_dtypes[dtype].largest);
}

static bool fits(sw_scalar value, sw_dtype dtype, swi_overflow overflow) {
    const swi_dtype_facts *facts = &swi_dtypes[dtype];
    double imaginary = value.kind == SW_NUMBER_COMPLEX ? value.parts[1] : 0;
    if (facts->kind == SW_NUMBER_BOOL)
        return true;
    if (imaginary != 0 && facts->kind != SW_NUMBER_COMPLEX)
        return false;
    if (facts->kind < SW_NUMBER_FLOAT)
        return fits_integer(value, facts);
    if (overflow == SWI_OVERFLOW_ALLOWED || (overflow != SWI_OVERFLOW_REFUSED && facts->size < 4))
        return true;
    return fits_float(swi_scalar_real(value), dtype) && fits_float(imaginary, dtype);
}

static void write_range(swi_text *text, sw_dtype dtype) {
    const swi_dtype_facts *facts = &swi_dtypes[dtype];
    if (facts->kind >= SW_NUMBER_FLOAT) {
        swi_text_printf(text, "real numbers up to %g", facts->largest);
        swi_text_add(text, facts->kind == SW_NUMBER_COMPLEX ? " in each part" : "");
        return;
    }
    uint64_t largest = UINT64_MAX >> (64 - facts->digits);
    swi_text_int(text, facts->kind == SW_NUMBER_INT ? -(int64_t)largest - 1 : 0);
    swi_text_add(text, " to ");
    swi_text_scalar(text, sw_scalar_uint(largest));
}

sw_error *swi_check_scalar(const swi_attempt *attempt, sw_scalar value, sw_dtype dtype,
                           swi_overflow overflow) {
    if (!swi_is_scalar(value))
        return SWI_FAIL(attempt, .category = SW_TYPE_ERROR, .reason = "{0} is not a kind of number",
                        .facts = {(int)value.kind});
    if (fits(value, dtype, overflow))
        return NULL;
    sw_error draft;
    swi_draft_failure(&draft, attempt, &(sw_refusal){.reason = ""});
    swi_text_scalar(&draft.finding.because, value);
    swi_text_fill(&draft.finding.because, " does not fit {0:dtype}, which holds ",
                  SWI_FACTS(dtype));
    write_range(&draft.finding.because, dtype);
    return swi_error_finish(&draft);
}
