/* The one notation and width that all the printed numbers of a tensor share. */
#ifndef SWI_INSPECT_PRINT_NUMBER_H
#define SWI_INSPECT_PRINT_NUMBER_H

#include <stridewise/tensor.h>

#include "base/text.h"

typedef enum swi_notation {
    SWI_WHOLE,     /* 12. */
    SWI_FIXED,     /* 12.5000 */
    SWI_SCIENTIFIC /* 1.2500e+01 */
} swi_notation;

/* For real numbers, or for one part of complex ones. Start from {0}, survey every value, choose the
 * notation, and measure every value; then values can be written. */
typedef struct swi_number_format {
    double least, greatest; /* of the magnitudes that are finite and not 0; 0 if there are none */
    bool has_fraction;
    swi_notation notation;
    int precision;
    int64_t width;
} swi_number_format;

void swi_number_survey(swi_number_format *format, sw_scalar value);
void swi_number_choose(swi_number_format *format, const sw_print_options *options);

/* Widens the format to hold `value`. It overwrites `scratch`. */
void swi_number_measure(swi_number_format *format, sw_scalar value, swi_text *scratch);

/* Replaces the contents of `digits` with the value, unpadded. */
void swi_number_spell(const swi_number_format *format, sw_scalar value, swi_text *digits);

#endif
