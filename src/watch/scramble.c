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
#include "history/axes.h"
#include "watch/rules.h"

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

static bool reorders(const swi_step *step) {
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
        reordered |= reorders(later);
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

/* Padding each row by one and rereading it at another length is how relative attention skews. */
static bool is_skew(const swi_step *step, const block *part) {
    int last = part->old->dims[part->old_end - 1];
    swi_blame origin =
        swi_blame_origin((swi_blame){.step = step->parent, .fault = SW_FAULT_SIZE, .dims = {last}});
    if (!origin.step || origin.step->effect == SWI_SHARED)
        return false;
    swi_axis_origin axis = swi_step_axis(origin.step, origin.dims[0]);
    if (axis.change != SWI_AXIS_STRETCHED)
        return false;
    int64_t before = swi_step_size(origin.step->parent, axis.first);
    return before == 1 || before + 1 == swi_step_size(step->parent, last);
}

/* The old axis `from` and the new axis `to` have one size. A batch size or a 2 repeats by chance.
 */
static bool is_scramble(const swi_step *step, const block *part, int from, int to) {
    evidence history = consult_history(step);
    if (history != SAYS_NOTHING)
        return history == FORGETS_A_TRANSPOSE;
    if (is_cut_from_one_axis(step, part) || is_plain_with_previous(step) || is_skew(step, part))
        return false;
    if (!marks_nest(part) || is_permutation(part))
        return true;
    bool may_be_chance = from == 0 || part->next->sizes[to] == 2;
    bool is_factor = swi_step_axis(step, part->next->dims[to]).change == SWI_AXIS_SPLIT;
    return !may_be_chance && (!is_factor || has_straddler(part));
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
            fix.calls[1] = swi_reshape_call(swi_step_shape(step));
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

static void warn(const swi_step *step, int from, int to) {
    swi_attempt attempt = swi_attempt_of(step);
    sw_error draft;
    if (!swi_warning_begin(&draft, &attempt, SW_SCRAMBLED_AXES))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_tuples(&finding->message, "going from {} to {} this way scrambles the axes",
                    SWI_TUPLES(swi_step_shape(step->parent), swi_step_shape(step)));
    swi_text_fill(&finding->because,
                  "size {0} has moved past other sizes, but the elements keep their order, so the "
                  "new dim {2} is not the old dim {1}",
                  SWI_FACTS(swi_step_size(step, to), from, to));
    swi_finding_show(finding, step);
    propose_transpose(finding, step, from, to);
    swi_warning_finish(&draft, &attempt);
}

void swi_judge_regrouping(const swi_step *step) {
    axes old, next;
    list_axes(step->parent, &old);
    list_axes(step, &next);
    for (block part = {.old = &old, .next = &next}; next_block(&part);) {
        if (is_plain(&part))
            continue;
        for (int i = part.old_first; i < part.old_end; i++)
            for (int j = part.new_first; j < part.new_end; j++)
                if (old.sizes[i] == next.sizes[j] && is_scramble(step, &part, i, j)) {
                    warn(step, old.dims[i], next.dims[j]);
                    return;
                }
    }
}
