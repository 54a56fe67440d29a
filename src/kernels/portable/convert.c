#include "kernels/instruction_sets.h"
#include "kernels/portable/conversions.h"

void swi_portable_install_conversions(swi_kernels *kernels) {
    install_plain_conversions(kernels);
}
