#include "kernels/portable/conversions.h"
#include "kernels/portable/portable.h"

void swi_portable_install_conversions(swi_kernels *kernels) {
    install_plain_conversions(kernels);
}
