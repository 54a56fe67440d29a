/* A block is a band of rows of some channels of one image. It takes one pass for the rows and one
 * for the columns, through scratch that stays in the cache. The copy engine stages a block whose
 * strides or dtype the kernel cannot take.
 *
 * The pass along the columns is in vectors only if channels are interleaved, so planes are staged
 * that way when there are enough of them. */
#include "ops/resample/loop.h"

#include "base/interrupt.h"
#include "loop/scratch.h"

enum {
    BLOCK_BYTES = 96 << 10,
    SLAB = 16, /* So many planes are interleaved at once. */
    WIDEST_SLAB = 1024,
    LONG_PASS =
        1 << 25, /* A pass that blends more numbers is cut up, so that it can be abandoned. */
    TAP_COST = 8 /* A tap costs so many of a convolution's multiplications. */
};

typedef struct plan {
    const swi_images *out, *in;
    const swi_resampler *axes;
    const swi_spatial_kernels *kernels;
    const swi_taps *taps[2];
    sw_dtype dtype; /* The arithmetic is done in this dtype. */
    bool is_interleaved, stages_in, stages_out;
    int64_t channels, rows; /* A block of the result has so many. */
    int64_t stacks, bands;  /* So many blocks span an image's channels, and its rows. */
    int64_t in_bytes, middle_bytes;
} plan;

/* Lists the taps of every entry, followed by their weights. It returns NULL if memory runs out. */
static swi_taps *list_taps(const swi_resampler *along, swi_scratch *scratch) {
    int64_t each = swi_multiply_saturating(along->most_weights, sizeof(double));
    swi_taps *taps = (swi_taps *)swi_scratch_take(scratch, along->out_size,
                                                  swi_add_saturating(each, sizeof *taps), SW_UINT8);
    if (!taps)
        return NULL;
    double *weights = (double *)(taps + along->out_size);
    SWI_EACH_STRETCH (first, stop, along->out_size)
        for (int64_t i = first; i < stop; i++)
            taps[i] = along->find(along, i, weights + i * along->most_weights);
    return taps;
}

static int64_t dilation_of(const swi_resampler *along) {
    return swi_max(along->window.dilation, 1);
}

/* Returns how many rows of the input, from `*origin`, lie under the band that starts at `row`. */
static int64_t rows_under(const plan *job, int64_t row, int64_t *origin) {
    int64_t height = job->in->shape[SWI_ROW], end = 0;
    *origin = 0;
    if (job->rows == job->out->shape[SWI_ROW])
        return height;
    *origin = height - 1;
    for (int64_t r = row; r < swi_min(row + job->rows, job->out->shape[SWI_ROW]); r++) {
        const swi_taps *taps = &job->taps[0][r];
        *origin = swi_min(*origin, taps->first);
        end = swi_max(end, taps->first + (taps->count - 1) * dilation_of(&job->axes[0]) + 1);
    }
    return swi_max(end - *origin, 1);
}

/* Returns how many numbers make one entry of a line. */
static int64_t width_of(const plan *job, const swi_images *block) {
    return job->is_interleaved ? block->shape[SWI_CHANNEL] : 1;
}

/* Returns images like `model` at `data`, in the order and the dtype that the kernel takes. */
static swi_images contiguous_like(const plan *job, const swi_images *model, char *data) {
    const int64_t *shape = model->shape;
    int64_t plane = job->is_interleaved ? 1 : shape[SWI_ROW] * shape[SWI_COLUMN];
    return (swi_images){
        .data = data,
        .dtype = job->dtype,
        .shape = {shape[0], shape[1], shape[2], shape[3]},
        .strides = {0, plane, shape[SWI_COLUMN] * width_of(job, model), width_of(job, model)}};
}

static bool needs_staging(const plan *job, const swi_images *images) {
    swi_images contiguous = contiguous_like(job, images, NULL);
    bool differs = images->dtype != job->dtype;
    for (int dim = SWI_CHANNEL; dim <= SWI_COLUMN; dim++)
        differs |= images->shape[dim] > 1 && images->strides[dim] != contiguous.strides[dim];
    return differs;
}

