/* Convolutions against their definition, with each table of kernels. */
#include <math.h>
#include <stdlib.h>

#include "kernels/kernels.h"
#include "support/tensors.h"

typedef struct geometry {
    int64_t stride[2], padding[2], dilation[2], groups;
    bool is_transposed;
} geometry;

/* Small integers, whose sums are exact in any order. */
static sw_tensor *integers(uint64_t *seed, sw_dims shape) {
    sw_tensor *tensor = keep(sw_zeros(shape, SW_FLOAT64, SW_CPU));
    double *values = sw_data_ptr(tensor);
    for (int64_t i = 0; i < sw_numel(tensor); i++)
        values[i] = (double)random_between(seed, -3, 3);
    return tensor;
}

/* The same values in `dtype`: row-major, channels_last, or with every stride negative. */
static sw_tensor *rearranged(uint64_t *seed, const sw_tensor *tensor, sw_dtype dtype) {
    int64_t luck = random_between(seed, 0, 4);
    if (luck > 0)
        return keep(sw_to(tensor, dtype, luck > 2 ? SW_CHANNELS_LAST : SW_CONTIGUOUS_FORMAT));
    sw_tensor *flipped =
        keep(sw_to(keep(sw_flip(tensor, SW_DIMS(0, 1, 2, 3))), dtype, SW_PRESERVE_FORMAT));
    sw_subscript back = SW_SLICE(SW_OMITTED, SW_OMITTED, -1);
    return keep(sw_index(flipped, SW_SUBSCRIPTS(back, back, back, back)));
}

static double *element(const sw_tensor *tensor, int64_t n, int64_t c, int64_t y, int64_t x) {
    const int64_t *shape = sw_shape(tensor).values;
    return (double *)sw_data_ptr(tensor) + ((n * shape[1] + c) * shape[2] + y) * shape[3] + x;
}

/* Adds the products of one weight. Its window slides over `wide`, with a place for each entry of
 * `narrow`, and a transposed convolution goes from `narrow` to `wide`. */
static void add_tap(const geometry *g, const sw_tensor *narrow, const sw_tensor *wide,
                    const int64_t tap[4], double weight) {
    const int64_t *places = sw_shape(narrow).values, *sides = sw_shape(wide).values;
    int64_t channel = tap[0] / (places[1] / g->groups) * (sides[1] / g->groups) + tap[1];
    for (int64_t n = 0; n < places[0]; n++)
        for (int64_t i = 0; i < places[2]; i++) {
            int64_t y = i * g->stride[0] + tap[2] * g->dilation[0] - g->padding[0];
            if (y < 0 || y >= sides[2])
                continue;
            double *few = element(narrow, n, tap[0], i, 0), *many = element(wide, n, channel, y, 0);
            for (int64_t j = 0; j < places[3]; j++) {
                int64_t x = j * g->stride[1] + tap[3] * g->dilation[1] - g->padding[1];
                if (x >= 0 && x < sides[3] && g->is_transposed)
                    many[x] += weight * few[j];
                else if (x >= 0 && x < sides[3])
                    few[j] += weight * many[x];
            }
        }
}

static sw_tensor *by_definition(const geometry *g, const sw_tensor *input, const sw_tensor *weight,
                                const sw_tensor *bias, sw_dims shape) {
    sw_tensor *biases = keep(sw_expand(keep(sw_view(bias, SW_DIMS(-1, 1, 1))), shape));
    sw_tensor *out = keep(sw_clone(biases, SW_CONTIGUOUS_FORMAT));
    const double *weights = sw_data_ptr(weight);
    for (int64_t k = 0; k < sw_numel(weight); k++) {
        int64_t tap[4], rest = k;
        for (int d = 3; d >= 0; rest /= sw_shape(weight).values[d--])
            tap[d] = rest % sw_shape(weight).values[d];
        add_tap(g, g->is_transposed ? input : out, g->is_transposed ? out : input, tap, weights[k]);
    }
    return out;
}

