#include "variables.h"

enum {
    MOST_VARIABLES = 6
};

static variable variables[MOST_VARIABLES];
static int variable_count;
static int64_t write_count;

variable *draw_variable(void) {
    skip_if(variable_count == 0);
    variable *drawn = &variables[draw(0, variable_count - 1)];
    mention(drawn->tensor);
    return drawn;
}

variable *draw_with_dims(void) {
    variable *drawn = draw_variable();
    skip_if(drawn->slots.shape.rank == 0);
    return drawn;
}

variable *draw_fitting(shape to) {
    int first = (int)draw(0, variable_count - 1);
    for (int i = 0; i < variable_count; i++) {
        variable *next = &variables[(first + i) % variable_count];
        if (broadcasts_to(next->slots.shape, to)) {
            mention(next->tensor);
            return next;
        }
    }
    return draw_variable();
}

/* Some are long enough for the kernels' tiles and vectors. */
int64_t draw_size(void) {
    return one_in(5) ? draw(0, 72) : draw(1, 4);
}

shape draw_shape(void) {
    shape drawn = {.rank = (int)draw(0, 4)};
    for (int d = 0; d < drawn.rank; d++)
        drawn.sizes[d] = draw_size();
    return drawn;
}

sw_dtype draw_dtype(void) {
    return (sw_dtype)draw(0, one_in(4) ? SW_FLOAT8_E5M2 : SW_COMPLEX128);
}

int draw_dim(const variable *of) {
    return (int)draw(0, of->slots.shape.rank - 1);
}

int64_t spelt(int64_t index, int64_t size) {
    return noise() % 4 ? index : index - size;
}

array new_array(shape of, sw_dtype dtype) {
    return (array){of, dtype, scratch(count_of(of), sizeof(number))};
}

array values_at(const variable *of, table slots) {
    array result = new_array(slots.shape, of->dtype);
    int64_t size = sw_dtype_size(of->dtype);
    for (int64_t i = 0, count = count_of(slots.shape); i < count; i++)
        result.values[i] = decode(of->memory->bytes + slots.items[i] * size, of->dtype);
    return result;
}

array converted_array(array of, sw_dtype dtype) {
    array result = new_array(of.shape, dtype);
    for (int64_t i = 0, count = count_of(of.shape); i < count; i++)
        result.values[i] = converted(of.values[i], of.dtype, dtype);
    return result;
}

sw_tensor *tensor_of(table items, sw_dtype dtype) {
    sw_blob blob = SW_BLOB(items.items);
    sw_tensor *lent = temporary(sw_from_blob(&blob, dims_of(&items.shape), SW_NO_DIMS, SW_INT64));
    sw_tensor *made = temporary(sw_to_copy(lent, dtype, SW_CPU, SW_CONTIGUOUS_FORMAT));
    skip_if(memory_ran_out());
    mention(made);
    return made;
}

bool succeeds(sw_error *error, bool is_refused) {
    if (!error) {
        check(!is_refused, "what the model refuses fails");
        return true;
    }
    bool is_exhausted = sw_error_category(error) == SW_MEMORY_ERROR;
    check(is_exhausted ? memory_ran_out() : is_refused, sw_error_message(error));
    sw_error_release(error);
    return false;
}

void expect_refusal(sw_tensor *result) {
    succeeds(sw_error_retain(sw_tensor_error(temporary(result))), true);
}

static bool is_made(sw_tensor *result) {
    mention(temporary(result));
    return succeeds(sw_error_retain(sw_tensor_error(result)), false);
}

static shape shape_of(const sw_tensor *tensor) {
    shape result = {0};
    for (int d = 0; d < sw_dim(tensor); d++)
        result = with_dim(result, d, sw_shape(tensor).values[d]);
    return result;
}

static table slots_of(const sw_tensor *tensor) {
    return strided(shape_of(tensor), sw_strides(tensor).values, sw_storage_offset(tensor));
}

static void release_memory(memory *of) {
    if (!of || --of->users)
        return;
    if (of->lender)
        of->lender->pins--;
    else
        free(of->bytes);
    release_memory(of->lender);
    free(of);
}

static void *duplicate(const void *bytes, size_t count) {
    void *copy = malloc(count + 1);
    return count ? memcpy(copy, bytes, count) : copy;
}

void expect_layout(variable *target, memory *over, table slots) {
    size_t nbytes = (size_t)count_of(slots.shape) * sizeof *slots.items;
    check(is_same_shape(shape_of(target->tensor), slots.shape), "the shape is the model's");
    check(!memcmp(slots_of(target->tensor).items, slots.items, nbytes),
          "each element is in the model's slot");
    int64_t *items = duplicate(slots.items, nbytes);
    over->users++;
    release_memory(target->memory);
    free(target->slots.items);
    target->memory = over;
    target->slots = (table){slots.shape, items};
}

static void release_variable(variable *old) {
    sw_release(old->tensor);
    release_memory(old->memory);
    free(old->slots.items);
}

