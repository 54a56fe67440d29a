/* The template of all the vector kernels of a float dtype. BITS is the unsigned integer of T's
 * size. */
#include "kernels/portable/vector_template.h"

#include "kernels/portable/correlation_template.h"
#include "kernels/portable/math_template.h"
#include "kernels/portable/pixel_template.h"
#include "kernels/portable/plane_template.h"
#include "kernels/portable/resample_template.h"
#include "kernels/portable/row_template.h"

static void OF(rescale)(void *to, const void *from, const void *scale, const void *shift,
                        int64_t count, bool vary) {
    T *out = to;
    const T *in = from, *scales = scale, *shifts = shift;
    int64_t i = 0;
    if (vary) {
        for (; i + LANES <= count; i += LANES)
            OF(store)(out + i, OF(load)(in + i) * OF(load)(scales + i) + OF(load)(shifts + i));
    } else {
        for (T factor = *scales, term = *shifts; i + LANES <= count; i += LANES)
            OF(store)(out + i, OF(load)(in + i) * factor + term);
    }
    for (; i < count; i++)
        out[i] = in[i] * scales[vary ? i : 0] + shifts[vary ? i : 0];
}

static const swi_spatial_kernels OF(spatial_kernels) = {.correlate = OF(correlate),
                                                        .correlate_panel = OF(correlate_panel),
                                                        .correlate_pixels = OF(correlate_pixels),
                                                        .correlate_plane = OF(correlate_plane),
                                                        .resample = OF(resample),
                                                        .rescale = OF(rescale),
                                                        .lanes = LANES,
                                                        .panel_vectors = TILE_VECTORS};

static void OF(install)(swi_kernels *kernels) {
    kernels->rows[OF(SW)] = &OF(row_kernels);
    kernels->spatial[OF(SW)] = &OF(spatial_kernels);
    swi_map_kernel **maps = kernels->maps.of[OF(SW)];
    maps[SWI_GELU] = OF(map_gelu);
    maps[SWI_GELU_TANH] = OF(map_gelu_tanh);
    maps[SWI_SILU] = OF(map_silu);
    maps[SWI_LEAKY_RELU] = OF(map_leaky_relu);
}

#include "kernels/portable/product_template.h" /* It undefines BITS, T and DTYPE. */
