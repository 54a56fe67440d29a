/* Means and sums of squared distances from them, of float32 or float64, worked out in float64.
 *
 * A block is read twice: once for its mean, and once for the distances. The mean is taken relative
 * to the first element, so that equal elements give exactly 0. */
#ifndef SWI_KERNELS_PORTABLE_MOMENTS_H
#define SWI_KERNELS_PORTABLE_MOMENTS_H

#include "kernels/portable/reducer_loops.h"

SWI_SPECIALISED double element_at(sw_dtype dtype, const char *line, int64_t i) {
    return dtype == SW_FLOAT32 ? ((const float *)line)[i] : ((const double *)line)[i];
}

/* Returns the element's distance from `centre`, to the power 1 or 2. */
SWI_SPECIALISED double distance(sw_dtype dtype, int power, const char *line, int64_t i,
                                double centre) {
    double difference = element_at(dtype, line, i) - centre;
    return power == 2 ? difference * difference : difference;
}

SWI_SPECIALISED double four_distances(sw_dtype dtype, int power, const char *line, int64_t step,
                                      int64_t i, double centre) {
    return (distance(dtype, power, line, i, centre) +
            distance(dtype, power, line + step, i, centre)) +
           (distance(dtype, power, line + 2 * step, i, centre) +
            distance(dtype, power, line + 3 * step, i, centre));
}

SWI_SPECIALISED void sum_distances(sw_dtype dtype, int power, double *restrict sums,
                                   const double *restrict centres, swi_block block) {
    EACH_LANE (i, block.width)
        sums[i] = 0;
    int64_t n = 0, step = block.step;
    for (; n + 4 <= block.depth; n += 4)
        EACH_LANE (i, block.width)
            sums[i] += four_distances(dtype, power, block.data + n * step, step, i, centres[i]);
    for (; n < block.depth; n++)
        EACH_LANE (i, block.width)
            sums[i] += distance(dtype, power, block.data + n * step, i, centres[i]);
}

SWI_SPECIALISED double sum_run_distances(sw_dtype dtype, int power, const char *run, int64_t count,
                                         double centre) {
    enum {
        LANES = 8
    };
    double sums[LANES], centres[LANES];
    for (int i = 0; i < LANES; i++)
        centres[i] = centre;
    int64_t step = LANES * (dtype == SW_FLOAT32 ? sizeof(float) : sizeof(double));
    sum_distances(dtype, power, sums, centres,
                  (swi_block){.data = run, .width = LANES, .depth = count / LANES, .step = step});
    double total =
        ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
    for (int64_t i = count - count % LANES; i < count; i++)
        total += distance(dtype, power, run, i, centre);
    return total;
}

SWI_SPECIALISED void moments_along(sw_dtype dtype, swi_moments *restrict moments,
                                   const swi_block *block) {
    double count = (double)block->depth;
    for (int64_t i = 0; i < block->width; i++) {
        const char *run = block->data + i * block->step;
        double mean = element_at(dtype, run, 0);
        mean += sum_run_distances(dtype, 1, run, block->depth, mean) / count;
        moments[i] = (swi_moments){.squares = sum_run_distances(dtype, 2, run, block->depth, mean),
                                   .mean = mean,
                                   .count = count};
    }
}

SWI_SPECIALISED void moments_across(sw_dtype dtype, swi_moments *restrict moments,
                                    const swi_block *block) {
    double means[SWI_MAX_PARTIALS_BYTES / sizeof *moments];
    double sums[SWI_MAX_PARTIALS_BYTES / sizeof *moments], count = (double)block->depth;
    swi_block whole = *block;
    EACH_LANE (i, whole.width)
        means[i] = element_at(dtype, whole.data, i);
    sum_distances(dtype, 1, sums, means, whole);
    EACH_LANE (i, whole.width)
        means[i] += sums[i] / count;
    sum_distances(dtype, 2, sums, means, whole);
    EACH_LANE (i, whole.width)
        moments[i] = (swi_moments){.squares = sums[i], .mean = means[i], .count = count};
}

/* Moving the centre of n elements by d from their mean adds n d^2 to their squares. The joint mean
 * divides the gap between the two means in the ratio of the counts, and the two additions come to
 * gap^2 n1 n2 / (n1 + n2). Nothing is subtracted, so nothing cancels. */
SWI_SPECIALISED void moments_merge(sw_dtype dtype, swi_moments *restrict moments,
                                   const swi_moments *restrict others, int64_t width) {
    (void)dtype;
    for (int64_t i = 0; i < width; i++) {
        swi_moments a = moments[i], b = others[i];
        double gap = b.mean - a.mean, count = a.count + b.count, shift = gap * (b.count / count);
        moments[i] = (swi_moments){.squares = a.squares + b.squares + gap * shift * a.count,
                                   .mean = a.mean + shift,
                                   .count = count};
    }
}

#endif
