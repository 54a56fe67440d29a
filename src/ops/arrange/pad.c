/* Padding, which is work for the copy engine. */
#include "ops/spatial/spatial.h"
#include "tensor/write.h"

typedef struct padding {
    sw_dims amounts; /* These come in pairs, before and after, from the last dim backwards. */
    sw_pad_mode mode;
    sw_scalar value;
} padding;

/* ---- The rule ---- */

static bool check_arguments(swi_job *job, const padding *how) {
    int64_t count = (int64_t)how->amounts.count, dims = (int64_t)(how->amounts.count / 2),
            rank = swi_rank(job, 0);
    if (!swi_check_list(sw_dims_of(how->amounts.values, how->amounts.count - (size_t)dims),
                        &job->refusal.why))
        return false;
    if ((unsigned)how->mode > SW_PAD_CIRCULAR)
        return SWI_REFUSE_JOB(job, .reason = "{0} is not a mode of padding",
                              .facts = {(int)how->mode});
    if (count % 2)
        return SWI_REFUSE_JOB(job, .reason = "each dim takes two amounts, and there are {0}",
                              .facts = {count});
    if (!swi_has_dims(job, 0, (int)dims))
        return false;
    if (how->mode == SW_PAD_CONSTANT)
        return true;
    if (dims < 1 || dims > 3)
        return SWI_REFUSE_JOB(job, .reason = "this mode pads 1 to 3 dims, not {0}",
                              .facts = {dims});
    return rank == dims + 1 || rank == dims + 2 ||
           SWI_REFUSE_DIM(job, 0, SWI_RANK, .facts = {dims, dims + 1, dims + 2, rank},
                          .reason =
                              "expects {1} or {2} dims, to pad {0} in this mode, and gets {3}");
}

/* Constant and circular padding trim first. The other two read from the whole dim. */
static bool pad_dim(swi_job *job, sw_pad_mode mode, int dim, const int64_t amounts[2],
                    int64_t *padded) {
    int64_t size = swi_size_of(job, 0, dim), most = swi_max(amounts[0], amounts[1]), kept;
    if (!swi_add(size, amounts[0], padded) || !swi_add(*padded, amounts[1], padded) ||
        !swi_add(size + swi_min(amounts[0], 0), swi_min(amounts[1], 0), &kept) ||
        !swi_add(size, most, &(int64_t){0}))
        return swi_refuse_overflow(&job->refusal.why);
    bool trims_first = mode == SW_PAD_CONSTANT || mode == SW_PAD_CIRCULAR;
    const char *reason = NULL;
    if ((trims_first ? kept : *padded) < 0)
        reason = "expects more in dim {0} than padding of ({2}, {3}) trims, and gets {1}";
    else if (mode == SW_PAD_REFLECT && most >= size)
        reason = "expects a size above {4} in dim {0}, to reflect that many entries, and gets {1}";
    else if (mode == SW_PAD_REPLICATE && size == 0)
        reason = "expects an edge to replicate in dim {0}, and gets size 0";
    else if (mode == SW_PAD_CIRCULAR && most > kept)
        reason = "expects enough in dim {0} for padding of ({2}, {3}) to wrap round it at most "
                 "once, and gets {1}";
    return !reason || SWI_REFUSE_DIM(job, 0, dim, .reason = reason,
                                     .facts = {dim, size, amounts[0], amounts[1], most});
}

static bool plan(swi_job *job, swi_result_plan *out) {
    const padding *how = job->settings;
    if (!check_arguments(job, how))
        return false;
    sw_layout padded;
    swi_step_layout(job->steps[0], &padded);
    sw_memory_format format =
        how->mode == SW_PAD_CIRCULAR ? SW_CONTIGUOUS_FORMAT : sw_layout_memory_format(&padded);
    bool only_trims = how->mode == SW_PAD_CONSTANT;
    for (size_t i = 0; i < how->amounts.count; i += 2) {
        const int64_t *amounts = &how->amounts.values[i];
        int dim = padded.rank - 1 - (int)(i / 2);
        if (!pad_dim(job, how->mode, dim, amounts, &padded.shape[dim]))
            return false;
        only_trims &= amounts[0] <= 0 && amounts[1] <= 0;
    }
    sw_refusal *why = &job->refusal.why;
    return (only_trims ? sw_layout_like(&padded, SW_PRESERVE_FORMAT, &out->layout, why)
                       : sw_layout_dense(swi_shape(&padded), format, &out->layout, why)) &&
           swi_passes(job, swi_check_scalar(&job->attempt, how->value, out->dtype,
                                            SWI_OVERFLOW_REFUSED)) &&
           (how->mode == SW_PAD_CONSTANT || swi_scalar_real(how->value) == 0 ||
            SWI_REFUSE_JOB(job, .reason = "only constant padding takes a value"));
}

