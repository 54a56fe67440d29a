/* The taps themselves, which are constants in the user's code and are applied as `tap[value]`.
 *
 * For an item, an attribute, a call or an update, the tap gives the value itself or a *proxy*,
 * which does the one operation and concludes it. A proxy has no frame, so tracebacks and warnings
 * stay as they were. An operator is left to the interpreter, since NumPy reuses a temporary only
 * then: in `(~tap)[tap[a] + tap[b]]`, `~tap` opens a *record* of the operands and the result. */
#include "taps.h"

#include "base/clock.h"

enum {
    MOST_SPARES = 16,
    LEAST_REUSED_BYTES = 256 * 1024 /* NPY_MIN_ELIDE_BYTES */
};

/* The start of a proxy and of a record. */
typedef struct pending {
    PyObject ob_base;
    py_tap *tap;
    struct pending *outer;
} pending;

typedef struct proxy {
    pending base;
    PyObject *value;
    py_callee callee;
    PyObject *arguments, *keywords; /* These are borrowed, while the call runs. */
} proxy;

typedef struct record {
    pending base;
    int count;
    bool is_open, has_stand_in;
    PyObject *operands[2];
    py_stand_in stand_ins[2];
    int64_t start;
} record;

typedef union {
    proxy proxy;
    record record;
} either;

static pending *spares[MOST_SPARES];
static int spare_count;
static PyTypeObject *tap_type, *proxy_type, *record_type;
static PyObject *get_item, *set_item, *get_attribute, *set_attribute, *no_name;
static _Thread_local pending *open_records, *running_calls;

static void push(pending **stack, pending *item) {
    item->outer = *stack;
    *stack = item;
}

/* The item is on top, unless greenlets take turns. */
static void pop(pending **stack, const pending *item) {
    while (*stack && *stack != item)
        stack = &(*stack)->outer;
    if (*stack)
        *stack = item->outer;
}

/* Proxies and records come and go with every operation, so the memory of a few is kept. */
static pending *new_pending(PyTypeObject *type, py_tap *tap) {
    pending *self = spare_count ? spares[--spare_count] : PyObject_Malloc(sizeof(either));
    if (!self)
        return (pending *)PyErr_NoMemory();
    PyObject_Init((PyObject *)self, type);
    self->tap = (py_tap *)Py_NewRef((PyObject *)tap);
    return self;
}

static void free_pending(pending *self) {
    Py_DECREF((PyObject *)Py_TYPE((PyObject *)self));
    Py_DECREF((PyObject *)self->tap);
    if (spare_count < MOST_SPARES)
        spares[spare_count++] = self;
    else
        PyObject_Free(self);
}

/* Says whether a value neither is an array nor is a container. */
static bool is_opaque(PyObject *value) {
    py_sort sort = py_sort_of(value);
    return sort == PY_SORT_PLAIN || sort == PY_SORT_USERS || sort == PY_SORT_LIBRARY;
}

/* Returns the start of an operation on a value. Only those on NumPy's arrays are timed. */
static int64_t start_on(PyObject *value) {
    return py_sort_of(value) == PY_SORT_NDARRAY ? swi_nanoseconds() : 0;
}

/* ---- Proxies ---- */

static PyObject *new_proxy(py_tap *tap, PyObject *value, py_callee callee) {
    proxy *self = (proxy *)new_pending(proxy_type, tap);
    if (self) {
        self->value = Py_NewRef(value);
        self->callee = callee;
    }
    return (PyObject *)self;
}

static void proxy_dealloc(PyObject *object) {
    proxy *self = (proxy *)object;
    Py_DECREF(self->value);
    free_pending(&self->base);
}

/* Concludes the getting or the setting of an item or an attribute. */
static PyObject *conclude_access(const proxy *self, py_operation operation, PyObject *result) {
    operation.tap = self->base.tap;
    operation.operands[0] = self->value;
    return self->callee.is_users ? result : py_conclude(&operation, result);
}

/* In `a[i] += v` the item is a proxy too, which does the update. This takes over `item`. */
static PyObject *to_be_updated(const proxy *self, PyObject *item) {
    if (!item || self->base.tap->function == Py_None)
        return item;
    PY_AUTO PyObject *owned = item;
    return new_proxy(self->base.tap, owned, (py_callee){0});
}

static int conclude_set(const proxy *self, py_operation operation, int status) {
    PY_AUTO PyObject *done = conclude_access(self, operation, status ? NULL : Py_NewRef(Py_None));
    return done ? 0 : -1;
}