static sw_tensor *convolve(const geometry *g, const sw_tensor *input, const sw_tensor *weight,
                           const sw_tensor *bias) {
    sw_dims stride = sw_dims_of(g->stride, 2), padding = sw_dims_of(g->padding, 2);
    sw_dims dilation = sw_dims_of(g->dilation, 2);
    return keep(g->is_transposed
                    ? sw_conv_transpose2d(input, weight, bias, stride, padding, SW_NO_DIMS,
                                          g->groups, dilation)
                    : sw_conv2d(input, weight, bias, stride, padding, dilation, g->groups));
}

static void check(uint64_t *seed, const geometry *g, sw_dims in_shape, sw_dims weight_shape) {
    static const sw_dtype dtypes[] = {SW_FLOAT32, SW_FLOAT32, SW_FLOAT64, SW_FLOAT16, SW_BFLOAT16};
    sw_dtype dtype = dtypes[random_between(seed, 0, 4)];
    int64_t channels =
        g->is_transposed ? weight_shape.values[1] * g->groups : weight_shape.values[0];
    sw_tensor *input = integers(seed, in_shape), *weight = integers(seed, weight_shape);
    sw_tensor *bias = integers(seed, SW_DIMS(channels)), *expected = NULL;
    const swi_kernels *best = swi_active_kernels();
    for (int table = 0; swi_kernels_at(table); table++) {
        swi_activate_kernels(swi_kernels_at(table));
        sw_tensor *actual =
            convolve(g, rearranged(seed, input, dtype), rearranged(seed, weight, dtype),
                     keep(sw_to(bias, dtype, SW_PRESERVE_FORMAT)));
        assert_false(sw_failed(actual));
        if (!expected)
            expected = keep(sw_to(by_definition(g, input, weight, bias, sw_shape(actual)), dtype,
                                  SW_PRESERVE_FORMAT));
        bool is_equal = false;
        assert_ok(sw_equal(actual, expected, &is_equal));
        assert_true(is_equal);
    }
    swi_activate_kernels(best);
    release_kept(NULL);
}

TEST(any_geometry_agrees_with_the_definition) {
    uint64_t seed = 1;
    for (int trial = 0; trial < case_count(300); trial++) {
        bool is_depthwise = trial % 4 == 0;
        geometry g = {.groups = random_between(&seed, 1, is_depthwise ? 40 : 3),
                      .is_transposed = trial % 3 == 0};
        int64_t inner = is_depthwise ? 1 : random_between(&seed, 1, 5);
        int64_t outer = is_depthwise ? 1 : random_between(&seed, 1, 14);
        int64_t in[4] = {random_between(&seed, 1, 3), inner * g.groups};
        int64_t weight[4] = {(g.is_transposed ? inner : outer) * g.groups,
                             g.is_transposed ? outer : inner};
        for (int i = 0; i < 2; i++) {
            weight[2 + i] = random_between(&seed, 1, 4);
            g.stride[i] = random_between(&seed, 1, 4);
            g.dilation[i] = random_between(&seed, 1, 4);
            g.padding[i] = random_between(&seed, 0, 5);
            int64_t spare = (weight[2 + i] - 1) * g.dilation[i] - 2 * g.padding[i];
            in[2 + i] = swi_max(g.is_transposed ? -spare : spare, 0) +
                        random_between(&seed, 1, 12 + 20 * i);
        }
        check(&seed, &g, sw_dims_of(in, 4), sw_dims_of(weight, 4));
    }
}

TEST(depthwise_planes_of_every_width_agree_too) {
    uint64_t seed = 3;
    for (int trial = 0; trial < 300; trial++) {
        int64_t height = 3 + trial % 3 * 2, width = random_between(&seed, 1, 7);
        geometry g = {{1, 1},
                      {random_between(&seed, 0, 8), random_between(&seed, 0, 8)},
                      {1, random_between(&seed, 1, 2)},
                      random_between(&seed, 1, 3),
                      trial % 5 == 0};
        int64_t spare = (width - 1) * g.dilation[1] - 2 * g.padding[1];
        int64_t columns = swi_max(g.is_transposed ? -spare : spare, 0) + 1 + trial % 40;
        int64_t rows = random_between(&seed, 15, trial % 20 ? 25 : 900);
        check(&seed, &g, SW_DIMS(2, g.groups, rows, columns), SW_DIMS(g.groups, 1, height, width));
    }
}

