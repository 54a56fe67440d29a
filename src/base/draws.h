/* Random bits. Draw number n of a stream is a hash of its origin and n (the SplitMix64
 * construction), so any thread can compute any part of it. */
#ifndef SWI_BASE_DRAWS_H
#define SWI_BASE_DRAWS_H

#include <stdint.h>

#define SWI_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t swi_scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t swi_draw(uint64_t origin, uint64_t number) {
    return swi_scramble(origin + SWI_GOLDEN_RATIO * number);
}

#endif
