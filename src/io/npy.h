/* Loading and saving .npy files. */
#ifndef SWI_IO_NPY_H
#define SWI_IO_NPY_H

#include "io/stored.h"

sw_tensor *swi_npy_load(const swi_file *file, swi_input *input, sw_load_mode mode);

/* `tensor` must have values. */
sw_error *swi_npy_save(const swi_file *file, const sw_tensor *tensor);

#endif
