/* Matrix products. */
#include <stridewise/elementwise.h>
#include <stridewise/matmul.h>
#include <stridewise/views.h>

#include "explain/claims.h"
#include "loop/product/product.h"
#include "ops/rule.h"

enum {
    LEFT,
    RIGHT
};

/* A product such as mm insists on these ranks, and on equal batches. For matmul they are 0. */
typedef struct multiplying {
    int ranks[2];
} multiplying;

/* ---- The rule ---- */

/* A refusal of a rank has the operand in dims[0]. */
static bool check_rank(swi_job *job, int operand, int wanted) {
    int rank = swi_rank(job, operand);
    if (wanted ? rank == wanted : rank > 0)
        return true;
    const char *reason = operand == LEFT ? "the left has {0 dim}, and must have {1}"
                                         : "the right has {0 dim}, and must have {1}";
    if (!wanted)
        reason = operand == LEFT
                     ? "the left is one number, with no dim to sum over: multiply by it with *"
                     : "the right is one number, with no dim to sum over: multiply by it with *";
    return SWI_REFUSE_JOB(job, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_RANK, .dims = {operand},
                          .reason = reason, .facts = {rank, wanted});
}

/* A refusal of sizes has the left's dim and the right's in `dims`. */
static bool refuse_sizes(swi_job *job, int left, int right, const char *reason) {
    return SWI_REFUSE_JOB(
        job, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_SIZE, .dims = {left, right},
        .reason = reason,
        .facts = {left, swi_size_of(job, LEFT, left), right, swi_size_of(job, RIGHT, right)});
}

/* The left loses its last dim. The right gives the columns, and any batch dims that it alone has.
 */
static bool lay_out(swi_job *job, bool has_equal_batches, swi_result_plan *out) {
    const int64_t *left = swi_shape_of(job, LEFT).values, *right = swi_shape_of(job, RIGHT).values;
    int left_rank = swi_rank(job, LEFT), right_rank = swi_rank(job, RIGHT), rank = 0;
    int left_batch = (int)swi_max(left_rank - 2, 0), right_batch = (int)swi_max(right_rank - 2, 0);
    if (left[left_rank - 1] != right[right_batch])
        return refuse_sizes(job, left_rank - 1, right_batch,
                            "dim {0} of the left has size {1} and dim {2} of the right has size "
                            "{3}, and the two must be equal to be summed over");
    int64_t shape[SW_MAX_DIMS];
    for (int back = (int)swi_max(left_batch, right_batch); back > 0; back--) {
        int l = left_batch - back, r = right_batch - back;
        int64_t left_size = l < 0 ? 1 : left[l], right_size = r < 0 ? 1 : right[r];
        if (left_size != right_size && has_equal_batches)
            return refuse_sizes(job, l, r,
                                "the left is a batch of {1}, and the right a batch of {3}");
        if (left_size != right_size && left_size != 1 && right_size != 1)
            return refuse_sizes(job, l, r,
                                "batch dim {0} of the left has size {1} and batch dim {2} of the "
                                "right has size {3}, and only a size of 1 stretches");
        shape[rank++] = left_size == 1 ? right_size : left_size;
    }
    out->dropped = swi_bit(left_rank - 1);
    out->fresh = swi_first_bits(rank - left_batch);
    if (left_rank > 1)
        shape[rank++] = left[left_rank - 2];
    if (right_rank > 1) {
        out->fresh |= swi_bit(rank);
        shape[rank++] = right[right_rank - 1];
    }
    return swi_row_major(job, sw_dims_of(shape, (size_t)rank), out);
}

static bool plan(swi_job *job, swi_result_plan *out) {
    const multiplying *how = job->settings;
    if (!check_rank(job, LEFT, how->ranks[LEFT]) || !check_rank(job, RIGHT, how->ranks[RIGHT]) ||
        !lay_out(job, how->ranks[LEFT] != 0, out))
        return false;
    if (job->steps[RIGHT]->dtype != out->dtype)
        return swi_refuse_dtype(job, RIGHT, "a matrix product does not promote dtypes");
    job->work = swi_product_work(out, swi_size_of(job, LEFT, swi_rank(job, LEFT) - 1));
    job->is_idle = out->is_zeroed = job->steps[LEFT]->numel == 0 || job->steps[RIGHT]->numel == 0;
    return job->is_idle || swi_has_product(job, out->dtype);
}

/* ---- The loop ---- */

/* The result is seen as a batch of matrices. A vector is a row on the left, and a column on the
 * right. */
static bool run(swi_job *job, const swi_operand *out) {
    const sw_layout *layout = &job->results->layout;
    int left_rank = swi_rank(job, LEFT), right_rank = swi_rank(job, RIGHT);
    int batch = (int)swi_max(swi_max(left_rank, right_rank) - 2, 0), rank = batch + 2;
    int64_t columns = right_rank > 1 ? layout->shape[layout->rank - 1] : 1, strides[2][SW_MAX_DIMS];
    sw_layout matrices;
    swi_layout_begin(&matrices, 0);
    swi_layout_push_dims(&matrices, layout, 0, batch);
    swi_layout_push(&matrices, left_rank > 1 ? layout->shape[batch] : 1, columns);
    swi_layout_push(&matrices, columns, 1);
    swi_operand left = swi_stretched_elements(job, LEFT, rank, strides[LEFT]);
    swi_operand right = swi_stretched_elements(job, RIGHT, rank, strides[RIGHT]);
    if (right_rank == 1) {
        strides[RIGHT][batch] = strides[RIGHT][batch + 1];
        strides[RIGHT][batch + 1] = 0;
    }
    return swi_multiply_matrices(rank, matrices.shape, swi_size_of(job, LEFT, left_rank - 1),
                                 (swi_operand){out->data, out->dtype, matrices.strides}, left,
                                 right);
}

