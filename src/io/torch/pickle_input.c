/* The bytes of a pickle, and its strings.
 *
 * A NumPy array, and a tensor outside torch.save, has its values in a string of the pickle itself.
 * So a long string is passed over, and its node says only where it lies. Those that turn out to be
 * plain values are fetched when the tensors are listed. */
#include <string.h>

#include "base/memory.h"
#include "io/byte_order.h"
#include "io/torch/pickle.h"

swi_unpickler *swi_unpickler_new(swi_io_context *io, sw_file *file, swi_input *input,
                                 const swi_member *member) {
    swi_unpickler *u = swi_allocate(sizeof *u);
    if (!u)
        return NULL;
    memset(u, 0, offsetof(swi_unpickler, buffer));
    u->io = io;
    u->file = file;
    u->reader = swi_member_open(io, input, member);
    u->reader.member.crc = 0;
    u->modules.key_words = 1;
    return u;
}

void swi_unpickler_free(swi_unpickler *u) {
    if (!u)
        return;
    swi_member_close(&u->reader);
    swi_hash_map_free(&u->modules);
    swi_free(u);
}

bool swi_pickle_damaged(swi_unpickler *u) {
    return swi_refuse_file(u->io, "its pickle is damaged before byte {0}" SWI_AGAIN,
                           SWI_FACTS(swi_unpickled_bytes(u)));
}

static bool check_available(swi_unpickler *u, uint64_t count) {
    return count <= (uint64_t)(u->reader.member.size - swi_unpickled_bytes(u)) ||
           swi_refuse_file(u->io,
                           "the file is truncated: its pickle stops after {0 byte}" SWI_AGAIN,
                           &u->reader.member.size);
}

static bool check_limit(swi_unpickler *u, int64_t count) {
    return count <= SWI_MOST_PICKLE - (swi_unpickled_bytes(u) - u->passed_bytes) ||
           swi_refuse_file(u->io,
                           "its pickle is past the limit of {0:bytes}, not counting arrays\n"
                           "store large values as tensors or arrays, not as lists",
                           SWI_FACTS(SWI_MOST_PICKLE));
}

bool swi_pickle_refill(swi_unpickler *u) {
    assert(u->at == u->end);
    if (!check_available(u, 1) || !check_limit(u, 1))
        return false;
    int64_t count = swi_min(sizeof u->buffer, swi_member_left(&u->reader));
    if (!swi_member_read(&u->reader, u->buffer, count))
        return false;
    u->at = 0;
    u->end = (size_t)count;
    return true;
}

static bool read_bytes(swi_unpickler *u, void *bytes, size_t count) {
    for (size_t done = 0, part; done < count; done += part) {
        if (u->at == u->end && !swi_pickle_refill(u))
            return false;
        part = (size_t)swi_min((int64_t)(count - done), (int64_t)(u->end - u->at));
        memcpy((char *)bytes + done, u->buffer + u->at, part);
        u->at += part;
    }
    return true;
}

bool swi_pickle_wide_number(swi_unpickler *u, int width, uint64_t *number) {
    unsigned char bytes[8] = {0};
    bool succeeded = read_bytes(u, bytes, (size_t)width);
    *number = swi_read_le(bytes, 8);
    return succeeded;
}

bool swi_pickle_line(swi_unpickler *u, char line[SWI_LONG_STRING]) {
    for (uint64_t length = 0, byte; length < SWI_LONG_STRING; length++) {
        if (!swi_pickle_number(u, 1, &byte))
            return false;
        line[length] = (char)(byte == '\n' ? 0 : byte);
        if (byte == '\n')
            return true;
    }
    return swi_refuse_file(u->io,
                           "its pickle is damaged, or has a name or a number that is past the "
                           "limit of {0} characters" SWI_AGAIN,
                           SWI_FACTS(SWI_LONG_STRING - 1));
}

bool swi_pickle_skip(swi_unpickler *u, int64_t count) {
    if (!check_available(u, (uint64_t)count))
        return false;
    int64_t buffered = swi_min(count, (int64_t)(u->end - u->at));
    u->at += (size_t)buffered;
    u->passed_bytes += count;
    return swi_member_skip(&u->reader, count - buffered);
}

/* ---- Strings ---- */

static sw_node *unread_node(sw_file *file, sw_node_kind kind, swi_extent *extent) {
    sw_node *node = extent ? swi_node_over_text(file, kind, "", 0) : NULL;
    if (node)
        node->unread = extent;
    return node;
}

static swi_extent *new_extent(sw_file *file, swi_input *input, int64_t start, int64_t count) {
    swi_extent *extent = swi_file_allocate(file, 1, sizeof *extent);
    if (extent)
        *extent = (swi_extent){.input = input, .member = swi_plain_member("", start, count)};
    return extent;
}

