/* The usual write of PyTorch's, which is to all of a call's first argument. writes.py and nodes.py
 * have the others. */
#include "pytorch.h"

static bool is_usual(const py_torch_plan *plan, const py_torch_call *call) {
    return plan->write != Py_None && py_torch_sees_everything(call) && PyTuple_Check(call->args) &&
           PyTuple_Size(call->args) > 0 &&
           PyTuple_GetItem(call->args, 0) == PyList_GetItem(call->tensors, 0);
}

static bool note_if_edits_copy(const py_torch_call *call) {
    PyObject *target = PyList_GetItem(call->tensors, 0);
    PY_AUTO PyObject *family = py_torch_family_of(target);
    PY_AUTO PyObject *code = family && family != Py_None
                                 ? PyObject_GetAttr(family, py_names.copied_in)
                                 : Py_XNewRef(family);
    return code && (code == Py_None || py_done(PY_APPLY(py_loans.note_edit, target, call->site)));
}

static bool record_usual(const py_torch_plan *plan, const py_torch_call *call) {
    PY_CALL(context);
    sw_site *site = &context.context.site;
    sw_tensors all;
    const char *axes = PyUnicode_AsUTF8AndSize(plan->write_axes, NULL);
    if (!axes || !py_to_static(plan->spelling, &site->spelling) ||
        !py_to_tensors(&context, call->inputs, &all))
        return false;
    sw_write_kind kind = (sw_write_kind)PyLong_AsLong(plan->write);
    sw_tensors sources = {all.values + 1, all.count - 1};
    py_reported_so_far.write_count++;
    if (!py_done(py_none_unless(sw_watch_write_at(site, all.values[0], sources, kind, false))))
        return false;
    sw_watch_axes_at(site, (sw_tensors){all.values, kind == SW_WRITE_ELEMENTS ? all.count : 1},
                     axes);
    return note_if_edits_copy(call);
}

/* A hook hands what it has edited to the autograd engine, which reads it unseen. What a Function of
 * the program's returns is seen. */
static bool read_if_in_hook(const py_torch_call *call) {
    PY_AUTO PyObject *node = PyObject_CallNoArgs(py_loans.current_node);
    if (node && node != Py_None && !PyObject_TypeCheck(node, (PyTypeObject *)py_loans.FunctionBase))
        py_torch_read(call->inputs);
    return node != NULL;
}

bool py_torch_record_write(const py_torch_plan *plan, const py_torch_call *call) {
    return (is_usual(plan, call) ? record_usual(plan, call)
                                 : py_done(PY_APPLY(py_loans.record_write, call->object))) &&
           read_if_in_hook(call);
}

bool py_torch_mark_write(const py_torch_call *call) {
    PyObject *target = PyList_GetItem(call->tensors, 0);
    int has_graph = py_truth(PyObject_GetAttr(target, py_names.requires_grad));
    if (has_graph <= 0)
        return has_graph == 0;
    PY_AUTO PyObject *base = PyObject_GetAttr(target, py_names._base);
    int is_recorded = base ? py_truth(PyObject_CallNoArgs(py_loans.is_grad_enabled)) : -1;
    if (is_recorded < 0)
        return false;
    if (!is_recorded)
        return py_done(PyObject_CallNoArgs(py_loans.count_update));
    if (base != Py_None)
        return py_done(PY_APPLY(py_loans.mark_write_to_view, call->object, base));
    PY_AUTO PyObject *results = PyList_GetSlice(call->tensors, 0, 1);
    return results && py_torch_mark(call, results, NULL);
}
