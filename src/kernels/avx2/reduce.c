#include "kernels/instruction_sets.h"

#define VECTOR_BYTES 32
#include "kernels/portable/reducers.h"

COMPARING_REDUCERS(DEFINE_REDUCER)
ADDING_REDUCERS(DEFINE_REDUCER)

void swi_avx2_install_reducers(swi_kernels *kernels) {
    COMPARING_REDUCERS(INSTALL_REDUCER)
    ADDING_REDUCERS(INSTALL_REDUCER)
}
