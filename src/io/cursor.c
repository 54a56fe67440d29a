#include "io/cursor.h"

#include <errno.h>

#include "base/memory.h"

enum {
    FIRST_REFILL = 1024, /* often only a header is wanted */
    BUFFER_SIZE = 128 << 10
};

bool swi_check_length(swi_subject *subject, const swi_input *input, int64_t start, int64_t count) {
    return count <= input->size - start ||
           swi_reject(subject,
                      "the file is truncated: its header promises {0 byte} of data, and it holds "
                      "{1}" SWI_AGAIN,
                      SWI_FACTS(count, swi_max(0, input->size - start)));
}

bool swi_read_at(swi_subject *subject, swi_input *input, int64_t start, void *bytes,
                 int64_t count) {
    int number = swi_input_read(input, start, bytes, count);
    return number ? swi_system_failed(subject, number)
                  : swi_check_length(subject, input, start, count);
}

static bool read_packed(swi_cursor *cursor, void *bytes, int64_t count) {
    const swi_member *member = &cursor->member;
    int64_t start = member->start + cursor->packed_position;
    int number = swi_input_read(cursor->input, start, bytes, count);
    cursor->packed_position += count;
    if (number)
        return swi_system_failed(cursor->subject, number);
    return swi_check_length(cursor->subject, cursor->input, member->start, member->packed_size);
}

static bool refill(swi_cursor *cursor) {
    int64_t count = swi_min(cursor->packed_position ? BUFFER_SIZE : FIRST_REFILL,
                            cursor->member.packed_size - cursor->packed_position);
    cursor->packed = (swi_stretch){cursor->buffer, count};
    return read_packed(cursor, cursor->buffer, count);
}

static bool read_deflated(swi_cursor *cursor, swi_stretch room) {
    if (!cursor->inflater) {
        cursor->buffer = swi_allocate((size_t)swi_min(BUFFER_SIZE, cursor->member.packed_size));
        cursor->inflater = cursor->buffer ? swi_inflater_new() : NULL;
    }
    if (!cursor->inflater)
        return false;
    while (room.count) {
        if (!cursor->packed.count && !refill(cursor))
            return false;
        int number = swi_inflate(cursor->inflater, &cursor->packed, &room);
        if (number == EILSEQ)
            return swi_reject_part(cursor->subject, "member", cursor->member.name,
                                   "is damaged: it does not decompress to the bytes that its "
                                   "checksum covers" SWI_AGAIN,
                                   NULL);
        if (number)
            return swi_system_failed(cursor->subject, number);
    }
    return true;
}

bool swi_cursor_read(swi_cursor *cursor, void *bytes, int64_t count) {
    if (!(cursor->member.is_deflated ? read_deflated(cursor, (swi_stretch){bytes, count})
                                     : read_packed(cursor, bytes, count)))
        return false;
    if (cursor->member.crc)
        cursor->crc = swi_crc32(cursor->crc, bytes, count);
    cursor->position += count;
    return true;
}

bool swi_cursor_skip(swi_cursor *cursor, int64_t count) {
    int64_t size = swi_min(count, 4 << 20);
    void *piece = count ? swi_allocate((size_t)size) : NULL;
    while (piece && count && swi_cursor_read(cursor, piece, swi_min(count, size)))
        count -= swi_min(count, size);
    swi_free(piece);
    return count == 0;
}

bool swi_cursor_verify(swi_cursor *cursor) {
    if (cursor->member.crc && !swi_cursor_skip(cursor, swi_cursor_left(cursor)))
        return false;
    return cursor->crc == cursor->member.crc ||
           swi_reject_part(cursor->subject, "member", cursor->member.name,
                           "is damaged: it fails its CRC-32 checksum" SWI_AGAIN, NULL);
}

void swi_cursor_close(swi_cursor *cursor) {
    swi_inflater_free(cursor->inflater);
    swi_free(cursor->buffer);
}
