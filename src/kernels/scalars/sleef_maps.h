/* The float64 kernels that call SLEEF. The includer defines VECTOR_BYTES, and SLEEF_NAME(function,
 * accuracy) as the name of the symbol. Without SLEEF they pass the work on to the portable kernels.
 *
 * The symbols are the "finz" ones. The plain sine and cosine choose their method by the largest
 * element of a vector, so their results would depend on where the threads cut a run. */
#ifndef SWI_KERNELS_SCALARS_SLEEF_MAPS_H
#define SWI_KERNELS_SCALARS_SLEEF_MAPS_H

#include <string.h>

#include "kernels/kernels.h"
#include "kernels/sleef.h"

typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));

SWI_SPECIALISED doubles call_sleef(swi_any_function *function, sw_op op, doubles x, doubles y) {
    if (op == SW_POW)
        return ((doubles(*)(doubles, doubles))function)(x, y);
    doubles (*unary)(doubles) = (doubles(*)(doubles))function;
    return op == SW_SIGMOID ? 1 / (1 + unary(-x)) : unary(x);
}

/* Computes up to one vector. What is missing is padded, so that the last elements of a run get the
 * same results as the others. */
SWI_SPECIALISED void map_vector(swi_any_function *function, sw_op op, double *out, const double *a,
                                const double *b, size_t nbytes) {
    doubles x = {0}, y = {0};
    memcpy(&x, a, nbytes);
    memcpy(&y, b, nbytes);
    doubles result = call_sleef(function, op, x, y);
    memcpy(out, &result, nbytes);
}

SWI_SPECIALISED void map_vectors(swi_sleef_symbol *symbol, sw_op op, double *out,
                                 const void *const *in, int64_t count) {
    swi_any_function *function = swi_sleef_function(symbol);
    if (!function) {
        swi_kernels_at(0)->maps.of[SW_FLOAT64][op](out, in, count);
        return;
    }
    const double *a = in[0], *b = op == SW_POW ? in[1] : a;
    int64_t i = 0;
    for (int64_t lanes = VECTOR_BYTES / sizeof *a; i + lanes <= count; i += lanes)
        map_vector(function, op, out + i, a + i, b + i, VECTOR_BYTES);
    if (i < count)
        map_vector(function, op, out + i, a + i, b + i, (size_t)(count - i) * sizeof *a);
}

/* X(operation, SLEEF's function, its error bound in tenths of an ULP) */
#define SLEEF_OPS(X)                                                                               \
    X(EXP, "exp", "10")                                                                            \
    X(LOG, "log", "10")                                                                            \
    X(SIN, "sin", "35")                                                                            \
    X(COS, "cos", "35")                                                                            \
    X(TANH, "tanh", "35")                                                                          \
    X(SIGMOID, "exp", "10")                                                                        \
    X(ERF, "erf", "10")                                                                            \
    X(POW, "pow", "10")

#define SLEEF_KERNEL(NAME, function, accuracy)                                                     \
    static void sleef_##NAME(void *out, const void *const *in, int64_t count) {                    \
        static swi_sleef_symbol symbol = {.name = SLEEF_NAME(function, accuracy)};                 \
        map_vectors(&symbol, SW_##NAME, out, in, count);                                           \
    }
SLEEF_OPS(SLEEF_KERNEL)

#define SLEEF_SLOT(NAME, ...) table->of[SW_FLOAT64][SW_##NAME] = sleef_##NAME;
static void install_sleef(swi_map_kernels *table) {
    SLEEF_OPS(SLEEF_SLOT)
}

#endif
