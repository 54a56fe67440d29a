/* DLPack's capsules. A consumer renames a capsule when it takes over the struct inside. */
#include "binding.h"

#include <stddef.h>
#include <string.h>

#include <stridewise/dlpack_abi.h>

static const char versioned_name[] = "dltensor_versioned", legacy_name[] = "dltensor";

/* The struct in a capsule of that name, or NULL for any other object. */
static void *struct_in(PyObject *capsule, const char *name) {
    return PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
}

static void delete_versioned(void *pointer) {
    DLManagedTensorVersioned *managed = pointer;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

static void delete_legacy(void *pointer) {
    DLManagedTensor *managed = pointer;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

static void delete_unconsumed(void *capsule) {
    delete_versioned(struct_in(capsule, versioned_name));
    delete_legacy(struct_in(capsule, legacy_name));
}

static void destroy_capsule(PyObject *capsule) {
    py_with_gil(delete_unconsumed, capsule);
}

/* The protocol asks for a BufferError when a tensor cannot be exported. */
static PyObject *refuse_export(sw_error *error) {
    if (sw_error_category(error) == SW_MEMORY_ERROR)
        return py_raise(error);
    PyErr_Format(PyExc_BufferError, "%s: %s", sw_finding_message(sw_error_finding(error)),
                 sw_finding_because(sw_error_finding(error)));
    sw_error_release(error);
    return NULL;
}

static PyObject *make_capsule(const sw_tensor *tensor, bool versioned, bool is_copy) {
    DLManagedTensorVersioned *managed = NULL;
    DLManagedTensor *legacy = NULL;
    sw_error *error = versioned ? sw_to_dlpack_at(NULL, tensor, &managed)
                                : sw_to_dlpack_legacy_at(NULL, tensor, &legacy);
    if (error)
        return refuse_export(error);
    if (versioned && is_copy)
        managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
    PyObject *capsule = versioned ? PyCapsule_New(managed, versioned_name, destroy_capsule)
                                  : PyCapsule_New(legacy, legacy_name, destroy_capsule);
    if (!capsule) {
        delete_versioned(managed);
        delete_legacy(legacy);
    }
    return capsule;
}

static bool read_pair(PyObject *pair, const char *name, int *first, int *second) {
    return pair == Py_None ||
           (PyTuple_Check(pair) && PyArg_ParseTuple(pair, "ii", first, second)) ||
           py_fail(SW_TYPE_ERROR, "__dlpack__", "%s must be a tuple of two integers", name);
}

PyObject *py_tensor_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None;
    py_copy_mode copy = PY_COPY_IF_NEEDED;
    int major = 0, minor = 0, device_type = kDLCPU, device_id = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOO&:__dlpack__", names, &stream, &version,
                                     &device, py_to_copy_mode, &copy) ||
        !read_pair(version, "max_version", &major, &minor) ||
        !read_pair(device, "dl_device", &device_type, &device_id))
        return NULL;
    if (device_type != kDLCPU || device_id != 0)
        return PyErr_Format(PyExc_BufferError,
                            "a tensor can be exported only to the CPU, (%d, 0), and not to %R",
                            kDLCPU, device);
    if (stream != Py_None)
        return py_fail(SW_VALUE_ERROR, "__dlpack__", "stream must be None on the CPU, not %R",
                       stream);
    bool versioned = major >= DLPACK_MAJOR_VERSION;
    if (copy != PY_COPY_ALWAYS)
        return make_capsule(py_handle(self), versioned, false);
    sw_site site = py_site("__dlpack__(copy=True)");
    PY_AUTO PyObject *clone = py_wrap(sw_clone_at(&site, py_handle(self), SW_PRESERVE_FORMAT));
    return clone ? make_capsule(py_handle(clone), versioned, true) : NULL;
}

PyObject *py_tensor_dlpack_device(PyObject *self, PyObject *Py_UNUSED(unused)) {
    if (sw_tensor_device(py_handle(self)) == SW_META)
        return py_fail(SW_VALUE_ERROR, "__dlpack_device__",
                       "a meta tensor has no values, and so is on none of DLPack's devices");
    return Py_BuildValue("ii", kDLCPU, 0);
}

typedef struct {
    py_copy_mode copy;
    bool to_cpu;
} request;

