#include "io/errors.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/interrupt.h"
#include "io/temporary_file.h"

enum {
    LONGEST_NAME = 256
};

static void begin(swi_io_context *io, const sw_site *site, const char *form, const char *verb,
                  const char *path) {
    *io = (swi_io_context){.call = {.form = form,
                                    .verb = verb,
                                    .extra = path,
                                    .extra_size = path ? strlen(path) + 1 : 0},
                           .attempt = {.site = site, .call = &io->call},
                           .path = path};
}

void swi_begin_loading(swi_io_context *io, const sw_site *site, const char *path) {
    begin(io, site, "load(%s)", "load", path);
}

void swi_begin_saving(swi_io_context *io, const sw_site *site, const char *path) {
    begin(io, site, "save(%s)", "save", path);
}

sw_error *swi_io_outcome(swi_io_context *io, bool succeeded) {
    if (!succeeded && !io->error)
        swi_io_fail_errno(io, ENOMEM);
    return io->error;
}

void swi_io_draft(sw_error *draft, const swi_io_context *io, sw_category category, sw_kind kind) {
    swi_error_begin(draft, &io->attempt, category, kind);
    swi_text_printf(&draft->finding.message, "cannot %s ", io->call.verb);
    swi_text_quoted(&draft->finding.message, io->path);
}

void swi_text_name(swi_text *text, const char *before, const char *name) {
    char start[LONGEST_NAME + sizeof "..."];
    bool is_long = strnlen(name, LONGEST_NAME + 1) > LONGEST_NAME;
    snprintf(start, sizeof start, "%.*s%s", LONGEST_NAME, name, is_long ? "..." : "");
    swi_text_add(text, before);
    swi_text_quoted(text, start);
}

bool swi_io_fail(swi_io_context *io, sw_error *error) {
    if (io->error)
        sw_error_release(error);
    else
        io->error = error;
    return false;
}

static const char *advice_for(int errnum) {
    switch (errnum) {
    case ENOENT:
        return "; check the path, and that its folder exists";
    case EISDIR:
        return "; give the path of a file inside that folder";
    case EACCES:
        return "; check the permissions of the file and of its folder";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "; make room, or save to another disk";
    case EBADF:
        return "; that descriptor is not open for writing";
    case EMFILE:
        return "; close some, or raise the limit with ulimit -n";
    case ESTALE:
        return "; it was changed or replaced after it was opened, so load it again";
    default:
        return "";
    }
}

/* Names the folder of `path` if that is what is missing. */
static bool blame_folder(swi_text *because, const char *path) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (!slash || slash == path)
        return false;
    swi_text folder = {0};
    swi_text_add_bytes(&folder, path, (size_t)(slash - path));
    bool is_missing = !folder.failed && access(folder.data, F_OK) != 0 && errno == ENOENT;
    if (is_missing) {
        swi_text_name(because, "; the folder ", folder.data);
        swi_text_add(because, " does not exist, so create it or check the path");
    }
    swi_text_free_scratch(&folder, because);
    return is_missing;
}

bool swi_io_fail_errno(swi_io_context *io, int errnum) {
    sw_error draft;
    if (errnum == ENOMEM)
        swi_io_draft(&draft, io, SW_MEMORY_ERROR, SW_OUT_OF_MEMORY);
    else
        swi_io_draft(&draft, io, SW_IO_ERROR, SW_BAD_FILE);
    draft.number = errnum;
    swi_text_add(&draft.finding.because, strerror(errnum));
    if (errnum != ENOENT || !blame_folder(&draft.finding.because, io->path))
        swi_text_add(&draft.finding.because, advice_for(errnum));
    return swi_io_fail(io, swi_error_finish(&draft));
}

bool swi_io_fail_scratch(swi_io_context *io, int errnum) {
    if (errnum == EINTR || errnum == ENOMEM)
        return swi_io_fail_errno(io, errnum);
    sw_error draft;
    swi_io_draft(&draft, io, SW_IO_ERROR, SW_BAD_FILE);
    draft.number = errnum;
    swi_text *because = &draft.finding.because;
    swi_text_name(because, "it needs a scratch file in the temporary folder ",
                  swi_scratch_folder());
    swi_text_printf(because, ", which cannot be written: %s%s", strerror(errnum),
                    errnum == EMFILE ? advice_for(errnum)
                                     : "\nset TMPDIR to a folder that exists and has room");
    return swi_io_fail(io, swi_error_finish(&draft));
}

bool swi_io_may_continue(swi_io_context *io) {
    return !swi_is_interrupted() || swi_io_fail_errno(io, EINTR);
}

static bool refuse(swi_io_context *io, sw_category category, sw_kind kind, const char *name,
                   const char *reason, const int64_t *facts) {
    sw_error draft;
    swi_io_draft(&draft, io, category, kind);
    swi_text *because = &draft.finding.because;
    if (name) {
        const char *mark = strstr(reason, "%s");
        assert(mark);
        swi_text_add_bytes(because, reason, (size_t)(mark - reason));
        swi_text_name(because, "", name);
        reason = mark + strlen("%s");
    }
    swi_text_fill(because, reason, facts);
    return swi_io_fail(io, swi_error_finish(&draft));
}

bool swi_refuse_file(swi_io_context *io, const char *reason, const int64_t *facts) {
    return refuse(io, SW_VALUE_ERROR, SW_BAD_FILE, NULL, reason, facts);
}

bool swi_refuse_part(swi_io_context *io, const char *name, const char *reason,
                     const int64_t *facts) {
    return refuse(io, SW_VALUE_ERROR, SW_BAD_FILE, name, reason, facts);
}

bool swi_refuse_request(swi_io_context *io, sw_category category, const char *reason,
                        const int64_t *facts) {
    return refuse(io, category, SW_BAD_ARGUMENT, NULL, reason, facts);
}

bool swi_refuse_name(swi_io_context *io, sw_category category, const char *name,
                     const char *reason) {
    return refuse(io, category, SW_BAD_ARGUMENT, name, reason, NULL);
}
