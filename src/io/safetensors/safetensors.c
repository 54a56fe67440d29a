/* A safetensors file is the length of its header, that header as JSON, and then each tensor's
 * elements in row-major order, with no gap or overlap. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "io/byte_order.h"
#include "io/formats.h"
#include "io/safetensors/safetensors.h"

#define DAMAGED_TENSOR "its header is damaged: tensor %s "

static const char *const dtype_names[SWI_DTYPE_COUNT] = {
    [SW_BOOL] = "BOOL",          [SW_UINT8] = "U8",      [SW_INT8] = "I8",
    [SW_INT16] = "I16",          [SW_INT32] = "I32",     [SW_INT64] = "I64",
    [SW_FLOAT16] = "F16",        [SW_BFLOAT16] = "BF16", [SW_FLOAT32] = "F32",
    [SW_FLOAT64] = "F64",        [SW_COMPLEX64] = "C64", [SW_UINT16] = "U16",
    [SW_UINT32] = "U32",         [SW_UINT64] = "U64",    [SW_FLOAT8_E4M3FN] = "F8_E4M3",
    [SW_FLOAT8_E5M2] = "F8_E5M2"};

bool swi_safetensors_has_dtype(sw_dtype dtype) {
    return dtype_names[dtype] && (!swi_is_big_endian() || sw_dtype_size(dtype) == 1);
}

const char *swi_safetensors_dtype_name(sw_dtype dtype) {
    return dtype_names[dtype];
}

/* ---- Reading ---- */

/* Returns false for a dtype that Stridewise lacks. */
static bool find_dtype(const sw_node *name, sw_dtype *dtype) {
    for (*dtype = 0; *dtype < (int)SWI_DTYPE_COUNT; ++*dtype)
        if (dtype_names[*dtype] && swi_node_is(name, dtype_names[*dtype]))
            return true;
    *dtype = SW_UINT8;
    return false;
}

/* A dtype's name has its bits after the first letters, as in F6_E2M3. Returns 0 if it does not. */
static int64_t bits_in(const char *name) {
    const char *digits = name + strcspn(name, "0123456789_");
    return *digits >= '1' && *digits <= '9' ? strtoll(digits, NULL, 10) : 0;
}

/* Elements of an unknown size may fill any range. */
static bool fills(int64_t bits, int64_t count, int64_t nbytes) {
    int64_t all_bits;
    return bits ? swi_multiply(count, bits, &all_bits) && all_bits % CHAR_BIT == 0 &&
                      all_bits / CHAR_BIT == nbytes
                : nbytes >= 0;
}

/* Replaces the description in `pair`, a name and its value, with the tensor. */
static bool read_tensor(swi_io_context *io, sw_file *file, sw_node **pair, int64_t data_start) {
    const char *name = pair[0]->text;
    const sw_node *dtype_name = swi_node_get(pair[1], "dtype");
    int64_t sizes[SW_MAX_DIMS], ends[SW_MAX_DIMS];
    sw_dims shape, range;
    sw_dtype dtype;
    sw_layout layout;
    if (sw_node_count(swi_node_get(pair[1], "shape")) > SW_MAX_DIMS)
        return swi_refuse_part(io, name, "tensor %s has more than the limit of {0} dims",
                               SWI_FACTS(SW_MAX_DIMS));
    if (sw_node_kind_of(dtype_name) != SW_NODE_STRING ||
        !swi_node_dims(swi_node_get(pair[1], "shape"), sizes, &shape) ||
        !swi_node_dims(swi_node_get(pair[1], "data_offsets"), ends, &range) || range.count != 2)
        return swi_refuse_part(
            io, name, DAMAGED_TENSOR "needs a dtype, two data_offsets and a shape" SWI_AGAIN, NULL);
    bool is_foreign = !find_dtype(dtype_name, &dtype);
    int64_t nbytes = ends[1] - ends[0];
    if (!sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, &layout, NULL) ||
        !fills(is_foreign ? bits_in(dtype_name->text) : CHAR_BIT * sw_dtype_size(dtype),
               sw_layout_numel(&layout), nbytes) ||
        ends[1] > INT64_MAX - data_start)
        return swi_refuse_part(
            io, name, DAMAGED_TENSOR "has a shape that does not fill bytes {0} to {1}" SWI_AGAIN,
            ends);
    swi_member data = swi_plain_member(name, data_start + ends[0], nbytes);
    swi_payload *payload = swi_payload_new(file, &data, dtype);
    swi_entry *entry = swi_entry_new(file, payload, &layout);
    if (!entry)
        return false;
    payload->is_swapped = swi_is_big_endian();
    entry->foreign = is_foreign ? dtype_name->text : NULL;
    entry->is_packed = is_foreign;
    pair[1] = swi_node_of_entry(file, entry);
    return pair[1] != NULL;
}

