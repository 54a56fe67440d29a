#include <string.h>

#include "kernels/scalars/real_dtypes.h"
#include "kernels/sleef.h"

#define VECTOR_BYTES 32

#define DTYPE FLOAT32
#define T float
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "f8_u" accuracy "avx2"
#include "kernels/scalars/vector_math.h"

#define DTYPE FLOAT64
#define T double
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "d4_u" accuracy "avx2"
#include "kernels/scalars/vector_math.h"

void swi_avx2_install_maps(swi_kernels *kernels) {
    static struct swi_map_kernels table;
    table = *kernels->maps;
    install_real_dtypes(&table);
    install_sleef_FLOAT32(&table);
    install_sleef_FLOAT64(&table);
    kernels->maps = &table;
}
