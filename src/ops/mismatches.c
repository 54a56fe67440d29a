#include "ops/mismatches.h"

#include "explain/fix.h"

/* Trying changes to one operand. `retry` runs the refused rule with `changed` in its place. */
typedef struct trial {
    sw_error *draft;
    const swi_step *operand;
    const char *before, *after;
    bool (*retry)(const void *context, const sw_layout *changed, sw_layout *result);
    const void *context;
} trial;

static void offer(sw_error *draft, const swi_step *operand, swi_proposal proposal,
                  const sw_layout *result) {
    swi_text remark = {0};
    swi_text_add(&remark, "gives shape ");
    swi_text_tuple(&remark, swi_shape(result));
    proposal.remark = swi_text_string(&remark);
    swi_try_fix(&draft->finding, operand, &proposal);
    draft->text.failed |= remark.failed;
    swi_text_free(&remark);
}

/* Offers the whole call `code`, which is known to give `result`, and frees it. */
static void offer_code(sw_error *draft, const swi_step *operand, swi_text *code,
                       const sw_layout *result) {
    offer(draft, operand, (swi_proposal){.before = swi_text_string(code)}, result);
    draft->text.failed |= code->failed;
    swi_text_free(code);
}

static bool try_change(const trial *trying, swi_call change) {
    sw_layout in, changed, result;
    bool copies;
    swi_step_layout(trying->operand, &in);
    if (!swi_call_apply(&change, &in, &changed, &copies, NULL) ||
        !trying->retry(trying->context, &changed, &result))
        return false;
    offer(trying->draft, trying->operand,
          (swi_proposal){
              .calls = {change}, .count = 1, .before = trying->before, .after = trying->after},
          &result);
    return true;
}

/* Offers the first swap of two dims that works, beginning with the last two. */
static bool try_transposes(const trial *trying) {
    int rank = trying->operand->rank;
    if (try_change(trying, (swi_call){.rule = rank == 2 ? SWI_RULE_T : SWI_RULE_MT}))
        return true;
    for (int b = rank - 1; b > 0; b--)
        for (int a = b - 1; a >= 0; a--)
            if (try_change(trying, (swi_call){.rule = SWI_RULE_TRANSPOSE, .numbers = {a, b}}))
                return true;
    return false;
}

static void try_other_ranks(const trial *trying) {
    for (int64_t d = 0; d <= trying->operand->rank; d++)
        if (try_change(trying, (swi_call){.rule = SWI_RULE_UNSQUEEZE, .numbers = {d}}) ||
            try_change(trying,
                       (swi_call){.rule = SWI_RULE_SQUEEZE_DIMS, .lists = {sw_dims_of(&d, 1)}}))
            return;
}

/* ---- Joins ---- */

static void read_step(const void *entries, size_t index, sw_layout *layout) {
    swi_step_layout(((const swi_step *const *)entries)[index], layout);
}

swi_join swi_join_of(const swi_step *const *steps, size_t count, int64_t dim, bool stacks) {
    return (swi_join){
        .stacks = stacks, .dim = dim, .count = count, .read = read_step, .entries = steps};
}

typedef struct altered_join {
    const swi_join *join;
    size_t entry;
    const sw_layout *layout;
} altered_join;

static void read_altered(const void *entries, size_t index, sw_layout *layout) {
    const altered_join *altered = entries;
    if (index == altered->entry)
        swi_layout_copy(layout, altered->layout);
    else
        read_step(altered->join->entries, index, layout);
}

static bool retry_join(const void *context, const sw_layout *changed, sw_layout *result) {
    altered_join altered = *(const altered_join *)context;
    altered.layout = changed;
    swi_join join = *altered.join;
    join.read = read_altered;
    join.entries = &altered;
    return swi_layout_join(&join, result, &(swi_seam){0}, NULL);
}

static void propose_for_entry(sw_error *draft, const swi_join *join, size_t entry) {
    swi_text name = {0};
    swi_text_printf(&name, "tensors[%zu]", entry);
    trial trying = {.draft = draft,
                    .operand = ((const swi_step *const *)join->entries)[entry],
                    .before = swi_text_string(&name),
                    .after = NULL,
                    .retry = retry_join,
                    .context = &(altered_join){.join = join, .entry = entry}};
    if (!try_transposes(&trying))
        try_other_ranks(&trying);
    draft->text.failed |= name.failed;
    swi_text_free(&name);
}

