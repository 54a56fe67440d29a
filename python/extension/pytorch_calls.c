/* The handler of the function mode, which sees each call under the user's name for it. */
#include "pytorch.h"

static void free_plan(PyObject *capsule) {
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
    PyMem_Free(PyCapsule_GetPointer(capsule, NULL));
}

/* Reads a Plan once. The capsule keeps it, and so its fields, alive. */
static PyObject *compile_plan(PyObject *Py_UNUSED(module), PyObject *fields) {
    py_torch_plan *plan = PyMem_Malloc(sizeof *plan);
    PY_AUTO PyObject *capsule = plan ? PyCapsule_New(plan, NULL, free_plan) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(plan);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(fields));
    return PyArg_ParseTuple(fields, "OUiiOOOOOUpppppOO", &plan->operation, &plan->spelling,
                            &plan->treatment, &plan->hiding, &plan->kind, &plan->dims,
                            &plan->windows, &plan->signature, &plan->write, &plan->write_axes,
                            &plan->is_foreach, &plan->may_be_pointwise, &plan->reads_inputs,
                            &plan->may_copy, &plan->is_telling, &plan->before, &plan->after)
               ? Py_NewRef(capsule)
               : NULL;
}

/* A callable of the program's own need not have a hash. */
static PyObject *plan_for(PyObject *function) {
    PyObject *known = py_look_up(py_loans.plans, Py_NewRef(function));
    if (!known && PyErr_ExceptionMatches(PyExc_TypeError))
        PyErr_Clear();
    return known || PyErr_Occurred() ? known : PY_APPLY(py_loans.plan_function, function);
}

PyObject *py_torch_hide_from_modes(void) {
    PY_AUTO PyObject *manager = PyObject_CallNoArgs(py_loans.DisableTorchFunction);
    if (!manager || !py_done(PY_SEND(manager, py_names.__enter__)))
        return NULL;
    py_recorder_depth++;
    return Py_NewRef(manager);
}

/* Makes a call that cannot fail, and leaves an exception that is set as it was. */
static void clean_up(PyObject *function, PyObject *method) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    py_done(method ? PY_SEND(function, method, Py_None, Py_None, Py_None)
                   : PY_APPLY(function, Py_None));
    PyErr_Restore(type, error, traceback);
}

void py_torch_show_modes(PyObject *const *manager) {
    if (!*manager)
        return;
    py_recorder_depth--;
    clean_up(*manager, py_names.__exit__);
    Py_DECREF(*manager);
}

static int may_hide_copies(const py_torch_plan *plan, const py_torch_call *call) {
    if (plan->hiding == PY_HIDES_NOTHING || !py_torch_sees_everything(call))
        return 0;
    bool may_hide = plan->hiding == PY_HIDES_ANYWAY;
    for (Py_ssize_t i = 0;
         !may_hide && plan->hiding == PY_HIDES_IF_STRIDED && i < PyList_Size(call->inputs); i++)
        may_hide = !py_torch_lies_plainly(PyList_GetItem(call->inputs, i));
    return may_hide ? 1 : py_truth(PyObject_CallNoArgs(py_loans.is_autocast_on));
}

/* `caller` is a trampoline, or None if the program's own frame is the one that is running. */
static PyObject *call_through(PyObject *caller, PyObject *function, PyObject *args,
                              PyObject *kwargs) {
    return caller == Py_None ? PyObject_Call(function, args, kwargs)
                             : PY_APPLY(caller, function, args, kwargs);
}

static PyObject *make_call(const py_torch_plan *plan, const py_torch_call *call, PyObject *caller) {
    if (plan->before != Py_None && !py_done(PY_APPLY(plan->before, call->object)))
        return NULL;
    int is_pushed = call->hides_copies ? py_torch_push_dispatch_mode() : 0;
    if (is_pushed < 0)
        return NULL;
    py_torch_lap lap = py_torch_start_lap();
    PyObject *result = call_through(caller, call->function, call->args, call->kwargs);
    py_torch_end_lap(lap);
    if (is_pushed)
        clean_up(py_loans.pop_dispatch_mode, NULL);
    return result;
}

/* A worker leaves its report now and then, since it may be killed at any time. */
static bool post_if_due(void) {
    for (Py_ssize_t i = 0; i < PyList_Size(py_loans.sessions); i++) {
        PY_AUTO PyObject *session = Py_NewRef(PyList_GetItem(py_loans.sessions, i));
        int is_worker = py_truth(PyObject_GetAttr(session, py_names.process));
        if (is_worker < 0 || (is_worker && !py_done(PY_SEND(session, py_names.post_if_due))))
            return false;
    }
    return true;
}

static bool record(const py_torch_plan *plan, const py_torch_call *call, PyObject *result) {
    PY_HIDDEN_FROM_MODES(manager);
    return manager && py_torch_record_call(plan, call, result) && post_if_due();
}

static void report_failure(const py_torch_call *call) {
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return;
    PY_AUTO PyObject *error = py_take_error();
    py_resume_error(error, py_done(PY_APPLY(py_loans.report_failure, call->object, error)));
}

/* Makes the call for the program, and records its result or its failure. */
static PyObject *run(const py_torch_plan *plan, PyObject *object, PyObject *caller) {
    py_torch_call call;
    int hides_copies = py_torch_call_open(object, &call) ? may_hide_copies(plan, &call) : -1;
    if (hides_copies < 0)
        return NULL;
    call.hides_copies = hides_copies;
    py_torch_origin origin = {.site = hides_copies ? Py_NewRef(call.site) : NULL,
                              .spelling = hides_copies ? Py_NewRef(plan->spelling) : NULL,
                              .is_in_call = true};
    py_torch_swap_origin(&origin);
    PY_AUTO PyObject *result = make_call(plan, &call, caller);
    if (!result)
        report_failure(&call);
    py_torch_swap_origin(&origin);
    py_torch_origin_drop(&origin);
    return result && py_guard(record(plan, &call, result)) ? Py_NewRef(result) : NULL;
}

