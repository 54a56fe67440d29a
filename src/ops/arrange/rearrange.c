/* flip, roll, tril and triu. */
#include <string.h>

#include <stridewise/join.h>

#include "base/pool.h"
#include "ops/arrange/rule.h"
#include "tensor/access.h"

static sw_tensor *allocate_like(const swi_attempt *attempt, const sw_tensor *tensor,
                                const sw_layout *layout) {
    return swi_tensor_allocate(attempt, (swi_request){.layout = layout,
                                                      .dtype = tensor->step->dtype,
                                                      .device = tensor->storage->device,
                                                      .is_copy = true});
}

sw_tensor *sw_flip_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims) {
    swi_call call = {.rule = SWI_RULE_NONE, .form = "flip(%o)", .verb = "flip", .lists = {dims}};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    sw_layout in, out;
    sw_refusal why;
    int wrapped[SW_MAX_DIMS];
    uint64_t flipped;
    swi_step_layout(tensor->step, &in);
    if (!swi_wrap_dims(dims, in.rank, wrapped, &flipped, &why) ||
        !sw_layout_like(&in, SW_PRESERVE_FORMAT, &out, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    sw_tensor *result = allocate_like(&attempt, tensor, &out);
    if (!sw_data_ptr(result))
        return result;
    swi_access from;
    swi_access_open(&from, tensor);
    for (int d = 0; d < in.rank; d++)
        if (flipped >> d & 1) {
            from.layout.offset += (in.shape[d] - 1) * in.strides[d];
            from.layout.strides[d] = -in.strides[d];
        }
    swi_run_copy(swi_shape(&out), (swi_operand){result->storage->data, from.dtype, out.strides},
                 swi_access_operand(&from));
    swi_access_close(&from);
    return result;
}

/* Each shifted dim from `dim` on is in two parts, which change places. */
static void copy_rolled(int rank, int64_t *shape, const int64_t *shifts, int dim, swi_operand to,
                        swi_operand from) {
    while (dim < rank && shifts[dim] == 0)
        dim++;
    if (dim == rank) {
        swi_copy(rank, shape, to, from);
        return;
    }
    int64_t size = shape[dim], bytes = swi_dtypes[to.dtype].size;
    swi_operand later = to, tail = from;
    later.data += shifts[dim] * to.strides[dim] * bytes;
    tail.data += (size - shifts[dim]) * from.strides[dim] * bytes;
    shape[dim] = shifts[dim];
    copy_rolled(rank, shape, shifts, dim + 1, to, tail);
    shape[dim] = size - shifts[dim];
    copy_rolled(rank, shape, shifts, dim + 1, later, from);
    shape[dim] = size;
}

static void roll_into(sw_tensor *result, const int64_t *strides, const sw_tensor *tensor,
                      const int64_t *shifts) {
    swi_access from;
    swi_access_open(&from, tensor);
    swi_operand to = {result->storage->data, from.dtype, strides};
    swi_loop loop = swi_loop_begin(tensor->step->numel);
    copy_rolled(from.layout.rank, from.layout.shape, shifts, 0, to, swi_access_operand(&from));
    swi_loop_end(loop);
    swi_access_close(&from);
}

sw_tensor *sw_roll_at(const sw_site *site, const sw_tensor *tensor, sw_dims shifts, sw_dims dims) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = dims.count ? "roll(%o, %o)" : "roll(%o)",
                     .verb = "roll",
                     .lists = {shifts, dims}};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    sw_layout in, out;
    sw_refusal why;
    int64_t totals[SW_MAX_DIMS];
    swi_step_layout(tensor->step, &in);
    if (!swi_layout_roll(&in, shifts, dims, &out, totals, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    sw_tensor *result = allocate_like(&attempt, tensor, &out);
    if (!sw_data_ptr(result))
        return result;
    if (dims.count) {
        roll_into(result, out.strides, tensor, totals);
        return result;
    }
    static const int64_t all = -1, unit = 1;
    swi_call flatten = {
        .rule = SWI_RULE_RESHAPE, .form = "roll(...)", .lists = {sw_dims_of(&all, 1)}};
    SW_AUTO sw_tensor *flat = swi_tensor_apply(site, tensor, &flatten);
    if (swi_failed(flat)) {
        sw_release(result);
        return sw_retain(flat);
    }
    roll_into(result, &unit, flat, totals);
    return result;
}

/* Row-major matrices, to be cleared on one side of a diagonal. */
typedef struct triangles {
    char *data;
    int64_t rows, columns, size, diagonal;
    bool keeps_lower;
} triangles;

static void clear_rows(void *context, int64_t begin, int64_t end) {
    const triangles *job = context;
    for (int64_t line = begin, row = begin % job->rows; line < end; line++) {
        int64_t edge = swi_min(swi_max(row + job->diagonal + job->keeps_lower, 0), job->columns);
        int64_t start = job->keeps_lower ? edge : 0, stop = job->keeps_lower ? job->columns : edge;
        memset(job->data + (line * job->columns + start) * job->size, 0,
               (size_t)((stop - start) * job->size));
        row = row + 1 == job->rows ? 0 : row + 1;
    }
}

static sw_tensor *triangle(const sw_site *site, const sw_tensor *tensor, const char *form,
                           int64_t diagonal, bool keeps_lower) {
    swi_call call = {.rule = SWI_RULE_CLONE,
                     .form = form,
                     .verb = "take a triangle of",
                     .lists = {sw_dims_of(&diagonal, 1)},
                     .numbers = {SW_CONTIGUOUS_FORMAT}};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    int rank = sw_dim(tensor);
    if (!swi_failed(tensor) && rank < 2)
        return swi_tensor_failing(SWI_FAIL(&attempt, .fault = SW_FAULT_RANK, .facts = {rank},
                                           .reason = "a matrix has 2 dims, and it has {0}"));
    if (!swi_is_computable(sw_tensor_dtype(tensor)))
        return swi_tensor_failing(SWI_FAIL(&attempt, .reason = "its dtype is only for storage"));
    sw_tensor *result = swi_tensor_apply_to_compute(site, tensor, &call, sw_tensor_dtype(tensor));
    char *data = sw_data_ptr(result);
    if (!data)
        return result;
    const swi_step *step = result->step;
    int64_t rows = swi_step_size(step, rank - 2), columns = swi_step_size(step, rank - 1);
    triangles job = {.data = data,
                     .rows = rows,
                     .columns = columns,
                     .size = swi_dtypes[step->dtype].size,
                     .diagonal = swi_min(swi_max(diagonal, -rows), columns),
                     .keeps_lower = keeps_lower};
    int64_t lines = step->numel / columns;
    swi_loop loop = swi_loop_begin(step->numel);
    swi_parallel_for(lines, swi_divide_up(65536, columns), clear_rows, &job);
    swi_loop_end(loop);
    return result;
}

sw_tensor *sw_tril_at(const sw_site *site, const sw_tensor *tensor, int64_t diagonal) {
    return triangle(site, tensor, "tril(%l)", diagonal, true);
}

sw_tensor *sw_triu_at(const sw_site *site, const sw_tensor *tensor, int64_t diagonal) {
    return triangle(site, tensor, "triu(%l)", diagonal, false);
}
