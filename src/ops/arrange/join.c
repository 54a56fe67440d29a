/* cat and stack. */
#include <stdio.h>

#include <stridewise/join.h>

#include "explain/claims.h"
#include "ops/rule.h"

typedef struct joining {
    bool stacks;
    int64_t given_dim;
    int dim;      /* The rule sets the rest. This is the result's dim that the entries lie along. */
    size_t model; /* This entry sets the other sizes. It is the count if every entry is skipped. */
    size_t odd;   /* A refusal is about this entry. */
} joining;

/* ---- The rule ---- */

/* As in PyTorch, cat passes over an entry of shape (0,). */
static bool is_skipped(const joining *join, const swi_step *entry) {
    return !join->stacks && entry->rank == 1 && entry->numel == 0;
}

static bool check_types(swi_job *job, sw_dtype *common) {
    swi_attempt attempt = {.site = job->attempt.site, .call = job->attempt.call};
    for (size_t i = 1; i < job->count; i++) {
        sw_dtype dtype = job->steps[i]->dtype, so_far = *common;
        if (dtype != so_far && !sw_promote_types(so_far, dtype, common))
            return swi_passes(
                job,
                SWI_FAIL(&attempt, .kind = SW_DTYPE_MISMATCH, .facts = {(int64_t)i, dtype, so_far},
                         .reason = "entry {0} is of {1:dtype}, which has no common dtype with "
                                   "the {2:dtype} before it"));
        if (job->storages && job->storages[i]->device != job->device) {
            char reason[96];
            snprintf(reason, sizeof reason,
                     "of entries 0 and %zu, one is a meta tensor and one is not", i);
            const swi_step *meta = job->steps[job->device == SW_META ? 0 : i];
            return swi_passes(job, swi_explain_meta(&attempt, meta, reason));
        }
    }
    return true;
}

static bool find_model(swi_job *job, joining *join) {
    join->model = join->stacks ? 0 : job->count;
    for (size_t i = 0; i < job->count && !join->stacks; i++) {
        join->odd = i;
        if (job->steps[i]->rank == 0)
            return SWI_REFUSE_JOB(job, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_RANK,
                                  .facts = {(int64_t)i},
                                  .reason = "entry {0} is one number, with no dim to join along");
        if (join->model == job->count && !is_skipped(join, job->steps[i]))
            join->model = i;
    }
    return true;
}

/* Says whether entry `odd` has the sizes of entry `other`. */
static bool fits(const swi_job *job, size_t odd, size_t other, sw_refusal *why) {
    const joining *join = job->settings;
    const swi_step *entry = job->steps[odd], *model = job->steps[other];
    if (entry->rank != model->rank)
        return SWI_REFUSE(why, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_RANK,
                          .reason = "entry {0} has {1 dim}, and entry {2} has {3}",
                          .facts = {(int64_t)odd, entry->rank, (int64_t)other, model->rank});
    for (int d = 0; d < model->rank; d++) {
        int64_t size = swi_step_size(entry, d), wanted = swi_step_size(model, d);
        if (size != wanted && (join->stacks || d != join->dim))
            return SWI_REFUSE(
                why, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_SIZE, .dims = {d},
                .reason = join->stacks ? "entry {0} has size {1} in dim {4}, where entry {2} has "
                                         "size {3}, and all must have one shape"
                                       : "entry {0} has size {1} in dim {4}, where entry {2} has "
                                         "size {3}, and only dim {5} may differ",
                .facts = {(int64_t)odd, size, (int64_t)other, wanted, d, join->dim});
    }
    return true;
}

/* If the second and the third entry agree with each other, the first is the odd one. */
static bool refuse_odd_entry(swi_job *job, joining *join) {
    size_t second = join->odd;
    if (second == join->model + 1 && second + 1 < job->count &&
        join->dim < job->steps[second]->rank && fits(job, second + 1, second, NULL)) {
        join->odd = join->model++;
        fits(job, join->odd, join->model, &job->refusal.why);
    }
    return false;
}

/* PyTorch stacks along a last dim by giving one to each entry, and along any other by viewing their
 * cat. The formats follow from that. */
static sw_memory_format format_of(const joining *join, const swi_step *step) {
    sw_layout entry, lifted;
    swi_step_layout(step, &entry);
    if (!join->stacks || join->dim < entry.rank)
        return sw_layout_memory_format(&entry);
    return entry.rank >= 3 && sw_layout_unsqueeze(&entry, join->dim, &lifted, NULL)
               ? sw_layout_memory_format(&lifted)
               : SW_CONTIGUOUS_FORMAT;
}

