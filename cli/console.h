/* What the program writes, and its exit status. */
#ifndef SWI_CLI_CONSOLE_H
#define SWI_CLI_CONSOLE_H

#include <stdio.h>

#include "failure.h"

typedef enum swi_status {
    SWI_SUCCESS,
    SWI_FAILED, /* An operation or a file failed. */
    SWI_BAD_USAGE
} swi_status;

/* Chooses colour only on a terminal that shows it, and never under NO_COLOR. */
sw_style swi_style_of(FILE *stream);

/* Appends text that the library returned, which is NULL if memory ran out, and frees it. */
void swi_text_take(swi_text *text, char *string);

/* Writes `text` to standard output and frees it. A failure to make or write it is reported. */
swi_status swi_print(swi_text *text);

/* Writes a failure to standard error and releases it. Its span is marked in `source`, unless that
 * is NULL. */
swi_status swi_report_failure(swi_failure *failure, const char *source);

/* Reports that a system call failed with errno `number`: `cannot ACTION "path": why`. `path` may be
 * NULL. */
swi_status swi_report_errno(const char *action, const char *path, int number);

#endif
