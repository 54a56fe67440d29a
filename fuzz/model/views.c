/* Views, and the calls that may be views. */
#include "actions.h"

/* A shape of `count` elements. */
static shape draw_factors(int64_t count) {
    shape drawn = {0};
    for (int64_t more = draw(0, 3); more > 0; more--) {
        int64_t size = draw_size();
        while (size == 0 || count % size)
            size = size ? size - 1 : 1;
        drawn = with_dim(drawn, drawn.rank, size);
        count /= size;
    }
    return with_dim(drawn, (int)draw(0, drawn.rank), count);
}

static void expect_view_or_copy(sw_tensor *result, const variable *x, table slots) {
    if (is_strided(slots))
        expect_view(result, x, slots);
    else
        expect_copy(result, values_at(x, slots));
}

static void regroup(void) {
    variable *x = draw_variable();
    int64_t count = count_of(x->slots.shape);
    table slots = {one_in(8) ? draw_shape() : draw_factors(count), x->slots.items};
    shape asked = slots.shape;
    bool fits = count_of(asked) == count;
    if (fits && count && asked.rank && one_in(2))
        asked.sizes[draw(0, asked.rank - 1)] = -1;
    bool may_copy = one_in(2);
    sw_tensor *result =
        may_copy ? sw_reshape(x->tensor, dims_of(&asked)) : sw_view(x->tensor, dims_of(&asked));
    if (!fits || (!may_copy && !is_strided(slots)))
        expect_refusal(result);
    else
        expect_view_or_copy(result, x, slots);
}

static void flatten(void) {
    variable *x = draw_with_dims();
    table slots = x->slots;
    int first = draw_dim(x), last = (int)draw(first, slots.shape.rank - 1);
    for (int d = first; d < last; d++) {
        slots.shape.sizes[first] *= slots.shape.sizes[first + 1];
        slots.shape = without_dim(slots.shape, first + 1);
    }
    expect_view_or_copy(sw_flatten(x->tensor, first, spelt(last, x->slots.shape.rank)), x, slots);
}

static void unflatten(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    table entries = sequence(x->slots.shape.sizes[dim], 0, 1);
    entries.shape = draw_factors(x->slots.shape.sizes[dim]);
    table slots = taken(x->slots, dim, entries);
    expect_view(sw_unflatten(x->tensor, dim, dims_of(&entries.shape)), x, slots);
}

static void squeeze(void) {
    variable *x = draw_variable();
    table slots = x->slots;
    for (int d = slots.shape.rank - 1; d >= 0; d--)
        if (slots.shape.sizes[d] == 1)
            slots.shape = without_dim(slots.shape, d);
    expect_view(sw_squeeze(x->tensor), x, slots);
}

static void unsqueeze(void) {
    variable *x = draw_variable();
    int dim = (int)draw(0, x->slots.shape.rank);
    table slots = {with_dim(x->slots.shape, dim, 1), x->slots.items};
    expect_view(sw_unsqueeze(x->tensor, spelt(dim, slots.shape.rank)), x, slots);
}

static void permute(void) {
    variable *x = draw_variable();
    shape order = {0};
    for (int d = 0; d < x->slots.shape.rank; d++)
        order = with_dim(order, (int)draw(0, d), d);
    table slots = permuted(x->slots, order.sizes);
    expect_view(sw_permute(x->tensor, dims_of(&order)), x, slots);
}

static void move_dim(void) {
    variable *x = draw_with_dims();
    int from = draw_dim(x), to = draw_dim(x);
    table slots = moved(x->slots, from, to);
    expect_view(sw_movedim(x->tensor, SW_DIMS(from), SW_DIMS(spelt(to, slots.shape.rank))), x,
                slots);
}

static void narrow(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    int64_t size = x->slots.shape.sizes[dim], start = draw(0, size), length = draw(0, size);
    sw_tensor *result = sw_narrow(x->tensor, dim, start, length);
    if (start + length > size)
        expect_refusal(result);
    else
        expect_view(result, x, taken(x->slots, dim, sequence(length, start, 1)));
}

static void split(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    int64_t size = x->slots.shape.sizes[dim], each = draw(1, size + 1);
    int64_t count = size ? (size + each - 1) / each : 1, piece = draw(0, count - 1);
    int64_t length = piece < count - 1 ? each : size - piece * each;
    table slots = taken(x->slots, dim, sequence(length, piece * each, 1));
    sw_pieces *pieces;
    if (!succeeds(sw_split(x->tensor, each, dim, &pieces), false))
        return;
    check(sw_pieces_count(pieces) == count, "there are as many pieces as in the model");
    expect_view(sw_pieces_get(pieces, spelt(piece, count)), x, slots);
    sw_pieces_release(pieces);
}

static void diagonal(void) {
    variable *x = draw_with_dims();
    int row = draw_dim(x), column = draw_dim(x), last = x->slots.shape.rank - 1;
    int64_t above = draw(-3, 3), columns = x->slots.shape.sizes[column], length = 0;
    skip_if(row == column);
    int64_t i = above < 0 ? -above : 0, j = above < 0 ? 0 : above;
    while (i + length < x->slots.shape.sizes[row] && j + length < columns)
        length++;
    table plane = moved(moved(x->slots, row, last), column - (column > row), last);
    plane.shape.sizes[last - 1] *= plane.shape.sizes[last];
    plane.shape.rank--;
    table slots = taken(plane, last - 1, sequence(length, i * columns + j, columns + 1));
    expect_view(sw_diagonal(x->tensor, above, row, column), x, slots);
}