static void run_pass(const plan *job, const swi_resampling *pass) {
    int64_t taps = swi_max(pass->taps[pass->to_entries / 2].count, 1);
    int64_t entry_work = swi_multiply_saturating(pass->width, taps);
    if (swi_multiply_saturating(entry_work, pass->lines * pass->to_entries) <= LONG_PASS) {
        job->kernels->resample(pass);
        return;
    }
    int64_t entries = swi_divide_up(LONG_PASS / 4, entry_work);
    int64_t entry_bytes = pass->width * swi_dtypes[job->dtype].size;
    swi_resampling part = *pass;
    part.lines = 1;
    for (int64_t line = 0; line < pass->lines; line++)
        for (int64_t first = 0; first < pass->to_entries && !swi_is_abandoned(); first += entries) {
            part.to = (char *)pass->to + (line * pass->to_entries + first) * entry_bytes;
            part.from = (const char *)pass->from + line * pass->from_entries * entry_bytes;
            part.taps = pass->taps + first;
            part.to_entries = swi_min(entries, pass->to_entries - first);
            job->kernels->resample(&part);
        }
}

/* The pass along the columns is the slower, so it runs when there are fewer rows. */
static void resample_block(const plan *job, const swi_images *out, const swi_images *in,
                           int64_t row, int64_t origin, char *middle) {
    int64_t width = width_of(job, out), planes = out->shape[SWI_CHANNEL] / width;
    int64_t in_rows = in->shape[SWI_ROW], out_rows = out->shape[SWI_ROW];
    bool shrinks = out_rows <= in_rows;
    swi_resampling down = {.to = shrinks ? middle : out->data,
                           .from = shrinks ? in->data : middle,
                           .taps = job->taps[0] + row,
                           .blend = job->axes[0].blend,
                           .lines = planes,
                           .to_entries = out_rows,
                           .from_entries = in_rows,
                           .origin = origin,
                           .dilation = dilation_of(&job->axes[0]),
                           .width = (shrinks ? in : out)->shape[SWI_COLUMN] * width};
    swi_resampling across = {.to = shrinks ? out->data : middle,
                             .from = shrinks ? middle : in->data,
                             .taps = job->taps[1],
                             .blend = job->axes[1].blend,
                             .lines = planes * swi_min(in_rows, out_rows),
                             .to_entries = out->shape[SWI_COLUMN],
                             .from_entries = in->shape[SWI_COLUMN],
                             .origin = 0,
                             .dilation = dilation_of(&job->axes[1]),
                             .width = width};
    run_pass(job, shrinks ? &down : &across);
    run_pass(job, shrinks ? &across : &down);
}

static void run_unit(const void *context, int64_t unit, char *scratch) {
    const plan *job = context;
    swi_images out = *job->out, in = *job->in;
    int64_t row = unit % job->bands * job->rows, origin, in_rows = rows_under(job, row, &origin);
    int64_t channel = unit / job->bands % job->stacks * job->channels;
    int64_t channels = swi_min(job->channels, out.shape[SWI_CHANNEL] - channel);
    for (int side = 0; side < 2; side++) {
        swi_images_slice(side ? &in : &out, SWI_BATCH, unit / job->bands / job->stacks, 1, 1);
        swi_images_slice(side ? &in : &out, SWI_CHANNEL, channel, channels, 1);
    }
    swi_images_slice(&out, SWI_ROW, row, swi_min(job->rows, out.shape[SWI_ROW] - row), 1);
    swi_images_slice(&in, SWI_ROW, origin, in_rows, 1);
    char *middle = scratch + job->in_bytes;
    swi_images from = job->stages_in ? contiguous_like(job, &in, scratch) : in;
    swi_images to = job->stages_out ? contiguous_like(job, &out, middle + job->middle_bytes) : out;
    if (job->stages_in)
        swi_images_copy(&from, &in);
    resample_block(job, &to, &from, row, origin, middle);
    if (job->stages_out)
        swi_images_copy(&out, &to);
}

