/* Warning of a view or reshape that was meant to move axes, and only rereads the elements. */
#include <string.h>

#include "history/axes.h"
#include "watch/rules.h"

/* Returns a reshape to the step's shape. In a dialect other than PyTorch's, that is the shape as
 * it was written, whose -1 serves for a batch of any size. */
static swi_call reshape_as(const swi_step *step) {
    bool keeps_sizes = step->call.op == &swi_op_reshape && swi_dialect_at(&step->site)->spellings;
    return swi_reshape_call(keeps_sizes ? step->call.lists[0] : swi_step_shape(step));
}

/* Looks for a place for the old axis at which the other axes before it hold as many elements as
 * those before the new axis do. Moved there, it can be reshaped without a jump. */
static void propose_transpose(sw_finding *finding, const swi_step *step, int from, int to) {
    swi_search search = swi_search_on(finding, step->parent, NULL);
    swi_proposal fix = {.remark = "moves the axis together with its elements"};
    int64_t source = from, before = 1, size = swi_step_size(step->parent, from);
    for (int d = 0; d < to; d++)
        before *= swi_step_size(step, d);
    int64_t passed = 1;
    for (int64_t place = 0, d = 0; place < step->parent->rank; place++, d++) {
        if (passed == before) {
            fix.calls[0] = swi_movedim_call(&source, &place);
            fix.calls[1] = reshape_as(step);
            swi_try_fix(search, fix);
            return;
        }
        if (d == from)
            d++;
        passed *= d < step->parent->rank ? swi_step_size(step->parent, (int)d) : size;
    }
    /* Otherwise another axis must be split first, with this one where it was. */
    int64_t shape[SW_MAX_DIMS], place = swi_min(from, step->rank - 1), target = to;
    for (int d = 0, rest = 0; d < step->rank; d++) {
        if (d != place && rest == to)
            rest++;
        shape[d] = d == place ? size : swi_step_size(step, rest++);
    }
    fix.calls[0] = swi_reshape_call(sw_dims_of(shape, (size_t)step->rank));
    fix.calls[1] = swi_movedim_call(&place, &target);
    swi_try_fix(search, fix);
}

/* If the new sizes are the old ones in another order, that order was meant. */
static bool propose_permutation(sw_finding *finding, const swi_step *step) {
    const swi_step *old = step->parent;
    int64_t order[SW_MAX_DIMS];
    size_t count = 0;
    uint64_t used = 0;
    for (int d = 0; d < step->rank; d++) {
        int from = 0;
        while (from < old->rank &&
               (used & swi_bit(from) || swi_step_size(old, from) != swi_step_size(step, d)))
            from++;
        if (from < old->rank)
            used |= swi_bit((int)(order[count++] = from));
        else if (swi_step_size(step, d) != 1)
            return false;
    }
    for (int d = 0; d < old->rank; d++)
        if (!(used & swi_bit(d)))
            order[count++] = d;
    return swi_try_fix(
        swi_search_on(finding, old, NULL),
        (swi_proposal){.calls = {{.op = &swi_op_permute, .lists = {sw_dims_of(order, count)}},
                                 reshape_as(step)},
                       .remark = "moves the axes together with their elements"});
}

static void write_old_order(sw_finding *finding) {
    swi_text_printf(&finding->because, ", but a %s leaves the elements in their old order",
                    swi_dialect_of(finding)->view);
}

static void word_jump(sw_finding *finding, const swi_step *step, swi_scramble found) {
    swi_text_fill(&finding->because, "the axis of size {0} seems meant to move past others",
                  SWI_FACTS(swi_step_size(step->parent, found.from)));
    write_old_order(finding);
    if (!propose_permutation(finding, step))
        propose_transpose(finding, step, found.from, found.to);
}

