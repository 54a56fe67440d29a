/* NumPy's names for element types, such as '<f4'. */
#ifndef SWI_IO_NUMPY_DESCR_H
#define SWI_IO_NUMPY_DESCR_H

#include "base/text.h"

/* Returns NULL, having found the dtype and whether its bytes need swapping, or else why arrays of
 * this type are not tensors and what to do. */
const char *swi_npy_parse_descr(const char *descr, sw_dtype *dtype, bool *is_swapped);

/* Whether NumPy itself has the dtype. */
bool swi_npy_has_dtype(sw_dtype dtype);

/* Appends the name, in this machine's byte order, of a dtype that the format has. */
void swi_npy_write_descr(swi_text *text, sw_dtype dtype);

#endif
