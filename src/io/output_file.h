/* Writing a file so that it appears whole or not at all.
 *
 * The bytes go to a temporary file beside the target, which is then renamed over it. A pipe or a
 * device is written directly. Each function returns 0 or an errno, and touches no tensor. */
#ifndef SWI_IO_OUTPUT_FILE_H
#define SWI_IO_OUTPUT_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct swi_output {
    int descriptor;
    bool replaces;            /* there is an old file */
    char target[PATH_MAX];    /* the path, after following symbolic links */
    char temporary[PATH_MAX]; /* "" if there is none */
} swi_output;

/* Refuses at once if the disk cannot hold `least_size` bytes. If it fails, there is nothing to
 * finish. */
int swi_output_open(swi_output *output, const char *path, int64_t least_size);

/* Puts the file in place if `errnum` is 0, and else discards it. Returns the first failure. */
int swi_output_finish(swi_output *output, int errnum);

/* Writes all the bytes, however many calls that takes. It lets a binding's other threads run. */
int swi_write_fully(int descriptor, const void *bytes, int64_t count);

#endif
