/* Values are converted and compared as doubles. Those round the largest integers, but an integer
 * that is out of range changes by far more than that. */
#include "io/losses.h"

#include <math.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "loop/copy/copy.h"

enum {
    BLOCK = 128 /* elements */
};

static bool is_integral(sw_dtype dtype) {
    return swi_dtypes[dtype].kind < SW_NUMBER_FLOAT;
}

static bool is_complex(sw_dtype dtype) {
    return swi_dtypes[dtype].kind == SW_NUMBER_COMPLEX;
}

bool swi_may_lose(sw_dtype from, sw_dtype to) {
    const swi_dtype_facts *source = &swi_dtypes[from], *target = &swi_dtypes[to];
    if (is_integral(to))
        return !is_integral(from) || source->digits > target->digits ||
               (source->kind == SW_NUMBER_INT && target->kind != SW_NUMBER_INT);
    double largest = is_integral(from) ? ldexp(1, source->digits) : source->largest;
    return largest > target->largest || (is_complex(from) && !is_complex(to));
}

/* A float either becomes infinite or NaN, or stops at the largest of its dtype. */
static bool overflows(double before, double after, const swi_dtype_facts *target) {
    return fabs(before) > target->largest && before != after &&
           (!isfinite(after) || fabs(before) > target->largest * (1 + ldexp(1, -target->digits)));
}

/* Each of the two is a real and an imaginary part. Returns SWI_LOSS_COUNT if nothing is lost. */
static swi_loss loss_of(const double before[2], const double after[2], sw_dtype to) {
    if (is_integral(to) && before[0] != after[0]) {
        bool is_near = fabs(before[0] - after[0]) < 1;
        return isnan(before[0]) ? SWI_LOST_NAN : is_near ? SWI_LOST_FRACTION : SWI_LOST_RANGE;
    }
    if (!is_complex(to) && before[1] != 0)
        return SWI_LOST_IMAGINARY;
    for (int part = 0; !is_integral(to) && part < 2; part++)
        if (overflows(before[part], after[part], &swi_dtypes[to]))
            return SWI_LOST_RANGE;
    return SWI_LOSS_COUNT;
}

/* This spares the slower comparison for nearly every block that goes to a narrower float. */
static bool is_within(const void *elements, int64_t count, sw_dtype from, double largest) {
    double values[BLOCK], outside = 0;
    swi_convert(values, SW_FLOAT64, elements, from, count);
    for (int64_t i = 0; i < count; i++)
        outside = fabs(values[i]) > largest ? 1 : outside;
    return outside == 0;
}

static void count_block(swi_losses *losses, const void *elements, int64_t count, sw_dtype from,
                        sw_dtype to) {
    if (!is_integral(to) && !is_complex(from) &&
        is_within(elements, count, from, swi_dtypes[to].largest))
        return;
    double before[BLOCK][2], converted[BLOCK][2], after[BLOCK][2];
    swi_convert(before, SW_COMPLEX128, elements, from, count);
    swi_convert(converted, to, elements, from, count);
    swi_convert(after, SW_COMPLEX128, converted, to, count);
    for (int64_t i = 0; i < count; i++) {
        swi_loss loss = loss_of(before[i], after[i], to);
        if (loss != SWI_LOSS_COUNT)
            losses->counts[loss]++;
    }
}

void swi_count_losses(swi_losses *losses, const void *elements, int64_t count, sw_dtype from,
                      sw_dtype to) {
    losses->examined += count;
    for (int64_t at = 0; at < count; at += BLOCK)
        count_block(losses, (const char *)elements + at * swi_dtypes[from].size,
                    swi_min(BLOCK, count - at), from, to);
}

static int64_t total_of(const swi_losses *losses) {
    int64_t total = 0;
    for (int loss = 0; loss < SWI_LOSS_COUNT; loss++)
        total += losses->counts[loss];
    return total;
}

bool swi_has_losses(const swi_losses *losses) {
    return total_of(losses) > 0;
}

void swi_add_losses(swi_losses *sum, const swi_losses *more) {
    sum->examined += more->examined;
    for (int loss = 0; loss < SWI_LOSS_COUNT; loss++)
        sum->counts[loss] += more->counts[loss];
}

void swi_write_losses(swi_text *text, const swi_losses *losses, sw_dtype to) {
    static const char *const words[] = {[SWI_LOST_FRACTION] = "{0 fraction}",
                                        [SWI_LOST_RANGE] = "{0} out of range",
                                        [SWI_LOST_NAN] = "{0} NaN",
                                        [SWI_LOST_IMAGINARY] = "{0 imaginary part}"};
    swi_text_fill(text, "{0:dtype} loses {1} of {2 value}",
                  SWI_FACTS(to, total_of(losses), losses->examined));
    const char *separator = " (";
    for (int loss = 0; loss < SWI_LOSS_COUNT; loss++)
        if (losses->counts[loss]) {
            swi_text_add(text, separator);
            swi_text_fill(text, words[loss], &losses->counts[loss]);
            separator = ", ";
        }
    swi_text_add(text, ")");
}
