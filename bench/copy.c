/* Times strided copies against a plain copy of as many bytes on the same threads.
 *
 *     bench_copy [TEXT]    runs the layouts whose name holds TEXT
 *
 * The plain copy is the quicker of memcpy on the pool and the library's own contiguous copy. The
 * contenders take turns. In each turn one warms up and then gives the median of several calls, and
 * its time is the median of its turns. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <stridewise.h>

#include "base/checked.h"
#include "base/pool.h"

enum {
    MAX_RANK = 6,
    TURNS = 5,
    WARM_UP_MICROSECONDS = 15000,
    CALLS = 5
};

typedef struct layout {
    const char *name;
    sw_dtype dtype;
    int rank;
    int64_t shape[MAX_RANK], order[MAX_RANK];
    int64_t skipped; /* between the elements that are taken, in every dim */
} layout;

static const layout layouts[] = {
    {"transpose 4096x4096 f32", SW_FLOAT32, 2, {4096, 4096}, {1, 0}, 0},
    {"transpose 1000x1000 f32", SW_FLOAT32, 2, {1000, 1000}, {1, 0}, 0},
    {"transpose 3001x2999 f64", SW_FLOAT64, 2, {3001, 2999}, {1, 0}, 0},
    {"transpose 4096x11008 f16", SW_FLOAT16, 2, {4096, 11008}, {1, 0}, 0},
    {"transpose 4096x4096 u8", SW_UINT8, 2, {4096, 4096}, {1, 0}, 0},
    {"NCHW to NHWC", SW_FLOAT32, 4, {32, 64, 56, 56}, {0, 2, 3, 1}, 0},
    {"NHWC to NCHW", SW_FLOAT32, 4, {32, 56, 56, 64}, {0, 3, 1, 2}, 0},
    {"1080p HWC to CHW u8", SW_UINT8, 3, {1080, 1920, 3}, {2, 0, 1}, 0},
    {"1080p CHW to HWC f32", SW_FLOAT32, 3, {3, 1080, 1920}, {1, 2, 0}, 0},
    {"split attention heads", SW_FLOAT32, 4, {8, 512, 12, 64}, {0, 2, 1, 3}, 0},
    {"transpose attention keys", SW_FLOAT32, 4, {8, 12, 512, 64}, {0, 1, 3, 2}, 0},
    {"cut image patches", SW_FLOAT32, 6, {32, 3, 14, 16, 14, 16}, {0, 2, 4, 3, 5, 1}, 0},
    {"pixel shuffle", SW_FLOAT32, 6, {4, 16, 2, 2, 256, 256}, {0, 1, 4, 2, 5, 3}, 0},
    {"every other row and column", SW_FLOAT32, 2, {4000, 4000}, {0, 1}, 1},
    {"reverse six dimensions", SW_FLOAT32, 6, {16, 16, 16, 16, 16, 16}, {5, 4, 3, 2, 1, 0}, 0},
};

typedef struct operands {
    sw_tensor *view;  /* strided */
    sw_tensor *plain; /* contiguous, of the view's shape */
    sw_tensor *out;
} operands;

static void stop(const char *message) {
    fprintf(stderr, "bench_copy: %s\n", message);
    exit(1);
}

static void check(const sw_error *error) {
    if (error)
        stop(sw_error_message(error));
}

static int64_t nbytes_of(const sw_tensor *tensor) {
    return sw_numel(tensor) * sw_dtype_size(sw_tensor_dtype(tensor));
}

static sw_tensor *noise(sw_dims shape, sw_dtype dtype) {
    sw_tensor *tensor = sw_empty(shape, dtype, SW_CPU, SW_CONTIGUOUS_FORMAT);
    check(sw_tensor_error(tensor));
    unsigned char *bytes = sw_data_ptr(tensor);
    uint64_t state = (uintptr_t)bytes;
    for (int64_t i = nbytes_of(tensor) - 1; i >= 0; i--) {
        state = state * 6364136223846793005U + 1;
        bytes[i] = (unsigned char)(state >> 56);
    }
    return tensor;
}

