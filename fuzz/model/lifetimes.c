/* Making tensors, lending their memory, and changing their layouts in place. */
#include <stridewise/dlpack_abi.h>

#include "actions.h"

/* Any bits at all, or the kind of numbers that programs have. */
static void fill_with_noise(uint8_t *bytes, int64_t count, sw_dtype dtype) {
    int64_t size = sw_dtype_size(dtype);
    for (int64_t i = 0; i < count * size; i++)
        bytes[i] = (uint8_t)(noise() >> 8) & (dtype == SW_BOOL ? 1 : 0xff);
    if (count == 0 || one_in(4))
        return;
    sw_scalar *values = scratch(count, sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        double real = (double)(noise() % 33) / 2 - (sw_dtype_kind(dtype) == SW_NUMBER_UINT ? 0 : 8);
        values[i] = is_complex(dtype) ? sw_scalar_complex(real, (double)(noise() % 3))
                                      : sw_scalar_float(real);
    }
    sw_tensor *made = temporary(sw_from_scalars(values, SW_DIMS(count), dtype, SW_CPU));
    if (!sw_failed(made))
        memcpy(bytes, sw_data_ptr(made), (size_t)(count * size));
}

/* A lent buffer has no byte to spare, so that ASan sees any access past its ends. */
void create(void) {
    shape of = draw_shape();
    array expected = new_array(of, draw_dtype());
    int64_t count = count_of(of), size = sw_dtype_size(expected.dtype);
    uint8_t *bytes = malloc((size_t)(count ? count * size : 1));
    fill_with_noise(bytes, count, expected.dtype);
    for (int64_t i = 0; i < count; i++)
        expected.values[i] = decode(bytes + i * size, expected.dtype);
    sw_blob blob = {sizeof blob, bytes, one_in(6), free, bytes};
    sw_tensor *lent = sw_from_blob(&blob, dims_of(&of), SW_NO_DIMS, expected.dtype);
    if (sw_failed(lent))
        free(bytes);
    expect_copy(one_in(2) ? lent : sw_clone(temporary(lent), SW_PRESERVE_FORMAT), expected);
}

static void export_and_import(void) {
    variable *x = draw_variable();
    DLManagedTensorVersioned *managed;
    if (succeeds(sw_to_dlpack(x->tensor, &managed), false) &&
        !expect_import(sw_from_dlpack(managed), x))
        managed->deleter(managed);
}

static table row_major(shape of, int64_t offset) {
    table slots = sequence(count_of(of), offset, 1);
    slots.shape = of;
    return slots;
}

/* Judges a call that was to lay `slots` over `over`, which regrows with zeros if it must. */
static void expect_relayout(sw_error *error, variable *target, memory *over, table slots) {
    int64_t count = count_of(slots.shape);
    int64_t nbytes = count ? (slots.items[count - 1] + 1) * sw_dtype_size(target->dtype) : 0;
    bool grows = nbytes > over->nbytes;
    if (!succeeds(error, grows && (over->is_borrowed || over->pins)))
        return;
    if (grows) {
        uint8_t *bytes = calloc((size_t)nbytes, 1);
        memcpy(bytes, over->bytes, (size_t)over->nbytes);
        free(over->bytes);
        over->bytes = bytes;
        over->nbytes = nbytes;
    }
    expect_layout(target, over, slots);
}

static void resize(void) {
    variable *x = draw_variable();
    shape to = draw_shape();
    int64_t offset = sw_storage_offset(x->tensor);
    skip_if(offset > 100000);
    table slots = is_same_shape(to, x->slots.shape) ? x->slots : row_major(to, offset);
    sw_storage *pin = one_in(8) ? sw_storage_pin(sw_tensor_storage(x->tensor)) : NULL;
    x->memory->pins += pin != NULL;
    expect_relayout(sw_resize_(x->tensor, dims_of(&to), SW_PRESERVE_FORMAT), x, x->memory, slots);
    x->memory->pins -= pin != NULL;
    sw_storage_unpin(pin);
}

static void set_to_storage(void) {
    variable *x = draw_variable(), *source = draw_variable();
    const sw_storage *storage = sw_tensor_storage(source->tensor);
    skip_if((uintptr_t)sw_storage_data_ptr(storage) % (uintptr_t)sw_dtype_size(x->dtype) != 0);
    int64_t offset = draw(0, 9);
    table slots = row_major(draw_shape(), offset);
    expect_relayout(sw_set_storage_(x->tensor, storage, offset, dims_of(&slots.shape), SW_NO_DIMS),
                    x, source->memory, slots);
}

static void set_to_tensor(void) {
    variable *x = draw_variable(), *source = draw_variable();
    if (succeeds(sw_set_(x->tensor, source->tensor), x->dtype != source->dtype))
        expect_layout(x, source->memory, source->slots);
}

/* Enough times over that the history is abridged. */
static void transpose_in_place(void) {
    variable *x = draw_with_dims();
    int dim = draw_dim(x);
    skip_if(dim == 0);
    table slots = moved(x->slots, dim, dim - 1);
    bool is_turned = false;
    for (int64_t times = one_in(4) ? draw(1, 120) : 1; times > 0; times--)
        is_turned ^= succeeds(sw_transpose_(x->tensor, dim - 1, dim), false);
    expect_layout(x, x->memory, is_turned ? slots : x->slots);
}

const action lifetime_actions[] = {
    ACTION(create),         ACTION(create),        ACTION(export_and_import),  ACTION(resize),
    ACTION(set_to_storage), ACTION(set_to_tensor), ACTION(transpose_in_place), {0}};
