/* Reading a file, a pipe or memory. Functions that return an int give 0 or an errno, and let a
 * binding's other threads run meanwhile. */
#ifndef SWI_IO_INPUT_FILE_H
#define SWI_IO_INPUT_FILE_H

#include "tensor/tensor.h"

enum {
    SWI_HEAD_SIZE = 10240,
    SWI_WINDOW_SIZE = 8192
};

typedef struct swi_input {
    int descriptor;
    bool is_seekable;
    int64_t size;                /* INT64_MAX until the end of a pipe has been met */
    int64_t position;            /* how much of a pipe has been consumed */
    const unsigned char *memory; /* all the bytes, if there is no file */
    struct swi_mapping *mapping;
    size_t head_size; /* less than SWI_HEAD_SIZE only if that is the whole input */
    unsigned char head[SWI_HEAD_SIZE];
    int64_t window_start, window_end; /* of bytes read ahead, so that small reads share a call */
    unsigned char window[SWI_WINDOW_SIZE];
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

/* Makes a nameless file in TMPDIR, to be filled and then mapped. Close it even if this fails. */
int swi_scratch_open(swi_input *scratch);
int swi_scratch_append(swi_input *scratch, const void *bytes, int64_t count);

/* Replaces a pipe, of which only the head has been read, with a scratch copy. */
int swi_input_make_seekable(swi_input *input);

#endif
