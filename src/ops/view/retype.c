/* The views that read the same bytes as elements of another dtype. */
#include <stridewise/elementwise.h>

#include "ops/view/view.h"

/* Views the bytes as `dtype`. `unfit` is NULL, or says why the tensor's own dtype rules that out. A
 * borrowed storage may also start at an address that suited only the old dtype. */
static sw_tensor *retype(const sw_site *site, const sw_tensor *tensor, swi_call call,
                         sw_dtype dtype, const char *unfit) {
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    sw_error *error = swi_check_type(&attempt, dtype, SW_CPU);
    if (!error && unfit)
        error = SWI_FAIL(&attempt, .reason = unfit);
    if (!error && (uintptr_t)tensor->storage->data % (uintptr_t)swi_dtype_alignment(dtype)) {
        sw_refusal why = {.kind = SW_VIEW_NEEDS_COPY,
                          .facts = {swi_dtype_alignment(dtype), dtype},
                          .reason =
                              "its memory is not aligned to the {0 byte} that {1:dtype} needs"};
        error = swi_explain_with_clone(&attempt, &why, NULL);
    }
    return error ? swi_tensor_failing(error)
                 : swi_tensor_apply_as(site, tensor, &call, dtype, tensor->storage->device);
}

static bool view_dtype(swi_viewing *v) {
    sw_dtype new = (sw_dtype)v->call->numbers[0], old = (sw_dtype)v->call->numbers[1];
    return sw_layout_view_dtype(v->in, sw_dtype_size(old), sw_dtype_size(new), v->out, v->why);
}

static void guess_dtype(swi_search search) {
    swi_guess_bytes(search);
    if (search.finding->fix_count == 0)
        swi_try_fix(search, (swi_proposal){.calls = {swi_reshape_call(SW_DIMS(-1)), *search.call}});
    swi_try_call(search, swi_to_call((sw_dtype)search.call->numbers[0], SW_PRESERVE_FORMAT),
                 "converts the values instead of rereading their bytes");
}

sw_tensor *sw_view_dtype_at(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype) {
    static const swi_op op = {.form = "view(%d)",
                              .verb = "reinterpret the bytes of",
                              .traits = SWI_DETACHES,
                              .layout = view_dtype,
                              .guess = guess_dtype};
    swi_call call = {.op = &op, .numbers = {dtype, sw_tensor_dtype(tensor)}};
    return retype(site, tensor, call, dtype, NULL);
}

static bool view_as_real(swi_viewing *v) {
    return sw_layout_view_as_real(v->in, v->out, v->why);
}

sw_tensor *sw_view_as_real_at(const sw_site *site, const sw_tensor *tensor) {
    static const swi_op op = {.form = "view_as_real()",
                              .verb = "take a real view of",
                              .layout = view_as_real,
                              .source_axis = swi_axis_before_last};
    sw_dtype dtype = sw_tensor_dtype(tensor), part = swi_real_dtype(dtype);
    return retype(site, tensor, (swi_call){.op = &op}, part,
                  part == dtype ? "only complex numbers have parts to view" : NULL);
}

static bool view_as_complex(swi_viewing *v) {
    return sw_layout_view_as_complex(v->in, v->out, v->why);
}

sw_tensor *sw_view_as_complex_at(const sw_site *site, const sw_tensor *tensor) {
    static const swi_op op = {.form = "view_as_complex()",
                              .verb = "take a complex view of",
                              .layout = view_as_complex,
                              .guess = swi_guess_bytes};
    sw_dtype part = sw_tensor_dtype(tensor),
             pair = part == SW_FLOAT32 ? SW_COMPLEX64 : SW_COMPLEX128;
    return retype(site, tensor, (swi_call){.op = &op}, pair,
                  swi_real_dtype(pair) != part ? "the parts must be float32 or float64" : NULL);
}

/* The call's number is 0 for the real part, and 1 for the imaginary part. */
static bool take_part(swi_viewing *v) {
    sw_layout pairs;
    return sw_layout_view_as_real(v->in, &pairs, v->why) &&
           sw_layout_select(&pairs, -1, v->call->numbers[0], v->out, v->why);
}

static bool is_real(const sw_tensor *tensor) {
    return !swi_failed(tensor) && swi_dtypes[tensor->step->dtype].kind != SW_NUMBER_COMPLEX;
}

sw_tensor *sw_real_at(const sw_site *site, const sw_tensor *tensor) {
    static const swi_op op = {.form = "real", .verb = "take a part of", .layout = take_part};
    sw_dtype part = swi_real_dtype(sw_tensor_dtype(tensor));
    return is_real(tensor) ? sw_retain(tensor)
                           : retype(site, tensor, (swi_call){.op = &op}, part, NULL);
}

sw_tensor *sw_imag_at(const sw_site *site, const sw_tensor *tensor) {
    static const swi_op op = {.form = "imag", .verb = "take a part of", .layout = take_part};
    return retype(site, tensor, (swi_call){.op = &op, .numbers = {1}},
                  swi_real_dtype(sw_tensor_dtype(tensor)),
                  is_real(tensor) ? "only a complex tensor has an imaginary part" : NULL);
}

sw_tensor *sw_conj_at(const sw_site *site, const sw_tensor *tensor) {
    return is_real(tensor) ? sw_retain(tensor) : sw_unary_at(site, SW_CONJ_PHYSICAL, tensor);
}
