#include "kernels/instruction_sets.h"

#define VECTOR_BYTES 64
#include "kernels/portable/reducers.h"

COMPARING_REDUCERS(DEFINE_REDUCER)

void swi_avx512_install_reducers(swi_kernels *kernels) {
    COMPARING_REDUCERS(INSTALL_REDUCER)
}
