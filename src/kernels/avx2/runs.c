/* These kernels copy stepped and reversed runs by shuffles, and stream stores past the cache. */
#include "base/cpu.h"
#include "kernels/avx2/lanes.h"
#include "kernels/instruction_sets.h"
#include "kernels/portable/copies.h"

enum {
    MAX_LANES = 4,
    LOOKAHEAD = 2048 /* bytes */
};

/* Each lane of output comes from `lanes` lanes of input. With a step of several items those end in
 * a gap, which must not be the one after the last item, so that item is left to the caller. Returns
 * how many items were copied. */
SWI_SPECIALISED int64_t gather(char *to, const char *from, int64_t step, int64_t count,
                               int64_t size, int64_t lanes) {
    int64_t span = step < 0 ? -lanes * LANE : lanes * LANE;
    int64_t first = step < 0 ? lanes * LANE - size : 0;
    __m256i indices = stepped_indices(first, step, size), masks[MAX_LANES];
    for (int64_t lane = 0; lane < lanes; lane++)
        masks[lane] = mask_for_lane(indices, lane);
    int64_t vectors = (lanes > 1 ? count - 1 : count) * size / VECTOR;
    for (int64_t i = 0; i < vectors; i++) {
        const char *input = from + (2 * i * span - first);
        swi_prefetch(input, step < 0 ? -LOOKAHEAD : LOOKAHEAD);
        __m256i output = _mm256_setzero_si256();
        for (int64_t lane = 0; lane < lanes; lane++) {
            __m256i part = load_lanes(input + lane * LANE, input + span + lane * LANE);
            output = _mm256_or_si256(output, _mm256_shuffle_epi8(part, masks[lane]));
        }
        store_vector(to + i * VECTOR, output);
    }
    return vectors * VECTOR >> __builtin_ctzll(size);
}

static int64_t gather_if_near(char *to, const char *from, int64_t step, int64_t count,
                              int64_t size) {
    int64_t distance = swi_abs(step);
    return step == -size          ? gather(to, from, step, count, size, 1)
           : distance == 2 * size ? gather(to, from, step, count, size, 2)
           : distance == 3 * size ? gather(to, from, step, count, size, 3)
           : distance == 4 * size ? gather(to, from, step, count, size, 4)
                                  : 0;
}

void swi_avx2_copy_run(char *to, int64_t to_step, const char *from, int64_t from_step,
                       int64_t count, int64_t size) {
    int64_t done = 0;
    if (to_step == size && count * size > VECTOR && swi_shares_lane(size))
        done = gather_if_near(to, from, from_step, count, size);
    if (done == count)
        return;
    if (to_step == size && from_step == 0 && suits_fill(count, size))
        fill_run(to, from, count, size);
    else if (to_step == size && (from_step == size || from_step == 0))
        swi_portable_copy_run(to, to_step, from, from_step, count, size);
    else
        copy_run_by_items(to + done * to_step, to_step, from + done * from_step, from_step,
                          count - done, size);
}

/* Only whole lines are streamed: memory would have to read the rest of a part of one. */
static void stream(char *to, const char *from, int64_t nbytes) {
    int64_t done = swi_min((int64_t)(-(uintptr_t)to % SWI_CACHE_LINE), nbytes);
    if (done > 0)
        memcpy(to, from, (size_t)done);
    for (; done + SWI_CACHE_LINE <= nbytes; done += SWI_CACHE_LINE)
        stream_line(to + done, load_vector(from + done), load_vector(from + done + VECTOR));
    if (done < nbytes)
        memcpy(to + done, from + done, (size_t)(nbytes - done));
}

static void end_streaming(void) {
    _mm_sfence();
}

void swi_avx2_install_runs(swi_kernels *kernels) {
    kernels->copy_run = swi_avx2_copy_run;
    kernels->stream = stream;
    kernels->end_streaming = end_streaming;
}
