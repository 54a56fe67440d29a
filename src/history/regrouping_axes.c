/* Scrambles that the sizes alone do not show, and the axes do. */
#include "history/axes.h"
#include "history/dialect.h"
#include "history/provenance.h"
#include "history/regrouping.h"

enum {
    UNFOLDED_RANK = 6 /* These are the batch, the channels, a grid of patches, and their sides. */
};

static bool is_factor(const swi_axis *axis, bool is_last) {
    return axis && axis->making == SWI_MADE_FACTOR && axis->is_last_factor == is_last;
}

/* Where heads and tokens are equally many, sizes cannot show that a view merges the last factor of
 * an axis with the tokens, and leaves the heads. The axes do. */
static swi_scramble find_false_reunion(const swi_step *step) {
    for (int d = 2; d < step->rank; d++) {
        const swi_axis *heads = swi_axis_of(step, d - 1), *merged = swi_axis_of(step, d);
        if (!merged || merged->making != SWI_MADE_PRODUCT || merged->source_count != 2 ||
            swi_step_axis(step, d).change == SWI_AXIS_KEPT)
            continue;
        const swi_axis *tokens = merged->sources[0], *width = merged->sources[1];
        if (is_factor(width, true) && is_factor(heads, false) &&
            tokens->making != SWI_MADE_FACTOR && heads->size == tokens->size &&
            !(swi_axis_roles(heads) & SWI_ROLE_TIME) && width->sources[0]->size == merged->size &&
            heads->sources[0]->size == merged->size)
            return (swi_scramble){.sort = SWI_SCRAMBLE_HEADS, .to = d - 1};
    }
    return (swi_scramble){0};
}

/* A merged axis can be split only into its parts in their order. */
static swi_scramble find_swapped_parts(const swi_step *step) {
    for (int d = 0; d + 1 < step->rank; d++) {
        swi_axis_origin outer = swi_step_axis(step, d), inner = swi_step_axis(step, d + 1);
        if (outer.change != SWI_AXIS_SPLIT || inner.change != SWI_AXIS_SPLIT ||
            outer.first != inner.first)
            continue;
        const swi_axis *merged = swi_axis_of(step->parent, outer.first);
        if (merged && merged->making == SWI_MADE_PRODUCT && merged->source_count == 2 &&
            !(swi_axis_roles(merged) & SWI_ROLE_FEATURES) &&
            swi_step_size(step, d) != swi_step_size(step, d + 1) &&
            merged->sources[0]->size == swi_step_size(step, d + 1) &&
            merged->sources[1]->size == swi_step_size(step, d))
            return (swi_scramble){.sort = SWI_SCRAMBLE_PARTS, .from = outer.first, .to = d};
    }
    return (swi_scramble){0};
}

static bool has_role(const swi_step *step, int dim, unsigned role) {
    return swi_axis_roles(swi_axis_of(step, dim)) & role;
}

/* Says whether the last step but for copies added a dim for the windows along another. */
static bool was_just_unfolded(const swi_step *step) {
    while (step->parent && step->effect == SWI_COPIED && step->rank == step->parent->rank)
        step = step->parent;
    return step->parent && step->effect == SWI_SHARED && !swi_is_regrouping(step) &&
           step->rank == step->parent->rank + 1;
}

/* Says whether the channels that end a map are meant to come before all its pixels. */
static bool fronts_channels(const swi_step *step) {
    const swi_step *maps = step->parent;
    int last = maps->rank - 1;
    return swi_dialect_at(&step->site)->has_channels_last && step->rank == 3 && last >= 3 &&
           has_role(maps, last, SWI_ROLE_FEATURES) && swi_step_size(maps, last) > 2 &&
           swi_step_size(step, 0) == swi_step_size(maps, 0) &&
           swi_step_size(step, 1) == swi_step_size(maps, last) &&
           swi_step_axis(step, 1).change == SWI_AXIS_SPLIT;
}

/* Roles and the form of a shape show these jumps, in which the marks nest and so could be chance.
 */
static swi_scramble find_jump_by_role(const swi_step *step) {
    const swi_step *old = step->parent;
    int last = step->rank - 1;
    if (step->rank < 2 || step->rank > 3 || old->rank < 3)
        return (swi_scramble){0};
    int64_t second = swi_step_size(old, 1), end = swi_step_size(step, last);
    /* The channels of a map, or a factor of them, are meant to come last, and its pixels do. */
    swi_axis_origin ending = swi_step_axis(step, last);
    bool is_of_pixels = ending.first > 1 && (ending.change == SWI_AXIS_MIXED ||
                                             (ending.change == SWI_AXIS_SPLIT && second == end));
    if (is_of_pixels && second % end == 0 && has_role(old, 1, SWI_ROLE_FEATURES) &&
        swi_step_axis(step, last - 1).first <= 1 &&
        !has_role(old, old->rank - 1, SWI_ROLE_FEATURES))
        return (swi_scramble){.sort = SWI_SCRAMBLE_CHANNELS};
    if (fronts_channels(step))
        return (swi_scramble){.sort = SWI_SCRAMBLE_JUMP, .from = old->rank - 1, .to = 1};
    /* Square patches were unfolded behind the channels, which are meant to join them. */
    bool joins_patches = old->rank == UNFOLDED_RANK && second > 1 && swi_step_size(old, 4) > 1 &&
                         swi_step_size(old, 4) == swi_step_size(old, 5) &&
                         end == second * swi_step_size(old, 4) * swi_step_size(old, 5) &&
                         swi_step_size(old, 2) * swi_step_size(old, 3) > 1 &&
                         was_just_unfolded(old);
    if (joins_patches)
        return (swi_scramble){.sort = SWI_SCRAMBLE_JUMP, .from = 1, .to = last};
    /* A recurrent state has its directions first, and they are as many as the samples. */
    bool moves_batch = old->rank == 3 && last == 1 && second > 1 &&
                       second == swi_step_size(old, 0) && second == swi_step_size(step, 0) &&
                       has_role(old, 1, SWI_ROLE_BATCH) && has_role(old, 2, SWI_ROLE_FEATURES) &&
                       !swi_axis_roles(swi_axis_of(old, 0));
    return (swi_scramble){.sort = moves_batch ? SWI_SCRAMBLE_JUMP : SWI_SCRAMBLE_NONE, .from = 1};
}

swi_scramble swi_find_scramble_by_axes(const swi_step *step) {
    swi_scramble found = find_jump_by_role(step);
    if (!found.sort)
        found = find_false_reunion(step);
    return found.sort ? found : find_swapped_parts(step);
}
