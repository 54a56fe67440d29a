/* A convolution with one filter for each channel.
 *
 * There is no sum over channels to fill a tile with, so vectors run across the channels. The copy
 * engine stages each block, a slab of channels over a few rows and columns, as padded pixels.
 * Wide rows of pixels that the kernel can take are read where they lie instead, and a window that
 * hangs over their edge is cut short. */
#include "ops/convolution/loop.h"

#include <string.h>

#include "base/blocks.h"
#include "base/cpu.h"

enum {
    STAGED_BYTES = 96 << 10,
    FEWEST_CHANNELS = 8,
    FEWEST_COLUMNS = 64,
    LONGEST_REACH = 128,    /* A longer window or stride would stage mostly waste. */
    INTERLEAVED_SLAB = 256, /* At least so many bytes of a pixel are read at once. */
    PIXEL_COST = 32         /* Staging a number and copying one out cost so many multiplications. */
};

typedef struct plan {
    const swi_convolution *given;
    const swi_spatial_kernels *kernels;
    sw_dtype dtype;
    int64_t size, taps;
    int64_t channels;  /* They are rounded up to whole cache lines. */
    int64_t block[4];  /* A block of the result has this shape. */
    int64_t blocks[4]; /* The result has so many blocks along each dim. */
    int64_t pitch;     /* This is the stride of a staged row. */
    int64_t staged_bytes;
    bool is_in_place;
    const char *weights; /* Each tap, and then the bias, has a number for each channel. */
} plan;

bool swi_suits_depthwise(const swi_convolution *given) {
    bool suits = given->groups >= FEWEST_CHANNELS &&
                 given->in.shape[SWI_CHANNEL] == given->groups &&
                 given->out.shape[SWI_CHANNEL] == given->groups;
    for (int i = 0; i < 2; i++)
        suits &= swi_max(swi_window_reach(&given->windows[i]), given->windows[i].stride) <=
                 LONGEST_REACH;
    return suits;
}

/* Finds the places along an axis whose windows lie wholly in the input: from span[0] to span[1]. */
static void find_interior(const swi_convolution *given, int dim, int64_t span[2]) {
    const swi_window *window = &given->windows[dim - SWI_ROW];
    int64_t room = given->in.shape[dim] + window->before - swi_window_reach(window);
    span[1] = room < 0 ? 0 : swi_min(room / window->stride + 1, given->out.shape[dim]);
    span[0] = swi_min(swi_divide_up(swi_max(window->before, 0), window->stride), span[1]);
}

/* Places at the edges are summed singly, so they must be few. */
static bool can_read_in_place(const plan *job) {
    const swi_convolution *given = job->given;
    int64_t span[2];
    find_interior(given, SWI_COLUMN, span);
    return given->in.dtype == job->dtype && given->in.strides[SWI_CHANNEL] == 1 &&
           given->out.strides[SWI_CHANNEL] == 1 && given->groups * job->size >= SWI_CACHE_LINE &&
           3 * (span[1] - span[0]) >= 2 * given->out.shape[SWI_COLUMN];
}

static void choose_band(plan *job) {
    const int64_t *shape = job->given->out.shape;
    int64_t row_bytes = shape[SWI_COLUMN] * shape[SWI_CHANNEL] * job->size;
    memcpy(job->block, shape, sizeof job->block);
    job->block[SWI_BATCH] = 1;
    job->block[SWI_ROW] = swi_even_part(shape[SWI_ROW], swi_divide_up(2 * STAGED_BYTES, row_bytes));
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
        swi_divide_up(swi_extent_under(given, SWI_ROW, 1), given->windows[0].stride) * 2 - 1,
        shape[SWI_ROW]);
    int64_t columns =
        pixels / swi_extent_under(given, SWI_ROW, fewest_rows) / given->windows[1].stride;
    block[SWI_COLUMN] = swi_even_part(shape[SWI_COLUMN], swi_max(columns, FEWEST_COLUMNS));
    int64_t width = swi_extent_under(given, SWI_COLUMN, block[SWI_COLUMN]);
    block[SWI_ROW] = swi_even_part(shape[SWI_ROW],
                                   swi_max(pixels / width / given->windows[0].stride, fewest_rows));
    int64_t area = width * swi_extent_under(given, SWI_ROW, block[SWI_ROW]);
    int64_t lines = swi_max(slab, STAGED_BYTES / 4 / area) / SWI_CACHE_LINE;
    block[SWI_CHANNEL] = swi_even_part(job->channels * job->size / SWI_CACHE_LINE, lines) *
                         SWI_CACHE_LINE / job->size;
    block[SWI_BATCH] = 1;
    job->pitch = width * block[SWI_CHANNEL];
    job->staged_bytes = area * block[SWI_CHANNEL] * job->size;
}

