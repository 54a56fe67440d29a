/* Patches that are cut by a bare view.
 *
 * A square patch takes a part of several rows, so no view alone can cut one, nor a cube from a
 * volume. The sign is a view that is more than splits and merges, whose last dims hold just as much
 * as a patch does, and whose dims before those count the patches. */
#include <math.h>

#include "history/dialect.h"
#include "history/provenance.h"
#include "history/regrouping.h"

enum {
    IMAGE_RANK = 4,
    VOLUME_RANK = 5
};

/* Returns the side of a patch that holds `count` pixels and tiles the picture, or 0. */
static int64_t side_of(int64_t count, sw_dims picture) {
    int64_t side = llround(pow((double)count, 1.0 / (double)picture.count)), held = 1;
    for (size_t d = 0; d < picture.count; d++) {
        if (side < 2 || side >= picture.values[d] || picture.values[d] % side)
            return 0;
        held *= side;
    }
    return held == count ? side : 0;
}

/* Says whether the dims before `first` are the grid of patches, or the one before is all of it. */
static bool counts_patches(const swi_step *step, int first, sw_dims picture, int64_t side) {
    int64_t total = 1;
    int sides = (int)picture.count;
    bool is_grid = first > sides;
    for (int d = 0; d < sides; d++) {
        total *= picture.values[d] / side;
        is_grid = is_grid && swi_step_size(step, first - sides + d) == picture.values[d] / side;
    }
    return is_grid || (first > 1 && swi_step_size(step, first - 1) == total);
}

/* A patch of all the channels, with a dim for each of its sides, is telling enough alone. */
static bool has_sides(const swi_step *step, int first, int64_t side) {
    for (int d = first; d + 1 < step->rank; d++)
        if (swi_step_size(step, d) == side && swi_step_size(step, d + 1) == side)
            return true;
    return false;
}

/* One image with no batch may be any matrix. So the view must spell out the count and the sides of
 * the tiles, and each tile must take from more than one row. */
static swi_scramble find_tiles(const swi_step *step) {
    const swi_step *image = step->parent;
    bool has_colours = image->rank == 3;
    int first = step->rank - 2 - has_colours;
    if (first < 1 || first > 2 ||
        (has_colours && (swi_step_size(image, 2) > SWI_MOST_COLOURS ||
                         swi_step_size(image, 2) != swi_step_size(step, step->rank - 1))))
        return (swi_scramble){0};
    sw_dims picture = sw_dims_of(swi_step_shape(image).values, 2);
    int64_t pixels = swi_step_size(step, first) * swi_step_size(step, first + 1),
            side = side_of(pixels, picture);
    bool is_tiling = side > 0 && side == swi_step_size(step, first) && picture.values[1] % pixels &&
                     (first == 1 || swi_step_size(step, 0) == picture.values[0] / side);
    return is_tiling ? (swi_scramble){.sort = SWI_SCRAMBLE_PATCHES, .side = side, .side_count = 2}
                     : (swi_scramble){0};
}

/* The channels are where the dialect has them, unless the sizes or a layer say otherwise. */
static bool ends_with_channels(const swi_step *images, const swi_dialect *dialect) {
    bool may_start = swi_step_size(images, 1) <= SWI_MOST_COLOURS,
         may_end = swi_step_size(images, images->rank - 1) <= SWI_MOST_COLOURS;
    if (may_start != may_end)
        return may_end;
    return dialect->has_channels_last &&
           !(swi_axis_roles(swi_axis_of(images, 1)) & SWI_ROLE_FEATURES);
}

swi_scramble swi_find_patches(const swi_step *step, bool marks_nest) {
    const swi_step *images = step->parent;
    if (images->rank == 2 || images->rank == 3)
        return find_tiles(step);
    if (images->rank != IMAGE_RANK && images->rank != VOLUME_RANK)
        return (swi_scramble){0};
    int last = images->rank - 1;
    bool is_channels_last = ends_with_channels(images, swi_dialect_at(&step->site));
    swi_scramble found = {.sort = SWI_SCRAMBLE_PATCHES,
                          .from = is_channels_last ? 1 : 2,
                          .side_count = images->rank - 2};
    sw_dims picture =
        sw_dims_of(swi_step_shape(images).values + found.from, (size_t)images->rank - 2);
    int64_t channels = swi_step_size(images, is_channels_last ? last : 1), held = 1;
    bool is_telling = channels <= SWI_MOST_COLOURS || !marks_nest || step->rank > images->rank;
    for (int d = 0; d < (int)picture.count; d++)
        is_telling &= !(swi_axis_roles(swi_axis_of(images, found.from + d)) & SWI_ROLE_FEATURES);
    for (int first = step->rank - 1; first > 0 && is_telling; first--) {
        held *= swi_step_size(step, first);
        found.side = held % channels ? 0 : side_of(held / channels, picture);
        if (found.side && (has_sides(step, first, found.side) ||
                           counts_patches(step, first, picture, found.side)))
            return found;
        found.side =
            is_channels_last || swi_step_size(step, 1) != channels ? 0 : side_of(held, picture);
        if (found.side && counts_patches(step, first, picture, found.side)) {
            found.to = 1;
            return found;
        }
    }
    return (swi_scramble){0};
}