/* Proposes to split the input into `shape`, move its dims, and then reshape it as the step did. */
static void propose_detour(sw_finding *finding, const swi_step *step, sw_dims shape, swi_call move,
                           const char *remark) {
    swi_try_fix(swi_search_on(finding, step->parent, NULL),
                (swi_proposal){.calls = {swi_reshape_call(shape), move, reshape_as(step)},
                               .remark = remark});
}

static void word_heads(sw_finding *finding, const swi_step *step, swi_scramble found) {
    int64_t heads = swi_step_size(step, found.to), shape[SW_MAX_DIMS + 1];
    swi_text_fill(&finding->because,
                  "dim {0} holds the {1} heads, and the next joins the width of one head with the "
                  "tokens, which are just as many",
                  SWI_FACTS(found.to, heads));
    size_t rank = 0;
    for (int d = 0; d < step->rank; d++) {
        if (d == found.to + 1)
            shape[rank++] = heads;
        shape[rank++] = swi_step_size(step, d) / (d == found.to + 1 ? heads : 1);
    }
    propose_detour(finding, step, sw_dims_of(shape, rank),
                   (swi_call){.op = &swi_op_transpose, .numbers = {found.to, found.to + 1}},
                   "puts the heads back beside their width");
}

static void word_patches(sw_finding *finding, const swi_step *step, swi_scramble found) {
    const swi_step *images = step->parent;
    swi_text_fill(&finding->because,
                  "these sizes fit patches with sides of {0}, but the elements keep their order, "
                  "so each is a strip of whole or partial rows",
                  &found.side);
    /* Each side is split in two. The grid then goes in front, and the rest keep their order. */
    int64_t shape[SW_MAX_DIMS], order[SW_MAX_DIMS], rest[SW_MAX_DIMS];
    size_t rank = 0, front = 0, behind = 0;
    for (int d = 0; d < images->rank; d++) {
        bool is_side = d >= found.from && d < found.from + found.side_count;
        if (is_side || (found.from > 0 && d <= found.to))
            order[front++] = (int64_t)rank;
        else
            rest[behind++] = (int64_t)rank;
        shape[rank++] = swi_step_size(images, d) / (is_side ? found.side : 1);
        if (is_side) {
            rest[behind++] = (int64_t)rank;
            shape[rank++] = found.side;
        }
    }
    memcpy(order + front, rest, behind * sizeof *rest);
    propose_detour(finding, step, sw_dims_of(shape, rank),
                   (swi_call){.op = &swi_op_permute, .lists = {sw_dims_of(order, rank)}},
                   "gathers the rows of each patch");
}

static void word_channels(sw_finding *finding, const swi_step *step) {
    swi_text_fill(&finding->because, "the last dim seems meant for {0} of the {1} channels",
                  SWI_FACTS(swi_step_size(step, step->rank - 1), swi_step_size(step->parent, 1)));
    write_old_order(finding);
    swi_text_add(&finding->because, ", so it holds pixels");
    swi_try_fix(
        swi_search_on(finding, step->parent, NULL),
        (swi_proposal){.calls = {swi_movedim_call(&(int64_t){1}, &(int64_t){-1}), reshape_as(step)},
                       .remark = "moves the channels last"});
}

static void word_parts(sw_finding *finding, const swi_step *step, swi_scramble found) {
    const swi_axis *merged = swi_axis_of(step->parent, found.from);
    swi_text_fill(&finding->because,
                  "dim {0} was merged as {1} x {2}, and is split here as {2} x {1}",
                  SWI_FACTS(found.from, merged->sources[0]->size, merged->sources[1]->size));
    swi_text *text = swi_finding_add_related(finding, &merged->origin->site, &merged->origin->call);
    if (text)
        swi_write_merge(text, merged);
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < step->rank; d++)
        shape[d] = swi_step_size(step, d);
    shape[found.to] = merged->sources[0]->size;
    shape[found.to + 1] = merged->sources[1]->size;
    swi_try_fix(
        swi_search_on(finding, step->parent, NULL),
        (swi_proposal){.calls = {swi_reshape_call(sw_dims_of(shape, (size_t)step->rank)),
                                 {.op = &swi_op_transpose, .numbers = {found.to, found.to + 1}}},
                       .remark = "splits the dim as it was merged, then moves the parts"});
}

