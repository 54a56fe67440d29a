#include "loans.h"

#include "stack.h"

struct py_loans py_loans;
struct py_names py_names;

typedef struct named_slot {
    const char *name;
    PyObject **slot;
} named_slot;

#define LOAN_SLOT(name) {#name, &py_loans.name},
#define NAME_SLOT(name) {#name, &py_names.name},
static const named_slot loan_slots[] = {PY_LOANS(LOAN_SLOT)}, name_slots[] = {PY_NAMES(NAME_SLOT)};

static PyObject *lend(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args), PyObject *loans) {
    Py_ssize_t taken = 0;
    for (size_t i = 0; loans && i < SWI_COUNT(loan_slots); i++) {
        PyObject *loan = PyDict_GetItemString(loans, loan_slots[i].name);
        if (loan) {
            PY_AUTO PyObject *earlier = *loan_slots[i].slot;
            *loan_slots[i].slot = Py_NewRef(loan);
            taken++;
        }
    }
    py_forget_owners();
    if (!loans || taken < PyDict_Size(loans))
        return py_fail(SW_TYPE_ERROR, "watch", "the extension does not borrow all of these");
    Py_RETURN_NONE;
}

bool py_init_loans(PyObject *module) {
    static PyMethodDef functions[] = {{"_lend", PY_FUNCTION(lend), METH_VARARGS | METH_KEYWORDS,
                                       "Lends the objects that loans.h lists."},
                                      {NULL}};
    for (size_t i = 0; i < SWI_COUNT(loan_slots); i++)
        *loan_slots[i].slot = Py_NewRef(Py_None);
    for (size_t i = 0; i < SWI_COUNT(name_slots); i++)
        if (!(*name_slots[i].slot = PyUnicode_InternFromString(name_slots[i].name)))
            return false;
    return PyModule_AddFunctions(module, functions) == 0;
}

PyObject *py_named_tuple(PyObject *type, PyObject *fields) {
    PY_AUTO PyObject *owned = fields;
    PY_AUTO PyObject *args = owned ? PyTuple_Pack(1, owned) : NULL;
    newfunc new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    return args ? new_tuple((PyTypeObject *)type, args, NULL) : NULL;
}

PyObject *py_look_up(PyObject *dict, PyObject *key) {
    PY_AUTO PyObject *owned = key;
    return owned ? Py_XNewRef(PyDict_GetItemWithError(dict, owned)) : NULL;
}

PyObject *py_take_error(void) {
    PY_AUTO PyObject *type = NULL;
    PY_AUTO PyObject *traceback = NULL;
    PyObject *error;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    return error;
}

void py_restore_error(PyObject *error) {
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), Py_NewRef(error),
                  PyException_GetTraceback(error));
}

void py_resume_error(PyObject *error, bool has_succeeded) {
    if (has_succeeded || PyErr_ExceptionMatches(PyExc_RecursionError))
        py_restore_error(error);
}

bool py_guard(bool has_succeeded) {
    py_record_at(NULL, 0, NULL, NULL, false);
    if (has_succeeded)
        return true;
    PY_AUTO PyObject *error = py_take_error();
    PY_AUTO PyObject *traceback = PyException_GetTraceback(error);
    int is_swallowed = py_truth(PY_SEND(py_loans.guarded, py_names.__exit__, Py_TYPE(error), error,
                                        traceback ? traceback : Py_None));
    if (is_swallowed == 0)
        py_restore_error(error);
    return is_swallowed > 0;
}
