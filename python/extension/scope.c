/* What stridewise.nn and the checker set around a thread's calls. */
#include "binding.h"

_Thread_local py_scope py_thread_scope;
int py_scope_settings;

static PyObject *failure_handler;
static _Thread_local bool is_handling;

static void count_setting(bool was_set, bool is_set) {
    if (is_set != was_set)
        py_scope_settings += is_set ? 1 : -1;
}

/* The name is kept by py_to_static, since sites remember it. */
static PyObject *set_module(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *previous = py_thread_scope.module, *next;
    PyObject *result =
        py_to_static(name, &next) ? PyUnicode_FromString(previous ? previous : "") : NULL;
    if (result) {
        py_thread_scope.module = next;
        count_setting(previous != NULL, next != NULL);
    }
    return result;
}

static PyObject *set_layouts_only(PyObject *Py_UNUSED(module), PyObject *flag) {
    bool previous = py_thread_scope.layouts_only, next = flag == Py_True;
    py_thread_scope.layouts_only = next;
    count_setting(previous, next);
    return PyBool_FromLong(previous);
}

static PyObject *on_failure(PyObject *Py_UNUSED(module), PyObject *handler) {
    PY_AUTO PyObject *previous = failure_handler;
    failure_handler = Py_NewRef(handler);
    Py_RETURN_NONE;
}

static PyObject *call_handler(const py_failed_call *call, PyObject *error) {
    Py_ssize_t first = call->self ? 1 : 0;
    PY_AUTO PyObject *positional = PyTuple_New(first + call->count);
    PY_AUTO PyObject *keywords = positional ? PyDict_New() : NULL;
    if (!keywords)
        return NULL;
    if (call->self)
        PyTuple_SetItem(positional, 0, Py_NewRef(call->self));
    for (Py_ssize_t i = 0; i < call->count; i++)
        PyTuple_SetItem(positional, first + i, Py_NewRef(call->args[i]));
    for (Py_ssize_t i = 0; call->names && i < PyTuple_Size(call->names); i++)
        if (PyDict_SetItem(keywords, PyTuple_GetItem(call->names, i), call->args[call->count + i]))
            return NULL;
    return PyObject_CallFunction(failure_handler, "sOOOO", call->name,
                                 call->self ? Py_True : Py_False, positional, keywords, error);
}

PyObject *py_recover(const py_failed_call *call) {
    if (!failure_handler || is_handling || !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    PY_AUTO PyObject *type = NULL;
    PY_AUTO PyObject *error = NULL;
    PY_AUTO PyObject *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    is_handling = true;
    PY_AUTO PyObject *outcome = call_handler(call, error);
    is_handling = false;
    if (!outcome || !PyExceptionInstance_Check(outcome))
        return Py_XNewRef(outcome);
    PyErr_SetObject((PyObject *)Py_TYPE(outcome), outcome);
    return NULL;
}

PyMethodDef py_scope_functions[] = {
    {"_set_module", set_module, METH_O,
     "Names the module that this thread runs, \"\" for none. Returns the name before."},
    {"_set_layouts_only", set_layouts_only, METH_O,
     "Whether this thread's new tensors are all meta. Returns the setting before."},
    {"_on_failure", on_failure, METH_O,
     "Sets what is called, with (name, is_method, args, kwargs, error), when an operation fails. "
     "It returns an exception to raise, or the operation's result."},
    {NULL}};
