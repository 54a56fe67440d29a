#include "io/zip/deflate.h"
#include "kernels/kernels.h"
#include "support/formats.h"
#include "support/testing.h"

static uint32_t bit_by_bit(uint32_t crc, const unsigned char *bytes, int64_t count) {
    crc = ~crc;
    for (int64_t i = 0; i < 8 * count; i++)
        crc = crc >> 1 ^ ((crc ^ bytes[i / 8] >> i % 8) & 1 ? 0xedb88320 : 0);
    return ~crc;
}

TEST(checksums_of_any_length_start_and_alignment) {
    skip_unless_every_format_is_built();
    static unsigned char bytes[(2 << 20) + 100];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)random_bits(&seed);
    for (int table = 0; swi_kernels_at(table); table++) {
        swi_activate_kernels(swi_kernels_at(table));
        for (int64_t count = 0; count < 700; count++) {
            uint32_t crc = (uint32_t)random_bits(&seed);
            const unsigned char *start = bytes + count % 17;
            assert_int_equal(swi_crc32(crc, start, count), bit_by_bit(crc, start, count));
        }
        assert_int_equal(swi_crc32(7, bytes, sizeof bytes), bit_by_bit(7, bytes, sizeof bytes));
    }
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(checksums_of_any_length_start_and_alignment));
}
