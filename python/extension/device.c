/* torch.device. Any device can be named, as in PyTorch; using one is what fails. */
#include "binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_KIND = 20,
    MOST_DIGITS = 6,
    LARGEST_INDEX = 999999
};

typedef struct {
    PyObject ob_base;
    char name[2 * LONGEST_KIND]; /* "cuda:1" */
    char kind[LONGEST_KIND + 1]; /* "cuda" */
    int index;                   /* or -1 */
} device_object;

PyTypeObject *py_device_type;

static PyObject *usable[2];

PyObject *py_device(sw_device device) {
    return Py_NewRef(usable[device]);
}

const char *py_device_name(PyObject *device) {
    return ((device_object *)device)->name;
}

static PyObject *make_device(const char *text, int index) {
    size_t letters = strspn(text, "abcdefghijklmnopqrstuvwxyz");
    size_t digits =
        text[letters] == ':' && index < 0 ? strspn(text + letters + 1, "0123456789") : 0;
    if (letters == 0 || letters > LONGEST_KIND || digits > MOST_DIGITS ||
        text[letters + (digits ? digits + 1 : 0)])
        return py_fail(SW_RUNTIME_ERROR, "device",
                       "\"%s\" is not a device: write \"cpu\" or \"meta\"", text);
    device_object *self = PyObject_New(device_object, py_device_type);
    if (!self)
        return NULL;
    self->index = digits ? (int)strtol(text + letters + 1, NULL, 10) : index;
    snprintf(self->kind, sizeof self->kind, "%.*s", (int)letters, text);
    snprintf(self->name, sizeof self->name, self->index < 0 ? "%.*s" : "%.*s:%d", (int)letters,
             text, self->index);
    return &self->ob_base;
}

static PyObject *device_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"type", "index", NULL};
    PyObject *kind, *index = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O:device", names, &kind, &index))
        return NULL;
    if (Py_TYPE(kind) == type && index == Py_None)
        return Py_NewRef(kind);
    const char *text = PyUnicode_Check(kind) ? PyUnicode_AsUTF8AndSize(kind, NULL) : NULL;
    long number = !text || index == Py_None ? -1 : PyLong_AsLong(index);
    if (!text || (index != Py_None && (number < 0 || number > LARGEST_INDEX)))
        return py_fail(SW_TYPE_ERROR, "device",
                       "a device is a string such as \"cpu\", with an index from 0 or None");
    return make_device(text, (int)number);
}

static PyObject *device_str(PyObject *self) {
    return PyUnicode_FromString(py_device_name(self));
}

static PyObject *device_repr(PyObject *self) {
    const device_object *device = (device_object *)self;
    return PyUnicode_FromFormat(device->index < 0 ? "device(type='%s')"
                                                  : "device(type='%s', index=%d)",
                                device->kind, device->index);
}

static PyObject *device_compare(PyObject *self, PyObject *other, int operation) {
    if (Py_TYPE(other) != py_device_type || (operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    bool equal = strcmp(py_device_name(self), py_device_name(other)) == 0;
    return PyBool_FromLong(equal == (operation == Py_EQ));
}

static Py_hash_t device_hash(PyObject *self) {
    PY_AUTO PyObject *name = device_str(self);
    return name ? PyObject_Hash(name) : -1;
}

static PyObject *device_kind(PyObject *self, void *Py_UNUSED(unused)) {
    return PyUnicode_FromString(((device_object *)self)->kind);
}

static PyObject *device_index(PyObject *self, void *Py_UNUSED(unused)) {
    int index = ((device_object *)self)->index;
    return index < 0 ? Py_NewRef(Py_None) : PyLong_FromLong(index);
}

static PyObject *device_reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("O(s)", py_device_type, py_device_name(self));
}

bool py_init_device(PyObject *module) {
    static PyMethodDef methods[] = {{"__reduce__", device_reduce, METH_NOARGS}, {NULL}};
    static PyGetSetDef properties[] = {{"type", device_kind, NULL, "Such as \"cpu\"."},
                                       {"index", device_index, NULL, "Its number, or None."},
                                       {NULL}};
    PyType_Slot slots[] = {
        {Py_tp_doc, "device(type, index=None)\n--\n\nWhere a tensor's values are: \"cpu\", or "
                    "\"meta\" for nowhere."},
        {Py_tp_new, device_new},
        {Py_tp_str, device_str},
        {Py_tp_repr, device_repr},
        {Py_tp_richcompare, device_compare},
        {Py_tp_hash, device_hash},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0}};
    py_device_type = py_add_type(module, "stridewise.device", sizeof(device_object), 0, slots);
    usable[SW_CPU] = py_device_type ? make_device("cpu", -1) : NULL;
    usable[SW_META] = usable[SW_CPU] ? make_device("meta", -1) : NULL;
    return usable[SW_META] != NULL;
}
