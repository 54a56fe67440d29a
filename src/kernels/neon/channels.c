/* These kernels turn packed pixels into planes and back. One vector from each of n planes holds the
 * same bytes as n vectors of pixels, so both directions are a lookup of n vectors into n, with
 * different indices. */
#include "base/checked.h"
#include "kernels/instruction_sets.h"
#include "kernels/neon/shuffles.h"
#include "kernels/portable/packing_indices.h"

/* The last step goes back over the one before, to end where the planes do. */
SWI_SPECIALISED void rearrange(char *to, const char *from, swi_pixels pixels, bool packs,
                               int64_t channels) {
    uint8x16_t indices[SWI_MAX_CHANNELS], inputs[SWI_MAX_CHANNELS];
    for (int64_t i = 0; i < channels; i++)
        indices[i] = packs ? load_vector(packing_indices_for(pixels.size, channels) + i * SWI_LANE)
                           : stepped_indices(i * pixels.size, channels * pixels.size, pixels.size);
    int64_t length = pixels.count * pixels.size;
    for (int64_t row = 0; row < pixels.rows; row++) {
        for (int64_t next = 0; next < length; next += SWI_LANE) {
            int64_t at = swi_min(next, length - SWI_LANE);
            int64_t planar = row * pixels.row_stride + at, packed = (row * length + at) * channels;
            for (int64_t i = 0; i < channels; i++)
                inputs[i] = load_vector(
                    from + (packs ? planar + i * pixels.plane_stride : packed + i * SWI_LANE));
            for (int64_t i = 0; i < channels; i++)
                store_vector(to +
                                 (packs ? packed + i * SWI_LANE : planar + i * pixels.plane_stride),
                             shuffle(inputs, channels, indices[i]));
        }
    }
}

static void interleave(char *to, const char *from, const swi_pixels *pixels) {
    if (fills_vectors(pixels, SWI_LANE))
        WITH_CHANNELS(pixels->channels, rearrange, to, from, *pixels, true);
    else
        swi_portable_interleave(to, from, pixels);
}

static void deinterleave(char *to, const char *from, const swi_pixels *pixels) {
    if (fills_vectors(pixels, SWI_LANE))
        WITH_CHANNELS(pixels->channels, rearrange, to, from, *pixels, false);
    else
        swi_portable_deinterleave(to, from, pixels);
}

void swi_neon_install_channels(swi_kernels *kernels) {
    list_all_packing_indices();
    kernels->interleave = interleave;
    kernels->deinterleave = deinterleave;
}
