#include "explain/rearrangements.h"

#include <string.h>

#include "explain/fix.h"

typedef struct trial {
    sw_finding *finding;
    const swi_refused_layer *layer;
    int operand;
} trial;

static bool offer(const trial *trying, swi_proposal proposal) {
    const swi_refused_layer *layer = trying->layer;
    const swi_step *step = layer->steps[trying->operand];
    sw_layout changed, next;
    bool copies;
    swi_step_layout(step, &changed);
    for (int i = 0; i < proposal.count; i++) {
        if (!swi_call_apply(&proposal.calls[i], &changed, &next, &copies, NULL))
            return false;
        swi_layout_copy(&changed, &next);
    }
    sw_dims shapes[SWI_LAYER_OPERANDS];
    memcpy(shapes, layer->shapes, (size_t)layer->count * sizeof *shapes);
    shapes[trying->operand] = swi_shape(&changed);
    const char *name = layer->names[trying->operand], *space = strrchr(name, ' ');
    proposal.before = space ? space + 1 : name;
    return layer->rule(shapes, layer->settings, &next, &(swi_clash){0}) &&
           swi_try_fix(trying->finding, step, &proposal);
}

/* Another dim may have the size that is wanted in `place`. */
static bool try_moves(const trial *trying, int64_t place, int64_t wanted) {
    const swi_step *step = trying->layer->steps[trying->operand];
    for (int64_t d = step->rank - 1; d >= 0 && place >= 0 && wanted > 1; d--) {
        swi_call move = {.rule = SWI_RULE_MOVEDIM,
                         .lists = {sw_dims_of(&d, 1), sw_dims_of(&place, 1)}};
        if (swi_step_size(step, (int)d) == wanted &&
            offer(trying,
                  (swi_proposal){.calls = {step->rank == 2 ? (swi_call){.rule = SWI_RULE_T} : move},
                                 .count = 1}))
            return true;
    }
    return false;
}

/* A dim of size 1 too many or too few; or, as in a mask for each sample, two too few. */
static void try_other_ranks(const trial *trying, bool is_about_rank) {
    int rank = trying->layer->steps[trying->operand]->rank;
    for (int64_t d = rank - 1; d >= 0; d--)
        if (offer(trying, (swi_proposal){.calls = {{.rule = SWI_RULE_SQUEEZE_DIMS,
                                                    .lists = {sw_dims_of(&d, 1)}}},
                                         .count = 1}))
            return;
    for (int64_t d = 0; is_about_rank && d <= rank; d++)
        if (offer(trying, (swi_proposal){.calls = {{.rule = SWI_RULE_UNSQUEEZE, .numbers = {d}}},
                                         .count = 1}))
            return;
    const swi_call widen = {.rule = SWI_RULE_UNSQUEEZE, .numbers = {1}};
    int missing = trying->layer->steps[0]->rank - rank;
    if (missing == 1 || missing == 2)
        offer(trying, (swi_proposal){.calls = {widen, widen}, .count = missing});
}

void swi_propose_rearrangements(sw_finding *finding, const swi_refused_layer *layer,
                                const swi_clash *clash) {
    const swi_side sides[] = {clash->given, clash->model};
    for (int k = 0; k < 2 && sides[k].operand >= 0; k++) {
        trial trying = {.finding = finding, .layer = layer, .operand = sides[k].operand};
        if (!try_moves(&trying, sides[k].dim, clash->why.facts[k]) && !finding->fix_count)
            try_other_ranks(&trying, sides[k].dim == SWI_RANK && k == 0);
    }
}
