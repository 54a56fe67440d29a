#include "layout/dense.h"

enum {
    INPUT,
    WEIGHT,
    BIAS
};

static int rank_of(sw_dims shape) {
    return (int)shape.count;
}

static bool row_major(const int64_t *shape, int rank, sw_layout *out, swi_clash *clash) {
    return sw_layout_dense(sw_dims_of(shape, (size_t)rank), SW_CONTIGUOUS_FORMAT, out, &clash->why);
}

static bool has_dims(const sw_dims *shapes, int operand, int least, swi_clash *clash) {
    return rank_of(shapes[operand]) >= least ||
           swi_clash_on(clash, shapes, (swi_side){operand, SWI_RANK}, SWI_NO_SIDE, least,
                        "expects at least {0 dim} and gets {1}");
}

static bool has_rank(const sw_dims *shapes, int operand, int rank, const char *reason,
                     swi_clash *clash) {
    return swi_expect(clash, shapes, (swi_side){operand, SWI_RANK}, SWI_NO_SIDE, rank, reason);
}

static swi_side from_end(const sw_dims *shapes, int operand, int place) {
    return (swi_side){operand, rank_of(shapes[operand]) - place};
}

/* ---- Linear layers, embeddings and normalisation ---- */

/* The bias must broadcast to the result. */
static bool check_bias(const sw_dims *shapes, const sw_layout *out, swi_clash *clash) {
    int rank = rank_of(shapes[BIAS]);
    if (rank > out->rank)
        return swi_clash_on(clash, shapes, (swi_side){BIAS, SWI_RANK}, SWI_NO_SIDE, out->rank,
                            "expects a bias of at most {0 dim} and gets {1}");
    for (int d = 0, place = out->rank - rank; d < rank; d++, place++) {
        bool is_feature = place == out->rank - 1 && rank_of(shapes[WEIGHT]) == 2;
        swi_side model = is_feature ? (swi_side){WEIGHT, 0} : (swi_side){INPUT, place};
        if (shapes[BIAS].values[d] != 1 && !swi_match(clash, shapes, (swi_side){BIAS, d}, model,
                                                      "expects a bias of size {0} and gets {1}"))
            return false;
    }
    return true;
}

bool swi_layout_linear(const sw_dims *shapes, const void *settings, sw_layout *out,
                       swi_clash *clash) {
    (void)settings;
    int rank = rank_of(shapes[INPUT]), weight_rank = rank_of(shapes[WEIGHT]);
    if (!has_dims(shapes, INPUT, 1, clash))
        return false;
    if (weight_rank != 1 &&
        !has_rank(shapes, WEIGHT, 2, "expects a weight of {0 dim} and gets {1}", clash))
        return false;
    if (!swi_match(clash, shapes, (swi_side){INPUT, rank - 1}, (swi_side){WEIGHT, weight_rank - 1},
                   "expects {0 feature} and gets {1}"))
        return false;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank - 1; d++)
        shape[d] = shapes[INPUT].values[d];
    shape[rank - 1] = shapes[WEIGHT].values[0];
    return row_major(shape, rank + weight_rank - 2, out, clash) && check_bias(shapes, out, clash);
}

bool swi_layout_embedding(const sw_dims *shapes, const void *settings, sw_layout *out,
                          swi_clash *clash) {
    (void)settings;
    int rank = rank_of(shapes[INPUT]);
    if (!has_rank(shapes, WEIGHT, 2, "expects a weight of {0 dim} and gets {1}", clash) ||
        !swi_check_rank((size_t)rank + 1, &clash->why))
        return false;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank; d++)
        shape[d] = shapes[INPUT].values[d];
    shape[rank] = shapes[WEIGHT].values[1];
    return row_major(shape, rank + 1, out, clash);
}

static bool check_affine(const sw_dims *shapes, int operand, sw_dims normalized, swi_clash *clash) {
    if (!shapes[operand].values)
        return true;
    bool fits = has_rank(shapes, operand, rank_of(normalized),
                         "expects a weight and a bias of {0 dim} and gets {1}", clash);
    for (int d = 0; fits && d < rank_of(normalized); d++)
        fits = swi_expect(clash, shapes, (swi_side){operand, d}, SWI_NO_SIDE, normalized.values[d],
                          "expects a weight and a bias of size {0} and gets {1}");
    return fits;
}

