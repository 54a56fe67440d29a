#include "ops/arrange/join_rule.h"

/* Finds the first entry that counts, which is the count if there is none. */
static bool find_model(const swi_join *join, swi_seam *seam, sw_refusal *why) {
    sw_layout entry;
    seam->model = join->stacks ? 0 : join->count;
    for (size_t i = 0; i < join->count && !join->stacks; i++) {
        join->read(join->entries, seam->odd = i, &entry);
        if (entry.rank == 0)
            return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {(int64_t)i},
                              .reason = "entry {0} is one number, with no dim to join along");
        if (seam->model == join->count && !swi_join_skips(join, &entry))
            seam->model = i;
    }
    return true;
}

/* Whether entry `odd` has the sizes of entry `model`. */
static bool fits(const swi_join *join, const swi_seam *seam, const sw_layout *model,
                 const sw_layout *entry, sw_refusal *why) {
    int64_t odd = (int64_t)seam->odd, other = (int64_t)seam->model;
    if (entry->rank != model->rank)
        return SWI_REFUSE(why, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_RANK,
                          .reason = "entry {0} has {1 dim}, and entry {2} has {3}",
                          .facts = {odd, entry->rank, other, model->rank});
    for (int d = 0; d < model->rank; d++)
        if (entry->shape[d] != model->shape[d] && (join->stacks || d != seam->dim))
            return SWI_REFUSE(
                why, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_SIZE, .dims = {d},
                .reason = join->stacks ? "entry {0} has size {1} in dim {4}, where entry {2} has "
                                         "size {3}, and all must have one shape"
                                       : "entry {0} has size {1} in dim {4}, where entry {2} has "
                                         "size {3}, and only dim {5} may differ",
                .facts = {odd, entry->shape[d], other, model->shape[d], d, seam->dim});
    return true;
}

/* When the entry after the one that differs from the first sides with it, the first is the odd. */
static bool refuse_odd_entry(const swi_join *join, swi_seam *seam, const sw_layout *first,
                             const sw_layout *second, sw_refusal *why) {
    if (seam->odd != seam->model + 1 || seam->odd + 1 == join->count || seam->dim >= second->rank)
        return false;
    sw_layout third;
    join->read(join->entries, seam->odd + 1, &third);
    if (fits(join, seam, second, &third, NULL)) {
        seam->odd = seam->model++;
        fits(join, seam, second, first, why);
    }
    return false;
}

/* PyTorch stacks along a last dim by giving one to each entry, and along any other by viewing their
 * cat. The formats follow from that. */
static sw_memory_format format_of(const swi_join *join, const sw_layout *entry, int dim) {
    sw_layout lifted;
    if (!join->stacks || dim < entry->rank)
        return sw_layout_memory_format(entry);
    return entry->rank >= 3 && sw_layout_unsqueeze(entry, dim, &lifted, NULL)
               ? sw_layout_memory_format(&lifted)
               : SW_CONTIGUOUS_FORMAT;
}

/* `model` is used up. */
static bool lay_out(const swi_join *join, sw_layout *model, int dim, int64_t length,
                    sw_memory_format format, sw_layout *out, sw_refusal *why) {
    if (!join->stacks || dim == model->rank) {
        model->rank += join->stacks;
        model->shape[dim] = length;
        return sw_layout_dense(swi_shape(model), format, out, why);
    }
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d <= model->rank; d++)
        shape[d] = d == dim ? length : model->shape[d - (d > dim)];
    sw_dims stacked = sw_dims_of(shape, (size_t)model->rank + 1);
    if (format == SW_CONTIGUOUS_FORMAT)
        return sw_layout_dense(stacked, format, out, why);
    sw_layout joined;
    if (!swi_multiply(model->shape[dim], length, &model->shape[dim]))
        return swi_refuse_overflow(why);
    return sw_layout_dense(swi_shape(model), format, &joined, why) &&
           sw_layout_view(&joined, stacked, out, why);
}

bool swi_layout_join(const swi_join *join, sw_layout *out, swi_seam *seam, sw_refusal *why) {
    seam->dim = 0;
    if (!find_model(join, seam, why))
        return false;
    if (seam->model == join->count)
        return sw_layout_dense(SW_DIMS(0), SW_CONTIGUOUS_FORMAT, out, why);
    sw_layout model, entry;
    join->read(join->entries, seam->odd = seam->model, &model);
    int rank = model.rank + join->stacks;
    if (!swi_check_rank((size_t)rank, why) || !swi_wrap_dim(join->dim, rank, &seam->dim, why))
        return false;
    sw_memory_format format = format_of(join, &model, seam->dim);
    int64_t length = 0;
    for (size_t i = 0; i < join->count; i++) {
        join->read(join->entries, seam->odd = i, &entry);
        if (format != SW_CONTIGUOUS_FORMAT && format != format_of(join, &entry, seam->dim))
            format = SW_CONTIGUOUS_FORMAT;
        if (swi_join_skips(join, &entry))
            continue;
        if (!fits(join, seam, &model, &entry, why))
            return refuse_odd_entry(join, seam, &model, &entry, why);
        if (!swi_add(length, join->stacks ? 1 : entry.shape[seam->dim], &length))
            return swi_refuse_overflow(why);
    }
    return lay_out(join, &model, seam->dim, length, format, out, why);
}
