/* The table from living arrays to their shadows. An entry is the callback of its own weak
 * reference, and so leaves the table with its array. */
#include "taps.h"

static py_map table;
static PyTypeObject *entry_type;
bool py_has_unread_write;

static py_entry *entry_of(py_node *node) {
    return node ? (py_entry *)((char *)node - offsetof(py_entry, node)) : NULL;
}

static PyObject *array_of(const py_node *node) {
    return (PyObject *)(uintptr_t)node->key; /* NOLINT(performance-no-int-to-ptr) */
}

py_entry *py_find_entry(PyObject *array) {
    return entry_of(py_map_find(&table, (uintptr_t)array));
}

/* Drops the table's count on an entry that has left it. */
static void discard(py_entry *entry) {
    Py_CLEAR(entry->reference);
    Py_DECREF((PyObject *)entry);
}

void py_forget_array(PyObject *array) {
    py_entry *entry = py_find_entry(array);
    if (entry) {
        py_map_remove(&table, &entry->node);
        discard(entry);
    }
}

static PyObject *entry_call(PyObject *self, PyObject *Py_UNUSED(args),
                            PyObject *Py_UNUSED(keywords)) {
    py_entry *entry = (py_entry *)self;
    if (entry->reference)
        py_forget_array(array_of(&entry->node));
    Py_RETURN_NONE;
}

static void entry_dealloc(PyObject *self) {
    py_entry *entry = (py_entry *)self;
    Py_XDECREF(entry->shadow);
    Py_XDECREF(entry->model);
    Py_XDECREF(entry->source);
    py_free_instance(self);
}

py_entry *py_make_entry(PyObject *array) {
    py_entry *entry = py_find_entry(array);
    if (entry)
        return entry;
    entry = (py_entry *)PyType_GenericAlloc(entry_type, 0);
    if (entry) {
        entry->node.key = (uintptr_t)array;
        entry->reference = PyWeakref_NewRef(array, (PyObject *)entry);
        if (entry->reference && py_map_add(&table, &entry->node))
            return entry;
        discard(entry);
    }
    PyErr_Clear();
    return NULL;
}

/* The start of Python's PyMethodDescrObject, which the limited API hides. */
typedef struct method_descriptor {
    PyObject ob_base;
    PyObject *type, *name, *qualified_name;
    PyMethodDef *method;
} method_descriptor;

typedef PyObject *fast_method(PyObject *, PyObject *const *, Py_ssize_t, PyObject *);

static void (*numpys_resize)(void);

static void detach_entry(PyObject *array) {
    py_entry *entry = py_find_entry(array);
    if (entry)
        Py_CLEAR(entry->reference);
}

/* Returns `result`. An exception that was set before stays. */
static PyObject *attach_entry(PyObject *array, PyObject *result) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    py_entry *entry = py_find_entry(array);
    if (entry && !entry->reference &&
        !(entry->reference = PyWeakref_NewRef(array, (PyObject *)entry)))
        py_forget_array(array);
    PyErr_Restore(type, value, traceback);
    return result;
}

static PyObject *resize(PyObject *array, PyObject *args, PyObject *keywords) {
    detach_entry(array);
    return attach_entry(array, ((PyCFunctionWithKeywords)numpys_resize)(array, args, keywords));
}

static PyObject *resize_fast(PyObject *array, PyObject *const *args, Py_ssize_t count,
                             PyObject *names) {
    detach_entry(array);
    return attach_entry(array, ((fast_method *)numpys_resize)(array, args, count, names));
}

