/* A window that moves by `stride` makes n results from (n - 1) * stride + span entries, where the
 * span is the kernel's reach less the padding. No layer gives fewer results for more entries, so
 * putting a need through that formula at each layer, from the last to the first, gives the least
 * size that meets it. */
#include "explain/shrinking.h"

#include "explain/claims.h"
#include "explain/follow.h"
#include "history/axes.h"

enum {
    MOST_SIZES_TOLD = 12
};

typedef struct descent {
    swi_blame start; /* This is the size that went into the first of the layers. */
    int64_t least;   /* That would have to be so much. This is 0 if some layers are forgotten. */
    int64_t sizes[SWI_MAX_DEPTH + 1]; /* These are the sizes on the way, the latest first. */
    int count;
} descent;

/* Returns the stride and the span with which the step slid along a dim, or NULL if it did not. */
static const int64_t *window_of(const swi_step *step, int dim) {
    sw_dims windows = step->call.lists[0];
    size_t from_end = 2 * (size_t)(step->rank - dim);
    if (!swi_call_has(&step->call, SWI_SLIDES) || step->parent->rank != step->rank ||
        from_end > windows.count)
        return NULL;
    const int64_t *window = windows.values + windows.count - from_end;
    return window[0] > 0 ? window : NULL;
}

static int64_t entries_for(int64_t results, const int64_t *window) {
    int64_t entries;
    return results && swi_multiply(results - 1, window[0], &entries) &&
                   swi_add(entries, window[1], &entries)
               ? swi_max(entries, 1)
               : 0;
}

static void follow_back(descent *way) {
    const swi_step *step = way->start.step;
    for (int dim = way->start.dims[0]; step->parent; step = step->parent) {
        const int64_t *window = window_of(step, dim);
        swi_axis_origin axis = swi_step_axis(step, dim);
        if (window)
            way->least = entries_for(way->least, window);
        else if (step->call.op == &swi_op_omitted && axis.change == SWI_AXIS_CUT)
            way->least = 0;
        else if (axis.change != SWI_AXIS_KEPT)
            return;
        dim = window ? dim : axis.first;
        way->start = (swi_blame){.step = step->parent, .fault = SW_FAULT_SIZE, .dims = {dim}};
        if (swi_step_size(step->parent, dim) != way->sizes[way->count - 1])
            way->sizes[way->count++] = swi_step_size(step->parent, dim);
    }
}

void swi_word_shrinking(sw_finding *finding, swi_size size, int64_t least) {
    descent way = {.start = {.step = size.step, .fault = SW_FAULT_SIZE, .dims = {size.dim}},
                   .least = swi_max(least, 1),
                   .sizes = {swi_step_size(size.step, size.dim)},
                   .count = 1};
    swi_claim claim = {.property = way.start, .name = size.name, .wanted = least};
    follow_back(&way);
    if (way.count == 1 && way.least == least) {
        swi_word_claims(finding, &claim, 1, true);
        return;
    }
    swi_text *text = &finding->because;
    swi_text_fill(text,
                  way.count > 1 ? "earlier layers took that size from {0}"
                                : "earlier layers kept that size",
                  &way.sizes[way.count - 1]);
    bool tells_each = way.least && way.count <= MOST_SIZES_TOLD;
    for (int i = tells_each ? way.count - 2 : (int)swi_min(way.count - 2, 0); i >= 0; i--)
        swi_text_fill(text, " to {0}", &way.sizes[i]);
    if (way.least)
        swi_text_fill(text, "\nto get through this layer, it must start at {0} or more",
                      &way.least);
    if (way.least) {
        swi_blame_claims(finding, &claim, 1, true);
    } else { /* Some layers are forgotten, and the ranking of origins would stop at them. */
        swi_follow_property(finding, claim.property);
        swi_finding_show(finding, size.step);
        swi_finding_blame(finding, way.start);
    }
}
