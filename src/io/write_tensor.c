/* Bringing a tensor's values to the output, from memory or from the file that is being converted.
 *
 * That file is never mapped, since another program could cut it. Elements that lie there in the
 * order in which they are wanted pass through a buffer. For any others, the payload is loaded. */
#include <errno.h>

#include <stridewise/runtime.h>

#include "io/file_writer.h"
#include "io/row_major.h"

enum {
    BYTES_READ_AT_ONCE = 4 << 20,
    COUNTED_AT_ONCE = 1 << 20 /* elements */
};

typedef struct transfer {
    swi_file_writer *writer;
    swi_saved_tensor *tensor;
} transfer;

/* When one of these two sinks fails, it has left its own error, so the errno does not matter. */
static int put_values(void *context, const void *bytes, int64_t count) {
    const transfer *job = context;
    return swi_write_values(job->writer, bytes, count) ? 0 : EIO;
}

static int count_losses(void *context, const void *bytes, int64_t nbytes) {
    const transfer *job = context;
    sw_dtype dtype = job->tensor->entry->dtype;
    int64_t size = sw_dtype_size(dtype), count = nbytes / size;
    for (int64_t at = 0; at < count; at += COUNTED_AT_ONCE) {
        if (!swi_io_may_continue(&job->writer->io))
            return EINTR;
        swi_loop loop = swi_loop_begin(count - at);
        swi_count_losses(&job->tensor->losses, (const char *)bytes + at * size,
                         swi_min(COUNTED_AT_ONCE, count - at), dtype, job->tensor->dtype);
        swi_loop_end(loop);
    }
    return 0;
}

static bool emit(transfer *job, sw_storage *storage, const sw_layout *layout) {
    swi_access access = {.storage = storage, .dtype = job->tensor->entry->dtype};
    swi_layout_copy(&access.layout, layout);
    sw_dtype dtype = job->tensor->dtype;
    if (!job->writer->is_rehearsing && swi_may_lose(access.dtype, dtype) &&
        swi_emit_row_major(&access, access.dtype, SWI_PIECE_SIZE, count_losses, job) != 0)
        return false;
    /* A checksum must be of the very bytes that are written, though training may go on. */
    if (job->tensor->pinned && job->writer->is_summing && !job->writer->is_rehearsing)
        return swi_gather_row_major(&access, dtype, SWI_PIECE_SIZE, put_values, job) == 0;
    return swi_emit_row_major(&access, dtype, SWI_PIECE_SIZE, put_values, job) == 0;
}

/* ---- From a payload. A failure to read it is left in `source`. ---- */

/* One payload is held at a time. The blocks of earlier ones would pile up in the cache. */
static sw_storage *storage_of(swi_file_writer *writer, swi_io_context *source,
                              const swi_payload *payload) {
    if (payload == writer->loaded)
        return writer->storage;
    sw_storage_release(writer->storage);
    if (writer->loaded_bytes > SWI_MOST_HELD) {
        sw_empty_cache();
        writer->loaded_bytes = 0;
    }
    writer->loaded = payload;
    writer->storage = swi_payload_load_frugally(source, payload);
    if (writer->storage && !writer->storage->borrowed)
        writer->loaded_bytes += payload->nbytes;
    return writer->storage;
}

/* Writes all the payload's elements. */
static bool stream(transfer *job, swi_io_context *source, const swi_payload *payload) {
    sw_storage *buffer =
        swi_storage_new(swi_min(payload->nbytes, BYTES_READ_AT_ONCE), SW_CPU, false);
    swi_payload_reader reader;
    swi_payload_open(&reader, source, payload);
    bool succeeded = buffer != NULL;
    while (succeeded && reader.position < payload->nbytes) {
        int64_t nbytes = swi_min(payload->nbytes - reader.position, BYTES_READ_AT_ONCE);
        sw_layout piece;
        swi_layout_begin(&piece, 0);
        swi_layout_push(&piece, nbytes / sw_dtype_size(payload->dtype), 1);
        succeeded = swi_payload_read(&reader, reader.position, buffer->data, nbytes) &&
                    emit(job, buffer, &piece);
    }
    sw_storage_release(buffer);
    return swi_payload_close(&reader, succeeded);
}

static bool is_stored_plainly(const swi_payload *payload) {
    return payload->member.packing == SWI_STORED && payload->dtype == payload->stored_dtype &&
           payload->owner->input.is_seekable;
}

/* A flat buffer may hold thousands of tensors, so its checksum is dropped once it is verified. */
static bool verify_once(swi_io_context *source, swi_payload *payload) {
    swi_payload_reader reader;
    swi_payload_open(&reader, source, payload);
    if (!swi_payload_close(&reader, true))
        return false;
    payload->member.crc = 0;
    return true;
}

static bool write_from_payload(transfer *job, swi_io_context *source, const sw_layout *layout) {
    swi_file_writer *writer = job->writer;
    swi_payload *payload = job->tensor->entry->payload;
    int64_t size = sw_dtype_size(payload->dtype), nbytes;
    /* A pipe cannot be read again after a rehearsal. */
    bool may_stream = sw_layout_is_contiguous(layout, SW_CONTIGUOUS_FORMAT) &&
                      swi_multiply(sw_layout_numel(layout), size, &nbytes) &&
                      payload != writer->loaded &&
                      (payload->owner->input.is_seekable || !writer->is_rehearsing);
    if (may_stream && nbytes == payload->nbytes)
        return stream(job, source, payload);
    if (may_stream && is_stored_plainly(payload)) {
        swi_payload part = *payload;
        int64_t start = payload->member.start + payload->skip + layout->offset * size;
        part.member = swi_plain_member(payload->member.name, start, nbytes);
        part.skip = 0;
        part.nbytes = nbytes;
        return verify_once(source, payload) && stream(job, source, &part);
    }
    sw_storage *storage = storage_of(writer, source, payload);
    return storage && emit(job, storage, layout);
}

bool swi_write_tensor(swi_file_writer *writer, swi_saved_tensor *tensor, const sw_layout *layout) {
    transfer job = {.writer = writer, .tensor = tensor};
    if (tensor->pinned)
        return emit(&job, tensor->pinned, layout);
    if (sw_layout_numel(layout) == 0)
        return true;
    swi_io_context source;
    swi_begin_loading(&source, writer->io.attempt.site, tensor->entry->payload->owner->path);
    return write_from_payload(&job, &source, layout) ||
           (source.error && swi_io_fail(&writer->io, source.error));
}