/* Returns the bytes of so many rows of a block, in whole cache lines. A few of these can be
 * added. */
static int64_t bytes_of(const plan *job, int64_t rows, int64_t columns) {
    int64_t numbers = swi_multiply_saturating(job->channels * rows, columns);
    int64_t nbytes = swi_min(numbers, INT64_MAX / SWI_CACHE_LINE) * swi_dtypes[job->dtype].size;
    return swi_divide_up(nbytes, SWI_CACHE_LINE) * SWI_CACHE_LINE;
}

static void choose_block(plan *job) {
    const int64_t *out = job->out->shape, *in = job->in->shape;
    int64_t columns = swi_max(in[SWI_COLUMN], out[SWI_COLUMN]), channels = out[SWI_CHANNEL];
    bool is_one_pixel = out[SWI_ROW] * out[SWI_COLUMN] == 1;
    bool has_pixels = (is_one_pixel ? job->in : job->out)->strides[SWI_CHANNEL] == 1;
    job->is_interleaved = has_pixels || (channels >= SLAB && columns <= WIDEST_SLAB);
    job->channels = has_pixels ? channels : job->is_interleaved ? SLAB : 1;
    int64_t nbytes = bytes_of(job, swi_max(in[SWI_ROW], out[SWI_ROW]), columns);
    job->rows = swi_divide_up(out[SWI_ROW], swi_divide_up(nbytes, BLOCK_BYTES));
    job->channels = swi_min(job->channels * swi_max(BLOCK_BYTES / 4 / nbytes, 1), channels);
    job->bands = swi_divide_up(out[SWI_ROW], job->rows);
    job->stacks = swi_divide_up(channels, job->channels);
    bool is_cut = job->is_interleaved && job->stacks > 1;
    job->stages_in = is_cut || needs_staging(job, job->in);
    job->stages_out = is_cut || needs_staging(job, job->out);
}

static bool run_blocks(plan *job) {
    const int64_t *out = job->out->shape, *in = job->in->shape;
    int64_t columns = swi_max(in[SWI_COLUMN], out[SWI_COLUMN]), in_rows = 0;
    for (int64_t row = 0; row < out[SWI_ROW]; row += job->rows)
        in_rows = swi_max(in_rows, rows_under(job, row, &(int64_t){0}));
    job->in_bytes = job->stages_in ? bytes_of(job, in_rows, in[SWI_COLUMN]) : 0;
    job->middle_bytes = bytes_of(job, swi_min(in_rows, job->rows), columns);
    int64_t out_bytes = job->stages_out ? bytes_of(job, job->rows, out[SWI_COLUMN]) : 0;
    int64_t count = out[SWI_BATCH] * job->stacks * job->bands;
    int64_t work =
        swi_multiply_saturating(count, bytes_of(job, swi_max(in_rows, job->rows), columns));
    return swi_run_units(
        &(swi_units){.run = run_unit,
                     .context = job,
                     .count = count,
                     .threads = swi_threads_for(swi_multiply_saturating(work, TAP_COST)),
                     .scratch_bytes = job->in_bytes + job->middle_bytes + out_bytes});
}

bool swi_resample_images(const swi_images *out, const swi_images *in, const swi_resampler axes[2]) {
    swi_scratch scratch = {0};
    swi_taps *rows = list_taps(&axes[0], &scratch), *columns = list_taps(&axes[1], &scratch);
    sw_dtype dtype = in->dtype == SW_UINT8 ? SW_FLOAT32 : swi_compute_dtype(in->dtype);
    plan job = {.out = out,
                .in = in,
                .axes = axes,
                .kernels = swi_spatial_kernels_for(dtype),
                .taps = {rows, columns},
                .dtype = dtype};
    choose_block(&job);
    bool is_done = rows && columns && (swi_is_abandoned() || run_blocks(&job));
    swi_scratch_free(&scratch);
    return is_done;
}
