/* DLPack's capsules. A consumer renames a capsule when it takes over the struct inside. */
#include "binding.h"

#include <stridewise/dlpack_abi.h>

static const char versioned_name[] = "dltensor_versioned", legacy_name[] = "dltensor";

static void delete_unconsumed(void *capsule) {
    if (PyCapsule_IsValid(capsule, versioned_name)) {
        DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, versioned_name);
        managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, legacy_name)) {
        DLManagedTensor *managed = PyCapsule_GetPointer(capsule, legacy_name);
        managed->deleter(managed);
    }
}

static void destroy_capsule(PyObject *capsule) {
    py_with_gil(delete_unconsumed, capsule);
}

/* The protocol asks for a BufferError when a tensor cannot be exported. */
static PyObject *refuse_export(sw_error *error) {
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
    if (!capsule && versioned)
        managed->deleter(managed);
    else if (!capsule)
        legacy->deleter(legacy);
    return capsule;
}

static bool read_pair(PyObject *pair, const char *name, int *first) {
    int second;
    return pair == Py_None ||
           (PyTuple_Check(pair) && PyArg_ParseTuple(pair, "ii", first, &second)) ||
           py_fail(SW_TYPE_ERROR, "__dlpack__", "%s must be a tuple of two integers", name);
}

PyObject *py_tensor_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
    int major = 0, device_type = kDLCPU;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOO:__dlpack__", names, &stream, &version,
                                     &device, &copy) ||
        !read_pair(version, "max_version", &major) || !read_pair(device, "dl_device", &device_type))
        return NULL;
    if (device_type != kDLCPU)
        return PyErr_Format(PyExc_BufferError, "a tensor can be exported only to the CPU");
    if (copy != Py_True)
        return make_capsule(py_handle(self), major >= 1, false);
    SW_AUTO sw_tensor *clone = sw_clone_at(NULL, py_handle(self), SW_PRESERVE_FORMAT);
    return make_capsule(clone, major >= 1, true);
}

PyObject *py_tensor_dlpack_device(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("ii", kDLCPU, 0);
}

static PyObject *consume(PyObject *capsule) {
    bool versioned = PyCapsule_IsValid(capsule, versioned_name);
    if (!versioned && !PyCapsule_IsValid(capsule, legacy_name))
        return py_fail(SW_RUNTIME_ERROR, "from_dlpack",
                       "%R is not a DLPack capsule, or has been used already", capsule);
    sw_site site = py_site(NULL);
    void *managed = PyCapsule_GetPointer(capsule, versioned ? versioned_name : legacy_name);
    sw_tensor *tensor =
        versioned ? sw_from_dlpack_at(&site, managed) : sw_from_dlpack_legacy_at(&site, managed);
    if (!sw_failed(tensor))
        PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
    return py_wrap(tensor);
}

static PyObject *request_capsule(PyObject *object) {
    /* PyTorch would export a lazily negated tensor without its sign. */
    PY_AUTO PyObject *resolved = PyObject_HasAttrString(object, "resolve_neg")
                                     ? PyObject_CallMethod(object, "resolve_neg", NULL)
                                     : Py_NewRef(object);
    PY_AUTO PyObject *method = resolved ? PyObject_GetAttrString(resolved, "__dlpack__") : NULL;
    PY_AUTO PyObject *none = method ? PyTuple_New(0) : NULL;
    PY_AUTO PyObject *keywords =
        none ? Py_BuildValue("{s(ii)}", "max_version", DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION)
             : NULL;
    PyObject *capsule = keywords ? PyObject_Call(method, none, keywords) : NULL;
    if (capsule || !keywords || !PyErr_ExceptionMatches(PyExc_TypeError))
        return capsule;
    PyErr_Clear();
    return PyObject_CallNoArgs(method);
}

PyObject *py_import_dlpack(PyObject *object) {
    if (PyCapsule_CheckExact(object))
        return consume(object);
    if (!PyObject_HasAttrString(object, "__dlpack__"))
        return py_fail(SW_TYPE_ERROR, "from_dlpack",
                       "from_dlpack() takes a capsule or an object with __dlpack__, not %R",
                       (PyObject *)Py_TYPE(object));
    PY_AUTO PyObject *capsule = request_capsule(object);
    return capsule ? consume(capsule) : NULL;
}

static PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {"ext_tensor", "device", "copy", NULL};
    PyObject *object, *device = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$OO:from_dlpack", names, &object, &device,
                                     &copy))
        return NULL;
    PY_AUTO PyObject *tensor = py_import_dlpack(object);
    return tensor ? PyObject_CallMethod(tensor, "to", "OOOO", device, Py_None, Py_False,
                                        copy == Py_True ? Py_True : Py_False)
                  : NULL;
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
