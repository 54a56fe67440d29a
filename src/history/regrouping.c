/* A view or reshape that was meant as a transpose.
 *
 * Leave out dims of size 1, and mark on a line the product of the sizes before each axis. Marks
 * that the old and the new shape share cut both into blocks, and a block with one axis on either
 * side is a plain split or merge. The sign of a scramble is a block in which some size *jumps*: it
 * is there before and after, at different marks, as T in (B, T, H, D) -> (B, H, T, D). The author
 * thinks that the axis has moved, but its elements have stayed where they were.
 *
 * Sizes also repeat by chance. Group norm views (2, 8, 4, 6) as (2, 4, 48), where 4 seems to jump.
 * In such sound code the marks *nest*, each dividing the next, so that the view is some splits and
 * then some merges. A jump between nesting marks is therefore let pass if the new axis is simply a
 * factor of one old axis, unless the history shows that axes have been reordered since the tensor
 * last had the new shape, and are now being put back without the opposite transpose. */
#include "history/regrouping.h"

#include <stdlib.h>

#include "history/axes.h"
#include "history/provenance.h"

enum {
    MOST_COORDINATES = 4,
    MOST_POINTS_IN_ROW = 8
};

/* The axes of a shape that are longer than 1. */
typedef struct {
    int count;
    int dims[SW_MAX_DIMS];
    int64_t sizes[SW_MAX_DIMS], marks[SW_MAX_DIMS + 1];
} axes;

typedef struct {
    const axes *old, *next;
    int old_first, old_end, new_first, new_end;
} block;

static void list_axes(const swi_step *step, axes *list) {
    list->count = 0;
    list->marks[0] = 1;
    for (int d = 0; d < step->rank; d++)
        if (swi_step_size(step, d) > 1) {
            int i = list->count++;
            list->dims[i] = d;
            list->sizes[i] = swi_step_size(step, d);
            list->marks[i + 1] = list->marks[i] * list->sizes[i];
        }
}

/* Moves on to the next block, or returns false after the last. */
static bool next_block(block *part) {
    part->old_first = part->old_end++;
    part->new_first = part->new_end++;
    if (part->old_first >= part->old->count || part->new_first >= part->next->count)
        return false;
    while (part->old->marks[part->old_end] != part->next->marks[part->new_end]) {
        if (part->old->marks[part->old_end] < part->next->marks[part->new_end])
            part->old_end++;
        else
            part->new_end++;
    }
    return true;
}

static bool is_plain(const block *part) {
    return part->old_end - part->old_first == 1 || part->new_end - part->new_first == 1;
}

static bool marks_nest(const block *part) {
    for (int i = part->old_first; i < part->old_end; i++)
        for (int j = part->new_first; j < part->new_end; j++) {
            int64_t a = part->old->marks[i], b = part->next->marks[j];
            if (swi_max(a, b) % swi_min(a, b))
                return false;
        }
    return true;
}

/* Whether the new sizes are the old ones in another order. */
static bool is_permutation(const block *part) {
    uint64_t used = 0;
    for (int j = part->new_first; j < part->new_end; j++) {
        int i = part->old_first;
        while (i < part->old_end && (used >> i & 1 || part->old->sizes[i] != part->next->sizes[j]))
            i++;
        if (i == part->old_end)
            return false;
        used |= (uint64_t)1 << i;
    }
    return true;
}

/* Whether some new axis starts inside one old axis and ends inside another. */
static bool has_straddler(const block *part) {
    for (int j = part->new_first + 1; j + 1 < part->new_end; j++)
        for (int i = part->old_first + 1; i < part->old_end; i++)
            if (part->next->marks[j] < part->old->marks[i] &&
                part->old->marks[i] < part->next->marks[j + 1])
                return true;
    return false;
}

bool swi_reorders(const swi_step *step) {
    for (int d = 0, previous = -1; d < step->rank; d++) {
        int from = swi_step_size(step, d) > 1 ? swi_step_axis(step, d).first : -1;
        if (from >= 0 && from < previous)
            return true;
        previous = from >= 0 ? from : previous;
    }
    return false;
}

