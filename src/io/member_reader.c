#include "io/member_reader.h"

#include <errno.h>

#include "base/escape.h"
#include "base/memory.h"

enum {
    FIRST_REFILL = 1024, /* Often only a header is wanted. */
    BUFFER_SIZE = 128 << 10,
    LONGEST_SKIP = 4 << 20,
    LONGEST_PIECE = 16 << 20 /* between two looks for an interruption */
};

bool swi_make_seekable(swi_io_context *io, swi_input *input) {
    if (input->is_seekable)
        return true;
    swi_input copy;
    int reading = 0, writing = swi_scratch_open(&copy);
    void *piece = swi_allocate(BUFFER_SIZE);
    while (piece && !reading && !writing && copy.size < input->size) {
        reading = swi_input_read(input, copy.size, piece, BUFFER_SIZE);
        if (!reading)
            writing =
                swi_scratch_append(&copy, piece, swi_min(BUFFER_SIZE, input->size - copy.size));
    }
    swi_input_replace(input, &copy);
    bool had_memory = piece != NULL;
    swi_free(piece);
    if (writing)
        return swi_io_fail_scratch(io, writing);
    return reading ? swi_io_fail_errno(io, reading) : had_memory;
}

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
    if (!reader->buffer)
        reader->buffer = swi_allocate((size_t)swi_min(BUFFER_SIZE, reader->member.packed_size));
    if (!reader->buffer)
        return false;
    int64_t count = swi_min(reader->packed_position ? BUFFER_SIZE : FIRST_REFILL,
                            reader->member.packed_size - reader->packed_position);
    reader->packed = (swi_bytes){reader->buffer, count};
    return read_packed(reader, reader->buffer, count);
}

static bool read_deflated(swi_member_reader *reader, swi_bytes room) {
    if (!reader->inflater && !(reader->inflater = swi_inflater_new()))
        return false;
    while (room.count) {
        if (!swi_io_may_continue(reader->io) || (!reader->packed.count && !refill(reader)))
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

static bool refuse_characters(swi_member_reader *reader) {
    return swi_refuse_file(
        reader->io, "its pickle is damaged: a string does not stand for bytes" SWI_AGAIN, NULL);
}

/* A byte above 127 is packed as 0xc2 or 0xc3, which holds its two high bits, and then a
 * continuation with the other six. Either one may end the buffer. */
static bool read_characters(swi_member_reader *reader, swi_bytes room) {
    unsigned lead = 0;
    for (int64_t filled = 0; filled < room.count;) {
        if (!reader->packed.count && !refill(reader))
            return false;
        swi_bytes packed = reader->packed;
        if (!packed.count)
            return refuse_characters(reader);
        int64_t used = 0;
        for (; used < packed.count && filled < room.count; used++) {
            unsigned char byte = packed.bytes[used];
            if (lead ? !swi_continues_character((char)byte) : byte >= 0x80 && (byte & 0xfe) != 0xc2)
                return refuse_characters(reader);
            room.bytes[filled] = (unsigned char)(lead ? lead << 6 | (byte & 0x3f) : byte);
            lead = byte >= 0xc0 ? byte : 0;
            filled += lead ? 0 : 1;
        }
        reader->packed = (swi_bytes){packed.bytes + used, packed.count - used};
    }
    return true;
}

bool swi_member_count_characters(swi_member_reader *reader, int64_t *count) {
    for (*count = 0; reader->packed_position < reader->member.packed_size;) {
        if (!swi_io_may_continue(reader->io) || !refill(reader))
            return false;
        int64_t found = 0;
        for (int64_t i = 0; i < reader->packed.count; i++)
            found += swi_continues_character((char)reader->packed.bytes[i]) ? 0 : 1;
        *count += found;
    }
    return true;
}

static bool read_piece(swi_member_reader *reader, swi_bytes room) {
    switch (reader->member.packing) {
    case SWI_DEFLATED:
        return read_deflated(reader, room);
    case SWI_AS_CHARACTERS:
        return read_characters(reader, room);
    default:
        return read_packed(reader, room.bytes, room.count);
    }
}

bool swi_member_read(swi_member_reader *reader, void *bytes, int64_t count) {
    assert(count <= swi_member_left(reader));
    for (int64_t done = 0; done < count; done += LONGEST_PIECE) {
        swi_bytes room = {(unsigned char *)bytes + done, swi_min(count - done, LONGEST_PIECE)};
        if (!swi_io_may_continue(reader->io) || !read_piece(reader, room))
            return false;
        if (reader->member.crc)
            reader->crc = swi_crc32(reader->crc, room.bytes, room.count);
        reader->position += room.count;
    }
    return true;
}

bool swi_member_skip(swi_member_reader *reader, int64_t count) {
    if (reader->member.packing == SWI_STORED && !reader->member.crc) {
        reader->position += count;
        reader->packed_position += count;
        return true;
    }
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
