#include "kernels/avx2/avx2.h"
#include "kernels/portable/reducers.h"

VECTOR_REDUCERS(DEFINE_REDUCER)

void swi_avx2_install_reducers(swi_kernels *kernels) {
    VECTOR_REDUCERS(INSTALL_REDUCER)
}
