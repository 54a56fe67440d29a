/* What the taps make of an object's type: which are arrays, and which code is the user's. Nothing
 * here leaves an exception, and none may be set when it is called. */
#include "taps.h"

py_type_facts py_known_types[1 << PY_KNOWN_TYPE_BITS];

/* This holds (type, layout) for each registered type. A layout is a function, None, or True for
 * ndarray. */
static PyObject *array_types;
static PyObject *listener, *tapped_modules;
static PyObject *function_type, *method_type;
/* torch.compile takes over the evaluation of frames, and would compile the listener's. */
static PyObject *set_evaluator;
static _Thread_local bool is_in_listener;

static struct { PyObject *module, *name, *globals, *function, *self, *init, *call; } names;

static PyObject *attribute_or_null(PyObject *object, PyObject *name) {
    PyObject *attribute = PyObject_GetAttr(object, name);
    if (!attribute)
        PyErr_Clear();
    return attribute;
}

static bool is_tapped_module(PyObject *name) {
    return name && PyUnicode_CheckExact(name) && PySet_Contains(tapped_modules, name) == 1;
}

static py_type_facts classify(PyTypeObject *type) {
    for (int i = array_types ? (int)PyTuple_Size(array_types) : 0; i-- > 0;) {
        PyObject *row = PyTuple_GetItem(array_types, i);
        if (PyType_IsSubtype(type, (PyTypeObject *)PyTuple_GetItem(row, 0)))
            return (py_type_facts){
                type, PyTuple_GetItem(row, 1) == Py_True ? PY_SORT_NDARRAY : PY_SORT_ARRAY, i};
    }
    unsigned long flags = PyType_GetFlags(type);
    py_sort sort = flags & Py_TPFLAGS_LIST_SUBCLASS    ? PY_SORT_LIST
                   : flags & Py_TPFLAGS_TUPLE_SUBCLASS ? PY_SORT_TUPLE
                   : flags & Py_TPFLAGS_DICT_SUBCLASS  ? PY_SORT_DICT
                                                       : PY_SORT_PLAIN;
    if (sort != PY_SORT_PLAIN || flags & Py_TPFLAGS_TYPE_SUBCLASS)
        return (py_type_facts){.type = type, .sort = sort};
    /* This passes over a metaclass's __getattribute__. */
    PY_AUTO PyObject *module = ((getattrofunc)PyType_GetSlot(&PyType_Type, Py_tp_getattro))(
        (PyObject *)type, names.module);
    if (!module)
        PyErr_Clear();
    if (is_tapped_module(module))
        sort = PY_SORT_USERS;
    else if (!module || !PyUnicode_Check(module) ||
             PyUnicode_CompareWithASCIIString(module, "builtins"))
        sort = PY_SORT_LIBRARY;
    return (py_type_facts){.type = type, .sort = sort};
}

py_type_facts py_learn_type(PyTypeObject *type, size_t slot) {
    py_type_facts facts = classify(type);
    PY_AUTO PyObject *evicted = (PyObject *)py_known_types[slot].type;
    Py_INCREF((PyObject *)type);
    py_known_types[slot] = facts;
    return facts;
}

py_layout_hashes py_hash_layout(PyObject *array, py_type_facts facts) {
    if (facts.sort == PY_SORT_NDARRAY) {
        const py_ndarray *self = (py_ndarray *)array;
        uint64_t shape = 1,
                 rest = py_mix((uintptr_t)self->dtype, (uintptr_t)facts.type + self->flags);
        for (int d = 0; d < self->rank; d++) {
            shape = py_mix(shape, (uint64_t)self->shape[d]);
            rest = py_mix(rest, (uint64_t)self->strides[d]);
        }
        return (py_layout_hashes){shape, py_mix(shape, rest) | 1};
    }
    if (!array_types || facts.index >= PyTuple_Size(array_types))
        return (py_layout_hashes){0};
    PY_AUTO PyObject *function =
        Py_NewRef(PyTuple_GetItem(PyTuple_GetItem(array_types, facts.index), 1));
    if (function == Py_None)
        return (py_layout_hashes){0};
    PY_AUTO PyObject *layout = PyObject_CallFunctionObjArgs(function, array, NULL);
    Py_hash_t hash = layout ? PyObject_Hash(layout) : -1;
    if (hash == -1) {
        if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
            PyErr_SetInterrupt();
        PyErr_Clear();
        return (py_layout_hashes){0};
    }
    uint64_t whole = py_mix((uintptr_t)facts.type, (uint64_t)hash) | 1;
    return (py_layout_hashes){whole, whole};
}

