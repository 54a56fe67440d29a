/* A recurrent or attention layer that runs along the batch, as when batch_first is missing.
 *
 * That is plain at once if a loader made the axis, or if a convolution took it as its batch and the
 * program left it in front for a layer that takes time first. Otherwise the layer's result is
 * marked with the dims that it took as time and as its batch. A program that has them swapped goes
 * on to pool the layer's batch away, and treats what is left of time as its samples. */
#include "history/axes.h"
#include "watch/rules.h"

/* `layer` has the layer's call and what built it. `later` is NULL if the loader is the evidence. */
static void warn(swi_mark layer, const swi_step *input, int dim, const swi_attempt *later) {
    swi_attempt attempt = swi_attempt_of(layer.site);
    sw_error draft;
    if (!swi_warning_begin(&draft, &attempt, SW_WRONG_AXIS))
        return;
    sw_finding *finding = &draft.finding;
    const swi_axis *time = swi_axis_of(input, dim);
    swi_follow_dims(finding, input, swi_bit(dim));
    swi_text_add(&finding->message, "the layer runs along the batch, so the samples mix");
    swi_text_fill(
        &finding->because,
        layer.size
            ? "it takes the {0} samples as steps in time, and the dim of size {1} as its batch"
            : "it takes the {0} samples as the steps of one sequence",
        SWI_FACTS(time->size, layer.size));
    if (layer.cause && layer.cause->parent && swi_reorders(layer.cause))
        swi_text_add(swi_blame_step(finding, layer.cause),
                     "moved the batch out of dim 0, where batch_first=True looks for it");
    else if (layer.cause)
        swi_text_add(swi_blame_step(finding, layer.cause),
                     "built it without batch_first=True, so it takes (time, batch, features)");
    swi_text *text = swi_finding_add_related(finding, later ? later->site : &time->origin->site,
                                             later ? later->call : &time->origin->call);
    if (text)
        swi_text_fill(text,
                      later ? "takes those {0} as its samples, and not the layer's batch"
                            : "made the batch of {0}",
                      &time->size);
    swi_warning_finish(&draft, &attempt);
}

/* A layer that takes time first is blamed itself. One that takes the batch first, or whose module
 * has just transposed the input to that end, was given an input that the program reordered. */
static swi_step *excerpt_of_cause(const swi_use *use, int time, int batch) {
    const swi_step *step = use->steps[0];
    bool is_transposed = step->site.is_indirect && swi_reorders(step);
    if (batch > time && !is_transposed)
        return swi_excerpt_of_layer(use);
    while (step && (step->site.is_indirect || !swi_reorders(step)))
        step = step->parent;
    return batch < 0 ? NULL : swi_excerpt_for_mark(step);
}

/* Returns the dim of the layer's batch, or -1 if it has none but what its module added. */
static int batch_dim(const swi_use *use) {
    const swi_step *input = use->steps[0];
    bool is_added = input->site.is_indirect && input->parent && input->effect == SWI_SHARED &&
                    input->parent->rank < input->rank;
    return is_added ? -1 : swi_use_dim_called(use, 0, "batch");
}

static void judge_layer(const swi_use *use, int time) {
    const swi_step *input = use->steps[0];
    int batch = batch_dim(use);
    swi_mark layer = {.dims = swi_use_carry(use, 0, swi_bit(time)),
                      .site = swi_excerpt_for_mark(use->steps[SWI_RESULT]),
                      .cause = excerpt_of_cause(use, time, batch),
                      .size = batch < 0 ? 0 : swi_step_size(input, batch)};
    bool has_samples = batch >= 0 && swi_axis_roles(swi_axis_of(input, batch)) & SWI_ROLE_SAMPLES;
    unsigned roles = swi_axis_roles(swi_axis_of(input, time));
    bool is_left_in_front = roles == SWI_ROLE_BATCH && layer.size > 1 && layer.cause &&
                            !layer.cause->parent && !swi_axis_roles(swi_axis_of(input, batch));
    bool runs_along_samples =
        (roles & SWI_ROLE_SAMPLES || is_left_in_front) && swi_step_size(input, time) > 1;
    if (layer.site && layer.dims && runs_along_samples && !has_samples)
        warn(layer, input, time, NULL);
    bool is_doubtful = !has_samples && !runs_along_samples && layer.size > 1 &&
                       swi_axis_of(input, batch)->making != SWI_MADE_COPIES;
    layer.dims = is_doubtful ? layer.dims : 0;
    swi_mark_result(use, SWI_MARK_TIME, layer);
    swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_BATCH,
                 (swi_mark){.dims = is_doubtful ? swi_use_carry(use, 0, swi_bit(batch)) : 0});
    swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_UNBATCHED, (swi_mark){0});
}

