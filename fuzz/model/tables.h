/* The model has no strides. A view is a table that lists the slot of each of its elements, and
 * every rearrangement is made from the few operations on tables here. */
#ifndef FUZZ_MODEL_TABLES_H
#define FUZZ_MODEL_TABLES_H

#include <stridewise.h>

enum {
    MOST_DIMS = 8,
    MOST_ELEMENTS = 6000
};

typedef struct shape {
    int rank;
    int64_t sizes[MOST_DIMS];
} shape;

/* The items are in row-major order. */
typedef struct table {
    shape shape;
    int64_t *items;
} table;

/* A list that lasts as long as the shape. */
sw_dims dims_of(const shape *of);

/* These skip the step if a shape passes the limits above. */
int64_t count_of(shape of);
shape with_dim(shape of, int dim, int64_t size);

shape without_dim(shape of, int dim);
bool is_same_shape(shape a, shape b);
bool broadcast_shapes(shape a, shape b, shape *both);
bool broadcasts_to(shape from, shape to);

/* Between an element's number and its index in each dim. */
void unravel(shape of, int64_t element, int64_t *position);
int64_t ravel(shape of, const int64_t *position);

/* The tables that these make last until the step ends. */
table new_table(shape of);
table sequence(int64_t count, int64_t first, int64_t step);
table strided(shape of, const int64_t *strides, int64_t offset);
table permuted(table of, const int64_t *order);
table moved(table of, int from, int to);
table broadcast(table of, shape to);

/* Replaces `dim` by the dims of `entries`, whose items say what to take. */
table taken(table of, int dim, table entries);

/* Whether some strides give this table. */
bool is_strided(table of);
bool has_repeats(table of);

#endif
