/* A convolution as sums of shifted planes.
 *
 * The result is cut into blocks of a few images, rows, columns and groups. For each, the copy
 * engine stages the input that it needs, padded with zeros, in planes ordered by row, image and
 * column. Whatever the input's layout and dtype, every tap of every input channel is then one run
 * of adjacent numbers at a fixed offset, and the kernel adds those runs up, each times its weight.
 *
 * Along one axis, tap t of place i reads entry i * stride + t * dilation. Let g be the greatest
 * common divisor of the stride and the dilation. Taps that are `period` = stride / g apart read the
 * same entries, but `hop` = dilation / g places later. So one *phase* of every stride-th entry is
 * staged for each of the first `period` taps, with a halo at its end, and the others share them.
 *
 * The halo of the columns becomes places that are computed and thrown away. Where that costs more
 * than copying, each tap gets a phase of its own, which needs no halo. */
#include "ops/convolution/loop.h"

#include <string.h>

#include "base/blocks.h"
#include "base/cpu.h"

enum {
    STAGED_BYTES = 192 << 10, /* A block stages at most this, unless it has the fewest places. */
    SMALL_BYTES = 24 << 10,   /* A block that stages less takes on more groups. */
    FEWEST_PLACES = 256,
    MOST_PLACES = 4096,
    INTERLEAVED_CHANNELS = 32, /* A block takes at least so many channels of a pixel. */
    SHARE_UNIT = 16,           /* Threads share out channels in multiples of this. */
    CHUNK_CHANNELS = 48,       /* So many are summed and then copied out. Every tile divides it. */
    COPY_COST = 12,            /* Staging a number costs so many multiplications, */
    ROW_COST = 128             /* and starting to stage a row so many. */
};

typedef struct axis {
    swi_window window;
    int64_t period, hop, phases;
    int64_t block, extent; /* A block has `block` places, and each phase `extent` entries. */
} axis;

typedef struct plan {
    const swi_convolution *given;
    const swi_spatial_kernels *kernels;
    sw_dtype dtype;                           /* The sums have this dtype. */
    int64_t size;                             /* A number of that dtype has so many bytes. */
    int64_t in_channels, out_channels, depth; /* Each group has these. */
    axis rows, columns;
    int64_t images, groups; /* Each block has so many. */
    int64_t blocks[4];      /* The result has so many blocks along each dim. */
    int64_t shares;         /* A block's out channels are cut into so many shares. */
    int64_t pitch, plane;   /* These are the strides of a staged row and of a staged phase. */
    int64_t staged_bytes, sums_plane;
    bool writes_directly;
    const char *weights, *bias;
    const int64_t *offsets;
} plan;

/* A thread's scratch starts with the bounds of the padding that the rest of it holds. */
typedef struct header {
    _Alignas(SWI_CACHE_LINE) int64_t bounds[4];
    bool is_cleared;
} header;

/* ---- Planning ---- */

static int64_t halo_of(const axis *along) {
    return (along->window.size - 1) / along->period * along->hop;
}

static void set_period(axis *along, int64_t period) {
    along->period = period;
    along->phases = swi_min(period, along->window.size);
}

static axis shared_axis(swi_window window) {
    int64_t divisor = swi_common_divisor(window.stride, window.dilation);
    axis along = {.window = window, .hop = window.dilation / divisor};
    set_period(&along, window.stride / divisor);
    return along;
}

/* A halo may not outgrow the phases that it saves. */
static void set_block(axis *along, int64_t places) {
    if (halo_of(along) / places >= swi_divide_up(along->window.size, along->phases))
        set_period(along, along->window.size);
    along->block = places;
    along->extent = places + halo_of(along);
}

static bool is_halo_wasteful(const plan *job) {
    const axis *columns = &job->columns;
    double taps = (double)columns->window.size;
    double wasted =
        (double)halo_of(columns) * taps * (double)job->rows.window.size * (double)job->out_channels;
    double row = (double)job->given->out.shape[SWI_COLUMN] * COPY_COST + ROW_COST;
    return wasted > (taps - (double)columns->phases) * (double)job->rows.phases * row;
}

