#include "tables.h"

#include "step.h"

sw_dims dims_of(const shape *of) {
    return sw_dims_of(of->sizes, (size_t)of->rank);
}

int64_t count_of(shape of) {
    int64_t count = 1, bound = 1;
    for (int d = 0; d < of.rank; d++) {
        count *= of.sizes[d];
        bound *= of.sizes[d] ? of.sizes[d] : 1;
        skip_if(bound > MOST_ELEMENTS);
    }
    return count;
}

shape with_dim(shape of, int dim, int64_t size) {
    skip_if(of.rank == MOST_DIMS);
    for (int d = of.rank++; d > dim; d--)
        of.sizes[d] = of.sizes[d - 1];
    of.sizes[dim] = size;
    return of;
}

shape without_dim(shape of, int dim) {
    for (of.rank--; dim < of.rank; dim++)
        of.sizes[dim] = of.sizes[dim + 1];
    return of;
}

bool is_same_shape(shape a, shape b) {
    return a.rank == b.rank && !memcmp(a.sizes, b.sizes, (size_t)a.rank * sizeof *a.sizes);
}

bool broadcast_shapes(shape a, shape b, shape *both) {
    if (a.rank < b.rank)
        return broadcast_shapes(b, a, both);
    *both = a;
    for (int d = 0; d < b.rank; d++) {
        int64_t *size = &both->sizes[d + a.rank - b.rank];
        if (*size == 1)
            *size = b.sizes[d];
        else if (b.sizes[d] != 1 && b.sizes[d] != *size)
            return false;
    }
    return true;
}

bool broadcasts_to(shape from, shape to) {
    shape both;
    return broadcast_shapes(from, to, &both) && is_same_shape(both, to);
}

void unravel(shape of, int64_t element, int64_t *position) {
    for (int d = of.rank - 1; d >= 0; element /= of.sizes[d--])
        position[d] = element % of.sizes[d];
}

int64_t ravel(shape of, const int64_t *position) {
    int64_t element = 0;
    for (int d = 0; d < of.rank; d++)
        element = element * of.sizes[d] + position[d];
    return element;
}

table new_table(shape of) {
    return (table){of, scratch(count_of(of), sizeof(int64_t))};
}

table strided(shape of, const int64_t *strides, int64_t offset) {
    table result = new_table(of);
    int64_t position[MOST_DIMS];
    for (int64_t i = 0, count = count_of(of); i < count; i++) {
        unravel(of, i, position);
        result.items[i] = offset;
        for (int d = 0; d < of.rank; d++)
            result.items[i] += position[d] ? position[d] * strides[d] : 0;
    }
    return result;
}

table sequence(int64_t count, int64_t first, int64_t step) {
    return strided((shape){1, {count}}, &step, first);
}

table permuted(table of, const int64_t *order) {
    shape to = of.shape;
    for (int d = 0; d < to.rank; d++)
        to.sizes[d] = of.shape.sizes[order[d]];
    table result = new_table(to);
    int64_t position[MOST_DIMS], source[MOST_DIMS];
    for (int64_t i = 0, count = count_of(to); i < count; i++) {
        unravel(to, i, position);
        for (int d = 0; d < to.rank; d++)
            source[order[d]] = position[d];
        result.items[i] = of.items[ravel(of.shape, source)];
    }
    return result;
}

table moved(table of, int from, int to) {
    shape order = {of.shape.rank, {0, 1, 2, 3, 4, 5, 6, 7}};
    order = with_dim(without_dim(order, from), to, from);
    return permuted(of, order.sizes);
}

table broadcast(table of, shape to) {
    table result = new_table(to);
    int64_t position[MOST_DIMS], source[MOST_DIMS];
    for (int64_t i = 0, count = count_of(to); i < count; i++) {
        unravel(to, i, position);
        for (int d = 0; d < of.shape.rank; d++)
            source[d] = of.shape.sizes[d] == 1 ? 0 : position[d + to.rank - of.shape.rank];
        result.items[i] = of.items[ravel(of.shape, source)];
    }
    return result;
}

table taken(table of, int dim, table entries) {
    shape flat = of.shape, to = without_dim(of.shape, dim);
    flat.sizes[dim] = count_of(entries.shape);
    for (int d = 0; d < entries.shape.rank; d++)
        to = with_dim(to, dim + d, entries.shape.sizes[d]);
    table result = new_table(to);
    int64_t position[MOST_DIMS];
    for (int64_t i = 0, count = count_of(to); i < count; i++) {
        unravel(flat, i, position);
        position[dim] = entries.items[position[dim]];
        result.items[i] = of.items[ravel(of.shape, position)];
    }
    return result;
}

bool is_strided(table of) {
    int64_t count = count_of(of.shape), strides[MOST_DIMS], next = 1;
    if (count == 0)
        return true;
    for (int d = of.shape.rank - 1; d >= 0; next *= of.shape.sizes[d--])
        strides[d] = of.shape.sizes[d] > 1 ? of.items[next] - of.items[0] : 0;
    table guess = strided(of.shape, strides, of.items[0]);
    return !memcmp(guess.items, of.items, (size_t)count * sizeof *of.items);
}

bool has_repeats(table of) {
    int64_t count = count_of(of.shape), highest = 0;
    for (int64_t i = 0; i < count; i++)
        highest = of.items[i] > highest ? of.items[i] : highest;
    bool *seen = scratch(highest + 1, sizeof *seen);
    for (int64_t i = 0; i < count; i++) {
        if (seen[of.items[i]])
            return true;
        seen[of.items[i]] = true;
    }
    return false;
}
