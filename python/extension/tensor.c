/* The Tensor type. Most of its methods come from the catalog. */
#include "binding.h"

#include <stddef.h>
#include <string.h>
#include <structmember.h>

PyTypeObject *py_tensor_type;

static PyObject *raise_failure(sw_tensor *failed) {
    sw_error *error = sw_error_retain(sw_tensor_error(failed));
    sw_release(failed);
    return py_raise(error);
}

/* Dead plain tensors are kept for reuse, because views come and go by the million. */
static py_tensor *spares[16];
static size_t spare_count;

/* A plain tensor has no attributes, so the collector need not track it. */
static inline PyObject *wrap(sw_tensor *handle) {
    if (sw_failed(handle))
        return raise_failure(handle);
    py_tensor *self =
        spare_count ? (py_tensor *)PyObject_Init(&spares[--spare_count]->ob_base, py_tensor_type)
                    : PyObject_GC_New(py_tensor, py_tensor_type);
    if (!self) {
        sw_release(handle);
        return NULL;
    }
    self->handle = handle;
    self->base = self->weak_references = NULL;
    self->is_tracked = false;
    return &self->ob_base;
}

PyObject *py_wrap(sw_tensor *handle) {
    return wrap(handle);
}

/* The library says whether a result is a view. Its Python object holds the base's, so that `_base`
 * keeps its identity, class and attributes. A tensor that Python got whole, as from a pickle, is
 * the base of its views even if the library made it as a view of a temporary. */
PyObject *py_wrap_view(sw_tensor *handle, PyObject *source) {
    const py_tensor *parent = source && py_is_tensor(source) ? (py_tensor *)source : NULL;
    if (parent && parent->handle == handle) {
        sw_release(handle);
        return Py_NewRef(source);
    }
    py_tensor *self = (py_tensor *)wrap(handle);
    const sw_tensor *base = self && parent ? sw_base(handle) : NULL;
    if (!base || (base != parent->handle && base != sw_base(parent->handle)))
        return (PyObject *)self;
    self->base = Py_NewRef(parent->base ? parent->base : source);
    if ((self->is_tracked = Py_TYPE(self->base) != py_tensor_type))
        PyObject_GC_Track(self);
    return (PyObject *)self;
}

static void tensor_dealloc(PyObject *object) {
    py_tensor *self = (py_tensor *)object;
    PyTypeObject *type = Py_TYPE(object);
    if (self->is_tracked || type != py_tensor_type)
        PyObject_GC_UnTrack(self);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    sw_release(self->handle);
    Py_XDECREF(self->base);
    if (type != py_tensor_type || spare_count == SWI_COUNT(spares)) {
        py_free_instance(object);
        return;
    }
    spares[spare_count++] = self;
    Py_DECREF(type);
}

static int tensor_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((py_tensor *)self)->base);
    return 0;
}

/* Takes over `handle`. No __new__ or __init__ of a subclass runs. */
static PyObject *wrap_as(PyTypeObject *type, sw_tensor *handle) {
    if (sw_failed(handle))
        return raise_failure(handle);
    py_tensor *self = (py_tensor *)PyType_GenericAlloc(type, 0);
    if (!self) {
        sw_release(handle);
        return NULL;
    }
    self->handle = handle;
    self->is_tracked = true;
    return (PyObject *)self;
}

static PyObject *tensor_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    if (type == py_tensor_type && keywords && PyDict_Size(keywords))
        return py_fail(SW_TYPE_ERROR, "Tensor", "Tensor() takes no keywords: use tensor()");
    sw_tensor *handle = py_construct(args, NULL);
    return handle ? wrap_as(type, handle) : NULL;
}

static PyObject *tensor_new_like(PyObject *self, PyObject *args) {
    sw_tensor *handle = py_construct(args, py_handle(self));
    return handle ? wrap(handle) : NULL;
}

static PyObject *tensor_as_subclass(PyObject *self, PyObject *type) {
    if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, py_tensor_type))
        return py_fail(SW_TYPE_ERROR, "as_subclass",
                       "as_subclass() takes a subclass of Tensor, not %R", type);
    sw_site site = py_site("as_subclass(...)");
    return wrap_as((PyTypeObject *)type, sw_detach_at(&site, py_handle(self)));
}

