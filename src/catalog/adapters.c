#include "catalog/adapters.h"

sw_tensor *swi_unless_error(sw_error *error, const sw_tensor *tensor) {
    if (!error)
        return sw_retain(tensor);
    sw_tensor *failed = sw_failed_tensor(error);
    sw_error_release(error);
    return failed;
}

sw_error *swi_set_storage(const swi_context *context, sw_tensor *tensor, const swi_value *storage,
                          int64_t offset, const sw_dims *shape, sw_dims strides) {
    sw_dtype dtype = sw_tensor_dtype(tensor);
    if (storage->is_typed && storage->own_dtype != dtype)
        return swi_refuse_call(context, SW_RUNTIME_ERROR, "set_",
                               "cannot lay a tensor of %s over a storage of %s: to reinterpret its "
                               "bytes, pass storage.untyped()",
                               sw_dtype_name(dtype), sw_dtype_name(storage->own_dtype));
    int64_t slots = sw_storage_nbytes(storage->storage) / sw_dtype_size(dtype);
    return sw_set_storage__at(&context->site, tensor, storage->storage, offset,
                              shape ? *shape : SW_DIMS(slots), strides);
}

bool swi_is_set_to(const sw_tensor *a, const sw_tensor *b) {
    size_t nbytes = (size_t)sw_dim(a) * sizeof(int64_t);
    return sw_shares_storage(a, b) && sw_storage_offset(a) == sw_storage_offset(b) &&
           sw_dim(a) == sw_dim(b) && memcmp(sw_shape(a).values, sw_shape(b).values, nbytes) == 0 &&
           memcmp(sw_strides(a).values, sw_strides(b).values, nbytes) == 0;
}

bool swi_names_a_device(const char *name) {
    return !strcmp(name, "cpu") || !strcmp(name, "cpu:0") || !strcmp(name, "meta") ||
           !strcmp(name, "cuda") || !strncmp(name, "cuda:", strlen("cuda:")) ||
           !strcmp(name, "mps");
}