/* ---- Refusals ---- */

static void blame_sizes(sw_finding *finding, const swi_job *job) {
    const sw_refusal *why = &job->refusal.why;
    swi_claim claims[2];
    for (int k = LEFT; k <= RIGHT; k++)
        claims[k] = (swi_claim){
            .property = {.step = job->steps[k], .fault = why->fault, .dims = {why->dims[k]}},
            .name = k == LEFT ? "the left" : "the right"};
    if (why->fault == SW_FAULT_SIZE) {
        swi_blame_claims(finding, claims, 2, false);
    } else {
        claims[why->dims[0]].wanted = why->facts[1];
        swi_blame_claims(finding, &claims[why->dims[0]], 1, true);
    }
}

static bool word(sw_finding *finding, const swi_job *job) {
    const sw_refusal *why = &job->refusal.why;
    if (why->kind == SW_SIZE_MISMATCH) {
        swi_text_tuples(&finding->message, "cannot multiply shape {} by shape {}",
                        SWI_TUPLES(swi_shape_of(job, LEFT), swi_shape_of(job, RIGHT)));
        blame_sizes(finding, job);
    } else {
        return false;
    }
    swi_text_fill(&finding->because, why->reason, why->facts);
    return true;
}

/* A new dim of size 1 that made the sizes of two matrices meet would leave nothing to sum over. */
static void try_other_rank(swi_search search) {
    if (!swi_try_squeezes(search, NULL) &&
        (search.why->fault == SW_FAULT_RANK || search.operand->rank == 1))
        swi_try_unsqueezes(search);
}

static void try_reshaping(swi_search left, swi_search right) {
    if (swi_try_keeping_batch(left) || swi_try_keeping_batch(right))
        return;
    left.tells_result = right.tells_result = true;
    bool transposes_right = swi_try_transposes(right);
    if (swi_try_transposes(left) || transposes_right)
        return;
    try_other_rank(right);
    try_other_rank(left);
}

/* A change to the left is followed by ".mm(other)", and one to the right stands within it. */
static void guess(swi_search search) {
    swi_text call = {0};
    swi_text_add(&call, ".");
    swi_call_write(&call, NULL, search.call);
    swi_text opening = {0};
    swi_call_write_name(&opening, NULL, search.call);
    swi_text_add(&opening, "(other");
    swi_search left = search, right = swi_search_operand(search, RIGHT);
    left.before = NULL;
    left.after = swi_text_string(&call);
    right.before = swi_text_string(&opening);
    right.after = ")";
    left.name = "left";
    right.name = "right";
    if (search.why->kind == SW_SIZE_MISMATCH) {
        swi_try_settings(search, &(multiplying){0}, "matmul(other)", NULL, NULL);
        try_reshaping(left, right);
    }
    swi_text_free_scratch(&call, &search.finding->message);
    swi_text_free_scratch(&opening, &search.finding->message);
}

/* ---- Entry points ---- */

static sw_tensor *multiply(const sw_site *site, const char *form, sw_tensors operands,
                           int left_rank, int right_rank) {
    static const swi_op op = {
        .verb = "multiply",
        .axes = "... i k, ... k j -> ... i j | k, ... k j -> ... j | ... i k, k -> ... i",
        .operands = {{"the left"}, {"the right", SWI_OWN_DTYPE}},
        .settings_size = sizeof(multiplying),
        .plan = plan,
        .run = run,
        .word = word,
        .guess = guess};
    return swi_make(site, &(swi_call){.op = &op, .form = form}, operands,
                    &(multiplying){.ranks = {left_rank, right_rank}});
}

sw_tensor *sw_matmul_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return multiply(site, "matmul(other)", SW_TENSORS(left, right), 0, 0);
}

sw_tensor *sw_mm_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return multiply(site, "mm(other)", SW_TENSORS(left, right), 2, 2);
}

sw_tensor *sw_bmm_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return multiply(site, "bmm(other)", SW_TENSORS(left, right), 3, 3);
}

sw_tensor *sw_mv_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return multiply(site, "mv(other)", SW_TENSORS(left, right), 2, 1);
}

sw_tensor *sw_dot_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    return multiply(site, "dot(other)", SW_TENSORS(left, right), 1, 1);
}

static bool plan_outer(swi_job *job, swi_result_plan *out) {
    (void)out;
    return (swi_rank(job, LEFT) == 1 && swi_rank(job, RIGHT) == 1) ||
           SWI_REFUSE_JOB(job, .facts = {swi_rank(job, LEFT), swi_rank(job, RIGHT)},
                          .reason = "it takes two vectors, and these have {0 dim} and {1}");
}

static const sw_tensor *compose_outer(swi_job *job) {
    const sw_tensor *const *operands = job->attempt.operands.values;
    const sw_tensor *column = swi_keep(job, sw_unsqueeze_at(&job->inner_site, operands[LEFT], 1));
    return swi_keep(job, sw_binary_at(&job->inner_site, SW_MUL, column, operands[RIGHT]));
}

sw_tensor *sw_outer_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right) {
    static const swi_op op = {.form = "outer(other)",
                              .verb = "take the outer product of",
                              .axes = "i, j -> i j",
                              .operands = {{"the left"}, {"the right", SWI_OWN_DTYPE}},
                              .plan = plan_outer,
                              .compose = compose_outer};
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(left, right), NULL);
}
