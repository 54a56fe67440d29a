/* The handler of the dispatch mode, which sees the operators inside a call or a node of the
 * backward pass that may hide copies. */
#include "pytorch.h"

/* The fields of an OperatorPlan of plans.py. */
typedef struct {
    PyObject *overload, *function;
    int is_composite, hiding;
} operator_plan;

static _Thread_local py_torch_origin origin;

void py_torch_swap_origin(py_torch_origin *other) {
    py_torch_origin earlier = origin;
    origin = *other;
    *other = earlier;
}

/* A contiguous weight with dims of size 1 may yet have the strides of channels_last. */
bool py_torch_lies_plainly(PyObject *shadow) {
    const sw_tensor *handle = py_handle(shadow);
    if (!sw_is_contiguous(handle, SW_CONTIGUOUS_FORMAT))
        return false;
    sw_layout layout;
    sw_tensor_layout(handle, &layout);
    return sw_layout_memory_format(&layout) == SW_CONTIGUOUS_FORMAT;
}

int py_torch_push_dispatch_mode(void) {
    int is_on = py_truth(PyObject_CallNoArgs(py_loans.dispatch_depth));
    if (is_on)
        return is_on < 0 ? -1 : 0;
    return py_done(PY_APPLY(py_loans.push_dispatch_mode, py_loans.dispatch_mode)) ? 1 : -1;
}

const py_torch_origin *py_torch_follow_node(PyObject *node) {
    PY_AUTO PyObject *source = node ? py_torch_source_of(node, true) : NULL;
    if (!source || source == Py_None)
        return source ? &origin : NULL;
    PY_AUTO PyObject *site = PyObject_GetAttr(source, py_names.site);
    PY_AUTO PyObject *operation = site ? PyObject_GetAttr(source, py_names.operation) : NULL;
    PY_AUTO PyObject *spelling = operation ? PyObject_GetAttr(operation, py_names.backward) : NULL;
    if (!spelling)
        return NULL;
    py_torch_origin next = {.site = Py_NewRef(site), .spelling = Py_NewRef(spelling)};
    py_torch_swap_origin(&next);
    py_torch_origin_drop(&next);
    return &origin;
}

static bool follow_engine(void) {
    PY_AUTO PyObject *node = PyObject_CallNoArgs(py_loans.current_node);
    return py_torch_follow_node(node) != NULL;
}

PyObject *py_torch_record_gradient(PyObject *tensor, PyObject *inputs, PyObject *site,
                                   PyObject *spelling) {
    PY_PLACEMENT(placement);
    if (!py_torch_locate(tensor, &placement))
        return NULL;
    if (!placement.storage)
        Py_RETURN_NONE;
    Py_ssize_t like = 0, count = PyList_Size(inputs);
    while (like < count && !py_torch_has_shape(&placement, PyList_GetItem(inputs, like)))
        like++;
    PY_AUTO PyObject *operands =
        like < count ? PyList_GetSlice(inputs, like, like + 1) : Py_NewRef(inputs);
    py_torch_event event = {.spelling = spelling,
                            .site = site,
                            .kind = like < count ? SW_EVENT_ELEMENTWISE : SW_EVENT_COMPUTE,
                            .inputs = operands};
    return operands ? py_torch_record(tensor, &placement, event) : NULL;
}

/* Records an operator of the backward pass. Returns whether an operand is strided, or -1. */
static int record_backward(PyObject *args, PyObject *result, PyObject *spelling) {
    PY_AUTO PyObject *tensors = py_torch_tensors_in(args);
    PY_AUTO PyObject *inputs = tensors ? py_torch_shadows_of(tensors) : NULL;
    PY_AUTO PyObject *results = inputs ? py_torch_results_in(result) : NULL;
    if (!results)
        return -1;
    py_torch_read(inputs); /* Even a view reads, since a leaf takes its gradient with detach. */
    for (Py_ssize_t i = 0; i < PyList_Size(results); i++)
        if (!py_done(py_torch_record_gradient(PyList_GetItem(results, i), inputs, NULL, spelling)))
            return -1;
    for (Py_ssize_t i = 0; i < PyList_Size(inputs); i++)
        if (!py_torch_lies_plainly(PyList_GetItem(inputs, i)))
            return 1;
    return 0;
}

static bool record(const operator_plan *plan, PyObject *args, PyObject *result) {
    if (!origin.is_in_call && !follow_engine())
        return false;
    if (!origin.site || (origin.is_in_call && plan->hiding == PY_HIDES_NOTHING))
        return true;
    PY_AUTO PyObject *spelling = Py_NewRef(origin.spelling);
    if (!py_record_at_site(origin.site, true))
        return false;
    int is_strided = origin.is_in_call ? 1 : record_backward(args, result, spelling);
    if (is_strided < 0)
        return false;
    bool may_copy =
        plan->hiding == PY_HIDES_ANYWAY || (plan->hiding == PY_HIDES_IF_STRIDED && is_strided);
    return !may_copy ||
           py_done(PY_APPLY(py_loans.note_operator, spelling, plan->overload, args, result));
}

/* An operator of the backward pass fails at the line of the forward call that it serves. */
static void report_failure(PyObject *overload, PyObject *args, PyObject *kwargs) {
    if (origin.is_in_call || !PyErr_ExceptionMatches(PyExc_Exception))
        return;
    PY_AUTO PyObject *error = py_take_error();
    bool is_reported = follow_engine() &&
                       (!origin.site || py_done(PY_APPLY(py_loans.report_backward_failure,
                                                         origin.site, origin.spelling, overload,
                                                         args, kwargs ? kwargs : Py_None, error)));
    py_resume_error(error, py_guard(is_reported));
}

/* An operator's hash is written in Python, so its plan is filed by its identity. */
static PyObject *plan_for(PyObject *overload) {
    PyObject *known = py_look_up(py_loans.operator_plans, PyLong_FromVoidPtr(overload));
    return known || PyErr_Occurred() ? known : PY_APPLY(py_loans.plan_operator, overload);
}

static PyObject *dispatch(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *overload, *types, *positional, *kwargs;
    if (!PyArg_UnpackTuple(arguments, "_torch_dispatch", 4, 4, &overload, &types, &positional,
                           &kwargs))
        return NULL;
    PY_AUTO PyObject *args = PySequence_Tuple(positional);
    PY_AUTO PyObject *entry = args ? plan_for(overload) : NULL;
    operator_plan plan = {.overload = overload, .function = overload};
    if (!args || (entry ? !PyArg_ParseTuple(entry, "OOpi", &plan.overload, &plan.function,
                                            &plan.is_composite, &plan.hiding)
                        : !py_guard(false)))
        return NULL;
    if (plan.is_composite && PyObject_Not(types))
        return PY_APPLY(py_loans.run_composite, overload, args, kwargs);
    kwargs = PyDict_Check(kwargs) ? kwargs : NULL;
    py_torch_lap lap = py_torch_start_lap();
    PY_AUTO PyObject *result = PyObject_Call(plan.function, args, kwargs);
    py_torch_end_lap(lap);
    if (!result) {
        report_failure(overload, args, kwargs);
        return NULL;
    }
    return py_guard(record(&plan, args, result)) ? Py_NewRef(result) : NULL;
}

PyMethodDef py_torch_operator_functions[] = {
    {"_torch_dispatch", dispatch, METH_VARARGS, "The dispatch mode's handler."}, {NULL}};
