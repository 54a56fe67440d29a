/* A convolution into pixels, which transposes the weights where loop.c would transpose the input
 * and the result.
 *
 * Vectors run across the out channels. These are cut into *panels* as wide as the kernel's tile,
 * and each panel's weights are packed with a row for each tap of each in channel. The input is read
 * one number at a time, so it is staged only to be padded or interleaved. */
#include "ops/convolution/loop.h"

#include <string.h>

#include "base/blocks.h"
#include "base/cpu.h"

enum {
    BLOCK_BYTES = 128 << 10, /* A block reads at most this, unless it has the fewest places. */
    FEWEST_PLACES = 96,
    MOST_PLACES = 768,
    LONGEST_REACH = 16, /* A longer window or stride would stage mostly waste. */
    PIXEL_COST = 12     /* Writing a number costs so many multiplications. */
};

typedef struct plan {
    const swi_convolution *given;
    const swi_spatial_kernels *kernels;
    int64_t size, depth;
    int64_t vectors, panels; /* So many span the out channels. */
    int64_t block[4];        /* A block of the result has this shape. */
    int64_t blocks[4];       /* The result has so many blocks along each dim. */
    int64_t strides[4];      /* The kernel reads the input with these strides. */
    int64_t staged_bytes;    /* It is 0 if the input is read where it lies. */
    char *weights, *bias;
    int64_t *offsets;
} plan;

/* A thread's scratch starts with where each place of a block is read and written. */
typedef struct header {
    int64_t sources[MOST_PLACES], targets[MOST_PLACES];
} header;

/* This way suits if there are fewer weights to transpose than entries of the input and the
 * result. */
bool swi_suits_pixels(const swi_convolution *given) {
    const swi_images *in = &given->in, *out = &given->out;
    double inner = (double)in->shape[SWI_CHANNEL], outer = (double)out->shape[SWI_CHANNEL];
    double weights = inner * outer, entries = (inner + outer) * (double)out->shape[SWI_BATCH];
    bool suits = given->groups == 1 && in->dtype == swi_compute_dtype(in->dtype) &&
                 out->strides[SWI_CHANNEL] == 1 &&
                 out->shape[SWI_CHANNEL] >= SWI_CACHE_LINE / swi_dtypes[in->dtype].size;
    for (int i = 0; i < 2; i++) {
        const swi_window *window = &given->windows[i];
        suits &= swi_max(swi_window_reach(window), window->stride) <= LONGEST_REACH;
        weights *= (double)window->size;
        entries *= (double)out->shape[SWI_ROW + i];
    }
    return suits && weights < entries && weights < (double)SWI_MOST_WEIGHTS;
}

static bool needs_staging(const swi_convolution *given) {
    bool needs = given->in.strides[SWI_CHANNEL] != 1;
    for (int i = 0, dim = SWI_ROW; i < 2; i++, dim++)
        needs |= given->windows[i].before != 0 ||
                 swi_extent_under(given, dim, given->out.shape[dim]) > given->in.shape[dim];
    return needs;
}

static void choose_block(plan *job, int64_t threads) {
    const swi_convolution *given = job->given;
    const int64_t *shape = given->out.shape;
    int64_t place_bytes = given->in.shape[SWI_CHANNEL] * given->windows[0].stride *
                          given->windows[1].stride * job->size;
    int64_t share =
        shape[SWI_BATCH] * shape[SWI_ROW] * shape[SWI_COLUMN] / (SWI_UNITS_PER_THREAD * threads);
    int64_t places = swi_min(swi_min(BLOCK_BYTES / place_bytes, share), MOST_PLACES);
    places = swi_max(places, FEWEST_PLACES);
    for (int dim = 3; dim >= 0; dim--) {
        job->block[dim] = dim == SWI_CHANNEL ? shape[dim] : swi_even_part(shape[dim], places);
        job->blocks[dim] = swi_divide_up(shape[dim], job->block[dim]);
        places /= dim == SWI_CHANNEL ? 1 : job->block[dim];
    }
}

static void lay_out_input(plan *job) {
    const swi_convolution *given = job->given;
    int64_t *strides = job->strides;
    if (!needs_staging(given)) {
        memcpy(strides, given->in.strides, sizeof job->strides);
        return;
    }
    strides[SWI_CHANNEL] = 1;
    strides[SWI_COLUMN] = given->in.shape[SWI_CHANNEL];
    strides[SWI_ROW] =
        strides[SWI_COLUMN] * swi_extent_under(given, SWI_COLUMN, job->block[SWI_COLUMN]);
    strides[SWI_BATCH] = strides[SWI_ROW] * swi_extent_under(given, SWI_ROW, job->block[SWI_ROW]);
    job->staged_bytes = strides[SWI_BATCH] * job->block[SWI_BATCH] * job->size;
}

/* Panels differ by one vector at most. The last is a wide one, so it has a whole vector even if the
 * channels end short. */
typedef struct panel {
    int64_t first, channels, stride;
    char *weights;
} panel;

static panel panel_at(const plan *job, int64_t index) {
    int64_t first = index * job->vectors / job->panels * job->kernels->lanes;
    int64_t end = (index + 1) * job->vectors / job->panels * job->kernels->lanes;
    return (panel){.first = first,
                   .channels = swi_min(end, job->given->out.shape[SWI_CHANNEL]) - first,
                   .stride = end - first,
                   .weights = job->weights + first * job->depth * job->size};
}