static PyObject *proxy_get_item(PyObject *object, PyObject *index) {
    const proxy *self = (proxy *)object;
    /* An integer gives an element or a view, which takes less time than reading the clock. */
    int64_t start = PyLong_CheckExact(index) ? 0 : start_on(self->value);
    PyObject *item = PyObject_GetItem(self->value, index);
    /* To take one element of an ndarray is only to read it. */
    if (item && py_sort_of(self->value) == PY_SORT_NDARRAY && is_opaque(item)) {
        py_keep_awake(self->base.tap->owner);
        py_read_array(self->value, PY_SORT_NDARRAY);
        return to_be_updated(self, item);
    }
    py_operation operation = {.kind = PY_TAP_GET_ITEM,
                              .name = no_name,
                              .function = get_item,
                              .count = 2,
                              .operands = {NULL, index},
                              .start = start};
    return to_be_updated(self, conclude_access(self, operation, item));
}

static int proxy_set_item(PyObject *object, PyObject *index, PyObject *value) {
    const proxy *self = (proxy *)object;
    if (!value)
        return PyObject_DelItem(self->value, index);
    py_operation operation = {.kind = PY_TAP_SET_ITEM,
                              .name = no_name,
                              .function = set_item,
                              .count = 3,
                              .operands = {NULL, index, value},
                              .start = start_on(self->value)};
    return conclude_set(self, operation, PyObject_SetItem(self->value, index, value));
}

/* The interpreter asks a callable for its name, to word an error about the arguments. */
static PyObject *proxy_get_attribute(PyObject *object, PyObject *name) {
    const proxy *self = (proxy *)object;
    PyObject *attribute = PyObject_GetAttr(self->value, name);
    py_operation operation = {
        .kind = PY_TAP_GET_ATTRIBUTE, .name = name, .function = get_attribute, .count = 1};
    return self->base.tap->kind == PY_TAP_CALL
               ? attribute
               : to_be_updated(self, conclude_access(self, operation, attribute));
}

static PyObject *proxy_text(PyObject *object) {
    return PyObject_Str(((proxy *)object)->value);
}

static int proxy_set_attribute(PyObject *object, PyObject *name, PyObject *value) {
    const proxy *self = (proxy *)object;
    int status = PyObject_SetAttr(self->value, name, value);
    py_operation operation = {.kind = PY_TAP_SET_ATTRIBUTE,
                              .name = name,
                              .function = set_attribute,
                              .count = 2,
                              .operands = {NULL, value}};
    return value ? conclude_set(self, operation, status) : status;
}

/* Every update is rewritten as an addition, and the tap knows what it was. */
static PyObject *proxy_update(PyObject *object, PyObject *value) {
    if (Py_TYPE(object) != proxy_type)
        Py_RETURN_NOTIMPLEMENTED;
    const proxy *self = (proxy *)object;
    py_tap *tap = self->base.tap;
    py_operation operation = {.tap = tap,
                              .kind = PY_TAP_AUGMENTED,
                              .name = tap->name,
                              .function = tap->function,
                              .count = 2,
                              .operands = {self->value, value},
                              .start = start_on(self->value)};
    return py_conclude(&operation,
                       PyObject_CallFunctionObjArgs(tap->function, self->value, value, NULL));
}

/* The interpreter has counted the call of the proxy towards the limit of recursion, which a
 * recursion through a library's wrapper, such as lru_cache, would then reach too soon. */
static PyObject *call_through(proxy *self, PyObject *arguments, PyObject *keywords) {
    self->arguments = arguments;
    self->keywords = keywords;
    push(&running_calls, &self->base);
    Py_LeaveRecursiveCall();
    PyObject *result = PyObject_Call(self->value, arguments, keywords);
    if (Py_EnterRecursiveCall(""))
        Py_CLEAR(result);
    pop(&running_calls, &self->base);
    return result;
}

static PyObject *proxy_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    proxy *self = (proxy *)object;
    py_tap *tap = self->base.tap;
    PyObject *receiver = self->callee.receiver;
    bool is_method = receiver && py_sort_of(receiver) >= PY_SORT_NDARRAY;
    if (tap->flags & PY_TAP_READS_VARIABLES)
        py_read_all_arrays();
    int64_t start = swi_nanoseconds();
    PyObject *result = call_through(self, arguments, keywords);
    py_operation operation = {.tap = tap,
                              .kind = is_method ? PY_TAP_METHOD : PY_TAP_CALL,
                              .name = tap->name,
                              .function = self->value,
                              .identity = self->callee.identity,
                              .count = is_method,
                              .operands = {receiver},
                              .arguments = arguments,
                              .keywords = keywords,
                              .start = start};
    return py_conclude(&operation, result);
}

