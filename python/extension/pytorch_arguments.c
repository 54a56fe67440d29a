/* The tensors of one of PyTorch's calls, their shadows, and the same call on those. */
#include "pytorch.h"

static bool is_tensor(PyObject *value) {
    return PyObject_TypeCheck(value, (PyTypeObject *)py_loans.Tensor);
}

static bool is_sequence(PyObject *value) {
    return PyList_Check(value) || PyTuple_Check(value);
}

static bool collect(PyObject *found, PyObject *value) {
    if (is_tensor(value))
        return PyList_Append(found, value) == 0;
    if (!is_sequence(value) || (PyObject *)Py_TYPE(value) == py_loans.Size)
        return true;
    bool is_list = PyList_Check(value);
    for (Py_ssize_t i = 0; i < (is_list ? PyList_Size(value) : PyTuple_Size(value)); i++) {
        PyObject *item = is_list ? PyList_GetItem(value, i) : PyTuple_GetItem(value, i);
        if (is_tensor(item) && PyList_Append(found, item) < 0)
            return false;
    }
    return true;
}

PyObject *py_torch_results_in(PyObject *result) {
    PY_AUTO PyObject *found = PyList_New(0);
    return found && collect(found, result) ? Py_NewRef(found) : NULL;
}

PyObject *py_torch_tensors_in(PyObject *values) {
    PY_AUTO PyObject *tuple = PySequence_Tuple(values);
    PY_AUTO PyObject *found = tuple ? PyList_New(0) : NULL;
    for (Py_ssize_t i = 0; found && i < PyTuple_Size(tuple); i++)
        if (!collect(found, PyTuple_GetItem(tuple, i)))
            return NULL;
    return Py_XNewRef(found);
}

PyObject *py_torch_call_new(PyObject *function, PyObject *operation, PyObject *site, PyObject *args,
                            PyObject *kwargs) {
    PY_AUTO PyObject *tensors = py_torch_tensors_in(args);
    PyObject *key, *value;
    for (Py_ssize_t position = 0; tensors && PyDict_Next(kwargs, &position, &key, &value);)
        if (PyUnicode_Compare(key, py_names.out) != 0 && !collect(tensors, value))
            return NULL;
    PY_AUTO PyObject *inputs =
        tensors && py_record_at_site(site, false) ? py_torch_shadows_of(tensors) : NULL;
    return inputs ? py_named_tuple(py_loans.Call, PyTuple_Pack(7, function, operation, site, args,
                                                               kwargs, tensors, inputs))
                  : NULL;
}

bool py_torch_call_open(PyObject *object, py_torch_call *call) {
    *call = (py_torch_call){.object = object};
    return PyArg_UnpackTuple(object, "Call", 7, 7, &call->function, &call->operation, &call->site,
                             &call->args, &call->kwargs, &call->tensors, &call->inputs);
}

bool py_torch_sees_everything(const py_torch_call *call) {
    Py_ssize_t count = PyList_Size(call->inputs);
    return count > 0 && count == PyList_Size(call->tensors);
}

static PyObject *translate(PyObject *value);

/* Returns a tuple of the items from `start` on, translated. */
static PyObject *translate_from(PyObject *sequence, Py_ssize_t start) {
    PY_AUTO PyObject *items = PySequence_Tuple(sequence);
    if (!items || Py_EnterRecursiveCall(" in a call's arguments"))
        return NULL;
    PyObject *translated = PyTuple_New(swi_max(PyTuple_Size(items) - start, 0));
    for (Py_ssize_t i = start; translated && i < PyTuple_Size(items); i++)
        py_fill_tuple(&translated, i - start, translate(PyTuple_GetItem(items, i)));
    Py_LeaveRecursiveCall();
    return translated;
}