static PyObject *tensor_is_view(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(((py_tensor *)self)->base != NULL);
}

static PyObject *tensor_repr(PyObject *self) {
    return py_text(sw_repr(py_handle(self), &py_print_options));
}

static Py_ssize_t tensor_length(PyObject *self) {
    sw_dims shape = sw_shape(py_handle(self));
    if (shape.count)
        return shape.values[0];
    py_fail(SW_TYPE_ERROR, "len", "a tensor with no dims has no len(): use item() for its number");
    return -1;
}

static PyObject *tensor_iter(PyObject *self) {
    if (sw_dim(py_handle(self)) == 0)
        return py_fail(SW_TYPE_ERROR, "iter",
                       "cannot iterate over a tensor with no dims: use item() for its number");
    return PySeqIter_New(self);
}

/* Iteration calls this, and ends at an IndexError that nobody reads. */
static PyObject *tensor_item(PyObject *self, Py_ssize_t index) {
    sw_dims shape = sw_shape(py_handle(self));
    if (shape.count && (index < 0 || index >= shape.values[0]))
        return PyErr_Format(PyExc_IndexError, "tensor index out of range");
    sw_site site = py_site(NULL);
    return py_wrap_view(sw_index_at(&site, py_handle(self), SW_SUBSCRIPTS(SW_AT(index))), self);
}

static PyObject *tensor_subscript(PyObject *self, PyObject *object) {
    PY_CALL(call);
    swi_value index;
    if (!py_to_value(&call, object, &index))
        return NULL;
    PyObject *part = py_wrap_view(swi_get_item(&call.context, py_handle(self), &index), self);
    return part ? part
                : py_recover(&(py_failed_call){
                      .name = "__getitem__", .self = self, .args = &object, .count = 1});
}

static int tensor_assign(PyObject *self, PyObject *object, PyObject *assigned) {
    if (!assigned) {
        py_fail(SW_TYPE_ERROR, "delitem", "a tensor's elements cannot be deleted");
        return -1;
    }
    PY_CALL(call);
    swi_value index, value;
    bool done = py_to_value(&call, object, &index) && py_to_value(&call, assigned, &value);
    sw_error *error = done ? swi_set_item(&call.context, py_handle(self), &index, &value) : NULL;
    if (!error)
        return done ? 0 : -1;
    py_raise(error);
    PY_AUTO PyObject *outcome = py_recover(&(py_failed_call){
        .name = "__setitem__", .self = self, .args = (PyObject *[]){object, assigned}, .count = 2});
    return outcome ? 0 : -1;
}

static Py_hash_t tensor_hash(PyObject *self) {
    return (Py_hash_t)((uintptr_t)self >> 4);
}

static PyObject *get_base(PyObject *self, void *Py_UNUSED(unused)) {
    PyObject *base = ((py_tensor *)self)->base;
    return Py_NewRef(base ? base : Py_None);
}

static PyObject *get_layout(PyObject *Py_UNUSED(self), void *Py_UNUSED(unused)) {
    return Py_NewRef(py_strided);
}

static PyObject *get_none(PyObject *Py_UNUSED(self), void *Py_UNUSED(unused)) {
    Py_RETURN_NONE;
}

static PyObject *get_version(PyObject *self, void *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(sw_storage_writes(sw_tensor_storage(py_handle(self))));
}

/* An assignment to `data` calls set_(), and one to `requires_grad` calls requires_grad_(). */
static int set_property(PyObject *self, PyObject *value, void *property) {
    bool is_data = strcmp(((const swi_operation *)property)->name, "data") == 0;
    PY_AUTO PyObject *result =
        value ? PyObject_CallMethod(self, is_data ? "set_" : "requires_grad_", "(O)", value)
              : PyErr_Format(PyExc_AttributeError, "it cannot be deleted");
    return result ? 0 : -1;
}

/* Clearing a gradient is harmless. */
static int set_grad(PyObject *Py_UNUSED(self), PyObject *value, void *Py_UNUSED(unused)) {
    if (!value || value == Py_None)
        return 0;
    py_fail(SW_RUNTIME_ERROR, "grad", "grad can only be None: Stridewise has no autograd");
    return -1;
}

