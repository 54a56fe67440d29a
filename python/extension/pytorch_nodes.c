/* Marking autograd's nodes with the call that made each and the pass that ran it.
 * _frameworks/pytorch/nodes.py has the types, and reads the marks. */
#include "pytorch.h"

enum {
    MOST_MARKED = 4,
    SAMPLE_BITS = 5 /* One node in 32 holds its edges. */
};

/* teardown.py says why a sample of the nodes that Python has seen hold their edges. The sample is
 * random, since a loop's long path could miss every nth node. This is Knuth's generator of MMIX. */
bool py_torch_meet(PyObject *node) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> (64 - SAMPLE_BITS) || py_done(PY_APPLY(py_loans.hold_edges, node));
}

static PyObject *new_source(PyObject *key, const py_torch_call *call) {
    PY_AUTO PyObject *most = PyObject_GetAttr(py_loans.counts, py_names.most_sources);
    if (!most || (PyDict_Size(py_loans.sources) >= PyLong_AsSsize_t(most) &&
                  !py_done(PyObject_CallNoArgs(py_loans.sweep_sources))))
        return NULL;
    PY_AUTO PyObject *source = PyObject_CallNoArgs(py_loans.Source);
    PY_AUTO PyObject *token = source ? PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type) : NULL;
    bool is_made = token && PyObject_SetAttr(source, py_names.site, call->site) == 0 &&
                   PyObject_SetAttr(source, py_names.operation, call->operation) == 0 &&
                   PyObject_SetAttr(source, py_names.token, token) == 0 &&
                   PyDict_SetItem(py_loans.sources, key, source) == 0;
    return is_made ? Py_NewRef(source) : NULL;
}

static PyObject *source_of_call(const py_torch_call *call) {
    PY_AUTO PyObject *key = Py_BuildValue(
        "NOON", PyLong_FromVoidPtr(PyTuple_GetItem(call->site, PY_SITE_CODE)),
        PyTuple_GetItem(call->site, PY_SITE_OFFSET), PyTuple_GetItem(call->site, PY_SITE_MODULE),
        PyObject_GetAttr(call->operation, py_names.name));
    PyObject *source = py_look_up(py_loans.sources, Py_XNewRef(key));
    return source || PyErr_Occurred() ? source : new_source(key, call);
}

/* The backward pass casts or fails if the dtypes of operands other than masks differ, and copies a
 * strided operand again. */
static py_hiding hiding_in_backward(const py_torch_call *call) {
    py_hiding hiding = call->hides_copies ? PY_HIDES_IF_AUTOCAST : PY_HIDES_NOTHING;
    const sw_tensor *earlier = NULL;
    for (Py_ssize_t i = 0; i < PyList_Size(call->inputs); i++) {
        PyObject *input = PyList_GetItem(call->inputs, i);
        sw_dtype dtype = sw_tensor_dtype(py_handle(input));
        if (dtype != SW_BOOL) {
            if (earlier && dtype != sw_tensor_dtype(earlier))
                return PY_HIDES_ANYWAY;
            earlier = py_handle(input);
        }
        hiding = py_torch_lies_plainly(input) ? hiding : PY_HIDES_IF_STRIDED;
    }
    return hiding;
}

static PyObject *new_origin(const py_torch_call *call, PyObject *operands) {
    PY_AUTO PyObject *source = source_of_call(call);
    PY_AUTO PyObject *passes = source ? PyObject_GetAttr(py_loans.counts, py_names.passes) : NULL;
    if (!passes || PyObject_SetAttr(source, py_names.passes, passes) < 0)
        return NULL;
    return py_named_tuple(py_loans.Origin,
                          Py_BuildValue("OLONiN", source, (long long)sw_watch_clock(), passes,
                                        PyObject_GetAttr(source, py_names.token),
                                        hiding_in_backward(call),
                                        operands ? Py_NewRef(operands) : PyTuple_New(0)));
}

/* Returns a result's node, or None. A view may have lost its graph to a write, and then raises. */
static PyObject *node_of(PyObject *result) {
    int is_plain = PySequence_Contains(py_loans.plain_types, (PyObject *)Py_TYPE(result));
    if (is_plain <= 0)
        return is_plain ? NULL : Py_NewRef(Py_None);
    PyObject *node = PyObject_GetAttr(result, py_names.grad_fn);
    if (node || !PyErr_ExceptionMatches(PyExc_RuntimeError))
        return node;
    PyErr_Clear();
    Py_RETURN_NONE;
}

