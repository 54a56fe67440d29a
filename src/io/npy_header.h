/* The header of a .npy file, as pure functions on bytes. */
#ifndef SWI_IO_NPY_HEADER_H
#define SWI_IO_NPY_HEADER_H

#include "io/subject.h"

enum {
    SWI_NPY_MOST_TEXT = 10000, /* NumPy's own limit on the header's dict */
    SWI_NPY_MOST_HEADER = 12 + SWI_NPY_MOST_TEXT
};

typedef struct swi_stored {
    sw_layout layout;
    sw_dtype dtype;
    bool is_swapped;       /* the byte order is not this machine's */
    int64_t start, nbytes; /* of all the layout's slots; the sum fits */
} swi_stored;

typedef struct swi_npy_problem {
    sw_refusal why;
    bool is_foreign; /* the array may be sound, but is no tensor */
    char descr[32];  /* the start of the element type if that is the trouble, and else "" */
} swi_npy_problem;

/* `bytes` is the whole file, or at least its first SWI_NPY_MOST_HEADER bytes. Returns true with
 * where and how the elements lie, or false with the problem. It allocates nothing. */
bool swi_npy_parse_header(const unsigned char *bytes, size_t count, swi_stored *stored,
                          swi_npy_problem *problem);

/* Whether NumPy would write this layout in Fortran order. */
bool swi_npy_is_fortran(const sw_layout *layout);

/* Appends the header that numpy.save writes, for a dtype that the format has. */
void swi_npy_write_header(swi_text *text, const sw_layout *layout, sw_dtype dtype);

#endif