static void propose_join(sw_error *draft, const swi_step *odd, swi_join join, bool stacks,
                         int64_t dim) {
    sw_layout result;
    join.stacks = stacks;
    join.dim = dim;
    if (!swi_layout_join(&join, &result, &(swi_seam){0}, NULL))
        return;
    swi_text code = {0};
    swi_text_fill(&code, stacks ? "stack(tensors, {0})" : "cat(tensors, {0})", &dim);
    offer_code(draft, odd, &code, &result);
}

/* Whether an operation, and not just its creation, gave a step the property. */
static bool is_derived(swi_blame property) {
    const swi_step *origin = swi_blame_origin(property).step;
    return origin && origin->parent;
}

/* Maps whose sides are one apart were meant to match, and not to be laid side by side: an odd size
 * was halved and then doubled. */
static bool is_off_by_one(const swi_step *a, const swi_step *b, int64_t dim) {
    int64_t gap = swi_step_shape(a).values[dim] - swi_step_shape(b).values[dim];
    return dim >= 2 && (gap == 1 || gap == -1);
}

sw_error *swi_explain_join(const swi_attempt *attempt, const swi_join *join) {
    sw_layout out;
    sw_refusal why = {0};
    swi_seam seam = {0};
    swi_layout_join(join, &out, &seam, &why);
    const swi_step *const *steps = join->entries, *odd = steps[seam.odd];
    swi_blame blamed = {.step = odd, .fault = why.fault, .dims = {why.dims[0]}};
    sw_error draft;
    swi_error_begin(&draft, attempt, why.category, why.kind);
    swi_text *message = &draft.finding.message;
    swi_text_add(message, join->stacks ? "cannot stack shape " : "cannot join shape ");
    if (why.kind == SW_SIZE_MISMATCH) {
        swi_blame rival = {.step = steps[seam.model], .fault = why.fault, .dims = {why.dims[0]}};
        if (join->count == 2 && !is_derived(blamed) && is_derived(rival))
            blamed = rival;
        swi_text_tuple(message, swi_step_shape(rival.step));
        swi_text_add(message, " with shape ");
    }
    swi_text_tuple(message, swi_step_shape(odd));
    swi_text_fill(message, " along dim {0}", &join->dim);
    swi_text_fill(&draft.finding.because, why.reason, why.facts);
    swi_finding_blame(&draft.finding, blamed);
    if (why.kind == SW_SIZE_MISMATCH) {
        if (why.fault == SW_FAULT_SIZE && !is_off_by_one(odd, steps[seam.model], why.dims[0]))
            propose_join(&draft, odd, *join, false, why.dims[0]);
        propose_for_entry(&draft, join, seam.odd);
        if (join->count == 2)
            propose_for_entry(&draft, join, seam.model);
    } else if (why.fault == SW_FAULT_RANK) {
        propose_join(&draft, odd, *join, true, join->dim);
        propose_join(&draft, odd, *join, join->stacks, join->dim < 0 ? 0 : -1);
    }
    return swi_error_finish(&draft);
}

/* ---- Products ---- */

typedef struct altered_product {
    swi_product_ranks ranks;
    const swi_step *const *operands;
    int side;
} altered_product;

static bool retry_product(const void *context, const sw_layout *changed, sw_layout *result) {
    const altered_product *altered = context;
    sw_dims shapes[] = {swi_step_shape(altered->operands[0]), swi_step_shape(altered->operands[1])};
    shapes[altered->side] = swi_shape(changed);
    return swi_layout_product(altered->ranks, shapes, result, NULL);
}

/* The code around a change to each operand: ".mm(other)" after the left, "mm(other" before the
 * right. */
static void write_frames(swi_text frames[2], const swi_attempt *attempt) {
    swi_text_add(&frames[0], ".");
    swi_call_write(&frames[0], NULL, attempt->call);
    swi_call_write_name(&frames[1], NULL, attempt->call);
    swi_text_add(&frames[1], "(other");
}

