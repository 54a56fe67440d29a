/* Only the math functions gain from wider vectors. The other kernels wait for memory. */
#include <string.h>

#include "kernels/scalars/names.h"
#include "kernels/sleef.h"

#define VECTOR_BYTES 64

#define DTYPE FLOAT32
#define T float
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "f16_u" accuracy "avx512f"
#include "kernels/scalars/vector_math.h"

#define DTYPE FLOAT64
#define T double
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "d8_u" accuracy "avx512f"
#include "kernels/scalars/vector_math.h"

void swi_avx512_install_maps(swi_kernels *kernels) {
    static struct swi_map_kernels table;
    table = *kernels->maps;
    install_sleef_FLOAT32(&table);
    install_sleef_FLOAT64(&table);
    kernels->maps = &table;
}
