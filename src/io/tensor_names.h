/* Finding the tensors in a file's contents, and naming them. */
#ifndef SWI_IO_TENSOR_NAMES_H
#define SWI_IO_TENSOR_NAMES_H

#include "io/file.h"

/* Fills `tensors`. It also holds the contents to the limits, so that whoever walks them afterwards,
 * and remembers the nodes that they have seen, needs bounded time and stack. */
bool swi_list_tensors(swi_io_context *io, sw_file *file);

/* Sets `*entry` to the first tensor of that name, or NULL. Returns false if memory runs out. */
bool swi_find_tensor(sw_file *file, const char *name, swi_entry **entry);

#endif
