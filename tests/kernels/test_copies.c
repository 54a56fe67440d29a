/* Every copying kernel of every instruction set, against item-by-item loops. */
#include <string.h>

#include "kernels/kernels.h"
#include "support/guarded.h"
#include "support/testing.h"

enum {
    CAPACITY = 1 << 20,
    FRINGE = 64
};

static const int64_t sizes[] = {1, 2, 3, 4, 5, 7, 8, 12, 16, 24, 32, 33, 100};
static const int64_t lengths[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 97};

static uint64_t seed = 1;
static guarded input, output;
static char expected[CAPACITY + 2 * FRINGE];
static const swi_kernels *kernels;

/* The output of one call, with the bytes around it. */
typedef struct window {
    char *to, *mirror; /* the same place in `output` and in `expected` */
    char *start;
    int64_t nbytes;
} window;

static window open_window(int64_t nbytes) {
    char *to = guarded_place(output, nbytes, &seed);
    int64_t before = swi_min(FRINGE, to - output.start);
    int64_t total = before + nbytes + swi_min(FRINGE, output.end - to - nbytes);
    int filler = (int)(random_bits(&seed) & 255);
    memset(to - before, filler, total);
    memset(expected, filler, total);
    return (window){to, expected + before, to - before, total};
}

static void check_window(window place, int64_t size) {
    if (memcmp(place.start, expected, place.nbytes) != 0)
        fail_msg("%s differs on items of %d bytes", kernels->name, (int)size);
}

static void check_run(int64_t to_step, int64_t from_step, int64_t count, int64_t size) {
    int64_t to_reach = (count - 1) * to_step, from_reach = (count - 1) * from_step;
    window place = open_window(swi_abs(to_reach) + size);
    const char *from =
        guarded_place(input, swi_abs(from_reach) + size, &seed) - swi_min(from_reach, 0);
    int64_t first = -swi_min(to_reach, 0);
    for (int64_t i = 0; i < count; i++)
        memcpy(place.mirror + first + i * to_step, from + i * from_step, size);
    kernels->copy_run(place.to + first, to_step, from, from_step, count, size);
    check_window(place, size);
}

static void check_runs(int64_t size, int64_t count) {
    for (int64_t step = -5; step <= 5; step++) {
        for (int repeat = 0; repeat < 4; repeat++)
            check_run(size, step * size, count, size);
        check_run(2 * size, step * size, count, size);
        check_run(-size, step * size, count, size);
        check_run(size, step * size + 1, count, size);
    }
    check_run(size, 0, count * 100, size);
}

static void check_tile(int64_t rows, int64_t columns, int64_t step, int64_t size) {
    int64_t to_rows[100], from_columns[100], height = (rows - 1) * step + size;
    int64_t to_pitch = (columns + rows % 2) * size, from_pitch = height + columns % 2 * size;
    for (int64_t row = 0; row < rows; row++)
        to_rows[row] = (row + 3) % rows * to_pitch;
    for (int64_t column = 0; column < columns; column++)
        from_columns[column] = (columns - 1 - column) * from_pitch;
    int64_t from_bytes = (columns - 1) * from_pitch + height;
    if (from_bytes > CAPACITY)
        return;
    window place = open_window((rows - 1) * to_pitch + columns * size);
    const char *from = guarded_place(input, from_bytes, &seed);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++)
            memcpy(place.mirror + to_rows[row] + column * size,
                   from + from_columns[column] + row * step, size);
    }
    kernels->copy_tile(
        &(swi_tile){place.to, from, to_rows, from_columns, rows, columns, step, size});
    check_window(place, size);
}

static void check_tiles(int64_t size, int64_t rows) {
    for (size_t i = 0; i < SWI_COUNT(lengths); i++) {
        check_tile(rows, lengths[i], size, size);
        check_tile(rows, lengths[i], (int64_t)i % 4 * size, size);
    }
}

static void check_pixels(swi_pixels pixels, bool packs) {
    int64_t size = pixels.size, items = pixels.rows * pixels.count * pixels.channels;
    pixels.row_stride = (pixels.count + 1) * size;
    pixels.plane_stride = pixels.rows * pixels.row_stride;
    int64_t planar_bytes = pixels.channels * pixels.plane_stride - size;
    window place = open_window(packs ? items * size : planar_bytes);
    const char *from = guarded_place(input, packs ? planar_bytes : items * size, &seed);
    for (int64_t i = 0; i < items; i++) {
        int64_t pixel = i / pixels.channels, packed = i * size;
        int64_t planar = i % pixels.channels * pixels.plane_stride +
                         pixel / pixels.count * pixels.row_stride + pixel % pixels.count * size;
        memcpy(place.mirror + (packs ? packed : planar), from + (packs ? planar : packed), size);
    }
    (packs ? kernels->interleave : kernels->deinterleave)(place.to, from, &pixels);
    check_window(place, size);
}

static void check_channels(int64_t size, int64_t count) {
    for (int64_t channels = 2; channels <= SWI_MAX_CHANNELS; channels++) {
        for (int64_t rows = 1; rows <= 3; rows++) {
            swi_pixels pixels = {.rows = rows, .count = count, .channels = channels, .size = size};
            check_pixels(pixels, true);
            check_pixels(pixels, false);
        }
    }
}

static void check_stream(int64_t size, int64_t count) {
    for (int64_t skipped = 0; kernels->stream && skipped <= 64; skipped += 7) {
        window place = open_window(skipped + count * size);
        const char *from = guarded_place(input, count * size, &seed);
        memcpy(place.mirror + skipped, from, count * size);
        kernels->stream(place.to + skipped, from, count * size);
        kernels->end_streaming();
        check_window(place, size);
    }
}

static void check_everywhere(void (*check)(int64_t size, int64_t length)) {
    for (int index = 0; (kernels = swi_kernels_at(index)); index++) {
        for (size_t i = 0; i < SWI_COUNT(sizes); i++) {
            for (size_t k = 0; k < SWI_COUNT(lengths); k++)
                check(sizes[i], lengths[k]);
        }
    }
}

TEST(runs_of_any_step) {
    check_everywhere(check_runs);
}

TEST(tiles_of_any_shape) {
    check_everywhere(check_tiles);
}

TEST(pixels_to_planes_and_back) {
    check_everywhere(check_channels);
}

TEST(streaming_at_any_alignment) {
    check_everywhere(check_stream);
}

int main(void) {
    input = guarded_new(CAPACITY, &seed);
    output = guarded_new(CAPACITY, &seed);
    RUN_TESTS(cmocka_unit_test(runs_of_any_step), cmocka_unit_test(tiles_of_any_shape),
              cmocka_unit_test(pixels_to_planes_and_back),
              cmocka_unit_test(streaming_at_any_alignment));
}
