/* Running sums. */
#include "base/floats.h"
#include "base/interrupt.h"
#include "kernels/reductions.h"

/* X(dtype, an element's type, the sum's type, what widens an element, what narrows a sum). Unsigned
 * sums wrap to the same bits as signed ones. */
#define SCANNED_DTYPES(X)                                                                          \
    X(UINT8, uint8_t, uint64_t, (uint64_t), (uint8_t))                                             \
    X(INT16, uint16_t, uint64_t, (uint64_t), (uint16_t))                                           \
    X(INT32, uint32_t, uint64_t, (uint64_t), (uint32_t))                                           \
    X(INT64, uint64_t, uint64_t, (uint64_t), (uint64_t))                                           \
    X(FLOAT16, uint16_t, double, swi_float16_to_float, swi_float16_from_double)                    \
    X(BFLOAT16, uint16_t, double, swi_bfloat16_to_float, bfloat16_from_double)                     \
    X(FLOAT32, float, double, (double), (float))                                                   \
    X(FLOAT64, double, double, (double), (double))

static inline uint16_t bfloat16_from_double(double x) {
    return swi_bfloat16_from_float((float)x);
}

enum {
    LINES_PER_LOOK = 4096 /* A deep stack looks for an interruption after so many wide lines. */
};

/* A stack whose lines are single elements keeps its sum in a register. */
#define DEFINE_SCAN(dtype, T, Sum, widen, narrow)                                                  \
    static void scan_##dtype(swi_scan_block block) {                                               \
        const T *from = block.from;                                                                \
        for (int64_t first = 0; first < block.count * block.depth; first += block.depth) {         \
            if (block.width == 1) {                                                                \
                Sum sum = 0;                                                                       \
                SWI_EACH_STRETCH (begin, end, block.depth)                                         \
                    for (int64_t n = first + begin; n < first + end; n++)                          \
                        ((T *)block.to)[n * block.step] =                                          \
                            narrow(sum += widen(from[n * block.step]));                            \
                continue;                                                                          \
            }                                                                                      \
            Sum sums[SWI_MAX_SCAN_WIDTH];                                                          \
            memset(sums, 0, (size_t)block.width * sizeof *sums);                                   \
            for (int64_t n = first; n < first + block.depth; n++) {                                \
                if ((n + 1) % LINES_PER_LOOK == 0 && swi_is_abandoned())                           \
                    return;                                                                        \
                for (int64_t i = 0; i < block.width; i++)                                          \
                    sums[i] += widen(from[n * block.step + i]);                                    \
                for (int64_t i = 0; i < block.width; i++)                                          \
                    ((T *)block.to)[n * block.step + i] = narrow(sums[i]);                         \
            }                                                                                      \
        }                                                                                          \
    }
SCANNED_DTYPES(DEFINE_SCAN)

#define LIST_SCAN(dtype, ...) [SW_##dtype] = scan_##dtype,
void swi_scan_lines(const swi_scan_block *block, sw_dtype dtype) {
    static void (*const scans[])(swi_scan_block) = {SCANNED_DTYPES(LIST_SCAN)};
    scans[dtype == SW_INT8 ? SW_UINT8 : dtype](*block);
}
