/* Loads and stores. AVX2 shuffles within two lanes of 16 bytes, so the kernels give each lane its
 * own part of the work, and let loads and stores move data between lanes. */
#ifndef SWI_KERNELS_AVX2_LANES_H
#define SWI_KERNELS_AVX2_LANES_H

#include <immintrin.h>

enum {
    LANE = 16,
    VECTOR = 32
};

static inline __m256i load_vector(const char *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}

static inline void store_vector(char *to, __m256i vector) {
    _mm256_storeu_si256((__m256i *)to, vector);
}

static inline __m256i load_lanes(const char *low, const char *high) {
    return _mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
}

static inline __m256i load_in_both_lanes(const void *from) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}

static inline void store_lanes(char *low, char *high, __m256i vector) {
    _mm256_storeu2_m128i((__m128i *)high, (__m128i *)low, vector);
}

/* Writes a whole line past the cache. */
static inline void stream_line(char *to, __m256i low, __m256i high) {
    _mm256_stream_si256((__m256i *)to, low);
    _mm256_stream_si256((__m256i *)(to + VECTOR), high);
}

#endif
