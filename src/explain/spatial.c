#include "explain/spatial.h"

#include "explain/failures.h"
#include "explain/fix.h"
#include "explain/sizes.h"

typedef struct trial {
    sw_error *draft;
    const swi_spatial *layer;
    const swi_step *input;
} trial;

/* Offers `proposal` if the layer takes `in`. The proposal's calls run on `operand`. */
static bool offer(const trial *trying, const swi_spatial *layer, const sw_layout *in,
                  const swi_step *operand, swi_proposal proposal) {
    sw_layout out;
    if (!layer->rule(layer, in, &out, &(swi_clash){0}))
        return false;
    swi_text remark = {0};
    swi_text_printf(&remark, "%s, and gives shape ", proposal.remark);
    swi_text_tuple(&remark, swi_shape(&out));
    proposal.remark = swi_text_string(&remark);
    swi_try_fix(&trying->draft->finding, operand, &proposal);
    trying->draft->text.failed |= remark.failed;
    swi_text_free(&remark);
    return true;
}

static bool try_input(const trial *trying, swi_call change, const char *remark) {
    sw_layout in, changed;
    bool copies;
    swi_step_layout(trying->input, &in);
    return swi_call_apply(&change, &in, &changed, &copies, NULL) &&
           offer(
               trying, trying->layer, &changed, trying->input,
               (swi_proposal){.calls = {change}, .count = 1, .before = "input", .remark = remark});
}

/* Tries the layer with other arguments, which `code` spells with `facts`. */
static void try_layer(const trial *trying, const swi_spatial *layer, const char *code,
                      const int64_t *facts, const char *remark) {
    sw_layout in;
    swi_text text = {0};
    swi_step_layout(trying->input, &in);
    swi_text_fill(&text, code, facts);
    offer(trying, layer, &in, trying->input,
          (swi_proposal){.before = swi_text_string(&text), .remark = remark});
    trying->draft->text.failed |= text.failed;
    swi_text_free(&text);
}

static bool try_new_channel(const trial *trying, int64_t dim) {
    return try_input(trying, (swi_call){.rule = SWI_RULE_UNSQUEEZE, .numbers = {dim}},
                     "adds a dim for one channel");
}

static void try_other_ranks(const trial *trying) {
    int rank = trying->input->rank;
    if (rank > trying->layer->dims + 2) {
        for (int64_t d = 0; d < rank; d++)
            if (try_input(trying,
                          (swi_call){.rule = SWI_RULE_SQUEEZE_DIMS, .lists = {sw_dims_of(&d, 1)}},
                          "drops a dim of size 1"))
                return;
        try_input(
            trying,
            (swi_call){.rule = SWI_RULE_FLATTEN, .numbers = {0, rank - trying->layer->dims - 2}},
            "takes the first dims as one batch");
        return;
    }
    bool lacks_channels = rank == trying->layer->dims;
    const char *remark = lacks_channels ? "adds a dim for one channel" : "makes a batch of one";
    if (!try_input(trying, (swi_call){.rule = SWI_RULE_UNSQUEEZE, .numbers = {0}}, remark))
        try_input(trying, swi_index_call(SW_SUBSCRIPTS(SW_NEW_AXIS, SW_NEW_AXIS)),
                  "makes a batch of one, with one channel");
}

/* Images are read from files as (H, W, C), and sequences are kept as (N, L, C). */
static bool try_channels_from_last(const trial *trying, int channel_dim) {
    int rank = trying->input->rank;
    int64_t order[SW_MAX_DIMS];
    for (int d = 0; d < rank; d++)
        order[d] = d < channel_dim ? d : d == channel_dim ? rank - 1 : d - 1;
    return try_input(
        trying, (swi_call){.rule = SWI_RULE_PERMUTE, .lists = {sw_dims_of(order, (size_t)rank)}},
        "takes the last dim as the channels");
}

