/* These tables say where each byte of packed pixels lies, among one lane from each plane laid end
 * to end. */
#ifndef SWI_KERNELS_PORTABLE_PACKING_INDICES_H
#define SWI_KERNELS_PORTABLE_PACKING_INDICES_H

#include "base/checked.h"
#include "kernels/kernels.h"

/* It is indexed by the base 2 logarithm of the item size, and by the number of channels. */
static uint8_t packing_indices[4][SWI_MAX_CHANNELS + 1][SWI_MAX_CHANNELS * SWI_LANE];

static inline const uint8_t *packing_indices_for(int64_t size, int64_t channels) {
    return packing_indices[__builtin_ctzll(size)][channels];
}

static inline void list_packing_indices(uint8_t *indices, int channels, int size) {
    for (int start = 0; start < SWI_LANE; start += size) {
        for (int channel = 0; channel < channels; channel++) {
            for (int byte = 0; byte < size; byte++)
                *indices++ = (uint8_t)(channel * SWI_LANE + start + byte);
        }
    }
}

/* Says whether the planes are of items that can be shuffled, and fill a vector of `nbytes`. */
static inline bool fills_vectors(const swi_pixels *pixels, int64_t nbytes) {
    return swi_shares_lane(pixels->size) && pixels->count * pixels->size >= nbytes;
}

/* Calls function(..., channels) with a constant for the usual numbers of channels. */
#define WITH_CHANNELS(channels, function, ...)                                                     \
    ((channels) == 2   ? function(__VA_ARGS__, 2)                                                  \
     : (channels) == 3 ? function(__VA_ARGS__, 3)                                                  \
     : (channels) == 4 ? function(__VA_ARGS__, 4)                                                  \
                       : function(__VA_ARGS__, channels))

static inline void list_all_packing_indices(void) {
    for (size_t shift = 0; shift < SWI_COUNT(packing_indices); shift++) {
        for (int channels = 2; channels <= SWI_MAX_CHANNELS; channels++)
            list_packing_indices(packing_indices[shift][channels], channels, 1 << shift);
    }
}

#endif
