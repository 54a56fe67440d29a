/* A file's contents as Python's objects. The library has bounded their depth. */
#include "binding.h"

enum {
    LONGEST_REPEATED = 64 /* A longer string is made once, however often the file refers to it. */
};

typedef struct converter {
    sw_file *file;
    sw_site site;
    PyObject *made; /* by the address of their nodes, so that sharing and cycles survive */
} converter;

static PyObject *convert(converter *c, const sw_node *node);

static PyObject *call(const char *module, const char *name, PyObject *argument) {
    PY_AUTO PyObject *function = py_imported(module, name);
    return function ? PyObject_CallFunctionObjArgs(function, argument, NULL) : NULL;
}

/* A pickle may hold lone surrogates, and a zip archive names of any bytes. */
static PyObject *decode(const char *text, size_t length) {
    PyObject *string = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogatepass");
    if (string || !PyErr_ExceptionMatches(PyExc_UnicodeDecodeError))
        return string;
    PyErr_Clear();
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogateescape");
}

static PyObject *big_integer(const char *bytes, size_t length) {
    PY_AUTO PyObject *function = PyObject_GetAttrString((PyObject *)&PyLong_Type, "from_bytes");
    PY_AUTO PyObject *arguments = Py_BuildValue("y#s", bytes, (Py_ssize_t)length, "little");
    PY_AUTO PyObject *keywords = Py_BuildValue("{sO}", "signed", Py_True);
    return function && arguments && keywords ? PyObject_Call(function, arguments, keywords) : NULL;
}

/* A NumPy array stays a tensor if it has no values, or if NumPy is not installed. */
static PyObject *convert_tensor(converter *c, const sw_node *node) {
    PY_AUTO PyObject *tensor = py_wrap(sw_file_load_node_at(&c->site, c->file, node));
    if (!tensor || !sw_node_text(node, NULL) || sw_tensor_device(py_handle(tensor)) == SW_META)
        return Py_XNewRef(tensor);
    PY_AUTO PyObject *numpy = PyImport_ImportModule("numpy");
    if (numpy)
        return PyObject_CallMethod(tensor, "numpy", NULL);
    if (!PyErr_ExceptionMatches(PyExc_ImportError))
        return NULL;
    PyErr_Clear();
    return Py_NewRef(tensor);
}

static PyObject *convert_leaf(converter *c, const sw_node *node) {
    size_t length;
    const char *text = sw_node_text(node, &length);
    sw_dtype dtype = SW_BOOL;
    switch (sw_node_kind_of(node)) {
    case SW_NODE_NUMBER:
        return py_number(sw_node_number(node));
    case SW_NODE_TENSOR:
        return convert_tensor(c, node);
    case SW_NODE_STRING:
        return decode(text, length);
    case SW_NODE_BYTES:
        return PyBytes_FromStringAndSize(text, (Py_ssize_t)length);
    case SW_NODE_BYTEARRAY:
        return PyByteArray_FromStringAndSize(text, (Py_ssize_t)length);
    case SW_NODE_BIG_INTEGER:
        return big_integer(text, length);
    case SW_NODE_DTYPE:
        sw_dtype_from_name(text, &dtype);
        return py_dtype(dtype);
    case SW_NODE_DEVICE:
        return PyObject_CallFunction((PyObject *)py_device_type, "N", decode(text, length));
    default:
        return Py_NewRef(Py_None);
    }
}

/* These containers can be made before their items, and so can hold themselves. */
static PyObject *make_empty(const sw_node *node) {
    size_t length;
    const char *text = sw_node_text(node, &length);
    PY_AUTO PyObject *name = text ? decode(text, length) : NULL;
    switch (sw_node_kind_of(node)) {
    case SW_NODE_LIST:
        return PyList_New(0);
    case SW_NODE_SET:
        return PySet_New(NULL);
    case SW_NODE_DICT:
        return PyDict_New();
    case SW_NODE_ORDERED_DICT:
        return call("collections", "OrderedDict", NULL);
    case SW_NODE_COUNTER:
        return call("collections", "Counter", NULL);
    default:
        return name ? call("stridewise._placeholder", "Placeholder", name) : NULL;
    }
}