bool swi_layout_layer_norm(const sw_dims *shapes, const void *settings, sw_layout *out,
                           swi_clash *clash) {
    sw_dims normalized = *(const sw_dims *)settings;
    if (!swi_check_shape(normalized, &clash->why))
        return false;
    int count = rank_of(normalized);
    if (count == 0)
        return SWI_REFUSE(&clash->why, .reason = "normalized_shape must name at least one size");
    bool fits = check_affine(shapes, WEIGHT, normalized, clash) &&
                check_affine(shapes, BIAS, normalized, clash) &&
                has_dims(shapes, INPUT, count, clash);
    for (int d = count - 1; fits && d >= 0; d--)
        fits = swi_expect(clash, shapes, from_end(shapes, INPUT, count - d),
                          shapes[WEIGHT].values ? (swi_side){WEIGHT, d} : SWI_NO_SIDE,
                          normalized.values[d], "expects {0 feature} and gets {1}");
    return fits && row_major(shapes[INPUT].values, rank_of(shapes[INPUT]), out, clash);
}

/* ---- Attention ---- */

enum {
    QUERY,
    KEY,
    VALUE,
    MASK
};

/* Broadcasts the dim at `place` from the end over the query, the key and the value. It sets
 * `*leader` to a side that has the result's size. */
static bool broadcast_batch(const sw_dims *shapes, int place, bool enable_gqa, swi_side *leader,
                            swi_clash *clash) {
    *leader = SWI_NO_SIDE;
    for (int k = QUERY; k <= VALUE; k++) {
        swi_side own = from_end(shapes, k, place);
        if (own.dim < 0)
            continue;
        int64_t size = swi_side_size(shapes, own);
        int64_t common = leader->operand < 0 ? size : swi_side_size(shapes, *leader);
        if (enable_gqa && place == 3 && k != QUERY) {
            if (size != common && (size == 0 || common % size != 0))
                return swi_clash_on(clash, shapes, own, *leader, common,
                                    "expects a number of heads that divides {0} and gets {1}");
        } else if (leader->operand < 0 || common == 1) {
            *leader = own;
        } else if (size != 1 && size != common) {
            return swi_clash_on(clash, shapes, own, *leader, common,
                                place == 3 && own.dim > 0 ? "expects {0 head} and gets {1}"
                                                          : "expects a batch of {0} and gets {1}");
        }
    }
    return true;
}

/* `scores` has a side for each dim of the scores. */
static bool check_mask(const sw_dims *shapes, const swi_side *scores, int rank, swi_clash *clash) {
    int own = rank_of(shapes[MASK]);
    if (own > rank)
        return swi_clash_on(clash, shapes, (swi_side){MASK, SWI_RANK}, (swi_side){QUERY, SWI_RANK},
                            rank, "expects a mask of at most {0 dim} and gets {1}");
    for (int d = own - 1; d >= 0; d--) {
        const char *reason = d == own - 1 ? "expects a mask for {0 key} and gets {1}"
                             : d == own - 2
                                 ? "expects a mask for a query length of {0} and gets {1}"
                                 : "expects a mask of size {0} or 1 and gets {1}";
        if (shapes[MASK].values[d] != 1 &&
            !swi_match(clash, shapes, (swi_side){MASK, d}, scores[rank - own + d], reason))
            return false;
    }
    return true;
}

bool swi_layout_attention(const sw_dims *shapes, const void *settings, sw_layout *out,
                          swi_clash *clash) {
    bool enable_gqa = ((const sw_attention_options *)settings)->enable_gqa;
    int rank = 0;
    for (int k = QUERY; k <= VALUE; k++) {
        if (!has_dims(shapes, k, 2 + enable_gqa, clash))
            return false;
        rank = (int)swi_max(rank, rank_of(shapes[k]));
    }
    if (!swi_match(clash, shapes, from_end(shapes, KEY, 1), from_end(shapes, QUERY, 1),
                   "expects keys of {0 feature} and gets {1}") ||
        !swi_match(clash, shapes, from_end(shapes, VALUE, 2), from_end(shapes, KEY, 2),
                   "expects {0 value}, one for each key, and gets {1}"))
        return false;
    swi_side scores[SW_MAX_DIMS];
    int64_t shape[SW_MAX_DIMS];
    scores[rank - 2] = from_end(shapes, QUERY, 2);
    scores[rank - 1] = from_end(shapes, KEY, 2);
    for (int d = 0; d < rank - 1; d++) {
        if (d < rank - 2 && !broadcast_batch(shapes, rank - d, enable_gqa, &scores[d], clash))
            return false;
        shape[d] = swi_side_size(shapes, scores[d]);
    }
    shape[rank - 1] = swi_side_size(shapes, from_end(shapes, VALUE, 1));
    return check_mask(shapes, scores, rank, clash) && row_major(shape, rank, out, clash);
}

