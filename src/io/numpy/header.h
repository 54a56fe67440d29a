/* The header of a .npy file, as pure functions on bytes. */
#ifndef SWI_IO_NUMPY_HEADER_H
#define SWI_IO_NUMPY_HEADER_H

#include "io/errors.h"

enum {
    SWI_NPY_MOST_PREAMBLE = 12, /* the magic, the version and the dict's length */
    SWI_NPY_MOST_TEXT = 10000,  /* NumPy's own limit on the header's dict */
    SWI_NPY_MOST_HEADER = SWI_NPY_MOST_PREAMBLE + SWI_NPY_MOST_TEXT
};

typedef struct swi_npy_array {
    sw_layout layout;
    sw_dtype dtype;
    bool is_swapped;       /* the byte order is not this machine's */
    int64_t start, nbytes; /* of all the layout's slots; the sum fits */
} swi_npy_array;

typedef struct swi_npy_refusal {
    sw_refusal why;
    bool is_foreign;      /* the array may be sound, but is no tensor */
    int64_t pickle_start; /* where the pickle of an array of objects begins, and else 0 */
    char descr[32];       /* the start of the element type if that is the trouble, and else "" */
} swi_npy_refusal;

/* `bytes` is the whole file, or at least its first SWI_NPY_MOST_HEADER bytes. Returns true with
 * where and how the elements lie, or false with the refusal. It allocates nothing. */
bool swi_npy_parse_header(const unsigned char *bytes, size_t count, swi_npy_array *array,
                          swi_npy_refusal *refusal);

/* Returns the length that a preamble states for the dict, or -1 if the bytes lack the magic. The
 * length is 0 if they end within the preamble. */
int64_t swi_npy_dict_length(const unsigned char *bytes, int64_t count);

/* Lays out a dense array in C or Fortran order. Returns false if the shape overflows. */
bool swi_npy_layout(sw_dims shape, bool is_fortran, sw_layout *layout);

/* Whether NumPy would write this layout in Fortran order. */
bool swi_npy_is_fortran(const sw_layout *layout);

/* Appends the header that numpy.save writes, for a dtype that the format has. */
void swi_npy_write_header(swi_text *text, const sw_layout *layout, sw_dtype dtype);

/* ---- NumPy's names for element types, such as '<f4': descr.c ---- */

/* Returns NULL, having found the dtype and whether its bytes need swapping, or else why arrays of
 * this type are not tensors and what to do. */
const char *swi_npy_parse_descr(const char *descr, sw_dtype *dtype, bool *is_swapped);

/* Whether the elements are Python objects. */
bool swi_npy_is_object(const char *descr);

/* Whether NumPy itself has the dtype. */
bool swi_npy_has_dtype(sw_dtype dtype);

/* Appends the name, in this machine's byte order, of a dtype that the format has. */
void swi_npy_write_descr(swi_text *text, sw_dtype dtype);

#endif
