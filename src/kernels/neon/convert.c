#include <arm_neon.h>

#include "base/floats.h"
#include "kernels/instruction_sets.h"

static void narrow_to_float16(void *restrict out, const void *restrict in, int64_t count) {
    uint16_t *to = out;
    const float *from = in;
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        float16x4_t low = vcvt_f16_f32(vld1q_f32(from + i));
        vst1q_u16(to + i, vreinterpretq_u16_f16(vcvt_high_f16_f32(low, vld1q_f32(from + i + 4))));
    }
    for (; i < count; i++)
        to[i] = swi_float16_from_float(from[i]);
}

static void widen_from_float16(void *restrict out, const void *restrict in, int64_t count) {
    float *to = out;
    const uint16_t *from = in;
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        float16x8_t halves = vreinterpretq_f16_u16(vld1q_u16(from + i));
        vst1q_f32(to + i, vcvt_f32_f16(vget_low_f16(halves)));
        vst1q_f32(to + i + 4, vcvt_high_f32_f16(halves));
    }
    for (; i < count; i++)
        to[i] = swi_float16_to_float(from[i]);
}

void swi_neon_install_conversions(swi_kernels *kernels) {
    kernels->convert[SW_FLOAT16][SW_FLOAT32] = narrow_to_float16;
    kernels->convert[SW_FLOAT32][SW_FLOAT16] = widen_from_float16;
}
