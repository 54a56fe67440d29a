/* Writing the format that safetensors.c describes. */
#include <stdlib.h>
#include <string.h>

#include "io/byte_order.h"
#include "io/formats.h"
#include "io/safetensors/safetensors.h"

enum {
    DATA_ALIGNMENT = 8
};

/* With the widest elements first, every tensor is aligned. */
static int by_width(const void *left, const void *right) {
    const swi_saved_tensor *a = left, *b = right;
    int order = swi_compare(sw_dtype_size(b->dtype), sw_dtype_size(a->dtype));
    return order ? order : swi_compare((int64_t)a->position, (int64_t)b->position);
}

static bool check_metadata(swi_file_writer *writer) {
    const sw_node *metadata = writer->file->metadata;
    for (size_t i = 0; i < sw_node_count(metadata); i++) {
        const sw_node *item = metadata->items[i];
        if (strlen(item->text) != item->length)
            return swi_refuse_name(&writer->io, SW_VALUE_ERROR, metadata->items[i - i % 2]->text,
                                   "the metadata under %s holds a NUL character\nsave it as .pt");
        if (!swi_check_utf8(writer, "metadata", item->text) || !swi_io_may_continue(&writer->io))
            return false;
    }
    return true;
}

/* Hugging Face's loaders ask which framework's conventions the tensors follow. */
static void write_metadata(swi_json *json, const sw_file *file) {
    const char *source = (file->next_shard ? file->next_shard : file)->format;
    if (file->metadata) {
        swi_metadata_json(json, SWI_METADATA_KEY, file->metadata);
    } else if (source && strncmp(source, "pt", 2) == 0) {
        swi_json_open(json, SWI_METADATA_KEY, '{');
        swi_json_string(json, "format", "pt");
        swi_json_close(json, '}');
    }
}

static void write_description(swi_json *json, const swi_saved_tensor *tensor, int64_t start) {
    swi_json_open(json, tensor->name, '{');
    swi_json_string(json, "dtype", swi_safetensors_dtype_name(tensor->dtype));
    swi_json_ints(json, "shape", swi_entry_shape(tensor->entry));
    swi_json_ints(json, "data_offsets", SW_DIMS(start, start + tensor->nbytes));
    swi_json_close(json, '}');
}

static bool write_header(swi_file_writer *writer, swi_text *header) {
    swi_json json = {.text = header, .is_compact = true};
    swi_json_open(&json, NULL, '{');
    write_metadata(&json, writer->file);
    int64_t start = 0;
    for (const swi_saved_tensor *next = writer->tensors; next < writer->tensors + writer->count;
         next++) {
        if (strcmp(next->name, SWI_METADATA_KEY) == 0)
            return swi_refuse_name(&writer->io, SW_VALUE_ERROR, SWI_METADATA_KEY,
                                   "the name %s is reserved in safetensors\nrename that tensor");
        if (!swi_check_utf8(writer, "name", next->name) || !swi_io_may_continue(&writer->io))
            return false;
        write_description(&json, next, start);
        start += next->nbytes;
    }
    swi_json_close(&json, '}');
    swi_text_repeat(header, ' ', (int64_t)(-header->length % DATA_ALIGNMENT));
    if (header->length > SWI_MOST_JSON)
        return swi_refuse_request(&writer->io, SW_VALUE_ERROR,
                                  "the header would be past safetensors' limit of {0} bytes\n"
                                  "save less metadata, or split the tensors among several files",
                                  SWI_FACTS(SWI_MOST_JSON));
    return !header->failed && swi_io_may_continue(&writer->io) &&
           swi_check_json_values(&writer->io, header->data, (int64_t)header->length);
}

bool swi_safetensors_write(swi_file_writer *writer) {
    qsort(writer->tensors, writer->count, sizeof *writer->tensors, by_width);
    swi_text header = {0}, length = {0};
    bool succeeded =
        check_metadata(writer) && write_header(writer, &header) && swi_write_begin(writer);
    swi_text_le(&length, header.length, SWI_SAFETENSORS_PREFIX);
    succeeded = succeeded && swi_write_text(writer, &length) && swi_write_text(writer, &header);
    swi_text_free(&length);
    swi_text_free(&header);
    for (size_t i = 0; succeeded && i < writer->count; i++) {
        sw_layout layout;
        swi_entry_layout(writer->tensors[i].entry, &layout);
        succeeded = swi_write_tensor(writer, &writer->tensors[i], &layout);
    }
    return succeeded;
}
