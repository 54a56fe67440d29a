/* pixel_shuffle and pixel_unshuffle, which trade channels for rows and columns. */
#include "ops/spatial/spatial.h"

static const swi_op shuffle_op;

/* The copy splits two dims, so it needs room for two more. */
static bool check_factor(swi_job *job, int64_t factor, int rank) {
    if (factor < 1 || factor > INT32_MAX)
        return SWI_REFUSE_JOB(job, .reason = "the factor must be from 1 to {1}, not {0}",
                              .facts = {factor, INT32_MAX});
    if (rank < 3)
        return SWI_REFUSE_DIM(job, 0, SWI_RANK, .facts = {rank},
                              .reason = "expects (..., C, H, W) and gets {0 dim}");
    return swi_check_rank((size_t)rank + 2, &job->refusal.why);
}

static bool plan(swi_job *job, swi_result_plan *out) {
    int64_t factor = job->attempt.call->numbers[0];
    bool widens = job->attempt.call->op == &shuffle_op;
    sw_layout layout;
    swi_step_layout(job->steps[0], &layout);
    sw_memory_format format = sw_layout_memory_format(&layout);
    if (!check_factor(job, factor, layout.rank))
        return false;
    int channel_dim = layout.rank - 3;
    for (int d = channel_dim; d < layout.rank; d++) {
        int64_t *size = &layout.shape[d], change = d == channel_dim ? factor * factor : factor;
        bool shrinks = widens == (d == channel_dim);
        if (shrinks && *size % change)
            return SWI_REFUSE_DIM(
                job, 0, d, .facts = {factor, change, *size, d},
                .reason = widens ? "expects a multiple of {0} x {0} = {1} channels and gets {2}"
                                 : "expects a multiple of {0} in dim {3} and gets {2}");
        if (shrinks)
            *size /= change;
        else if (!swi_multiply(*size, change, size))
            return swi_refuse_overflow(&job->refusal.why);
    }
    return sw_layout_dense(swi_shape(&layout), format, &out->layout, &job->refusal.why);
}

/* These two lay either side out as (..., C, H, factor, W, factor), where C, H and W count what the
 * factor multiplies. */
static void split_deep(const sw_layout *deep, int64_t factor, sw_layout *split) {
    int channel_dim = deep->rank - 3;
    int64_t channels = deep->shape[channel_dim], area = factor * factor;
    int64_t stride = channels > 1 ? deep->strides[channel_dim] : 0;
    swi_layout_begin(split, 0);
    swi_layout_push_dims(split, deep, 0, channel_dim);
    swi_layout_push(split, channels / area, stride * area);
    for (int d = channel_dim + 1; d < deep->rank; d++) {
        swi_layout_push_dims(split, deep, d, d + 1);
        swi_layout_push(split, factor, d == channel_dim + 1 ? stride * factor : stride);
    }
}

static void split_wide(const sw_layout *wide, int64_t factor, sw_layout *split) {
    swi_layout_begin(split, 0);
    swi_layout_push_dims(split, wide, 0, wide->rank - 2);
    for (int d = wide->rank - 2; d < wide->rank; d++) {
        swi_layout_push(split, wide->shape[d] / factor, wide->strides[d] * factor);
        swi_layout_push(split, factor, wide->strides[d]);
    }
}

static bool run(swi_job *job, const swi_operand *out) {
    int64_t factor = job->attempt.call->numbers[0];
    bool widens = job->attempt.call->op == &shuffle_op;
    sw_layout in, to, from;
    swi_step_layout(job->steps[0], &in);
    assert(in.rank >= 3);
    (widens ? split_deep : split_wide)(&in, factor, &from);
    (widens ? split_wide : split_deep)(&job->results->layout, factor, &to);
    swi_copy(to.rank, to.shape, (swi_operand){out->data, out->dtype, to.strides},
             (swi_operand){swi_elements(job, 0).data, out->dtype, from.strides});
    return true;
}

static void guess(swi_search search) {
    int dim;
    if (swi_guess_images(&search, 2, &dim) && search.call->op == &shuffle_op)
        swi_try_channels_from_last(search, dim);
}

static const swi_op shuffle_op = {.form = "pixel_shuffle(input, %i)",
                                  .verb = "shuffle the pixels of",
                                  .plan = plan,
                                  .run = run,
                                  .guess = guess};

sw_tensor *sw_pixel_shuffle_at(const sw_site *site, const sw_tensor *input, int64_t factor) {
    return swi_make(site, &(swi_call){.op = &shuffle_op, .numbers = {factor}}, SW_TENSORS(input),
                    NULL);
}

sw_tensor *sw_pixel_unshuffle_at(const sw_site *site, const sw_tensor *input, int64_t factor) {
    static const swi_op op = {.form = "pixel_unshuffle(input, %i)",
                              .verb = "shuffle the pixels of",
                              .plan = plan,
                              .run = run,
                              .guess = guess};
    return swi_make(site, &(swi_call){.op = &op, .numbers = {factor}}, SW_TENSORS(input), NULL);
}
