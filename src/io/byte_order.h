/* Little-endian integers, as files hold them: `width` bytes, the lowest first. */
#ifndef SWI_IO_BYTE_ORDER_H
#define SWI_IO_BYTE_ORDER_H

#include "base/text.h"

static inline bool swi_is_big_endian(void) {
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
}

static inline uint64_t swi_read_le(const void *bytes, int width) {
    uint64_t value = 0;
    for (int i = 0; i < width; i++)
        value |= (uint64_t)((const unsigned char *)bytes)[i] << 8 * i;
    return value;
}

static inline void swi_text_le(swi_text *text, uint64_t value, int width) {
    char bytes[8];
    for (int i = 0; i < 8; i++)
        bytes[i] = (char)(value >> 8 * i);
    swi_text_add_bytes(text, bytes, (size_t)width);
}

#endif
