/* repeat, tile and repeat_interleave. The settings of each are a view of the input, with stride 0
 * where it repeats, whose elements in row-major order are the result's. The rule lays it out. */
#include <stridewise/create.h>
#include <stridewise/gather.h>
#include <stridewise/join.h>
#include <stridewise/views.h>

#include "ops/rule.h"

enum {
    INPUT,
    REPEATS
};

/* Sizes of 1 are left out. The rest fit a layout, since their product fits 64 bits. */
static void push_long_dim(sw_layout *out, int64_t size, int64_t stride) {
    if (size != 1)
        swi_layout_push(out, size, stride);
}

static bool run(swi_job *job, const swi_operand *out) {
    const sw_layout *source = job->settings;
    sw_layout to;
    sw_layout_dense(swi_shape(source), SW_CONTIGUOUS_FORMAT, &to, NULL);
    swi_copy(to.rank, to.shape, (swi_operand){out->data, out->dtype, to.strides},
             (swi_operand){swi_elements(job, INPUT).data, out->dtype, source->strides});
    return true;
}

static sw_tensor *repeat(const sw_site *site, swi_call call, const sw_tensor *tensor) {
    sw_layout source;
    swi_layout_begin(&source, 0);
    return swi_make(site, &call, SW_TENSORS(tensor), &source);
}

/* ---- Whole copies ---- */

static bool plan_tile(swi_job *job, swi_result_plan *out) {
    sw_dims repeats = job->attempt.call->lists[0];
    if (!swi_check_list(repeats, &job->refusal.why))
        return false;
    const swi_step *input = job->steps[INPUT];
    int count = (int)repeats.count, rank = (int)swi_max(count, input->rank);
    int64_t shape[SW_MAX_DIMS], times[SW_MAX_DIMS];
    for (int d = 0, own = input->rank - rank; d < rank; d++, own++) {
        times[d] = d < rank - count ? 1 : repeats.values[d - (rank - count)];
        if (!swi_multiply(times[d], own < 0 ? 1 : swi_step_size(input, own), &shape[d]))
            return swi_refuse_overflow(&job->refusal.why);
        if (shape[d] < 0)
            return SWI_REFUSE_JOB(job, .reason = "it cannot be repeated {0} times",
                                  .facts = {times[d]});
    }
    if (!swi_row_major(job, sw_dims_of(shape, (size_t)rank), out))
        return false;
    out->fresh = swi_first_bits(rank - input->rank);
    for (int d = 0, own = input->rank - rank; d < rank && sw_layout_numel(&out->layout);
         d++, own++) {
        push_long_dim(job->settings, times[d], 0);
        if (own >= 0)
            push_long_dim(job->settings, swi_step_size(input, own), swi_step_stride(input, own));
    }
    return true;
}

static bool plan_repeat(swi_job *job, swi_result_plan *out) {
    size_t count = job->attempt.call->lists[0].count;
    if (count < (size_t)swi_rank(job, INPUT))
        return SWI_REFUSE_JOB(job, .fault = SW_FAULT_RANK,
                              .facts = {swi_rank(job, INPUT), (int64_t)count},
                              .reason = "each of its {0 dim} needs a repeat, and it got {1}");
    return plan_tile(job, out);
}

sw_tensor *sw_repeat_at(const sw_site *site, const sw_tensor *tensor, sw_dims repeats) {
    static const swi_op op = {.form = "repeat(%l)",
                              .verb = "repeat",
                              .traits = SWI_MOVES | SWI_TILES,
                              .plan = plan_repeat,
                              .run = run};
    return repeat(site, (swi_call){.op = &op, .lists = {repeats}}, tensor);
}

sw_tensor *sw_tile_at(const sw_site *site, const sw_tensor *tensor, sw_dims repeats) {
    static const swi_op op = {.form = "tile(%t)",
                              .verb = "tile",
                              .traits = SWI_MOVES | SWI_TILES,
                              .plan = plan_tile,
                              .run = run};
    return repeat(site, (swi_call){.op = &op, .lists = {repeats}}, tensor);
}

/* ---- Each entry in its place. A dim of SW_OMITTED flattens the input. ---- */

static bool plan_interleave(swi_job *job, swi_result_plan *out) {
    int64_t repeats = job->attempt.call->numbers[0], dim = job->attempt.call->numbers[1];
    if (repeats < 0)
        return SWI_REFUSE_JOB(job, .reason = "it cannot be repeated {0} times", .facts = {repeats});
    sw_layout in, grown;
    swi_step_layout(job->steps[INPUT], &in);
    bool flattens = dim == SW_OMITTED;
    int last = in.rank - 1;
    if (!flattens && !swi_wrap_real_dim(dim, in.rank, &last, &job->refusal.why))
        return false;
    swi_layout_begin(&grown, 0);
    if (flattens)
        swi_layout_push(&grown, job->steps[INPUT]->numel, 1);
    else
        swi_layout_push_dims(&grown, &in, 0, in.rank);
    int64_t *size = &grown.shape[flattens ? 0 : last];
    if (!swi_multiply(*size, repeats, size))
        return swi_refuse_overflow(&job->refusal.why);
    if (!swi_row_major(job, swi_shape(&grown), out))
        return false;
    out->fresh = flattens ? swi_bit(0) : 0;
    for (int d = -1; d < in.rank && sw_layout_numel(&out->layout); d++) {
        if (d >= 0)
            push_long_dim(job->settings, in.shape[d], in.strides[d]);
        if (d == last)
            push_long_dim(job->settings, repeats, 0);
    }
    return true;
}

