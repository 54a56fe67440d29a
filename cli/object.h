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

/* The start of a thing that the catalog has no type for, which lives as long as its evaluation.
 * Its value is SWI_VALUE_OTHER, whose string is `type_name`, and so also points to the thing. */
typedef struct swi_opaque {
    char type_name[24];
    enum {
        SWI_LAYER,
        SWI_CONTENTS /* of a file, or of a dict or a list in one */
    } kind;
    const char *repr; /* in the arena */
} swi_opaque;

static inline swi_value swi_opaque_value(const swi_opaque *thing) {
    return (swi_value){.type = SWI_VALUE_OTHER, .string = (const char *)thing};
}

/* The thing that the value points to, or NULL if it is not of this kind. */
static inline void *swi_thing_of(const swi_value *value, unsigned kind) {
    swi_opaque *thing = value->type == SWI_VALUE_OTHER ? (void *)value->string : NULL;
    return thing && thing->kind == kind ? thing : NULL;
}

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