static void free_frames(sw_error *draft, swi_text frames[2]) {
    for (int side = 0; side < 2; side++) {
        draft->text.failed |= frames[side].failed;
        swi_text_free(&frames[side]);
    }
}

static void propose_for_product(sw_error *draft, const swi_attempt *attempt,
                                swi_product_ranks ranks, const swi_step *const operands[2]) {
    swi_text frames[2] = {{0}};
    write_frames(frames, attempt);
    trial left = {.draft = draft,
                  .operand = operands[0],
                  .before = NULL,
                  .after = swi_text_string(&frames[0]),
                  .retry = retry_product,
                  .context = &(altered_product){.ranks = ranks, .operands = operands, .side = 0}};
    trial right = {.draft = draft,
                   .operand = operands[1],
                   .before = swi_text_string(&frames[1]),
                   .after = ")",
                   .retry = retry_product,
                   .context = &(altered_product){.ranks = ranks, .operands = operands, .side = 1}};
    bool transposes_right = try_transposes(&right);
    if (!try_transposes(&left) && !transposes_right) {
        try_other_ranks(&right);
        try_other_ranks(&left);
    }
    free_frames(draft, frames);
}

static void offer_product(sw_error *draft, swi_product_ranks ranks, const swi_step *left,
                          const swi_step *right, const char *code) {
    sw_layout result;
    if (swi_layout_product(ranks, (sw_dims[]){swi_step_shape(left), swi_step_shape(right)}, &result,
                           NULL))
        offer(draft, left, (swi_proposal){.before = code}, &result);
}

sw_error *swi_explain_product(const swi_attempt *attempt, swi_product_ranks ranks,
                              const swi_step *const operands[2]) {
    sw_dims shapes[] = {swi_step_shape(operands[0]), swi_step_shape(operands[1])};
    sw_layout out;
    sw_refusal why = {0};
    swi_layout_product(ranks, shapes, &out, &why);
    sw_error draft;
    swi_error_begin(&draft, attempt, why.category, why.kind);
    sw_finding *finding = &draft.finding;
    swi_text_add(&finding->message, "cannot multiply shape ");
    swi_text_tuple(&finding->message, shapes[0]);
    swi_text_add(&finding->message, " by shape ");
    swi_text_tuple(&finding->message, shapes[1]);
    swi_text_fill(&finding->because, why.reason, why.facts);
    swi_blame left = {.step = operands[0], .fault = why.fault, .dims = {why.dims[0]}};
    swi_blame right = {.step = operands[1], .fault = why.fault, .dims = {why.dims[1]}};
    bool blames_left = why.fault == SW_FAULT_SIZE ? is_derived(left) : why.dims[0] == 0;
    swi_finding_blame(finding, blames_left ? left : right);
    if (ranks.left)
        offer_product(&draft, (swi_product_ranks){0}, operands[0], operands[1], "matmul(other)");
    propose_for_product(&draft, attempt, ranks, operands);
    return swi_error_finish(&draft);
}

sw_error *swi_explain_product_dtypes(const swi_attempt *attempt,
                                     const swi_step *const operands[2]) {
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, SW_BAD_ARGUMENT);
    swi_text_fill(&draft.finding.message,
                  "cannot multiply a matrix of {0:dtype} by one of {1:dtype}",
                  SWI_FACTS(operands[0]->dtype, operands[1]->dtype));
    swi_text_add(&draft.finding.because, "a matrix product does not promote dtypes");
    sw_dtype common = SW_BOOL;
    bool has_common = sw_promote_types(operands[0]->dtype, operands[1]->dtype, &common);
    swi_text frames[2] = {{0}};
    write_frames(frames, attempt);
    for (int side = 0; side < 2 && has_common && common <= SW_COMPLEX128; side++) {
        const char *frame = swi_text_string(&frames[side]);
        swi_proposal convert = {
            .calls = {{.rule = SWI_RULE_TO, .numbers = {common, SW_PRESERVE_FORMAT}}},
            .count = 1,
            .before = side ? frame : NULL,
            .after = side ? ")" : frame,
            .remark = "both are then of one dtype"};
        if (operands[1 - side]->dtype == common)
            swi_try_fix(&draft.finding, operands[side], &convert);
    }
    free_frames(&draft, frames);
    return swi_error_finish(&draft);
}
