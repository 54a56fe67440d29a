/* The file that is being loaded or saved, and the errors that name it.
 *
 * In this folder, a function that takes a subject returns false or NULL when it fails, and leaves
 * the error in the subject. Failing with no error there means that memory ran out. */
#ifndef SWI_IO_SUBJECT_H
#define SWI_IO_SUBJECT_H

#include "explain/failures.h"

#define SWI_AGAIN "\ndownload or save it again"

/* The attempt has no input, because a tensor's step may not outlive a blocking call. */
typedef struct swi_subject {
    swi_call call;
    swi_attempt attempt;
    const char *path;
    sw_error *error; /* the first */
} swi_subject;

/* `path` may be NULL, for the caller to refuse. The subject may not be moved afterwards. */
void swi_begin_loading(swi_subject *subject, const sw_site *site, const char *path);
void swi_begin_saving(swi_subject *subject, const sw_site *site, const char *path);

/* NULL if the work succeeded, and else the error, which the caller takes over. */
sw_error *swi_outcome(swi_subject *subject, bool succeeded);

/* Begins an error that says `cannot load "path"`; the caller writes why. */
void swi_subject_draft(sw_error *draft, const swi_subject *subject, sw_category category,
                       sw_kind kind);

/* Appends a name from a file in quotes, cut short if it is absurdly long. */
void swi_text_name(swi_text *text, const char *name);

/* Each of the rest returns false. base/text.h gives the syntax of a reason. */

/* Takes over `error`. */
bool swi_abandon(swi_subject *subject, sw_error *error);

/* A system call failed with errno `number`. ENOMEM makes a memory error. */
bool swi_system_failed(swi_subject *subject, int number);

/* The content is damaged or unsupported. The second says: what "name" reason. */
bool swi_reject(swi_subject *subject, const char *reason, const int64_t *facts);
bool swi_reject_part(swi_subject *subject, const char *what, const char *name, const char *reason,
                     const int64_t *facts);

/* The request cannot be met. `what` and `name` may both be NULL. */
bool swi_decline(swi_subject *subject, sw_category category, const char *what, const char *name,
                 const char *reason, const int64_t *facts);

#endif