/* Says whether the call takes this entry of some dim. */
static bool takes_entry(const swi_call *call, int64_t entry) {
    sw_subscripts subscripts =
        call->op == &swi_op_index ? swi_call_subscripts(call) : (sw_subscripts){0};
    bool takes = false;
    for (size_t i = 0; i < subscripts.count; i++) {
        sw_subscript each = subscripts.values[i];
        takes |= each.kind == SW_SUBSCRIPT_INTEGER && each.start == entry;
    }
    return takes;
}

/* The last step, or a mean over the steps, sums up a sequence. The first entry may do so too, or be
 * a sample that is looked at alone. */
static void note_pooling(const swi_use *use) {
    const swi_step *result = use->steps[SWI_RESULT];
    swi_mark time = swi_mark_of(use, SWI_RESULT, SWI_MARK_TIME);
    if (!time.dims || !swi_mark_of(use, 0, SWI_MARK_BATCH).dims ||
        swi_mark_of(use, SWI_RESULT, SWI_MARK_BATCH).dims & swi_long_dims(result))
        return;
    time.is_sure = takes_entry(use->call, -1) || swi_call_has(use->call, SWI_REDUCES);
    /* A loop over the samples goes on from the first to the second. */
    if (takes_entry(use->call, 1) && !time.is_sure && time.site) {
        swi_attempt layer = swi_attempt_of(time.site);
        swi_warning_withdraw(&layer, SW_WRONG_AXIS);
    }
    if (time.is_sure || takes_entry(use->call, 0))
        swi_set_mark(result, SWI_MARK_UNBATCHED, time);
    swi_set_mark(result, SWI_MARK_TIME, (swi_mark){0});
}

static bool ever_had_size(const swi_step *step, int64_t size) {
    for (; step; step = step->parent)
        for (int d = 0; d < step->rank; d++)
            if (swi_step_size(step, d) == size)
                return true;
    return false;
}

/* A loss for one sample of a batch has a target that was picked from a batch too. */
static void judge_pooled(const swi_attempt *attempt, const swi_use *use) {
    const swi_step *input = use->steps[0];
    swi_mark pooled = swi_mark_of(use, 0, SWI_MARK_UNBATCHED);
    if (!pooled.site || pooled.dims != swi_bit(0) || swi_step_size(input, 0) == 1 || use->count < 2)
        return;
    bool is_loss = swi_is_loss(use);
    bool is_head = input->rank == 2 && swi_use_dim_called(use, 0, "feature") == 1;
    if (is_loss ? !ever_had_size(use->steps[1], pooled.size) : is_head && pooled.is_sure) {
        warn(pooled, input, 0, attempt);
        swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_UNBATCHED, (swi_mark){0});
    }
}

/* A head that takes a layer's batch among its features, and its time as rows, mixes the samples. */
static void judge_flattened(const swi_attempt *attempt, const swi_use *use) {
    const swi_step *input = use->steps[0];
    swi_mark time = swi_mark_of(use, 0, SWI_MARK_TIME);
    if (time.site && input->rank == 2 && swi_use_dim_called(use, 0, "feature") == 1 &&
        swi_step_size(input, 0) > 1 && time.dims == swi_bit(0) &&
        swi_mark_of(use, 0, SWI_MARK_BATCH).dims == swi_bit(1)) {
        warn(time, input, 0, attempt);
        swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_TIME, (swi_mark){0});
    }
}

void swi_judge_sequences(const swi_attempt *attempt, const swi_use *use) {
    int time = swi_use_dim_called(use, 0, "time");
    if (time >= 0) {
        judge_layer(use, time);
    } else {
        judge_flattened(attempt, use);
        note_pooling(use);
        judge_pooled(attempt, use);
    }
}