/* Describes a row of whole windows over `in`. The caller sets where it is read and written. */
static swi_pixel_correlation row_over(const plan *job, const swi_images *in,
                                      const swi_images *out) {
    const swi_window *windows = job->given->windows;
    swi_pixel_correlation row = {
        .weights = job->weights,
        .bias = job->weights + job->taps * job->channels * job->size,
        .channels = out->shape[SWI_CHANNEL],
        .places = out->shape[SWI_COLUMN],
        .out_stride = out->strides[SWI_COLUMN],
        .pixel_stride = windows[1].stride * in->strides[SWI_COLUMN],
        .taps = {windows[0].size, windows[1].size},
        .steps = {windows[0].dilation * in->strides[SWI_ROW],
                  windows[1].dilation * in->strides[SWI_COLUMN]},
        .weight_strides = {windows[1].size * job->channels, job->channels}};
    return row;
}

/* Moves `part` to a place along an axis, and drops the taps that find no input there. */
static void move_to(const plan *job, swi_pixel_correlation *part, int dim, int64_t place) {
    const swi_images *in = &job->given->in;
    const swi_window *window = &job->given->windows[dim - SWI_ROW];
    int64_t first = place * window->stride - window->before;
    int64_t begin = first < 0 ? swi_divide_up(-first, window->dilation) : 0;
    int64_t end = first + swi_window_reach(window) <= in->shape[dim]
                      ? window->size
                      : swi_divide_up(swi_max(in->shape[dim] - first, 0), window->dilation);
    part->out = (char *)part->out + place * job->given->out.strides[dim] * job->size;
    part->taps[dim - SWI_ROW] = swi_max(end - begin, 0);
    if (end <= begin)
        return;
    part->pixels = (const char *)part->pixels +
                   (first + begin * window->dilation) * in->strides[dim] * job->size;
    part->weights =
        (const char *)part->weights + begin * part->weight_strides[dim - SWI_ROW] * job->size;
}

static void run_band(const void *context, int64_t unit, char *scratch) {
    (void)scratch;
    const plan *job = context;
    const swi_images *in = &job->given->in, *out = &job->given->out;
    int64_t image = unit / job->blocks[SWI_ROW], span[2];
    int64_t top = unit % job->blocks[SWI_ROW] * job->block[SWI_ROW];
    find_interior(job->given, SWI_COLUMN, span);
    for (int64_t y = top; y < swi_min(top + job->block[SWI_ROW], out->shape[SWI_ROW]); y++) {
        swi_pixel_correlation row = row_over(job, in, out);
        row.out = out->data + image * out->strides[SWI_BATCH] * job->size;
        row.pixels = in->data + image * in->strides[SWI_BATCH] * job->size;
        move_to(job, &row, SWI_ROW, y);
        for (int64_t x = 0; x < out->shape[SWI_COLUMN];) {
            swi_pixel_correlation part = row;
            part.places = x == span[0] ? span[1] - x : 1;
            move_to(job, &part, SWI_COLUMN, x);
            job->kernels->correlate_pixels(&part);
            x += part.places;
        }
    }
}

