/* Copying another library's elements that no tensor can lie over. */
#include "binding.h"

static void unpin(void *storage) {
    sw_storage_unpin(storage);
}

/* The elements as a tensor of bytes, which needs no alignment. Two dims are added, for the real and
 * imaginary parts and for the bytes of each. The last runs backwards if those are swapped. Dims of
 * size 1 are left out to make room. */
static sw_tensor *bytes_of(const sw_site *site, const py_foreign_elements *elements) {
    int64_t shape[SW_MAX_DIMS + 2], strides[SW_MAX_DIMS + 2];
    size_t rank = 0;
    for (size_t d = 0; d < elements->shape.count; d++) {
        if (elements->shape.values[d] == 1)
            continue;
        shape[rank] = elements->shape.values[d];
        strides[rank++] = elements->strides.values[d] * elements->stride_unit;
    }
    int64_t parts = sw_dtype_kind(elements->dtype) == SW_NUMBER_COMPLEX ? 2 : 1;
    int64_t width = sw_dtype_size(elements->dtype) / parts;
    shape[rank] = parts;
    strides[rank++] = width;
    shape[rank] = width;
    strides[rank++] = elements->is_swapped ? -1 : 1;
    sw_blob blob = {.struct_size = sizeof blob,
                    .data = elements->data + (elements->is_swapped ? width - 1 : 0),
                    .read_only = true};
    return sw_from_blob_at(site, &blob, sw_dims_of(shape, rank), sw_dims_of(strides, rank),
                           SW_UINT8);
}

PyObject *py_copy_elements(const py_foreign_elements *elements) {
    sw_site site = py_site(elements->is_swapped ? "copy of a byte-swapped array"
                                                : "copy of an unaligned array");
    SW_AUTO sw_tensor *bytes = bytes_of(&site, elements);
    PY_AUTO PyObject *dense = py_wrap(sw_clone_at(&site, bytes, SW_CONTIGUOUS_FORMAT));
    if (!dense)
        return NULL;
    sw_blob blob = {.struct_size = sizeof blob,
                    .data = sw_data_ptr(py_handle(dense)),
                    .read_only = true,
                    .deleter = unpin,
                    .context = sw_storage_pin(sw_tensor_storage(py_handle(dense)))};
    sw_tensor *copy = sw_from_blob_at(&site, &blob, elements->shape, SW_NO_DIMS, elements->dtype);
    if (sw_failed(copy))
        unpin(blob.context);
    return py_wrap(copy);
}