/* Returns the Call, which is made before the function runs, since that may change a layout. */
static PyObject *begin(const py_torch_plan *plan, PyObject *frame, PyObject *function,
                       PyObject *args, PyObject *kwargs) {
    PY_HIDDEN_FROM_MODES(manager);
    PY_AUTO PyObject *site = manager ? py_find_site(frame, Py_None) : NULL;
    return site ? py_torch_call_new(function, plan->operation, site, args, kwargs) : NULL;
}

/* Returns whether one of these types will make the call again with a tensor of its own, or -1. */
static int is_deferred(PyObject *types) {
    for (Py_ssize_t i = 0; PyTuple_Check(types) && i < PyTuple_Size(types); i++) {
        PyObject *type = PyTuple_GetItem(types, i);
        int defers = type == py_loans.Tensor ? 0 : py_truth(PY_APPLY(py_loans.defers, type));
        if (defers)
            return defers;
    }
    return 0;
}

/* Returns whether a call is followed or recorded now, or -1. */
static int is_wanted(const py_torch_plan *plan) {
    if (!plan || plan->treatment == PY_IGNORE || PyList_Size(py_loans.sessions) == 0)
        return plan ? 0 : -1;
    int is_tracing = py_truth(PyObject_CallNoArgs(py_loans.tracing_state));
    return is_tracing < 0 ? -1 : !is_tracing;
}

/* `frame` has made the call, or is NULL if none has. */
static PyObject *take_call(PyObject *frame, PyObject *function, PyObject *types, PyObject *args,
                           PyObject *kwargs) {
    if (!frame || PyDict_GetItem(py_loans.compiler_scope, py_names._is_compiling_flag) == Py_True)
        return PyObject_Call(function, args, kwargs);
    int defers = is_deferred(types);
    if (defers)
        return defers < 0 ? NULL : Py_NewRef(Py_NotImplemented);
    PY_AUTO PyObject *capsule = plan_for(function);
    const py_torch_plan *plan = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    int wanted = is_wanted(plan);
    bool is_followed = wanted > 0 && plan->treatment == PY_FOLLOW;
    bool is_recorded = wanted > 0 && !is_followed;
    PY_AUTO PyObject *call = is_recorded ? begin(plan, frame, function, args, kwargs) : NULL;
    bool needs_trampoline = is_followed || frame != (PyObject *)PyEval_GetFrame();
    PY_AUTO PyObject *caller = py_guard(wanted >= 0 && (call || !is_recorded))
                                   ? py_trampoline_at(frame, needs_trampoline)
                                   : NULL;
    if (!caller)
        return NULL;
    if (is_followed)
        return PY_APPLY(py_loans.run_unrecorded, plan->spelling, frame, caller, function, args,
                        kwargs);
    return call ? run(plan, call, caller) : call_through(caller, function, args, kwargs);
}

static PyObject *handle_for(PyObject *frame, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"self", "func", "types", "args", "kwargs", NULL};
    PyObject *mode, *function, *types, *positional = NULL, *named = Py_None;
    if (keywords ? !PyArg_ParseTupleAndKeywords(arguments, keywords, "OOO|OO", names, &mode,
                                                &function, &types, &positional, &named)
                 : !PyArg_UnpackTuple(arguments, "__torch_function__", 3, 5, &mode, &function,
                                      &types, &positional, &named))
        return NULL;
    PY_AUTO PyObject *args = positional ? PySequence_Tuple(positional) : PyTuple_New(0);
    PY_AUTO PyObject *kwargs = !args ? NULL : PyDict_Check(named) ? Py_NewRef(named) : PyDict_New();
    PyObject *result = kwargs ? take_call(frame, function, types, args, kwargs) : NULL;
    if (!result) {
        PY_AUTO PyObject *error = py_take_error();
        py_resume_error(error, py_done(PY_APPLY(py_loans.hide_our_frames, error)));
    }
    return result;
}

/* This is the mode's __torch_function__, so no frame lies between the program's and the call. */
static PyObject *handle(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
    return handle_for((PyObject *)PyEval_GetFrame(), arguments, keywords);
}

static PyObject *relay(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PY_AUTO PyObject *frame = py_caller_of((PyObject *)PyEval_GetFrame());
    return PyErr_Occurred() ? NULL : handle_for(frame, arguments, NULL);
}

static PyObject *run_call(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule, *call, *caller;
    if (!PyArg_UnpackTuple(args, "_torch_run", 3, 3, &capsule, &call, &caller))
        return NULL;
    const py_torch_plan *plan = PyCapsule_GetPointer(capsule, NULL);
    return plan ? run(plan, call, caller) : NULL;
}

PyMethodDef py_torch_call_functions[] = {
    {"_torch_plan", compile_plan, METH_O, "A Plan in the form that the handler reads."},
    {"_torch_function", PY_FUNCTION(handle), METH_VARARGS | METH_KEYWORDS,
     "The function mode's handler."},
    {"_torch_relay", relay, METH_VARARGS, "The same, for a method that stands in for it."},
    {"_torch_run", run_call, METH_VARARGS, "Makes and records a Call by a plan and a trampoline."},
    {NULL}};
