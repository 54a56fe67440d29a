/* A depthwise convolution of contiguous planes, for the windows whose rows the kernel can keep in
 * registers. It spares such planes the transposes that loop_depthwise.c would give them. */
#include <string.h>

#include "ops/convolution/loop.h"

enum {
    BAND_BYTES = 16 << 10,
    WIDEST_PLANE = 4096,
    MARGIN_BYTES = 1024, /* Each side of a band has room for a vector and the widest window. */
    WIDEST_WINDOW = 64,
    PIXEL_COST = 16 /* Reading and writing a number cost so many multiplications. */
};

typedef struct plan {
    const swi_convolution *given;
    int64_t size;
    int64_t bands;  /* A plane has so many bands, which differ by one row at most. */
    int64_t planes; /* A unit of work has so many planes. */
} plan;

static bool has_contiguous_planes(const swi_images *images) {
    int64_t width = images->shape[SWI_COLUMN];
    return images->strides[SWI_COLUMN] == 1 && images->strides[SWI_ROW] == width &&
           width <= WIDEST_PLANE;
}

/* Rows that leave half of a vector idle cost more than the transposes. */
static bool is_too_narrow(const swi_convolution *given) {
    int64_t lanes = swi_spatial_kernels_for(given->in.dtype)->lanes;
    return 2 * given->out.shape[SWI_COLUMN] <= lanes && given->groups >= lanes &&
           swi_suits_depthwise(given);
}

bool swi_suits_depthwise_planes(const swi_convolution *given) {
    if (is_too_narrow(given))
        return false;
    const swi_window *rows = &given->windows[0], *columns = &given->windows[1];
    return given->in.shape[SWI_CHANNEL] == given->groups &&
           given->out.shape[SWI_CHANNEL] == given->groups &&
           given->in.dtype == swi_compute_dtype(given->in.dtype) &&
           has_contiguous_planes(&given->in) && has_contiguous_planes(&given->out) &&
           given->out.shape[SWI_ROW] >= SWI_PLANE_TILE_ROWS &&
           (rows->size == 3 || rows->size == 5 || rows->size == 7) && rows->stride == 1 &&
           rows->dilation == 1 && columns->stride == 1 &&
           swi_max(swi_window_reach(columns), swi_max(swi_abs(columns->before), columns->after)) <=
               WIDEST_WINDOW;
}

/* Copies `count` rows of a plane from row `first`, with zeros for those that do not exist. */
static void stage_rows(const plan *job, char *to, const char *plane, int64_t first, int64_t count) {
    const int64_t *shape = job->given->in.shape;
    int64_t row = shape[SWI_COLUMN] * job->size, above = swi_min(swi_max(-first, 0), count);
    int64_t end = swi_max(swi_min(shape[SWI_ROW] - first, count), above);
    memset(to, 0, (size_t)(above * row));
    if (end > above)
        memcpy(to + above * row, plane + (first + above) * row, (size_t)((end - above) * row));
    memset(to + end * row, 0, (size_t)((count - end) * row));
}

static char *plane_of(const swi_images *images, int64_t image, int64_t channel, int64_t size) {
    return images->data +
           (image * images->strides[SWI_BATCH] + channel * images->strides[SWI_CHANNEL]) * size;
}

static void run_unit(const void *context, int64_t unit, char *scratch) {
    static const double zero = 0;
    const plan *job = context;
    const swi_convolution *given = job->given;
    const int64_t *shape = given->out.shape;
    int64_t size = job->size, band = unit % job->bands,
            stacks = swi_divide_up(given->groups, job->planes);
    int64_t image = unit / job->bands / stacks, first = unit / job->bands % stacks * job->planes;
    int64_t height = shape[SWI_ROW] / job->bands, taller = shape[SWI_ROW] % job->bands;
    int64_t top = band * height + swi_min(band, taller);
    swi_plane_correlation part = {
        .plane = scratch + MARGIN_BYTES,
        .rows = band < taller ? height + 1 : height,
        .columns = shape[SWI_COLUMN],
        .width = given->in.shape[SWI_COLUMN],
        .taps = {given->windows[0].size, given->windows[1].size},
        .weight_strides = {given->weight_strides[3], given->weight_strides[4]},
        .dilation = given->windows[1].dilation,
        .before = given->windows[1].before};
    for (int64_t c = first; c < swi_min(first + job->planes, given->groups); c++) {
        stage_rows(job, scratch + MARGIN_BYTES, plane_of(&given->in, image, c, size),
                   top - given->windows[0].before, part.rows + part.taps[0] - 1);
        part.out = plane_of(&given->out, image, c, size) + top * part.columns * size;
        part.weights = given->weight + c * given->weight_strides[0] * size;
        part.bias = given->bias ? given->bias + c * given->bias_stride * size : (const char *)&zero;
        swi_spatial_kernels_for(given->in.dtype)->correlate_plane(&part);
    }
}

bool swi_convolve_depthwise_planes(const swi_convolution *given) {
    const int64_t *shape = given->out.shape;
    plan job = {.given = given, .size = swi_dtypes[given->in.dtype].size};
    int64_t row = given->in.shape[SWI_COLUMN] * job.size, taps = given->windows[0].size;
    job.bands = swi_max(shape[SWI_ROW] / swi_max(BAND_BYTES / row, SWI_PLANE_TILE_ROWS), 1);
    int64_t band_bytes = (shape[SWI_ROW] / job.bands + taps) * row;
    job.planes = swi_divide_up(4 * BAND_BYTES, band_bytes);
    int64_t count = shape[SWI_BATCH] * swi_divide_up(given->groups, job.planes) * job.bands;
    int64_t work = swi_multiply_saturating(shape[0] * shape[1] * shape[2] * shape[3],
                                           taps * given->windows[1].size + PIXEL_COST);
    int64_t nbytes = band_bytes + 2 * MARGIN_BYTES;
    return swi_run_units(&(swi_units){.run = run_unit,
                                      .context = &job,
                                      .count = count,
                                      .threads = swi_threads_for(work),
                                      .scratch_bytes = nbytes,
                                      .zeroed_bytes = nbytes});
}
