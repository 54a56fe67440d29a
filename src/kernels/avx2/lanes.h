/* Loads, stores and shuffles. AVX2 shuffles within two lanes of 16 bytes, so the kernels give each
 * lane its own part of the work, and let loads and stores move data between lanes. A shuffle is
 * given by its indices: for each byte of a lane of the result, a position in the input lanes laid
 * end to end. */
#ifndef SWI_KERNELS_AVX2_LANES_H
#define SWI_KERNELS_AVX2_LANES_H

#include <immintrin.h>
#include <stdint.h>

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

/* Returns the mask with which a byte shuffle takes input `lane`'s share of the indices, and zeroes
 * the rest. Relative to that lane its own indices are 0 to 15 and all others more, modulo 256.
 * Adding 0x70 with saturation keeps the low four bits of the first kind and sets the top bit of the
 * second. */
static inline __m256i mask_for_lane(__m256i indices, int64_t lane) {
    __m256i relative = _mm256_sub_epi8(indices, _mm256_set1_epi8((char)(lane * LANE)));
    return _mm256_adds_epu8(relative, _mm256_set1_epi8(0x70));
}

/* Returns the indices of items of `size` bytes, a power of two, that start at `first` and are
 * `step` apart. */
static inline __m256i stepped_indices(int64_t first, int64_t step, int64_t size) {
    static const uint8_t counting[LANE] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    __m256i bytes = load_in_both_lanes(counting);
    __m256i within = _mm256_and_si256(bytes, _mm256_set1_epi8((char)(size - 1)));
    __m256i starts = _mm256_sub_epi8(bytes, within);
    __m256i factor = _mm256_set1_epi16((short)((step < 0 ? -step : step) >> __builtin_ctzll(size)));
    __m256i spread =
        _mm256_sign_epi8(_mm256_mullo_epi16(starts, factor), _mm256_set1_epi8(step < 0 ? -1 : 1));
    return _mm256_add_epi8(_mm256_add_epi8(spread, within), _mm256_set1_epi8((char)first));
}

#endif
