/* Include this after defining the type LANES_VECTOR, and zip(a, b, pair, size), which interleaves
 * the items of each lane of two vectors into a pair of vectors. */

/* Transposes the square of n x n items in each lane of n vectors. Write an item's place as the bits
 * of its vector and then those of its position. Zipping vector i with vector i + n/2 rotates these
 * bits left by one, so log2(n) rounds exchange the two halves. */
SWI_SPECIALISED void transpose_lanes(LANES_VECTOR *vectors, int64_t size) {
    const int64_t side = SWI_LANE / size, half = side / 2, rounds = __builtin_ctzll(side);
#pragma GCC unroll 4
    for (int round = 0; round < rounds; round++) {
        LANES_VECTOR zipped[SWI_LANE];
#pragma GCC unroll 8
        for (int64_t i = 0; i < half; i++)
            zip(vectors[i], vectors[i + half], &zipped[2 * i], size);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            vectors[i] = zipped[i];
    }
}
