/* Any rearrangement of the bytes of a few vectors. A vector of the result is described by its
 * indices: for each of its bytes, the position in the inputs laid end to end. */
#ifndef SWI_KERNELS_NEON_SHUFFLES_H
#define SWI_KERNELS_NEON_SHUFFLES_H

#include <arm_neon.h>

#include "kernels/kernels.h"

static inline uint8x16_t load_vector(const void *from) {
    return vld1q_u8(from);
}

static inline void store_vector(void *to, uint8x16_t vector) {
    vst1q_u8(to, vector);
}

/* A lookup leaves alone the bytes whose indices are past its table. Relative to one input, the
 * indices into all the others lie past it, modulo 256. */
SWI_SPECIALISED uint8x16_t shuffle(const uint8x16_t *inputs, int64_t count, uint8x16_t indices) {
    uint8x16_t output = vqtbl1q_u8(inputs[0], indices);
    for (int64_t i = 1; i < count; i++)
        output =
            vqtbx1q_u8(output, inputs[i], vsubq_u8(indices, vdupq_n_u8((uint8_t)(i * SWI_LANE))));
    return output;
}

/* Returns the indices of items of `size` bytes, a power of two, that start at `first` and are
 * `step` apart. */
static inline uint8x16_t stepped_indices(int64_t first, int64_t step, int64_t size) {
    static const uint8_t counting[SWI_LANE] = {0, 1, 2,  3,  4,  5,  6,  7,
                                               8, 9, 10, 11, 12, 13, 14, 15};
    uint8x16_t bytes = load_vector(counting);
    uint8x16_t within = vandq_u8(bytes, vdupq_n_u8((uint8_t)(size - 1)));
    return vmlaq_u8(vaddq_u8(within, vdupq_n_u8((uint8_t)first)), vsubq_u8(bytes, within),
                    vdupq_n_u8((uint8_t)(step / size)));
}

#endif
