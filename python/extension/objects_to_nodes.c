/* Python's objects as contents to save. The library remembers its own failures until the save,
 * so a function here that returns false without an exception has met one of those. */
#include "binding.h"

#include <string.h>

enum {
    MOST_NESTING = 200
};

typedef struct builder {
    sw_file *file;
    PyObject *ordered_dict, *counter, *mapping;
    PyObject *key;   /* the innermost one that leads to the value being added, or NULL */
    PyObject *nodes; /* by their objects' addresses, so that sharing and cycles survive */
    PyObject *held;  /* a list of those objects, so that no other comes to one of the addresses */
    int depth;
} builder;

static bool add(builder *b, sw_node *parent, PyObject *object);
static bool add_new(builder *b, sw_node *parent, PyObject *object);

/* Notes that the node which was last added to `parent` stands for `object`. */
static bool remember(builder *b, const sw_node *parent, PyObject *object) {
    const sw_node *node =
        parent ? sw_node_item(parent, sw_node_count(parent) - 1) : sw_file_root(b->file);
    PY_AUTO PyObject *address = PyLong_FromVoidPtr(object);
    PY_AUTO PyObject *value = address ? PyLong_FromVoidPtr((void *)node) : NULL;
    return value && PyDict_SetItem(b->nodes, address, value) == 0 &&
           PyList_Append(b->held, object) == 0;
}

/* Takes over `bytes`. */
static bool add_bytes(builder *b, sw_node *parent, sw_node_kind kind, PyObject *bytes) {
    if (bytes)
        sw_file_add_text(b->file, parent, kind, PyBytes_AsString(bytes),
                         (size_t)PyBytes_Size(bytes));
    Py_XDECREF(bytes);
    return bytes != NULL;
}

static PyObject *twos_complement(PyObject *integer) {
    PY_AUTO PyObject *bits = PyObject_CallMethod(integer, "bit_length", NULL);
    PY_AUTO PyObject *method = bits ? PyObject_GetAttrString(integer, "to_bytes") : NULL;
    PY_AUTO PyObject *arguments =
        method ? Py_BuildValue("ns", PyLong_AsSsize_t(bits) / 8 + 1, "little") : NULL;
    PY_AUTO PyObject *keywords = arguments ? Py_BuildValue("{sO}", "signed", Py_True) : NULL;
    return keywords ? PyObject_Call(method, arguments, keywords) : NULL;
}

static bool is_number(PyObject *object) {
    return PyLong_Check(object) || PyFloat_Check(object) || PyComplex_Check(object);
}

static bool add_number(builder *b, sw_node *parent, PyObject *object) {
    int overflow = 0;
    sw_scalar number =
        PyBool_Check(object)   ? sw_scalar_bool(object == Py_True)
        : PyLong_Check(object) ? sw_scalar_int(PyLong_AsLongLongAndOverflow(object, &overflow))
        : PyFloat_Check(object)
            ? sw_scalar_float(PyFloat_AsDouble(object))
            : sw_scalar_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    if (overflow)
        return add_bytes(b, parent, SW_NODE_BIG_INTEGER, twos_complement(object));
    sw_file_add_number(b->file, parent, number);
    return true;
}

static bool add_name(builder *b, sw_node *parent, sw_node_kind kind, const char *name) {
    sw_file_add_text(b->file, parent, kind, name, strlen(name));
    return true;
}

static bool add_value(builder *b, sw_node *dict, PyObject *key, PyObject *value) {
    PyObject *outer = b->key;
    b->key = key;
    bool succeeded = add(b, dict, value);
    b->key = outer;
    return succeeded;
}

/* load_state_dict() reads each module's version from a state dict's _metadata. */
static bool add_metadata(builder *b, sw_node *node, PyObject *state_dict) {
    if (!PyObject_HasAttrString(state_dict, "_metadata"))
        return true;
    PY_AUTO PyObject *metadata = PyObject_GetAttrString(state_dict, "_metadata");
    sw_node *attributes = sw_file_add_attributes(b->file, node);
    return metadata && attributes && add_name(b, attributes, SW_NODE_STRING, "_metadata") &&
           add(b, attributes, metadata);
}

static bool add_items(builder *b, sw_node *parent, sw_node_kind kind, PyObject *container) {
    if (b->depth == MOST_NESTING)
        return py_fail(SW_VALUE_ERROR, "save",
                       "a container is nested deeper than the limit of %d levels", MOST_NESTING);
    sw_node *node = sw_file_add(b->file, parent, kind);
    if (!node || !remember(b, parent, container))
        return false;
    PY_AUTO PyObject *items = PySequence_List(container);
    bool succeeded = items != NULL;
    b->depth++;
    for (Py_ssize_t i = 0; succeeded && i < PyList_Size(items); i++) {
        PyObject *item = PyList_GetItem(items, i);
        succeeded = PyErr_CheckSignals() == 0 && add(b, node, item);
        if (succeeded && kind >= SW_NODE_DICT) {
            PY_AUTO PyObject *value = PyObject_GetItem(container, item);
            succeeded = value && add_value(b, node, item, value);
        }
    }
    succeeded = succeeded && (kind != SW_NODE_ORDERED_DICT || add_metadata(b, node, container));
    b->depth--;
    return succeeded;
}

static bool is_a(PyObject *object, PyObject *type) {
    return PyObject_TypeCheck(object, (PyTypeObject *)type);
}

