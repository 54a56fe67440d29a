/* The calls through which a recorder tells the watches about another library's tensors. */
#include "binding.h"

_Thread_local py_reported py_reported_so_far;

/* Sites remember their strings without owning them, so one copy of each is kept for good. */
int py_to_static(PyObject *string, void *result) {
    static PyObject *interned;
    if (!PyUnicode_Check(string))
        return py_fail(SW_TYPE_ERROR, "watch", "expected a string") != NULL;
    if (!interned && !(interned = PyDict_New()))
        return false;
    PyObject *first = PyDict_GetItem(interned, string);
    if (!first && PyDict_SetItem(interned, string, string) < 0)
        return false;
    const char *text = PyUnicode_AsUTF8AndSize(first ? first : string, NULL);
    *(const char **)result = text && *text ? text : NULL;
    return text != NULL;
}

static PyObject *record_at(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *code;
    long long offset = 0;
    const char *name = NULL, *spelling = NULL;
    int is_indirect = false;
    if (!PyArg_ParseTuple(args, "O|LO&pO&", &code, &offset, py_to_static, &name, &is_indirect,
                          py_to_static, &spelling))
        return NULL;
    py_record_at(code == Py_None ? NULL : code, offset, spelling, name, is_indirect);
    Py_RETURN_NONE;
}

bool py_to_tensors(py_call *call, PyObject *object, sw_tensors *tensors) {
    swi_value list;
    if (!py_to_value(call, object, &list))
        return false;
    size_t count = swi_is_sequence(&list) ? list.count : 0;
    const sw_tensor **items = swi_arena_take(&call->arena, count, sizeof *items);
    if (!items)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        items[i] = list.items[i].type == SWI_VALUE_TENSOR ? list.items[i].tensor : NULL;
    *tensors = (sw_tensors){items, count};
    return true;
}

PyObject *py_none_unless(sw_error *error) {
    return error ? py_raise(error) : Py_NewRef(Py_None);
}

static PyObject *event(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    PyObject *inputs, *dims, *shape, *strides, *dtype, *windows = NULL;
    int kind;
    long long offset, nbytes;
    sw_event facts = {.struct_size = sizeof facts};
    if (!PyArg_ParseTuple(args, "O&iOOOOLO!L|O&Oz", py_to_static, &call.context.site.spelling,
                          &kind, &inputs, &dims, &shape, &strides, &offset, py_dtype_type, &dtype,
                          &nbytes, py_to_static, &facts.device, &windows, &facts.axes) ||
        (windows && !py_to_dims(&call, windows, &facts.windows)) ||
        !py_to_tensors(&call, inputs, &facts.inputs) || !py_to_dims(&call, dims, &facts.dims) ||
        !py_to_dims(&call, shape, &facts.shape) || !py_to_dims(&call, strides, &facts.strides))
        return NULL;
    facts.kind = (sw_event_kind)kind;
    facts.offset = offset;
    facts.dtype = (sw_dtype)((py_constant *)dtype)->code;
    facts.storage_nbytes = nbytes;
    return py_wrap(sw_watch_event_at(&call.context.site, &facts));
}

static PyObject *use_axes(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    PyObject *list;
    const char *axes;
    sw_tensors shadows = {0};
    if (!PyArg_ParseTuple(args, "O&Os", py_to_static, &call.context.site.spelling, &list, &axes) ||
        !py_to_tensors(&call, list, &shadows))
        return NULL;
    sw_watch_axes_at(&call.context.site, shadows, axes);
    Py_RETURN_NONE;
}

static PyObject *unknown_size(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(sw_watch_unknown_size());
}

static PyObject *role(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor;
    long long dim;
    if (!PyArg_ParseTuple(args, "O!L", py_tensor_type, &tensor, &dim))
        return NULL;
    return PyUnicode_FromString(sw_watch_role(py_handle(tensor), dim));
}

static PyObject *tell_of_shadows(PyObject *list, void (*tell)(sw_tensors)) {
    PY_CALL(call);
    sw_tensors shadows = {0};
    if (!py_to_tensors(&call, list, &shadows))
        return NULL;
    tell(shadows);
    Py_RETURN_NONE;
}

static PyObject *read_values(PyObject *Py_UNUSED(module), PyObject *list) {
    return tell_of_shadows(list, sw_watch_read);
}

static PyObject *kept(PyObject *Py_UNUSED(module), PyObject *list) {
    return tell_of_shadows(list, sw_watch_kept);
}

static PyObject *write_values(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    PyObject *target, *list;
    int kind, was_refused;
    sw_tensors sources = {0};
    if (!PyArg_ParseTuple(args, "O&O!Oip", py_to_static, &call.context.site.spelling,
                          py_tensor_type, &target, &list, &kind, &was_refused) ||
        !py_to_tensors(&call, list, &sources))
        return NULL;
    py_reported_so_far.write_count++;
    return py_none_unless(sw_watch_write_at(&call.context.site, py_handle(target), sources,
                                            (sw_write_kind)kind, was_refused));
}