/* Gives the exception that py_fail has set the class `name` of errors.py, and returns NULL. */
static PyObject *recast(const char *name) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError) && !PyErr_ExceptionMatches(PyExc_ValueError))
        return NULL;
    PY_AUTO PyObject *type = NULL, *error = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PY_AUTO PyObject *kind = py_imported("stridewise.errors", name);
    PY_AUTO PyObject *wider = kind ? PyObject_CallMethod(kind, "_like", "(O)", error) : NULL;
    if (wider)
        PyErr_SetObject(kind, wider);
    return NULL;
}

static PyObject *refuse_copy(const char *reason) {
    py_fail(SW_VALUE_ERROR, "from_dlpack", "copy=False forbids the copy that is needed, since %s",
            reason);
    return recast("_CopyNeededError");
}

/* Describes the elements of `view` if nothing but their address keeps them from being imported. */
static bool is_unaligned(const DLTensor *view, sw_layout *layout, py_foreign_elements *elements) {
    uintptr_t excess = ((uintptr_t)view->data + view->byte_offset) % _Alignof(max_align_t);
    if (!view->data || !excess)
        return false;
    /* The same tensor a few bytes lower is never read. It gives the dtype and a checked layout. */
    DLManagedTensor lower = {.dl_tensor = *view};
    lower.dl_tensor.data = (char *)view->data - excess;
    SW_AUTO sw_tensor *model = sw_from_dlpack_legacy_at(NULL, &lower);
    if (sw_failed(model))
        return false;
    sw_tensor_layout(model, layout);
    *elements = (py_foreign_elements){.data = (char *)view->data + view->byte_offset,
                                      .dtype = sw_tensor_dtype(model),
                                      .shape = sw_dims_of(layout->shape, (size_t)layout->rank),
                                      .strides = sw_dims_of(layout->strides, (size_t)layout->rank),
                                      .stride_unit = sw_dtype_size(sw_tensor_dtype(model))};
    return true;
}

/* A capsule that is refused stays unused. `is_copy` is set if the result does not share the memory
 * of the producer's array. */
static PyObject *consume(PyObject *capsule, py_copy_mode copy, bool *is_copy) {
    DLManagedTensorVersioned *managed = struct_in(capsule, versioned_name);
    DLManagedTensor *legacy = struct_in(capsule, legacy_name);
    if (!managed && !legacy)
        return py_fail(SW_RUNTIME_ERROR, "from_dlpack",
                       "%R is not a DLPack capsule, or has been used already", capsule);
    bool is_known = legacy || managed->version.major == DLPACK_MAJOR_VERSION;
    *is_copy = managed && is_known && managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED;
    if (*is_copy && copy == PY_COPY_NEVER)
        return refuse_copy("the producer exports only a copy");
    const char *used_name = managed ? "used_dltensor_versioned" : "used_dltensor";
    sw_site site = py_site(NULL);
    sw_tensor *tensor =
        managed ? sw_from_dlpack_at(&site, managed) : sw_from_dlpack_legacy_at(&site, legacy);
    if (!sw_failed(tensor))
        PyCapsule_SetName(capsule, used_name);
    sw_layout layout;
    py_foreign_elements elements;
    if (!sw_failed(tensor) || !is_known ||
        !is_unaligned(managed ? &managed->dl_tensor : &legacy->dl_tensor, &layout, &elements))
        return py_wrap(tensor);
    sw_release(tensor);
    if (copy == PY_COPY_NEVER)
        return refuse_copy("the elements are not aligned");
    *is_copy = true;
    PyCapsule_SetName(capsule, used_name);
    PyObject *aligned = py_copy_elements(&elements);
    py_with_gil(managed ? delete_versioned : delete_legacy, managed ? (void *)managed : legacy);
    return aligned;
}

/* PyTorch would export a lazily negated tensor without its sign. */
static PyObject *resolve_sign(PyObject *object, py_copy_mode copy) {
    if (!PyObject_HasAttrString(object, "is_neg"))
        return Py_NewRef(object);
    PY_AUTO PyObject *is_negated = PyObject_CallMethod(object, "is_neg", NULL);
    if (is_negated != Py_True)
        return is_negated ? Py_NewRef(object) : NULL;
    return copy == PY_COPY_NEVER ? refuse_copy("the tensor is a negated view")
                                 : PyObject_CallMethod(object, "resolve_neg", NULL);
}

/* The keywords for __dlpack__. Those at their defaults are left out, as fewer producers know them.
 */