/* ---- Recurrent layers ---- */

static bool check_ranks(const sw_dims *shapes, swi_clash *clash) {
    for (int k = SWI_SEQUENCE; k <= SWI_PROJECTION; k++) {
        bool is_bias = k == SWI_INPUT_BIAS || k == SWI_HIDDEN_BIAS;
        const char *reason = k == SWI_SEQUENCE ? "expects {0 dim} and gets {1}"
                             : k <= SWI_CELL   ? "expects a state of {0 dim} and gets {1}"
                                               : "expects a parameter of {0 dim} and gets {1}";
        if (shapes[k].values &&
            !has_rank(shapes, k, k <= SWI_CELL ? 3 : 2 - is_bias, reason, clash))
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
        for (int d = 0; d < rank_of(shapes[k]); d++)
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

/* ---- Losses ---- */

enum {
    TARGET = 1,
    CLASS_WEIGHT
};

bool swi_layout_paired_loss(const sw_dims *shapes, const void *settings, sw_layout *out,
                            swi_clash *clash) {
    (void)settings, (void)out;
    for (int place = 1; place <= swi_min(rank_of(shapes[INPUT]), rank_of(shapes[TARGET]));
         place++) {
        swi_side input = from_end(shapes, INPUT, place), target = from_end(shapes, TARGET, place);
        if (swi_side_size(shapes, input) != 1 && swi_side_size(shapes, target) != 1 &&
            !swi_match(clash, shapes, input, target,
                       "expects the target's size of {0} and gets {1}"))
            return false;
    }
    return true;
}

/* PyTorch raises a ValueError for the batch, and looks at that first. */
static bool check_batch(const sw_dims *shapes, swi_clash *clash) {
    int rank = rank_of(shapes[INPUT]);
    bool fits =
        rank_of(shapes[TARGET]) == 0 ||
        (rank > 1 ? swi_match(clash, shapes, (swi_side){INPUT, 0}, (swi_side){TARGET, 0},
                              "expects scores for a batch of {0}, as the target has, and gets {1}")
                  : swi_expect(clash, shapes, (swi_side){TARGET, 0}, SWI_NO_SIDE, 1,
                               "expects {0 target} for one row of scores and gets {1}"));
    clash->why.category = SW_VALUE_ERROR;
    return fits;
}

static bool check_targets(const sw_dims *shapes, swi_clash *clash) {
    int rank = rank_of(shapes[INPUT]);
    if (!check_batch(shapes, clash))
        return false;
    if (rank == 1 && rank_of(shapes[TARGET]) == 1)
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
    bool fits = rank_of(shapes[INPUT]) == 1 || check_batch(shapes, clash);
    for (int d = 0; fits && d < rank_of(shapes[INPUT]); d++)
        fits = swi_match(clash, shapes, (swi_side){INPUT, d}, (swi_side){TARGET, d},
                         "expects the target's size of {0} and gets {1}");
    return fits;
}

bool swi_layout_class_loss(const sw_dims *shapes, const void *settings, sw_layout *out,
                           swi_clash *clash) {
    bool has_probabilities = *(const bool *)settings;
    int rank = rank_of(shapes[INPUT]), classes = rank > 1;
    if (!has_dims(shapes, INPUT, 1, clash) ||
        !(has_probabilities ? check_probabilities : check_targets)(shapes, clash))
        return false;
    if (shapes[CLASS_WEIGHT].values &&
        !(has_rank(shapes, CLASS_WEIGHT, 1, "expects a weight of {0 dim} and gets {1}", clash) &&
          swi_match(clash, shapes, (swi_side){INPUT, classes}, (swi_side){CLASS_WEIGHT, 0},
                    "expects as many classes as weights, {0}, and gets {1}")))
        return false;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank - 1; d++)
        shape[d] = shapes[INPUT].values[d + (d >= classes)];
    return row_major(shape, rank - 1, out, clash);
}
