/* The names that people give to dtypes on a command line. */
#ifndef SWI_CATALOG_DTYPE_NAMES_H
#define SWI_CATALOG_DTYPE_NAMES_H

#include <stridewise/dtype.h>

/* Takes PyTorch's names, with or without "torch.", and the short ones of training
 * scripts and of safetensors, in capitals or not, such as fp16 and BF16. Their numbers count bits.
 */
bool swi_dtype_named(const char *name, sw_dtype *dtype);

#endif
