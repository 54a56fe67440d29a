/* These kernels turn packed pixels into planes and back. One lane from each of n planes holds the
 * same bytes as n lanes of pixels, so both directions are a shuffle of n lanes into n, with
 * different indices. */
#include "base/checked.h"
#include "base/cpu.h"
#include "kernels/avx2/lanes.h"
#include "kernels/instruction_sets.h"
#include "kernels/portable/packing_indices.h"

enum {
    LOOKAHEAD = 512 /* The CPU does not prefetch rows that it sees a line at a time. */
};

SWI_SPECIALISED __m256i shuffle(const __m256i *inputs, int64_t count, __m256i indices) {
    __m256i output = _mm256_setzero_si256();
    for (int64_t i = 0; i < count; i++)
        output = _mm256_or_si256(output, _mm256_shuffle_epi8(inputs[i], mask_for_lane(indices, i)));
    return output;
}

/* In both directions the last step goes back over the one before, to end where the planes do. */
SWI_SPECIALISED void pack(char *to, const char *from, swi_pixels pixels, int64_t channels) {
    const uint8_t *listed = packing_indices_for(pixels.size, channels);
    __m256i indices[SWI_MAX_CHANNELS], inputs[SWI_MAX_CHANNELS];
    for (int64_t i = 0; i < channels; i++)
        indices[i] = load_in_both_lanes(listed + i * LANE);
    int64_t length = pixels.count * pixels.size;
    for (int64_t row = 0; row < pixels.rows; row++) {
        const char *planes = from + row * pixels.row_stride;
        for (int64_t next = 0; next < length; next += VECTOR) {
            int64_t at = swi_min(next, length - VECTOR);
            for (int64_t i = 0; i < channels; i++) {
                inputs[i] = load_vector(planes + i * pixels.plane_stride + at);
                swi_prefetch(planes, i * pixels.plane_stride + at + LOOKAHEAD);
            }
            char *low = to + (row * length + at) * channels, *high = low + channels * LANE;
            for (int64_t i = 0; i < channels; i++)
                store_lanes(low + i * LANE, high + i * LANE, shuffle(inputs, channels, indices[i]));
        }
    }
}

SWI_SPECIALISED void unpack(char *to, const char *from, swi_pixels pixels, int64_t channels) {
    __m256i indices[SWI_MAX_CHANNELS], inputs[SWI_MAX_CHANNELS];
    for (int64_t i = 0; i < channels; i++)
        indices[i] = stepped_indices(i * pixels.size, channels * pixels.size, pixels.size);
    int64_t length = pixels.count * pixels.size;
    for (int64_t row = 0; row < pixels.rows; row++) {
        char *planes = to + row * pixels.row_stride;
        for (int64_t next = 0; next < length; next += VECTOR) {
            int64_t at = swi_min(next, length - VECTOR);
            const char *low = from + (row * length + at) * channels, *high = low + channels * LANE;
            for (int64_t i = 0; i < channels; i++)
                inputs[i] = load_lanes(low + i * LANE, high + i * LANE);
            for (int64_t i = 0; i < channels; i++)
                store_vector(planes + i * pixels.plane_stride + at,
                             shuffle(inputs, channels, indices[i]));
        }
    }
}

static void interleave(char *to, const char *from, const swi_pixels *pixels) {
    if (fills_vectors(pixels, VECTOR))
        WITH_CHANNELS(pixels->channels, pack, to, from, *pixels);
    else
        swi_portable_interleave(to, from, pixels);
}

static void deinterleave(char *to, const char *from, const swi_pixels *pixels) {
    if (fills_vectors(pixels, VECTOR))
        WITH_CHANNELS(pixels->channels, unpack, to, from, *pixels);
    else
        swi_portable_deinterleave(to, from, pixels);
}

void swi_avx2_install_channels(swi_kernels *kernels) {
    list_all_packing_indices();
    kernels->interleave = interleave;
    kernels->deinterleave = deinterleave;
}
