/* A block of queries is one thread's work, and meets the keys a block at a time.
 *
 * Softmax needs a row's greatest score, which is known only at the end. So each row's weighted sum
 * of values, and the total of its weights, are kept relative to the greatest score so far, and
 * shrink by exp(old - new) when that rises. Dividing the one by the other then gives the result. */
#include "ops/attention/loop.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "loop/product/product.h"
#include "loop/scratch.h"

enum {
    MOST_QUERIES = 128,
    MOST_KEYS = 512,
    READING_COST = 8,  /* Reading the keys and values costs as much as so many queries. */
    LEAST_WORK = 1024, /* Starting a block costs so many multiplications. */
    WORK_PER_THREAD = 1 << 16
};

typedef struct plan {
    const swi_attention *task;
    const swi_row_kernels *kernels;
    sw_dtype dtype; /* The arithmetic is done in this dtype. */
    int64_t size;   /* An element of that dtype has so many bytes. */
    int64_t block_queries, block_keys, blocks;
    atomic_bool lacks_memory;
} plan;

/* One block of queries. The matrices in scratch memory are row-major. */
typedef struct block {
    const plan *job;
    int64_t entry, first, rows;
    char *data[SWI_ATTENTION_OPERANDS]; /* These are the matrices of this entry of the batch. */
    char *queries, *scores, *sums, *part, *mask;
    swi_running_softmax softmax[MOST_QUERIES];
} block;

static void find_matrices(block *b) {
    const swi_attention *task = b->job->task;
    for (int k = 0; k < SWI_ATTENTION_OPERANDS; k++) {
        const swi_operand *operand = &task->operands[k];
        int64_t offset = 0, rest = b->entry;
        for (int d = task->batch_rank - 1; operand->data && d >= 0; rest /= task->batch[d--]) {
            int64_t group = d == task->batch_rank - 1 ? task->groups[k] : 1;
            offset += rest % task->batch[d] / group * operand->strides[d];
        }
        b->data[k] =
            operand->data ? operand->data + offset * swi_dtypes[operand->dtype].size : NULL;
    }
}

static swi_operand part_of(const block *b, int k, int64_t row, int64_t column) {
    swi_operand operand = b->job->task->operands[k];
    operand.strides += b->job->task->batch_rank;
    int64_t offset = row * operand.strides[0] + column * operand.strides[1];
    operand.data = b->data[k] + offset * swi_dtypes[operand.dtype].size;
    return operand;
}

static void stage(const block *b, char *to, int64_t rows, int64_t columns, swi_operand from) {
    swi_copy(2, (int64_t[]){rows, columns}, SWI_MATRIX(to, b->job->dtype, columns, 1), from);
}

/* Computes out = left @ right, where `right` is `count` keys, transposed, or as many values. */
static bool multiply(const block *b, char *out, const char *left, int k, int64_t first,
                     int64_t count) {
    const plan *job = b->job;
    bool is_key = k == SWI_KEY;
    int64_t features = is_key ? job->task->features : job->task->value_features;
    int64_t depth = is_key ? features : count, columns = is_key ? count : features;
    swi_operand right = part_of(b, k, first, 0);
    const int64_t *strides = right.strides;
    return swi_multiply_matrices(
        2, (int64_t[]){b->rows, columns}, depth, SWI_MATRIX(out, job->dtype, columns, 1),
        SWI_MATRIX(left, job->dtype, depth, 1),
        SWI_MATRIX(right.data, right.dtype, strides[is_key ? 1 : 0], strides[is_key ? 0 : 1]));
}

static void apply_mask(const block *b, int64_t first, int64_t count) {
    swi_operand mask = part_of(b, SWI_MASK, b->first, first);
    stage(b, b->mask, b->rows, count, mask);
    if (mask.dtype == SW_BOOL)
        b->job->kernels->mask_scores(b->scores, b->mask, b->rows * count);
    else
        b->job->kernels->scale_and_add(b->scores, 1, b->mask, b->rows * count);
}

/* Turns a row of scores into weights, and returns the factor by which its earlier ones shrink. */
static double weigh_row(block *b, int64_t row, int64_t first, int64_t count) {
    const plan *job = b->job;
    const swi_attention *task = job->task;
    char *scores = b->scores + row * count * job->size;
    int64_t query = b->first + row;
    int64_t seen = task->is_causal ? swi_max(0, swi_min(count, query + 1 - first)) : count;
    double shrinkage = job->kernels->softmax_piece(scores, seen, &b->softmax[row]);
    if (seen < count)
        memset(scores + seen * job->size, 0, (size_t)((count - seen) * job->size));
    if (task->dropout.chance > 0)
        swi_drop_out(task->dropout,
                     (uint64_t)(b->entry * task->queries + query) * (uint64_t)task->keys +
                         (uint64_t)first,
                     scores, job->dtype, seen);
    return shrinkage;
}

