#include "io/saver.h"

#include <errno.h>
#include <string.h>

#include <stridewise/runtime.h>

#include "base/memory.h"
#include "io/payload.h"
#include "io/stream.h"

enum {
    BUFFER_SIZE = 64 << 10,
    REPORT_EVERY = 1 << 20
};

static bool check(swi_saver *saver, int number) {
    return !number || swi_system_failed(&saver->subject, number);
}

static bool report(swi_saver *saver) {
    const sw_save_options *options = &saver->options;
    saver->reported = saver->done;
    return !options->progress ||
           check(saver, options->progress(options->context, saver->done, saver->total));
}

bool swi_saver_begin(swi_saver *saver) {
    saver->buffer = swi_allocate(BUFFER_SIZE);
    if (!saver->buffer || saver->options.write)
        return saver->buffer != NULL;
    void *token = swi_blocking_begin();
    int number = swi_output_open(&saver->output, saver->subject.path, saver->total);
    swi_blocking_end(token);
    saver->is_open = !number;
    return check(saver, number);
}

static bool write_out(swi_saver *saver, const void *bytes, int64_t count) {
    if (saver->options.write)
        return !count || check(saver, saver->options.write(saver->options.context, bytes, count));
    void *token = swi_blocking_begin();
    int number = swi_output_write(&saver->output, bytes, count);
    swi_blocking_end(token);
    return check(saver, number);
}

static bool flush(swi_saver *saver) {
    int64_t count = saver->buffered;
    saver->buffered = 0;
    return write_out(saver, saver->buffer, count);
}

bool swi_saver_put(swi_saver *saver, const void *bytes, int64_t count) {
    if (saver->is_summing)
        saver->crc = swi_crc32(saver->crc, bytes, count);
    saver->position += count;
    if (count > BUFFER_SIZE - saver->buffered && !flush(saver))
        return false;
    if (count > BUFFER_SIZE)
        return write_out(saver, bytes, count);
    memcpy(saver->buffer + saver->buffered, bytes, (size_t)count);
    saver->buffered += count;
    return true;
}

bool swi_saver_put_text(swi_saver *saver, swi_text *text) {
    bool succeeded =
        !text->failed && swi_saver_put(saver, swi_text_string(text), (int64_t)text->length);
    swi_text_free(text);
    return succeeded;
}

/* A failure has left its own error, so the errno does not matter. */
static int put_values(void *context, const void *bytes, int64_t count) {
    swi_saver *saver = context;
    for (int64_t at = 0; at < count; at += SWI_STREAM_BUFFER) {
        int64_t piece = swi_min(SWI_STREAM_BUFFER, count - at);
        saver->done += piece;
        if (!swi_saver_put(saver, (const char *)bytes + at, piece) ||
            (saver->done - saver->reported >= REPORT_EVERY && !report(saver)))
            return EIO;
    }
    return 0;
}

/* One payload is held at a time. The blocks of earlier ones would pile up in the cache. */
static sw_storage *storage_of(swi_saver *saver, const swi_payload *payload) {
    if (payload == saver->loaded)
        return saver->storage;
    sw_storage_release(saver->storage);
    if (saver->loaded_bytes > SWI_MOST_HELD) {
        sw_empty_cache();
        saver->loaded_bytes = 0;
    }
    swi_subject source;
    swi_begin_loading(&source, saver->subject.attempt.site, payload->owner->path);
    saver->loaded = payload;
    saver->storage = swi_payload_load_frugally(&source, payload);
    if (!saver->storage)
        swi_abandon(&saver->subject, swi_outcome(&source, false));
    else if (!saver->storage->borrowed)
        saver->loaded_bytes += payload->nbytes;
    return saver->storage;
}

bool swi_saver_put_tensor(swi_saver *saver, const swi_saved *tensor, const sw_layout *layout) {
    swi_access access;
    access.storage = tensor->pinned ? tensor->pinned : storage_of(saver, tensor->entry->payload);
    access.dtype = tensor->entry->dtype;
    swi_layout_copy(&access.layout, layout);
    return access.storage &&
           swi_stream(&access, tensor->dtype, SWI_STREAM_BUFFER, put_values, saver) == 0;
}

bool swi_saver_finish(swi_saver *saver, bool succeeded) {
    succeeded = succeeded && flush(saver) && report(saver);
    sw_storage_release(saver->storage);
    swi_free(saver->buffer);
    if (!saver->is_open)
        return succeeded;
    void *token = swi_blocking_begin();
    int number = swi_output_finish(&saver->output, succeeded ? 0 : ECANCELED);
    swi_blocking_end(token);
    return succeeded && check(saver, number);
}