static bool only_splits(const swi_step *step) {
    for (int d = 0; d < step->rank; d++) {
        swi_axis_change change = swi_step_axis(step, d).change;
        if (change == SWI_AXIS_MERGED || change == SWI_AXIS_MIXED)
            return false;
    }
    return swi_is_regrouping(step);
}

typedef enum {
    SAYS_NOTHING,
    UNDOES_A_VIEW,
    FORGETS_A_TRANSPOSE
} evidence;

static evidence consult_history(const swi_step *step) {
    bool reordered = false;
    for (const swi_step *later = step->parent; later->parent; later = later->parent) {
        if (swi_is_regrouping(later) &&
            swi_dims_equal(swi_step_shape(later->parent), swi_step_shape(step)))
            return !reordered           ? UNDOES_A_VIEW
                   : only_splits(later) ? FORGETS_A_TRANSPOSE
                                        : SAYS_NOTHING;
        reordered |= swi_reorders(later);
    }
    return SAYS_NOTHING;
}

/* Axes that were all cut from one flat run of numbers have no meanings to mix up. */
static bool is_cut_from_one_axis(const swi_step *step, const block *part) {
    swi_blame first = {0};
    for (int i = part->old_first; i < part->old_end; i++) {
        swi_blame origin = swi_blame_origin((swi_blame){
            .step = step->parent, .fault = SW_FAULT_SIZE, .dims = {part->old->dims[i]}});
        if (!origin.step || !origin.step->parent || origin.step->parent->rank != 1 ||
            (first.step && origin.step != first.step))
            return false;
        first = origin;
    }
    return true;
}

/* Two views in a row may together be plain splits and merges. */
static bool is_plain_with_previous(const swi_step *step) {
    if (!step->parent->parent || !swi_is_regrouping(step->parent))
        return false;
    axes old, next;
    list_axes(step->parent->parent, &old);
    list_axes(step, &next);
    for (block part = {.old = &old, .next = &next}; next_block(&part);)
        if (!is_plain(&part))
            return false;
    return true;
}

/* Padding by one and rereading the rows at another length is how relative attention skews. */
static bool is_skew(const swi_step *step, const block *part) {
    for (int i = part->old_first; i < part->old_end; i++) {
        int dim = part->old->dims[i];
        swi_blame origin = swi_blame_origin(
            (swi_blame){.step = step->parent, .fault = SW_FAULT_SIZE, .dims = {dim}});
        bool is_padded_last = origin.step == step->parent || i == part->old_end - 1;
        if (!origin.step || origin.step->effect == SWI_SHARED || !is_padded_last)
            continue;
        swi_axis_origin axis = swi_step_axis(origin.step, origin.dims[0]);
        int64_t before =
            axis.change == SWI_AXIS_STRETCHED ? swi_step_size(origin.step->parent, axis.first) : 0;
        if ((before == 1 && swi_call_has(&origin.step->call, SWI_JOINS)) ||
            (before > 1 && before + 1 == swi_step_size(step->parent, dim)))
            return true;
    }
    return false;
}

static bool is_part_of_parent(const swi_step *step, const swi_axis *piece) {
    for (int d = 0; d < step->parent->rank; d++) {
        const swi_axis *axis = swi_axis_of(step->parent, d);
        for (int i = 0; axis->making == SWI_MADE_PRODUCT && i < axis->source_count; i++)
            if (axis->sources[i] == piece)
                return true;
        if (axis == piece)
            return true;
    }
    return false;
}

/* A view that only parts and joins what earlier steps merged or repeated is sound. */
static bool only_regroups_parts(const swi_step *step, const block *part) {
    bool has_parts = false;
    for (int i = part->old_first; i < part->old_end; i++) {
        const swi_axis *axis = swi_axis_of(step->parent, part->old->dims[i]);
        has_parts |= axis && axis->making == SWI_MADE_PRODUCT;
    }
    for (int j = part->new_first; j < part->new_end && has_parts; j++) {
        const swi_axis *axis = swi_axis_of(step, part->next->dims[j]);
        bool is_product = axis && axis->making == SWI_MADE_PRODUCT;
        for (int i = 0; i < (is_product ? axis->source_count : 1); i++) {
            const swi_axis *piece = is_product ? axis->sources[i] : axis;
            if (!piece || !is_part_of_parent(step, piece))
                return false;
        }
    }
    return has_parts;
}

