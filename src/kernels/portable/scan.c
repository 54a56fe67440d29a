#include "kernels/scan.h"

#include "base/floats.h"
#include "kernels/kernels.h"

typedef union {
    uint64_t integer;
    double real;
} total;

/* Unsigned sums wrap to the same bits as signed ones. */
SWI_SPECIALISED void add(sw_dtype dtype, total *sum, const void *from, int64_t i) {
    if (dtype == SW_UINT8)
        sum->integer += ((const uint8_t *)from)[i];
    else if (dtype == SW_INT16)
        sum->integer += ((const uint16_t *)from)[i];
    else if (dtype == SW_INT32)
        sum->integer += ((const uint32_t *)from)[i];
    else if (dtype == SW_INT64)
        sum->integer += ((const uint64_t *)from)[i];
    else if (dtype == SW_FLOAT16)
        sum->real += swi_float16_to_float(((const uint16_t *)from)[i]);
    else if (dtype == SW_BFLOAT16)
        sum->real += swi_bfloat16_to_float(((const uint16_t *)from)[i]);
    else if (dtype == SW_FLOAT32)
        sum->real += ((const float *)from)[i];
    else
        sum->real += ((const double *)from)[i];
}

SWI_SPECIALISED void store(sw_dtype dtype, const total *sum, void *to, int64_t i) {
    if (dtype == SW_UINT8)
        ((uint8_t *)to)[i] = (uint8_t)sum->integer;
    else if (dtype == SW_INT16)
        ((uint16_t *)to)[i] = (uint16_t)sum->integer;
    else if (dtype == SW_INT32)
        ((uint32_t *)to)[i] = (uint32_t)sum->integer;
    else if (dtype == SW_INT64)
        ((uint64_t *)to)[i] = sum->integer;
    else if (dtype == SW_FLOAT16)
        ((uint16_t *)to)[i] = swi_float16_from_double(sum->real);
    else if (dtype == SW_BFLOAT16)
        ((uint16_t *)to)[i] = swi_bfloat16_from_float((float)sum->real);
    else if (dtype == SW_FLOAT32)
        ((float *)to)[i] = (float)sum->real;
    else
        ((double *)to)[i] = sum->real;
}

SWI_SPECIALISED void scan(sw_dtype dtype, swi_scan_block block) {
    if (block.width == 1) {
        total sum = {0};
        for (int64_t n = 0; n < block.depth; n++) {
            add(dtype, &sum, block.from, n * block.step);
            store(dtype, &sum, block.to, n * block.step);
        }
        return;
    }
    total sums[SWI_MAX_SCAN_WIDTH];
    memset(sums, 0, (size_t)block.width * sizeof *sums);
    for (int64_t n = 0; n < block.depth; n++) {
        for (int64_t i = 0; i < block.width; i++)
            add(dtype, &sums[i], block.from, n * block.step + i);
        for (int64_t i = 0; i < block.width; i++)
            store(dtype, &sums[i], block.to, n * block.step + i);
    }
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
