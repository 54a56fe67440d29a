/* A safetensors file is the length of its header, that header as JSON, and then each tensor's
 * elements in row-major order, with no gap or overlap. */
#include <stdlib.h>
#include <string.h>

#include "io/bytes.h"
#include "io/formats.h"
#include "io/json.h"

#define METADATA "__metadata__"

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

/* ---- Reading ---- */

static bool read_dtype(swi_subject *subject, const char *tensor, const sw_node *name,
                       sw_dtype *dtype) {
    for (*dtype = 0; *dtype < (int)SWI_DTYPE_COUNT; ++*dtype)
        if (dtype_names[*dtype] && swi_node_is(name, dtype_names[*dtype]))
            return true;
    swi_text what = {0};
    swi_text_add(&what, "tensor ");
    swi_text_name(&what, tensor);
    swi_text_add(&what, " has the dtype");
    if (!what.failed)
        swi_reject_part(subject, what.data, name->text,
                        ": Stridewise has no such dtype\nconvert it in PyTorch, with to()", NULL);
    swi_text_free(&what);
    return false;
}

static bool damaged(swi_subject *subject, const char *name, const char *reason,
                    const int64_t *facts) {
    return swi_reject_part(subject, "its header is damaged: tensor", name, reason, facts);
}

/* Replaces the description in `pair`, a name and its value, with the tensor. */
static bool read_tensor(swi_subject *subject, sw_file *file, sw_node **pair, int64_t data_start) {
    const char *name = pair[0]->text;
    const sw_node *dtype_name = swi_node_get(pair[1], "dtype");
    int64_t sizes[SW_MAX_DIMS], ends[SW_MAX_DIMS], nbytes;
    sw_dims shape, range;
    sw_dtype dtype;
    sw_layout layout;
    if (sw_node_kind_of(dtype_name) != SW_NODE_STRING ||
        !swi_node_dims(swi_node_get(pair[1], "shape"), sizes, &shape) ||
        !swi_node_dims(swi_node_get(pair[1], "data_offsets"), ends, &range) || range.count != 2)
        return damaged(subject, name,
                       "needs a dtype, two data_offsets and a shape of at most {0} sizes" SWI_AGAIN,
                       SWI_FACTS(SW_MAX_DIMS));
    if (!read_dtype(subject, name, dtype_name, &dtype))
        return false;
    if (!sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, &layout, NULL) ||
        !swi_multiply(sw_layout_numel(&layout), sw_dtype_size(dtype), &nbytes) ||
        nbytes != ends[1] - ends[0] || ends[1] > INT64_MAX - data_start)
        return damaged(subject, name, "has a shape that does not fill bytes {0} to {1}" SWI_AGAIN,
                       ends);
    swi_member data = swi_plain_member(name, data_start + ends[0], nbytes);
    swi_payload *payload = swi_payload_new(file, &data, dtype);
    if (payload)
        payload->is_swapped = swi_is_big_endian();
    pair[1] = swi_node_of_entry(file, swi_entry_new(file, payload, &layout));
    return pair[1] != NULL;
}

static bool read_metadata(swi_subject *subject, sw_file *file, sw_node *metadata) {
    bool is_sound = metadata->kind == SW_NODE_NONE || metadata->kind == SW_NODE_DICT;
    for (size_t i = 0; is_sound && i < metadata->count; i++)
        is_sound = metadata->items[i]->kind == SW_NODE_STRING;
    file->metadata = metadata->kind == SW_NODE_DICT ? metadata : NULL;
    return is_sound ||
           swi_reject(subject, "its header is damaged: the metadata is not all strings" SWI_AGAIN,
                      NULL);
}

static const swi_member *data_of(sw_node *const *pair) {
    return &pair[1]->entry->payload->member;
}

static int by_place(const void *left, const void *right) {
    const swi_member *a = data_of(left), *b = data_of(right);
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->size != b->size ? (a->size < b->size ? -1 : 1) : strcmp(a->name, b->name);
}

/* Puts the tensors in the order of their data, which must then fill the rest of the file. */
static bool check_tiling(swi_subject *subject, sw_file *file, int64_t data_start) {
    sw_node **pairs = file->root->items;
    size_t count = file->root->count, sorted = 2;
    while (sorted < count && by_place(pairs + sorted - 2, pairs + sorted) < 0)
        sorted += 2;
    if (sorted < count)
        qsort(pairs, count / 2, 2 * sizeof *pairs, by_place);
    for (size_t i = 0; i < count; i += 2) {
        const swi_member *data = data_of(pairs + i);
        if (data->start - data_start != file->payload_bytes)
            return damaged(subject, data->name,
                           "starts at byte {0}, and the one before it ends at {1}" SWI_AGAIN,
                           SWI_FACTS(data->start - data_start, file->payload_bytes));
        file->payload_bytes += data->size;
    }
    int64_t surplus = file->input.size - data_start - file->payload_bytes;
    if (surplus > 0)
        return swi_reject(subject, "it is damaged: it has {0 byte} after its last tensor" SWI_AGAIN,
                          &surplus);
    return swi_check_length(subject, &file->input, data_start, file->payload_bytes);
}

