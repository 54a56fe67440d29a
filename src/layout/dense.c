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

bool swi_layout_linear(const sw_dims *shapes, sw_layout *out, swi_clash *clash) {
    int rank = rank_of(shapes[INPUT]), weight_rank = rank_of(shapes[WEIGHT]);
    if (rank == 0)
        return swi_clash_on(clash, shapes, (swi_side){INPUT, SWI_RANK}, SWI_NO_SIDE, 1,
                            "expects at least {0 dim} and gets {1}");
    if (weight_rank != 1 && !swi_expect(clash, shapes, (swi_side){WEIGHT, SWI_RANK}, SWI_NO_SIDE, 2,
                                        "expects a weight of {0 dim} and gets {1}"))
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
