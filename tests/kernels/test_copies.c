/* Every copying kernel of every instruction set, against item-by-item loops. */
#include <string.h>

#include "kernels/kernels.h"
#include "support/guarded.h"
#include "support/testing.h"

enum {
    CAPACITY = 1 << 20,
    FRINGE = 64
};

static const int64_t sizes[] = {1, 2, 3, 4, 5, 7, 8, 12, 16, 24, 32, 33, 100, 128};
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
        check_run((step + 7) * size, size, count, size);
        check_run(size + step + 6, size, count, size);
        check_run(-size, step * size, count, size);
        check_run(size, step * size + 1, count, size);
    }
    check_run(size, 0, count * 80, size);
    check_run(size, size, count * 80, size);
}

/* Chunks anywhere at all may be prefetched. */
static swi_lookahead some_lookahead(void) {
    static const int64_t chunks[] = {0, 1, -4096, INT64_MAX, 64, 129};
    static swi_next_tile tile = {.first_of_to = chunks + 3};
    tile.to = input.end;
    return (swi_lookahead){.tile = &tile,
                           .next = chunks,
                           .end = chunks + random_between(&seed, 0, SWI_COUNT(chunks)),
                           .interval = random_between(&seed, 0, 1000)};
}

/* Lists `count` offsets `pitch` apart, starting somewhere among them. Returns the greatest. */
static int64_t list_rotated(int64_t *offsets, int64_t count, int64_t pitch) {
    int64_t start = random_between(&seed, 0, count);
    for (int64_t i = 0; i < count; i++)
        offsets[i] = (start + i) % count * pitch;
    return (count - 1) * pitch;
}

/* Rows that stream fill their lines, so they start on one at either guard. */
static void check_tile(swi_tile tile) {
    int64_t to_slices[100], from_slices[100], to_rows[100], from_columns[200], size = tile.size;
    int64_t gap = tile.streams ? 64 : size, to_bytes = (tile.columns - 1) * tile.to_step + size;
    int64_t from_bytes = tile.rows * size;
    to_bytes += list_rotated(to_rows, tile.rows, to_bytes + tile.rows % 2 * gap);
    to_bytes += list_rotated(to_slices, tile.slices, to_bytes + gap);
    int64_t pitch = tile.repeats ? 0 : from_bytes + tile.columns % 2 * size;
    from_bytes += list_rotated(from_columns, tile.columns, pitch);
    from_bytes += list_rotated(from_slices, tile.slices, from_bytes);
    if (swi_max(from_bytes, to_bytes) > CAPACITY / 8)
        return;
    window place = open_window(to_bytes);
    tile = (swi_tile){place.to,         guarded_place(input, from_bytes, &seed),
                      to_slices,        from_slices,
                      to_rows,          from_columns,
                      tile.slices,      tile.rows,
                      tile.columns,     size,
                      tile.to_step,     tile.streams,
                      some_lookahead(), tile.repeats};
    for (int64_t slice = 0; slice < tile.slices; slice++) {
        for (int64_t row = 0; row < tile.rows; row++) {
            for (int64_t column = 0; column < tile.columns; column++)
                memcpy(place.mirror + to_slices[slice] + to_rows[row] + column * tile.to_step,
                       tile.from + from_slices[slice] + row * size + from_columns[column], size);
        }
    }
    kernels->copy_tile(&tile);
    if (tile.streams)
        kernels->end_streaming();
    check_window(place, size);
}

static void check_tiles(int64_t size, int64_t length) {
    for (size_t i = 0; i < SWI_COUNT(lengths); i++) {
        swi_tile tile = {.slices = 1 + (int64_t)i % 3,
                         .rows = length,
                         .columns = lengths[i],
                         .size = size,
                         .to_step = size};
        check_tile(tile);
        tile.slices = length;
        tile.rows = 1 + (int64_t)i % 4 / 3;
        check_tile(tile);
        tile.repeats = tile.rows == 1 && 16 % size == 0 && tile.columns * size >= 16;
        check_tile(tile);
        tile.repeats = false;
        tile.to_step = 3 * size;
        check_tile(tile);
    }
    for (int64_t lines = 1; kernels->stream && lines <= 3; lines++)
        check_tile((swi_tile){.slices = lines % 2 + 1,
                              .rows = length,
                              .size = size,
                              .columns = lines * 64 / swi_min(size & -size, 64),
                              .to_step = size,
                              .streams = true});
}