bool swi_safetensors_read(swi_subject *subject, sw_file *file) {
    int64_t length = (int64_t)swi_little(file->input.head, 8);
    file->format = "safetensors";
    if (length > file->input.size - 8)
        return swi_reject(subject,
                          "the file is truncated: its safetensors header takes {0 byte}, and it "
                          "holds {1}" SWI_AGAIN,
                          SWI_FACTS(length, file->input.size - 8));
    sw_node *header = file->root = swi_json_read(subject, file, 8, length);
    if (!header)
        return false;
    uint32_t kept = 0;
    for (size_t i = 0; i < header->count; i += 2) {
        sw_node *pair[] = {header->items[i], header->items[i + 1]};
        bool is_metadata = swi_node_is(pair[0], METADATA);
        if (!(is_metadata ? read_metadata(subject, file, pair[1])
                          : read_tensor(subject, file, pair, 8 + length)))
            return false;
        for (size_t j = 0; !is_metadata && j < 2; j++)
            header->items[kept++] = pair[j];
    }
    header->count = kept;
    return check_tiling(subject, file, 8 + length) && swi_list_tensors(subject, file);
}

/* ---- Writing ---- */

/* With the widest elements first, every tensor is aligned. */
static int by_width(const void *left, const void *right) {
    const swi_saved *a = left, *b = right;
    int64_t difference = sw_dtype_size(b->dtype) - sw_dtype_size(a->dtype);
    return difference ? (int)difference : (a->position > b->position) - (a->position < b->position);
}

/* Hugging Face's loaders ask which framework's conventions the tensors follow. */
static void write_metadata(swi_json *json, const sw_file *file) {
    const char *source = (file->next_shard ? file->next_shard : file)->format;
    if (file->metadata) {
        swi_metadata_json(json, METADATA, file->metadata);
    } else if (source && strncmp(source, "pt", 2) == 0) {
        swi_json_open(json, METADATA, '{');
        swi_json_string(json, "format", "pt");
        swi_json_close(json, '}');
    }
}

static void write_description(swi_json *json, const swi_saved *tensor, int64_t start) {
    swi_json_open(json, tensor->name, '{');
    swi_json_string(json, "dtype", dtype_names[tensor->dtype]);
    swi_json_ints(json, "shape", sw_dims_of(tensor->entry->dims, (size_t)tensor->entry->rank));
    swi_json_ints(json, "data_offsets", SW_DIMS(start, start + tensor->nbytes));
    swi_json_close(json, '}');
}

static bool write_header(swi_saver *saver, swi_text *header) {
    swi_json json = {.text = header, .is_compact = true};
    swi_json_open(&json, NULL, '{');
    write_metadata(&json, saver->file);
    int64_t start = 0;
    for (const swi_saved *next = saver->tensors; next < saver->tensors + saver->count; next++) {
        if (strcmp(next->name, METADATA) == 0)
            return swi_decline(&saver->subject, SW_VALUE_ERROR, "the name", METADATA,
                               "is reserved in safetensors\nrename that tensor", NULL);
        write_description(&json, next, start);
        start += next->nbytes;
    }
    swi_json_close(&json, '}');
    swi_text_repeat(header, ' ', (int64_t)(-header->length % 8));
    return header->length <= SWI_MOST_JSON ||
           swi_decline(&saver->subject, SW_VALUE_ERROR, NULL, NULL,
                       "the header would be past safetensors' limit of {0} bytes\n"
                       "split the tensors among several files",
                       SWI_FACTS(SWI_MOST_JSON));
}

bool swi_safetensors_write(swi_saver *saver) {
    qsort(saver->tensors, saver->count, sizeof *saver->tensors, by_width);
    swi_text header = {0}, length = {0};
    bool succeeded = write_header(saver, &header) && swi_saver_begin(saver);
    swi_text_little(&length, header.length, 8);
    succeeded =
        succeeded && swi_saver_put_text(saver, &length) && swi_saver_put_text(saver, &header);
    swi_text_free(&length);
    swi_text_free(&header);
    for (size_t i = 0; succeeded && i < saver->count; i++) {
        sw_layout layout;
        swi_entry_layout(saver->tensors[i].entry, &layout);
        succeeded = swi_saver_put_tensor(saver, &saver->tensors[i], &layout);
    }
    return succeeded;
}
