#include "inspect/print_number.h"

#include <math.h>

#include "base/checked.h"

/* Zeros, infinities and NaNs are printed, but have no say in the notation or the width. */
static bool has_a_say(sw_scalar value) {
    return value.kind != SW_NUMBER_FLOAT || (isfinite(value.parts[0]) && value.parts[0] != 0);
}

void swi_number_survey(swi_number_format *format, sw_scalar value) {
    if (value.kind != SW_NUMBER_FLOAT || !has_a_say(value))
        return;
    double magnitude = fabs(value.parts[0]);
    format->least = format->least == 0 ? magnitude : fmin(format->least, magnitude);
    format->greatest = fmax(format->greatest, magnitude);
    format->has_fraction |= magnitude != floor(magnitude);
}

static bool is_scientific(const swi_number_format *format, int64_t sci_mode) {
    if (format->greatest == 0)
        return false;
    if (sci_mode != SW_OMITTED)
        return sci_mode != 0;
    return format->greatest / format->least > 1000 || format->greatest > 1e8 ||
           format->least < 1e-4;
}

void swi_number_choose(swi_number_format *format, const sw_print_options *options) {
    format->notation = format->has_fraction ? SWI_FIXED : SWI_WHOLE;
    if (is_scientific(format, options->sci_mode))
        format->notation = SWI_SCIENTIFIC;
    format->precision = (int)options->precision;
    format->width = 1;
}

void swi_number_measure(swi_number_format *format, sw_scalar value, swi_text *scratch) {
    if (!has_a_say(value))
        return;
    swi_number_spell(format, value, scratch);
    format->width = swi_max(format->width, (int64_t)scratch->length);
}

void swi_number_spell(const swi_number_format *format, sw_scalar value, swi_text *digits) {
    digits->length = 0;
    if (value.kind != SW_NUMBER_FLOAT)
        swi_text_scalar(digits, value);
    else if (isnan(value.parts[0]))
        swi_text_add(digits, "nan");
    else if (isinf(value.parts[0]))
        swi_text_add(digits, value.parts[0] < 0 ? "-inf" : "inf");
    else if (format->notation == SWI_SCIENTIFIC)
        swi_text_printf(digits, "%.*e", format->precision, value.parts[0]);
    else if (format->notation == SWI_FIXED)
        swi_text_printf(digits, "%.*f", format->precision, value.parts[0]);
    else
        swi_text_printf(digits, "%.0f.", value.parts[0]);
}
