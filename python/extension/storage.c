/* UntypedStorage and TypedStorage: a whole storage as a sequence of bytes, or of elements. */
#include "binding.h"

PyTypeObject *py_untyped_storage_type, *py_typed_storage_type;

/* A storage has one UntypedStorage at a time, as in PyTorch. This maps the one's address to the
 * other's, and so holds no reference. */
static PyObject *untyped_by_address;

static py_storage *as_storage(PyObject *self) {
    return (py_storage *)self;
}

static PyObject *make_storage(PyTypeObject *type, const sw_storage *handle, sw_dtype dtype) {
    py_storage *self = PyObject_New(py_storage, type);
    if (self) {
        self->handle = sw_storage_retain(handle);
        self->dtype = dtype;
        self->address = NULL;
    }
    return (PyObject *)self;
}

static PyObject *untyped_storage_of(const sw_storage *handle) {
    PY_AUTO PyObject *key = PyLong_FromVoidPtr((void *)handle);
    if (!key)
        return NULL;
    PyObject *known = PyDict_GetItem(untyped_by_address, key);
    if (known)
        return Py_NewRef(PyLong_AsVoidPtr(known));
    PY_AUTO PyObject *self = make_storage(py_untyped_storage_type, handle, SW_UINT8);
    PY_AUTO PyObject *address = self ? PyLong_FromVoidPtr(self) : NULL;
    if (!address || PyDict_SetItem(untyped_by_address, key, address) < 0)
        return NULL;
    as_storage(self)->address = Py_NewRef(key);
    return Py_NewRef(self);
}

static void storage_dealloc(PyObject *self) {
    PY_AUTO PyObject *key = as_storage(self)->address;
    if (key)
        PyDict_DelItem(untyped_by_address, key);
    sw_storage_release(as_storage(self)->handle);
    py_free_instance(self);
}

PyObject *py_tensor_untyped_storage(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return untyped_storage_of(sw_tensor_storage(py_handle(self)));
}

PyObject *py_tensor_storage(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const sw_tensor *tensor = py_handle(self);
    return make_storage(py_typed_storage_type, sw_tensor_storage(tensor), sw_tensor_dtype(tensor));
}

PyObject *py_over_storage(const sw_site *site, const sw_storage *storage, sw_dtype dtype,
                          int64_t offset, sw_dims shape, sw_dims strides) {
    SW_AUTO sw_tensor *tensor =
        sw_empty_at(site, SW_DIMS(0), dtype, sw_storage_device(storage), SW_CONTIGUOUS_FORMAT);
    sw_error *error = sw_set_storage__at(site, tensor, storage, offset, shape, strides);
    return error ? py_raise(error) : py_wrap(sw_retain(tensor));
}

static Py_ssize_t storage_length(PyObject *self) {
    return sw_storage_nbytes(as_storage(self)->handle) / sw_dtype_size(as_storage(self)->dtype);
}

/* The storage as a tensor of one dim, through which its elements are read and written. */
static PyObject *flat_tensor(PyObject *self) {
    sw_site site = py_site("storage()");
    return py_over_storage(&site, as_storage(self)->handle, as_storage(self)->dtype, 0,
                           SW_DIMS(storage_length(self)), SW_NO_DIMS);
}

static PyObject *storage_tolist(PyObject *self, PyObject *unused) {
    PY_AUTO PyObject *flat = flat_tensor(self);
    return flat ? py_tensor_tolist(flat, unused) : NULL;
}

static PyObject *storage_iter(PyObject *self) {
    PY_AUTO PyObject *list = storage_tolist(self, NULL);
    return list ? PyObject_GetIter(list) : NULL;
}

static PyObject *storage_subscript(PyObject *self, PyObject *index) {
    PY_AUTO PyObject *flat = flat_tensor(self);
    PY_AUTO PyObject *part = flat ? PyObject_GetItem(flat, index) : NULL;
    return part ? py_tensor_tolist(part, NULL) : NULL;
}

static int storage_assign(PyObject *self, PyObject *index, PyObject *value) {
    PY_AUTO PyObject *flat = flat_tensor(self);
    return !flat   ? -1
           : value ? PyObject_SetItem(flat, index, value)
                   : PyObject_DelItem(flat, index);
}

static PyObject *storage_fill(PyObject *self, PyObject *value) {
    return storage_assign(self, Py_Ellipsis, value) == 0 ? Py_NewRef(self) : NULL;
}

/* A storage cannot shrink, since a view would then reach past its end. */
static PyObject *storage_resize(PyObject *self, PyObject *size) {
    Py_ssize_t length = PyNumber_AsSsize_t(size, PyExc_ValueError);
    PY_AUTO PyObject *flat = PyErr_Occurred() ? NULL : flat_tensor(self);
    if (flat && length < storage_length(self))
        return py_fail(SW_RUNTIME_ERROR, "resize_",
                       "cannot shrink a storage from %zd to %zd, since its views may reach that "
                       "far: clone() the part to keep, or empty the tensor with set_()",
                       storage_length(self), length);
    PY_AUTO PyObject *grown = flat ? PyObject_CallMethod(flat, "resize_", "n", length) : NULL;
    return grown ? Py_NewRef(self) : NULL;
}

static PyObject *storage_clone(PyObject *self, PyObject *unused) {
    PY_AUTO PyObject *flat = flat_tensor(self);
    PY_AUTO PyObject *copy = flat ? PyObject_CallMethod(flat, "clone", NULL) : NULL;
    if (!copy)
        return NULL;
    return Py_TYPE(self) == py_typed_storage_type ? py_tensor_storage(copy, unused)
                                                  : py_tensor_untyped_storage(copy, unused);
}