void swi_judge_regrouping(const swi_step *step) {
    if (swi_ends_shift(step) && swi_is_scramble(step->parent->parent)) {
        swi_attempt start = swi_attempt_of(step->parent->parent);
        swi_warning_withdraw(&start, SW_SCRAMBLED_AXES);
    }
    swi_scramble found = swi_find_scramble(step);
    swi_attempt attempt = swi_attempt_of(step);
    const swi_axis *merged =
        found.sort == SWI_SCRAMBLE_PARTS ? swi_axis_of(step->parent, found.from) : NULL;
    if (merged && swi_has_copies(merged)) {
        swi_warn_of_split_copies(&attempt, merged);
        return;
    }
    sw_error draft;
    if (!found.sort || !swi_warning_begin(&draft, &attempt, SW_SCRAMBLED_AXES))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_tuples(&finding->message, "going from {} to {} this way scrambles the axes",
                    SWI_TUPLES(swi_step_shape(step->parent), swi_step_shape(step)));
    swi_follow_scramble(finding, step, found);
    swi_finding_show(finding, step);
    if (found.sort == SWI_SCRAMBLE_JUMP)
        word_jump(finding, step, found);
    else if (found.sort == SWI_SCRAMBLE_PATCHES)
        word_patches(finding, step, found);
    else if (found.sort == SWI_SCRAMBLE_CHANNELS)
        word_channels(finding, step);
    else if (found.sort == SWI_SCRAMBLE_HEADS)
        word_heads(finding, step, found);
    else
        word_parts(finding, step, found);
    swi_warning_finish(&draft, &attempt);
}

/* ---- Views that only a later call shows to be scrambles, since their sizes are equal ---- */

static void warn_of_unmoved(const swi_attempt *later, const swi_step *view, int meant, int taken,
                            const char *use) {
    swi_attempt attempt = swi_attempt_of(view);
    sw_error draft;
    if (view->site.is_indirect || !swi_warning_begin(&draft, &attempt, SW_SCRAMBLED_AXES))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_tuples(
        &finding->message,
        "going from {} to {} this way moves no axis, though a later call needs two swapped",
        SWI_TUPLES(swi_step_shape(view->parent), swi_step_shape(view)));
    swi_text_fill(
        &finding->because, "dims {0} and {1} both have size {2}, and the elements keep their order",
        SWI_FACTS(swi_min(meant, taken), swi_max(meant, taken), swi_step_size(view, meant)));
    swi_follow_dims(finding, view, swi_bit(meant));
    swi_text *text = swi_finding_add_related(finding, later->site, later->call);
    if (text)
        swi_text_add(text, use);
    swi_call swap = {.op = &swi_op_transpose,
                     .numbers = {swi_min(meant, taken), swi_max(meant, taken)}};
    bool is_idle = swi_dims_equal(swi_step_shape(view->parent), swi_step_shape(view));
    swi_try_fix(
        swi_search_on(finding, view->parent, NULL),
        (swi_proposal){.calls = {is_idle ? swap : reshape_as(view), is_idle ? (swi_call){0} : swap},
                       .remark = "moves the axes together with their elements"});
    swi_warning_finish(&draft, &attempt);
}

static bool keeps_every_dim(const swi_step *step) {
    for (int d = 0; d < step->rank; d++) {
        swi_axis_origin origin = swi_step_axis(step, d);
        if (origin.change != SWI_AXIS_KEPT || origin.first != d)
            return false;
    }
    return step->rank == step->parent->rank;
}

/* A view that changes nothing, straight after a layer, has some other purpose. And nobody writes -1
 * for the channels, so one that has it there takes that dim for the positions. */
