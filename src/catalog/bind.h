/* Matching arguments to a signature. */
#ifndef SWI_CATALOG_BIND_H
#define SWI_CATALOG_BIND_H

#include "catalog/catalog.h"

typedef enum swi_mismatch_kind {
    SWI_TOO_MANY,
    SWI_MISSING,
    SWI_UNKNOWN_KEYWORD,
    SWI_GIVEN_TWICE,
    SWI_WRONG_TYPE,
    /* The rest are of the right type, so no other signature is tried. */
    SWI_TOO_LARGE,
    SWI_UNSUPPORTED,
    SWI_NO_MEMORY
} swi_mismatch_kind;

typedef struct swi_mismatch {
    swi_mismatch_kind kind;
    const swi_operation *operation;
    const swi_parameter *parameter;
    const swi_value *value; /* the argument, or the item of it, that does not suit */
    bool is_item;
    const char *keyword;
} swi_mismatch;

/* What the parameter takes, in words: "an integer". */
const char *swi_parameter_expectation(const swi_parameter *parameter);

/* `first` is the first signature that was tried. */
sw_error *swi_explain_mismatch(const swi_context *context, const swi_operation *first,
                               unsigned access, const swi_mismatch *mismatch);

/* Sets `*choice` to the place of the string `argument` among `choices`, which end with NULL, or
 * to 0 if it is not given. If it is none of them, it sets `out->error` and returns false. */
typedef struct swi_choices {
    const char *op, *parameter;
    sw_category category;
    const char *choices[8];
} swi_choices;

bool swi_choose(const swi_context *context, const swi_choices *choices,
                const swi_argument *argument, int *choice, swi_result *out);

static inline const sw_tensor *swi_tensor_or(const swi_argument *argument,
                                             const sw_tensor *fallback) {
    return argument->given ? argument->tensor : fallback;
}

/* An error of the operation `op` whose message is made as by printf. */
sw_error *swi_complain(const swi_context *context, sw_category category, const char *op,
                       const char *format, ...) SWI_PRINTF(4, 5);

#endif
