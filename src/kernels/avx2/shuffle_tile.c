/* This kernel applies a shuffle pattern to the slices of a tile, two slices at a time. */
#include "base/checked.h"
#include "kernels/avx2/lanes.h"
#include "kernels/instruction_sets.h"

/* Makes one lane of output in each slice of `part`. With an odd number, one slice is made twice. */
SWI_SPECIALISED void shuffle_lane(const swi_tile *part, char *to, const swi_shuffle_window *windows,
                                  int64_t count) {
    __m256i indices[LANE];
    const char *inputs[LANE];
    for (int64_t i = 0; i < count; i++) {
        indices[i] = load_in_both_lanes(windows[i].indices);
        inputs[i] = part->from + windows[i].from;
    }
    for (int64_t first = 0, second = part->slices / 2; second < part->slices; first++, second++) {
        int64_t low = part->from_slices[first], high = part->from_slices[second];
        __m256i output = _mm256_setzero_si256();
        for (int64_t i = 0; i < count; i++) {
            __m256i input = load_lanes(inputs[i] + low, inputs[i] + high);
            output = _mm256_or_si256(output, _mm256_shuffle_epi8(input, indices[i]));
        }
        store_lanes(to + part->to_slices[first], to + part->to_slices[second], output);
    }
}

static __attribute__((noinline)) void shuffle_any_lane(const swi_tile *shared, char *to,
                                                       const swi_shuffle_window *windows,
                                                       int64_t count) {
    const swi_tile part = {.from = shared->from,
                           .to_slices = shared->to_slices,
                           .from_slices = shared->from_slices,
                           .slices = shared->slices};
    count == 1   ? shuffle_lane(&part, to, windows, 1)
    : count == 2 ? shuffle_lane(&part, to, windows, 2)
    : count == 3 ? shuffle_lane(&part, to, windows, 3)
    : count == 4 ? shuffle_lane(&part, to, windows, 4)
    : count == 5 ? shuffle_lane(&part, to, windows, 5)
    : count == 6 ? shuffle_lane(&part, to, windows, 6)
                 : shuffle_lane(&part, to, windows, count);
}

void swi_avx2_shuffle_tile(const swi_tile *tile, const swi_shuffle_pattern *pattern) {
    swi_tile part = *tile;
    for (int64_t done = 0; done < tile->slices; done += part.slices) {
        swi_take_slices(&part, tile, done);
        const swi_shuffle_window *windows = pattern->windows;
        for (int64_t lane = 0; lane * LANE < pattern->nbytes; windows += pattern->counts[lane++]) {
            swi_look_ahead(&part.ahead, part.slices * LANE);
            shuffle_any_lane(&part, tile->to + swi_min(lane * LANE, pattern->nbytes - LANE),
                             windows, pattern->counts[lane]);
        }
    }
}