static bool meet_keys(block *b, int64_t first, int64_t count) {
    const plan *job = b->job;
    int64_t width = job->task->value_features;
    double shrinkages[MOST_QUERIES];
    if (!multiply(b, b->scores, b->queries, SWI_KEY, first, count))
        return false;
    if (b->mask)
        apply_mask(b, first, count);
    for (int64_t row = 0; row < b->rows; row++)
        shrinkages[row] = weigh_row(b, row, first, count);
    if (!multiply(b, first ? b->part : b->sums, b->scores, SWI_VALUE, first, count))
        return false;
    for (int64_t row = 0; first && row < b->rows; row++)
        job->kernels->scale_and_add(b->sums + row * width * job->size, shrinkages[row],
                                    b->part + row * width * job->size, width);
    return true;
}

static bool attend_block(block *b) {
    const plan *job = b->job;
    const swi_attention *task = job->task;
    int64_t width = task->value_features;
    int64_t keys = task->is_causal ? swi_min(task->keys, b->first + b->rows) : task->keys;
    find_matrices(b);
    if (task->features) {
        stage(b, b->queries, b->rows, task->features, part_of(b, SWI_QUERY, b->first, 0));
        job->kernels->scale_and_add(b->queries, task->scale, NULL, b->rows * task->features);
    }
    for (int64_t row = 0; row < b->rows; row++)
        b->softmax[row] = (swi_running_softmax){.peak = -INFINITY};
    if (keys == 0)
        memset(b->sums, 0, (size_t)(b->rows * width * job->size));
    for (int64_t first = 0; first < keys && !swi_is_abandoned(); first += job->block_keys)
        if (!meet_keys(b, first, swi_min(job->block_keys, keys - first)))
            return false;
    for (int64_t row = 0; row < b->rows; row++) {
        double total = b->softmax[row].total;
        job->kernels->scale_and_add(b->sums + row * width * job->size, total == 0 ? 0 : 1 / total,
                                    NULL, width);
    }
    swi_copy(2, (int64_t[]){b->rows, width}, part_of(b, SWI_ATTENDED, b->first, 0),
             SWI_MATRIX(b->sums, job->dtype, width, 1));
    return true;
}

static void take_scratch(block *b, swi_scratch *scratch) {
    const plan *job = b->job;
    const swi_attention *task = job->task;
    int64_t rows = job->block_queries, keys = job->block_keys;
    b->queries = swi_scratch_take(scratch, rows, task->features, job->dtype);
    b->scores = swi_scratch_take(scratch, rows, keys, job->dtype);
    b->sums = swi_scratch_take(scratch, rows, task->value_features, job->dtype);
    if (task->keys > keys)
        b->part = swi_scratch_take(scratch, rows, task->value_features, job->dtype);
    if (task->operands[SWI_MASK].data)
        b->mask = swi_scratch_take(scratch, rows, keys, job->dtype);
}

static void attend_blocks(void *context, int64_t begin, int64_t end) {
    plan *job = context;
    swi_scratch scratch = {0};
    block b = {.job = job};
    take_scratch(&b, &scratch);
    for (int64_t number = begin; number < end && !scratch.failed; number++) {
        b.entry = number / job->blocks;
        b.first = number % job->blocks * job->block_queries;
        b.rows = swi_min(job->block_queries, job->task->queries - b.first);
        scratch.failed = !attend_block(&b);
    }
    if (!swi_scratch_free(&scratch))
        job->lacks_memory = true;
}

bool swi_attend(const swi_attention *attention) {
    sw_dtype dtype = swi_compute_dtype(attention->operands[SWI_QUERY].dtype);
    plan job = {.task = attention,
                .kernels = swi_row_kernels_for(dtype),
                .dtype = dtype,
                .size = swi_dtypes[dtype].size};
    job.block_queries = swi_min(attention->queries, MOST_QUERIES);
    job.block_keys = swi_min(attention->keys, MOST_KEYS);
    job.blocks = swi_divide_up(attention->queries, job.block_queries);
    int64_t count = job.blocks;
    for (int d = 0; d < attention->batch_rank; d++)
        count *= attention->batch[d];
    int64_t work = swi_multiply_saturating(
        swi_multiply_saturating(job.block_queries + READING_COST, attention->value_features),
        attention->keys);
    swi_parallel_for(count, swi_divide_up(WORK_PER_THREAD, swi_max(work, LEAST_WORK)),
                     attend_blocks, &job);
    return !job.lacks_memory;
}
