/* Reading a file, a pipe or memory. Functions that return an int give 0 or an errno, and let a
 * binding's other threads run meanwhile. An interruption gives EINTR. */
#ifndef SWI_IO_INPUT_FILE_H
#define SWI_IO_INPUT_FILE_H

#include <sys/types.h>
#include <time.h>

#include "tensor/tensor.h"

enum {
    SWI_HEAD_SIZE = 10240
};

/* What tells a file from one that has since taken its place. */
typedef struct swi_file_identity {
    dev_t device;
    ino_t inode;
    struct timespec modified;
} swi_file_identity;

typedef struct swi_input {
    int descriptor;
    bool is_seekable, is_scratch;
    int64_t size;                /* INT64_MAX until the end of a pipe has been met */
    int64_t position;            /* how much of a pipe has been consumed */
    const unsigned char *memory; /* all the bytes, if there is no file */
    struct swi_mapping *mapping;
    const unsigned char *head;
    size_t head_size; /* less than SWI_HEAD_SIZE only if that is the whole input */
    struct swi_input_buffers *buffers;
    const char *parked_path; /* NULL unless the input is parked */
    swi_file_identity identity;
} swi_input;

/* Opens `path` and reads its head. Closing is harmless after a failure, and twice. */
int swi_input_open(swi_input *input, const char *path);
void swi_input_close(swi_input *input);

/* Makes an input of bytes in memory, which it borrows. */
void swi_input_over(swi_input *input, const void *bytes, int64_t count);

/* Reads `count` bytes from `offset` on. Meeting the end first is not a failure, but leaves `size`
 * below offset + count. Past its head, a pipe can be read only forwards. */
int swi_input_read(swi_input *input, int64_t offset, void *bytes, int64_t count);

/* Maps `count` bytes that the input is known to have, or returns NULL. The mapping is private, so
 * writes never reach the file, and the storage outlives the input. */
sw_storage *swi_input_map(swi_input *input, int64_t offset, int64_t count);

/* Gives up the descriptor and the head of a regular file. A later read opens the borrowed `path`,
 * and fails with ESTALE if that is no longer the same file. */
void swi_input_park(swi_input *input, const char *path);

/* Closes the descriptor that reading a parked input has opened. */
void swi_input_rest(swi_input *input);

/* Fails with ESTALE if a file that is still open has been written to since it was opened. */
int swi_input_check_unchanged(const swi_input *input);

/* Says whether the path leads to the regular file that was opened. */
bool swi_input_is_at(const swi_input *input, const char *path);

/* Makes a nameless file in TMPDIR, to be filled and then mapped. Close it even if this fails. */
int swi_scratch_open(swi_input *scratch);
int swi_scratch_append(swi_input *scratch, const void *bytes, int64_t count);

/* Makes a pipe read from now on from `copy`, a scratch file with all its bytes, and takes that
 * over.
 */
void swi_input_replace(swi_input *input, const swi_input *copy);

#endif
