/* Bringing a payload's bytes into a storage. */
#include "base/memory.h"
#include "io/byte_order.h"
#include "io/file.h"
#include "io/row_major.h"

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

/* Reads the next elements, and makes them this machine's. */
static bool read_values(swi_member_reader *reader, const swi_payload *payload, void *data,
                        int64_t nbytes) {
    if (!swi_member_read(reader, data, nbytes))
        return false;
    int width = swi_dtype_alignment(payload->dtype);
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

static sw_storage *allocate(swi_io_context *io, const swi_payload *payload, sw_device device) {
    sw_storage *storage = swi_storage_new(payload->nbytes, device, false);
    if (!storage) {
        sw_layout layout = {
            .rank = 1, .shape = {payload->nbytes / sw_dtype_size(payload->dtype)}, .strides = {1}};
        swi_io_fail(io, swi_explain_allocation(&io->attempt, &layout, payload->dtype));
    }
    return storage;
}

static sw_storage *read_to_memory(swi_member_reader *reader, const swi_payload *payload) {
    sw_storage *storage = allocate(reader->io, payload, SW_CPU);
    if (!storage || read_values(reader, payload, storage->data, payload->nbytes))
        return storage;
    sw_storage_release(storage);
    return NULL;
}

static sw_storage *read_to_scratch(swi_member_reader *reader, const swi_payload *payload) {
    swi_input scratch;
    int errnum = swi_scratch_open(&scratch);
    void *piece = errnum ? NULL : swi_allocate(SWI_PIECE_SIZE);
    while (piece && !errnum && scratch.size < payload->nbytes) {
        int64_t count = swi_min(SWI_PIECE_SIZE, payload->nbytes - scratch.size);
        if (!read_values(reader, payload, piece, count))
            break;
        errnum = swi_scratch_append(&scratch, piece, count);
    }
    bool is_whole = !errnum && scratch.size == payload->nbytes;
    sw_storage *storage = is_whole ? swi_input_map(&scratch, 0, payload->nbytes) : NULL;
    swi_free(piece);
    swi_input_close(&scratch);
    if (errnum) {
        reader->io->path = "a scratch file in TMPDIR";
        swi_io_fail_errno(reader->io, errnum);
    }
    return storage;
}

static sw_storage *map(const swi_payload *payload) {
    int64_t start = payload->member.start + payload->skip;
    if (payload->pickled || payload->member.is_deflated || payload->is_swapped || payload->flips ||
        start % swi_dtype_alignment(payload->dtype))
        return NULL;
    return swi_input_map(&payload->owner->input, start, payload->nbytes);
}

/* Goes through the member and verifies it, reading the payload unless that is `mapped`. */
static sw_storage *read_verified(swi_io_context *io, const swi_payload *payload, sw_storage *mapped,
                                 int64_t most_held) {
    swi_input pickled, *input = payload->pickled ? &pickled : &payload->owner->input;
    if (payload->pickled)
        swi_input_over(input, payload->pickled, payload->nbytes);
    swi_member_reader reader = swi_member_open(io, input, &payload->member);
    sw_storage *storage = mapped;
    if (!mapped && swi_member_skip(&reader, payload->skip))
        storage = payload->nbytes > most_held ? read_to_scratch(&reader, payload)
                                              : read_to_memory(&reader, payload);
    if (storage && !swi_member_verify(&reader)) {
        sw_storage_release(storage);
        storage = NULL;
    }
    swi_member_close(&reader);
    return storage;
}

sw_storage *swi_payload_load(swi_io_context *io, const swi_payload *payload, sw_load_mode mode) {
    if (mode == SW_LOAD_META || payload->is_absent)
        return allocate(io, payload, SW_META);
    sw_storage *mapped = mode == SW_LOAD_MAP ? map(payload) : NULL;
    return mapped ? mapped : read_verified(io, payload, NULL, INT64_MAX);
}

sw_storage *swi_payload_load_frugally(swi_io_context *io, const swi_payload *payload) {
    return read_verified(io, payload, map(payload), SWI_MOST_HELD);
}