static void choose_block(plan *job, int64_t threads) {
    const swi_convolution *given = job->given;
    const int64_t *shape = given->out.shape;
    bool is_interleaved =
        given->in.strides[SWI_CHANNEL] == 1 || given->out.strides[SWI_CHANNEL] == 1;
    int64_t groups = is_interleaved ? swi_divide_up(INTERLEAVED_CHANNELS, job->in_channels) : 1;
    int64_t place_bytes = job->in_channels * job->rows.phases * job->columns.phases * job->size;
    int64_t places =
        swi_min(STAGED_BYTES / place_bytes / swi_min(groups, given->groups), MOST_PLACES);
    int64_t all = shape[SWI_BATCH] * shape[SWI_ROW] * shape[SWI_COLUMN];
    if (given->groups == 1)
        places = swi_min(places, swi_divide_up(all, threads));
    places = swi_max(places, FEWEST_PLACES);
    set_block(&job->columns, swi_even_part(shape[SWI_COLUMN], places));
    set_block(&job->rows, swi_even_part(shape[SWI_ROW], places / job->columns.block));
    places /= job->columns.block * job->rows.block;
    job->images = job->rows.block < shape[SWI_ROW] || place_bytes < SWI_CACHE_LINE
                      ? 1
                      : swi_even_part(shape[SWI_BATCH], places);
    int64_t group_bytes = place_bytes * job->images * job->rows.block * job->columns.block;
    job->groups = swi_min(swi_max(groups, SMALL_BYTES / group_bytes), given->groups);
}

/* Rounds a count up to an odd number of cache lines, so that planes do not compete for cache
 * sets. */
static int64_t spaced(const plan *job, int64_t count) {
    int64_t line = SWI_CACHE_LINE / job->size;
    return (swi_divide_up(count, line) | 1) * line;
}

static void lay_out_scratch(plan *job) {
    const swi_images *out = &job->given->out;
    job->pitch = job->images * job->columns.extent;
    job->plane = spaced(job, job->rows.extent * job->pitch);
    job->sums_plane = spaced(job, job->rows.block * job->pitch);
    int64_t planes = job->groups * job->in_channels * job->rows.phases * job->columns.phases;
    job->staged_bytes =
        swi_min(swi_multiply_saturating(planes, job->plane * job->size), INT64_MAX / 2) +
        SWI_CORRELATION_SLACK;
    job->writes_directly = out->dtype == job->dtype && out->strides[SWI_COLUMN] == 1 &&
                           job->images == 1 &&
                           (job->rows.block == 1 || (job->pitch == out->shape[SWI_COLUMN] &&
                                                     job->columns.block == job->pitch &&
                                                     out->strides[SWI_ROW] == job->pitch));
}

/* Threads share the out channels of blocks that are too few to keep them equally busy. */
static int64_t count_units(plan *job, int64_t threads) {
    const int64_t *shape = job->given->out.shape;
    job->blocks[SWI_BATCH] = swi_divide_up(shape[SWI_BATCH], job->images);
    job->blocks[SWI_CHANNEL] = swi_divide_up(job->given->groups, job->groups);
    job->blocks[SWI_ROW] = swi_divide_up(shape[SWI_ROW], job->rows.block);
    job->blocks[SWI_COLUMN] = swi_divide_up(shape[SWI_COLUMN], job->columns.block);
    int64_t blocks = job->blocks[0] * job->blocks[1] * job->blocks[2] * job->blocks[3];
    job->shares = blocks >= SWI_UNITS_PER_THREAD * threads
                      ? 1
                      : threads / swi_common_divisor(blocks, threads);
    job->shares = swi_min(job->shares, swi_divide_up(job->out_channels, SHARE_UNIT));
    return blocks * job->shares;
}

/* ---- One block ---- */

/* Returns the first place of a phase whose entry exists, and sets `*count` to how many do. `first`
 * is the entry of place 0. */
static int64_t clip(const axis *along, int64_t first, int64_t places, int64_t size,
                    int64_t *count) {
    int64_t stride = along->window.stride, begin = first < 0 ? swi_divide_up(-first, stride) : 0;
    int64_t end = first < size ? swi_divide_up(size - first, stride) : 0;
    *count = swi_min(end, places + halo_of(along)) - begin;
    return begin;
}

/* Narrows `from` to the entries of a phase along `dim`, and `to` to their places. */
static bool take_phase(const axis *along, int dim, int64_t phase, const int64_t *start,
                       const int64_t *shape, swi_images *to, swi_images *from) {
    const swi_window *window = &along->window;
    int64_t first = start[dim] * window->stride + phase * window->dilation - window->before, count;
    int64_t begin = clip(along, first, shape[dim], from->shape[dim], &count);
    if (count <= 0)
        return false;
    swi_images_slice(from, dim, first + begin * window->stride, count, window->stride);
    swi_images_slice(to, dim, begin, count, 1);
    return true;
}

