/* flip, roll, tril and triu. */
#include <string.h>

#include <stridewise/join.h>

#include "base/pool.h"
#include "ops/rule.h"

/* ---- flip, whose settings are a bit for each dim that it reverses ---- */

static bool plan_flip(swi_job *job, swi_result_plan *out) {
    int wrapped[SW_MAX_DIMS];
    return swi_wrap_dims(job->attempt.call->lists[0], swi_rank(job, 0), wrapped, job->settings,
                         &job->refusal.why) &&
           swi_like_input(job, out);
}

static bool run_flip(swi_job *job, const swi_operand *out) {
    sw_dims shape = swi_shape_of(job, 0);
    int64_t strides[SW_MAX_DIMS];
    swi_operand from = swi_stretched_elements(job, 0, (int)shape.count, strides);
    for (int d = 0; d < (int)shape.count; d++)
        if (*(const uint64_t *)job->settings & swi_bit(d)) {
            from.data += (shape.values[d] - 1) * strides[d] * swi_dtypes[from.dtype].size;
            strides[d] = -strides[d];
        }
    swi_copy((int)shape.count, shape.values, *out, from);
    return true;
}

sw_tensor *sw_flip_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims) {
    static const swi_op op = {.form = "flip(%o)",
                              .verb = "flip",
                              .traits = SWI_MOVES,
                              .plan = plan_flip,
                              .run = run_flip};
    return swi_make(site, &(swi_call){.op = &op, .lists = {dims}}, SW_TENSORS(tensor),
                    &(uint64_t){0});
}

/* ---- roll, whose settings are each dim's whole shift, or that of the flattened input ---- */

static int64_t modulo(int64_t shift, int64_t size) {
    int64_t rest = shift % size;
    return rest < 0 ? rest + size : rest;
}

/* PyTorch rolls a dim by joining its two parts, so the format is that of their cat. */
static void lay_out_rolled(sw_layout *layout, int dim, int64_t shift) {
    sw_layout part;
    swi_layout_copy(&part, layout);
    part.shape[dim] = shift;
    sw_memory_format format = sw_layout_memory_format(&part);
    part.shape[dim] = layout->shape[dim] - shift;
    if (format != sw_layout_memory_format(&part))
        format = SW_CONTIGUOUS_FORMAT;
    part.shape[dim] = layout->shape[dim];
    sw_layout_dense(swi_shape(&part), format, layout, NULL);
}

static bool plan_roll(swi_job *job, swi_result_plan *out) {
    sw_dims shifts = job->attempt.call->lists[0], dims = job->attempt.call->lists[1];
    int64_t *totals = job->settings, count = job->steps[0]->numel;
    if (!swi_check_list(shifts, &job->refusal.why) || !swi_check_list(dims, &job->refusal.why))
        return false;
    if (shifts.count != (dims.count ? dims.count : 1))
        return SWI_REFUSE_JOB(job, .facts = {(int64_t)shifts.count, (int64_t)dims.count},
                              .reason =
                                  "it takes a shift for each dim, or one shift and no dims, and "
                                  "got {0 shift} for {1 dim}");
    if (dims.count == 0) {
        /* The loop flattens the input, which takes a copy unless it is row-major. */
        if (count &&
            !swi_is_row_major(swi_shape_of(job, 0), swi_step_strides(job->steps[0]).values))
            job->attempt.copied_bytes = swi_step_nbytes(job->steps[0]);
        totals[0] = count ? modulo(shifts.values[0], count) : 0;
        return swi_row_major(job, swi_shape_of(job, 0), out);
    }
    if (count == 0)
        return swi_like_input(job, out);
    swi_step_layout(job->steps[0], &out->layout);
    for (size_t i = 0; i < dims.count; i++) {
        int d;
        if (!swi_wrap_real_dim(dims.values[i], out->layout.rank, &d, &job->refusal.why))
            return false;
        int64_t size = out->layout.shape[d], shift = modulo(shifts.values[i], size);
        totals[d] = modulo(totals[d] - size + shift, size);
        lay_out_rolled(&out->layout, d, shift);
    }
    return true;
}

/* Each shifted dim from `dim` on is in two parts, which change places. */
static void copy_rolled(sw_layout *part, const int64_t *shifts, int dim, swi_operand to,
                        swi_operand from) {
    while (dim < part->rank && shifts[dim] == 0)
        dim++;
    if (dim == part->rank) {
        swi_copy(part->rank, part->shape, to, from);
        return;
    }
    int64_t size = part->shape[dim], bytes = swi_dtypes[to.dtype].size;
    swi_operand later = to, tail = from;
    later.data += shifts[dim] * to.strides[dim] * bytes;
    tail.data += (size - shifts[dim]) * from.strides[dim] * bytes;
    part->shape[dim] = shifts[dim];
    copy_rolled(part, shifts, dim + 1, to, tail);
    part->shape[dim] = size - shifts[dim];
    copy_rolled(part, shifts, dim + 1, later, from);
    part->shape[dim] = size;
}