static PyObject *calls_in_progress(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *list = PyList_New(0);
    for (const pending *each = running_calls; each && list; each = each->outer) {
        const proxy *call = (const proxy *)each;
        py_append(&list, PyTuple_Pack(3, call->value, call->arguments,
                                      call->keywords ? call->keywords : Py_None));
    }
    return list;
}

/* ---- Records ---- */

static PyObject *open_record(PyObject *tap) {
    record *self = (record *)new_pending(record_type, (py_tap *)tap);
    if (self) {
        self->count = 0;
        self->start = 0;
        self->is_open = true;
        self->has_stand_in = false;
        self->stand_ins[0].shadow = self->stand_ins[1].shadow = NULL;
        push(&open_records, &self->base);
    }
    return (PyObject *)self;
}

static bool may_be_reused(PyObject *value) {
    if (Py_REFCNT(value) > 1 || py_sort_of(value) != PY_SORT_NDARRAY)
        return false;
    const py_ndarray *array = (py_ndarray *)value;
    for (int d = 0; d < array->rank && !array->base; d++)
        if (array->shape[d] * array->strides[d] >= LEAST_REUSED_BYTES)
            return py_is_listening();
    return false;
}

/* Returns the shadow that stands for the array, or None. */
static PyObject *stand_in_for(PyObject *array, py_stand_in *stand_in) {
    py_type_facts facts = py_facts_of_type(Py_TYPE(array));
    const py_entry *entry = py_find_entry(array);
    *stand_in = (py_stand_in){.index = facts.index,
                              .layout = py_hash_layout(array, facts),
                              .origin = entry ? entry->origin : (py_origin){0}};
    PyObject *shadow = entry ? py_shadow_in(py_find_entry(array))
                             : py_tell_listener("meet", Py_BuildValue("iO", facts.index, array));
    stand_in->shadow = shadow && py_is_tensor(shadow) ? shadow : NULL;
    return shadow;
}

static PyObject *add_operand(py_tap *tap, PyObject *value) {
    record *self = (record *)open_records;
    if (!self || self->base.tap != tap || self->count == tap->arity)
        return Py_NewRef(value);
    /* With no adapter for it, an array is a library's object like any other. */
    if (Py_REFCNT(value) == 1 && py_sort_of(value) == PY_SORT_LIBRARY && !py_is_listening())
        return Py_NewRef(value);
    py_stand_in *stand_in = &self->stand_ins[self->count];
    PyObject *kept = may_be_reused(value) ? stand_in_for(value, stand_in) : Py_NewRef(value);
    if (!kept)
        return NULL;
    self->has_stand_in |= stand_in->shadow != NULL;
    self->operands[self->count++] = kept;
    if (self->count == tap->arity &&
        (self->has_stand_in || !is_opaque(self->operands[0]) || !is_opaque(value)))
        self->start = swi_nanoseconds();
    return Py_NewRef(value);
}

/* It takes over `result`, as py_conclude does. */
static PyObject *close_record(record *self, PyObject *result) {
    py_tap *tap = self->base.tap;
    self->is_open = false;
    pop(&open_records, &self->base);
    if (self->count < tap->arity)
        return result;
    if (result && !self->has_stand_in && is_opaque(result) && is_opaque(self->operands[0]) &&
        is_opaque(self->operands[self->count - 1]))
        return result;
    py_operation operation = {.tap = tap,
                              .kind = PY_TAP_OPERATOR,
                              .name = tap->name,
                              .function = tap->function,
                              .count = self->count,
                              .operands = {self->operands[0], self->operands[self->count - 1]},
                              .stand_ins = self->has_stand_in ? self->stand_ins : NULL,
                              .start = self->start};
    return py_conclude(&operation, result);
}

static PyObject *record_result(PyObject *self, PyObject *result) {
    return close_record((record *)self, Py_NewRef(result));
}

/* A comparison stays one, as `~tap == (...)`, since Python 3.11 places its errors otherwise. */
static PyObject *record_comparison(PyObject *self, PyObject *result, int Py_UNUSED(operation)) {
    return record_result(self, result);
}

/* A record that is still open is being dropped by the interpreter, on its way to a handler. */
static void record_dealloc(PyObject *object) {
    record *self = (record *)object;
    if (self->is_open && PyErr_Occurred())
        close_record(self, NULL);
    else if (self->is_open)
        pop(&open_records, &self->base);
    for (int i = 0; i < self->count; i++)
        Py_DECREF(self->operands[i]);
    free_pending(&self->base);
}

/* ---- Taps ---- */

static PyObject *tap_callable(py_tap *tap, PyObject *callable) {
    py_callee callee = py_inspect_callee(callable);
    if (!callee.is_users)
        return py_is_listening() ? new_proxy(tap, callable, callee) : Py_NewRef(callable);
    py_wake_callees(tap->owner);
    return Py_NewRef(callable);
}