/* Returns SW_NODE_NONE for an object that is no container. */
static sw_node_kind container_kind(const builder *b, PyObject *object) {
    if (PyList_Check(object))
        return SW_NODE_LIST;
    if (PyTuple_Check(object))
        return PyObject_TypeCheck(object, py_size_type) ? SW_NODE_SIZE : SW_NODE_TUPLE;
    if (PyAnySet_Check(object))
        return SW_NODE_SET;
    if (is_a(object, b->ordered_dict))
        return SW_NODE_ORDERED_DICT;
    if (is_a(object, b->counter))
        return SW_NODE_COUNTER;
    bool is_dict = PyDict_Check(object) || PyObject_IsInstance(object, b->mapping) == 1;
    return is_dict ? SW_NODE_DICT : SW_NODE_NONE;
}

/* PyTorch exports neither a parameter nor a lazy conjugate. */
static PyObject *import_array(PyObject *array) {
    if (!PyObject_HasAttrString(array, "resolve_conj") || !PyObject_HasAttrString(array, "detach"))
        return py_import_array(array, "save");
    PY_AUTO PyObject *detached = PyObject_CallMethod(array, "detach", NULL);
    PY_AUTO PyObject *plain = detached ? PyObject_CallMethod(detached, "resolve_conj", NULL) : NULL;
    return plain ? py_import_array(plain, "save") : NULL;
}

static PyObject *place_of_value(const builder *b) {
    return b->key ? PyUnicode_FromFormat(" under the key %R", b->key) : PyUnicode_FromString("");
}

/* A masked array exports its data alone, in which the masked elements look valid. */
static bool check_unmasked(const builder *b, PyObject *array) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
    if (!module || module == Py_None)
        return true;
    PY_AUTO PyObject *is_masked = PyObject_CallMethod(module, "is_masked", "(O)", array);
    /* That fails for an array of records, which is refused for its dtype. */
    if (!is_masked && PyErr_ExceptionMatches(PyExc_TypeError))
        PyErr_Clear();
    if (is_masked != Py_True)
        return !PyErr_Occurred();
    PY_AUTO PyObject *place = place_of_value(b);
    return place && py_fail(SW_TYPE_ERROR, "save",
                            "save() would lose the mask of the masked array%U: give its filled(), "
                            "or its data and its mask as two arrays",
                            place);
}

static bool refuse_object(const builder *b, PyObject *object) {
    PY_AUTO PyObject *place = place_of_value(b);
    return place && py_fail(SW_TYPE_ERROR, "save",
                            "save() cannot write the %R%U, as loading that would run code: give "
                            "tensors, numbers, strings, and lists, tuples or dicts of those, such "
                            "as the object's vars() or str()",
                            (PyObject *)Py_TYPE(object), place);
}

/* Another library's array is a tensor, and one of NumPy's scalars is a number. */
static bool add_foreign(builder *b, sw_node *parent, PyObject *object) {
    bool is_array = PyObject_HasAttrString(object, "__dlpack__");
    if (is_array && !check_unmasked(b, object))
        return false;
    bool is_scalar = !is_array && PyNumber_Check(object) && PyObject_HasAttrString(object, "item");
    PY_AUTO PyObject *own = is_array    ? import_array(object)
                            : is_scalar ? PyObject_CallMethod(object, "item", NULL)
                                        : NULL;
    if (own && (is_array || is_number(own)))
        return is_array ? add_new(b, parent, own) : add_number(b, parent, own);
    return !PyErr_Occurred() && refuse_object(b, object);
}

static bool add_new(builder *b, sw_node *parent, PyObject *object) {
    if (py_is_tensor(object)) {
        sw_file_add_tensor(b->file, parent, py_handle(object));
        return true;
    }
    if (PyUnicode_Check(object))
        return add_bytes(b, parent, SW_NODE_STRING,
                         PyUnicode_AsEncodedString(object, "utf-8", "surrogatepass"));
    if (PyBytes_Check(object) || PyByteArray_Check(object))
        return add_bytes(b, parent, PyBytes_Check(object) ? SW_NODE_BYTES : SW_NODE_BYTEARRAY,
                         PyBytes_FromObject(object));
    if (Py_TYPE(object) == py_dtype_type)
        return add_name(b, parent, SW_NODE_DTYPE,
                        sw_dtype_name((sw_dtype)((py_constant *)object)->code));
    if (Py_TYPE(object) == py_device_type)
        return add_name(b, parent, SW_NODE_DEVICE, py_device_name(object));
    sw_node_kind kind = container_kind(b, object);
    if (PyErr_Occurred())
        return false;
    return kind == SW_NODE_NONE ? add_foreign(b, parent, object)
                                : add_items(b, parent, kind, object);
}

/* As in a pickle, None and numbers have no identity. */
static bool add(builder *b, sw_node *parent, PyObject *object) {
    if (object == Py_None)
        return sw_file_add(b->file, parent, SW_NODE_NONE) != NULL;
    if (is_number(object))
        return add_number(b, parent, object);
    PY_AUTO PyObject *address = PyLong_FromVoidPtr(object);
    PyObject *known = address ? PyDict_GetItem(b->nodes, address) : NULL;
    if (known)
        sw_file_add_again(b->file, parent, PyLong_AsVoidPtr(known));
    return known || (address && add_new(b, parent, object) && remember(b, parent, object));
}

bool py_add_root(sw_file *file, PyObject *object) {
    PY_AUTO PyObject *ordered_dict = py_imported("collections", "OrderedDict");
    PY_AUTO PyObject *counter = ordered_dict ? py_imported("collections", "Counter") : NULL;
    PY_AUTO PyObject *mapping = counter ? py_imported("collections.abc", "Mapping") : NULL;
    PY_AUTO PyObject *nodes = mapping ? PyDict_New() : NULL;
    PY_AUTO PyObject *held = nodes ? PyList_New(0) : NULL;
    builder b = {.file = file,
                 .ordered_dict = ordered_dict,
                 .counter = counter,
                 .mapping = mapping,
                 .nodes = nodes,
                 .held = held};
    return held && (add(&b, NULL, object) || !PyErr_Occurred());
}