/* A shape such as (-1, 3) cuts short rows into points, and the rows may be 3 by chance. That is no
 * chance after a transpose, or after a join of one tensor for each coordinate. */
static bool lists_points(const swi_step *step, const block *part) {
    sw_dims written = step->call.lists[0];
    int64_t width = swi_step_size(step, step->rank - 1);
    if (step->parent->rank != 2 || step->rank != 2 || written.count != 2 ||
        written.values[0] != -1 || !marks_nest(part) || width > MOST_COORDINATES ||
        part->old->sizes[1] > MOST_POINTS_IN_ROW * width)
        return false;
    swi_blame rows =
        swi_blame_origin((swi_blame){.step = step->parent, .fault = SW_FAULT_SIZE, .dims = {0}});
    return !swi_reorders(step->parent) &&
           (!rows.step || !rows.step->parent || rows.step->effect == SWI_SHARED);
}

/* The old axis `from` and the new axis `to` have one size. A batch size or a 2 repeats by chance.
 */
static bool is_scramble(const swi_step *step, const block *part, int from, int to) {
    evidence history = consult_history(step);
    if (history != SAYS_NOTHING)
        return history == FORGETS_A_TRANSPOSE;
    if (is_cut_from_one_axis(step, part) || is_plain_with_previous(step) || is_skew(step, part) ||
        only_regroups_parts(step, part) || lists_points(step, part))
        return false;
    if (!marks_nest(part) || is_permutation(part))
        return true;
    bool may_be_chance = part->old->dims[from] == 0 || part->next->sizes[to] == 2;
    bool is_split = swi_step_axis(step, part->next->dims[to]).change == SWI_AXIS_SPLIT;
    return !may_be_chance && (!is_split || has_straddler(part));
}

static swi_scramble find_jump(const swi_step *step, const axes *old, const axes *next) {
    for (block part = {.old = old, .next = next}; next_block(&part);)
        for (int i = part.old_first; i < part.old_end && !is_plain(&part); i++)
            for (int j = part.new_first; j < part.new_end; j++)
                if (old->sizes[i] == next->sizes[j] && is_scramble(step, &part, i, j))
                    return (swi_scramble){
                        .sort = SWI_SCRAMBLE_JUMP, .from = old->dims[i], .to = next->dims[j]};
    return (swi_scramble){0};
}

static swi_scramble find_patches(const swi_step *step, const axes *old, const axes *next) {
    bool is_mixed = false, nests = true;
    for (block part = {.old = old, .next = next}; next_block(&part);) {
        is_mixed |= !is_plain(&part);
        nests &= marks_nest(&part);
    }
    return is_mixed && consult_history(step) != UNDOES_A_VIEW ? swi_find_patches(step, nests)
                                                              : (swi_scramble){0};
}

swi_scramble swi_find_scramble(const swi_step *step) {
    if (!step->parent || !swi_is_regrouping(step) || step->numel == 0 || swi_ends_shift(step))
        return (swi_scramble){0};
    axes old, next;
    list_axes(step->parent, &old);
    list_axes(step, &next);
    swi_scramble found = find_patches(step, &old, &next);
    if (!found.sort)
        found = find_jump(step, &old, &next);
    return found.sort ? found : swi_find_scramble_by_axes(step);
}

bool swi_ends_shift(const swi_step *step) {
    const swi_step *cut = step->parent, *start = cut ? cut->parent : NULL;
    if (!start || !swi_is_regrouping(step) || !swi_is_regrouping(start) || !start->parent ||
        cut->rank != start->rank || start->parent->rank != step->rank)
        return false;
    int64_t dropped = 0, shortened = 0;
    for (int d = 0; d < cut->rank; d++)
        dropped =
            swi_add_saturating(dropped, llabs(swi_step_size(start, d) - swi_step_size(cut, d)));
    for (int d = 0; d < step->rank; d++)
        shortened = swi_add_saturating(
            shortened, llabs(swi_step_size(start->parent, d) - swi_step_size(step, d)));
    return dropped > 0 && dropped == shortened;
}