static operands make_operands(const layout *spec) {
    sw_subscript steps[MAX_RANK];
    for (int dim = 0; dim < spec->rank; dim++)
        steps[dim] = SW_SLICE(SW_OMITTED, SW_OMITTED, spec->skipped + 1);
    SW_AUTO sw_tensor *source = noise(sw_dims_of(spec->shape, spec->rank), spec->dtype);
    SW_AUTO sw_tensor *sliced = sw_index(source, (sw_subscripts){steps, spec->rank});
    sw_tensor *view = sw_permute(sliced, sw_dims_of(spec->order, spec->rank));
    check(sw_tensor_error(view));
    return (operands){view, noise(sw_shape(view), spec->dtype), noise(sw_shape(view), spec->dtype)};
}

static void copy_strided(operands *on) {
    check(sw_copy_(on->out, on->view));
}

static void copy_contiguous(operands *on) {
    check(sw_copy_(on->out, on->plain));
}

static void copy_bytes(void *context, int64_t begin, int64_t end) {
    const operands *on = context;
    memcpy((char *)sw_data_ptr(on->out) + begin, (char *)sw_data_ptr(on->plain) + begin,
           end - begin);
}

/* One call for each thread, since memcpy chooses its method by the size. */
static void copy_with_memcpy(operands *on) {
    int64_t nbytes = nbytes_of(on->out);
    swi_parallel_for(nbytes, nbytes / sw_get_num_threads(), copy_bytes, on);
}

static void verify(operands *on) {
    copy_strided(on);
    sw_dims shape = sw_shape(on->view), strides = sw_strides(on->view);
    int64_t size = sw_dtype_size(sw_tensor_dtype(on->view));
    int64_t index[MAX_RANK] = {0}, offset = 0;
    const char *from = sw_data_ptr(on->view), *to = sw_data_ptr(on->out);
    for (const char *end = to + nbytes_of(on->out); to < end; to += size) {
        if (memcmp(to, from + offset * size, size) != 0)
            stop("a copy gave the wrong result");
        for (int dim = (int)shape.count - 1; dim >= 0; dim--) {
            offset += strides.values[dim];
            if (++index[dim] < shape.values[dim])
                break;
            offset -= index[dim] * strides.values[dim];
            index[dim] = 0;
        }
    }
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times, size_t count) {
    qsort(times, count, sizeof *times, compare_times);
    return times[count / 2];
}

static double time_turn(void (*contender)(operands *), operands *on) {
    double times[CALLS];
    for (double start = microseconds(); microseconds() - start < WARM_UP_MICROSECONDS;)
        contender(on);
    for (int call = 0; call < CALLS; call++) {
        double start = microseconds();
        contender(on);
        times[call] = microseconds() - start;
    }
    return median(times, CALLS);
}

/* Prints one row, and returns its ratio. */
static double measure(const layout *spec) {
    operands on = make_operands(spec);
    verify(&on);
    double strided[TURNS], contiguous[TURNS], bytes[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        strided[turn] = time_turn(copy_strided, &on);
        contiguous[turn] = time_turn(copy_contiguous, &on);
        bytes[turn] = time_turn(copy_with_memcpy, &on);
    }
    double ours = median(strided, TURNS);
    double plain = fmin(median(contiguous, TURNS), median(bytes, TURNS));
    printf("| %-26s | %5.1f | %7.0f | %7.0f | %7.0f | %7.2f |\n", spec->name,
           (double)nbytes_of(on.out) / (1 << 20), ours, median(bytes, TURNS),
           median(contiguous, TURNS), ours / plain);
    fflush(stdout);
    sw_release(on.view);
    sw_release(on.plain);
    sw_release(on.out);
    return ours / plain;
}

int main(int argc, char **argv) {
    printf("| %-6s kernels, µs         |   MiB | strided |  memcpy |   plain | x plain |\n"
           "| -------------------------- | ----: | ------: | ------: | ------: | ------: |\n",
           sw_instruction_set());
    double sum_of_logs = 0;
    int count = 0;
    for (size_t i = 0; i < SWI_COUNT(layouts); i++) {
        if (argc < 2 || strstr(layouts[i].name, argv[1])) {
            sum_of_logs += log(measure(&layouts[i]));
            count++;
        }
    }
    if (count == 0)
        stop("no layout has that in its name");
    printf("| %-26s | %5s | %7s | %7s | %7s | %7.2f |\n", "geometric mean", "", "", "", "",
           exp(sum_of_logs / count));
    return 0;
}