/* Grey images and those with an alpha channel, where colour is expected. */
static void try_colours(const trial *trying, int dim, int64_t expected) {
    int64_t shape[SW_MAX_DIMS], given = swi_step_size(trying->input, dim);
    for (int d = 0; d < trying->input->rank; d++)
        shape[d] = d == dim ? expected : -1;
    if (expected == 3 && given == 1)
        try_input(trying,
                  (swi_call){.rule = SWI_RULE_EXPAND,
                             .lists = {sw_dims_of(shape, (size_t)trying->input->rank)}},
                  "repeats the one channel");
    if (expected == 3 && given == 4)
        try_input(trying, (swi_call){.rule = SWI_RULE_NARROW, .numbers = {dim, 0, 3}},
                  "leaves out the fourth channel");
}

/* A layer that is part of a model has its weight as it should be, so these are for plain calls. */
static void try_other_weights(const trial *trying, const swi_step *weight, int64_t channels) {
    swi_spatial layer = *trying->layer;
    layer.groups = channels / layer.weight->shape[1];
    if (layer.rule == swi_layout_convolve && layer.groups == layer.weight->shape[0])
        try_layer(trying, &layer, "groups={0}", &layer.groups, "gives each group one filter");
    sw_layout in, swapped;
    swi_step_layout(trying->input, &in);
    sw_layout_transpose(layer.weight, 0, 1, &swapped, NULL);
    layer.groups = trying->layer->groups;
    layer.weight = &swapped;
    offer(trying, &layer, &in, weight,
          (swi_proposal){.calls = {{.rule = SWI_RULE_TRANSPOSE, .numbers = {0, 1}}},
                         .count = 1,
                         .before = "weight",
                         .remark = "swaps its in and out channels"});
}

static void try_more_padding(const trial *trying) {
    swi_spatial layer = *trying->layer;
    int64_t padding[2];
    for (int i = 0; i < 2; i++) {
        swi_window *window = &layer.windows[i];
        padding[i] = window->before = window->after = swi_window_reach(window) / 2;
    }
    const char *code =
        layer.dims == 1 || padding[0] == padding[1] ? "padding={1}" : "padding=({0}, {1})";
    bool is_dilated = layer.windows[0].dilation > 1 || layer.windows[1].dilation > 1;
    if (layer.weight || !is_dilated) /* pooling may pad by only half of the kernel's size */
        try_layer(trying, &layer, code, padding, "lets the kernel overhang the edges");
}

static void propose(const trial *trying, const swi_attempt *attempt, const swi_clash *clash,
                    const swi_step *const *steps) {
    const swi_spatial *layer = trying->layer;
    int rank = trying->input->rank, dim = clash->given.dim;
    bool slides = layer->rule == swi_layout_convolve || layer->rule == swi_layout_pool;
    if (dim == SWI_RANK) {
        try_other_ranks(trying);
    } else if (clash->model.operand >= 0) {
        if (try_channels_from_last(trying, dim))
            return;
        if (rank == layer->dims + 1 && layer->weight && try_new_channel(trying, 1))
            return;
        try_colours(trying, dim, clash->why.facts[0]);
        if (layer->weight && !(attempt->site && attempt->site->module))
            try_other_weights(trying, steps[1], swi_step_size(trying->input, dim));
    } else if (layer->rule == swi_layout_pixel_shuffle) {
        try_channels_from_last(trying, dim);
    } else if (slides) {
        if (dim == rank - 1 && !layer->weight && swi_step_size(trying->input, dim) <= 4)
            try_channels_from_last(trying, rank - layer->dims - 1);
        try_more_padding(trying);
    }
}

sw_error *swi_explain_spatial(const swi_attempt *attempt, const swi_spatial *layer,
                              const swi_clash *clash, const swi_step *const *steps,
                              const char *const *names) {
    if (clash->why.kind != SW_SIZE_MISMATCH)
        return swi_explain_failure(attempt, &clash->why);
    sw_error draft;
    swi_draft_clash(&draft, attempt, clash, steps, names);
    if (clash->given.operand == 0)
        propose(&(trial){.draft = &draft, .layer = layer, .input = steps[0]}, attempt, clash,
                steps);
    return swi_error_finish(&draft);
}
