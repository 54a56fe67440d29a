#include "kernels/portable/portable.h"
#include "kernels/portable/reducers.h"

VECTOR_REDUCERS(DEFINE_REDUCER)
OTHER_REDUCERS(DEFINE_REDUCER)

void swi_portable_install_reducers(swi_kernels *kernels) {
    VECTOR_REDUCERS(INSTALL_REDUCER)
    OTHER_REDUCERS(INSTALL_REDUCER)
}
