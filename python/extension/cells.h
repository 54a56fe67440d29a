/* The cells of IPython and Jupyter. */
#ifndef PY_CELLS_H
#define PY_CELLS_H

#include "binding.h"

/* An sw_cell_finder. It imports nothing, and finds no cell unless a shell is running. */
int64_t py_find_cell(const char *file);

#endif
