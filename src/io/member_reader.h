/* Reading a range of a file in order, however it is packed. Reading answers an interruption. */
#ifndef SWI_IO_MEMBER_READER_H
#define SWI_IO_MEMBER_READER_H

#include "io/input_file.h"
#include "io/zip/deflate.h"

typedef enum swi_packing {
    SWI_STORED,
    SWI_DEFLATED,
    SWI_AS_CHARACTERS /* UTF-8 with a character for each byte, as in a pickle of protocol 1 or 2 */
} swi_packing;

/* A member is a range of a file's bytes: an item of a zip archive, or any other range. */
typedef struct swi_member {
    const char *name;
    int64_t start, packed_size, size;
    uint32_t crc; /* 0 if there is none */
    swi_packing packing;
} swi_member;

static inline swi_member swi_plain_member(const char *name, int64_t start, int64_t size) {
    return (swi_member){.name = name, .start = start, .packed_size = size, .size = size};
}

typedef struct swi_member_reader {
    swi_io_context *io;
    swi_input *input;
    swi_member member;
    int64_t position, packed_position; /* the bytes given out, and those taken from the file */
    uint32_t crc;
    swi_inflater *inflater;
    unsigned char *buffer;
    swi_bytes packed; /* the part of the buffer that is not yet unpacked */
} swi_member_reader;

static inline swi_member_reader swi_member_open(swi_io_context *io, swi_input *input,
                                                const swi_member *member) {
    return (swi_member_reader){.io = io, .input = input, .member = *member};
}

static inline int64_t swi_member_left(const swi_member_reader *reader) {
    return reader->member.size - reader->position;
}

/* `count` must be no more than is left. */
bool swi_member_read(swi_member_reader *reader, void *bytes, int64_t count);
bool swi_member_skip(swi_member_reader *reader, int64_t count);

/* Passes over the rest of a member of SWI_AS_CHARACTERS, and counts the bytes that it stands for.
 */
bool swi_member_count_characters(swi_member_reader *reader, int64_t *count);

/* If the member has a checksum, reads the rest and verifies it. */
bool swi_member_verify(swi_member_reader *reader);

void swi_member_close(swi_member_reader *reader);

/* Replaces a pipe, of which only the head has been read, with a scratch copy. */
bool swi_make_seekable(swi_io_context *io, swi_input *input);

/* Fails unless the input holds, or may yet turn out to hold, `count` bytes from `start` on. */
bool swi_check_length(swi_io_context *io, const swi_input *input, int64_t start, int64_t count);

/* Reads all `count` bytes, or fails. */
bool swi_read_at(swi_io_context *io, swi_input *input, int64_t start, void *bytes, int64_t count);

#endif
