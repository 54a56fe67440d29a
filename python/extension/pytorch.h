/* The path that each of PyTorch's calls takes under a watch. What only some calls need is in
 * _frameworks/pytorch/, and reaches this through loans and plans. */
#ifndef PY_PYTORCH_H
#define PY_PYTORCH_H

#include "stack.h"

/* ---- pytorch_shadows.c ---- */

/* Where a tensor lies. `layout` is a tuple of its shape, strides, offset and dtype, the last as one
 * of ours. Both are NULL if the tensor has no plain storage, as a sparse or a batched one. */
typedef struct py_placement {
    PyObject *storage, *layout;
} py_placement;

static inline void py_placement_drop(py_placement *placement) {
    Py_XDECREF(placement->storage);
    Py_XDECREF(placement->layout);
}

/* `PY_PLACEMENT(name);` declares an empty placement, which is dropped as it leaves its scope. */
#define PY_PLACEMENT(name) __attribute__((cleanup(py_placement_drop))) py_placement name = {0}

bool py_torch_locate(PyObject *tensor, py_placement *placement);

/* Whether a located tensor has the shape of this shadow. */
bool py_torch_has_shape(const py_placement *placement, PyObject *shadow);

/* Whether a located tensor's storage has shadows. */
bool py_torch_is_known(const py_placement *placement);

/* The Family of a tensor's storage, or None. */
PyObject *py_torch_family_of(PyObject *tensor);

/* Notes that the backward pass at `site` has handed on this tensor, whose storage was thereby read.
 * A view of that storage gets its shadow, in the name of this call, only if one is asked for.
 * Returns whether the storage is known, or -1. */
int py_torch_hand_on(PyObject *tensor, PyObject *site, PyObject *spelling);

/* The parts of an sw_event that a placement does not give. Any but `spelling` may be NULL. */
typedef struct py_torch_event {
    PyObject *spelling;
    PyObject *site; /* It is that of a backward pass. Otherwise the recorder's is used. */
    sw_event_kind kind;
    PyObject *inputs, *dims, *windows, *axes;
} py_torch_event;

/* Returns the shadow of an operation's located result, or None if the engine refuses its layout.
 * Over a storage that is known, the result is just a view. */
PyObject *py_torch_record(PyObject *tensor, const py_placement *placement, py_torch_event event);

/* The tensor's shadow, which is made if need be, or None; and a list of the shadows of those
 * tensors that have one. */
PyObject *py_torch_shadow_of(PyObject *tensor);
PyObject *py_torch_shadows_of(PyObject *tensors);

/* Returns the shadow that a tensor has already, or None, and says whether its storage is known. If
 * so, that counts as read. */
PyObject *py_torch_read_filed(PyObject *tensor, bool *is_known);

/* Files `shadow`, which the same view of `source` gave, for PyTorch's result. One that changed
 * nothing is left out of the history, unless `is_telling`. Returns whether the two agree, or -1. */
int py_torch_assign(PyObject *tensor, PyObject *shadow, PyObject *source, bool is_telling);

/* Tells the watches that a list of shadows was read. */
void py_torch_read(PyObject *shadows);

/* ---- pytorch_arguments.c ---- */

/* A Call of calls.py, and its fields, which it lends. */
typedef struct py_torch_call {
    PyObject *object;
    PyObject *function, *operation, *site, *args, *kwargs, *tensors, *inputs;
    bool hides_copies; /* It has run under the dispatch mode. */
} py_torch_call;

/* Makes a Call, and leaves the recorder at its site. */
PyObject *py_torch_call_new(PyObject *function, PyObject *operation, PyObject *site, PyObject *args,
                            PyObject *kwargs);
bool py_torch_call_open(PyObject *object, py_torch_call *call);

/* Whether the call has tensors, and each has a shadow. */
bool py_torch_sees_everything(const py_torch_call *call);

/* Lists the tensors among some values and in the lists among them; or those of one result. */
PyObject *py_torch_tensors_in(PyObject *values);
PyObject *py_torch_results_in(PyObject *result);

/* Runs the same call on the shadows, or returns None if the engine lacks the operation. One that
 * `works_in_place` on a layout is run on a new shadow. */
PyObject *py_torch_replay(const py_torch_call *call, bool works_in_place);

/* ---- pytorch_results.c ---- */

