/* The result is cut into tiles by its sizes alone, and each tile is one thread's whole work, so no
 * sum depends on the thread count. A kernel reads an operand where it lies if it can. Otherwise,
 * for its strides or its dtype, the copy engine stages it in scratch memory, a block at a time. */
#include "loop/product/product.h"

#include <stdatomic.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "base/workspace.h"
#include "kernels/kernels.h"
#include "loop/scratch.h"
#include "loop/walk.h"

enum {
    OUT,
    LEFT,
    RIGHT
};

/* Work is counted in multiplications. */
enum {
    LONGEST_SIDE = 512,     /* This limits a tile. */
    EFFICIENT_SIDE = 256,   /* A shorter side makes packing costly. A staged block is so deep. */
    SHORTEST_SIDE = 16,     /* Sides are multiples of this. */
    SHORTEST_READ_ROW = 64, /* A product that is bound by reading wastes lines on shorter rows. */
    CACHE_WAY = 4096, /* Addresses that are so many bytes apart compete for a set of the cache. */
    ENOUGH_TILES = 8,
    FEW_COLUMNS = 8,
    WORK_PER_THREAD = 1 << 18,
    MOST_BLOCK_WORK = 1 << 27, /* An interruption waits for one block. */
    LEAST_TILE_WORK = 1 << 11, /* Starting a tile costs about so much. */
    READING_ROWS = 3 /* Reading the right matrix costs as much as multiplying so many rows by it. */
};

typedef struct plan {
    sw_dtype dtypes[3];
    swi_gemm whole; /* This is one product of the batch, in the dtype of the sums. */
    swi_walk batch;
    int64_t tile_rows, tile_columns, block_depth;
    int64_t tiles_down, tiles_across;
    int64_t staged[3]; /* So many elements of each operand are staged at a time, if any. */
    atomic_bool lacks_memory;
} plan;

static sw_dtype summing_dtype(sw_dtype dtype) {
    return dtype < SW_INT32 ? SW_INT32 : swi_compute_dtype(dtype);
}

static swi_matrix matrix_of(swi_operand operand, int rank, int64_t rows, int64_t columns) {
    return (swi_matrix){.row_stride = rows > 1 ? operand.strides[rank - 2] : 1,
                        .column_stride = columns > 1 ? operand.strides[rank - 1] : 1};
}

/* (left @ right).T is right.T @ left.T. */
static void transpose(plan *job) {
    swi_gemm was = job->whole;
    job->whole.rows = was.columns;
    job->whole.columns = was.rows;
    job->whole.out = swi_transposed(was.out);
    job->whole.left = swi_transposed(was.right);
    job->whole.right = swi_transposed(was.left);
    sw_dtype dtype = job->dtypes[LEFT];
    job->dtypes[LEFT] = job->dtypes[RIGHT];
    job->dtypes[RIGHT] = dtype;
    char *data = job->batch.data[LEFT];
    job->batch.data[LEFT] = job->batch.data[RIGHT];
    job->batch.data[RIGHT] = data;
    for (swi_axis *axis = job->batch.axes; axis < job->batch.axes + job->batch.rank; axis++)
        *axis =
            (swi_axis){.size = axis->size,
                       .strides = {axis->strides[OUT], axis->strides[RIGHT], axis->strides[LEFT]}};
}

/* Where a batch shares its right matrix, and its rows follow on, it is one product with more
 * rows. */
static void fold_into_rows(plan *job) {
    const swi_axis *axis = job->batch.axes;
    swi_gemm *whole = &job->whole;
    if (job->batch.count == 1 || axis->strides[RIGHT] != 0)
        return;
    int64_t out = axis->strides[OUT] / swi_dtypes[job->dtypes[OUT]].size;
    int64_t left = axis->strides[LEFT] / swi_dtypes[job->dtypes[LEFT]].size;
    if (whole->rows == 1) {
        whole->out.row_stride = out;
        whole->left.row_stride = left;
    } else if (out != whole->rows * whole->out.row_stride ||
               left != whole->rows * whole->left.row_stride) {
        return;
    }
    whole->rows *= swi_take_axis(&job->batch, 0).size;
}

static void simplify(plan *job) {
    fold_into_rows(job);
    if (job->whole.columns == 1 && job->batch.count > 1 && job->batch.axes[0].strides[LEFT] == 0) {
        transpose(job);
        fold_into_rows(job);
    }
    /* The kernels write along rows, and a few long rows suit them better than many short ones. */
    const swi_gemm *whole = &job->whole;
    int64_t shorter = swi_min(whole->rows, whole->columns);
    bool is_narrow = shorter <= FEW_COLUMNS && swi_repays_dots(shorter, whole->depth);
    bool is_column_major = whole->out.row_stride == 1 && whole->out.column_stride != 1;
    if (is_narrow ? whole->rows > whole->columns : is_column_major)
        transpose(job);
}

