/* The shape rules of the layers over features: linear layers, embeddings and layer norm. */
#include "layout/dense.h"

enum {
    INPUT,
    WEIGHT,
    BIAS
};

/* The bias must broadcast to the result. */
static bool check_bias(const sw_dims *shapes, const sw_layout *out, swi_clash *clash) {
    int rank = swi_rank_of(shapes[BIAS]);
    if (rank > out->rank)
        return swi_clash_on(clash, shapes, (swi_side){BIAS, SWI_RANK}, SWI_NO_SIDE, out->rank,
                            "expects a bias of at most {0 dim} and gets {1}");
    for (int d = 0, place = out->rank - rank; d < rank; d++, place++) {
        bool is_feature = place == out->rank - 1 && swi_rank_of(shapes[WEIGHT]) == 2;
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
    int rank = swi_rank_of(shapes[INPUT]), weight_rank = swi_rank_of(shapes[WEIGHT]);
    if (!swi_has_dims(shapes, INPUT, 1, clash))
        return false;
    if (weight_rank != 1 &&
        !swi_has_rank(shapes, WEIGHT, 2, "expects a weight of {0 dim} and gets {1}", clash))
        return false;
    if (!swi_match(clash, shapes, (swi_side){INPUT, rank - 1}, (swi_side){WEIGHT, weight_rank - 1},
                   "expects {0 feature} and gets {1}"))
        return false;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank - 1; d++)
        shape[d] = shapes[INPUT].values[d];
    shape[rank - 1] = shapes[WEIGHT].values[0];
    return swi_row_major_result(shape, rank + weight_rank - 2, out, clash) &&
           check_bias(shapes, out, clash);
}

bool swi_layout_embedding(const sw_dims *shapes, const void *settings, sw_layout *out,
                          swi_clash *clash) {
    (void)settings;
    int rank = swi_rank_of(shapes[INPUT]);
    if (!swi_has_rank(shapes, WEIGHT, 2, "expects a weight of {0 dim} and gets {1}", clash) ||
        !swi_check_rank((size_t)rank + 1, &clash->why))
        return false;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank; d++)
        shape[d] = shapes[INPUT].values[d];
    shape[rank] = shapes[WEIGHT].values[1];
    return swi_row_major_result(shape, rank + 1, out, clash);
}

static bool check_affine(const sw_dims *shapes, int operand, sw_dims normalized, swi_clash *clash) {
    if (!shapes[operand].values)
        return true;
    bool fits = swi_has_rank(shapes, operand, swi_rank_of(normalized),
                             "expects a weight and a bias of {0 dim} and gets {1}", clash);
    for (int d = 0; fits && d < swi_rank_of(normalized); d++)
        fits = swi_expect(clash, shapes, (swi_side){operand, d}, SWI_NO_SIDE, normalized.values[d],
                          "expects a weight and a bias of size {0} and gets {1}");
    return fits;
}

bool swi_layout_layer_norm(const sw_dims *shapes, const void *settings, sw_layout *out,
                           swi_clash *clash) {
    sw_dims normalized = *(const sw_dims *)settings;
    if (!swi_check_shape(normalized, &clash->why))
        return false;
    int count = swi_rank_of(normalized);
    if (count == 0)
        return SWI_REFUSE(&clash->why, .reason = "normalized_shape must name at least one size");
    bool fits = check_affine(shapes, WEIGHT, normalized, clash) &&
                check_affine(shapes, BIAS, normalized, clash) &&
                swi_has_dims(shapes, INPUT, count, clash);
    for (int d = count - 1; fits && d >= 0; d--)
        fits = swi_expect(clash, shapes, swi_from_end(shapes, INPUT, count - d),
                          shapes[WEIGHT].values ? (swi_side){WEIGHT, d} : SWI_NO_SIDE,
                          normalized.values[d], "expects {0 feature} and gets {1}");
    return fits &&
           swi_row_major_result(shapes[INPUT].values, swi_rank_of(shapes[INPUT]), out, clash);
}
