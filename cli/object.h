/* What an expression evaluates to. */
#ifndef SWI_CLI_OBJECT_H
#define SWI_CLI_OBJECT_H

#include "catalog/catalog.h"

/* An integer that is wide enough for each step of an expression such as 2**64 - 1. */
__extension__ typedef __int128 swi_wide;

/* A value that owns a count of each tensor in it. Its lists and strings are in an arena, and never
 * change. {0} is None. */
typedef struct swi_object {
    swi_value value;
    sw_pieces *pieces; /* owned; if set, the object is the tuple of these, and `value` is None */
    bool is_size;      /* a tuple that prints as torch.Size */
    bool is_pair;      /* a tuple whose items are also its .values and .indices */
    swi_wide exact;    /* a huge integer that arithmetic made; else 0 */
} swi_object;

static inline bool swi_is_tensor(const swi_object *object) {
    return object->value.type == SWI_VALUE_TENSOR;
}

static inline bool swi_has_items(const swi_value *value) {
    return swi_is_sequence(value) || value->type == SWI_VALUE_SLICE;
}

/* These count each tensor in a value once more, or once less. */
void swi_value_retain(const swi_value *value);
void swi_value_release(const swi_value *value);

/* Releases what the object owns, and leaves it None. */
void swi_object_release(swi_object *object);

/* What Python calls the object's type. */
const char *swi_object_type_name(const swi_object *object);

#endif
