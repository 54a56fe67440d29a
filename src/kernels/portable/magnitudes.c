#include <math.h>

#include "kernels/kernels.h"

static double power_of(double magnitude, double p) {
    return p == 0 ? (magnitude == 0 ? 0 : 1) : p == 1 ? magnitude : pow(magnitude, p);
}

static double complex_power(double real, double imaginary, double p) {
    return p == 2 ? real * real + imaginary * imaginary : power_of(hypot(real, imaginary), p);
}

void swi_raise_magnitudes(void *elements, sw_dtype dtype, int64_t count, double p) {
    float *floats = elements;
    double *doubles = elements;
    if (dtype == SW_COMPLEX64) {
        for (int64_t i = 0; i < count; i++)
            floats[i] = (float)complex_power(floats[2 * i], floats[2 * i + 1], p);
    } else if (dtype == SW_COMPLEX128) {
        for (int64_t i = 0; i < count; i++)
            doubles[i] = complex_power(doubles[2 * i], doubles[2 * i + 1], p);
    } else if (dtype == SW_FLOAT32 && p == 1) {
        for (int64_t i = 0; i < count; i++)
            floats[i] = fabsf(floats[i]);
    } else if (dtype == SW_FLOAT32) {
        for (int64_t i = 0; i < count; i++)
            floats[i] = (float)power_of(fabsf(floats[i]), p);
    } else {
        for (int64_t i = 0; i < count; i++)
            doubles[i] = power_of(fabs(doubles[i]), p);
    }
}
