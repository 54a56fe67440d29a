/* Following the backward pass through hooks on its nodes.
 *
 * A dispatch mode over the whole pass would take longer than a small model's pass itself, and makes
 * PyTorch leave some of its usual paths. So each node gets a hook that records the storages which
 * it has made, and only a node that may copy is inspected: it runs under the dispatch mode. The
 * hooks stay on the nodes, and do nothing while no watch is open. */
#include "pytorch.h"

/* These are the members of NodeSort in plans.py. */
typedef enum {
    NEVER_COPIES,
    COPIES_GRADIENT,
    COPIES_OPERANDS,
    ALWAYS_COPIES,
    PASSES_ON,
    RESHAPES,
    TRANSPOSES,
    LEAF
} node_sort;

/* The node that is running has been at work since this lap began. It is not timed on a thread that
 * the engine has started for a device, where `start` is 0. */
static _Thread_local py_torch_lap lap;

static PyObject *before_hook, *after_hook;

/* The address of the latest node to finish since a pass began, on whichever thread. */
static void *latest_node;

/* Returns a node_sort, or -1. */
static int sort_of(PyObject *node) {
    PY_AUTO PyObject *sort = PyObject_GetItem(py_loans.node_sorts, (PyObject *)Py_TYPE(node));
    return sort ? (int)PyLong_AsLong(sort) : -1;
}

/* Gives a node one of the hooks, unless its metadata says under `key` that it has it already. */
static bool hook(PyObject *node, PyObject *key, PyObject *method, PyObject *function) {
    PY_AUTO PyObject *metadata = PyObject_GetAttr(node, py_names.metadata);
    return metadata &&
           (PyDict_GetItem(metadata, key) || (PyDict_SetItem(metadata, key, Py_True) == 0 &&
                                              py_done(PY_SEND(node, method, function))));
}

static bool follow(PyObject *node) {
    return hook(node, py_loans.hooked_key, py_names.register_hook, after_hook);
}

static bool inspect(PyObject *node) {
    return hook(node, py_loans.inspected_key, py_names.register_prehook, before_hook);
}

/* Compiled autograd calls the hooks that an earlier pass has left, but gives them lists. */
static bool is_watched(PyObject *gradients) {
    return PyList_Size(py_loans.sessions) > 0 && PyTuple_Check(gradients);
}

/* The engine puts the thread's modes back as they were after each node. */
static PyObject *before_node(PyObject *Py_UNUSED(module), PyObject *gradients) {
    if (is_watched(gradients) && !py_guard(py_torch_push_dispatch_mode() >= 0))
        return NULL;
    Py_RETURN_NONE;
}

/* Returns the node that takes a node's gradient number `index`, or None. */
static PyObject *node_behind(PyObject *node, Py_ssize_t index) {
    PY_AUTO PyObject *edges = PyObject_GetAttr(node, py_names.next_functions);
    PyObject *edge = edges ? PyTuple_GetItem(edges, index) : NULL;
    return edge ? Py_XNewRef(PyTuple_GetItem(edge, 0)) : NULL;
}

/* A strided gradient may be copied by the node that takes it, or be passed on as it is. */
static bool inspect_if_strided(PyObject *gradient, PyObject *node, Py_ssize_t index) {
    int is_contiguous = py_truth(PY_SEND(gradient, py_names.is_contiguous));
    if (is_contiguous)
        return is_contiguous > 0;
    PY_AUTO PyObject *taker = node_behind(node, index);
    int sort = taker == Py_None ? NEVER_COPIES : taker ? sort_of(taker) : -1;
    if (sort == NEVER_COPIES || sort == TRANSPOSES || sort < 0)
        return sort >= 0;
    return (sort == PASSES_ON || inspect(taker)) && (sort == LEAF || follow(taker));
}

/* Returns the shadow of a gradient over a new storage, or None. It counts as an activation unless
 * it turns out to be a parameter's. */
static PyObject *record_new(PyObject *gradient, PyObject *inputs, PyObject *site,
                            PyObject *spelling) {
    PyObject *shadow = py_torch_record_gradient(gradient, inputs, site, spelling);
    if (shadow && shadow != Py_None)
        sw_watch_holds(SW_TENSORS(py_handle(shadow)), SW_MEMORY_ACTIVATIONS);
    return shadow;
}

/* Lists the shadows of the gradients that a node was given, but for views that have none yet. One
 * over a new storage is a sum that the engine has made. */
static PyObject *inputs_among(PyObject *given, PyObject *site, PyObject *spelling) {
    PY_AUTO PyObject *gradients = py_torch_results_in(given);
    PyObject *inputs = gradients ? PyList_New(0) : NULL;
    for (Py_ssize_t i = 0; inputs && i < PyList_Size(gradients); i++) {
        PyObject *gradient = PyList_GetItem(gradients, i);
        bool is_known;
        PY_AUTO PyObject *filed = py_torch_read_filed(gradient, &is_known);
        PY_AUTO PyObject *shadow =
            !filed || is_known ? Py_XNewRef(filed) : record_new(gradient, inputs, site, spelling);
        if (shadow != Py_None)
            py_append(&inputs, Py_XNewRef(shadow));
    }
    return inputs;
}