TEST(many_interleaved_channels_agree_too) {
    uint64_t seed = 4;
    for (int trial = 0; trial < 200; trial++) {
        bool is_depthwise = trial % 2;
        int64_t outer = random_between(&seed, 16, 90), inner = random_between(&seed, 2, 4);
        geometry g = {.groups = is_depthwise ? outer : 1, .is_transposed = trial % 5 == 0};
        int64_t in[4] = {random_between(&seed, 1, 3), is_depthwise ? outer : inner};
        int64_t weight[4] = {outer, is_depthwise ? 1 : inner};
        if (g.is_transposed && !is_depthwise)
            weight[0] = inner, weight[1] = outer;
        for (int i = 0; i < 2; i++) {
            weight[2 + i] = random_between(&seed, 1, 3);
            g.stride[i] = random_between(&seed, 1, 2);
            g.dilation[i] = random_between(&seed, 1, 2);
            g.padding[i] = trial % 3 ? random_between(&seed, 0, 2) : 0;
            in[2 + i] = random_between(&seed, 5, 8 + 16 * i);
        }
        check(&seed, &g, sw_dims_of(in, 4), sw_dims_of(weight, 4));
    }
    for (int64_t trial = 0; trial < 36; trial++) {
        int64_t side = 3 + trial % 3 * 2;
        geometry same = {
            .stride = {1, 1}, .padding = {side / 2, side / 2}, .dilation = {1, 1}, .groups = 19};
        check(&seed, &same, SW_DIMS(1, 19, 7, 3 + trial), SW_DIMS(19, 1, side, side));
    }
    geometry padded = {.stride = {1, 1}, .padding = {1, 1}, .dilation = {1, 1}, .groups = 1};
    for (int trial = 0; trial < 4; trial++) {
        check(&seed, &padded, SW_DIMS(1, 90, 13, 12), SW_DIMS(17, 90, 3, 3));
        check(&seed, &padded, SW_DIMS(1, 2, 2, 901), SW_DIMS(17, 2, 3, 3));
        check(&seed, &padded, SW_DIMS(25, 2, 3, 4), SW_DIMS(17, 2, 3, 3));
    }
}

TEST(blocks_meet_without_seams) {
    uint64_t seed = 2;
    for (int64_t stride = 1; stride <= 2; stride++) {
        geometry g = {
            .stride = {stride, stride}, .padding = {1, 1}, .dilation = {1, 1}, .groups = 1};
        check(&seed, &g, SW_DIMS(2, 2, 150, 131), SW_DIMS(3, 2, 3, 3));
        check(&seed, &g, SW_DIMS(1, 2, 3, 9001), SW_DIMS(2, 2, 3, 3));
        check(&seed, &g, SW_DIMS(11, 100, 6, 5), SW_DIMS(53, 100, 3, 3));
        g.groups = 35;
        check(&seed, &g, SW_DIMS(2, 35, 70, 61), SW_DIMS(35, 1, 3, 3));
        check(&seed, &g, SW_DIMS(1, 35, 2, 2003), SW_DIMS(35, 1, 3, 3));
        check(&seed, &g, SW_DIMS(2, 70, 31, 30), SW_DIMS(70, 2, 3, 3));
    }
    geometry dilated = {.stride = {1, 1}, .padding = {0, 700}, .dilation = {1, 700}, .groups = 1};
    check(&seed, &dilated, SW_DIMS(1, 40, 1, 1500), SW_DIMS(2, 40, 1, 3));
}

TEST(results_do_not_depend_on_the_thread_count) {
    sw_tensor *x = keep(sw_randn(SW_DIMS(3, 32, 20, 20), SW_FLOAT32, SW_CPU, NULL));
    sw_tensor *weight = keep(sw_randn(SW_DIMS(40, 32, 3, 3), SW_FLOAT32, SW_CPU, NULL));
    geometry g = {.stride = {1, 1}, .padding = {1, 1}, .dilation = {1, 1}, .groups = 1};
    sw_set_num_threads(1);
    sw_tensor *alone = convolve(&g, x, weight, NULL);
    for (int threads = 2; threads <= 5; threads++) {
        sw_set_num_threads(threads);
        assert_memory_equal(sw_data_ptr(convolve(&g, x, weight, NULL)), sw_data_ptr(alone),
                            (size_t)sw_numel(alone) * 4);
    }
    sw_set_num_threads(0);
}

