/* Bringing a payload's bytes into a storage. */
#include "base/memory.h"
#include "io/byte_order.h"
#include "io/file.h"
#include "io/row_major.h"
#include "loop/copy/copy.h"

enum {
    LONGEST_PIECE = 32 << 20,   /* between two looks for an interruption */
    CONVERTED_AT_ONCE = 1 << 16 /* elements */
};

static void swap_bytes(void *data, int64_t nbytes, int width) {
    for (int64_t i = 0; width == 2 && i < nbytes / 2; i++)
        ((uint16_t *)data)[i] = __builtin_bswap16(((uint16_t *)data)[i]);
    for (int64_t i = 0; width == 4 && i < nbytes / 4; i++)
        ((uint32_t *)data)[i] = __builtin_bswap32(((uint32_t *)data)[i]);
    for (int64_t i = 0; width == 8 && i < nbytes / 8; i++)
        ((uint64_t *)data)[i] = __builtin_bswap64(((uint64_t *)data)[i]);
}

/* Negates every `step`th float of `width` bytes, starting from the one numbered `first`. */
static void flip_signs(unsigned char *data, int64_t nbytes, int width, int first, int step) {
    int sign_byte = swi_is_big_endian() ? 0 : width - 1;
    for (int64_t i = first; i < nbytes / width; i += step)
        data[i * width + sign_byte] ^= 0x80;
}

/* Reads the next elements in their stored dtype, and makes them this machine's. */
static bool read_stored(swi_member_reader *reader, const swi_payload *payload, void *data,
                        int64_t nbytes) {
    if (!swi_member_read(reader, data, nbytes))
        return false;
    int width = swi_dtype_alignment(payload->stored_dtype);
    swi_loop loop = swi_loop_begin(payload->is_swapped || payload->flips ? nbytes : 0);
    if (payload->is_swapped)
        swap_bytes(data, nbytes, width);
    if (payload->flips & SWI_NEGATE)
        flip_signs(data, nbytes, width, 0, 1);
    if (payload->flips & SWI_CONJUGATE)
        flip_signs(data, nbytes, width, 1, 2);
    swi_loop_end(loop);
    return true;
}

static bool read_converted(swi_member_reader *reader, const swi_payload *payload, char *data,
                           int64_t count) {
    int64_t size = sw_dtype_size(payload->dtype),
            stored_size = sw_dtype_size(payload->stored_dtype);
    void *stored = swi_allocate((size_t)(swi_min(count, CONVERTED_AT_ONCE) * stored_size));
    bool succeeded = stored != NULL;
    for (int64_t done = 0; succeeded && done < count; done += CONVERTED_AT_ONCE) {
        int64_t part = swi_min(count - done, CONVERTED_AT_ONCE);
        succeeded = read_stored(reader, payload, stored, part * stored_size);
        if (succeeded)
            swi_convert(data + done * size, payload->dtype, stored, payload->stored_dtype, part);
    }
    swi_free(stored);
    return succeeded;
}

void swi_payload_open(swi_payload_reader *reader, swi_io_context *io, const swi_payload *payload) {
    *reader = (swi_payload_reader){.payload = payload,
                                   .member = swi_member_open(io, payload->input, &payload->member)};
}

bool swi_payload_read(swi_payload_reader *reader, int64_t offset, void *data, int64_t nbytes) {
    const swi_payload *payload = reader->payload;
    swi_member_reader *member = &reader->member;
    assert(offset >= reader->position && nbytes <= payload->nbytes - offset);
    int64_t size = sw_dtype_size(payload->dtype);
    int64_t start = payload->skip + offset / size * sw_dtype_size(payload->stored_dtype);
    reader->position = offset + nbytes;
    if (!swi_member_skip(member, start - member->position))
        return false;
    if (payload->dtype != payload->stored_dtype)
        return read_converted(member, payload, data, nbytes / size);
    for (int64_t done = 0; done < nbytes; done += LONGEST_PIECE)
        if (!read_stored(member, payload, (char *)data + done,
                         swi_min(nbytes - done, LONGEST_PIECE)))
            return false;
    return true;
}

bool swi_payload_close(swi_payload_reader *reader, bool succeeded) {
    succeeded = succeeded && swi_member_verify(&reader->member);
    swi_member_close(&reader->member);
    swi_input_rest(reader->member.input);
    return succeeded;
}

/* ---- Whole payloads ---- */

static sw_storage *allocate(swi_io_context *io, const swi_payload *payload, sw_device device) {
    sw_storage *storage = swi_storage_new(payload->nbytes, device, false);
    if (!storage) {
        sw_layout layout = {
            .rank = 1, .shape = {payload->nbytes / sw_dtype_size(payload->dtype)}, .strides = {1}};
        swi_io_fail(io, swi_explain_allocation(&io->attempt, &layout, payload->dtype));
    }
    return storage;
}

static sw_storage *read_to_memory(swi_payload_reader *reader) {
    sw_storage *storage = allocate(reader->member.io, reader->payload, SW_CPU);
    if (!storage || swi_payload_read(reader, 0, storage->data, reader->payload->nbytes))
        return storage;
    sw_storage_release(storage);
    return NULL;
}

static sw_storage *read_to_scratch(swi_payload_reader *reader) {
    int64_t nbytes = reader->payload->nbytes;
    swi_input scratch;
    int errnum = swi_scratch_open(&scratch);
    void *piece = errnum ? NULL : swi_allocate(SWI_PIECE_SIZE);
    while (piece && !errnum && scratch.size < nbytes) {
        int64_t count = swi_min(SWI_PIECE_SIZE, nbytes - scratch.size);
        if (!swi_payload_read(reader, scratch.size, piece, count))
            break;
        errnum = swi_scratch_append(&scratch, piece, count);
    }
    bool is_whole = !errnum && scratch.size == nbytes;
    sw_storage *storage = is_whole ? swi_input_map(&scratch, 0, nbytes) : NULL;
    swi_free(piece);
    swi_input_close(&scratch);
    if (errnum)
        swi_io_fail_scratch(reader->member.io, errnum);
    return storage;
}

static sw_storage *map(const swi_payload *payload) {
    int64_t start = payload->member.start + payload->skip;
    if (payload->member.packing != SWI_STORED || payload->is_swapped || payload->flips ||
        payload->dtype != payload->stored_dtype || start % swi_dtype_alignment(payload->dtype))
        return NULL;
    return swi_input_map(payload->input, start, payload->nbytes);
}

static sw_storage *read_verified(swi_io_context *io, const swi_payload *payload,
                                 int64_t most_held) {
    swi_payload_reader reader;
    swi_payload_open(&reader, io, payload);
    sw_storage *storage =
        payload->nbytes > most_held ? read_to_scratch(&reader) : read_to_memory(&reader);
    if (swi_payload_close(&reader, storage != NULL))
        return storage;
    sw_storage_release(storage);
    return NULL;
}

sw_storage *swi_payload_load(swi_io_context *io, const swi_payload *payload, sw_load_mode mode) {
    if (mode == SW_LOAD_META || payload->is_absent)
        return allocate(io, payload, SW_META);
    sw_storage *mapped = mode == SW_LOAD_MAP ? map(payload) : NULL;
    return mapped ? mapped : read_verified(io, payload, INT64_MAX);
}

sw_storage *swi_payload_load_frugally(swi_io_context *io, const swi_payload *payload) {
    return read_verified(io, payload, SWI_MOST_HELD);
}
