/* The spatial kernels for one type, NUMBER. BITS is the integer of its size. */
typedef NUMBER VECTOR __attribute__((vector_size(VECTOR_BYTES)));
typedef BITS NAMED(mask) __attribute__((vector_size(VECTOR_BYTES)));

static inline VECTOR NAMED(load)(const NUMBER *from) {
    VECTOR vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

static inline void NAMED(store)(NUMBER *to, VECTOR vector) {
    memcpy(to, &vector, sizeof vector);
}

static inline VECTOR NAMED(splat)(NUMBER number) {
    return number - (VECTOR){0};
}

#include "kernels/portable/correlation_template.h"
#include "kernels/portable/filter_template.h"
#include "kernels/portable/pixel_template.h"
#include "kernels/portable/plane_template.h"

static void NAMED(rescale)(void *to, const void *from, const void *scale, const void *shift,
                           int64_t count, bool vary) {
    NUMBER *out = to;
    const NUMBER *in = from, *scales = scale, *shifts = shift;
    int64_t i = 0;
    if (vary) {
        for (; i + LANES <= count; i += LANES)
            NAMED(store)
        (out + i, NAMED(load)(in + i) * NAMED(load)(scales + i) + NAMED(load)(shifts + i));
    } else {
        for (NUMBER factor = *scales, term = *shifts; i + LANES <= count; i += LANES)
            NAMED(store)(out + i, NAMED(load)(in + i) * factor + term);
    }
    for (; i < count; i++)
        out[i] = in[i] * scales[vary ? i : 0] + shifts[vary ? i : 0];
}

static const swi_spatial_kernels NAMED(kernels) = {.correlate = NAMED(correlate),
                                                   .correlate_panel = NAMED(correlate_panel),
                                                   .correlate_pixels = NAMED(correlate_pixels),
                                                   .correlate_plane = NAMED(correlate_plane),
                                                   .filter = NAMED(filter),
                                                   .rescale = NAMED(rescale),
                                                   .lanes = LANES,
                                                   .panel_vectors = TILE_VECTORS};

#undef NUMBER
#undef BITS
#undef NAMED
#undef MULTIPLY_ADD