static PyObject *apply_tap(PyObject *object, PyObject *value) {
    py_tap *tap = (py_tap *)object;
    switch (tap->kind) {
    case PY_TAP_OPERATOR:
        return add_operand(tap, value);
    case PY_TAP_CALL:
        return tap_callable(tap, value);
    case PY_TAP_READ:
        py_read_value(tap, value);
        if (!(tap->flags & PY_TAP_RESIZES))
            return Py_NewRef(value);
        /* This one says whether the call that follows must be made plain. */
        if (py_sort_of(value) != PY_SORT_NDARRAY)
            Py_RETURN_FALSE;
        py_forget_array(value);
        Py_RETURN_TRUE;
    case PY_TAP_AUGMENTED:
        /* The interpreter appends to a string in place, if nothing else holds it. */
        if (PyUnicode_CheckExact(value) && !PyUnicode_CompareWithASCIIString(tap->name, "+="))
            return Py_NewRef(value);
        return new_proxy(tap, value, (py_callee){0});
    default: {
        bool is_users = py_sort_of(value) < PY_SORT_LIBRARY;
        if (is_users && tap->function == Py_None)
            return Py_NewRef(value);
        return new_proxy(tap, value, (py_callee){.is_users = is_users});
    }
    }
}

static PyObject *tap_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    static uint32_t serial;
    PyObject *owner, *name, *function;
    int kind, flags;
    if (!PyArg_ParseTuple(args, "O!iUOi", py_switch_type, &owner, &kind, &name, &function, &flags))
        return NULL;
    py_tap *self = (py_tap *)PyType_GenericAlloc(type, 0);
    if (self) {
        self->owner = (py_switch *)Py_NewRef(owner);
        self->kind = (py_tap_kind)kind;
        self->name = Py_NewRef(name);
        self->function = Py_NewRef(function);
        self->flags = flags;
        self->arity = flags & PY_TAP_IS_UNARY ? 1 : 2;
        self->serial = ++serial;
    }
    return (PyObject *)self;
}

static void tap_dealloc(PyObject *object) {
    py_tap *self = (py_tap *)object;
    Py_DECREF((PyObject *)self->owner);
    Py_DECREF(self->name);
    Py_DECREF(self->function);
    py_free_instance(object);
}

static bool add_types(PyObject *module) {
    static PyType_Slot tap_slots[] = {{Py_tp_new, tap_new},
                                      {Py_tp_dealloc, tap_dealloc},
                                      {Py_mp_subscript, apply_tap},
                                      {Py_nb_invert, open_record},
                                      {Py_tp_methods, py_inert_methods},
                                      {Py_bf_getbuffer, py_get_empty_buffer},
                                      {0}};
    static PyType_Slot proxy_slots[] = {{Py_tp_dealloc, proxy_dealloc},
                                        {Py_mp_subscript, proxy_get_item},
                                        {Py_mp_ass_subscript, proxy_set_item},
                                        {Py_tp_getattro, proxy_get_attribute},
                                        {Py_tp_setattro, proxy_set_attribute},
                                        {Py_tp_str, proxy_text},
                                        {Py_nb_add, proxy_update},
                                        {Py_tp_call, proxy_call},
                                        {0}};
    static PyType_Slot record_slots[] = {{Py_tp_dealloc, record_dealloc},
                                         {Py_mp_subscript, record_result},
                                         {Py_tp_richcompare, record_comparison},
                                         {0}};
    unsigned closed = Py_TPFLAGS_DISALLOW_INSTANTIATION;
    tap_type = py_add_type(module, "stridewise._core._Tap", sizeof(py_tap), 0, tap_slots);
    if (tap_type)
        proxy_type =
            py_add_type(module, "stridewise._core._Proxy", sizeof(proxy), closed, proxy_slots);
    if (proxy_type)
        record_type =
            py_add_type(module, "stridewise._core._Record", sizeof(record), closed, record_slots);
    return record_type != NULL;
}

bool py_init_taps(PyObject *module) {
    static PyMethodDef functions[] = {{"_calls_in_progress", calls_in_progress, METH_NOARGS,
                                       "This thread's tapped calls, innermost first."},
                                      {NULL}};
    return (no_name = PyUnicode_FromString("")) &&
           (get_item = py_imported("_operator", "getitem")) &&
           (set_item = py_imported("_operator", "setitem")) &&
           (get_attribute = py_imported("builtins", "getattr")) &&
           (set_attribute = py_imported("builtins", "setattr")) && py_init_tap_types(module) &&
           py_init_tap_table(module) && py_init_tap_switches(module) && add_types(module) &&
           PyModule_AddFunctions(module, functions) == 0;
}
