#include "kernels/scan.h"

#include "base/floats.h"
#include "kernels/kernels.h"

/* The sum is in whichever of `integer` and `real` suits the dtype. Unsigned sums wrap to the same
 * bits as signed ones. */
SWI_SPECIALISED void add(sw_dtype dtype, uint64_t *integer, double *real, const void *from,
                         int64_t i) {
    if (dtype == SW_UINT8)
        *integer += ((const uint8_t *)from)[i];
    else if (dtype == SW_INT16)
        *integer += ((const uint16_t *)from)[i];
    else if (dtype == SW_INT32)
        *integer += ((const uint32_t *)from)[i];
    else if (dtype == SW_INT64)
        *integer += ((const uint64_t *)from)[i];
    else if (dtype == SW_FLOAT16)
        *real += swi_float16_to_float(((const uint16_t *)from)[i]);
    else if (dtype == SW_BFLOAT16)
        *real += swi_bfloat16_to_float(((const uint16_t *)from)[i]);
    else if (dtype == SW_FLOAT32)
        *real += ((const float *)from)[i];
    else
        *real += ((const double *)from)[i];
}

SWI_SPECIALISED void store(sw_dtype dtype, const uint64_t *integer, const double *real, void *to,
                           int64_t i) {
    if (dtype == SW_UINT8)
        ((uint8_t *)to)[i] = (uint8_t)*integer;
    else if (dtype == SW_INT16)
        ((uint16_t *)to)[i] = (uint16_t)*integer;
    else if (dtype == SW_INT32)
        ((uint32_t *)to)[i] = (uint32_t)*integer;
    else if (dtype == SW_INT64)
        ((uint64_t *)to)[i] = *integer;
    else if (dtype == SW_FLOAT16)
        ((uint16_t *)to)[i] = swi_float16_from_double(*real);
    else if (dtype == SW_BFLOAT16)
        ((uint16_t *)to)[i] = swi_bfloat16_from_float((float)*real);
    else if (dtype == SW_FLOAT32)
        ((float *)to)[i] = (float)*real;
    else
        ((double *)to)[i] = *real;
}

SWI_SPECIALISED void scan_stack(sw_dtype dtype, swi_scan_block block, int64_t first) {
    if (block.width == 1) {
        uint64_t integer = 0;
        double real = 0;
        for (int64_t n = first; n < first + block.depth; n++) {
            add(dtype, &integer, &real, block.from, n * block.step);
            store(dtype, &integer, &real, block.to, n * block.step);
        }
        return;
    }
    union {
        uint64_t integers[SWI_MAX_SCAN_WIDTH];
        double reals[SWI_MAX_SCAN_WIDTH];
    } sums;
    memset(&sums, 0, (size_t)block.width * sizeof(double));
    for (int64_t n = first; n < first + block.depth; n++) {
        for (int64_t i = 0; i < block.width; i++)
            add(dtype, &sums.integers[i], &sums.reals[i], block.from, n * block.step + i);
        for (int64_t i = 0; i < block.width; i++)
            store(dtype, &sums.integers[i], &sums.reals[i], block.to, n * block.step + i);
    }
}

SWI_SPECIALISED void scan(sw_dtype dtype, swi_scan_block block) {
    for (int64_t stack = 0; stack < block.count; stack++)
        scan_stack(dtype, block, stack * block.depth);
}

void swi_scan_lines(const swi_scan_block *block, sw_dtype dtype) {
    if (dtype == SW_UINT8 || dtype == SW_INT8)
        scan(SW_UINT8, *block);
    else if (dtype == SW_INT16)
        scan(SW_INT16, *block);
    else if (dtype == SW_INT32)
        scan(SW_INT32, *block);
    else if (dtype == SW_INT64)
        scan(SW_INT64, *block);
    else if (dtype == SW_FLOAT16)
        scan(SW_FLOAT16, *block);
    else if (dtype == SW_BFLOAT16)
        scan(SW_BFLOAT16, *block);
    else if (dtype == SW_FLOAT32)
        scan(SW_FLOAT32, *block);
    else
        scan(SW_FLOAT64, *block);
}
