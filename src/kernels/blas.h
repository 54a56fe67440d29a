/* OpenBLAS, opened on first use as a private copy that runs on the calling thread alone. */
#ifndef SWI_KERNELS_BLAS_H
#define SWI_KERNELS_BLAS_H

#include "kernels/products.h"

/* Brackets the calls of swi_blas_multiply on any threads, and holds back a fork meanwhile, lest the
 * child find one of the library's locks taken. If there is no BLAS, or it chose kernels whose
 * vectors are narrower than `vector_bytes`, it returns false and is not to be ended. */
bool swi_blas_begin(int vector_bytes);
void swi_blas_end(void);

/* Whether BLAS can read a matrix of this size where it lies. */
bool swi_blas_takes(swi_matrix matrix, int64_t rows, int64_t columns);

/* A product of float32, float64 or complex matrices that it takes. */
void swi_blas_multiply(const swi_gemm *gemm);

/* Makes swi_blas_begin return false, so that tests reach the other kernels. */
void swi_pretend_no_blas(bool pretends);

#endif
