/* A file's contents as Python's objects. The library has bounded their depth. Even so, recursion
 * would leave too little of a small stack for what a leaf may need, such as importing NumPy. */
#include "binding.h"

#include "base/memory.h"

enum {
    LONGEST_REPEATED = 64 /* A longer string is made once, however often the file refers to it. */
};

/* A container that is being filled. */
typedef struct level {
    const sw_node *node;
    PyObject *container; /* A tuple's items are gathered in a list. */
    PyObject *key;       /* A dict's key waits here for its value. */
    size_t filled;       /* So many items have been added. The attributes come after the last. */
} level;

typedef struct converter {
    sw_file *file;
    sw_site site;
    PyObject *made; /* by the address of their nodes, so that sharing and cycles survive */
    level *levels;  /* The innermost is the last. */
    size_t depth, capacity;
} converter;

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

static bool is_tuple(const sw_node *node) {
    return sw_node_kind_of(node) == SW_NODE_TUPLE || sw_node_kind_of(node) == SW_NODE_SIZE;
}

/* Notes that `object` stands for the node, unless another does already, and returns the one that
 * does. That happens to a tuple that holds itself, through a list. It takes over `object`. */
static PyObject *remember(converter *c, const sw_node *node, PyObject *object) {
    PY_AUTO PyObject *given = object;
    PY_AUTO PyObject *address = given ? PyLong_FromVoidPtr((void *)node) : NULL;
    PyObject *known = address ? PyDict_GetItem(c->made, address) : NULL;
    if (!address || known)
        return Py_XNewRef(known);
    return PyDict_SetItem(c->made, address, given) == 0 ? Py_NewRef(given) : NULL;
}

static void enter(converter *c, const sw_node *node) {
    level *levels = swi_grow(c->levels, &c->capacity, c->depth + 1, sizeof *levels);
    if (!levels) {
        PyErr_NoMemory();
        return;
    }
    c->levels = levels;
    PyObject *container = is_tuple(node) ? PyList_New(0) : remember(c, node, make_empty(node));
    if (container)
        levels[c->depth++] = (level){.node = node, .container = container};
}

/* Returns the node's object, or NULL with no exception if it has entered a container. */
static PyObject *begin(converter *c, const sw_node *node) {
    size_t length;
    sw_node_text(node, &length);
    sw_node_kind kind = sw_node_kind_of(node);
    if (kind < SW_NODE_TENSOR || (kind == SW_NODE_STRING && length <= LONGEST_REPEATED))
        return convert_leaf(c, node);
    PY_AUTO PyObject *address = PyLong_FromVoidPtr((void *)node);
    PyObject *known = address ? PyDict_GetItem(c->made, address) : NULL;
    if (!address || known)
        return Py_XNewRef(known);
    if (kind < SW_NODE_LIST)
        return remember(c, node, convert_leaf(c, node));
    enter(c, node);
    return NULL;
}

/* Leaves the innermost container, and returns its object. */
static PyObject *leave(converter *c) {
    const level *done = &c->levels[--c->depth];
    if (!is_tuple(done->node))
        return done->container;
    PY_AUTO PyObject *items = done->container;
    PyTypeObject *type = sw_node_kind_of(done->node) == SW_NODE_SIZE ? py_size_type : &PyTuple_Type;
    return remember(c, done->node, PyObject_CallFunctionObjArgs((PyObject *)type, items, NULL));
}

/* Only _metadata is set: one like __array_interface__ would let a file point at memory. */
static int set_metadata(PyObject *state_dict, PyObject *attributes) {
    PyObject *metadata = PyDict_GetItemString(attributes, "_metadata");
    return metadata ? PyObject_SetAttrString(state_dict, "_metadata", metadata) : 0;
}

static bool add_item(level *to, PyObject *item) {
    sw_node_kind kind = sw_node_kind_of(to->node);
    bool is_dict = kind >= SW_NODE_DICT && kind <= SW_NODE_COUNTER;
    size_t i = to->filled++;
    if (i == sw_node_count(to->node))
        return set_metadata(to->container, item) == 0;
    if (is_dict && i % 2 == 0) {
        to->key = Py_NewRef(item);
        return true;
    }
    int status =
        is_dict ? PyObject_SetItem(to->container, to->key, item)
        : kind == SW_NODE_LIST || is_tuple(to->node) ? PyList_Append(to->container, item)
        : kind == SW_NODE_SET
            ? PySet_Add(to->container, item)
            : PyObject_SetAttrString(to->container, i ? "pickled_state" : "pickled_args", item);
    Py_CLEAR(to->key);
    if (status < 0 && PyErr_ExceptionMatches(PyExc_TypeError))
        py_fail(SW_VALUE_ERROR, "load", "the file is damaged: a key cannot be hashed");
    return status == 0 && PyErr_CheckSignals() == 0;
}

static const sw_node *next_node(const level *of) {
    size_t count = sw_node_count(of->node);
    if (of->filled < count)
        return sw_node_item(of->node, of->filled);
    return of->filled == count && !is_tuple(of->node) ? sw_node_attributes(of->node) : NULL;
}

/* Returns NULL on failure, and may then leave levels behind. */
static PyObject *convert(converter *c, const sw_node *root) {
    PyObject *object = begin(c, root);
    while (c->depth > 0 && (object || !PyErr_Occurred())) {
        level *innermost = &c->levels[c->depth - 1];
        PY_AUTO PyObject *item = object;
        if (item && !add_item(innermost, item))
            return NULL;
        const sw_node *next = next_node(innermost);
        object = next ? begin(c, next) : leave(c);
    }
    return object;
}

PyObject *py_from_node(sw_file *file, const sw_node *node) {
    PY_AUTO PyObject *made = PyDict_New();
    converter c = {.file = file, .site = py_site(NULL), .made = made};
    PyObject *object = made ? convert(&c, node) : NULL;
    while (c.depth > 0) {
        const level *unfinished = &c.levels[--c.depth];
        Py_DECREF(unfinished->container);
        Py_XDECREF(unfinished->key);
    }
    swi_free(c.levels);
    return object;
}
