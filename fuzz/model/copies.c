/* Conversions, writes and joins. */
#include "actions.h"

int64_t draw_small(void) {
    return draw(0, 7);
}

array filled(shape of, int64_t value, sw_dtype dtype) {
    array result = new_array(of, dtype);
    for (int64_t i = 0, count = count_of(of); i < count; i++)
        result.values[i] = converted((number){.real = (long double)value}, SW_INT64, dtype);
    return result;
}

const variable *draw_source(const variable *target, shape to) {
    if (one_in(2))
        return draw_fitting(to);
    shape strides = to;
    int64_t room = target->memory->nbytes / sw_dtype_size(target->dtype), below = 0, above = 0;
    bool is_shifted = is_same_shape(to, target->slots.shape) && one_in(2);
    for (int d = 0; d < to.rank; d++) {
        strides.sizes[d] = is_shifted ? sw_strides(target->tensor).values[d] : draw(-2, 5);
        int64_t span = to.sizes[d] ? (to.sizes[d] - 1) * strides.sizes[d] : 0;
        *(span < 0 ? &below : &above) += llabs(span);
    }
    if (below + above >= room)
        return draw_fitting(to);
    int64_t offset = draw(below, room - 1 - above);
    variable *source = scratch(1, sizeof *source);
    *source = (variable){
        temporary(sw_as_strided(target->tensor, dims_of(&to), dims_of(&strides), offset)),
        target->memory, target->dtype, strided(to, strides.sizes, offset)};
    skip_if(memory_ran_out());
    mention(source->tensor);
    return source;
}

static void convert(void) {
    variable *x = draw_variable();
    sw_dtype dtype = one_in(3) ? x->dtype : draw_dtype();
    sw_memory_format format = (sw_memory_format)draw(0, x->slots.shape.rank == 4 ? 2 : 1);
    expect_copy(sw_to_copy(x->tensor, dtype, SW_CPU, format),
                converted_array(values_at(x, x->slots), dtype));
}

static void make_contiguous(void) {
    variable *x = draw_variable();
    bool is_contiguous = true;
    for (int64_t i = 0, count = count_of(x->slots.shape); i < count; i++)
        is_contiguous &= x->slots.items[i] == x->slots.items[0] + i;
    sw_tensor *result = sw_contiguous(x->tensor, SW_CONTIGUOUS_FORMAT);
    if (is_contiguous)
        expect_view(result, x, x->slots);
    else
        expect_copy(result, values_at(x, x->slots));
}

static void fill(void) {
    variable *x = draw_variable();
    int64_t value = draw_small();
    if (succeeds(sw_fill_(x->tensor, sw_scalar_int(value)), x->memory->is_read_only))
        expect_written(x, x->slots, filled(x->slots.shape, value, x->dtype));
}

static void copy_into(void) {
    variable *x = draw_variable();
    shape to = x->slots.shape;
    const variable *source = draw_source(x, to);
    bool is_refused = x->memory->is_read_only || !broadcasts_to(source->slots.shape, to) ||
                      (source != x && has_repeats(x->slots));
    if (succeeds(sw_copy_(x->tensor, source->tensor), is_refused))
        expect_written(x, x->slots,
                       converted_array(values_at(source, broadcast(source->slots, to)), x->dtype));
}

static array concatenated(array first, array second, int dim) {
    shape to = first.shape;
    to.sizes[dim] += second.shape.sizes[dim];
    array result = new_array(to, first.dtype);
    int64_t position[MOST_DIMS];
    for (int64_t i = 0, count = count_of(to); i < count; i++) {
        unravel(to, i, position);
        const array *part = position[dim] < first.shape.sizes[dim] ? &first : &second;
        position[dim] -= part == &first ? 0 : first.shape.sizes[dim];
        result.values[i] = part->values[ravel(part->shape, position)];
    }
    return result;
}

static void join(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    bool stacks = one_in(2);
    shape wanted = x->slots.shape;
    wanted.sizes[dim] = stacks ? wanted.sizes[dim] : draw_size();
    const variable *y = draw_source(x, wanted);
    sw_dtype dtype;
    skip_if(!sw_promote_types(x->dtype, y->dtype, &dtype) || y->slots.shape.rank != wanted.rank);
    array first = converted_array(values_at(x, x->slots), dtype);
    array second = converted_array(values_at(y, y->slots), dtype);
    if (stacks) {
        first.shape = with_dim(first.shape, dim, 1);
        second.shape = with_dim(second.shape, dim, 1);
    }
    bool fits = is_same_shape(without_dim(first.shape, dim), without_dim(second.shape, dim));
    array expected = fits ? concatenated(first, second, dim) : first;
    sw_tensors parts = SW_TENSORS(x->tensor, y->tensor);
    sw_tensor *result = stacks ? sw_stack(parts, dim) : sw_cat(parts, dim);
    if (fits)
        expect_copy(result, expected);
    else
        expect_refusal(result);
}

/* Entry i of `dim` is (first + i / run * step) modulo its size. */
static array cycled(const variable *x, int dim, int64_t count, int64_t first, int64_t step,
                    int64_t run) {
    int64_t size = x->slots.shape.sizes[dim];
    table entries = sequence(count, 0, 0);
    for (int64_t i = 0; i < count; i++)
        entries.items[i] = ((first + i / run * step) % size + size) % size;
    return values_at(x, taken(x->slots, dim, entries));
}

static void rearrange(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    int64_t kind = draw(0, 3), size = x->slots.shape.sizes[dim], times = draw(0, 5);
    shape repeats = {x->slots.shape.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
    repeats.sizes[dim] = times;
    array expected = kind == 0   ? cycled(x, dim, size, -1, -1, 1)
                     : kind == 1 ? cycled(x, dim, size, 2 - times, 1, 1)
                                 : cycled(x, dim, size * times, 0, 1, kind == 2 ? 1 : times);
    expect_copy(kind == 0   ? sw_flip(x->tensor, SW_DIMS(dim))
                : kind == 1 ? sw_roll(x->tensor, SW_DIMS(times - 2), SW_DIMS(dim))
                : kind == 2 ? sw_repeat(x->tensor, dims_of(&repeats))
                            : sw_repeat_interleave(x->tensor, times, dim),
                expected);
}

static void keep_triangle(void) {
    variable *x = draw_variable();
    array expected = values_at(x, x->slots);
    int last = expected.shape.rank - 1;
    skip_if(last < 1 || !is_computable(x->dtype));
    int64_t diagonal = draw(-4, 4), side = one_in(2) ? 1 : -1, position[MOST_DIMS];
    for (int64_t i = 0, count = count_of(expected.shape); i < count; i++) {
        unravel(expected.shape, i, position);
        if ((position[last] - position[last - 1] - diagonal) * side < 0)
            expected.values[i] = (number){0};
    }
    expect_copy(side > 0 ? sw_triu(x->tensor, diagonal) : sw_tril(x->tensor, diagonal), expected);
}

const action copy_actions[] = {ACTION(convert),
                               ACTION(convert),
                               ACTION(make_contiguous),
                               ACTION(fill),
                               ACTION(copy_into),
                               ACTION(copy_into),
                               ACTION(join),
                               ACTION(rearrange),
                               ACTION(keep_triangle),
                               {0}};
