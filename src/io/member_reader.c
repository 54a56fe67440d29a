#include "io/member_reader.h"

#include <errno.h>

#include "base/memory.h"

enum {
    FIRST_REFILL = 1024, /* Often only a header is wanted. */
    BUFFER_SIZE = 128 << 10,
    LONGEST_SKIP = 4 << 20
};

bool swi_check_length(swi_io_context *io, const swi_input *input, int64_t start, int64_t count) {
    return count <= input->size - start ||
           swi_refuse_file(
               io,
               "the file is truncated: its header promises {0 byte} of data, and it holds "
               "{1}" SWI_AGAIN,
               SWI_FACTS(count, swi_max(0, input->size - start)));
}

bool swi_read_at(swi_io_context *io, swi_input *input, int64_t start, void *bytes, int64_t count) {
    int errnum = swi_input_read(input, start, bytes, count);
    return errnum ? swi_io_fail_errno(io, errnum) : swi_check_length(io, input, start, count);
}

static bool read_packed(swi_member_reader *reader, void *bytes, int64_t count) {
    const swi_member *member = &reader->member;
    int64_t start = member->start + reader->packed_position;
    int errnum = swi_input_read(reader->input, start, bytes, count);
    reader->packed_position += count;
    if (errnum)
        return swi_io_fail_errno(reader->io, errnum);
    return swi_check_length(reader->io, reader->input, member->start, member->packed_size);
}

static bool refill(swi_member_reader *reader) {
    int64_t count = swi_min(reader->packed_position ? BUFFER_SIZE : FIRST_REFILL,
                            reader->member.packed_size - reader->packed_position);
    reader->packed = (swi_bytes){reader->buffer, count};
    return read_packed(reader, reader->buffer, count);
}

static bool read_deflated(swi_member_reader *reader, swi_bytes room) {
    if (!reader->inflater) {
        reader->buffer = swi_allocate((size_t)swi_min(BUFFER_SIZE, reader->member.packed_size));
        reader->inflater = reader->buffer ? swi_inflater_new() : NULL;
    }
    if (!reader->inflater)
        return false;
    while (room.count) {
        if (!reader->packed.count && !refill(reader))
            return false;
        int errnum = swi_inflate(reader->inflater, &reader->packed, &room);
        if (errnum == EILSEQ)
            return swi_refuse_part(
                reader->io, reader->member.name,
                "member %s is damaged: it does not decompress to the bytes that its "
                "checksum covers" SWI_AGAIN,
                NULL);
        if (errnum)
            return swi_io_fail_errno(reader->io, errnum);
    }
    return true;
}

bool swi_member_read(swi_member_reader *reader, void *bytes, int64_t count) {
    assert(count <= swi_member_left(reader));
    if (!(reader->member.is_deflated ? read_deflated(reader, (swi_bytes){bytes, count})
                                     : read_packed(reader, bytes, count)))
        return false;
    if (reader->member.crc)
        reader->crc = swi_crc32(reader->crc, bytes, count);
    reader->position += count;
    return true;
}

bool swi_member_skip(swi_member_reader *reader, int64_t count) {
    int64_t size = swi_min(count, LONGEST_SKIP);
    void *piece = count ? swi_allocate((size_t)size) : NULL;
    while (piece && count && swi_member_read(reader, piece, swi_min(count, size)))
        count -= swi_min(count, size);
    swi_free(piece);
    return count == 0;
}

bool swi_member_verify(swi_member_reader *reader) {
    if (reader->member.crc && !swi_member_skip(reader, swi_member_left(reader)))
        return false;
    return reader->crc == reader->member.crc ||
           swi_refuse_part(reader->io, reader->member.name,
                           "member %s is damaged: it fails its CRC-32 checksum" SWI_AGAIN, NULL);
}

void swi_member_close(swi_member_reader *reader) {
    swi_inflater_free(reader->inflater);
    swi_free(reader->buffer);
}
