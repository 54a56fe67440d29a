/* Reading a stretch of a file from its start on, whether it is stored or deflated. */
#ifndef SWI_IO_CURSOR_H
#define SWI_IO_CURSOR_H

#include "io/deflate.h"
#include "io/input.h"

/* A member of a zip archive, or any other stretch. */
typedef struct swi_member {
    const char *name;
    int64_t start, packed_size, size;
    uint32_t crc; /* 0 if there is none */
    bool is_deflated;
} swi_member;

static inline swi_member swi_plain_member(const char *name, int64_t start, int64_t size) {
    return (swi_member){.name = name,
                        .start = start,
                        .packed_size = size,
                        .size = size,
                        .crc = 0,
                        .is_deflated = false};
}

typedef struct swi_cursor {
    swi_subject *subject;
    swi_input *input;
    swi_member member;
    int64_t position, packed_position;
    uint32_t crc;
    swi_inflater *inflater;
    unsigned char *buffer;
    swi_stretch packed; /* the part of the buffer that is not yet inflated */
} swi_cursor;

static inline swi_cursor swi_cursor_on(swi_subject *subject, swi_input *input,
                                       const swi_member *member) {
    return (swi_cursor){.subject = subject, .input = input, .member = *member};
}

static inline int64_t swi_cursor_left(const swi_cursor *cursor) {
    return cursor->member.size - cursor->position;
}

/* These take no more than is left. */
bool swi_cursor_read(swi_cursor *cursor, void *bytes, int64_t count);
bool swi_cursor_skip(swi_cursor *cursor, int64_t count);

/* If the member has a checksum, reads the rest and verifies it. */
bool swi_cursor_verify(swi_cursor *cursor);

void swi_cursor_close(swi_cursor *cursor);

/* Fails unless the input holds, or may yet turn out to hold, `count` bytes from `start` on. */
bool swi_check_length(swi_subject *subject, const swi_input *input, int64_t start, int64_t count);

/* Reads all of these bytes, or fails. */
bool swi_read_at(swi_subject *subject, swi_input *input, int64_t start, void *bytes, int64_t count);

#endif
