/* Assembling the module. */
#include "binding.h"

enum {
    MAIN_INTERPRETER = 0 /* its ID */
};

PyTypeObject *py_add_type(PyObject *module, const char *name, int size, unsigned flags,
                          PyType_Slot *slots) {
    PyType_Spec spec = {
        .name = name, .basicsize = size, .flags = Py_TPFLAGS_DEFAULT | flags, .slots = slots};
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(&spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

void py_free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

PyObject *py_text(char *text) {
    PyObject *string = text ? PyUnicode_FromString(text) : PyErr_NoMemory();
    sw_free(text);
    return string;
}

PyObject *py_imported(const char *module, const char *name) {
    PY_AUTO PyObject *imported = PyImport_ImportModule(module);
    return imported ? PyObject_GetAttrString(imported, name) : NULL;
}

static bool add_functions(PyObject *module) {
    PyMethodDef *tables[] = {
        py_buffer_functions,         py_dlpack_functions,
        py_pickling_functions,       py_setting_functions,
        py_report_functions,         py_event_functions,
        py_broadcasting_functions,   py_catalog_methods(SWI_FUNCTION, py_catalog_functions),
        py_file_functions,           py_scope_functions,
        py_site_functions,           py_claim_functions,
        py_shape_functions,          py_graph_functions,
        py_operand_functions,        py_stack_functions,
        py_torch_argument_functions, py_torch_backward_functions,
        py_torch_call_functions,     py_torch_node_functions,
        py_torch_operator_functions, py_torch_result_functions};
    for (size_t i = 0; i < SWI_COUNT(tables); i++)
        if (!tables[i] || PyModule_AddFunctions(module, tables[i]) < 0)
            return false;
    return true;
}

/* The types, the caches and the library's hooks belong to the process, so they are made once. This
 * is the module that holds the exceptions, from then on. */
static PyObject *errors_module;

static bool fill(PyObject *module) {
    py_init_threads();
    return py_init_errors() && py_init_sites() && py_init_constants(module) &&
           py_init_device(module) && py_init_size(module) && py_init_storage(module) &&
           py_init_generator(module) && py_init_tensor(module) && py_init_dispatch(module) &&
           py_init_watch(module) && py_init_taps(module) && py_init_loans(module) &&
           py_init_torch_shadows(module) && add_functions(module) &&
           PyModule_AddStringConstant(module, "__version__", sw_version()) == 0;
}

/* A package that is imported again, after it has left sys.modules, gets the same types. Those of
 * the exceptions are among them, so that either package's names catch what the engine raises. */
static bool fill_again(PyObject *module, PyObject *first) {
    PY_AUTO PyObject *package = PyImport_ImportModule("stridewise");
    return package && PyObject_SetAttrString(package, "errors", errors_module) == 0 &&
           PyDict_SetItemString(PyImport_GetModuleDict(), "stridewise.errors", errors_module) ==
               0 &&
           PyDict_Merge(PyModule_GetDict(module), PyModule_GetDict(first), false) == 0;
}

static int refuse_import(const char *reason) {
    PyErr_Format(PyExc_ImportError, "stridewise cannot be imported %s", reason);
    return -1;
}

/* The interpreter's own dict holds the first module, and so tells a second import from an import
 * into a second life of Python, in which every object that the process kept is stale. */
static int execute(PyObject *module) {
    PyInterpreterState *interpreter = PyInterpreterState_Get();
    if (PyInterpreterState_GetID(interpreter) != MAIN_INTERPRETER)
        return refuse_import("in subinterpreters: use the main interpreter, or another process "
                             "(under mod_wsgi, set WSGIApplicationGroup %{GLOBAL})");
    PyObject *state = PyInterpreterState_GetDict(interpreter);
    PY_AUTO PyObject *key = state ? PyLong_FromVoidPtr(&errors_module) : PyErr_NoMemory();
    if (!key)
        return -1;
    PyObject *first = PyDict_GetItem(state, key);
    if (first)
        return fill_again(module, first) ? 0 : -1;
    if (errors_module)
        return refuse_import(
            "again after Py_Finalize: keep one interpreter for the process's life");
    PY_AUTO PyObject *errors = PyImport_ImportModule("stridewise.errors");
    if (!errors || !fill(module) || PyDict_SetItem(state, key, module) < 0)
        return -1;
    errors_module = Py_NewRef(errors);
    return 0;
}

PyMODINIT_FUNC PyInit__core(void);

/* Only a module that is made in two phases hears of each interpreter that imports it. */
PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, execute}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "stridewise._core",
                                     .m_doc = "The engine. Import its names from stridewise.",
                                     .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