/* Stages the input of a block. `start` and `shape` count groups where they would count channels. */
static void stage(const plan *job, const int64_t *start, const int64_t *shape, char *staged) {
    int64_t phases = job->rows.phases * job->columns.phases;
    int64_t channels = shape[SWI_CHANNEL] * job->in_channels;
    swi_images in = job->given->in;
    swi_images_slice(&in, SWI_BATCH, start[SWI_BATCH], shape[SWI_BATCH], 1);
    swi_images_slice(&in, SWI_CHANNEL, start[SWI_CHANNEL] * job->in_channels, channels, 1);
    for (int64_t phase = 0; phase < phases; phase++) {
        swi_images from = in,
                   to = {.data = staged + phase * job->plane * job->size,
                         .dtype = job->dtype,
                         .shape = {shape[SWI_BATCH], channels},
                         .strides = {job->columns.extent, phases * job->plane, job->pitch, 1}};
        if (take_phase(&job->rows, SWI_ROW, phase / job->columns.phases, start, shape, &to,
                       &from) &&
            take_phase(&job->columns, SWI_COLUMN, phase % job->columns.phases, start, shape, &to,
                       &from))
            swi_images_copy(&to, &from);
    }
}

/* Says where a block's padding lies along an axis: how much of it comes first, and where the input
 * ends, if the block gets that far. */
static void find_padding(const axis *along, int64_t start, int64_t size, int64_t bounds[2]) {
    const swi_window *window = &along->window;
    int64_t first = start * window->stride - window->before;
    bounds[0] = swi_max(-first, 0);
    bool overhangs = (size - first - swi_window_reach(window)) / window->stride < along->block;
    bounds[1] = overhangs ? size - first : INT64_MAX;
}

/* Staging writes no padding, so the zeros last until a block has its padding elsewhere. */
static void clear_padding(const plan *job, const int64_t *start, header *previous) {
    const int64_t *sizes = job->given->in.shape;
    int64_t bounds[4];
    find_padding(&job->rows, start[SWI_ROW], sizes[SWI_ROW], bounds);
    find_padding(&job->columns, start[SWI_COLUMN], sizes[SWI_COLUMN], bounds + 2);
    bool is_padded = job->rows.window.before || job->rows.window.after ||
                     job->columns.window.before || job->columns.window.after;
    if (!previous->is_cleared ||
        (is_padded && memcmp(bounds, previous->bounds, sizeof bounds) != 0))
        memset(previous + 1, 0, (size_t)job->staged_bytes);
    memcpy(previous->bounds, bounds, sizeof bounds);
    previous->is_cleared = true;
}

/* Makes the channels of `out`, which start at `first` of the whole result and may span groups.
 * `staged` starts at `first_group`. */
static void sum_chunk(const plan *job, const swi_images *out, int64_t first, int64_t first_group,
                      char *staged) {
    int64_t size = job->size, count = out->shape[SWI_CHANNEL];
    int64_t group_bytes =
        job->in_channels * job->rows.phases * job->columns.phases * job->plane * size;
    swi_images sums = {.data = staged + job->staged_bytes,
                       .dtype = job->dtype,
                       .strides = {job->columns.extent, job->sums_plane, job->pitch, 1}};
    const swi_images *target = job->writes_directly ? out : &sums;
    swi_correlation part = {.offsets = job->offsets,
                            .places = (out->shape[SWI_ROW] - 1) * job->pitch +
                                      (out->shape[SWI_BATCH] - 1) * job->columns.extent +
                                      out->shape[SWI_COLUMN],
                            .depth = job->depth,
                            .out_stride = target->strides[SWI_CHANNEL]};
    int64_t group = first / job->out_channels;
    for (int64_t done = 0; done < count; done += part.channels, group++) {
        part.channels = swi_min(count - done, (group + 1) * job->out_channels - first - done);
        part.out = target->data + done * part.out_stride * size;
        part.weights = job->weights + (first + done) * job->depth * size;
        part.bias = job->bias + (first + done) * size;
        part.planes = staged + (group - first_group) * group_bytes;
        job->kernels->correlate(&part);
    }
    if (!job->writes_directly)
        swi_images_copy(out, &sums);
}

