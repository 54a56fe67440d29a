/* The shape rule of LSTM and GRU. */
#include "layout/dense.h"

static bool check_ranks(const sw_dims *shapes, swi_clash *clash) {
    for (int k = SWI_SEQUENCE; k <= SWI_PROJECTION; k++) {
        bool is_bias = k == SWI_INPUT_BIAS || k == SWI_HIDDEN_BIAS;
        const char *reason = k == SWI_SEQUENCE ? "expects {0 dim} and gets {1}"
                             : k <= SWI_CELL   ? "expects a state of {0 dim} and gets {1}"
                                               : "expects a parameter of {0 dim} and gets {1}";
        if (shapes[k].values &&
            !swi_has_rank(shapes, k, k <= SWI_CELL ? 3 : 2 - is_bias, reason, clash))
            return false;
    }
    return true;
}

static bool check_state(const sw_dims *shapes, int state, const sw_recurrent_options *options,
                        int64_t directions, swi_side units, swi_clash *clash) {
    return !shapes[state].values ||
           (swi_expect(clash, shapes, (swi_side){state, 0}, SWI_NO_SIDE,
                       options->num_layers * directions,
                       "expects {0 state}, one for each layer and direction, and gets {1}") &&
            swi_match(clash, shapes, (swi_side){state, 1},
                      (swi_side){SWI_SEQUENCE, !options->batch_first},
                      "expects a state for a batch of {0} and gets {1}") &&
            swi_match(clash, shapes, (swi_side){state, 2}, units,
                      "expects a state of size {0} and gets {1}"));
}

static bool check_parameters(const sw_dims *shapes, const swi_recurrent_sizes *sizes,
                             int64_t features, swi_clash *clash) {
    int64_t gates = swi_multiply_saturating(sizes->gates_per_unit, sizes->units);
    const int64_t expected[][2] = {[SWI_INPUT_WEIGHT] = {gates, features},
                                   [SWI_HIDDEN_WEIGHT] = {gates, sizes->outputs},
                                   [SWI_INPUT_BIAS] = {gates},
                                   [SWI_HIDDEN_BIAS] = {gates},
                                   [SWI_PROJECTION] = {sizes->outputs, sizes->units}};
    for (int k = SWI_INPUT_WEIGHT; k <= SWI_PROJECTION; k++)
        for (int d = 0; d < swi_rank_of(shapes[k]); d++)
            if (!swi_expect(clash, shapes, (swi_side){k, d}, SWI_NO_SIDE, expected[k][d],
                            "expects a parameter of size {0} and gets {1}"))
                return false;
    return true;
}

static swi_side units_side(const sw_dims *shapes) {
    return (swi_side){shapes[SWI_PROJECTION].values ? SWI_PROJECTION : SWI_HIDDEN_WEIGHT, 1};
}

void swi_measure_recurrent(const sw_dims *shapes, swi_recurrent_sizes *sizes) {
    sizes->steps = shapes[SWI_SEQUENCE].values[sizes->options->batch_first];
    sizes->batch = shapes[SWI_SEQUENCE].values[!sizes->options->batch_first];
    sizes->features = shapes[SWI_INPUT_WEIGHT].values[1];
    sizes->units = swi_side_size(shapes, units_side(shapes));
    sizes->outputs = shapes[SWI_HIDDEN_WEIGHT].values[1];
}

static bool check_first_cell(const sw_dims *shapes, swi_recurrent_sizes sizes, swi_clash *clash) {
    swi_measure_recurrent(shapes, &sizes);
    if (sizes.units == 0 || sizes.outputs == 0)
        return SWI_REFUSE(&clash->why, .reason = "its weights are for a state of size 0");
    if (sizes.steps == 0)
        return swi_clash_on(clash, shapes, (swi_side){SWI_SEQUENCE, sizes.options->batch_first},
                            SWI_NO_SIDE, 1, "expects at least {0 step} and gets {1}");
    return swi_match(clash, shapes, (swi_side){SWI_SEQUENCE, 2}, (swi_side){SWI_INPUT_WEIGHT, 1},
                     "expects {0 feature} and gets {1}") &&
           check_parameters(shapes, &sizes, sizes.features, clash) &&
           check_state(shapes, SWI_HIDDEN, sizes.options, sizes.directions,
                       (swi_side){SWI_HIDDEN_WEIGHT, 1}, clash) &&
           check_state(shapes, SWI_CELL, sizes.options, sizes.directions, units_side(shapes),
                       clash);
}

bool swi_layout_recurrent(const sw_dims *shapes, const void *settings, sw_layout *out,
                          swi_clash *clash) {
    const swi_recurrent_sizes *sizes = settings;
    (void)out;
    if (!check_ranks(shapes, clash))
        return false;
    if (sizes->cell == 0)
        return check_first_cell(shapes, *sizes, clash);
    int64_t from_below = swi_multiply_saturating(sizes->directions, sizes->outputs);
    return check_parameters(shapes, sizes,
                            sizes->cell < sizes->directions ? sizes->features : from_below, clash);
}