/* Each byte of a lane is picked from one of its windows, which lie within `span` bytes. Where two
 * lanes overlap they must agree, so the last repeats what the one before picked there. */
static void make_pattern(swi_shuffle_pattern *pattern, int64_t *sources, int64_t span,
                         int64_t most) {
    int64_t width = pattern->width;
    swi_shuffle_window *windows = pattern->windows;
    for (int64_t lane = 0; lane * width < pattern->nbytes; windows += pattern->counts[lane++]) {
        int64_t first = swi_min(lane * width, pattern->nbytes - width);
        int64_t repeated = lane * width - first, count = random_between(&seed, 1, most);
        if (repeated)
            count = pattern->counts[lane - 1];
        pattern->counts[lane] = (uint8_t)count;
        for (int64_t i = 0; i < count; i++) {
            memset(windows[i].indices, SWI_NO_INDEX, sizeof windows[i].indices);
            windows[i].from =
                i % 2 ? (span - width) * (i / 2 % 2) : random_between(&seed, 0, span - width);
            if (repeated) {
                windows[i].from = windows[i - count].from;
                memcpy(windows[i].indices, windows[i - count].indices + width - repeated, repeated);
            }
        }
        for (int64_t byte = repeated; byte < width; byte++) {
            swi_shuffle_window *chosen = &windows[random_between(&seed, 0, count - 1)];
            chosen->indices[byte] = (uint8_t)random_between(&seed, 0, width - 1);
            sources[first + byte] = chosen->from + chosen->indices[byte];
        }
    }
}

static void check_pattern(int64_t width, int64_t nbytes, int64_t slices) {
    swi_shuffle_pattern pattern = {.nbytes = nbytes, .width = width};
    int64_t sources[5 * SWI_WIDEST_LANE] = {0}, to_slices[100], from_slices[100];
    int64_t span = random_between(&seed, width, 5 * width);
    make_pattern(&pattern, sources, span, random_between(&seed, 1, SWI_LANE));
    bool streams = kernels->stream && nbytes % 64 == 0 && slices % 2;
    window place = open_window(list_rotated(to_slices, slices, nbytes + 64) + nbytes);
    const char *from = guarded_place(input, list_rotated(from_slices, slices, 7) + span, &seed);
    for (int64_t slice = 0; slice < slices; slice++) {
        for (int64_t byte = 0; byte < nbytes; byte++)
            place.mirror[to_slices[slice] + byte] = from[from_slices[slice] + sources[byte]];
    }
    kernels->shuffle_tile(&(swi_tile){.to = place.to,
                                      .from = from,
                                      .to_slices = to_slices,
                                      .from_slices = from_slices,
                                      .slices = slices,
                                      .streams = streams,
                                      .ahead = some_lookahead()},
                          &pattern);
    if (streams)
        kernels->end_streaming();
    check_window(place, nbytes);
}

static void check_patterns(int64_t size, int64_t slices) {
    const int64_t widths[] = {SWI_LANE, kernels->widest_lane};
    for (size_t i = 0; kernels->shuffle_tile && i < SWI_COUNT(widths); i++) {
        check_pattern(widths[i], widths[i] + size % (4 * widths[i]), slices);
        check_pattern(widths[i], widths[i] * (1 + size % 5), slices);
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

TEST(patterns_of_any_windows) {
    check_everywhere(check_patterns);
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
              cmocka_unit_test(patterns_of_any_windows),
              cmocka_unit_test(pixels_to_planes_and_back),
              cmocka_unit_test(streaming_at_any_alignment));
}
