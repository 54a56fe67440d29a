/* The permutation behind movedim, for those who follow dims through it. */
#ifndef SWI_LAYOUT_REORDER_H
#define SWI_LAYOUT_REORDER_H

#include <stridewise/layout.h>

/* Stores in order[i] the dim that movedim brings to place i. */
bool swi_movedim_order(int rank, sw_dims source, sw_dims destination, int *order, sw_refusal *why);

#endif
