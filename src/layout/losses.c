/* The shape rules of the losses. */
#include "layout/dense.h"

enum {
    INPUT,
    TARGET,
    CLASS_WEIGHT
};

bool swi_layout_paired_loss(const sw_dims *shapes, const void *settings, sw_layout *out,
                            swi_clash *clash) {
    (void)settings, (void)out;
    for (int place = 1; place <= swi_min(swi_rank_of(shapes[INPUT]), swi_rank_of(shapes[TARGET]));
         place++) {
        swi_side input = swi_from_end(shapes, INPUT, place),
                 target = swi_from_end(shapes, TARGET, place);
        if (swi_side_size(shapes, input) != 1 && swi_side_size(shapes, target) != 1 &&
            !swi_match(clash, shapes, input, target,
                       "expects the target's size of {0} and gets {1}"))
            return false;
    }
    return true;
}

/* PyTorch raises a ValueError for the batch, and looks at that first. */
static bool check_batch(const sw_dims *shapes, swi_clash *clash) {
    int rank = swi_rank_of(shapes[INPUT]);
    bool fits =
        swi_rank_of(shapes[TARGET]) == 0 ||
        (rank > 1 ? swi_match(clash, shapes, (swi_side){INPUT, 0}, (swi_side){TARGET, 0},
                              "expects scores for a batch of {0}, as the target has, and gets {1}")
                  : swi_expect(clash, shapes, (swi_side){TARGET, 0}, SWI_NO_SIDE, 1,
                               "expects {0 target} for one row of scores and gets {1}"));
    clash->why.category = SW_VALUE_ERROR;
    return fits;
}

static bool check_targets(const sw_dims *shapes, swi_clash *clash) {
    int rank = swi_rank_of(shapes[INPUT]);
    if (!check_batch(shapes, clash))
        return false;
    if (rank == 1 && swi_rank_of(shapes[TARGET]) == 1)
        return true;
    bool fits = swi_expect(clash, shapes, (swi_side){TARGET, SWI_RANK}, (swi_side){INPUT, SWI_RANK},
                           rank - 1,
                           "expects a target of {0 dim}, with none for the classes, and gets {1}");
    for (int d = 2; fits && d < rank; d++)
        fits = swi_match(clash, shapes, (swi_side){INPUT, d}, (swi_side){TARGET, d - 1},
                         "expects the target's size of {0} and gets {1}");
    return fits;
}

/* A target of floats that has the scores' rank was meant to have their shape. */
static bool check_probabilities(const sw_dims *shapes, swi_clash *clash) {
    bool fits = swi_rank_of(shapes[INPUT]) == 1 || check_batch(shapes, clash);
    for (int d = 0; fits && d < swi_rank_of(shapes[INPUT]); d++)
        fits = swi_match(clash, shapes, (swi_side){INPUT, d}, (swi_side){TARGET, d},
                         "expects the target's size of {0} and gets {1}");
    return fits;
}

bool swi_layout_class_loss(const sw_dims *shapes, const void *settings, sw_layout *out,
                           swi_clash *clash) {
    bool has_probabilities = *(const bool *)settings;
    int rank = swi_rank_of(shapes[INPUT]), classes = rank > 1;
    if (!swi_has_dims(shapes, INPUT, 1, clash) ||
        !(has_probabilities ? check_probabilities : check_targets)(shapes, clash))
        return false;
    if (shapes[CLASS_WEIGHT].values &&
        !(swi_has_rank(shapes, CLASS_WEIGHT, 1, "expects a weight of {0 dim} and gets {1}",
                       clash) &&
          swi_match(clash, shapes, (swi_side){INPUT, classes}, (swi_side){CLASS_WEIGHT, 0},
                    "expects as many classes as weights, {0}, and gets {1}")))
        return false;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank - 1; d++)
        shape[d] = shapes[INPUT].values[d + (d >= classes)];
    return swi_row_major_result(shape, rank - 1, out, clash);
}
