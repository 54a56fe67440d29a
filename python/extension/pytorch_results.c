/* Telling the watches what one of PyTorch's calls did, as its plan says. */
#include "pytorch.h"

/* A call's views after this many get their shadows only when they are used. */
enum {
    MOST_PIECES = 64
};

static bool has_keyword(const py_torch_call *call, PyObject *name) {
    PyObject *value = PyDict_GetItem(call->kwargs, name);
    return value && value != Py_None;
}

/* A view that changes nothing may have been meant to swap two dims of one size. */
static bool has_twin_dims(PyObject *shadow) {
    sw_dims shape = sw_shape(py_handle(shadow));
    for (size_t d = 1; d < shape.count; d++)
        for (size_t earlier = 1; earlier < d; earlier++)
            if (shape.values[d] > 1 && shape.values[d] == shape.values[earlier])
                return true;
    return false;
}

/* Runs a view on the shadows. Returns whether that gave shadows for PyTorch's results, or -1. The
 * engine refuses a size that is given as a tensor, since it cannot read the value. */
static int mirror(const py_torch_plan *plan, const py_torch_call *call, PyObject *results) {
    PY_AUTO PyObject *mirrored = py_torch_replay(call, plan->treatment == PY_RELAYOUT);
    if (!mirrored) {
        PY_AUTO PyObject *error = py_take_error();
        int is_refusal = py_truth(PY_APPLY(py_loans.is_refusal, error));
        if (is_refusal == 0)
            py_restore_error(error);
        return is_refusal > 0 ? 0 : -1;
    }
    PyObject *source = PyList_GetItem(call->inputs, 0);
    bool is_telling = plan->is_telling && has_twin_dims(source), is_split = PyTuple_Check(mirrored);
    Py_ssize_t count = is_split ? swi_min(PyTuple_Size(mirrored), MOST_PIECES) : 1;
    int agrees = 1;
    for (Py_ssize_t i = 0; agrees > 0 && i < swi_min(count, PyList_Size(results)); i++)
        agrees =
            py_torch_assign(PyList_GetItem(results, i),
                            is_split ? PyTuple_GetItem(mirrored, i) : mirrored, source, is_telling);
    return agrees;
}

/* An index with no tensor or list in it gives a view. Python judges the others. */
static int is_basic(PyObject *index) {
    bool is_tuple = PyTuple_Check(index);
    for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_Size(index) : 1); i++) {
        PyObject *item = is_tuple ? PyTuple_GetItem(index, i) : index;
        if (PyLong_CheckExact(item) || PySlice_Check(item) || item == Py_None ||
            item == Py_Ellipsis)
            continue;
        int is_integer = py_truth(PY_APPLY(py_loans.is_integer, item));
        if (is_integer <= 0)
            return is_integer;
    }
    return 1;
}

/* Records a view or a conversion. Returns whether the call was one, or -1. */
static int record_rearrangement(const py_torch_plan *plan, const py_torch_call *call,
                                PyObject *results) {
    if (!py_torch_sees_everything(call) || PyList_Size(results) == 0)
        return 0;
    if (plan->treatment == PY_CONVERSION) {
        PyObject *result = PyList_GetItem(results, 0);
        PY_AUTO PyObject *family = py_torch_family_of(result);
        bool is_done = family && (family != Py_None || py_done(PY_APPLY(py_loans.record_conversion,
                                                                        call->object, result)));
        return is_done ? 1 : -1;
    }
    int is_view = plan->treatment == PY_VIEW || plan->treatment == PY_RELAYOUT;
    if (plan->treatment == PY_INDEX) {
        PY_AUTO PyObject *index = PySequence_GetItem(call->args, 1);
        is_view = index ? is_basic(index) : -1;
    }
    return is_view > 0 ? mirror(plan, call, results) : is_view;
}

/* A part of a plan is a value, or a function of the call and of a result with its number. */
static PyObject *resolve(PyObject *part, const py_torch_call *call, PyObject *number,
                         PyObject *result) {
    return PyCallable_Check(part) ? PY_APPLY(part, call->object, number, result) : Py_NewRef(part);
}