static void expand(void) {
    variable *x = draw_variable();
    shape to = one_in(2) ? with_dim(x->slots.shape, 0, 1) : x->slots.shape;
    for (int d = 0; d < to.rank; d++)
        to.sizes[d] = to.sizes[d] == 1 ? draw_size() : to.sizes[d];
    table slots = broadcast(x->slots, to);
    expect_view(sw_expand(x->tensor, dims_of(&to)), x, slots);
}

static void unfold(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    int64_t size = x->slots.shape.sizes[dim], width = draw(0, size), step = draw(1, 4);
    table windows =
        strided((shape){2, {(size - width) / step + 1, width}}, (int64_t[]){step, 1}, 0);
    table slots = moved(taken(x->slots, dim, windows), dim + 1, x->slots.shape.rank);
    expect_view(sw_unfold(x->tensor, dim, width, step), x, slots);
}

static void restride(void) {
    variable *x = draw_variable();
    shape to = draw_shape(), strides = to;
    for (int d = 0; d < to.rank; d++)
        strides.sizes[d] = one_in(4) ? -draw_size() : draw_size();
    int64_t room = x->memory->nbytes / sw_dtype_size(x->dtype), offset = draw(0, room);
    table slots = strided(to, strides.sizes, offset);
    bool fits = true;
    for (int64_t i = 0, count = count_of(to); i < count; i++)
        fits &= slots.items[i] >= 0 && slots.items[i] < room;
    skip_if(count_of(to) == 0);
    sw_tensor *result = sw_as_strided(x->tensor, dims_of(&to), dims_of(&strides), offset);
    if (fits)
        expect_view(result, x, slots);
    else
        expect_refusal(result);
}

/* Which layouts allow it depends on the strides of dims of size 1, which the model lacks. */
static void reinterpret(void) {
    variable retyped = *draw_with_dims();
    int64_t old_size = sw_dtype_size(retyped.dtype);
    retyped.dtype = draw_dtype();
    int64_t size = sw_dtype_size(retyped.dtype);
    sw_tensor *result = temporary(sw_view_dtype(retyped.tensor, retyped.dtype));
    skip_if(sw_failed(result));
    shape to = retyped.slots.shape;
    to.sizes[to.rank - 1] = to.sizes[to.rank - 1] * old_size / size;
    table slots = new_table(to);
    for (int64_t i = 0, count = count_of(to); i < count; i++) {
        int64_t byte = i * size;
        slots.items[i] = (retyped.slots.items[byte / old_size] * old_size + byte % old_size) / size;
    }
    expect_view(sw_retain(result), &retyped, slots);
}

static int64_t draw_wild(void) {
    static const int64_t extremes[] = {INT64_MAX, INT64_MIN,        INT64_MIN + 1, INT64_MAX / 2,
                                       INT32_MAX, (int64_t)1 << 32, -INT64_MAX / 2};
    return one_in(3) ? extremes[draw(0, 6)] : draw(-4, 4);
}

static sw_tensor *view_wildly(const sw_tensor *x) {
    int64_t n[6];
    for (int i = 0; i < 6; i++)
        n[i] = draw_wild();
    sw_dims first = sw_dims_of(n, (size_t)draw(0, 3)), second = sw_dims_of(n + 3, first.count);
    sw_tensor *views[] = {sw_view(x, first),
                          sw_unflatten(x, n[3], first),
                          sw_squeeze_dims(x, first),
                          sw_unsqueeze(x, n[0]),
                          sw_transpose(x, n[0], n[1]),
                          sw_movedim(x, first, second),
                          sw_narrow(x, n[0], n[1], n[2]),
                          sw_select(x, n[0], n[1]),
                          sw_index(x, SW_SUBSCRIPTS(SW_SLICE(n[0], n[1], n[2]))),
                          sw_diagonal(x, n[0], n[1], n[2]),
                          sw_expand(x, first),
                          sw_unfold(x, n[0], n[1], n[2]),
                          sw_as_strided(x, first, second, draw_wild()),
                          sw_view_dtype(x, draw_dtype()),
                          sw_view_as_real(x),
                          sw_view_as_complex(x)};
    sw_tensor *chosen = NULL;
    for (int64_t i = 0, last = draw(0, 15); i < 16; i++)
        if (!sw_failed(temporary(views[i])) && i <= last)
            chosen = views[i];
    return chosen;
}

/* With any arguments at all, a view fails or lies inside its storage. */
static void view_with_any_arguments(void) {
    const sw_tensor *view = draw_variable()->tensor;
    for (int64_t depth = draw(1, 3); depth > 0 && (view = view_wildly(view)); depth--) {
        wide ends[2] = {sw_storage_offset(view), sw_storage_offset(view)};
        for (int d = 0; d < sw_dim(view) && sw_numel(view); d++) {
            wide span = (wide)(sw_shape(view).values[d] - 1) * sw_strides(view).values[d];
            ends[span > 0] += span;
        }
        wide end = (ends[1] + 1) * sw_dtype_size(sw_tensor_dtype(view));
        mention(view);
        check(!sw_numel(view) ||
                  (ends[0] >= 0 && end <= sw_storage_nbytes(sw_tensor_storage(view))),
              "a view lies inside its storage");
    }
}

const action view_actions[] = {ACTION(regroup),
                               ACTION(regroup),
                               ACTION(flatten),
                               ACTION(unflatten),
                               ACTION(squeeze),
                               ACTION(unsqueeze),
                               ACTION(permute),
                               ACTION(permute),
                               ACTION(move_dim),
                               ACTION(narrow),
                               ACTION(split),
                               ACTION(diagonal),
                               ACTION(expand),
                               ACTION(unfold),
                               ACTION(restride),
                               ACTION(reinterpret),
                               ACTION(view_with_any_arguments),
                               {0}};