static bool lay_out(const joining *join, const swi_step *model, int64_t length,
                    sw_memory_format format, sw_layout *out, sw_refusal *why) {
    int dim = join->dim, rank = join->stacks ? model->rank + 1 : model->rank;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank; d++)
        shape[d] = d == dim ? length : swi_step_size(model, join->stacks && d > dim ? d - 1 : d);
    sw_dims whole = sw_dims_of(shape, (size_t)rank);
    if (!join->stacks || dim == model->rank || format == SW_CONTIGUOUS_FORMAT)
        return sw_layout_dense(whole, format, out, why);
    sw_layout sizes, joined;
    swi_step_layout(model, &sizes);
    if (!swi_multiply(sizes.shape[dim], length, &sizes.shape[dim]))
        return swi_refuse_overflow(why);
    return sw_layout_dense(swi_shape(&sizes), format, &joined, why) &&
           sw_layout_view(&joined, whole, out, why);
}

static bool plan(swi_job *job, swi_result_plan *out) {
    joining *join = job->settings;
    sw_refusal *why = &job->refusal.why;
    if (!check_types(job, &out->dtype) || !find_model(job, join))
        return false;
    if (join->model == job->count)
        return swi_row_major(job, SW_DIMS(0), out);
    const swi_step *model = job->attempt.input = job->steps[join->odd = join->model];
    int rank = join->stacks ? model->rank + 1 : model->rank;
    if (!swi_check_rank((size_t)rank, why) || !swi_wrap_dim(join->given_dim, rank, &join->dim, why))
        return false;
    sw_memory_format format = format_of(join, model);
    int64_t length = 0;
    for (size_t i = 0; i < job->count; i++) {
        const swi_step *entry = job->steps[join->odd = i];
        if (format != SW_CONTIGUOUS_FORMAT && format != format_of(join, entry))
            format = SW_CONTIGUOUS_FORMAT;
        if (is_skipped(join, entry))
            continue;
        if (!fits(job, i, join->model, why))
            return refuse_odd_entry(job, join);
        if (!swi_add(length, join->stacks ? 1 : swi_step_size(entry, join->dim), &length))
            return swi_refuse_overflow(why);
    }
    out->fresh = join->stacks ? swi_bit(join->dim) : 0;
    return lay_out(join, model, length, format, &out->layout, why);
}

/* ---- The loop ---- */

static bool run(swi_job *job, const swi_operand *out) {
    const joining *join = job->settings;
    int64_t strides[SW_MAX_DIMS], start = 0;
    for (int d = 0; d < job->steps[join->model]->rank; d++)
        strides[d] = out->strides[join->stacks && d >= join->dim ? d + 1 : d];
    for (size_t i = 0; i < job->count; i++) {
        const swi_step *entry = job->steps[i];
        if (entry->numel == 0)
            continue;
        char *to = out->data + start * out->strides[join->dim] * swi_dtypes[out->dtype].size;
        swi_copy(entry->rank, swi_step_shape(entry).values, (swi_operand){to, out->dtype, strides},
                 swi_step_elements(entry, job->storages[i]));
        start += join->stacks ? 1 : swi_step_size(entry, join->dim);
    }
    return true;
}

/* ---- Refusals ---- */

enum {
    NAME_BYTES = 32
};

/* Says whether cat has refused an entry for having no dims. */
static bool is_about_a_number(const swi_job *job) {
    const joining *join = job->settings;
    return !join->stacks && job->steps[join->odd]->rank == 0;
}

/* Says whether the refused stack is of batches, of which only the last is short. */
static bool stacks_batches(const swi_job *job) {
    const joining *join = job->settings;
    const sw_refusal *why = &job->refusal.why;
    return join->stacks && join->dim == 0 && why->fault == SW_FAULT_SIZE && why->dims[0] == 0 &&
           job->count > 2 && join->odd == job->count - 1 &&
           swi_step_size(job->steps[join->odd], 0) < swi_step_size(job->steps[0], 0);
}

static bool word(sw_finding *finding, const swi_job *job) {
    const joining *join = job->settings;
    const sw_refusal *why = &job->refusal.why;
    swi_claim claims[] = {
        {.property = {.step = job->steps[join->odd], .fault = why->fault, .dims = {why->dims[0]}}},
        {.property = {.fault = why->fault, .dims = {why->dims[0]}}}};
    bool has_rival = why->kind == SW_SIZE_MISMATCH && !is_about_a_number(job);
    char names[SWI_COUNT(claims)][NAME_BYTES];
    for (size_t k = 0; k < SWI_COUNT(claims); k++) {
        snprintf(names[k], NAME_BYTES, "entry %zu", k ? join->model : join->odd);
        claims[k].name = names[k];
    }
    swi_text_add(&finding->message, join->stacks ? "cannot stack shape " : "cannot join shape ");
    if (has_rival) {
        claims[1].property.step = job->steps[join->model];
        swi_text_tuple(&finding->message, swi_step_shape(job->steps[join->model]));
        swi_text_add(&finding->message, " with shape ");
    }
    swi_text_tuple(&finding->message, swi_step_shape(job->steps[join->odd]));
    swi_text_fill(&finding->message, " along dim {0}", &join->given_dim);
    swi_text_fill(&finding->because, why->reason, why->facts);
    /* If the entries are as their author meant, the fault is in the choice of cat or stack. */
    if (stacks_batches(job) || (is_about_a_number(job) && join->odd == 0))
        swi_finding_relate(finding, claims[0].property);
    else
        swi_blame_claims(finding, claims, has_rival ? 2 : 1, job->count > 2);
    return true;
}

