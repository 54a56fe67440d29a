/* Writing the formats that npy.c describes. */
#include <string.h>

#include "io/formats.h"
#include "io/numpy/header.h"
#include "io/zip/writer.h"

#define SUFFIX ".npy"

/* `zip` is NULL for a whole file. */
static bool write_array(swi_file_writer *writer, swi_saved_tensor *tensor, swi_zip_writer *zip) {
    sw_layout layout, reversed;
    swi_entry_layout(tensor->entry, &layout);
    sw_layout_T(&layout, &reversed, NULL);
    swi_text header = {0};
    swi_npy_write_header(&header, &layout, tensor->dtype);
    swi_zip_content content = {.bytes = header.data,
                               .count = (int64_t)header.length,
                               .tensor = tensor,
                               .layout = swi_npy_is_fortran(&layout) ? &reversed : &layout};
    bool succeeded = !header.failed && (zip ? swi_zip_add(zip, tensor->name, SUFFIX, &content)
                                            : swi_write_text(writer, &header) &&
                                                  swi_write_tensor(writer, tensor, content.layout));
    swi_text_free(&header);
    return succeeded;
}

bool swi_npy_write(swi_file_writer *writer) {
    if (writer->count != 1)
        return swi_refuse_request(&writer->io, SW_VALUE_ERROR,
                                  "a .npy file holds one tensor, and there are {0}\n"
                                  "choose one, or save them as .npz, .safetensors or .pt",
                                  SWI_FACTS((int64_t)writer->count));
    return swi_write_begin(writer) && write_array(writer, writer->tensors, NULL);
}

/* NumPy takes a key for a member's whole name first, so beside "a", the key "a.npy" would give the
 * values of "a". */
static bool check_name(swi_file_writer *writer, const char *name) {
    if (!swi_check_utf8(writer, "name", name))
        return false;
    size_t length = strlen(name), stem = length - strlen(SUFFIX);
    if (length + strlen(SUFFIX) > SWI_ZIP_LONGEST_NAME)
        return swi_refuse_name(&writer->io, SW_VALUE_ERROR, name,
                               "the name %s is too long for a zip archive, whose limit is 65535 "
                               "bytes\nsave it as .safetensors or .pt");
    if (length < strlen(SUFFIX) || strcmp(name + stem, SUFFIX) != 0)
        return true;
    swi_text shorter = {0};
    swi_text_add_bytes(&shorter, name, stem);
    bool succeeded = !shorter.failed;
    if (succeeded && swi_hash_map_get(&writer->names, swi_text_string(&shorter)))
        succeeded = swi_refuse_name(&writer->io, SW_VALUE_ERROR, name,
                                    "NumPy would take the name %s for the same one without .npy\n"
                                    "rename one, or save it as .safetensors or .pt");
    swi_text_free(&shorter);
    return succeeded;
}

bool swi_npz_write(swi_file_writer *writer) {
    for (size_t i = 0; i < writer->count; i++)
        if (!check_name(writer, writer->tensors[i].name))
            return false;
    swi_zip_writer zip = {.writer = writer};
    bool succeeded = swi_need_zlib(&writer->io) && swi_write_begin(writer);
    for (size_t i = 0; succeeded && i < writer->count; i++)
        succeeded = write_array(writer, &writer->tensors[i], &zip);
    return swi_zip_finish(&zip, succeeded);
}
