#include "support/testing.h"

#include <stdlib.h>

int case_count(int usual) {
    const char *setting = getenv("FEWER_CASES");
    return setting && *setting ? (int)swi_divide_up(usual, 10) : usual;
}

uint64_t random_bits(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = (*seed ^ (*seed >> 32)) * 0xd6e8feb86659fd93U;
    return bits ^ (bits >> 32);
}

int64_t random_between(uint64_t *seed, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(seed) % (uint64_t)(high - low + 1));
}
