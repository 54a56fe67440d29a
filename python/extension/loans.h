/* What the doctor's Python modules lend to the extension, which cannot import PyTorch and leaves
 * all that is rare to them. Each module lends its part as it is imported. */
#ifndef PY_LOANS_H
#define PY_LOANS_H

#include "binding.h"

/* Each loan has the name under which `_core._lend` is given it, and is None until then. */
// clang-format off
#define PY_LOANS(X)                                                                                \
    /* _doctor/guard.py */                                                                         \
    X(guarded) X(hide_our_frames)                                                                  \
    /* _diagnosis/sites.py and trampoline.py */                                                    \
    X(Site) X(classify_frame) X(module_names) X(name_module) X(as_written) X(nested_codes)         \
    X(nest) X(entries) X(note_entry) X(launched) X(trampolines) X(new_trampoline)                  \
    /* _frameworks/pytorch/shadows.py */                                                           \
    X(Tensor) X(Size) X(strided) X(plain_types) X(dtypes) X(constant_types) X(constants)           \
    X(families) X(unwatched_spelling) X(has_fake_tensors) X(Parameter)                             \
    /* _frameworks/pytorch/calls.py and nodes.py */                                                \
    X(Call) X(engine) X(is_integer) X(is_refusal) X(FunctionBase) X(Origin) X(Visit)               \
    X(origin_key) X(visit_key) X(source_key) X(hooked_key) X(inspected_key) X(counts) X(sources)   \
    X(Source) X(sweep_sources) X(hold_edges) X(leave_note) X(mark_write_to_view) X(count_update)   \
    X(is_grad_enabled)                                                                             \
    /* _frameworks/pytorch/plans.py */                                                             \
    X(plans) X(plan_function) X(operator_plans) X(plan_operator) X(node_sorts) X(aliases)          \
    X(note_use) X(record_write) X(record_side_writes) X(record_creation) X(record_conversion)      \
    X(note_copy) X(note_graphless) X(note_graph) X(note_unwatched) X(note_operator) X(note_edit)   \
    /* _frameworks/pytorch/modes.py and passes.py */                                               \
    X(sessions) X(compiler_scope) X(defers) X(run_unrecorded) X(report_failure) X(run_composite)   \
    X(report_backward_failure) X(dispatch_mode) X(DisableTorchFunction) X(tracing_state)           \
    X(is_autocast_on) X(dispatch_depth) X(push_dispatch_mode) X(pop_dispatch_mode)                 \
    X(current_node)

/* The attributes and keys that each call looks up, as interned strings. */
#define PY_NAMES(X)                                                                                \
    X(__enter__) X(__exit__) X(_base) X(_is_compiling_flag) X(_sequence_nr) X(backward)            \
    X(copied_in) X(detach) X(device) X(dtype) X(f_back) X(f_globals) X(f_lasti) X(f_locals)        \
    X(frees) X(grad_fn) X(inplace) X(is_contiguous) X(is_cpu) X(layout) X(max_norm) X(metadata)    \
    X(most_sources) X(name) X(nbytes)                                                              \
    X(next_functions) X(operation) X(out) X(passes) X(post_if_due) X(process) X(register_hook)     \
    X(register_prehook) X(requires_grad) X(self) X(shape) X(site) X(storage_offset) X(stride)      \
    X(token) X(untyped_storage)
// clang-format on

#define PY_FIELD(name) PyObject *name;
extern struct py_loans { PY_LOANS(PY_FIELD) } py_loans;
extern struct py_names { PY_NAMES(PY_FIELD) } py_names;

/* Calls a function, or a method, with any positional arguments. */
#define PY_APPLY(...) PyObject_CallFunctionObjArgs(__VA_ARGS__, NULL)
#define PY_SEND(...) PyObject_CallMethodObjArgs(__VA_ARGS__, NULL)

/* Drops the result of a call that was made for its effect, and says whether it succeeded. */
static inline bool py_done(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}

/* Drops a result, and returns its truth, or -1 with an exception set. */
static inline int py_truth(PyObject *result) {
    PY_AUTO PyObject *owned = result;
    return owned ? PyObject_IsTrue(owned) : -1;
}

/* Makes an instance of a named tuple from a tuple of its fields, which it takes over. */
PyObject *py_named_tuple(PyObject *type, PyObject *fields);

/* The value of `key`, which it takes over, in a dict; NULL with no exception if there is none. */
PyObject *py_look_up(PyObject *dict, PyObject *key);

/* Takes the exception that is set, with its traceback, and sets it again. */
PyObject *py_take_error(void);
void py_restore_error(PyObject *error);

/* Sets a taken exception again after the recorder has looked at it. If that failed, its exception
 * stays instead, as an interruption must, unless the stack only had no room for the recorder. */
void py_resume_error(PyObject *error, bool has_succeeded);

/* Ends a piece of the recorder's own work as `with guarded:` does. Returns false only if an
 * exception is left, which is then the program's. */
bool py_guard(bool has_succeeded);

#endif