/* The C function is exchanged, since any wrapper would hold a reference, which resize counts. */
void py_allow_resizing(PyObject *ndarray_type) {
    PY_AUTO PyObject *found = numpys_resize ? NULL : PyObject_GetAttrString(ndarray_type, "resize");
    if (!found || Py_TYPE(found) != &PyMethodDescr_Type) {
        PyErr_Clear();
        return;
    }
    PyMethodDef *method = ((method_descriptor *)found)->method;
    bool is_fast = method->ml_flags == (METH_FASTCALL | METH_KEYWORDS);
    if (is_fast || method->ml_flags == (METH_VARARGS | METH_KEYWORDS)) {
        numpys_resize = (void (*)(void))method->ml_meth;
        method->ml_meth =
            (PyCFunction)(is_fast ? (void (*)(void))resize_fast : (void (*)(void))resize);
    }
}

PyObject *py_twin(PyObject *shadow) {
    return py_wrap(sw_watch_twin(py_handle(shadow)));
}

PyObject *py_shadow_in(py_entry *entry) {
    if (entry && !entry->shadow && entry->model && !(entry->shadow = py_twin(entry->model)))
        return NULL;
    return Py_NewRef(entry && entry->shadow ? entry->shadow : Py_None);
}

void py_read_shadow(PyObject *shadow) {
    if (shadow) {
        const sw_tensor *handle = py_handle(shadow);
        sw_watch_read((sw_tensors){&handle, 1});
    }
}

/* A view that no tap saw being made, such as a row in a loop, is read through its base. */
void py_read_array(PyObject *array, py_sort sort) {
    const py_entry *entry = py_find_entry(array);
    PyObject *base = !entry && sort == PY_SORT_NDARRAY ? ((py_ndarray *)array)->base : NULL;
    if (base && !(entry = py_find_entry(base)))
        py_read_all_arrays();
    if (entry) {
        py_read_shadow(entry->shadow);
        py_read_shadow(entry->source);
    }
}

void py_read_all_arrays(void) {
    if (!py_has_unread_write)
        return;
    py_has_unread_write = false;
    for (py_node *node = py_map_next(&table, NULL); node; node = py_map_next(&table, node)) {
        py_read_shadow(entry_of(node)->shadow);
        py_read_shadow(entry_of(node)->source);
    }
}

void py_forget_arrays(void) {
    py_node *chain = py_map_take_all(&table);
    for (py_node *node = chain; node; node = node->next)
        Py_CLEAR(entry_of(node)->reference);
    for (py_node *next; chain; chain = next) {
        next = chain->next;
        discard(entry_of(chain));
    }
}

static PyObject *file(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *array, *shadow;
    if (!PyArg_ParseTuple(args, "OO!", &array, py_tensor_type, &shadow))
        return NULL;
    py_entry *entry = py_make_entry(array);
    if (entry) {
        PY_AUTO PyObject *old = entry->shadow;
        entry->shadow = Py_NewRef(shadow);
    }
    Py_RETURN_NONE;
}

static PyObject *filed(PyObject *Py_UNUSED(module), PyObject *array) {
    return py_shadow_in(py_find_entry(array));
}

/* An array that is being freed has no references, and may not have told its entry yet. */
static PyObject *arrays(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *list = PyList_New(0);
    for (py_node *node = py_map_next(&table, NULL); node && list; node = py_map_next(&table, node))
        if (Py_REFCNT(array_of(node)) > 0)
            py_append(&list, Py_NewRef(array_of(node)));
    return list;
}

bool py_init_tap_table(PyObject *module) {
    static PyType_Slot slots[] = {{Py_tp_call, entry_call}, {Py_tp_dealloc, entry_dealloc}, {0}};
    static PyMethodDef functions[] = {
        {"_file", file, METH_VARARGS, "Files the shadow of an array, for as long as that lives."},
        {"_filed", filed, METH_O, "The shadow that an array has, or None."},
        {"_filed_arrays", arrays, METH_NOARGS, "The living arrays that have shadows."},
        {NULL}};
    entry_type = py_add_type(module, "stridewise._core._Entry", sizeof(py_entry),
                             Py_TPFLAGS_DISALLOW_INSTANTIATION, slots);
    return entry_type && PyModule_AddFunctions(module, functions) == 0;
}
