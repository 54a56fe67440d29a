/* The shape rule of attention. */
#include "layout/dense.h"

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
        swi_side own = swi_from_end(shapes, k, place);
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
    int own = swi_rank_of(shapes[MASK]);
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
        if (!swi_has_dims(shapes, k, 2 + enable_gqa, clash))
            return false;
        rank = (int)swi_max(rank, swi_rank_of(shapes[k]));
    }
    if (!swi_match(clash, shapes, swi_from_end(shapes, KEY, 1), swi_from_end(shapes, QUERY, 1),
                   "expects keys of {0 feature} and gets {1}") ||
        !swi_match(clash, shapes, swi_from_end(shapes, VALUE, 2), swi_from_end(shapes, KEY, 2),
                   "expects {0 value}, one for each key, and gets {1}"))
        return false;
    swi_side scores[SW_MAX_DIMS];
    int64_t shape[SW_MAX_DIMS];
    scores[rank - 2] = swi_from_end(shapes, QUERY, 2);
    scores[rank - 1] = swi_from_end(shapes, KEY, 2);
    for (int d = 0; d < rank - 1; d++) {
        if (d < rank - 2 && !broadcast_batch(shapes, rank - d, enable_gqa, &scores[d], clash))
            return false;
        shape[d] = swi_side_size(shapes, scores[d]);
    }
    shape[rank - 1] = swi_side_size(shapes, swi_from_end(shapes, VALUE, 1));
    return check_mask(shapes, scores, rank, clash) && swi_row_major_result(shape, rank, out, clash);
}