static PyObject *declared(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    PyObject *data, *input;
    int has_failed;
    if (!PyArg_ParseTuple(args, "O&O!O!p", py_to_static, &call.context.site.spelling,
                          py_tensor_type, &data, py_tensor_type, &input, &has_failed))
        return NULL;
    return py_none_unless(
        sw_watch_declared_at(&call.context.site, py_handle(data), py_handle(input), has_failed));
}

/* A copy that a replay has entered in the ledger already is only noted, for the taps to repeat. */
static PyObject *copied(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    long long nbytes;
    const char *reason;
    int is_hidden, is_entered = false;
    if (!PyArg_ParseTuple(args, "O&LO&p|p", py_to_static, &call.context.site.spelling, &nbytes,
                          py_to_static, &reason, &is_hidden, &is_entered))
        return NULL;
    py_reported_so_far.copy_count++;
    py_reported_so_far.copy = (py_copy){call.context.site.spelling, reason, nbytes, is_hidden};
    if (is_entered)
        Py_RETURN_NONE;
    return py_none_unless(sw_watch_copy_at(&call.context.site, nbytes, reason, is_hidden));
}

static PyObject *copied_from(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    PyObject *source, *dtype, *format;
    long long nbytes;
    int timing;
    sw_copy_event copy = {.struct_size = sizeof copy, .is_hidden = true};
    if (!PyArg_ParseTuple(args, "O&LO&OO!O!id", py_to_static, &call.context.site.spelling, &nbytes,
                          py_to_static, &copy.reason, &source, py_dtype_type, &dtype,
                          py_format_type, &format, &timing, &copy.seconds))
        return NULL;
    copy.nbytes = nbytes;
    copy.source = py_is_tensor(source) ? py_handle(source) : NULL;
    copy.dtype = (sw_dtype)((py_constant *)dtype)->code;
    copy.format = (sw_memory_format)((py_constant *)format)->code;
    copy.timing = (sw_copy_timing)timing;
    py_reported_so_far.copy_count++;
    py_reported_so_far.copy = (py_copy){call.context.site.spelling, copy.reason, nbytes, true};
    return py_none_unless(sw_watch_copy_event_at(&call.context.site, &copy));
}

static PyObject *holds(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    PyObject *list;
    int kind;
    sw_tensors tensors = {0};
    if (!PyArg_ParseTuple(args, "Oi", &list, &kind) || !py_to_tensors(&call, list, &tensors))
        return NULL;
    sw_watch_holds(tensors, (sw_memory_kind)kind);
    Py_RETURN_NONE;
}

static PyObject *memory_kind(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor;
    if (!PyArg_ParseTuple(args, "O!", py_tensor_type, &tensor))
        return NULL;
    return PyLong_FromLong(sw_watch_memory_kind(py_handle(tensor)));
}

static PyObject *backdate(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *shadow;
    if (!PyArg_ParseTuple(args, "O!", py_tensor_type, &shadow))
        return NULL;
    sw_watch_backdate(py_handle(shadow));
    Py_RETURN_NONE;
}

static PyObject *bytes_alive(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(sw_watch_bytes_alive());
}

static PyObject *saved(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    PyObject *list;
    sw_tensors shadows = {0};
    if (!PyArg_ParseTuple(args, "O&O", py_to_static, &call.context.site.spelling, &list) ||
        !py_to_tensors(&call, list, &shadows))
        return NULL;
    sw_watch_save_at(&call.context.site, shadows);
    Py_RETURN_NONE;
}

PyMethodDef py_event_functions[] = {
    {"_record_at", record_at, METH_VARARGS, "Sets or clears the site of the recorder's calls."},
    {"_event", event, METH_VARARGS, "sw_watch_event."},
    {"_axes", use_axes, METH_VARARGS, "sw_watch_axes."},
    {"_unknown_size", unknown_size, METH_NOARGS, "sw_watch_unknown_size."},
    {"_role", role, METH_VARARGS, "sw_watch_role."},
    {"_read", read_values, METH_O, "sw_watch_read."},
    {"_write", write_values, METH_VARARGS, "sw_watch_write."},
    {"_declared", declared, METH_VARARGS, "sw_watch_declared."},
    {"_copied", copied, METH_VARARGS, "sw_watch_copy."},
    {"_copied_from", copied_from, METH_VARARGS, "sw_watch_copy_event, for a hidden copy."},
    {"_holds", holds, METH_VARARGS, "sw_watch_holds."},
    {"_memory_kind", memory_kind, METH_VARARGS, "sw_watch_memory_kind."},
    {"_backdate", backdate, METH_VARARGS, "sw_watch_backdate."},
    {"_bytes_alive", bytes_alive, METH_NOARGS, "sw_watch_bytes_alive."},
    {"_saved", saved, METH_VARARGS, "sw_watch_save."},
    {"_kept", kept, METH_O, "sw_watch_kept."},
    {NULL}};