static void run_unit(const void *context, int64_t unit, char *scratch) {
    const plan *job = context;
    swi_images out = job->given->out;
    int64_t block[] = {job->images, job->groups, job->rows.block, job->columns.block};
    int64_t start[4], shape[4], share = unit % job->shares, rest = unit / job->shares;
    for (int dim = 3; dim >= 0; rest /= job->blocks[dim--]) {
        start[dim] = rest % job->blocks[dim] * block[dim];
        int64_t size = dim == SWI_CHANNEL ? job->given->groups : out.shape[dim];
        shape[dim] = swi_min(block[dim], size - start[dim]);
        if (dim != SWI_CHANNEL)
            swi_images_slice(&out, dim, start[dim], shape[dim], 1);
    }
    char *staged = scratch + sizeof(header);
    clear_padding(job, start, (header *)scratch);
    stage(job, start, shape, staged);
    int64_t channels = shape[SWI_CHANNEL] * job->out_channels;
    int64_t part = swi_divide_up(channels, job->shares * SHARE_UNIT) * SHARE_UNIT;
    for (int64_t c = share * part, end = swi_min(c + part, channels); c < end;
         c += CHUNK_CHANNELS) {
        swi_images chunk = out;
        int64_t first = start[SWI_CHANNEL] * job->out_channels + c;
        swi_images_slice(&chunk, SWI_CHANNEL, first, swi_min(CHUNK_CHANNELS, end - c), 1);
        sum_chunk(job, &chunk, first, start[SWI_CHANNEL], staged);
    }
}

/* ---- Staging pixels, for the special ways ---- */

/* Zeroes the pixels around `inside`, which starts at `corner`. */
static void clear_around(const swi_images *to, const int64_t corner[2], const int64_t inside[2]) {
    int64_t size = swi_dtypes[to->dtype].size, pixel = to->strides[SWI_COLUMN] * size;
    int64_t width = to->shape[SWI_COLUMN];
    for (int64_t n = 0; n < to->shape[SWI_BATCH]; n++)
        for (int64_t y = 0; y < to->shape[SWI_ROW]; y++) {
            char *row = to->data + (n * to->strides[SWI_BATCH] + y * to->strides[SWI_ROW]) * size;
            bool is_blank = y < corner[0] || y >= corner[0] + inside[0];
            int64_t before = is_blank ? width : corner[1];
            int64_t end = is_blank ? width : corner[1] + inside[1];
            if (before > 0)
                memset(row, 0, (size_t)(before * pixel));
            if (end < width)
                memset(row + end * pixel, 0, (size_t)((width - end) * pixel));
        }
}

void swi_stage_pixels(const swi_convolution *given, const int64_t *start, const swi_images *out,
                      swi_images to) {
    swi_images from = given->in;
    int64_t first[2], corner[2], inside[2];
    swi_images_slice(&from, SWI_BATCH, start[SWI_BATCH], to.shape[SWI_BATCH], 1);
    swi_images_slice(&from, SWI_CHANNEL, start[SWI_CHANNEL], to.shape[SWI_CHANNEL], 1);
    for (int i = 0, dim = SWI_ROW; i < 2; i++, dim++) {
        first[i] = start[dim] * given->windows[i].stride - given->windows[i].before;
        to.shape[dim] = swi_extent_under(given, dim, out->shape[dim]);
        corner[i] = swi_min(swi_max(-first[i], 0), to.shape[dim]);
        inside[i] = swi_max(swi_min(from.shape[dim] - first[i], to.shape[dim]) - corner[i], 0);
    }
    clear_around(&to, corner, inside);
    if (inside[0] == 0 || inside[1] == 0)
        return;
    for (int i = 0, dim = SWI_ROW; i < 2; i++, dim++) {
        swi_images_slice(&from, dim, first[i] + corner[i], inside[i], 1);
        swi_images_slice(&to, dim, corner[i], inside[i], 1);
    }
    swi_images_copy(&to, &from);
}

/* ---- The weights ---- */

void swi_copy_bias(const swi_convolution *given, char *to) {
    sw_dtype dtype = swi_compute_dtype(given->in.dtype);
    int64_t channels = given->out.shape[SWI_CHANNEL], unit = 1;
    if (given->bias)
        swi_copy(1, &channels, (swi_operand){to, dtype, &unit},
                 (swi_operand){(char *)given->bias, given->in.dtype, &given->bias_stride});
    else
        memset(to, 0, (size_t)(channels * swi_dtypes[dtype].size));
}

static void weight_shape(const plan *job, int64_t shape[5]) {
    shape[0] = job->given->groups;
    shape[1] = job->out_channels;
    shape[2] = job->in_channels;
    shape[3] = job->rows.window.size;
    shape[4] = job->columns.window.size;
}

/* Finds the strides of contiguous weights whose in channels come first, or last. */
static void weight_strides(const plan *job, bool is_channels_last, int64_t strides[5]) {
    strides[4] = is_channels_last ? job->in_channels : 1;
    strides[3] = strides[4] * job->columns.window.size;
    strides[2] = is_channels_last ? 1 : strides[3] * job->rows.window.size;
    strides[1] = job->depth;
    strides[0] = job->depth * job->out_channels;
}

