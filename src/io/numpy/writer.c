/* Writing the formats that npy.c describes. */
#include "io/formats.h"
#include "io/numpy/header.h"

/* `zip` is NULL for a whole file. */
static bool write_array(swi_file_writer *writer, const swi_saved_tensor *tensor,
                        swi_zip_writer *zip) {
    sw_layout layout, reversed;
    swi_entry_layout(tensor->entry, &layout);
    sw_layout_T(&layout, &reversed, NULL);
    swi_text header = {0};
    swi_npy_write_header(&header, &layout, tensor->dtype);
    int64_t size = (int64_t)header.length + tensor->nbytes;
    bool succeeded =
        (!zip || swi_zip_begin_member(zip, tensor->name, ".npy", size)) &&
        swi_write_text(writer, &header) &&
        swi_write_tensor(writer, tensor, swi_npy_is_fortran(&layout) ? &reversed : &layout) &&
        (!zip || swi_zip_end_member(zip));
    swi_text_free(&header);
    return succeeded;
}

bool swi_npy_write(swi_file_writer *writer) {
    if (writer->count != 1)
        return swi_refuse_request(&writer->io, SW_VALUE_ERROR,
                                  "a .npy file holds one tensor, and there are {0}\n"
                                  "choose one, or save them as .npz, .safetensors or .pt",
                                  SWI_FACTS((int64_t)writer->count));
    return swi_write_begin(writer) && write_array(writer, &writer->tensors[0], NULL);
}

bool swi_npz_write(swi_file_writer *writer) {
    swi_zip_writer zip = {.writer = writer};
    bool succeeded = swi_need_zlib(&writer->io) && swi_write_begin(writer);
    for (size_t i = 0; succeeded && i < writer->count; i++)
        succeeded = write_array(writer, &writer->tensors[i], &zip);
    return swi_zip_finish(&zip, succeeded);
}