/* The globals tell, since functools.wraps changes a function's __module__. */
static bool is_users_function(PyObject *object) {
    if (!object || (PyObject *)Py_TYPE(object) != function_type)
        return false;
    PY_AUTO PyObject *globals = attribute_or_null(object, names.globals);
    return globals && is_tapped_module(PyDict_GetItem(globals, names.name));
}

static bool has_users_method(PyTypeObject *type, PyObject *name) {
    if (py_facts_of_type(type).sort != PY_SORT_USERS)
        return false;
    PY_AUTO PyObject *method =
        ((getattrofunc)PyType_GetSlot(&PyType_Type, Py_tp_getattro))((PyObject *)type, name);
    if (!method)
        PyErr_Clear();
    return is_users_function(method);
}

py_callee py_inspect_callee(PyObject *callable) {
    PyObject *type = (PyObject *)Py_TYPE(callable);
    if (type == method_type) {
        PY_AUTO PyObject *function = attribute_or_null(callable, names.function);
        PY_AUTO PyObject *receiver = attribute_or_null(callable, names.self);
        return (py_callee){is_users_function(function), receiver, (uintptr_t)function};
    }
    if (PyCFunction_Check(callable))
        return (py_callee){.receiver = PyCFunction_GetSelf(callable),
                           .identity = (uintptr_t)PyCFunction_GetFunction(callable)};
    bool is_users = type == function_type ? is_users_function(callable)
                    : PyType_Check(callable)
                        ? has_users_method((PyTypeObject *)callable, names.init)
                        : has_users_method(Py_TYPE(callable), names.call);
    return (py_callee){.is_users = is_users, .identity = (uintptr_t)callable};
}

bool py_is_listening(void) {
    return array_types && !is_in_listener;
}

/* Returns the old one, or NULL. An exception that was set before stays, and no other is left. */
static PyObject *exchange_evaluator(PyObject *evaluator) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *old = PyObject_CallFunctionObjArgs(set_evaluator, evaluator, NULL);
    PyErr_Restore(type, value, traceback);
    return old;
}

static PyObject *avoid_evaluator(PyObject *Py_UNUSED(module), PyObject *setter) {
    PY_AUTO PyObject *old = set_evaluator;
    set_evaluator = Py_NewRef(setter);
    Py_RETURN_NONE;
}

PyObject *py_tell_listener(const char *method, PyObject *arguments) {
    PY_AUTO PyObject *owned = arguments;
    PY_AUTO PyObject *function = owned ? PyObject_GetAttrString(listener, method) : NULL;
    if (!function)
        return NULL;
    PY_AUTO PyObject *evaluator = set_evaluator ? exchange_evaluator(Py_None) : NULL;
    is_in_listener = true;
    PyObject *result = PyObject_CallObject(function, owned);
    is_in_listener = false;
    if (evaluator && evaluator != Py_None)
        Py_XDECREF(exchange_evaluator(evaluator));
    return result;
}

static PyObject *listen_for(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *given, *types, *type, *layout;
    if (!PyArg_ParseTuple(args, "OO!", &given, &PyTuple_Type, &types))
        return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_Size(types); i++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(types, i), "O!O", &PyType_Type, &type, &layout))
            return NULL;
        if (layout == Py_True)
            py_allow_resizing(type);
    }
    PY_AUTO PyObject *old_listener = listener;
    PY_AUTO PyObject *old_types = array_types;
    listener = Py_NewRef(given);
    array_types = PyTuple_Size(types) ? Py_NewRef(types) : NULL;
    for (size_t i = 0; i < SWI_COUNT(py_known_types); i++)
        Py_CLEAR(py_known_types[i].type);
    py_forget_outcomes();
    if (!array_types)
        py_forget_arrays();
    Py_RETURN_NONE;
}

bool py_init_tap_types(PyObject *module) {
    static PyMethodDef functions[] = {
        {"_listen", listen_for, METH_VARARGS, "Sets who hears of the taps, and for which types."},
        {"_avoid_evaluator", avoid_evaluator, METH_O,
         "Takes what exchanges the frames' evaluator."},
        {NULL}};
    return (names.module = PyUnicode_InternFromString("__module__")) &&
           (names.name = PyUnicode_InternFromString("__name__")) &&
           (names.globals = PyUnicode_InternFromString("__globals__")) &&
           (names.function = PyUnicode_InternFromString("__func__")) &&
           (names.self = PyUnicode_InternFromString("__self__")) &&
           (names.init = PyUnicode_InternFromString("__init__")) &&
           (names.call = PyUnicode_InternFromString("__call__")) &&
           (function_type = py_imported("types", "FunctionType")) &&
           (method_type = py_imported("types", "MethodType")) &&
           (tapped_modules = PySet_New(NULL)) &&
           PyModule_AddObjectRef(module, "_tapped_modules", tapped_modules) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
