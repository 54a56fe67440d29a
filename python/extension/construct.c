/* PyTorch's older constructors, which take sizes or data: Tensor(), x.new() and LongTensor(). */
#include "binding.h"

#include "catalog/adapters.h"

static sw_tensor *share_storage(py_call *call, const swi_value *storage, sw_dtype dtype) {
    SW_AUTO sw_tensor *tensor =
        sw_empty_at(&call->context.site, SW_DIMS(0), dtype, sw_storage_device(storage->storage),
                    SW_CONTIGUOUS_FORMAT);
    return swi_unless_error(swi_set_storage(&call->context, tensor, storage, 0, NULL, SW_NO_DIMS),
                            tensor);
}

static sw_tensor *from_sizes(py_call *call, PyObject *sizes, sw_dtype dtype, sw_device device) {
    sw_dims shape;
    return py_to_dims(call, sizes, &shape)
               ? sw_empty_at(&call->context.site, shape, dtype, device, SW_CONTIGUOUS_FORMAT)
               : NULL;
}

sw_tensor *py_construct(PyObject *args, const sw_tensor *model) {
    PY_CALL(call);
    sw_dtype dtype = model ? sw_tensor_dtype(model) : SW_FLOAT32;
    sw_device device = call.context.layouts_only ? SW_META
                       : model                   ? sw_tensor_device(model)
                                                 : SW_CPU;
    if (Py_SIZE(args) == 0)
        return sw_empty_at(&call.context.site, SW_DIMS(0), dtype, device, SW_CONTIGUOUS_FORMAT);
    PyObject *first = PyTuple_GetItem(args, 0);
    if (Py_SIZE(args) > 1 || Py_TYPE(first) == py_size_type)
        return from_sizes(&call, Py_SIZE(args) > 1 ? args : first, dtype, device);
    if (py_is_tensor(first) && (!model || sw_tensor_dtype(py_handle(first)) == dtype))
        return sw_detach_at(&call.context.site, py_handle(first));
    swi_value data;
    if (!py_to_value(&call, first, &data))
        return NULL;
    if (data.type == SWI_VALUE_NUMBER || data.type == SWI_VALUE_HUGE_INTEGER)
        return from_sizes(&call, args, dtype, device);
    return data.type == SWI_VALUE_STORAGE
               ? share_storage(&call, &data, dtype)
               : swi_tensor_from_data(&call.context, &data, &dtype, device);
}
