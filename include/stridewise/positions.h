/* How reports and messages write a position in a program: "train.py:12", or "In [7], line 2". */
#ifndef STRIDEWISE_POSITIONS_H
#define STRIDEWISE_POSITIONS_H

#include <stridewise/error.h>

/* Returns the number of the notebook's cell that was compiled under this file name, or a negative
 * number if none was. It is called on whichever thread writes a position, and may not call this
 * library. */
typedef int64_t sw_cell_finder(const char *file);

/* Has positions in cells written by the cell's number from now on, in the whole process. NULL ends
 * that. The `file` of a place, and of its JSON, is not changed. */
SW_API void sw_set_cell_finder(sw_cell_finder *finder);

/* Returns a position as reports write it, for sw_free, or NULL when memory runs out. A line of 0 is
 * left out, and a NULL or empty file gives "". */
SW_API char *sw_position_text(const char *file, int64_t line);

#endif
