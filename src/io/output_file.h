/* The one way in which a file is written, be it tensors, a report or a picture.
 *
 * A regular file appears whole or not at all: the bytes go to a temporary file, which then takes
 * the target's place. Where no new file could stand for the old one, they are copied into that once
 * they are all there. A path that names a descriptor, a pipe or a device is written directly.
 *
 * Each function returns 0 or an errno, which is EINTR after an interruption. Each lets a binding's
 * other threads run, and touches no tensor. */
#ifndef SWI_IO_OUTPUT_FILE_H
#define SWI_IO_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct swi_output swi_output;

/* Refuses at once if the disk cannot hold `least_size` bytes. If it fails, `*opened` is NULL. */
int swi_output_open(swi_output **opened, const char *path, int64_t least_size);

/* Appends bytes. */
int swi_output_write(swi_output *output, const void *bytes, int64_t count);

/* Changes bytes that have been written, which an output that is written directly cannot do. */
bool swi_output_can_patch(const swi_output *output);
int swi_output_patch(swi_output *output, int64_t position, const void *bytes, int64_t count);

/* Puts the file in place if `errnum` is 0, and else discards it. Frees the output, and returns the
 * first failure. */
int swi_output_finish(swi_output *output, int errnum);

/* Writes all the bytes to a regular file, however many calls that takes. */
int swi_write_fully(int descriptor, const void *bytes, int64_t count);

#endif