static bool spill(swi_unpickler *u, swi_unpacked *string) {
    swi_input *scratch = &u->file->spill;
    int64_t count = (int64_t)string->held.length;
    int errnum = scratch->descriptor < 0 ? swi_scratch_open(scratch) : 0;
    if (!errnum)
        errnum = swi_scratch_append(scratch, string->held.data, count);
    string->spilled += count;
    string->held.length = 0;
    return !errnum || swi_io_fail_scratch(u->io, errnum);
}

bool swi_unpacked_add(swi_unpickler *u, swi_unpacked *string, const void *bytes, size_t count) {
    swi_text_add_bytes(&string->held, bytes, count);
    if (string->held.failed)
        return false;
    int64_t held = (int64_t)string->held.length;
    bool may_hold =
        !string->spilled && (held < SWI_LONG_STRING || held <= SWI_MOST_HELD - u->file->held_bytes);
    return may_hold || spill(u, string);
}

sw_node *swi_unpacked_finish(swi_unpickler *u, swi_unpacked *string, sw_node_kind kind,
                             bool succeeded) {
    sw_file *file = u->file;
    size_t length = string->held.length;
    sw_node *node = NULL;
    if (succeeded && string->spilled)
        node = unread_node(
            file, kind,
            new_extent(file, &file->spill, file->spill.size - string->spilled, string->spilled));
    else if (succeeded)
        node = swi_node_over_text(file, kind, swi_file_copy_text(file, string->held.data, length),
                                  length);
    file->held_bytes += length >= SWI_LONG_STRING ? (int64_t)length : 0;
    swi_text_free(&string->held);
    return node;
}

static sw_node *unpack(swi_unpickler *u, sw_node_kind kind, int64_t length) {
    swi_unpacked string = {0};
    bool succeeded = true;
    while (succeeded && length && (succeeded = u->at < u->end || swi_pickle_refill(u))) {
        int64_t part = swi_min(length, (int64_t)(u->end - u->at));
        succeeded = swi_unpacked_add(u, &string, u->buffer + u->at, (size_t)part) &&
                    swi_pickle_skip(u, part);
        length -= part;
    }
    return swi_unpacked_finish(u, &string, kind, succeeded);
}

sw_node *swi_pickle_string(swi_unpickler *u, sw_node_kind kind, int width) {
    uint64_t length;
    if (!swi_pickle_number(u, width, &length) || !check_available(u, length))
        return NULL;
    if (length < SWI_LONG_STRING || kind == SW_NODE_BIG_INTEGER) {
        char *text =
            check_limit(u, (int64_t)length) ? swi_file_allocate(u->file, length + 1, 1) : NULL;
        if (!text || !read_bytes(u, text, length))
            return NULL;
        text[length] = '\0';
        return swi_node_over_text(u->file, kind, text, length);
    }
    if (u->reader.member.packing != SWI_STORED)
        return unpack(u, kind, (int64_t)length);
    int64_t start = u->reader.member.start + swi_unpickled_bytes(u);
    swi_extent *extent = new_extent(u->file, u->reader.input, start, (int64_t)length);
    return swi_pickle_skip(u, (int64_t)length) ? unread_node(u->file, kind, extent) : NULL;
}

swi_extent *swi_pickle_extent(swi_unpickler *u, const sw_node *string) {
    if (string->unread)
        return string->unread;
    swi_input *memory = swi_file_allocate(u->file, 1, sizeof *memory);
    if (!memory)
        return NULL;
    swi_input_over(memory, string->text, (int64_t)string->length);
    return new_extent(u->file, memory, 0, (int64_t)string->length);
}

bool swi_pickle_claim(swi_unpickler *u, const sw_node *string) {
    if (swi_string_size(string) > swi_unpickled_bytes(u) - u->claimed_bytes)
        return false;
    u->claimed_bytes += swi_string_size(string);
    return true;
}

/* ---- Bytes, which protocols before 3 write as a string with a character for each ---- */

static swi_extent *decoded_extent(swi_unpickler *u, swi_extent *string) {
    if (string->decoded)
        return string->decoded;
    swi_extent *bytes =
        new_extent(u->file, string->input, string->member.start, string->member.size);
    if (!bytes)
        return NULL;
    bytes->member.packing = SWI_AS_CHARACTERS;
    swi_member_reader reader = swi_member_open(u->io, bytes->input, &bytes->member);
    bool is_counted = swi_member_count_characters(&reader, &bytes->member.size);
    swi_member_close(&reader);
    return string->decoded = is_counted ? bytes : NULL;
}

sw_node *swi_pickle_bytes(swi_unpickler *u, sw_node *source, sw_node_kind kind) {
    bool is_encoded = source->kind == SW_NODE_STRING;
    if (!is_encoded && !source->unread)
        return swi_node_over_text(u->file, kind, source->text, source->length);
    swi_extent *extent = swi_pickle_extent(u, source);
    sw_node *bytes =
        unread_node(u->file, kind, extent && is_encoded ? decoded_extent(u, extent) : extent);
    /* A string in memory has no extent that remembers its count, so its bytes take from the budget.
     */
    return bytes && (source->unread || swi_node_read(u->io, u->file, bytes)) ? bytes : NULL;
}
