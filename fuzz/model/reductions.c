/* Reductions, running sums, sorts and matrix products. */
#include "actions.h"

static sw_dtype total_dtype(sw_dtype dtype) {
    return is_inexact(dtype) ? dtype : SW_INT64;
}

/* Any order of summing n floats errs by less than n roundings of their summed magnitudes. If
 * those overflow, so may a partial sum, whatever the total is. */
typedef struct total {
    wide whole;
    number sum;
    long double magnitude, terms;
} total;

static void add_product(total *to, number a, number b, sw_dtype dtype) {
    if (!is_inexact(dtype))
        to->whole = (uint64_t)to->whole + (uint64_t)(wide)a.real * (uint64_t)(wide)b.real;
    to->sum.real += a.real * b.real - a.imaginary * b.imaginary;
    to->sum.imaginary += a.real * b.imaginary + a.imaginary * b.real;
    to->magnitude += (fabsl(a.real) + fabsl(a.imaginary)) * (fabsl(b.real) + fabsl(b.imaginary));
    to->terms++;
}

static number value_of(total of, sw_dtype dtype) {
    if (!is_inexact(dtype))
        return wrapped(of.whole, dtype);
    sw_dtype working = sw_dtype_size(dtype) == 2 ? SW_FLOAT32 : dtype;
    of.sum.slack = 2 * of.terms * spacing(of.magnitude, working);
    if (!isfinite(converted((number){of.magnitude + of.sum.slack}, working, working).real))
        of.sum.slack = INFINITY;
    return converted(of.sum, dtype, dtype);
}

/* A variable as `count` rows, each of the `length` elements that give one result. */
typedef struct rows {
    const variable *x;
    shape dims, result;
    int64_t count, length;
    const number *values;
} rows;

static rows rows_along(const variable *x, shape dims) {
    skip_if(!is_computable(x->dtype));
    rows made = {.x = x, .dims = dims, .result = x->slots.shape, .length = 1};
    table slots = x->slots;
    for (int i = dims.rank - 1; i >= 0; i--) {
        int dim = (int)dims.sizes[i];
        made.length *= made.result.sizes[dim];
        made.result = without_dim(made.result, dim);
        slots = moved(slots, dim, made.result.rank);
    }
    made.count = count_of(made.result);
    made.values = values_at(x, slots).values;
    return made;
}

static rows draw_rows(void) {
    const variable *x = draw_with_dims();
    shape dims = {0};
    for (int d = 0; d < x->slots.shape.rank; d++)
        if (one_in(2))
            dims = with_dim(dims, dims.rank, d);
    return rows_along(x, dims.rank ? dims : (shape){1, {draw_dim(x)}});
}

static rows draw_rows_of_one_dim(void) {
    const variable *x = draw_with_dims();
    return rows_along(x, (shape){1, {draw_dim(x)}});
}

/* Puts an array whose last dim runs along the rows back into the order of the variable's dims. */
static array in_place_of_rows(rows of, array lanes) {
    table elements = sequence(count_of(lanes.shape), 0, 1);
    elements.shape = lanes.shape;
    elements = moved(elements, of.result.rank, (int)of.dims.sizes[0]);
    array result = new_array(elements.shape, lanes.dtype);
    for (int64_t i = 0, count = count_of(result.shape); i < count; i++)
        result.values[i] = lanes.values[elements.items[i]];
    return result;
}

static void sum(void) {
    rows of = draw_rows();
    array expected = new_array(of.result, total_dtype(of.x->dtype));
    for (int64_t row = 0; row < of.count; row++) {
        total so_far = {0};
        for (int64_t i = 0; i < of.length; i++)
            add_product(&so_far, of.values[row * of.length + i], (number){.real = 1},
                        expected.dtype);
        expected.values[row] = value_of(so_far, expected.dtype);
    }
    bool keepdim = one_in(2);
    for (int i = 0; keepdim && i < of.dims.rank; i++)
        expected.shape = with_dim(expected.shape, (int)of.dims.sizes[i], 1);
    expect_copy(sw_sum(of.x->tensor, dims_of(&of.dims), keepdim), expected);
}

static void sum_cumulatively(void) {
    rows of = draw_rows_of_one_dim();
    array lanes =
        new_array(with_dim(of.result, of.result.rank, of.length), total_dtype(of.x->dtype));
    total so_far = {0};
    for (int64_t i = 0; i < of.count * of.length; i++) {
        if (i % of.length == 0)
            so_far = (total){0};
        add_product(&so_far, of.values[i], (number){.real = 1}, lanes.dtype);
        lanes.values[i] = value_of(so_far, lanes.dtype);
    }
    expect_copy(sw_cumsum(of.x->tensor, of.dims.sizes[0]), in_place_of_rows(of, lanes));
}

