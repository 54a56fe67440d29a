/* Overlap between layouts over different storages. */
#ifndef SWI_LAYOUT_OVERLAP_H
#define SWI_LAYOUT_OVERLAP_H

#include <stridewise/layout.h>

/* sw_layout_overlap, when the storage of `b` starts `distance` bytes after that of `a`. */
sw_overlap swi_overlap_at(const sw_layout *a, int64_t a_element_size, const sw_layout *b,
                          int64_t b_element_size, int64_t distance, int64_t budget);

#endif
