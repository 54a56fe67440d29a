/* One call of an elementwise operation: what is known of the operation, and the plan for it. */
#ifndef SWI_OPS_POINTWISE_POINTWISE_H
#define SWI_OPS_POINTWISE_POINTWISE_H

#include "loop/map/map.h"
#include "ops/pointwise/broadcast.h"
#include "tensor/write.h"

/* elementwise.h says what each means. */
typedef enum swi_result_rule {
    SWI_RESULT_SAME,
    SWI_RESULT_FLOAT,
    SWI_RESULT_REAL,
    SWI_RESULT_TRUTH,
    SWI_RESULT_TEST = SWI_RESULT_TRUTH,
    SWI_RESULT_LOGICAL
} swi_result_rule;

typedef struct swi_op_facts {
    swi_op op;
    int arity; /* 0 for a number that is not an operation */
    swi_result_rule result;
    const char *forms[2][2]; /* [is in place][the last operand is a number] */
    const char *names[SWI_MAX_INPUTS];
} swi_op_facts;

extern const swi_op_facts swi_ops[SWI_OP_COUNT];

typedef struct swi_pointwise {
    int op, count;
    const sw_operand *operands;
    const swi_step *steps[SWI_MAX_INPUTS];    /* NULL for a number */
    const sw_tensor *tensors[SWI_MAX_INPUTS]; /* These are the operands as the hooks see them. */
    swi_call call;
    swi_attempt attempt;
    swi_map map;              /* its inputs have no data until they are opened */
    sw_dtype promoted, dtype; /* the operands' common dtype, and the result's */
    sw_device device;
    sw_layout layout;                    /* of a new result */
    sw_layout stretched[SWI_MAX_INPUTS]; /* each operand in the result's shape */
} swi_pointwise;

/* Starts a call of a sound operation with as many operands as it takes. */
void swi_pointwise_begin(swi_pointwise *job, const sw_site *site, int op,
                         const sw_operand *operands, bool is_in_place);

/* Checks the operands, and settles all the rest of the job. */
sw_error *swi_pointwise_plan(swi_pointwise *job);

/* Its part that settles the dtypes and the kernel. */
sw_error *swi_pointwise_type(swi_pointwise *job);

/* The result of a planned job, in a new tensor. */
sw_tensor *swi_pointwise_make(swi_pointwise *job);

/* Whether all the results of a planned job are true. */
sw_error *swi_pointwise_test(swi_pointwise *job, bool *answer);

/* Passes on a failed tensor, and refuses a scalar of no kind. */
sw_error *swi_check_operand(const swi_attempt *attempt, const sw_operand *operand);

/* Refuses a dtype that can only be stored. */
sw_error *swi_check_computable(const swi_attempt *attempt, sw_dtype dtype);

#endif
