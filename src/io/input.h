/* Reading a file or a pipe. Functions that return an int give 0 or an errno, and let a binding's
 * other threads run meanwhile. */
#ifndef SWI_IO_INPUT_H
#define SWI_IO_INPUT_H

#include "tensor/tensor.h"

enum {
    SWI_HEAD_SIZE = 10240
};

typedef struct swi_input {
    int descriptor;
    bool is_seekable;
    int64_t size;     /* INT64_MAX until the end of a pipe has been met */
    int64_t position; /* how much of a pipe has been consumed */
    size_t head_size; /* less than SWI_HEAD_SIZE only if that is the whole input */
    unsigned char head[SWI_HEAD_SIZE];
} swi_input;

/* Opens `path` and reads its head. If that fails, there is nothing to close. */
int swi_input_open(swi_input *input, const char *path);
void swi_input_close(swi_input *input);

/* Reads `count` bytes from `offset` on. Meeting the end first is not a failure, but leaves `size`
 * below offset + count. Past its head, a pipe can be read only forwards. */
int swi_input_read(swi_input *input, int64_t offset, void *bytes, int64_t count);

/* Maps `count` bytes that the input is known to have, privately: writes never reach the file. The
 * mapping outlives the input, until the loan's deleter is called. False if it cannot be made. */
bool swi_input_map(const swi_input *input, int64_t offset, int64_t count, swi_loan *loan);

#endif
