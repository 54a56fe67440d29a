/* Counting the values that a change of dtype loses. Rounding to a nearby float is no loss. */
#ifndef SWI_IO_LOSSES_H
#define SWI_IO_LOSSES_H

#include "base/text.h"

typedef enum swi_loss {
    SWI_LOST_FRACTION,
    SWI_LOST_RANGE,
    SWI_LOST_NAN,
    SWI_LOST_IMAGINARY,
    SWI_LOSS_COUNT
} swi_loss;

typedef struct swi_losses {
    int64_t examined, counts[SWI_LOSS_COUNT];
} swi_losses;

/* Returns false if `to` holds every value of `from`, so that there is nothing to count. */
bool swi_may_lose(sw_dtype from, sw_dtype to);

/* Examines `count` adjacent elements. Each that is lost counts once. */
void swi_count_losses(swi_losses *losses, const void *elements, int64_t count, sw_dtype from,
                      sw_dtype to);

bool swi_has_losses(const swi_losses *losses);
void swi_add_losses(swi_losses *sum, const swi_losses *more);

/* Writes "int8 loses 3 of 4 values (2 fractions, 1 NaN)". */
void swi_write_losses(swi_text *text, const swi_losses *losses, sw_dtype to);

#endif