sw_tensor *sw_repeat_interleave_at(const sw_site *site, const sw_tensor *tensor, int64_t repeats,
                                   int64_t dim) {
    static const swi_op op = {.form = "repeat_interleave(%i, %a)",
                              .verb = "repeat the entries of",
                              .traits = SWI_MOVES | SWI_INTERLEAVES,
                              .plan = plan_interleave,
                              .run = run};
    return repeat(site,
                  (swi_call){.op = &op,
                             .form = dim == SW_OMITTED ? "repeat_interleave(%i)" : NULL,
                             .numbers = {repeats, dim}},
                  tensor);
}

/* The rule reads a tensor of repeats into these settings. */
typedef struct counting {
    const int64_t *counts;
    int64_t total;
} counting;

/* Returns the first entry that is negative or makes the total overflow, or -1. */
static int64_t add_up(counting *how, int64_t size) {
    SWI_EACH_STRETCH (first, stop, size)
        for (int64_t i = first; i < stop; i++)
            if (how->counts[i] < 0 || !swi_add(how->total, how->counts[i], &how->total))
                return i;
    return -1;
}

static bool plan_counts(swi_job *job, swi_result_plan *out) {
    (void)out;
    counting *how = job->settings;
    const swi_step *input = job->steps[INPUT], *repeats = job->steps[REPEATS];
    sw_number_kind kind = swi_dtypes[repeats->dtype].kind;
    if (repeats->rank > 1 || (kind != SW_NUMBER_INT && kind != SW_NUMBER_UINT))
        return SWI_REFUSE_JOB(
            job, .kind = repeats->rank > 1 ? SW_BAD_ARGUMENT : SW_DTYPE_MISMATCH,
            .facts = {repeats->rank, repeats->dtype},
            .reason =
                "the repeats must be a vector of integers, and they have {0 dim} of {1:dtype}");
    int64_t dim = job->attempt.call->numbers[0];
    int d = 0;
    if (dim != SW_OMITTED && !swi_wrap_real_dim(dim, input->rank, &d, &job->refusal.why))
        return false;
    int64_t size = dim == SW_OMITTED ? input->numel : swi_step_size(input, d);
    if (repeats->numel != 1 && repeats->numel != size)
        return SWI_REFUSE_JOB(job, .kind = SW_SIZE_MISMATCH, .dims = {d},
                              .fault = dim == SW_OMITTED ? SW_FAULT_COUNT : SW_FAULT_SIZE,
                              .reason = "it takes one repeat, or one for each of {0}, and got {1}",
                              .facts = {size, repeats->numel});
    if (!swi_has_values(job, REPEATS))
        return swi_refuse_meta(job, "the shape of the result depends on the values of the repeats, "
                                    "and a meta tensor has none");
    swi_interruptible loop;
    swi_interruptible_begin(&loop, repeats->numel);
    how->counts = (const int64_t *)swi_rows(job, REPEATS, SW_INT64, &job->scratch);
    int64_t bad = how->counts && !swi_is_abandoned() ? add_up(how, repeats->numel) : -1;
    return swi_passes(job, swi_interruptible_end(&loop)) &&
           (bad < 0 || SWI_REFUSE_JOB(job, .facts = {bad, how->counts[bad]},
                                      .reason = "entry {0} cannot be repeated {1} times"));
}

/* Another thread may have changed the counts since they were added up. */
static void list_entries(const counting *how, int64_t size, int64_t *entries) {
    int64_t i = -1, left = 0;
    SWI_EACH_STRETCH (first, stop, how->total)
        for (int64_t next = first; next < stop; next++, left--) {
            while (left <= 0 && i + 1 < size)
                left = swi_max(how->counts[++i], 0);
            entries[next] = i;
        }
}

/* The result is selected by an index that holds each i as many times as its count says. */
static const sw_tensor *compose_counts(swi_job *job) {
    const counting *how = job->settings;
    const sw_site *site = &job->inner_site;
    const sw_tensor *input = job->attempt.operands.values[INPUT];
    int64_t dim = job->attempt.call->numbers[0], size = job->steps[REPEATS]->numel;
    if (size == 1)
        return swi_keep(job, sw_repeat_interleave_at(site, input, how->total, dim));
    const sw_tensor *index =
        swi_keep(job, sw_zeros_at(site, SW_DIMS(how->total), SW_INT64, SW_CPU));
    int64_t *entries = sw_data_ptr(index);
    swi_interruptible loop;
    swi_interruptible_begin(&loop, how->total);
    if (entries)
        list_entries(how, size, entries);
    sw_error *error = swi_interruptible_end(&loop);
    if (error)
        return swi_keep(job, swi_tensor_failing(error));
    if (dim == SW_OMITTED)
        input = swi_keep(job, sw_reshape_at(site, input, SW_DIMS(-1)));
    return swi_keep(job, sw_index_select_at(site, input, dim == SW_OMITTED ? 0 : dim, index));
}

sw_tensor *sw_repeat_interleave_tensor_at(const sw_site *site, const sw_tensor *tensor,
                                          const sw_tensor *repeats, int64_t dim) {
    static const swi_op op = {
        .form = "repeat_interleave(repeats, ...)",
        .verb = "repeat the entries of",
        .operands = {{"the input"}, {"the repeats", SWI_OWN_DTYPE | SWI_OWN_DEVICE}},
        .plan = plan_counts,
        .compose = compose_counts};
    swi_call call = {.op = &op,
                     .form = dim == SW_OMITTED ? "repeat_interleave(repeats)"
                                               : "repeat_interleave(repeats, %a)",
                     .numbers = {dim}};
    return swi_make(site, &call, SW_TENSORS(tensor, repeats), &(counting){0});
}
