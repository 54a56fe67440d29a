/* Each format's reader and writer. A reader fills the file's contents from its input, and lists the
 * tensors. A writer begins the saver and gives it the bytes. */
#ifndef SWI_IO_FORMATS_H
#define SWI_IO_FORMATS_H

#include "io/listing.h"
#include "io/saver.h"
#include "io/zip.h"

bool swi_npy_read(swi_subject *subject, sw_file *file);
bool swi_npz_read(swi_subject *subject, sw_file *file, const swi_zip *zip);
bool swi_safetensors_read(swi_subject *subject, sw_file *file);
bool swi_legacy_torch_read(swi_subject *subject, sw_file *file);
bool swi_shards_read(swi_subject *subject, sw_file *file);

/* The member that makes a zip archive PyTorch's, or NULL. */
const swi_member *swi_torch_pickle(const swi_zip *zip);
bool swi_torch_read(swi_subject *subject, sw_file *file, const swi_zip *zip);

/* Opens a file of any format but an index, or gives an error. */
sw_error *swi_open_shard(const sw_site *site, const char *path, sw_load_mode mode, sw_file **file);

bool swi_npy_write(swi_saver *saver);
bool swi_npz_write(swi_saver *saver);
bool swi_safetensors_write(swi_saver *saver);
bool swi_torch_write(swi_saver *saver);

bool swi_safetensors_has_dtype(sw_dtype dtype);

#endif
