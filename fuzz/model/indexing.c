/* Reading and writing through brackets, gather and scatter. */
#include "actions.h"

typedef struct selection {
    sw_subscript items[3 * MOST_DIMS];
    size_t count;
    table slots;
    bool is_by_tensor, is_out_of_range;
} selection;

/* Where a slice starts or stops, by Python's rules. */
static int64_t slice_end(int64_t given, int64_t size, int64_t step, bool is_stop) {
    int64_t least = step < 0 ? -1 : 0, most = size + least;
    if (given == SW_OMITTED)
        return (step < 0) == is_stop ? least : most;
    given += given < 0 ? size : 0;
    return given < least ? least : given > most ? most : given;
}

static void add_slice(selection *chosen, int dim) {
    int64_t size = chosen->slots.shape.sizes[dim], ends[2], count = 0;
    int64_t step = one_in(2) ? 1 : one_in(2) ? draw(2, 4) : -draw(1, 3);
    for (int i = 0; i < 2; i++)
        ends[i] = one_in(3) ? draw(-size - 1, size + 1) : SW_OMITTED;
    int64_t start = slice_end(ends[0], size, step, false),
            stop = slice_end(ends[1], size, step, true);
    while ((stop - start - count * step) * step > 0)
        count++;
    chosen->items[chosen->count++] = SW_SLICE(ends[0], ends[1], step);
    chosen->slots = taken(chosen->slots, dim, sequence(count, start, step));
}

static table draw_entries(shape of, int64_t size) {
    skip_if(size == 0);
    table entries = new_table(of);
    for (int64_t i = 0, count = count_of(of); i < count; i++)
        entries.items[i] = (int64_t)(noise() % (uint64_t)size);
    return entries;
}

/* Now and then its last index is out of range, so that an early write would show. */
static sw_tensor *index_tensor(table entries, int64_t size, bool *is_out_of_range) {
    table written = broadcast(entries, entries.shape);
    int64_t count = count_of(entries.shape);
    *is_out_of_range = count && one_in(8);
    if (*is_out_of_range)
        written.items[count - 1] = size;
    return tensor_of(written, one_in(2) ? SW_INT32 : SW_INT64);
}

static int add_indices(selection *chosen, int dim) {
    int64_t size = chosen->slots.shape.sizes[dim];
    shape of = {1, {draw_size()}};
    table entries = draw_entries(one_in(3) ? with_dim(of, 0, draw(1, 3)) : of, size);
    chosen->items[chosen->count++] = SW_BY(index_tensor(entries, size, &chosen->is_out_of_range));
    chosen->slots = taken(chosen->slots, dim, entries);
    return entries.shape.rank;
}

static void add_mask(selection *chosen, int dim) {
    shape *whole = &chosen->slots.shape, of = {1, {whole->sizes[dim]}};
    while (dim + 1 < whole->rank && one_in(2)) {
        of = with_dim(of, of.rank, whole->sizes[dim + 1]);
        whole->sizes[dim] *= whole->sizes[dim + 1];
        *whole = without_dim(*whole, dim + 1);
    }
    table mask = draw_entries(of, draw(1, 4)), entries = sequence(count_of(of), 0, 1);
    entries.shape.sizes[0] = 0;
    for (int64_t i = 0, count = count_of(of); i < count; i++)
        if (mask.items[i])
            entries.items[entries.shape.sizes[0]++] = i;
    chosen->items[chosen->count++] = SW_BY(tensor_of(mask, SW_BOOL));
    chosen->slots = taken(chosen->slots, dim, entries);
}

/* At most one subscript is a tensor, so its dims stay where it stands. */
static selection draw_selection(const variable *x) {
    selection chosen = {.slots = x->slots};
    for (int dim = 0; dim < chosen.slots.shape.rank && !one_in(6);) {
        int64_t kind = draw(0, chosen.is_by_tensor ? 5 : 7), size = chosen.slots.shape.sizes[dim];
        if (kind == 7) {
            add_mask(&chosen, dim++);
        } else if (kind == 6) {
            dim += add_indices(&chosen, dim);
        } else if (kind == 5 && size) {
            int64_t index = draw(0, size - 1);
            chosen.items[chosen.count++] = SW_AT(spelt(index, size));
            chosen.slots = taken(chosen.slots, dim, (table){{0}, &index});
        } else if (kind == 4) {
            chosen.items[chosen.count++] = SW_NEW_AXIS;
            chosen.slots.shape = with_dim(chosen.slots.shape, dim++, 1);
        } else {
            add_slice(&chosen, dim++);
        }
        chosen.is_by_tensor |= kind >= 6;
    }
    skip_if(chosen.is_out_of_range && count_of(chosen.slots.shape) == 0);
    return chosen;
}

