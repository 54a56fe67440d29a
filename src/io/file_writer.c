#include "io/file_writer.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "base/escape.h"
#include "base/memory.h"
#include "io/row_major.h"

enum {
    BUFFER_SIZE = 64 << 10,
    REPORT_EVERY = 1 << 20
};

static bool check(swi_file_writer *writer, int errnum) {
    return !errnum || swi_io_fail_errno(&writer->io, errnum);
}

/* The system's words for a limit that the user has set would blame the disk. */
static bool check_output(swi_file_writer *writer, int errnum) {
    struct rlimit limit;
    if (errnum != EFBIG || getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur > INT64_MAX / 2)
        return check(writer, errnum);
    sw_error draft;
    swi_io_draft(&draft, &writer->io, SW_IO_ERROR, SW_BAD_FILE);
    draft.number = errnum;
    swi_text_add(&draft.finding.because, strerror(errnum));
    swi_text_fill(&draft.finding.because,
                  "; this process has a limit of {0:bytes} for a file, so make room with ulimit -f",
                  SWI_FACTS((int64_t)limit.rlim_cur));
    return swi_io_fail(&writer->io, swi_error_finish(&draft));
}

bool swi_check_utf8(swi_file_writer *writer, const char *noun, const char *string) {
    if (!string[swi_utf8_span(string)])
        return true;
    sw_error draft;
    swi_io_draft(&draft, &writer->io, SW_VALUE_ERROR, SW_BAD_ARGUMENT);
    swi_text_printf(&draft.finding.because, "the %s", noun);
    swi_text_name(&draft.finding.because, " ", string);
    swi_text_add(&draft.finding.because, " is not UTF-8, which the format requires\nchange it");
    return swi_io_fail(&writer->io, swi_error_finish(&draft));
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
    return check(writer, swi_output_open(&writer->output, writer->io.path, writer->total));
}

static bool write_out(swi_file_writer *writer, const void *bytes, int64_t count) {
    if (writer->options.write)
        return !count ||
               check(writer, writer->options.write(writer->options.context, bytes, count));
    return check_output(writer, swi_output_write(writer->output, bytes, count));
}

static bool flush(swi_file_writer *writer) {
    int64_t count = writer->buffered;
    writer->buffered = 0;
    return write_out(writer, writer->buffer, count);
}

bool swi_write_bytes(swi_file_writer *writer, const void *bytes, int64_t count) {
    if (writer->is_summing)
        writer->crc = swi_crc32(writer->crc, bytes, count);
    if (writer->is_rehearsing)
        return true;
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

bool swi_can_patch(const swi_file_writer *writer, int64_t count) {
    return count <= BUFFER_SIZE - writer->buffered ||
           (writer->output && swi_output_can_patch(writer->output));
}

bool swi_write_patch(swi_file_writer *writer, int64_t position, const void *bytes, int64_t count) {
    int64_t flushed = writer->position - writer->buffered;
    if (position < flushed)
        return check_output(writer, swi_output_patch(writer->output, position, bytes, count));
    memcpy(writer->buffer + (position - flushed), bytes, (size_t)count);
    return true;
}

bool swi_write_values(swi_file_writer *writer, const void *bytes, int64_t count) {
    for (int64_t at = 0; at < count; at += SWI_PIECE_SIZE) {
        int64_t piece = swi_min(SWI_PIECE_SIZE, count - at);
        writer->done += writer->is_rehearsing ? 0 : piece;
        if (!swi_io_may_continue(&writer->io) ||
            !swi_write_bytes(writer, (const char *)bytes + at, piece) ||
            (writer->done - writer->reported >= REPORT_EVERY && !report(writer)))
            return false;
    }
    return true;
}

bool swi_write_finish(swi_file_writer *writer, bool succeeded) {
    succeeded = succeeded && flush(writer) && report(writer);
    sw_storage_release(writer->storage);
    swi_free(writer->buffer);
    if (!writer->output)
        return succeeded;
    int errnum = swi_output_finish(writer->output, succeeded ? 0 : ECANCELED);
    return succeeded && check_output(writer, errnum);
}

sw_error *sw_write_file_at(const sw_site *site, const char *path, const void *bytes, size_t count) {
    swi_file_writer writer = {.total = (int64_t)count};
    swi_begin_saving(&writer.io, site, path);
    if (!path || (count && (!bytes || count > INT64_MAX)))
        return swi_explain_null(&writer.io.attempt, path ? "buffer" : "path");
    bool succeeded = swi_write_begin(&writer) && write_out(&writer, bytes, writer.total);
    return swi_io_outcome(&writer.io, swi_write_finish(&writer, succeeded));
}
