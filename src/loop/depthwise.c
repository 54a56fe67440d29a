/* A convolution with one filter for each channel.
 *
 * There is no sum over channels to fill a tile with, so vectors run across the channels. The copy
 * engine stages each block, a slab of channels over a few rows and columns, as padded pixels. */
#include "loop/depthwise.h"

#include <string.h>

#include "base/blocks.h"
#include "base/cpu.h"

enum {
    STAGED_BYTES = 96 << 10,
    LONGEST_REACH = 128,    /* of a window or a stride; a longer one would stage mostly waste */
    INTERLEAVED_SLAB = 256, /* the least bytes of a pixel to read at once */
    PIXEL_COST = 32         /* of staging a number and copying one out, in multiplications */
};

typedef struct plan {
    const swi_convolution *given;
    const swi_spatial_kernels *kernels;
    sw_dtype dtype;
    int64_t size, taps;
    int64_t channels;  /* rounded up to whole cache lines */
    int64_t block[4];  /* of the result */
    int64_t blocks[4]; /* along each of its dims */
    int64_t pitch;     /* the stride of a staged row */
    int64_t staged_bytes;
    const int64_t *offsets;
    const char *weights; /* for each tap, and then the bias, a number for each channel */
} plan;

bool swi_suits_depthwise(const swi_convolution *given) {
    bool suits = given->groups >= 8 && given->in.shape[SWI_CHANNEL] == given->groups &&
                 given->out.shape[SWI_CHANNEL] == given->groups;
    for (int i = 0; i < 2; i++)
        suits &= swi_max(swi_window_reach(&given->windows[i]), given->windows[i].stride) <=
                 LONGEST_REACH;
    return suits;
}

/* The entries of the padded input under so many places of the window along `dim`. */
static int64_t extent(const plan *job, int dim, int64_t places) {
    const swi_window *window = &job->given->windows[dim - SWI_ROW];
    return (places - 1) * window->stride + swi_window_reach(window);
}

static void choose_block(plan *job) {
    const swi_convolution *given = job->given;
    const int64_t *shape = given->out.shape;
    bool is_interleaved = given->in.strides[SWI_CHANNEL] == 1;
    int64_t slab =
        swi_min(is_interleaved ? INTERLEAVED_SLAB : SWI_CACHE_LINE, job->channels * job->size);
    int64_t pixels = STAGED_BYTES / slab;
    int64_t *block = job->block;
    /* A block has rows enough that its halo is at most half of it. */
    int64_t fewest_rows = swi_min(
        swi_divide_up(extent(job, SWI_ROW, 1), given->windows[0].stride) * 2 - 1, shape[SWI_ROW]);
    int64_t columns = pixels / extent(job, SWI_ROW, fewest_rows) / given->windows[1].stride;
    block[SWI_COLUMN] = swi_even_part(shape[SWI_COLUMN], swi_max(columns, 64));
    int64_t width = extent(job, SWI_COLUMN, block[SWI_COLUMN]);
    block[SWI_ROW] = swi_even_part(shape[SWI_ROW],
                                   swi_max(pixels / width / given->windows[0].stride, fewest_rows));
    int64_t area = width * extent(job, SWI_ROW, block[SWI_ROW]);
    int64_t lines = swi_max(slab, STAGED_BYTES / 4 / area) / SWI_CACHE_LINE;
    block[SWI_CHANNEL] = swi_even_part(job->channels * job->size / SWI_CACHE_LINE, lines) *
                         SWI_CACHE_LINE / job->size;
    block[SWI_BATCH] = 1;
    for (int dim = 0; dim < 4; dim++)
        job->blocks[dim] = swi_divide_up(shape[dim], block[dim]);
    job->pitch = width * block[SWI_CHANNEL];
    job->staged_bytes = area * block[SWI_CHANNEL] * job->size;
}

/* Zeroes the staged pixels around `inside`, which starts at `corner` of an area of `sides`. */
static void clear_around(const plan *job, char *staged, const int64_t corner[2],
                         const int64_t inside[2], const int64_t sides[2]) {
    int64_t pixel = job->block[SWI_CHANNEL] * job->size;
    for (int64_t y = 0; y < sides[0]; y++) {
        char *row = staged + y * job->pitch * job->size;
        bool is_blank = y < corner[0] || y >= corner[0] + inside[0];
        int64_t before = is_blank ? sides[1] : corner[1],
                end = is_blank ? sides[1] : corner[1] + inside[1];
        if (before > 0)
            memset(row, 0, (size_t)(before * pixel));
        if (end < sides[1])
            memset(row + end * pixel, 0, (size_t)((sides[1] - end) * pixel));
    }
}