/* Says in `has_read` whether the result's event names each of the call's inputs. */
static bool record_result(const py_torch_plan *plan, const py_torch_call *call, PyObject *number,
                          PyObject *result, const py_placement *placement, bool *has_read) {
    if (PyList_Size(call->inputs) == 0)
        return py_done(PY_APPLY(py_loans.record_creation, call->object, result));
    PY_AUTO PyObject *kind = resolve(plan->kind, call, number, result);
    PY_AUTO PyObject *dims = kind ? resolve(plan->dims, call, number, result) : NULL;
    PY_AUTO PyObject *windows = dims ? resolve(plan->windows, call, number, result) : NULL;
    PyObject *rule = py_torch_sees_everything(call) ? plan->signature : Py_None;
    PY_AUTO PyObject *signature = windows ? resolve(rule, call, number, result) : NULL;
    PY_AUTO PyObject *first = NULL;
    if (!signature)
        return false;
    py_torch_event event = {.spelling = plan->spelling,
                            .kind = (sw_event_kind)PyLong_AsLong(kind),
                            .inputs = call->inputs,
                            .dims = dims,
                            .windows = windows};
    if (event.kind == SW_EVENT_CREATE) {
        event.inputs = NULL;
    } else if (event.kind == SW_EVENT_COMPUTE && plan->may_be_pointwise &&
               py_torch_has_shape(placement, PyList_GetItem(call->inputs, 0))) {
        event.kind = SW_EVENT_ELEMENTWISE;
        event.dims = NULL;
        if (!(first = PyList_GetSlice(call->inputs, 0, 1)))
            return false;
        event.inputs = first;
    }
    if (PyUnicode_Check(signature)) {
        event.inputs = call->inputs;
        event.axes = signature;
    } else if (signature != Py_None &&
               !PyArg_ParseTuple(signature, "O!U", &PyList_Type, &event.inputs, &event.axes)) {
        return false;
    }
    PY_AUTO PyObject *shadow = py_torch_record(result, placement, event);
    *has_read = shadow != Py_None && event.inputs == call->inputs;
    return shadow != NULL;
}

/* Records a result of a foreach call, which owes nothing to the other places in the lists. */
static bool record_member(const py_torch_plan *plan, const py_torch_call *call, PyObject *number,
                          PyObject *result, const py_placement *placement) {
    Py_ssize_t place = PyLong_AsSsize_t(number);
    PY_AUTO PyObject *inputs = PyList_GetSlice(call->inputs, place, place + 1);
    py_torch_call member = *call;
    member.inputs = inputs;
    bool has_read;
    return inputs && record_result(plan, &member, number, result, placement, &has_read);
}

/* A result over a storage that is known is only a view, and reads nothing. The event of a new one
 * reads its inputs, and a second read would pass for that of code which is not watched. */
static bool record_results(const py_torch_plan *plan, const py_torch_call *call,
                           PyObject *results) {
    if ((has_keyword(call, py_names.out) || has_keyword(call, py_names.max_norm)) &&
        !py_done(PY_APPLY(py_loans.record_side_writes, call->object)))
        return false;
    bool reads = plan->reads_inputs || PyList_Size(results) == 0, is_read = false;
    bool has_members = plan->is_foreach && py_torch_sees_everything(call);
    for (Py_ssize_t i = 0; i < PyList_Size(results); i++) {
        PY_PLACEMENT(placement);
        PyObject *result = PyList_GetItem(results, i);
        PY_AUTO PyObject *number = PyLong_FromSsize_t(i);
        if (!number || !py_torch_locate(result, &placement))
            return false;
        bool is_view = placement.storage && py_torch_is_known(&placement);
        if (is_view && i >= MOST_PIECES)
            break;
        bool has_read = false;
        if (placement.storage &&
            !(has_members ? record_member(plan, call, number, result, &placement)
                          : record_result(plan, call, number, result, &placement, &has_read)))
            return false;
        reads |= !is_view;
        is_read |= !is_view && has_read;
    }
    if (reads && !is_read)
        py_torch_read(call->inputs);
    return true;
}