bool py_torch_mark(const py_torch_call *call, PyObject *results, PyObject *operands) {
    PY_AUTO PyObject *origin = NULL;
    for (Py_ssize_t i = 0; i < swi_min(PyList_Size(results), MOST_MARKED); i++) {
        PY_AUTO PyObject *node = node_of(PyList_GetItem(results, i));
        if (node == Py_None)
            continue;
        PY_AUTO PyObject *metadata = node ? PyObject_GetAttr(node, py_names.metadata) : NULL;
        if (metadata && PyDict_GetItem(metadata, py_loans.origin_key))
            continue;
        if (!metadata || (!origin && !(origin = new_origin(call, operands))) ||
            PyDict_SetItem(metadata, py_loans.origin_key, origin) < 0 || !py_torch_meet(node) ||
            (py_loans.leave_note != Py_None &&
             !py_done(PY_APPLY(py_loans.leave_note, node, call->object, results))))
            return false;
    }
    /* Each living run of a source refers to its token, and too few of them are no growth. */
    return !origin || Py_REFCNT(PyTuple_GetItem(origin, PY_ORIGIN_TOKEN)) <= SW_LEAST_KEPT_STEPS ||
           py_done(PY_APPLY(py_loans.note_graph, PyTuple_GetItem(origin, PY_ORIGIN_SOURCE)));
}

PyObject *py_torch_source_of(PyObject *node, bool may_be_inner) {
    if (node == Py_None)
        Py_RETURN_NONE;
    PY_AUTO PyObject *metadata = PyObject_GetAttr(node, py_names.metadata);
    if (!metadata)
        return NULL;
    PyObject *origin = PyDict_GetItem(metadata, py_loans.origin_key);
    PyObject *source = origin         ? PyTuple_GetItem(origin, PY_ORIGIN_SOURCE)
                       : may_be_inner ? PyDict_GetItem(metadata, py_loans.source_key)
                                      : NULL;
    return Py_NewRef(source ? source : Py_None);
}

static PyObject *mark(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object, *results, *operands;
    py_torch_call call;
    return PyArg_ParseTuple(args, "OO!O", &object, &PyList_Type, &results, &operands) &&
                   py_torch_call_open(object, &call) && py_torch_mark(&call, results, operands)
               ? Py_NewRef(Py_None)
               : NULL;
}

/* Returns whether the node's sequence number is at least `oldest`, or -1. */
static int is_recent(PyObject *node, PyObject *oldest) {
    if (PyObject_Not(oldest))
        return 1;
    PY_AUTO PyObject *number = PY_SEND(node, py_names._sequence_nr);
    return number ? PyObject_RichCompareBool(number, oldest, Py_GE) : -1;
}

static bool reach_behind(PyObject *node, PyObject *oldest, PyObject *users, PyObject *queue) {
    PY_AUTO PyObject *edges = PyObject_GetAttr(node, py_names.next_functions);
    for (Py_ssize_t i = 0; edges && i < PyTuple_Size(edges); i++) {
        PyObject *behind = PyTuple_GetItem(PyTuple_GetItem(edges, i), 0);
        if (behind == Py_None || (behind && PyDict_GetItem(users, behind)))
            continue;
        int is_wanted = behind ? is_recent(behind, oldest) : -1;
        if (is_wanted < 0 || (is_wanted && (PyDict_SetItem(users, behind, node) < 0 ||
                                            PyList_Append(queue, behind) < 0)))
            return false;
    }
    return !PyErr_Occurred();
}

static PyObject *walk(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *users, *oldest;
    if (!PyArg_ParseTuple(args, "O!O!", &PyDict_Type, &users, &PyLong_Type, &oldest))
        return NULL;
    PY_AUTO PyObject *queue = PyDict_Keys(users);
    for (Py_ssize_t i = 0; queue && i < PyList_Size(queue); i++)
        if (!reach_behind(PyList_GetItem(queue, i), oldest, users, queue))
            return NULL;
    return queue ? Py_NewRef(users) : NULL;
}

static int frees(PyObject *pass) {
    return py_truth(PyObject_GetAttr(pass, py_names.frees));
}

/* A node remembers the pass that freed it, or else the latest to run it. */
static bool visit(PyObject *node, PyObject *user, PyObject *pass) {
    PY_AUTO PyObject *metadata = PyObject_GetAttr(node, py_names.metadata);
    if (!metadata)
        return false;
    PyObject *earlier = PyDict_GetItem(metadata, py_loans.visit_key);
    if (earlier && frees(PyTuple_GetItem(earlier, 0)) > frees(pass))
        return !PyErr_Occurred();
    PY_AUTO PyObject *source = py_torch_source_of(user, false);
    PY_AUTO PyObject *mark =
        source ? py_named_tuple(py_loans.Visit, PyTuple_Pack(2, pass, source)) : NULL;
    return mark && PyDict_SetItem(metadata, py_loans.visit_key, mark) == 0;
}

static PyObject *visit_all(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *users, *pass, *node, *user;
    if (!PyArg_ParseTuple(args, "O!O", &PyDict_Type, &users, &pass))
        return NULL;
    for (Py_ssize_t position = 0; PyDict_Next(users, &position, &node, &user);)
        if (!visit(node, user, pass))
            return NULL;
    Py_RETURN_NONE;
}

PyMethodDef py_torch_node_functions[] = {
    {"_torch_mark", mark, METH_VARARGS, "py_torch_mark."},
    {"_torch_walk", walk, METH_VARARGS,
     "Adds to a dict each node behind its keys, nearest first, with the node that leads to it."},
    {"_torch_visit", visit_all, METH_VARARGS, "Marks the nodes of such a dict as run by a pass."},
    {NULL}};