/* Only _metadata is set: one like __array_interface__ would let a file point at memory. */
static bool set_metadata(converter *c, const sw_node *attributes, PyObject *state_dict) {
    PY_AUTO PyObject *all = convert(c, attributes);
    PyObject *metadata = all ? PyDict_GetItemString(all, "_metadata") : NULL;
    return metadata ? PyObject_SetAttrString(state_dict, "_metadata", metadata) == 0 : all != NULL;
}

static bool fill(converter *c, const sw_node *node, PyObject *container) {
    sw_node_kind kind = sw_node_kind_of(node);
    bool is_dict = kind >= SW_NODE_DICT && kind <= SW_NODE_COUNTER;
    for (size_t i = 0; i < sw_node_count(node); i += is_dict ? 2 : 1) {
        PY_AUTO PyObject *item = convert(c, sw_node_item(node, i));
        PY_AUTO PyObject *value = item && is_dict ? convert(c, sw_node_item(node, i + 1)) : NULL;
        if (!item || (is_dict && !value) || PyErr_CheckSignals() < 0)
            return false;
        int status =
            is_dict                ? PyObject_SetItem(container, item, value)
            : kind == SW_NODE_LIST ? PyList_Append(container, item)
            : kind == SW_NODE_SET
                ? PySet_Add(container, item)
                : PyObject_SetAttrString(container, i ? "pickled_state" : "pickled_args", item);
        if (status < 0 && PyErr_ExceptionMatches(PyExc_TypeError))
            py_fail(SW_VALUE_ERROR, "load", "the file is damaged: a key cannot be hashed");
        if (status < 0)
            return false;
    }
    return !sw_node_attributes(node) || set_metadata(c, sw_node_attributes(node), container);
}

static PyObject *convert_tuple(converter *c, const sw_node *node) {
    PY_AUTO PyObject *items = PyList_New(0);
    for (size_t i = 0; items && i < sw_node_count(node); i++)
        py_append(&items, convert(c, sw_node_item(node, i)));
    PyTypeObject *type = sw_node_kind_of(node) == SW_NODE_SIZE ? py_size_type : &PyTuple_Type;
    return items ? PyObject_CallFunctionObjArgs((PyObject *)type, items, NULL) : NULL;
}

static PyObject *convert_once(converter *c, const sw_node *node) {
    PY_AUTO PyObject *address = PyLong_FromVoidPtr((void *)node);
    PyObject *known = address ? PyDict_GetItem(c->made, address) : NULL;
    if (!address || known)
        return Py_XNewRef(known);
    sw_node_kind kind = sw_node_kind_of(node);
    bool is_tuple = kind == SW_NODE_TUPLE || kind == SW_NODE_SIZE, is_leaf = kind < SW_NODE_LIST;
    PY_AUTO PyObject *object = is_leaf    ? convert_leaf(c, node)
                               : is_tuple ? convert_tuple(c, node)
                                          : make_empty(node);
    /* A tuple that holds itself, through a list, has been made meanwhile. */
    if (object && is_tuple && (known = PyDict_GetItem(c->made, address)))
        return Py_NewRef(known);
    bool succeeded = object && PyDict_SetItem(c->made, address, object) == 0 &&
                     (is_leaf || is_tuple || fill(c, node, object));
    return succeeded ? Py_NewRef(object) : NULL;
}

static PyObject *convert(converter *c, const sw_node *node) {
    size_t length;
    sw_node_text(node, &length);
    sw_node_kind kind = sw_node_kind_of(node);
    if (kind < SW_NODE_TENSOR || (kind == SW_NODE_STRING && length <= LONGEST_REPEATED))
        return convert_leaf(c, node);
    if (Py_EnterRecursiveCall(" while loading a file"))
        return NULL;
    PyObject *object = convert_once(c, node);
    Py_LeaveRecursiveCall();
    return object;
}

PyObject *py_from_node(sw_file *file, const sw_node *node) {
    PY_AUTO PyObject *made = PyDict_New();
    return made ? convert(&(converter){.file = file, .site = py_site(NULL), .made = made}, node)
                : NULL;
}