/* Finds the strides of the weights, and whether the kernel can read them where they lie. */
static bool choose_weight_strides(const plan *job, int64_t strides[5]) {
    int64_t shape[5];
    weight_shape(job, shape);
    for (int attempt = 0; attempt < 2; attempt++) {
        weight_strides(job, attempt == 0, strides);
        bool matches = job->given->in.dtype == job->dtype;
        for (int d = 0; d < 5; d++)
            matches &= shape[d] == 1 || strides[d] == job->given->weight_strides[d];
        if (matches)
            return true;
    }
    return false;
}

static void list_offsets(const plan *job, const int64_t strides[5], int64_t *offsets) {
    const axis *rows = &job->rows, *columns = &job->columns;
    int64_t channel_stride = rows->phases * columns->phases * job->plane;
    for (int64_t y = 0; y < rows->window.size; y++)
        for (int64_t x = 0; x < columns->window.size; x++) {
            int64_t phase = y % rows->period * columns->phases + x % columns->period;
            int64_t offset = phase * job->plane + y / rows->period * rows->hop * job->pitch +
                             x / columns->period * columns->hop;
            for (int64_t c = 0; c < job->in_channels; c++)
                offsets[c * strides[2] + y * strides[3] + x * strides[4]] =
                    offset + c * channel_stride;
        }
}

/* Runs the units with what they share: the offsets, the bias, and a copy of the weights if need be.
 */
static bool run_with_weights(plan *job, const swi_units *units) {
    const swi_convolution *given = job->given;
    int64_t shape[5], strides[5], channels = given->out.shape[SWI_CHANNEL];
    bool is_in_place = choose_weight_strides(job, strides);
    int64_t numbers = channels + (is_in_place ? 0 : channels * job->depth);
    size_t nbytes = (size_t)(job->depth * (int64_t)sizeof(int64_t) + numbers * job->size);
    int64_t *offsets = swi_block_allocate(nbytes, false);
    if (!offsets)
        return false;
    char *bias = (char *)(offsets + job->depth), *weights = bias + channels * job->size;
    list_offsets(job, strides, offsets);
    swi_copy_bias(given, bias);
    weight_shape(job, shape);
    if (!is_in_place)
        swi_copy(5, shape, (swi_operand){weights, job->dtype, strides},
                 (swi_operand){(char *)given->weight, given->in.dtype, given->weight_strides});
    job->offsets = offsets;
    job->bias = bias;
    job->weights = is_in_place ? given->weight : weights;
    bool is_done = swi_run_units(units);
    swi_block_free(offsets, nbytes);
    return is_done;
}

bool swi_convolve(const swi_convolution *given) {
    if (swi_suits_depthwise_planes(given))
        return swi_convolve_depthwise_planes(given);
    if (swi_suits_depthwise(given))
        return swi_convolve_depthwise(given);
    if (swi_suits_pixels(given))
        return swi_convolve_pixels(given);
    const int64_t *shape = given->out.shape;
    plan job = {.given = given,
                .kernels = swi_spatial_kernels_for(given->in.dtype),
                .dtype = swi_compute_dtype(given->in.dtype),
                .in_channels = given->in.shape[SWI_CHANNEL] / given->groups,
                .out_channels = shape[SWI_CHANNEL] / given->groups,
                .rows = shared_axis(given->windows[0]),
                .columns = shared_axis(given->windows[1])};
    job.size = swi_dtypes[job.dtype].size;
    job.depth = job.in_channels * given->windows[0].size * given->windows[1].size;
    if (job.depth * shape[SWI_CHANNEL] > SWI_MOST_WEIGHTS)
        return false;
    int64_t threads = swi_threads_for(
        swi_multiply_saturating(shape[0] * shape[1] * shape[2] * shape[3], job.depth + COPY_COST));
    if (is_halo_wasteful(&job))
        set_period(&job.columns, job.columns.window.size);
    choose_block(&job, threads);
    lay_out_scratch(&job);
    int64_t chunk_channels = swi_min(CHUNK_CHANNELS, job.groups * job.out_channels);
    int64_t sums_bytes = job.writes_directly ? 0 : chunk_channels * job.sums_plane * job.size;
    swi_units units = {.run = run_unit,
                       .context = &job,
                       .count = count_units(&job, threads),
                       .threads = threads,
                       .scratch_bytes = (int64_t)sizeof(header) + job.staged_bytes + sums_bytes,
                       .zeroed_bytes = sizeof(header)};
    return run_with_weights(&job, &units);
}