static PyGetSetDef *list_properties(void) {
    static const PyGetSetDef own[] = {
        {"_base", get_base, NULL, "The tensor that this is a view of, or None."},
        {"_version", get_version, NULL, "How many operations have written to the storage."},
        {"layout", get_layout, NULL, "torch.strided."},
        {"grad", get_none, set_grad, "None: there is no autograd."},
        {"grad_fn", get_none, NULL, "None: there is no autograd."},
        {"__array_interface__", py_tensor_array_interface},
        {NULL}};
    PyGetSetDef *properties = py_catalog_properties(own);
    for (PyGetSetDef *next = properties; next && next->name; next++)
        if (strcmp(next->name, "data") == 0 || strcmp(next->name, "requires_grad") == 0)
            next->set = set_property;
    return properties;
}

static const PyMethodDef own_methods[] = {
    {"tolist", py_tensor_tolist, METH_NOARGS, "tolist()\n    The values as nested lists."},
    {"tobytes", py_tensor_tobytes, METH_NOARGS,
     "tobytes()\n    The elements in row-major order, as bytes."},
    {"numpy", PY_FUNCTION(py_tensor_numpy), METH_VARARGS | METH_KEYWORDS,
     "numpy(*, force=False)\n    A NumPy array over the same memory."},
    {"storage", py_tensor_storage, METH_NOARGS,
     "storage()\n    The whole storage, as elements of the tensor's dtype."},
    {"untyped_storage", py_tensor_untyped_storage, METH_NOARGS,
     "untyped_storage()\n    The whole storage, as bytes."},
    {"as_subclass", tensor_as_subclass, METH_O,
     "as_subclass(cls)\n    The same storage and layout, as an instance of a subclass."},
    {"new", tensor_new_like, METH_VARARGS,
     "new(*sizes_or_data)\n    As Tensor(), with this tensor's dtype and device."},
    {"_is_view", tensor_is_view, METH_NOARGS, "_is_view()\n    Whether it has a _base."},
    {"__array__", PY_FUNCTION(py_tensor_array), METH_VARARGS | METH_KEYWORDS},
    {"__dlpack__", PY_FUNCTION(py_tensor_dlpack), METH_VARARGS | METH_KEYWORDS},
    {"__dlpack_device__", py_tensor_dlpack_device, METH_NOARGS},
    {"__reduce_ex__", py_tensor_reduce, METH_O},
    {"__copy__", py_tensor_copy, METH_NOARGS},
    {"__deepcopy__", py_tensor_deepcopy, METH_O},
    {"__format__", py_tensor_format, METH_O},
    {"__complex__", py_tensor_complex, METH_NOARGS},
    {NULL}};

bool py_init_tensor(PyObject *module) {
    static PyMemberDef members[] = {
        {"__weaklistoffset__", T_PYSSIZET, offsetof(py_tensor, weak_references), READONLY}, {NULL}};
    PyMethodDef *methods = py_catalog_methods(SWI_METHOD, own_methods);
    PyGetSetDef *properties = methods ? list_properties() : NULL;
    PyType_Slot slots[PY_MOST_SLOTS] = {
        {Py_tp_doc, "A dtype, a shape, strides and an offset over a storage, as in PyTorch."},
        {Py_tp_new, tensor_new},
        {Py_tp_dealloc, tensor_dealloc},
        {Py_tp_traverse, tensor_traverse},
        {Py_tp_repr, tensor_repr},
        {Py_tp_hash, tensor_hash},
        {Py_tp_iter, tensor_iter},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {Py_tp_members, members},
        {Py_sq_length, tensor_length},
        {Py_sq_item, tensor_item},
        {Py_mp_length, tensor_length},
        {Py_mp_subscript, tensor_subscript},
        {Py_mp_ass_subscript, tensor_assign},
        {Py_nb_bool, py_tensor_bool},
        {Py_nb_int, py_tensor_int},
        {Py_nb_float, py_tensor_float},
        {Py_nb_index, py_tensor_index},
        {Py_bf_getbuffer, py_tensor_get_buffer},
        {Py_bf_releasebuffer, py_tensor_release_buffer},
        {0}};
    py_add_operator_slots(slots);
    py_tensor_type = properties ? py_add_type(module, "stridewise.Tensor", sizeof(py_tensor),
                                              Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots)
                                : NULL;
    return py_tensor_type && py_init_operators();
}