static bool record_node(PyObject *made, PyObject *given) {
    PY_HIDDEN_FROM_MODES(manager);
    PY_AUTO PyObject *node = manager ? PyObject_CallNoArgs(py_loans.current_node) : NULL;
    latest_node = node;
    const py_torch_origin *origin = py_torch_follow_node(node);
    if (!origin || !origin->site || node == Py_None)
        return origin != NULL;
    PY_AUTO PyObject *site = Py_NewRef(origin->site);
    PY_AUTO PyObject *spelling = Py_NewRef(origin->spelling);
    PY_AUTO PyObject *inputs = NULL;
    for (Py_ssize_t i = 0; i < PyTuple_Size(made); i++) {
        PyObject *gradient = PyTuple_GetItem(made, i);
        int is_known = gradient == Py_None ? 0 : py_torch_hand_on(gradient, site, spelling);
        if (is_known == 0 && gradient != Py_None) {
            inputs = inputs ? inputs : inputs_among(given, site, spelling);
            PY_AUTO PyObject *shadow = inputs ? record_new(gradient, inputs, site, spelling) : NULL;
            is_known = shadow ? shadow != Py_None : -1;
        }
        if (is_known < 0 || (is_known && !inspect_if_strided(gradient, node, i)))
            return false;
    }
    return true;
}

static PyObject *after_node(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *made, *given;
    if (!PyArg_UnpackTuple(args, "stridewise_after_node", 2, 2, &made, &given))
        return NULL;
    if (!is_watched(made))
        Py_RETURN_NONE;
    if (lap.start)
        py_torch_end_lap(lap);
    if (!py_guard(record_node(made, given)))
        return NULL;
    if (lap.start)
        lap = py_torch_start_lap();
    Py_RETURN_NONE;
}

/* Returns whether a node has anything to show, or -1. A leaf only takes a gradient, and a weight's
 * transposition only passes one on to it. Some nodes do nothing to a contiguous gradient, and are
 * hooked only when they are to get another. */
static int is_worth_hooking(PyObject *node, node_sort sort) {
    if (sort != TRANSPOSES)
        return sort != LEAF && sort != PASSES_ON && sort != RESHAPES;
    PY_AUTO PyObject *behind = node_behind(node, 0);
    int next = behind == Py_None ? LEAF : behind ? sort_of(behind) : -1;
    return next < 0 ? -1 : next != LEAF;
}

/* `origins` has the Origin of each node so far. A node that is not the last of its call has none of
 * its own, and belongs to the call of its user. */
static bool prepare(PyObject *node, PyObject *user, PyObject *origins, bool may_hook) {
    PY_AUTO PyObject *metadata = PyObject_GetAttr(node, py_names.metadata);
    int sort = metadata ? sort_of(node) : -1;
    if (sort < 0 || (PyDict_Size(metadata) == 0 && sort != LEAF && !py_torch_meet(node)))
        return false;
    PyObject *own = PyDict_GetItem(metadata, py_loans.origin_key);
    PyObject *origin = own ? own : PyDict_GetItem(origins, user);
    if (origin && (PyDict_SetItem(origins, node, origin) < 0 ||
                   (!own && PyDict_SetItem(metadata, py_loans.source_key,
                                           PyTuple_GetItem(origin, PY_ORIGIN_SOURCE)) < 0)))
        return false;
    if (!may_hook)
        return true;
    long hiding = origin && sort != LEAF ? PyLong_AsLong(PyTuple_GetItem(origin, PY_ORIGIN_HIDING))
                                         : PY_HIDES_NOTHING;
    bool may_copy = user == Py_None || sort == ALWAYS_COPIES || hiding == PY_HIDES_ANYWAY ||
                    (sort == COPIES_OPERANDS && hiding == PY_HIDES_IF_STRIDED);
    int is_wanted = may_copy && sort != LEAF ? 1 : is_worth_hooking(node, (node_sort)sort);
    return is_wanted >= 0 && (!may_copy || inspect(node)) && (!is_wanted || follow(node));
}

static PyObject *prepare_all(PyObject *Py_UNUSED(module), PyObject *args) {
    static PyMethodDef before = {"stridewise_before_node", before_node, METH_O, NULL},
                       after = {"stridewise_after_node", after_node, METH_VARARGS, NULL};
    PyObject *users, *node, *user;
    int may_hook;
    if (!PyArg_ParseTuple(args, "O!p", &PyDict_Type, &users, &may_hook))
        return NULL;
    PY_AUTO PyObject *origins = PyDict_New();
    if (!origins || (!before_hook && !(before_hook = PyCFunction_New(&before, NULL))) ||
        (!after_hook && !(after_hook = PyCFunction_New(&after, NULL))))
        return NULL;
    for (Py_ssize_t position = 0; PyDict_Next(users, &position, &node, &user);)
        if (!prepare(node, user, origins, may_hook))
            return NULL;
    Py_RETURN_NONE;
}

static PyObject *run_pass(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *function, *args, *kwargs;
    py_torch_origin origin = {0};
    if (!PyArg_ParseTuple(arguments, "OUOO!O!", &origin.site, &origin.spelling, &function,
                          &PyTuple_Type, &args, &PyDict_Type, &kwargs))
        return NULL;
    Py_INCREF(origin.site);
    Py_INCREF(origin.spelling);
    py_torch_swap_origin(&origin);
    latest_node = NULL;
    py_torch_lap outer = lap;
    lap = py_torch_start_lap();
    PyObject *result = PyObject_Call(function, args, kwargs);
    lap = outer;
    py_torch_swap_origin(&origin);
    py_torch_origin_drop(&origin);
    return result;
}

static PyObject *get_latest_node(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyLong_FromVoidPtr(latest_node);
}

PyMethodDef py_torch_backward_functions[] = {
    {"_torch_prepare", prepare_all, METH_VARARGS,
     "Gives sources, and hooks if it may, to the nodes of a dict that _torch_walk has filled."},
    {"_torch_latest_node", get_latest_node, METH_NOARGS, "The id of the latest node to finish."},
    {"_torch_run_pass", run_pass, METH_VARARGS, "Runs a backward pass at a site, with a spelling."},
    {NULL}};