static void test_any_or_all(void) {
    rows of = draw_rows();
    bool wants_all = one_in(2);
    array expected = filled(of.result, wants_all, of.x->dtype == SW_UINT8 ? SW_UINT8 : SW_BOOL);
    for (int64_t i = 0; i < of.count * of.length; i++)
        if ((of.values[i].real != 0 || of.values[i].imaginary != 0) != wants_all)
            expected.values[i / of.length].real = !wants_all;
    sw_dims dims = dims_of(&of.dims);
    expect_copy(wants_all ? sw_all(of.x->tensor, dims, false) : sw_any(of.x->tensor, dims, false),
                expected);
}

static bool is_greater(number a, number b) {
    return a.real > b.real || (isnan(a.real) && !isnan(b.real));
}

static void expect_pair(sw_pair result, array values, array indices) {
    check(sw_failed(result.values) == sw_failed(result.indices), "a pair fails as one");
    expect_copy(result.values, values);
    expect_copy(result.indices, indices);
}

static void find_greatest(void) {
    rows of = one_in(2) ? draw_rows() : draw_rows_of_one_dim();
    skip_if(is_complex(of.x->dtype) || of.length == 0);
    array values = new_array(of.result, of.x->dtype), indices = new_array(of.result, SW_INT64);
    for (int64_t i = 0; i < of.count * of.length; i++) {
        int64_t row = i / of.length, place = i % of.length;
        if (place == 0 || is_greater(of.values[i], values.values[row])) {
            values.values[row] = of.values[i];
            indices.values[row].real = (long double)place;
        }
    }
    if (of.dims.rank == 1 && one_in(2))
        expect_pair(sw_max(of.x->tensor, of.dims.sizes[0], false), values, indices);
    else
        expect_copy(sw_amax(of.x->tensor, dims_of(&of.dims), false), values);
}

/* How many elements of the row come before this one in a stable sort. */
static int64_t rank_in(const number *row, int64_t length, int64_t place, bool descending) {
    int64_t before = 0;
    for (int64_t i = 0; i < length; i++) {
        bool above = is_greater(row[i], row[place]), below = is_greater(row[place], row[i]);
        before += above || below ? above == descending : i < place;
    }
    return before;
}

static void sort(void) {
    rows of = draw_rows_of_one_dim();
    skip_if(is_complex(of.x->dtype) || of.count * of.length * of.length > 200000);
    bool descending = one_in(2), is_whole = of.x->dtype == SW_BOOL || one_in(2);
    int64_t kept = is_whole ? of.length : draw(0, of.length), dim = of.dims.sizes[0];
    shape to = with_dim(of.result, of.result.rank, kept);
    array values = new_array(to, of.x->dtype), indices = new_array(to, SW_INT64);
    for (int64_t i = 0; i < of.count * of.length; i++) {
        int64_t row = i / of.length, place = i % of.length;
        int64_t rank = rank_in(of.values + row * of.length, of.length, place, descending);
        if (rank < kept) {
            values.values[row * kept + rank] = of.values[i];
            indices.values[row * kept + rank].real = (long double)place;
        }
    }
    expect_pair(is_whole ? sw_sort(of.x->tensor, dim, descending)
                         : sw_topk(of.x->tensor, kept, dim, descending),
                in_place_of_rows(of, values), in_place_of_rows(of, indices));
}

static void multiply_matrices(void) {
    const variable *x = draw_with_dims();
    rows left = rows_along(x, (shape){1, {x->slots.shape.rank - 1}});
    const variable *y = draw_source(x, (shape){2, {left.length, draw_size()}});
    skip_if(x->dtype == SW_BOOL || y->dtype != x->dtype || y->slots.shape.rank != 2 ||
            y->slots.shape.sizes[0] != left.length);
    rows right = rows_along(y, (shape){1, {0}});
    array expected = new_array(with_dim(left.result, left.result.rank, right.count), x->dtype);
    for (int64_t i = 0; i < left.count * right.count; i++) {
        total so_far = {0};
        for (int64_t k = 0; k < left.length; k++)
            add_product(&so_far, left.values[i / right.count * left.length + k],
                        right.values[i % right.count * left.length + k], x->dtype);
        expected.values[i] = value_of(so_far, x->dtype);
    }
    expect_copy(sw_matmul(x->tensor, y->tensor), expected);
}

const action reduction_actions[] = {ACTION(sum),
                                    ACTION(sum_cumulatively),
                                    ACTION(test_any_or_all),
                                    ACTION(find_greatest),
                                    ACTION(sort),
                                    ACTION(multiply_matrices),
                                    {0}};