static bool run_roll(swi_job *job, const swi_operand *out) {
    sw_layout *whole = &job->results->layout;
    swi_operand to = *out, from = swi_elements(job, 0);
    if (job->attempt.call->lists[1].count == 0) {
        sw_layout_dense(SW_DIMS(job->steps[0]->numel), SW_CONTIGUOUS_FORMAT, whole, NULL);
        from.data = swi_rows(job, 0, from.dtype, &job->scratch);
        from.strides = to.strides = whole->strides;
    }
    if (from.data)
        copy_rolled(whole, job->settings, 0, to, from);
    return from.data != NULL;
}

sw_tensor *sw_roll_at(const sw_site *site, const sw_tensor *tensor, sw_dims shifts, sw_dims dims) {
    static const swi_op op = {.form = "roll(%o, %o)",
                              .verb = "roll",
                              .traits = SWI_MOVES,
                              .plan = plan_roll,
                              .run = run_roll};
    swi_call call = {.op = &op, .form = dims.count ? NULL : "roll(%o)", .lists = {shifts, dims}};
    return swi_make(site, &call, SW_TENSORS(tensor), (int64_t[SW_MAX_DIMS]){0});
}

/* ---- tril and triu ---- */

/* Row-major matrices are cleared on one side of a diagonal. The loop sets the last four members. */
typedef struct triangles {
    int64_t diagonal;
    bool keeps_lower;
    char *data;
    int64_t rows, columns, element_size;
} triangles;

static bool plan_triangle(swi_job *job, swi_result_plan *out) {
    if (swi_rank(job, 0) < 2)
        return SWI_REFUSE_JOB(job, .fault = SW_FAULT_RANK, .facts = {swi_rank(job, 0)},
                              .reason = "a matrix has 2 dims, and it has {0}");
    if (!swi_is_computable(out->dtype))
        return SWI_REFUSE_JOB(job, .reason = "its dtype is only for storage");
    return swi_row_major(job, swi_shape_of(job, 0), out);
}

static void clear_rows(void *context, int64_t begin, int64_t end) {
    const triangles *how = context;
    int64_t first_above = how->keeps_lower ? how->diagonal + 1 : how->diagonal;
    for (int64_t line = begin, row = begin % how->rows; line < end; line++) {
        int64_t edge = swi_min(swi_max(row + first_above, 0), how->columns);
        int64_t start = how->keeps_lower ? edge : 0, stop = how->keeps_lower ? how->columns : edge;
        memset(how->data + (line * how->columns + start) * how->element_size, 0,
               (size_t)((stop - start) * how->element_size));
        row = row + 1 == how->rows ? 0 : row + 1;
    }
}

static bool run_triangle(swi_job *job, const swi_operand *out) {
    const int64_t elements_per_thread = 65536;
    triangles *how = job->settings;
    int rank = swi_rank(job, 0);
    swi_copy(rank, swi_shape_of(job, 0).values, *out, swi_elements(job, 0));
    how->data = out->data;
    how->rows = swi_step_size(job->steps[0], rank - 2);
    how->columns = swi_step_size(job->steps[0], rank - 1);
    how->element_size = swi_dtypes[out->dtype].size;
    how->diagonal = swi_min(swi_max(how->diagonal, -how->rows), how->columns);
    swi_parallel_for(job->steps[0]->numel / how->columns,
                     swi_divide_up(elements_per_thread, how->columns), clear_rows, how);
    return true;
}

sw_tensor *sw_tril_at(const sw_site *site, const sw_tensor *tensor, int64_t diagonal) {
    static const swi_op op = {.form = "tril(%i)",
                              .verb = "take a triangle of",
                              .traits = SWI_MOVES,
                              .plan = plan_triangle,
                              .run = run_triangle};
    return swi_make(site, &(swi_call){.op = &op, .numbers = {diagonal}}, SW_TENSORS(tensor),
                    &(triangles){.diagonal = diagonal, .keeps_lower = true});
}

sw_tensor *sw_triu_at(const sw_site *site, const sw_tensor *tensor, int64_t diagonal) {
    static const swi_op op = {.form = "triu(%i)",
                              .verb = "take a triangle of",
                              .traits = SWI_MOVES,
                              .plan = plan_triangle,
                              .run = run_triangle};
    return swi_make(site, &(swi_call){.op = &op, .numbers = {diagonal}}, SW_TENSORS(tensor),
                    &(triangles){.diagonal = diagonal});
}