static bool was_meant_to_move(const swi_step *view, int features) {
    sw_dims written = view->call.lists[0];
    if (swi_dims_equal(swi_step_shape(view->parent), swi_step_shape(view)))
        return view->parent->effect == SWI_ALLOCATED;
    return written.count == (size_t)view->rank && written.values[features] == -1;
}

void swi_judge_features(const swi_attempt *attempt, const swi_use *use) {
    const swi_step *input = use->steps[0], *view = input;
    int taken = swi_use_dim_called(use, 0, "feature");
    if (taken < 1 || swi_step_size(input, taken) == 1 ||
        swi_axis_roles(swi_axis_of(input, taken)) & SWI_ROLE_FEATURES)
        return;
    while (view->parent && !swi_is_regrouping(view) && view->call.keeps_order &&
           keeps_every_dim(view))
        view = view->parent;
    for (int meant = 1; meant < input->rank && swi_is_regrouping(view) && view->parent; meant++)
        if (swi_step_size(input, meant) == swi_step_size(input, taken) &&
            swi_step_axis(view, meant).change == SWI_AXIS_KEPT &&
            swi_axis_roles(swi_axis_of(input, meant)) & SWI_ROLE_FEATURES &&
            was_meant_to_move(view, meant))
            warn_of_unmoved(
                attempt, view, meant, taken,
                "takes the other one as its features, and not those that the last layer made");
}

void swi_judge_classes(const swi_attempt *attempt, const swi_use *use) {
    const swi_step *scores = use->steps[0];
    if (scores->rank != 2 || swi_use_dim_called(use, 0, "class") != 1)
        return;
    const swi_axis *rows = swi_axis_of(scores, 0), *classes = swi_axis_of(scores, 1);
    bool holds_classes = false;
    for (int i = 0; rows->making == SWI_MADE_PRODUCT && i < rows->source_count; i++)
        holds_classes |= rows->sources[i]->size == classes->size &&
                         swi_axis_roles(rows->sources[i]) & SWI_ROLE_FEATURES;
    swi_attempt view = swi_attempt_of(rows->origin);
    sw_error draft;
    if (!holds_classes || swi_axis_roles(classes) & SWI_ROLE_FEATURES ||
        swi_is_scramble(rows->origin) || classes->making == SWI_MADE_FACTOR ||
        !swi_warning_begin(&draft, &view, SW_SCRAMBLED_AXES))
        return;
    swi_text_tuples(&draft.finding.message, "going from {} to {} this way scrambles the axes",
                    SWI_TUPLES(swi_step_shape(rows->origin->parent), swi_step_shape(rows->origin)));
    swi_text_fill(&draft.finding.because,
                  "the {0} scores that a layer gave each position go into the rows, and the last "
                  "dim only has their size: move them last first",
                  &classes->size);
    swi_follow_dims(&draft.finding, swi_original_of(rows->origin, scores), swi_bit(rows->dim));
    swi_text *text = swi_finding_add_related(&draft.finding, attempt->site, attempt->call);
    if (text)
        swi_text_add(text, "takes the last dim for the classes");
    swi_warning_finish(&draft, &view);
}

/* The view to blame is one that changed nothing, if there is one, and else the one that split. */
bool swi_judge_heads_as_tokens(const swi_attempt *attempt, const swi_step *step,
                               const swi_axis *heads) {
    const swi_step *view = heads->origin;
    int dim = heads->dim;
    if (dim < 2 || swi_step_size(view, dim - 1) != heads->size)
        return false;
    for (; step->parent && step->rank == view->rank; step = step->parent)
        if (swi_is_regrouping(step) &&
            swi_dims_equal(swi_step_shape(step), swi_step_shape(step->parent)) &&
            swi_axis_of(step, dim) == heads) {
            view = step;
            break;
        }
    warn_of_unmoved(attempt, view, dim - 1, dim, "attends across the heads of each token");
    return true;
}