static void get_item(void) {
    variable *x = draw_variable();
    selection chosen = draw_selection(x);
    sw_tensor *result = sw_index(x->tensor, (sw_subscripts){chosen.items, chosen.count});
    if (chosen.is_out_of_range)
        expect_refusal(result);
    else if (chosen.is_by_tensor)
        expect_copy(result, values_at(x, chosen.slots));
    else
        expect_view(result, x, chosen.slots);
}

static void set_item_to_number(void) {
    variable *x = draw_variable();
    selection chosen = draw_selection(x);
    int64_t value = draw_small();
    sw_error *error = sw_assign_scalar(x->tensor, (sw_subscripts){chosen.items, chosen.count},
                                       sw_scalar_int(value));
    if (succeeds(error, chosen.is_out_of_range || x->memory->is_read_only))
        expect_written(x, chosen.slots, filled(chosen.slots.shape, value, x->dtype));
}

static void set_item(void) {
    variable *x = draw_variable();
    selection chosen = draw_selection(x);
    shape to = chosen.slots.shape;
    const variable *source = draw_source(x, to);
    table from = source->slots;
    while (from.shape.rank > to.rank && from.shape.sizes[0] == 1)
        from.shape = without_dim(from.shape, 0);
    skip_if(chosen.is_by_tensor && (source->dtype != x->dtype || has_repeats(x->slots)));
    bool is_refused = chosen.is_out_of_range || x->memory->is_read_only ||
                      !broadcasts_to(from.shape, to) ||
                      (!chosen.is_by_tensor && from.shape.rank && has_repeats(chosen.slots));
    sw_subscripts subscripts = {chosen.items, chosen.count};
    if (succeeds(sw_assign(x->tensor, subscripts, source->tensor), is_refused))
        expect_written(x, chosen.slots,
                       converted_array(values_at(source, broadcast(from, to)), x->dtype));
}

static void select_entries(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    int64_t size = x->slots.shape.sizes[dim];
    table entries = draw_entries((shape){1, {draw_size()}}, size);
    table slots = taken(x->slots, dim, entries);
    bool is_out_of_range;
    sw_tensor *index = index_tensor(entries, size, &is_out_of_range);
    skip_if(is_out_of_range && count_of(slots.shape) == 0);
    sw_tensor *result = sw_index_select(x->tensor, dim, index);
    if (is_out_of_range)
        expect_refusal(result);
    else
        expect_copy(result, values_at(x, slots));
}

/* The slots that gather and scatter reach. The index tensor is the selection's one item. */
static selection draw_along(const variable *x, int dim) {
    shape of = x->slots.shape;
    int64_t size = of.sizes[dim], position[MOST_DIMS];
    for (int d = 0; d < of.rank; d++)
        of.sizes[d] = d == dim ? draw_size() : of.sizes[d] - (of.sizes[d] > 1 && one_in(3));
    table entries = draw_entries(of, size);
    selection chosen = {.slots = new_table(of)};
    for (int64_t i = 0, count = count_of(of); i < count; i++) {
        unravel(of, i, position);
        position[dim] = entries.items[i];
        chosen.slots.items[i] = x->slots.items[ravel(x->slots.shape, position)];
    }
    chosen.items[0] = SW_BY(index_tensor(entries, size, &chosen.is_out_of_range));
    return chosen;
}

static void gather(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    selection chosen = draw_along(x, dim);
    sw_tensor *result = sw_gather(x->tensor, dim, chosen.items[0].tensor);
    if (chosen.is_out_of_range)
        expect_refusal(result);
    else
        expect_copy(result, values_at(x, chosen.slots));
}

static void scatter(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    selection chosen = draw_along(x, dim);
    const variable *source = draw_source(x, chosen.slots.shape);
    skip_if(!is_same_shape(source->slots.shape, chosen.slots.shape));
    bool is_refused = chosen.is_out_of_range || x->memory->is_read_only || has_repeats(x->slots) ||
                      source->dtype != x->dtype;
    if (succeeds(sw_scatter_(x->tensor, dim, chosen.items[0].tensor, source->tensor), is_refused))
        expect_written(x, chosen.slots, values_at(source, source->slots));
}

const action index_actions[] = {ACTION(get_item),
                                ACTION(get_item),
                                ACTION(set_item_to_number),
                                ACTION(set_item),
                                ACTION(select_entries),
                                ACTION(gather),
                                ACTION(scatter),
                                {0}};
