/* pickle and copy.
 *
 * A pickle calls stridewise._core._rebuild_v1(data, dtype, shape, strides), and stored pickles
 * depend on that staying as it is. `data` is a buffer that the strides cover exactly, with
 * little-endian elements, or None for a meta tensor; `dtype` is a name such as "float32". */
#include "binding.h"

#include "base/dtype.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "pickles hold little-endian elements, so this machine would have to swap them"
#endif

enum {
    FIRST_PROTOCOL_WITH_BUFFERS = 5
};

/* The tensor itself if it fills a block of memory, else a copy that does. */
static sw_tensor *compact(const sw_site *site, const sw_tensor *tensor) {
    sw_layout layout;
    sw_tensor_layout(tensor, &layout);
    return sw_layout_is_dense(&layout) && sw_numel(tensor)
               ? sw_detach_at(site, tensor)
               : sw_clone_at(site, tensor,
                             sw_numel(tensor) ? SW_PRESERVE_FORMAT : SW_CONTIGUOUS_FORMAT);
}

static PyObject *data_of(const sw_site *site, const sw_tensor *dense, long protocol) {
    if (sw_tensor_device(dense) == SW_META)
        Py_RETURN_NONE;
    SW_AUTO sw_tensor *flat =
        sw_as_strided_at(site, dense, SW_DIMS(sw_numel(dense)), SW_DIMS(1), SW_OMITTED);
    PY_AUTO PyObject *bytes = py_wrap(sw_view_dtype_at(site, flat, SW_UINT8));
    if (!bytes || protocol < FIRST_PROTOCOL_WITH_BUFFERS)
        return bytes ? PyBytes_FromObject(bytes) : NULL;
    PY_AUTO PyObject *pickle = PyImport_ImportModule("pickle");
    return pickle ? PyObject_CallMethod(pickle, "PickleBuffer", "O", bytes) : NULL;
}

/* A subclass is rebuilt from a plain tensor, whatever its constructor takes. */
static PyObject *reduce_subclass(PyObject *self) {
    PY_AUTO PyObject *create = PyObject_GetAttrString((PyObject *)py_tensor_type, "as_subclass");
    PY_AUTO PyObject *plain = create ? py_wrap(sw_detach_at(NULL, py_handle(self))) : NULL;
    PY_AUTO PyObject *state = plain ? PyObject_CallMethod(self, "__getstate__", NULL) : NULL;
    return state ? Py_BuildValue("O(OO)O", create, plain, Py_TYPE(self), state) : NULL;
}

PyObject *py_tensor_reduce(PyObject *self, PyObject *protocol) {
    long version = PyLong_AsLong(protocol);
    if (PyErr_Occurred())
        return NULL;
    if (Py_TYPE(self) != py_tensor_type)
        return reduce_subclass(self);
    sw_site site = py_site("pickle");
    PY_AUTO PyObject *owner = py_wrap(compact(&site, py_handle(self)));
    PY_AUTO PyObject *data = owner ? data_of(&site, py_handle(owner), version) : NULL;
    PY_AUTO PyObject *rebuild = data ? py_imported("stridewise._core", "_rebuild_v1") : NULL;
    if (!rebuild)
        return NULL;
    const sw_tensor *dense = py_handle(owner);
    return Py_BuildValue("O(OsNN)", rebuild, data, sw_dtype_name(sw_tensor_dtype(dense)),
                         py_tuple_of(sw_shape(dense)), py_tuple_of(sw_strides(dense)));
}

/* Shares the buffer if a tensor could write to it as it is, and else copies it. */
static PyObject *rebuild_over(const sw_site *site, PyObject *data, const sw_tensor *model) {
    PY_AUTO PyObject *owner = py_from_bytes(data, SW_UINT8, -1, 0);
    if (!owner)
        return NULL;
    const sw_tensor *bytes = py_handle(owner);
    sw_dtype dtype = sw_tensor_dtype(model);
    int64_t needed = sw_storage_nbytes(sw_tensor_storage(model));
    if (sw_numel(bytes) != needed)
        return py_fail(SW_VALUE_ERROR, "unpickle",
                       "the pickle is damaged: its tensor needs %lld bytes and has %lld",
                       (long long)needed, (long long)sw_numel(bytes));
    bool usable = !sw_storage_is_read_only(sw_tensor_storage(bytes)) &&
                  (uintptr_t)sw_data_ptr(bytes) % (uintptr_t)swi_dtype_alignment(dtype) == 0;
    SW_AUTO sw_tensor *own =
        usable ? sw_retain(bytes) : sw_clone_at(site, bytes, SW_PRESERVE_FORMAT);
    SW_AUTO sw_tensor *flat = sw_view_dtype_at(site, own, dtype);
    return py_wrap(sw_as_strided_at(site, flat, sw_shape(model), sw_strides(model), 0));
}

