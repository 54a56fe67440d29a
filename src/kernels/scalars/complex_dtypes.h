/* The kernels of the complex dtypes, for an instruction set to compile for itself. */
#ifndef SWI_KERNELS_SCALARS_COMPLEX_DTYPES_H
#define SWI_KERNELS_SCALARS_COMPLEX_DTYPES_H

#include "kernels/scalars/names.h"

#define DTYPE COMPLEX64
#define T float _Complex
#define PART float
#include "kernels/scalars/complexes.h"

#define DTYPE COMPLEX128
#define T double _Complex
#define PART double
#include "kernels/scalars/complexes.h"

#endif
