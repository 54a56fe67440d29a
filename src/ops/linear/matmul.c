/* Matrix products of tensors. */
#include <stridewise/elementwise.h>
#include <stridewise/matmul.h>
#include <stridewise/views.h>

#include "loop/product/product.h"
#include "ops/mismatches.h"
#include "tensor/access.h"

static sw_error *check_operands(const swi_attempt *attempt, const sw_tensor *left,
                                const sw_tensor *right, bool has_work) {
    sw_dtype dtype = left->step->dtype;
    if (right->step->dtype != dtype)
        return swi_explain_product_dtypes(attempt, (const swi_step *[]){left->step, right->step});
    if (swi_is_meta(left) != swi_is_meta(right))
        return SWI_FAIL(attempt, .reason = "one operand is a meta tensor, and the other is not");
    if (has_work && (dtype == SW_BOOL || !swi_is_computable(dtype)))
        return SWI_FAIL(attempt, .facts = {dtype},
                        .reason = "there is no matrix product of {0:dtype}: convert with to()");
    return NULL;
}

/* The strides of an operand as `rank` dims: a broadcast batch, then a matrix. A vector is a row if
 * `is_left`, and else a column. */
static void line_up(const sw_layout *layout, bool is_left, int rank, int64_t *strides) {
    for (int d = 0, own = layout->rank - rank; d < rank; d++, own++)
        strides[d] = own < 0 || layout->shape[own] == 1 ? 0 : layout->strides[own];
    if (layout->rank == 1 && !is_left) {
        strides[rank - 2] = strides[rank - 1];
        strides[rank - 1] = 0;
    }
}

/* Returns false if memory runs out. */
static bool multiply(sw_tensor *result, const sw_layout *layout, const sw_tensor *left,
                     const sw_tensor *right) {
    swi_access a, b;
    swi_access_open(&a, left);
    swi_access_open(&b, right);
    int batch = layout->rank - (a.layout.rank > 1) - (b.layout.rank > 1);
    int64_t depth = a.layout.shape[a.layout.rank - 1], strides[2][SW_MAX_DIMS];
    int64_t columns = b.layout.rank > 1 ? layout->shape[layout->rank - 1] : 1;
    sw_layout out;
    swi_layout_begin(&out, 0);
    swi_layout_push_dims(&out, layout, 0, batch);
    swi_layout_push(&out, a.layout.rank > 1 ? layout->shape[batch] : 1, columns);
    swi_layout_push(&out, columns, 1);
    line_up(&a.layout, true, out.rank, strides[0]);
    line_up(&b.layout, false, out.rank, strides[1]);
    swi_operand operands[] = {{result->storage->data, a.dtype, out.strides},
                              {swi_access_operand(&a).data, a.dtype, strides[0]},
                              {swi_access_operand(&b).data, b.dtype, strides[1]}};
    swi_loop loop = swi_loop_begin(swi_multiply_saturating(result->step->numel, depth) / 8);
    bool is_done =
        swi_multiply_matrices(out.rank, out.shape, depth, operands[0], operands[1], operands[2]);
    swi_loop_end(loop);
    swi_access_close(&b);
    swi_access_close(&a);
    return is_done;
}

/* The left loses its last dim. The right gives the columns, and any batch dims that it alone has.
 */
static void record_dims(swi_call *call, int left_rank, int right_rank, int rank) {
    int has_columns = right_rank > 1;
    call->dropped = (uint64_t)1 << (left_rank - 1);
    call->fresh = has_columns ? (uint64_t)1 << (rank - 1) : 0;
    for (int d = 0; d < rank - has_columns - (left_rank - 1); d++)
        call->fresh |= (uint64_t)1 << d;
}

static sw_tensor *product(const sw_site *site, const char *form, swi_product_ranks ranks,
                          const sw_tensor *left, const sw_tensor *right) {
    swi_call call = {.rule = SWI_RULE_COMPUTE, .form = form, .verb = "multiply"};
    swi_attempt attempt = swi_attempt_on(site, &call, left);
    if (swi_failed(left) || swi_failed(right))
        return swi_pass_on(&attempt, swi_failed(left) ? left : right);
    sw_dims shapes[] = {swi_step_shape(left->step), swi_step_shape(right->step)};
    sw_layout layout;
    if (!swi_layout_product(ranks, shapes, &layout, NULL))
        return swi_tensor_failing(
            swi_explain_product(&attempt, ranks, (const swi_step *[]){left->step, right->step}));
    bool has_work = left->step->numel > 0 && right->step->numel > 0;
    sw_error *error = check_operands(&attempt, left, right, has_work);
    if (error)
        return swi_tensor_failing(error);
    record_dims(&call, left->step->rank, right->step->rank, layout.rank);
    sw_tensor *result = swi_tensor_allocate(&attempt, (swi_request){.layout = &layout,
                                                                    .dtype = left->step->dtype,
                                                                    .device = left->storage->device,
                                                                    .zeroed = !has_work});
    if (swi_failed(result) || swi_is_meta(result) || !has_work ||
        multiply(result, &layout, left, right))
        return result;
    sw_release(result);
    return swi_tensor_failing(&swi_out_of_memory_error);
}

sw_tensor *sw_matmul_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return product(site, "matmul(other)", (swi_product_ranks){0}, left, right);
}

sw_tensor *sw_mm_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return product(site, "mm(other)", (swi_product_ranks){2, 2}, left, right);
}

sw_tensor *sw_bmm_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return product(site, "bmm(other)", (swi_product_ranks){3, 3}, left, right);
}

sw_tensor *sw_mv_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return product(site, "mv(other)", (swi_product_ranks){2, 1}, left, right);
}

sw_tensor *sw_dot_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return product(site, "dot(other)", (swi_product_ranks){1, 1}, left, right);
}

sw_tensor *sw_outer_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    swi_call call = {
        .rule = SWI_RULE_COMPUTE, .form = "outer(other)", .verb = "take the outer product of"};
    swi_attempt attempt = swi_attempt_on(site, &call, left);
    if (swi_failed(left) || swi_failed(right))
        return swi_pass_on(&attempt, swi_failed(left) ? left : right);
    if (left->step->rank != 1 || right->step->rank != 1)
        return swi_tensor_failing(SWI_FAIL(&attempt, .facts = {left->step->rank, right->step->rank},
                                           .reason = "it takes two vectors, and these have {0 dim} "
                                                     "and {1}"));
    sw_site spelt = site ? *site : (sw_site){0};
    spelt.spelling = spelt.spelling ? spelt.spelling : call.form;
    SW_AUTO sw_tensor *column = sw_unsqueeze_at(&spelt, left, 1);
    return sw_binary_at(&spelt, SW_MUL, column, right);
}