/* These are the members of Treatment and of Hiding in plans.py. */
typedef enum py_treatment {
    PY_IGNORE,
    PY_FOLLOW,
    PY_VIEW,
    PY_RELAYOUT,
    PY_INDEX,
    PY_CONVERSION,
    PY_WRITE,
    PY_COMPUTE
} py_treatment;

typedef enum py_hiding {
    PY_HIDES_NOTHING,
    PY_HIDES_IF_AUTOCAST,
    PY_HIDES_IF_STRIDED,
    PY_HIDES_ANYWAY
} py_hiding;

/* A Plan of plans.py, which describes these fields and lends them. */
typedef struct py_torch_plan {
    PyObject *operation, *spelling;
    int treatment, hiding;
    PyObject *kind, *dims, *windows, *signature;
    PyObject *write, *write_axes;
    int is_foreach, may_be_pointwise, reads_inputs, may_copy, is_telling;
    PyObject *before, *after;
} py_torch_plan;

/* Tells the watches what a call that has succeeded did. */
bool py_torch_record_call(const py_torch_plan *plan, const py_torch_call *call, PyObject *result);

/* ---- pytorch_writes.c ---- */

/* These record what a call wrote to its first argument, and mark the nodes that this made. */
bool py_torch_record_write(const py_torch_plan *plan, const py_torch_call *call);
bool py_torch_mark_write(const py_torch_call *call);

/* ---- pytorch_nodes.c ---- */

/* The fields of an Origin. */
enum {
    PY_ORIGIN_SOURCE,
    PY_ORIGIN_TIME,
    PY_ORIGIN_PASSES,
    PY_ORIGIN_TOKEN,
    PY_ORIGIN_HIDING
};

/* Leaves the call on the nodes of these results. `operands` is for their Origin, or NULL. */
bool py_torch_mark(const py_torch_call *call, PyObject *results, PyObject *operands);

/* The Source of the call that made a node, or None. A node that is not the last of its call has one
 * only if `may_be_inner`, once it has been prepared for a pass. */
PyObject *py_torch_source_of(PyObject *node, bool may_be_inner);

/* Is told of each node that Python sees for the first time, for the sake of teardown.py. */
bool py_torch_meet(PyObject *node);

/* ---- pytorch_calls.c ---- */

/* After `PY_HIDDEN_FROM_MODES(name);` and to the end of its scope, other modes and subclasses do
 * not see the recorder's questions to a tensor. `name` is NULL on failure. */
#define PY_HIDDEN_FROM_MODES(name)                                                                 \
    __attribute__((cleanup(py_torch_show_modes))) PyObject *const name = py_torch_hide_from_modes()
PyObject *py_torch_hide_from_modes(void);
void py_torch_show_modes(PyObject *const *manager);

/* ---- pytorch_operators.c ---- */

/* What a thread's operators are put down to: a Site and a spelling, or NULL for nothing. In the
 * autograd engine itself they follow the node that is running. */
typedef struct py_torch_origin {
    PyObject *site, *spelling;
    bool is_in_call;
} py_torch_origin;

static inline void py_torch_origin_drop(py_torch_origin *origin) {
    Py_XDECREF(origin->site);
    Py_XDECREF(origin->spelling);
}

/* Exchanges this thread's origin for another. The references go with them. */
void py_torch_swap_origin(py_torch_origin *other);

/* Puts this thread's operators down to the call that made a node of the backward pass. Returns the
 * thread's origin, or NULL on failure. */
const py_torch_origin *py_torch_follow_node(PyObject *node);

/* Switches the dispatch mode on, unless it or one of the program's own is on already. Returns
 * whether it did, or -1. */
int py_torch_push_dispatch_mode(void);

/* Returns the shadow of a result of the backward pass, or None. It takes after the first input that
 * has its shape. */
PyObject *py_torch_record_gradient(PyObject *tensor, PyObject *inputs, PyObject *site,
                                   PyObject *spelling);

/* Whether PyTorch's kernels take this shadow's tensor as it lies. */
bool py_torch_lies_plainly(PyObject *shadow);

/* ---- pytorch_timing.c ---- */

/* A stretch of PyTorch's own work. At its end the watches are told how long it took, unless they
 * have been told of the calls or the operators in it. */
typedef struct py_torch_lap {
    int64_t start;
    uint64_t earlier_laps;
} py_torch_lap;

py_torch_lap py_torch_start_lap(void);
void py_torch_end_lap(py_torch_lap lap);

#endif
