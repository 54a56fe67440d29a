/* Shortening a CRC-32's input with carry-less multiplication, several times faster than tables. */
#ifndef SWI_IO_CRC_FOLDING_H
#define SWI_IO_CRC_FOLDING_H

#include <stddef.h>
#include <stdint.h>

enum {
    SWI_FOLDED_SIZE = 64
};

/* Folds a first part of `bytes`, and returns its length, which is 0 if the CPU cannot or the input
 * is short. Continuing UINT32_MAX over `folded` then gives what continuing `crc` over the part
 * would. */
size_t swi_crc_fold(uint32_t crc, const unsigned char *bytes, size_t count,
                    unsigned char folded[SWI_FOLDED_SIZE]);

#endif