static bool read_metadata(swi_io_context *io, sw_file *file, sw_node *metadata) {
    bool is_sound = metadata->kind == SW_NODE_NONE || metadata->kind == SW_NODE_DICT;
    for (size_t i = 0; is_sound && i < metadata->count; i++)
        is_sound = metadata->items[i]->kind == SW_NODE_STRING;
    file->metadata = metadata->kind == SW_NODE_DICT ? metadata : NULL;
    return is_sound ||
           swi_refuse_file(io, "its header is damaged: the metadata is not all strings" SWI_AGAIN,
                           NULL);
}

static const swi_member *data_of(sw_node *const *pair) {
    return &swi_node_entry(pair[1])->payload->member;
}

static int by_place(const void *left, const void *right) {
    const swi_member *a = data_of(left), *b = data_of(right);
    if (a->start != b->start)
        return swi_compare(a->start, b->start);
    return a->size != b->size ? swi_compare(a->size, b->size) : strcmp(a->name, b->name);
}

/* Puts the tensors in the order of their data, which must then fill the rest of the file. */
static bool check_tiling(swi_io_context *io, sw_file *file, int64_t data_start) {
    sw_node **pairs = file->root->items;
    size_t count = file->root->count, sorted = 2;
    while (sorted < count && by_place(pairs + sorted - 2, pairs + sorted) < 0)
        sorted += 2;
    if (sorted < count)
        qsort(pairs, count / 2, 2 * sizeof *pairs, by_place);
    for (size_t i = 0; i < count; i += 2) {
        const swi_member *data = data_of(pairs + i);
        if (data->start - data_start != file->payload_bytes)
            return swi_refuse_part(
                io, data->name,
                DAMAGED_TENSOR "starts at byte {0}, and the one before it ends at {1}" SWI_AGAIN,
                SWI_FACTS(data->start - data_start, file->payload_bytes));
        file->payload_bytes += data->size;
    }
    int64_t surplus = file->input.size - data_start - file->payload_bytes;
    if (surplus > 0)
        return swi_refuse_file(io, "it is damaged: it has {0 byte} after its last tensor" SWI_AGAIN,
                               &surplus);
    return swi_check_length(io, &file->input, data_start, file->payload_bytes);
}

bool swi_safetensors_read(swi_io_context *io, sw_file *file) {
    int64_t length = (int64_t)swi_read_le(file->input.head, SWI_SAFETENSORS_PREFIX);
    file->format = "safetensors";
    if (length > file->input.size - SWI_SAFETENSORS_PREFIX)
        return swi_refuse_file(
            io,
            "the file is truncated: its safetensors header takes {0 byte}, and it "
            "holds {1}" SWI_AGAIN,
            SWI_FACTS(length, file->input.size - SWI_SAFETENSORS_PREFIX));
    sw_node *header = file->root = swi_read_json(io, file, SWI_SAFETENSORS_PREFIX, length);
    if (!header)
        return false;
    uint32_t kept = 0;
    for (size_t i = 0; i < header->count; i += 2) {
        sw_node *pair[] = {header->items[i], header->items[i + 1]};
        bool is_metadata = swi_node_is(pair[0], SWI_METADATA_KEY);
        if (!swi_io_may_continue(io) ||
            !(is_metadata ? read_metadata(io, file, pair[1])
                          : read_tensor(io, file, pair, SWI_SAFETENSORS_PREFIX + length)))
            return false;
        for (size_t j = 0; !is_metadata && j < 2; j++)
            header->items[kept++] = pair[j];
    }
    header->count = kept;
    return check_tiling(io, file, SWI_SAFETENSORS_PREFIX + length) && swi_list_tensors(io, file);
}