static void run_block(const void *context, int64_t unit, char *scratch) {
    const plan *job = context;
    swi_images out = job->given->out;
    int64_t start[4], slab = job->block[SWI_CHANNEL], line = SWI_CACHE_LINE / job->size;
    swi_images_take_block(&out, unit, job->block, job->blocks, start);
    swi_images in = {.data = scratch,
                     .dtype = job->dtype,
                     .shape = {1, out.shape[SWI_CHANNEL]},
                     .strides = {0, 1, job->pitch, slab}};
    swi_stage_pixels(job->given, start, &out, in);
    bool is_direct =
        out.dtype == job->dtype && out.strides[SWI_CHANNEL] == 1 && out.shape[SWI_CHANNEL] >= line;
    swi_images sums = {.data = scratch + job->staged_bytes,
                       .dtype = job->dtype,
                       .shape = {1, swi_divide_up(out.shape[SWI_CHANNEL], line) * line,
                                 out.shape[SWI_ROW], out.shape[SWI_COLUMN]},
                       .strides = {0, 1, out.shape[SWI_COLUMN] * slab, slab}};
    const swi_images *target = is_direct ? &out : &sums;
    swi_pixel_correlation row = row_over(job, &in, target);
    row.weights = (const char *)row.weights + start[SWI_CHANNEL] * job->size;
    row.bias = (const char *)row.bias + start[SWI_CHANNEL] * job->size;
    for (int64_t y = 0; y < out.shape[SWI_ROW]; y++) {
        row.out = target->data + y * target->strides[SWI_ROW] * job->size;
        row.pixels = scratch + y * job->given->windows[0].stride * job->pitch * job->size;
        job->kernels->correlate_pixels(&row);
    }
    if (!is_direct)
        swi_images_copy(&out, &sums);
}

/* `room` is zeroed, and has space for the weights and the bias. */
static void prepare_weights(plan *job, char *room) {
    const swi_convolution *given = job->given;
    const swi_window *windows = given->windows;
    int64_t row_bytes = job->channels * job->size;
    int64_t shape[] = {given->groups, 1, 1, windows[0].size, windows[1].size};
    int64_t strides[] = {1, 0, 0, windows[1].size * job->channels, job->channels};
    swi_copy(5, shape, (swi_operand){room, job->dtype, strides},
             (swi_operand){(char *)given->weight, given->in.dtype, given->weight_strides});
    swi_copy_bias(given, room + job->taps * row_bytes);
    job->weights = room;
}

bool swi_convolve_depthwise(const swi_convolution *given) {
    plan job = {.given = given,
                .kernels = swi_spatial_kernels_for(given->in.dtype),
                .dtype = swi_compute_dtype(given->in.dtype),
                .taps = given->windows[0].size * given->windows[1].size};
    job.size = swi_dtypes[job.dtype].size;
    int64_t line = SWI_CACHE_LINE / job.size;
    job.channels = swi_divide_up(given->groups, line) * line;
    job.is_in_place = can_read_in_place(&job);
    (job.is_in_place ? choose_band : choose_block)(&job);
    for (int dim = 0; dim < 4; dim++)
        job.blocks[dim] = swi_divide_up(given->out.shape[dim], job.block[dim]);
    size_t nbytes = (size_t)((job.taps + 1) * job.channels * job.size);
    char *room = swi_block_allocate(nbytes, true);
    if (!room)
        return false;
    prepare_weights(&job, room);
    const int64_t *shape = given->out.shape, *blocks = job.blocks;
    int64_t work =
        swi_multiply_saturating(shape[0] * shape[1] * shape[2] * shape[3], job.taps + PIXEL_COST);
    int64_t sums_bytes = job.is_in_place ? 0
                                         : job.block[SWI_CHANNEL] * job.block[SWI_ROW] *
                                               job.block[SWI_COLUMN] * job.size;
    bool is_ragged = job.channels != given->groups; /* Then some lanes are never staged. */
    bool is_done =
        swi_run_units(&(swi_units){.run = job.is_in_place ? run_band : run_block,
                                   .context = &job,
                                   .count = blocks[0] * blocks[1] * blocks[2] * blocks[3],
                                   .threads = swi_threads_for(work),
                                   .scratch_bytes = job.staged_bytes + sums_bytes,
                                   .zeroed_bytes = is_ragged ? job.staged_bytes : 0});
    swi_block_free(room, nbytes);
    return is_done;
}
