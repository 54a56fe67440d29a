/* The state of one load or save, and the errors that name its file.
 *
 * Throughout src/io, a function that takes a context returns false or NULL when it fails, and
 * leaves the error in the context. Failing with no error there means that memory ran out. */
#ifndef SWI_IO_ERRORS_H
#define SWI_IO_ERRORS_H

#include "explain/failures.h"

#define SWI_AGAIN "\ndownload or save it again"

/* The attempt has no input, because a tensor's step may not outlive a blocking call. */
typedef struct swi_io_context {
    swi_call call;
    swi_attempt attempt;
    const char *path;
    sw_error *error; /* the first failure */
} swi_io_context;

/* `path` may be NULL, for the caller to refuse. The context may not be moved afterwards. */
void swi_begin_loading(swi_io_context *io, const sw_site *site, const char *path);
void swi_begin_saving(swi_io_context *io, const sw_site *site, const char *path);

/* Returns NULL if the work succeeded, and else the error, which the caller takes over. */
sw_error *swi_io_outcome(swi_io_context *io, bool succeeded);

/* Begins an error that says `cannot load "path"`; the caller writes why. */
void swi_io_draft(sw_error *draft, const swi_io_context *io, sw_category category, sw_kind kind);

/* Appends `before`, and then a name from a file in quotes, cut short if it is absurdly long. */
void swi_text_name(swi_text *text, const char *before, const char *name);

/* Each of the rest records a failure and returns false. base/text.h gives the syntax of a reason.
 * Where there is a `name`, it goes in quotes in place of the reason's %s, which is before any fact.
 */

/* Takes over `error`. */
bool swi_io_fail(swi_io_context *io, sw_error *error);

/* A system call failed with this errno. ENOMEM makes a memory error. */
bool swi_io_fail_errno(swi_io_context *io, int errnum);

/* The same, for a call on a scratch file, which is no fault of the context's own file. */
bool swi_io_fail_scratch(swi_io_context *io, int errnum);

/* Fails with EINTR if the user has asked to give up. It goes between the pieces of long work. */
bool swi_io_may_continue(swi_io_context *io);

/* The file, or its part called `name`, is damaged or unsupported. */
bool swi_refuse_file(swi_io_context *io, const char *reason, const int64_t *facts);
bool swi_refuse_part(swi_io_context *io, const char *name, const char *reason,
                     const int64_t *facts);

/* What the caller asks for cannot be done. */
bool swi_refuse_request(swi_io_context *io, sw_category category, const char *reason,
                        const int64_t *facts);
bool swi_refuse_name(swi_io_context *io, sw_category category, const char *name,
                     const char *reason);

#endif