static int64_t tile_work(const plan *job) {
    return swi_multiply_saturating((job->tile_rows + READING_ROWS) * job->tile_columns,
                                   job->whole.depth);
}

static int64_t side_for(int64_t size, int64_t tiles) {
    return swi_min(size, swi_divide_up(swi_divide_up(size, tiles), SHORTEST_SIDE) * SHORTEST_SIDE);
}

/* Small tiles share out better, and large ones pack each operand less often. So the longer side is
 * halved until there are two tiles, or up to 16 while the sides stay efficient. */
static void cut_into_tiles(plan *job) {
    const swi_gemm *whole = &job->whole;
    int64_t down = swi_divide_up(whole->rows, LONGEST_SIDE);
    int64_t across = swi_divide_up(whole->columns, LONGEST_SIDE);
    bool only_reads = whole->rows <= READING_ROWS && whole->right.row_stride != 1;
    int64_t shortest = only_reads ? SHORTEST_READ_ROW : SHORTEST_SIDE;
    for (;;) {
        job->tile_rows = side_for(whole->rows, down);
        job->tile_columns = side_for(whole->columns, across);
        int64_t count = job->batch.count * down * across;
        int64_t longer = swi_max(job->tile_rows, job->tile_columns);
        bool is_efficient =
            longer > EFFICIENT_SIDE || swi_suits_dots(whole->rows, whole->depth, whole->right);
        bool wants_more = count < 2 || (count < ENOUGH_TILES && (count % 2 || is_efficient));
        if (!wants_more || longer < 2 * shortest || tile_work(job) < 2 * WORK_PER_THREAD)
            break;
        if (job->tile_rows >= job->tile_columns)
            down *= 2;
        else
            across *= 2;
    }
    job->tiles_down = swi_divide_up(whole->rows, job->tile_rows);
    job->tiles_across = swi_divide_up(whole->columns, job->tile_columns);
}

static void choose_staging(plan *job) {
    const swi_gemm *whole = &job->whole;
    int64_t rows = job->tile_rows, columns = job->tile_columns, depth = whole->depth;
    bool is_complex = swi_dtypes[whole->dtype].kind == SW_NUMBER_COMPLEX;
    bool packs_quickly = whole->right.column_stride == 1 ||
                         (whole->right.row_stride == 1 && !is_complex) ||
                         swi_suits_dots(rows, depth, whole->right);
    bool crowds_cache = rows >= EFFICIENT_SIDE && columns >= EFFICIENT_SIDE &&
                        whole->left.row_stride * swi_dtypes[whole->dtype].size % CACHE_WAY == 0;
    bool stays[3] = {whole->out.column_stride == 1, whole->left.column_stride == 1 && !crowds_cache,
                     packs_quickly || tile_work(job) < LEAST_TILE_WORK};
    for (int k = OUT; k <= RIGHT; k++)
        stays[k] = stays[k] && job->dtypes[k] == whole->dtype;
    int64_t deepest = EFFICIENT_SIDE;
    if (stays[LEFT] && stays[RIGHT])
        deepest *= MOST_BLOCK_WORK / EFFICIENT_SIDE / ((rows + READING_ROWS) * columns);
    job->block_depth = depth = swi_min(depth, deepest);
    int64_t elements[] = {rows * columns, rows * depth, depth * columns};
    for (int k = OUT; k <= RIGHT; k++)
        job->staged[k] = stays[k] ? 0 : elements[k];
}

static swi_matrix part_of(sw_dtype dtype, swi_matrix matrix, char *data, int64_t row,
                          int64_t column) {
    int64_t slot = row * matrix.row_stride + column * matrix.column_stride;
    matrix.data = data + slot * swi_dtypes[dtype].size;
    return matrix;
}

static void copy_matrix(int64_t rows, int64_t columns, swi_matrix to, sw_dtype to_dtype,
                        swi_matrix from, sw_dtype from_dtype) {
    swi_copy(2, (int64_t[]){rows, columns},
             SWI_MATRIX(to.data, to_dtype, to.row_stride, to.column_stride),
             SWI_MATRIX(from.data, from_dtype, from.row_stride, from.column_stride));
}