static void pack_panel(const void *context, int64_t index, char *scratch) {
    (void)scratch;
    const plan *job = context;
    const swi_convolution *given = job->given;
    panel part = panel_at(job, index);
    int64_t inner = given->in.shape[SWI_CHANNEL], columns = given->windows[1].size;
    swi_images to = {
        .data = part.weights,
        .dtype = given->in.dtype,
        .shape = {part.channels, inner, given->windows[0].size, columns},
        .strides = {1, part.stride, columns * inner * part.stride, inner * part.stride}};
    swi_images from = {.data = (char *)given->weight +
                               part.first * given->weight_strides[1] * job->size,
                       .dtype = to.dtype};
    memcpy(from.strides, given->weight_strides + 1, sizeof from.strides);
    swi_images_copy(&to, &from);
}

static void list_offsets(const plan *job) {
    const swi_window *rows = &job->given->windows[0], *columns = &job->given->windows[1];
    int64_t *next = job->offsets;
    for (int64_t y = 0; y < rows->size; y++)
        for (int64_t x = 0; x < columns->size; x++)
            for (int64_t c = 0; c < job->given->in.shape[SWI_CHANNEL]; c++)
                *next++ = y * rows->dilation * job->strides[SWI_ROW] +
                          x * columns->dilation * job->strides[SWI_COLUMN] + c;
}

static int64_t list_places(const plan *job, const swi_images *out, header *lists) {
    const swi_window *windows = job->given->windows;
    int64_t count = 0;
    for (int64_t n = 0; n < out->shape[SWI_BATCH]; n++)
        for (int64_t y = 0; y < out->shape[SWI_ROW]; y++)
            for (int64_t x = 0; x < out->shape[SWI_COLUMN]; x++, count++) {
                lists->sources[count] = n * job->strides[SWI_BATCH] +
                                        y * windows[0].stride * job->strides[SWI_ROW] +
                                        x * windows[1].stride * job->strides[SWI_COLUMN];
                lists->targets[count] = n * out->strides[SWI_BATCH] + y * out->strides[SWI_ROW] +
                                        x * out->strides[SWI_COLUMN];
            }
    return count;
}

/* Returns the input under the block `out`, which lies at `start`. */
static const char *find_input(const plan *job, const int64_t *start, const swi_images *out,
                              char *staged) {
    const swi_convolution *given = job->given;
    const int64_t *strides = job->strides;
    if (job->staged_bytes == 0) {
        int64_t row = start[SWI_ROW] * given->windows[0].stride,
                column = start[SWI_COLUMN] * given->windows[1].stride;
        int64_t offset = start[SWI_BATCH] * strides[SWI_BATCH] + row * strides[SWI_ROW] +
                         column * strides[SWI_COLUMN];
        return given->in.data + offset * job->size;
    }
    swi_images to = {.data = staged,
                     .dtype = given->in.dtype,
                     .shape = {out->shape[SWI_BATCH], given->in.shape[SWI_CHANNEL]}};
    memcpy(to.strides, strides, sizeof to.strides);
    swi_stage_pixels(given, start, out, to);
    return staged;
}

static void run_block(const void *context, int64_t unit, char *scratch) {
    const plan *job = context;
    header *lists = (header *)scratch;
    swi_images out = job->given->out;
    int64_t start[4];
    swi_images_take_block(&out, unit, job->block, job->blocks, start);
    swi_panel_correlation sums = {.pixels = find_input(job, start, &out, (char *)(lists + 1)),
                                  .targets = lists->targets,
                                  .sources = lists->sources,
                                  .offsets = job->offsets,
                                  .places = list_places(job, &out, lists),
                                  .depth = job->depth};
    for (int64_t index = 0; index < job->panels; index++) {
        panel part = panel_at(job, index);
        sums.out = out.data + part.first * job->size;
        sums.weights = part.weights;
        sums.bias = job->bias + part.first * job->size;
        sums.channels = part.channels;
        sums.weight_stride = part.stride;
        job->kernels->correlate_panel(&sums);
    }
}

bool swi_convolve_pixels(const swi_convolution *given) {
    const int64_t *shape = given->out.shape;
    plan job = {.given = given,
                .kernels = swi_spatial_kernels_for(given->in.dtype),
                .size = swi_dtypes[given->in.dtype].size,
                .depth =
                    given->in.shape[SWI_CHANNEL] * given->windows[0].size * given->windows[1].size};
    job.vectors = swi_divide_up(shape[SWI_CHANNEL], job.kernels->lanes);
    job.panels = swi_divide_up(job.vectors, job.kernels->panel_vectors);
    int64_t threads = swi_threads_for(
        swi_multiply_saturating(shape[0] * shape[1] * shape[2] * shape[3], job.depth + PIXEL_COST));
    choose_block(&job, threads);
    lay_out_input(&job);
    int64_t row_bytes = job.vectors * job.kernels->lanes * job.size;
    size_t nbytes = (size_t)((job.depth + 1) * (row_bytes + (int64_t)sizeof(int64_t)));
    job.weights = swi_block_allocate(nbytes, false);
    if (!job.weights)
        return false;
    job.bias = job.weights + job.depth * row_bytes;
    job.offsets = (int64_t *)(job.bias + row_bytes);
    swi_copy_bias(given, job.bias);
    list_offsets(&job);
    bool is_done =
        swi_run_units(&(swi_units){
            .run = pack_panel, .context = &job, .count = job.panels, .threads = threads}) &&
        swi_run_units(&(swi_units){.run = run_block,
                                   .context = &job,
                                   .count = job.blocks[0] * job.blocks[2] * job.blocks[3],
                                   .threads = threads,
                                   .scratch_bytes = (int64_t)sizeof(header) + job.staged_bytes});
    swi_block_free(job.weights, nbytes);
    return is_done;
}
