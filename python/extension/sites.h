/* What reports and stack.c need of sites.c. */
#ifndef STRIDEWISE_PYTHON_SITES_H
#define STRIDEWISE_PYTHON_SITES_H

#include "binding.h"

/* While this is set, a site inside an installed library resolves to the library's line, rather than
 * to the user's call that led there. */
extern _Thread_local bool py_names_library_lines;

/* The line of an offset in some code. It is 0 if there is none, or if an exception is set. */
int64_t py_line_at(PyObject *code, int64_t offset);

/* An object's slot in a table of 2^bits, by Fibonacci hashing of its address. */
static inline size_t py_slot_of(const PyObject *object, int bits) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
    return (uintptr_t)object * golden_ratio >> (64 - bits);
}

#endif