TEST(a_nan_reaches_only_the_windows_that_hold_it) {
    for (int64_t groups = 1; groups <= 16; groups += 15) {
        sw_tensor *x = keep(sw_zeros(SW_DIMS(2, 16, 9, 9), SW_FLOAT64, SW_CPU));
        sw_tensor *weight = keep(sw_ones(SW_DIMS(16, 16 / groups, 3, 3), SW_FLOAT64, SW_CPU));
        *element(x, 0, 0, 4, 8) = NAN;
        sw_tensor *y = convolve(
            &(geometry){.stride = {1, 1}, .padding = {1, 1}, .dilation = {1, 1}, .groups = groups},
            x, weight, NULL);
        assert_values(keep(sw_sum(keep(sw_unary(SW_ISNAN, y)), SW_NO_DIMS, false)),
                      6 * 16 / groups);
    }
}

static size_t live_bytes, peak_bytes;

/* A block starts with its size. */
static void *allocate_measured(void *context, size_t nbytes) {
    (void)context;
    max_align_t *block = malloc(sizeof *block + nbytes);
    assert_non_null(block);
    live_bytes += *(size_t *)block = nbytes;
    peak_bytes = live_bytes > peak_bytes ? live_bytes : peak_bytes;
    return block + 1;
}

static void release_measured(void *context, void *data) {
    (void)context;
    max_align_t *block = (max_align_t *)data - 1;
    live_bytes -= *(size_t *)block;
    free(block);
}

/* The input is one repeated number, so any copy of it would show. */
static int64_t scratch_bytes(const geometry *g, sw_dtype dtype, sw_dims shape) {
    sw_tensor *x = keep(sw_expand(keep(sw_ones(SW_NO_DIMS, dtype, SW_CPU)), shape));
    sw_tensor *weight = keep(sw_ones(SW_DIMS(8, 8 / g->groups, 3, 3), dtype, SW_CPU));
    size_t before = peak_bytes = live_bytes;
    sw_tensor *y = convolve(g, x, weight, NULL);
    assert_false(sw_failed(y));
    int64_t scratch = (int64_t)(peak_bytes - before) - sw_numel(y) * sw_dtype_size(dtype);
    release_kept(NULL);
    return scratch;
}

TEST(scratch_does_not_grow_with_the_batch) {
    sw_set_num_threads(1);
    sw_set_allocator(
        &(sw_allocator){sizeof(sw_allocator), allocate_measured, release_measured, NULL});
    for (int variant = 0; variant < 8; variant++) {
        geometry g = {{1, 1}, {1, 1}, {1, 1}, variant & 1 ? 8 : 1, variant & 2};
        sw_dtype dtype = variant & 4 ? SW_FLOAT16 : SW_FLOAT32;
        assert_in_range(scratch_bytes(&g, dtype, SW_DIMS(2000, 8, 8, 8)), 1, 1 << 20);
        assert_in_range(scratch_bytes(&g, dtype, SW_DIMS(1, 8, 400, 400)), 1, 1 << 20);
        assert_int_equal(scratch_bytes(&g, dtype, SW_DIMS(2, 8, 70, 70)),
                         scratch_bytes(&g, dtype, SW_DIMS(20, 8, 70, 70)));
    }
    sw_set_allocator(NULL);
    sw_set_num_threads(0);
}

int main(void) {
    RUN_TESTS(KEEPING(any_geometry_agrees_with_the_definition),
              KEEPING(depthwise_planes_of_every_width_agree_too),
              KEEPING(many_interleaved_channels_agree_too), KEEPING(blocks_meet_without_seams),
              KEEPING(results_do_not_depend_on_the_thread_count),
              KEEPING(a_nan_reaches_only_the_windows_that_hold_it),
              KEEPING(scratch_does_not_grow_with_the_batch));
}