static PyObject *keywords_of(request wish) {
    PY_AUTO PyObject *keywords =
        Py_BuildValue("{s(ii)}", "max_version", DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
    PY_AUTO PyObject *cpu = keywords ? Py_BuildValue("ii", kDLCPU, 0) : NULL;
    PyObject *copy = wish.copy == PY_COPY_ALWAYS ? Py_True : Py_False;
    if (!cpu || (wish.to_cpu && PyDict_SetItemString(keywords, "dl_device", cpu) < 0) ||
        (wish.copy != PY_COPY_IF_NEEDED && PyDict_SetItemString(keywords, "copy", copy) < 0))
        return NULL;
    return Py_NewRef(keywords);
}

/* A producer raises TypeError for a keyword that it does not know, and is then asked with only
 * max_version, and at last with none. */
static PyObject *request_capsule(PyObject *method, request wish) {
    PY_AUTO PyObject *none = PyTuple_New(0);
    PY_AUTO PyObject *keywords = none ? keywords_of(wish) : NULL;
    PyObject *capsule = keywords ? PyObject_Call(method, none, keywords) : NULL;
    if (capsule || !PyErr_ExceptionMatches(PyExc_TypeError))
        return capsule;
    PyErr_Clear();
    return PyDict_Size(keywords) > 1 ? request_capsule(method, (request){.copy = PY_COPY_IF_NEEDED})
                                     : PyObject_CallNoArgs(method);
}

static PyObject *import(PyObject *object, request wish, bool *is_copy) {
    if (PyCapsule_CheckExact(object))
        return consume(object, wish.copy, is_copy);
    if (!PyObject_HasAttrString(object, "__dlpack__")) {
        py_fail(SW_TYPE_ERROR, "from_dlpack",
                "from_dlpack() takes a capsule or an object with __dlpack__, not %R",
                (PyObject *)Py_TYPE(object));
        return recast("_NoDLPackError");
    }
    PY_AUTO PyObject *resolved = resolve_sign(object, wish.copy);
    PY_AUTO PyObject *method = resolved ? PyObject_GetAttrString(resolved, "__dlpack__") : NULL;
    PY_AUTO PyObject *capsule = method ? request_capsule(method, wish) : NULL;
    return capsule ? consume(capsule, wish.copy, is_copy) : NULL;
}

PyObject *py_borrow_dlpack(PyObject *object, bool *is_copy) {
    return import(object, (request){.copy = PY_COPY_IF_NEEDED}, is_copy);
}

PyObject *py_import_dlpack(PyObject *object) {
    bool is_copy;
    return py_borrow_dlpack(object, &is_copy);
}

static bool is_cpu(PyObject *device) {
    const char *name = py_device_name(device);
    return strcmp(name, "cpu") == 0 || strncmp(name, "cpu:", strlen("cpu:")) == 0;
}

static PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {"ext_tensor", "device", "copy", NULL};
    PyObject *object, *place = Py_None;
    request wish = {.copy = PY_COPY_IF_NEEDED};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$OO&:from_dlpack", names, &object, &place,
                                     py_to_copy_mode, &wish.copy))
        return NULL;
    PY_AUTO PyObject *device =
        place == Py_None ? py_device(SW_CPU)
                         : PyObject_CallFunctionObjArgs((PyObject *)py_device_type, place, NULL);
    if (!device)
        return NULL;
    if (!is_cpu(device) && wish.copy == PY_COPY_NEVER)
        return refuse_copy("the device is not the CPU");
    wish.to_cpu = place != Py_None;
    bool is_copy = false;
    PY_AUTO PyObject *tensor = import(object, wish, &is_copy);
    if (!tensor)
        return NULL;
    /* A copy is the caller's own, and so must be writable. */
    bool copies = is_copy ? sw_storage_is_read_only(sw_tensor_storage(py_handle(tensor)))
                          : wish.copy == PY_COPY_ALWAYS;
    return PyObject_CallMethod(tensor, "to", "OOOO", device, Py_None, Py_False,
                               copies ? Py_True : Py_False);
}

static PyObject *to_dlpack(PyObject *Py_UNUSED(module), PyObject *tensor) {
    if (!py_is_tensor(tensor))
        return py_fail(SW_TYPE_ERROR, "to_dlpack", "to_dlpack() takes a tensor");
    return make_capsule(py_handle(tensor), false, false);
}

PyMethodDef py_dlpack_functions[] = {
    {"from_dlpack", PY_FUNCTION(from_dlpack), METH_VARARGS | METH_KEYWORDS,
     "from_dlpack(ext_tensor, *, device=None, copy=None)\n--\n\n"
     "A tensor over the memory of another library's tensor, or of a DLPack capsule."},
    {"to_dlpack", to_dlpack, METH_O,
     "to_dlpack(tensor, /)\n--\n\nA capsule of the older, unversioned kind."},
    {NULL}};