/* ---- The loop ---- */

/* `shape` and `from_strides` describe the part of the result that is being made. */
typedef struct padded_part {
    const padding *how;
    int rank;
    sw_dims in_shape;
    int64_t shape[SW_MAX_DIMS], from_strides[SW_MAX_DIMS];
    swi_operand value;
} padded_part;

/* Each padded dim is in three stretches. */
enum {
    BEFORE,
    WITHIN,
    AFTER
};

/* Returns the first entry that a stretch of padding repeats, and gives the step to the next.
 * `position` is where the stretch begins, counted from the first entry of the dim. */
static int64_t source_of(sw_pad_mode mode, int64_t position, int64_t size, const int64_t amounts[2],
                         int64_t *step) {
    bool is_before = position < 0;
    if (mode == SW_PAD_CIRCULAR) {
        int64_t kept = size + swi_min(amounts[0], 0) + swi_min(amounts[1], 0);
        *step = 1;
        return is_before ? position + kept : position - kept;
    }
    *step = mode == SW_PAD_REFLECT ? -1 : 0;
    int64_t edge = is_before ? 0 : size - 1;
    return edge + (position - edge) * *step;
}

/* Copies each stretch of the dims from `dim` on. */
static void copy_padded(padded_part *part, int dim, swi_operand to, swi_operand from) {
    if (dim == part->rank) {
        swi_copy(part->rank, part->shape, to, from);
        return;
    }
    const int64_t *amounts = part->how->amounts.values + (ptrdiff_t)2 * (part->rank - 1 - dim);
    int64_t size = part->in_shape.values[dim], bytes = swi_dtypes[to.dtype].size;
    int64_t first = -amounts[0], end = size + amounts[1], stride = part->from_strides[dim];
    int64_t cuts[] = {first, swi_min(swi_max(0, first), end), swi_min(swi_max(size, first), end),
                      end};
    for (int stretch = BEFORE; stretch <= AFTER; stretch++) {
        int64_t start = cuts[stretch], step = 1;
        if ((part->shape[dim] = cuts[stretch + 1] - start) == 0)
            continue;
        swi_operand target = to, source = from;
        target.data += (start - first) * to.strides[dim] * bytes;
        if (stretch != WITHIN && part->how->mode == SW_PAD_CONSTANT) {
            swi_copy(part->rank, part->shape, target, part->value);
            continue;
        }
        if (stretch != WITHIN)
            start = source_of(part->how->mode, start, size, amounts, &step);
        source.data += start * stride * bytes;
        part->from_strides[dim] = stride * step;
        copy_padded(part, dim + 1, target, source);
    }
    part->shape[dim] = end - first;
    part->from_strides[dim] = stride;
}

static bool run(swi_job *job, const swi_operand *out) {
    const padding *how = job->settings;
    swi_element element;
    swi_operand from = swi_elements(job, 0);
    padded_part part = {.how = how,
                        .rank = swi_rank(job, 0),
                        .in_shape = swi_shape_of(job, 0),
                        .value = swi_repeated(how->value, out->dtype, &element)};
    for (int d = 0; d < part.rank; d++) {
        part.shape[d] = job->results->layout.shape[d];
        part.from_strides[d] = from.strides[d];
    }
    from.strides = part.from_strides;
    if (job->steps[0]->numel == 0)
        swi_copy(part.rank, part.shape, *out, part.value);
    else
        copy_padded(&part, part.rank - (int)(how->amounts.count / 2), *out, from);
    return true;
}

static void guess(swi_search search) {
    const padding *how = swi_job_of(search)->settings;
    swi_guess_images(&search, (int)(how->amounts.count / 2), &(int){0});
}

sw_tensor *sw_pad_at(const sw_site *site, const sw_tensor *input, sw_dims pad, sw_pad_mode mode,
                     sw_scalar value) {
    static const swi_op op = {.form = "pad(input, %t)",
                              .verb = "pad",
                              .settings_size = sizeof(padding),
                              .plan = plan,
                              .run = run,
                              .guess = guess};
    static const char *const forms[] = {[SW_PAD_REFLECT] = "pad(input, %t, \"reflect\")",
                                        [SW_PAD_REPLICATE] = "pad(input, %t, \"replicate\")",
                                        [SW_PAD_CIRCULAR] = "pad(input, %t, \"circular\")"};
    swi_call call = {
        .op = &op, .form = (unsigned)mode < SWI_COUNT(forms) ? forms[mode] : NULL, .lists = {pad}};
    return swi_make(site, &call, SW_TENSORS(input),
                    &(padding){.amounts = pad, .mode = mode, .value = value});
}
