#include "io/file_writer.h"

#include <errno.h>
#include <string.h>

#include <stridewise/runtime.h>

#include "base/memory.h"
#include "io/row_major.h"

enum {
    BUFFER_SIZE = 64 << 10,
    REPORT_EVERY = 1 << 20
};

static bool check(swi_file_writer *writer, int errnum) {
    return !errnum || swi_io_fail_errno(&writer->io, errnum);
}

static bool report(swi_file_writer *writer) {
    const sw_save_options *options = &writer->options;
    writer->reported = writer->done;
    return !options->progress ||
           check(writer, options->progress(options->context, writer->done, writer->total));
}

bool swi_write_begin(swi_file_writer *writer) {
    writer->buffer = swi_allocate(BUFFER_SIZE);
    if (!writer->buffer || writer->options.write)
        return writer->buffer != NULL;
    void *token = swi_blocking_begin();
    int errnum = swi_output_open(&writer->output, writer->io.path, writer->total);
    swi_blocking_end(token);
    writer->is_open = !errnum;
    return check(writer, errnum);
}

static bool write_out(swi_file_writer *writer, const void *bytes, int64_t count) {
    if (writer->options.write)
        return !count ||
               check(writer, writer->options.write(writer->options.context, bytes, count));
    return check(writer, swi_write_fully(writer->output.descriptor, bytes, count));
}

static bool flush(swi_file_writer *writer) {
    int64_t count = writer->buffered;
    writer->buffered = 0;
    return write_out(writer, writer->buffer, count);
}

bool swi_write_bytes(swi_file_writer *writer, const void *bytes, int64_t count) {
    if (writer->is_summing)
        writer->crc = swi_crc32(writer->crc, bytes, count);
    writer->position += count;
    if (count > BUFFER_SIZE - writer->buffered && !flush(writer))
        return false;
    if (count > BUFFER_SIZE)
        return write_out(writer, bytes, count);
    memcpy(writer->buffer + writer->buffered, bytes, (size_t)count);
    writer->buffered += count;
    return true;
}

bool swi_write_text(swi_file_writer *writer, swi_text *text) {
    bool succeeded =
        !text->failed && swi_write_bytes(writer, swi_text_string(text), (int64_t)text->length);
    swi_text_free(text);
    return succeeded;
}

/* A failure has left its own error, so the errno does not matter. */
static int put_values(void *context, const void *bytes, int64_t count) {
    swi_file_writer *writer = context;
    for (int64_t at = 0; at < count; at += SWI_PIECE_SIZE) {
        int64_t piece = swi_min(SWI_PIECE_SIZE, count - at);
        writer->done += piece;
        if (!swi_write_bytes(writer, (const char *)bytes + at, piece) ||
            (writer->done - writer->reported >= REPORT_EVERY && !report(writer)))
            return EIO;
    }
    return 0;
}

/* One payload is held at a time. The blocks of earlier ones would pile up in the cache. */
static sw_storage *storage_of(swi_file_writer *writer, const swi_payload *payload) {
    if (payload == writer->loaded)
        return writer->storage;
    sw_storage_release(writer->storage);
    if (writer->loaded_bytes > SWI_MOST_HELD) {
        sw_empty_cache();
        writer->loaded_bytes = 0;
    }
    swi_io_context source;
    swi_begin_loading(&source, writer->io.attempt.site, payload->owner->path);
    writer->loaded = payload;
    writer->storage = swi_payload_load_frugally(&source, payload);
    if (!writer->storage)
        swi_io_fail(&writer->io, swi_io_outcome(&source, false));
    else if (!writer->storage->borrowed)
        writer->loaded_bytes += payload->nbytes;
    return writer->storage;
}

bool swi_write_tensor(swi_file_writer *writer, const swi_saved_tensor *tensor,
                      const sw_layout *layout) {
    swi_access access;
    access.storage = tensor->pinned ? tensor->pinned : storage_of(writer, tensor->entry->payload);
    access.dtype = tensor->entry->dtype;
    swi_layout_copy(&access.layout, layout);
    return access.storage &&
           swi_emit_row_major(&access, tensor->dtype, SWI_PIECE_SIZE, put_values, writer) == 0;
}

bool swi_write_finish(swi_file_writer *writer, bool succeeded) {
    succeeded = succeeded && flush(writer) && report(writer);
    sw_storage_release(writer->storage);
    swi_free(writer->buffer);
    if (!writer->is_open)
        return succeeded;
    void *token = swi_blocking_begin();
    int errnum = swi_output_finish(&writer->output, succeeded ? 0 : ECANCELED);
    swi_blocking_end(token);
    return succeeded && check(writer, errnum);
}
