#include "kernels/instruction_sets.h"
#include "kernels/portable/reducers.h"

COMPARING_REDUCERS(DEFINE_REDUCER)
ADDING_REDUCERS(DEFINE_REDUCER)
OTHER_REDUCERS(DEFINE_REDUCER)

void swi_portable_install_reducers(swi_kernels *kernels) {
    COMPARING_REDUCERS(INSTALL_REDUCER)
    ADDING_REDUCERS(INSTALL_REDUCER)
    OTHER_REDUCERS(INSTALL_REDUCER)
}