static bool note_if_copied(const py_torch_call *call, PyObject *result) {
    PY_AUTO PyObject *family = py_torch_family_of(result);
    PY_AUTO PyObject *source = family ? py_torch_family_of(PyList_GetItem(call->tensors, 0)) : NULL;
    return source &&
           (family == source || py_done(PY_APPLY(py_loans.note_copy, result, call->site)));
}

static bool record_values(const py_torch_plan *plan, const py_torch_call *call, PyObject *results) {
    int is_recorded = record_rearrangement(plan, call, results);
    if (is_recorded < 0 || (!is_recorded && !record_results(plan, call, results)))
        return false;
    return !plan->may_copy || PyList_Size(results) == 0 || PyList_Size(call->tensors) == 0 ||
           note_if_copied(call, PyList_GetItem(results, 0));
}

static int has_alias(PyObject *tensors) {
    int found = 0;
    for (Py_ssize_t i = 0; !found && PyDict_Size(py_loans.aliases) && i < PyList_Size(tensors);
         i++) {
        PY_AUTO PyObject *key = PyLong_FromVoidPtr(PyList_GetItem(tensors, i));
        found = key ? PyDict_Contains(py_loans.aliases, key) : -1;
    }
    return found;
}

static int requires_grad(PyObject *tensor) {
    return py_truth(PyObject_GetAttr(tensor, py_names.requires_grad));
}

/* Returns whether an operand has a graph and the last result has none, or -1. */
static int has_lost_graph(const py_torch_call *call, PyObject *results) {
    Py_ssize_t count = PyList_Size(results);
    int has_graph = count ? requires_grad(PyList_GetItem(results, count - 1)) : 1, had_graph = 0;
    for (Py_ssize_t i = 0; !has_graph && !had_graph && i < PyList_Size(call->tensors); i++)
        had_graph = requires_grad(PyList_GetItem(call->tensors, i));
    return has_graph < 0 ? -1 : had_graph;
}

/* Calls one of Python's followers if `condition`, which is -1 on failure, holds. */
static bool follow_if(int condition, PyObject *follower, const py_torch_call *call,
                      PyObject *what) {
    return condition == 0 || (condition > 0 && py_done(PY_APPLY(follower, call->object, what)) &&
                              py_record_at_site(call->site, false));
}

bool py_torch_record_call(const py_torch_plan *plan, const py_torch_call *call, PyObject *result) {
    PY_AUTO PyObject *results = py_torch_results_in(result);
    bool writes =
        plan->treatment == PY_WRITE || PyDict_GetItem(call->kwargs, py_names.inplace) == Py_True;
    /* The use of an alias comes first, since the call did not read what it wrote itself. */
    if (!results || !py_record_at_site(call->site, false) ||
        !follow_if(has_alias(call->tensors), py_loans.note_use, call, results) ||
        !(writes ? py_torch_record_write(plan, call) : record_values(plan, call, results)) ||
        !follow_if(plan->after != Py_None, plan->after, call, result) ||
        !follow_if(has_lost_graph(call, results), py_loans.note_graphless, call, results))
        return false;
    if (PyList_Size(call->inputs) < PyList_Size(call->tensors) &&
        !py_done(PY_APPLY(py_loans.note_unwatched, call->tensors)))
        return false;
    return writes && PyList_Size(call->tensors) > 0 ? py_torch_mark_write(call)
                                                    : py_torch_mark(call, results, NULL);
}

static PyObject *index_is_basic(PyObject *Py_UNUSED(module), PyObject *index) {
    int answer = is_basic(index);
    return answer < 0 ? NULL : PyBool_FromLong(answer);
}

PyMethodDef py_torch_result_functions[] = {
    {"_torch_is_basic", index_is_basic, METH_O, "Whether indexing with this gives a view."},
    {NULL}};