static void stage(const plan *job, const int64_t *start, const int64_t *shape, char *staged) {
    swi_images from = job->given->in;
    swi_images to = {
        staged, job->dtype, {1, shape[SWI_CHANNEL]}, {0, 1, job->pitch, job->block[SWI_CHANNEL]}};
    int64_t corner[2], inside[2], sides[2];
    swi_images_slice(&from, SWI_BATCH, start[SWI_BATCH], 1, 1);
    swi_images_slice(&from, SWI_CHANNEL, start[SWI_CHANNEL], shape[SWI_CHANNEL], 1);
    for (int i = 0, dim = SWI_ROW; i < 2; i++, dim++) {
        int64_t first = start[dim] * job->given->windows[i].stride - job->given->windows[i].before;
        sides[i] = extent(job, dim, shape[dim]);
        corner[i] = swi_min(swi_max(-first, 0), sides[i]);
        inside[i] = swi_max(swi_min(from.shape[dim] - first, sides[i]) - corner[i], 0);
        swi_images_slice(&from, dim, inside[i] ? first + corner[i] : 0, inside[i], 1);
        swi_images_slice(&to, dim, inside[i] ? corner[i] : 0, inside[i], 1);
    }
    clear_around(job, staged, corner, inside, sides);
    swi_images_copy(&to, &from);
}

static void run_unit(const void *context, int64_t unit, char *scratch) {
    const plan *job = context;
    swi_images out = job->given->out;
    int64_t start[4], slab = job->block[SWI_CHANNEL], line = SWI_CACHE_LINE / job->size;
    for (int dim = 3; dim >= 0; unit /= job->blocks[dim--]) {
        start[dim] = unit % job->blocks[dim] * job->block[dim];
        swi_images_slice(&out, dim, start[dim],
                         swi_min(job->block[dim], out.shape[dim] - start[dim]), 1);
    }
    stage(job, start, out.shape, scratch);
    bool is_direct = out.dtype == job->dtype && out.strides[SWI_CHANNEL] == 1 &&
                     out.shape[SWI_CHANNEL] % line == 0;
    swi_images sums = {scratch + job->staged_bytes, job->dtype,
                       .strides = {0, 1, out.shape[SWI_COLUMN] * slab, slab}};
    const swi_images *target = is_direct ? &out : &sums;
    for (int64_t row = 0; row < out.shape[SWI_ROW]; row++)
        job->kernels->correlate_pixels(&(swi_pixel_correlation){
            .out = target->data + row * target->strides[SWI_ROW] * job->size,
            .pixels = scratch + row * job->given->windows[0].stride * job->pitch * job->size,
            .weights = job->weights + start[SWI_CHANNEL] * job->size,
            .offsets = job->offsets,
            .channels = swi_divide_up(out.shape[SWI_CHANNEL], line) * line,
            .places = out.shape[SWI_COLUMN],
            .taps = job->taps,
            .out_stride = target->strides[SWI_COLUMN],
            .pixel_stride = job->given->windows[1].stride * slab,
            .weight_stride = job->channels});
    if (!is_direct)
        swi_images_copy(&out, &sums);
}

/* `room` is zeroed, and has space for the weights, the bias and the offsets. */
static void prepare_weights(plan *job, char *room) {
    const swi_convolution *given = job->given;
    const swi_window *windows = given->windows;
    int64_t row_bytes = job->channels * job->size;
    int64_t shape[] = {given->groups, 1, 1, windows[0].size, windows[1].size};
    int64_t strides[] = {1, 0, 0, windows[1].size * job->channels, job->channels};
    swi_copy(5, shape, (swi_operand){room, job->dtype, strides},
             (swi_operand){(char *)given->weight, given->in.dtype, given->weight_strides});
    if (given->bias)
        swi_copy(1, shape, (swi_operand){room + job->taps * row_bytes, job->dtype, strides},
                 (swi_operand){(char *)given->bias, given->in.dtype, &given->bias_stride});
    int64_t *offsets = (int64_t *)(room + (job->taps + 1) * row_bytes);
    for (int64_t k = 0; k < job->taps; k++)
        offsets[k] = k / windows[1].size * windows[0].dilation * job->pitch +
                     k % windows[1].size * windows[1].dilation * job->block[SWI_CHANNEL];
    job->weights = room;
    job->offsets = offsets;
}

bool swi_convolve_depthwise(const swi_convolution *given) {
    plan job = {given, swi_spatial_kernels_for(given->in.dtype), swi_working_dtype(given->in.dtype),
                .taps = given->windows[0].size * given->windows[1].size};
    job.size = swi_dtypes[job.dtype].size;
    int64_t line = SWI_CACHE_LINE / job.size;
    job.channels = swi_divide_up(given->groups, line) * line;
    choose_block(&job);
    size_t nbytes = (size_t)((job.taps + 1) * (job.channels * job.size + (int64_t)sizeof(int64_t)));
    char *room = swi_block_allocate(nbytes, true);
    if (!room)
        return false;
    prepare_weights(&job, room);
    const int64_t *shape = given->out.shape, *blocks = job.blocks;
    int64_t work =
        swi_multiply_saturating(shape[0] * shape[1] * shape[2] * shape[3], job.taps + PIXEL_COST);
    int64_t sums_bytes =
        job.block[SWI_CHANNEL] * job.block[SWI_ROW] * job.block[SWI_COLUMN] * job.size;
    bool is_ragged = job.channels != given->groups; /* so that some lanes are never staged */
    bool is_done = swi_run_units(&(swi_units){
        run_unit, &job, blocks[0] * blocks[1] * blocks[2] * blocks[3], swi_threads_for(work),
        job.staged_bytes + sums_bytes, is_ragged ? job.staged_bytes : 0});
    swi_block_free(room, nbytes);
    return is_done;
}
