/* Running sums. */
#include "base/floats.h"
#include "base/interrupt.h"
#include "kernels/kernels.h"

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

static inline bool gives_up(bool is_deep, int64_t line) {
    return is_deep && (line + 1) % LINES_PER_LOOK == 0 && swi_is_abandoned();
}

/* A stack whose lines are single elements keeps its sum in a register. Shallow stacks have loops of
 * their own, which make no calls. */
#define DEFINE_SCAN(dtype, T, Sum, widen, narrow)                                                  \
    SWI_SPECIALISED void scan_stacks_##dtype(swi_scan_block block, bool is_deep) {                 \
        const T *from = block.from;                                                                \
        for (int64_t first = 0; first < block.count * block.depth; first += block.depth) {         \
            if (block.width == 1) {                                                                \
                Sum sum = 0;                                                                       \
                for (int64_t n = first; !is_deep && n < first + block.depth; n++)                  \
                    ((T *)block.to)[n * block.step] = narrow(sum += widen(from[n * block.step]));  \
                SWI_EACH_STRETCH (begin, end, is_deep ? block.depth : 0)                           \
                    for (int64_t n = first + begin; n < first + end; n++)                          \
                        ((T *)block.to)[n * block.step] =                                          \
                            narrow(sum += widen(from[n * block.step]));                            \
                continue;                                                                          \
            }                                                                                      \
            Sum sums[SWI_MAX_SCAN_WIDTH];                                                          \
            memset(sums, 0, (size_t)block.width * sizeof *sums);                                   \
            for (int64_t n = first; n < first + block.depth && !gives_up(is_deep, n); n++) {       \
                for (int64_t i = 0; i < block.width; i++)                                          \
                    sums[i] += widen(from[n * block.step + i]);                                    \
                for (int64_t i = 0; i < block.width; i++)                                          \
                    ((T *)block.to)[n * block.step + i] = narrow(sums[i]);                         \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    SWI_OUT_OF_LINE void scan_deep_##dtype(swi_scan_block block) {                                 \
        scan_stacks_##dtype(block, true);                                                          \
    }                                                                                              \
    SWI_OUT_OF_LINE void scan_##dtype(swi_scan_block block) {                                      \
        scan_stacks_##dtype(block, false);                                                         \
    }
SCANNED_DTYPES(DEFINE_SCAN)

#define LIST_SCAN(dtype, ...) [SW_##dtype] = {scan_##dtype, scan_deep_##dtype},
void swi_scan_lines(const swi_scan_block *block, sw_dtype dtype) {
    static void (*const scans[][2])(swi_scan_block) = {SCANNED_DTYPES(LIST_SCAN)};
    scans[dtype == SW_INT8 ? SW_UINT8 : dtype][block->depth > LINES_PER_LOOK](*block);
}