static variable *add_variable(sw_tensor *tensor, memory *over, table slots) {
    variable added = {
        .tensor = sw_retain(tensor), .memory = NULL, .dtype = sw_tensor_dtype(tensor)};
    expect_layout(&added, over, slots);
    bool is_full = variable_count == MOST_VARIABLES;
    variable *place = &variables[is_full ? draw(0, MOST_VARIABLES - 1) : variable_count++];
    if (is_full)
        release_variable(place);
    *place = added;
    return place;
}

/* Some operations return their operand, and each variable needs a handle of its own. */
variable *expect_view(sw_tensor *result, const variable *of, table slots) {
    if (!is_made(result) || (result == of->tensor && !is_made(result = sw_detach(result))))
        return NULL;
    check(sw_shares_storage(result, of->tensor), "a view shares its storage");
    check(sw_tensor_dtype(result) == of->dtype, "a view has the model's dtype");
    return add_variable(result, of->memory, slots);
}

static void check_value(const uint8_t *bytes, array expected, int64_t element) {
    number model = expected.values[element], actual = decode(bytes, expected.dtype);
    if (agrees(model, actual))
        return;
    fprintf(stderr, "element %lld is %.21Lg%+Lgj, and not %.21Lg%+Lgj\n", (long long)element,
            actual.real, actual.imaginary, model.real, model.imaginary);
    check(false, "each value is the model's");
}

/* The order in memory is the library's to choose, as are the bits within the slack. */
variable *expect_copy(sw_tensor *result, array expected) {
    if (!is_made(result))
        return NULL;
    for (int i = 0; i < variable_count; i++)
        check(!sw_shares_storage(result, variables[i].tensor), "a copy has its own storage");
    check(sw_tensor_dtype(result) == expected.dtype, "the dtype is the model's");
    check(is_same_shape(shape_of(result), expected.shape), "the shape is the model's");
    table slots = slots_of(result);
    check(!has_repeats(slots), "each element of a copy has its own slot");
    const sw_storage *storage = sw_tensor_storage(result);
    memory made = {.nbytes = sw_storage_nbytes(storage),
                   .is_read_only = sw_storage_is_read_only(storage),
                   .is_borrowed = !sw_storage_is_resizable(storage)};
    made.bytes = duplicate(sw_storage_data_ptr(storage), (size_t)made.nbytes);
    for (int64_t i = 0, count = count_of(slots.shape); i < count; i++)
        check_value(made.bytes + slots.items[i] * sw_dtype_size(expected.dtype), expected, i);
    return add_variable(result, duplicate(&made, sizeof made), slots);
}

variable *expect_import(sw_tensor *result, const variable *of) {
    if (!is_made(result))
        return NULL;
    table slots = new_table(of->slots.shape);
    int64_t count = count_of(slots.shape), size = sw_dtype_size(of->dtype);
    int64_t lowest = count ? of->slots.items[0] : 0, end = 0;
    for (int64_t i = 0; i < count; i++)
        lowest = of->slots.items[i] < lowest ? of->slots.items[i] : lowest;
    for (int64_t i = 0; i < count; i++) {
        slots.items[i] = of->slots.items[i] - lowest;
        end = slots.items[i] < end ? end : slots.items[i] + 1;
    }
    memory lent = {.bytes = of->memory->bytes + lowest * size,
                   .nbytes = end * size,
                   .is_read_only = of->memory->is_read_only,
                   .is_borrowed = true,
                   .lender = of->memory};
    of->memory->users++;
    of->memory->pins++;
    return add_variable(result, duplicate(&lent, sizeof lent), slots);
}

void expect_written(const variable *target, table slots, array expected) {
    const uint8_t *actual = sw_storage_data_ptr(sw_tensor_storage(target->tensor));
    int64_t size = sw_dtype_size(target->dtype);
    bool *is_settled = scratch(target->memory->nbytes / size, sizeof(bool));
    for (int64_t i = count_of(slots.shape) - 1; i >= 0; i--) {
        int64_t slot = slots.items[i];
        if (!is_settled[slot])
            check_value(actual + slot * size, expected, i);
        is_settled[slot] = true;
        memcpy(target->memory->bytes + slot * size, actual + slot * size, (size_t)size);
    }
    write_count++;
}

int64_t writes_so_far(void) {
    return write_count;
}

void check_variables(void) {
    for (const variable *next = variables; next < variables + variable_count; next++) {
        const sw_storage *storage = sw_tensor_storage(next->tensor);
        size_t nbytes = (size_t)next->memory->nbytes;
        check(sw_storage_nbytes(storage) == next->memory->nbytes, "a storage has the model's size");
        check(!nbytes || !memcmp(sw_storage_data_ptr(storage), next->memory->bytes, nbytes),
              "no byte changes unless it is written");
        check(is_same_shape(shape_of(next->tensor), next->slots.shape), "no shape changes unasked");
    }
}

void release_variables(void) {
    while (variable_count)
        release_variable(&variables[--variable_count]);
}
