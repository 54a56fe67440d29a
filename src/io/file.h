/* A file that is being loaded or saved, and the errors that name it. */
#ifndef SWI_IO_FILE_H
#define SWI_IO_FILE_H

#include "explain/failures.h"

/* The attempt has no input, because a tensor's step may not outlive a blocking call. */
typedef struct swi_file {
    swi_attempt attempt;
    const char *path;
} swi_file;

/* Begins an error that says `cannot load "path"`; the caller writes why. */
void swi_file_draft(sw_error *draft, const swi_file *file, sw_category category, sw_kind kind);

/* A system call failed with errno `number`. ENOMEM makes a memory error. */
sw_error *swi_file_system_error(const swi_file *file, int number);

/* The content is damaged or unsupported. base/text.h gives the syntax of `reason`. */
sw_error *swi_file_content_error(const swi_file *file, const char *reason, const int64_t *facts);

#endif