static PyObject *rebuild_v1(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *data, *sizes, *steps;
    const char *name;
    sw_dtype dtype;
    if (!PyArg_ParseTuple(args, "OsOO:_rebuild_v1", &data, &name, &sizes, &steps))
        return NULL;
    if (!sw_dtype_from_name(name, &dtype))
        return py_fail(SW_VALUE_ERROR, "unpickle", "the pickle's dtype, %s, is unknown", name);
    PY_CALL(call);
    sw_dims shape, strides;
    if (!py_to_dims(&call, sizes, &shape) || !py_to_dims(&call, steps, &strides))
        return NULL;
    sw_site *site = &call.context.site;
    site->spelling = "unpickle";
    PY_AUTO PyObject *model = py_wrap(sw_empty_strided_at(site, shape, strides, dtype, SW_META));
    return model && data != Py_None ? rebuild_over(site, data, py_handle(model))
                                    : Py_XNewRef(model);
}

/* Takes over `plain`, which may be NULL, and gives it the class and the attributes of `model`. */
static PyObject *with_class_of(PyObject *model, PyObject *plain, PyObject *memo) {
    if (!plain || Py_TYPE(model) == py_tensor_type)
        return plain;
    PY_AUTO PyObject *owned = plain;
    PY_AUTO PyObject *helper = PyImport_ImportModule("stridewise._subclasses");
    return helper ? PyObject_CallMethod(helper, "copy_class_and_state", "OOO", model, owned, memo)
                  : NULL;
}

/* copy.copy shares the storage, as in PyTorch. */
PyObject *py_tensor_copy(PyObject *self, PyObject *Py_UNUSED(unused)) {
    sw_site site = py_site("copy(...)");
    return with_class_of(self, py_wrap(sw_detach_at(&site, py_handle(self))), Py_None);
}

/* A copy of the tensor's whole storage, made once for all the tensors of one deepcopy. */
static PyObject *copied_storage(const sw_site *site, PyObject *tensor, PyObject *memo) {
    PY_AUTO PyObject *key = py_tensor_untyped_storage(tensor, NULL);
    PyObject *known = key ? PyDict_GetItemWithError(memo, key) : NULL;
    if (!key || PyErr_Occurred() || (known && py_is_tensor(known)))
        return Py_XNewRef(known);
    const sw_storage *storage = ((py_storage *)key)->handle;
    PY_AUTO PyObject *bytes = py_over_storage(site, storage, SW_UINT8, 0,
                                              SW_DIMS(sw_storage_nbytes(storage)), SW_NO_DIMS);
    PY_AUTO PyObject *copy =
        bytes ? py_wrap(sw_clone_at(site, py_handle(bytes), SW_PRESERVE_FORMAT)) : NULL;
    return copy && PyDict_SetItem(memo, key, copy) == 0 ? Py_NewRef(copy) : NULL;
}

/* As in PyTorch, the copy has the same layout, and views of one storage still share one. */
PyObject *py_tensor_deepcopy(PyObject *self, PyObject *memo) {
    if (!PyDict_Check(memo))
        return py_fail(SW_TYPE_ERROR, "deepcopy", "the memo must be a dict");
    sw_site site = py_site("deepcopy(...)");
    PY_AUTO PyObject *model = py_wrap(sw_detach_at(&site, py_handle(self)));
    PY_AUTO PyObject *bytes = model ? copied_storage(&site, model, memo) : NULL;
    if (!bytes)
        return NULL;
    const sw_tensor *old = py_handle(model);
    PyObject *plain =
        py_over_storage(&site, sw_tensor_storage(py_handle(bytes)), sw_tensor_dtype(old),
                        sw_storage_offset(old), sw_shape(old), sw_strides(old));
    return with_class_of(self, plain, memo);
}

PyMethodDef py_pickling_functions[] = {
    {"_rebuild_v1", rebuild_v1, METH_VARARGS, "What a pickled tensor calls."}, {NULL}};