/* Copies a block to `scratch` in row-major order, unless that is NULL. */
static swi_matrix stage(const plan *job, int k, swi_matrix block, int64_t rows, int64_t columns,
                        char *scratch) {
    swi_matrix staged = {.data = scratch, .row_stride = columns, .column_stride = 1};
    if (scratch)
        copy_matrix(rows, columns, staged, job->whole.dtype, block, job->dtypes[k]);
    return scratch ? staged : block;
}

static void multiply_tile(const plan *job, int64_t number, char *const scratch[3], void *panel) {
    const swi_gemm *whole = &job->whole;
    int64_t tiles = job->tiles_down * job->tiles_across, tile = number % tiles;
    int64_t row = tile / job->tiles_across * job->tile_rows;
    int64_t column = tile % job->tiles_across * job->tile_columns;
    swi_odometer odometer;
    swi_seek(&odometer, job->batch.axes, job->batch.rank, number / tiles);
    char *data[3];
    for (int k = OUT; k <= RIGHT; k++)
        data[k] = job->batch.data[k] + odometer.offsets[k];
    swi_gemm gemm = {.dtype = whole->dtype,
                     .rows = swi_min(job->tile_rows, whole->rows - row),
                     .columns = swi_min(job->tile_columns, whole->columns - column),
                     .panel = panel};
    swi_matrix out = part_of(job->dtypes[OUT], whole->out, data[OUT], row, column);
    swi_matrix sums = {.data = scratch[OUT], .row_stride = gemm.columns, .column_stride = 1};
    gemm.out = scratch[OUT] ? sums : out;
    for (int64_t done = 0; done < whole->depth; done += gemm.depth, gemm.adds = true) {
        if (done > 0 && swi_is_abandoned())
            return;
        gemm.depth = swi_min(job->block_depth, whole->depth - done);
        gemm.left = stage(job, LEFT, part_of(job->dtypes[LEFT], whole->left, data[LEFT], row, done),
                          gemm.rows, gemm.depth, scratch[LEFT]);
        gemm.right =
            stage(job, RIGHT, part_of(job->dtypes[RIGHT], whole->right, data[RIGHT], done, column),
                  gemm.depth, gemm.columns, scratch[RIGHT]);
        swi_active_kernels()->multiply[gemm.dtype](&gemm);
    }
    if (scratch[OUT])
        copy_matrix(gemm.rows, gemm.columns, out, job->dtypes[OUT], gemm.out, whole->dtype);
}

static void multiply_tiles(void *context, int64_t begin, int64_t end) {
    plan *job = context;
    void *panel = swi_workspace_take(SWI_PANEL_BYTES);
    swi_scratch scratch = {.failed = !panel};
    char *blocks[3];
    for (int k = OUT; k <= RIGHT; k++)
        blocks[k] = swi_scratch_take(&scratch, job->staged[k], 1, job->whole.dtype);
    for (int64_t number = begin; number < end && !scratch.failed; number++)
        multiply_tile(job, number, blocks, panel);
    swi_workspace_release(panel);
    if (!swi_scratch_free(&scratch))
        job->lacks_memory = true;
}

bool swi_multiply_matrices(int rank, const int64_t *shape, int64_t depth, swi_operand out,
                           swi_operand left, swi_operand right) {
    if (depth == 0) {
        uint8_t zero = 0;
        swi_copy(rank, shape, out,
                 (swi_operand){(char *)&zero, SW_UINT8, (int64_t[SW_MAX_DIMS]){0}});
        return true;
    }
    plan job;
    int64_t rows = shape[rank - 2], columns = shape[rank - 1];
    job.dtypes[OUT] = out.dtype;
    job.dtypes[LEFT] = left.dtype;
    job.dtypes[RIGHT] = right.dtype;
    job.whole = (swi_gemm){.dtype = summing_dtype(out.dtype),
                           .rows = rows,
                           .columns = columns,
                           .depth = depth,
                           .out = matrix_of(out, rank, rows, columns),
                           .left = matrix_of(left, rank, rows, depth),
                           .right = matrix_of(right, rank, depth, columns)};
    atomic_init(&job.lacks_memory, false);
    swi_plan_walk(&job.batch, rank - 2, shape, 3, (swi_operand[]){out, left, right}, OUT);
    simplify(&job);
    cut_into_tiles(&job);
    int64_t work = tile_work(&job);
    choose_staging(&job);
    swi_parallel_for(job.batch.count * job.tiles_down * job.tiles_across,
                     swi_divide_up(WORK_PER_THREAD, swi_max(work, LEAST_TILE_WORK)), multiply_tiles,
                     &job);
    return !job.lacks_memory;
}
