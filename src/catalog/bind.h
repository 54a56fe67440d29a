/* Matching arguments to a signature. */
#ifndef SWI_CATALOG_BIND_H
#define SWI_CATALOG_BIND_H

#include "catalog/catalog.h"

typedef enum swi_argument_refusal_kind {
    SWI_TOO_MANY,
    SWI_MISSING,
    SWI_UNKNOWN_KEYWORD,
    SWI_GIVEN_TWICE,
    SWI_WRONG_TYPE,
    /* In the other cases the argument has the right type, so no other signature is tried. */
    SWI_TOO_LARGE,
    SWI_UNSUPPORTED,
    SWI_NO_MEMORY
} swi_argument_refusal_kind;

/* Why a signature refused a call's arguments. */
typedef struct swi_argument_refusal {
    swi_argument_refusal_kind kind;
    const swi_operation *operation;
    const swi_parameter *parameter;
    const swi_value *value; /* the argument, or the item of it, that does not suit */
    bool is_item;
    const char *keyword;
} swi_argument_refusal;

/* Whether the arguments do not suit the signature at all, so that another may be tried. */
static inline bool swi_is_misuse(const swi_argument_refusal *refusal) {
    return refusal->kind <= SWI_WRONG_TYPE;
}

/* What the parameter takes, in words: "an integer". */
const char *swi_parameter_expectation(const swi_parameter *parameter);

/* Makes the error for a refusal. `first` is the first signature that was tried. */
sw_error *swi_explain_arguments(const swi_context *context, const swi_operation *first,
                                unsigned access, const swi_argument_refusal *refusal);

#endif