static void try_join(swi_search search, bool stacks, int64_t dim) {
    const swi_dialect *dialect = swi_dialect_of(search.finding);
    swi_try_settings(search, &(joining){.stacks = stacks, .given_dim = dim},
                     stacks ? dialect->stack : dialect->cat, &dim, NULL);
}

static void try_changing_entry(swi_search search, size_t entry) {
    swi_text name = {0};
    swi_text_printf(&name, "%s[%zu]", swi_dialect_of(search.finding)->entries, entry);
    search.operand = swi_job_of(search)->steps[search.number = entry];
    search.before = swi_text_string(&name);
    search.tells_result = true;
    if (!swi_try_keeping_batch(search) && !swi_try_transposes(search) &&
        !swi_try_squeezes(search, NULL))
        swi_try_unsqueezes(search);
    swi_text_free_scratch(&name, &search.finding->message);
}

/* Says whether the entries may have been meant to lie along `dim`, in which they differ. If they
 * were to be stacked, or differ in their batch or in the sides of their maps, they were meant to
 * match, and joining them there would only hide that they do not. */
static bool may_join_along(const swi_job *job, int dim) {
    const joining *join = job->settings;
    const swi_step *odd = job->steps[join->odd], *model = job->steps[join->model];
    int64_t gap = swi_abs(swi_step_size(odd, dim) - swi_step_size(model, dim));
    int channels = swi_dialect_at(job->attempt.site)->has_channels_last ? odd->rank - 1 : 1;
    return !join->stacks && dim > 0 && (dim == channels || (odd->rank == 3 && gap > 1));
}

static void guess(swi_search search) {
    const swi_job *job = swi_job_of(search);
    const joining *join = job->settings;
    int dim = search.why->dims[0];
    if (stacks_batches(job)) {
        try_join(search, false, 0);
    } else if (is_about_a_number(job) && join->odd > 0) {
        try_changing_entry(search, join->odd);
    } else if (search.why->kind == SW_SIZE_MISMATCH && !is_about_a_number(job)) {
        if (search.why->fault == SW_FAULT_SIZE && may_join_along(job, dim))
            try_join(search, false, dim);
        try_changing_entry(search, join->odd);
        if (job->count == 2)
            try_changing_entry(search, join->model);
    } else if (search.why->fault == SW_FAULT_RANK) {
        try_join(search, true, join->given_dim);
        try_join(search, join->stacks, join->given_dim < 0 ? 0 : -1);
    }
}

/* ---- Entry points ---- */

#define JOIN(name, what)                                                                           \
    {                                                                                              \
        .form = name "(tensors, %a)", .verb = what " the tensors",                                 \
        .traits = SWI_MOVES | SWI_JOINS,                                                           \
        .operands = {{"the entry", SWI_OWN_DTYPE | SWI_OWN_DEVICE}}, .repeated = 1,                \
        .settings_size = sizeof(joining), .plan = plan, .run = run, .word = word, .guess = guess   \
    }

static sw_tensor *join_tensors(const sw_site *site, const swi_op *op, sw_tensors tensors,
                               joining join) {
    swi_call call = {.op = op, .numbers = {join.given_dim}};
    swi_attempt attempt = {.site = site, .call = &call};
    if (tensors.count == 0)
        return swi_tensor_failing(
            SWI_FAIL(&attempt, .category = join.stacks ? SW_RUNTIME_ERROR : SW_VALUE_ERROR,
                     .reason = "the list of tensors is empty"));
    return tensors.values ? swi_make(site, &call, tensors, &join)
                          : swi_tensor_failing(swi_explain_null(&attempt, "list of tensors"));
}

sw_tensor *sw_cat_at(const sw_site *site, sw_tensors tensors, int64_t dim) {
    static const swi_op op = JOIN("cat", "join");
    return join_tensors(site, &op, tensors, (joining){.given_dim = dim});
}

sw_tensor *sw_stack_at(const sw_site *site, sw_tensors tensors, int64_t dim) {
    static const swi_op op = JOIN("stack", "stack");
    return join_tensors(site, &op, tensors, (joining){.stacks = true, .given_dim = dim});
}
