/* Each format's reader and writer. A reader fills the file's contents from its input, and lists the
 * tensors. A writer calls swi_write_begin, and then writes the bytes. */
#ifndef SWI_IO_FORMATS_H
#define SWI_IO_FORMATS_H

#include "io/file_writer.h"
#include "io/tensor_names.h"
#include "io/zip/zip.h"

bool swi_npy_read(swi_io_context *io, sw_file *file);
bool swi_npz_read(swi_io_context *io, sw_file *file, const swi_zip *zip);
bool swi_safetensors_read(swi_io_context *io, sw_file *file);
bool swi_legacy_torch_read(swi_io_context *io, sw_file *file);
bool swi_shards_read(swi_io_context *io, sw_file *file);

/* Returns the member that makes a zip archive PyTorch's, or NULL. */
const swi_member *swi_torch_pickle(const swi_zip *zip);
bool swi_torch_read(swi_io_context *io, sw_file *file, const swi_zip *zip);

/* This is sw_file_open_at, which can also refuse an index, as a shard must not be one. */
sw_error *swi_open_path(const sw_site *site, const char *path, sw_load_mode mode, bool may_be_index,
                        sw_file **out);

bool swi_npy_write(swi_file_writer *writer);
bool swi_npz_write(swi_file_writer *writer);
bool swi_safetensors_write(swi_file_writer *writer);
bool swi_torch_write(swi_file_writer *writer);

bool swi_safetensors_has_dtype(sw_dtype dtype);

#endif
