/* Reading the stack. _diagnosis/sites.py says whose a line is, and what a Site is. */
#ifndef PY_STACK_H
#define PY_STACK_H

#include "loans.h"

/* The fields of a Site. */
enum {
    PY_SITE_CODE,
    PY_SITE_OFFSET,
    PY_SITE_MODULE,
    PY_SITE_IS_INDIRECT
};

/* The Site of the user's innermost line from `start` outwards. `offsets` is None, or says where
 * frames that have run on once were. */
PyObject *py_find_site(PyObject *start, PyObject *offsets);

/* py_site_at and py_record_at for a Site. It is indirect if it says so, or if `is_indirect`. */
bool py_read_site(PyObject *site, bool is_indirect, sw_site *result);
bool py_record_at_site(PyObject *site, bool is_indirect);

/* The frame's caller, or the frame if it has none. NULL gives NULL. */
PyObject *py_caller_of(PyObject *frame);

/* The function of _diagnosis/trampoline.py for the line that has asked for a call in `frame`.
 * Unless it `is_needed`, it is None if that line is the frame's own. */
PyObject *py_trampoline_at(PyObject *frame, bool is_needed);

/* Forgets whose code each frame has, since the answer may have changed. */
void py_forget_owners(void);

#endif
