/* The tensors that a sequence holds, each beside the model's idea of it. */
#ifndef FUZZ_MODEL_VARIABLES_H
#define FUZZ_MODEL_VARIABLES_H

#include "numbers.h"
#include "step.h"
#include "tables.h"

/* What a storage should hold. One that was imported has its lender's bytes, and pins them. */
typedef struct memory {
    int users, pins;
    uint8_t *bytes;
    int64_t nbytes;
    bool is_read_only, is_borrowed;
    struct memory *lender;
} memory;

typedef struct variable {
    sw_tensor *tensor;
    memory *memory;
    sw_dtype dtype;
    table slots;
} variable;

/* The model's answer. The values are in row-major order, and last until the step ends. */
typedef struct array {
    shape shape;
    sw_dtype dtype;
    number *values;
} array;

/* Any variable; any with a dim; and one whose shape broadcasts to `to`, if there is such a one. */
variable *draw_variable(void);
variable *draw_with_dims(void);
variable *draw_fitting(shape to);

int64_t draw_size(void);
shape draw_shape(void);
sw_dtype draw_dtype(void);
int draw_dim(const variable *of);

/* `index`, now and then counted from the end. */
int64_t spelt(int64_t index, int64_t size);

array new_array(shape of, sw_dtype dtype);
array values_at(const variable *of, table slots);
array converted_array(array of, sw_dtype dtype);

/* A tensor of the table's items, which lasts until the step ends. */
sw_tensor *tensor_of(table items, sw_dtype dtype);

/* Takes over `error`, checks that there is one just if the model refuses or memory ran out, and
 * returns whether there is none. */
bool succeeds(sw_error *error, bool is_refused);

/* Each takes over a result and checks it. All but the first make it a variable, and return that, or
 * NULL if memory ran out. */
void expect_refusal(sw_tensor *result);
variable *expect_view(sw_tensor *result, const variable *of, table slots);
variable *expect_copy(sw_tensor *result, array expected);
variable *expect_import(sw_tensor *result, const variable *of);

/* After a write: checks that `slots` of the target hold these values, the last of several. */
void expect_written(const variable *target, table slots, array expected);

/* After a change of layout: the variable is now `slots` of this memory. */
void expect_layout(variable *target, memory *over, table slots);

/* How many writes have succeeded in this process. */
int64_t writes_so_far(void);

/* Checks every variable's layout and every byte of its storage. */
void check_variables(void);
void release_variables(void);

#endif
