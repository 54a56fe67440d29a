/* Reading and writing tensor files. */
#ifndef STRIDEWISE_FILES_H
#define STRIDEWISE_FILES_H

#include <stridewise/tensor.h>

typedef enum sw_load_mode {
    SW_LOAD_READ, /* read the values into memory */
    SW_LOAD_MAP,  /* map the file, and read it only if its byte order or alignment forbids that */
    SW_LOAD_META  /* read only the layout, and give a meta tensor */
} sw_load_mode;

/* Reads a .npy file, which is known by its content. Writing to the tensor never changes the file.
 *
 * A mapped tensor opens at once whatever its size, but depends on the file: if another program
 * rewrites that in place the values change, and if it shortens it the process dies of SIGBUS. */
SW_API sw_tensor *sw_load_at(const sw_site *site, const char *path);
SW_API sw_tensor *sw_load_with_at(const sw_site *site, const char *path, sw_load_mode mode);

/* Writes a tensor of any layout in the format that the path's extension names: .npy. The bytes go
 * to a temporary file that is then renamed, so a failure leaves any old file whole. */
SW_API SW_MUST_USE sw_error *sw_save_at(const sw_site *site, const sw_tensor *tensor,
                                        const char *path);

#define sw_load(...) sw_load_at(SW_HERE, __VA_ARGS__)
#define sw_load_with(...) sw_load_with_at(SW_HERE, __VA_ARGS__)
#define sw_save(...) sw_save_at(SW_HERE, __VA_ARGS__)

#endif