static PyObject *storage_copy(PyObject *self, PyObject *source) {
    if (Py_TYPE(source) != Py_TYPE(self) || as_storage(source)->dtype != as_storage(self)->dtype)
        return py_fail(SW_TYPE_ERROR, "copy_",
                       "copy_() takes a storage of the same type and dtype");
    if (storage_length(source) != storage_length(self))
        return py_fail(SW_RUNTIME_ERROR, "copy_",
                       "cannot copy a storage of size %zd into one of size %zd",
                       storage_length(source), storage_length(self));
    PY_AUTO PyObject *flat = flat_tensor(source);
    return flat ? storage_fill(self, flat) : NULL;
}

static PyObject *element_lines(PyObject *self) {
    if (sw_storage_device(as_storage(self)->handle) == SW_META)
        return PyUnicode_FromString("...");
    PY_AUTO PyObject *list = storage_tolist(self, NULL);
    PY_AUTO PyObject *text = list ? PyObject_Repr(list) : NULL;
    PY_AUTO PyObject *items = text ? PyObject_CallMethod(text, "strip", "s", "[]") : NULL;
    PY_AUTO PyObject *lines = items ? PyObject_CallMethod(items, "replace", "ss", ",", "\n") : NULL;
    return lines ? PyUnicode_FromFormat(" %U", lines) : NULL;
}

static PyObject *storage_repr(PyObject *self) {
    PY_AUTO PyObject *lines = element_lines(self);
    if (!lines)
        return NULL;
    const char *device = sw_storage_device(as_storage(self)->handle) == SW_META ? "meta" : "cpu";
    if (Py_TYPE(self) == py_untyped_storage_type)
        return PyUnicode_FromFormat("%U\n[torch.storage.UntypedStorage(device=%s) of size %zd]",
                                    lines, device, storage_length(self));
    return PyUnicode_FromFormat(
        "%U\n[torch.storage.TypedStorage(dtype=torch.%s, device=%s) of size %zd]", lines,
        sw_dtype_name(as_storage(self)->dtype), device, storage_length(self));
}

static PyObject *storage_data_ptr(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromVoidPtr(sw_storage_data_ptr(as_storage(self)->handle));
}

static PyObject *storage_nbytes(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(sw_storage_nbytes(as_storage(self)->handle));
}

static PyObject *storage_size(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromSsize_t(storage_length(self));
}

static PyObject *storage_element_size(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(sw_dtype_size(as_storage(self)->dtype));
}

static PyObject *storage_resizable(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(sw_storage_is_resizable(as_storage(self)->handle));
}

static PyObject *storage_untyped(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return untyped_storage_of(as_storage(self)->handle);
}

static PyObject *storage_device(PyObject *self, void *Py_UNUSED(unused)) {
    return py_device(sw_storage_device(as_storage(self)->handle));
}

static PyObject *storage_dtype(PyObject *self, void *Py_UNUSED(unused)) {
    return py_dtype(as_storage(self)->dtype);
}

static PyMethodDef methods[] = {
    {"data_ptr", storage_data_ptr, METH_NOARGS, "The address of the first byte."},
    {"nbytes", storage_nbytes, METH_NOARGS, "The number of bytes."},
    {"size", storage_size, METH_NOARGS, "The number of elements."},
    {"element_size", storage_element_size, METH_NOARGS, "The bytes in one element."},
    {"resizable", storage_resizable, METH_NOARGS, "Whether the memory is the library's own."},
    {"tolist", storage_tolist, METH_NOARGS, "The elements as a list."},
    {"fill_", storage_fill, METH_O, "Sets every element."},
    {"resize_", storage_resize, METH_O, "Grows it to this many elements. All its views follow."},
    {"clone", storage_clone, METH_NOARGS, "A copy in new memory."},
    {"copy_", storage_copy, METH_O, "Takes the elements of another storage of the same size."},
    {"untyped", storage_untyped, METH_NOARGS, "The same storage as bytes."},
    {NULL}};

static PyGetSetDef properties[] = {{"device", storage_device, NULL, "cpu or meta."},
                                   {"dtype", storage_dtype, NULL, "The type of the elements."},
                                   {NULL}};

static PyTypeObject *add_storage_type(PyObject *module, const char *name, const char *doc) {
    PyType_Slot slots[] = {{Py_tp_doc, (void *)doc},
                           {Py_tp_dealloc, storage_dealloc},
                           {Py_tp_repr, storage_repr},
                           {Py_tp_iter, storage_iter},
                           {Py_tp_methods, methods},
                           {Py_tp_getset, properties},
                           {Py_mp_length, storage_length},
                           {Py_mp_subscript, storage_subscript},
                           {Py_mp_ass_subscript, storage_assign},
                           {0}};
    return py_add_type(module, name, sizeof(py_storage), Py_TPFLAGS_DISALLOW_INSTANTIATION, slots);
}

bool py_init_storage(PyObject *module) {
    return (untyped_by_address = PyDict_New()) &&
           (py_untyped_storage_type = add_storage_type(module, "stridewise.UntypedStorage",
                                                       "The bytes that tensors are views of.")) &&
           (py_typed_storage_type = add_storage_type(module, "stridewise.TypedStorage",
                                                     "A storage, read as elements of a dtype."));
}