/* Returns an argument of PyTorch's as one of ours. A constant that we lack becomes None. */
static PyObject *translate(PyObject *value) {
    if (PyLong_CheckExact(value))
        return Py_NewRef(value);
    if (is_tensor(value))
        return py_torch_shadow_of(value);
    if (is_sequence(value)) {
        PY_AUTO PyObject *items = translate_from(value, 0);
        return items && PyList_Check(value) ? PySequence_List(items) : Py_XNewRef(items);
    }
    int is_constant = PySequence_Contains(py_loans.constant_types, (PyObject *)Py_TYPE(value));
    if (is_constant <= 0)
        return is_constant ? NULL : Py_NewRef(value);
    PyObject *ours = PyDict_GetItem(py_loans.constants, value);
    return Py_NewRef(ours ? ours : Py_None);
}

static PyObject *apply_translated(PyObject *function, const py_torch_call *call, Py_ssize_t start) {
    PY_AUTO PyObject *args = translate_from(call->args, start);
    PY_AUTO PyObject *kwargs = args && PyDict_Size(call->kwargs) ? PyDict_New() : NULL;
    PyObject *key, *value;
    for (Py_ssize_t position = 0; kwargs && PyDict_Next(call->kwargs, &position, &key, &value);) {
        PY_AUTO PyObject *ours = translate(value);
        if (!ours || PyDict_SetItem(kwargs, key, ours) < 0)
            return NULL;
    }
    return PyErr_Occurred() ? NULL : PyObject_Call(function, args, kwargs);
}

static bool is_method_call(const py_torch_call *call, PyObject *name) {
    PY_AUTO PyObject *first =
        PySequence_Size(call->args) ? PySequence_GetItem(call->args, 0) : NULL;
    return first && first == PyList_GetItem(call->tensors, 0) &&
           PyObject_HasAttr((PyObject *)py_tensor_type, name);
}

PyObject *py_torch_replay(const py_torch_call *call, bool works_in_place) {
    PY_AUTO PyObject *name = PyObject_GetAttr(call->operation, py_names.name);
    PyObject *shadow = name ? PyList_GetItem(call->inputs, 0) : NULL;
    if (!shadow)
        return NULL;
    if (PyUnicode_CompareWithASCIIString(name, "getitem") == 0) {
        PY_AUTO PyObject *index = PySequence_GetItem(call->args, 1);
        PY_AUTO PyObject *ours = index ? translate(index) : NULL;
        return ours ? PyObject_GetItem(shadow, ours) : NULL;
    }
    if (is_method_call(call, name)) {
        PY_AUTO PyObject *self =
            works_in_place ? PY_SEND(shadow, py_names.detach) : Py_NewRef(shadow);
        PY_AUTO PyObject *member = self ? PyObject_GetAttr(self, name) : NULL;
        return !member || py_is_tensor(member) ? Py_XNewRef(member)
                                               : apply_translated(member, call, 1);
    }
    PY_AUTO PyObject *function = py_look_up(py_loans.engine, Py_NewRef(name));
    return function && PyCallable_Check(function) ? apply_translated(function, call, 0)
                                                  : Py_NewRef(Py_None);
}

static PyObject *tensors_in(PyObject *Py_UNUSED(module), PyObject *values) {
    return py_torch_tensors_in(values);
}

static PyObject *translate_argument(PyObject *Py_UNUSED(module), PyObject *value) {
    return translate(value);
}

static PyObject *new_call(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *function, *operation, *site, *arguments, *keywords;
    return PyArg_ParseTuple(args, "OOOOO!", &function, &operation, &site, &arguments, &PyDict_Type,
                            &keywords)
               ? py_torch_call_new(function, operation, site, arguments, keywords)
               : NULL;
}

static PyObject *replay(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object;
    py_torch_call call;
    int works_in_place;
    return PyArg_ParseTuple(args, "Op", &object, &works_in_place) &&
                   py_torch_call_open(object, &call)
               ? py_torch_replay(&call, works_in_place)
               : NULL;
}

PyMethodDef py_torch_argument_functions[] = {
    {"_torch_tensors_in", tensors_in, METH_O, "py_torch_tensors_in."},
    {"_torch_translate", translate_argument, METH_O, "An argument of PyTorch's as one of ours."},
    {"_torch_call", new_call, METH_VARARGS, "py_torch_call_new."},
    {"_torch_replay", replay, METH_VARARGS, "py_torch_replay."},
    {NULL}};
