/* The shadow of each PyTorch tensor, filed as _frameworks/pytorch/shadows.py describes. */
#include "pytorch.h"

#include <structmember.h>

enum {
    MOST_VIEWS = 128
};

/* The fields of a placement's layout. */
enum {
    SHAPE,
    STRIDES,
    OFFSET,
    DTYPE
};

/* A family refers to nothing that leads back to it, so the collector need not know of it. */
typedef struct {
    PyObject ob_base;
    PyObject *first, *first_layout;
    PyObject *views;   /* Most storages have one view, and this dict is made for a second. */
    PyObject *storage; /* This is a weak reference, which forgets the family. */
    PyObject *copied_in, *array;
    PyObject *site, *spelling; /* of the backward call that last handed the storage on, or NULL */
    PyObject *weak_references;
} shadow_family;

static PyTypeObject *family_type;

static void family_dealloc(PyObject *object) {
    shadow_family *family = (shadow_family *)object;
    if (family->weak_references)
        PyObject_ClearWeakRefs(object);
    Py_XDECREF(family->storage);
    Py_XDECREF(family->views);
    Py_XDECREF(family->first);
    Py_XDECREF(family->first_layout);
    Py_XDECREF(family->copied_in);
    Py_XDECREF(family->array);
    Py_XDECREF(family->site);
    Py_XDECREF(family->spelling);
    py_free_instance(object);
}

static PyObject *forget_family(PyObject *key, PyObject *Py_UNUSED(reference)) {
    if (PyDict_DelItem(py_loans.families, key) < 0)
        PyErr_Clear();
    Py_RETURN_NONE;
}

static PyObject *new_family(const py_placement *placement, PyObject *first) {
    PyObject *storage = placement->storage;
    static PyMethodDef forget = {"forget_family", forget_family, METH_O, NULL};
    PY_AUTO PyObject *key = PyLong_FromVoidPtr(storage);
    PY_AUTO PyObject *callback = key ? PyCFunction_New(&forget, key) : NULL;
    PY_AUTO PyObject *object = callback ? PyType_GenericAlloc(family_type, 0) : NULL;
    shadow_family *family = (shadow_family *)object;
    if (!family)
        return NULL;
    family->first = Py_NewRef(first);
    family->first_layout = Py_NewRef(placement->layout);
    bool is_filed = (family->storage = PyWeakref_NewRef(storage, callback)) &&
                    PyDict_SetItem(py_loans.families, key, object) == 0;
    return is_filed ? Py_NewRef(object) : NULL;
}

/* Returns NULL with no exception if the storage is not known. */
static PyObject *family_over(PyObject *storage) {
    return py_look_up(py_loans.families, PyLong_FromVoidPtr(storage));
}

/* Makes room in a full family, which keeps its first views and its latest. */
static bool drop_middle_view(PyObject *views) {
    PyObject *layout = NULL;
    Py_ssize_t position = 0;
    for (int passed = 0; passed <= MOST_VIEWS / 2; passed++)
        PyDict_Next(views, &position, &layout, NULL);
    PY_AUTO PyObject *held = Py_NewRef(layout);
    return PyDict_DelItem(views, held) == 0;
}

/* Lends the family's dict of shadows by layout. */
static PyObject *views_of(shadow_family *family) {
    PY_AUTO PyObject *views =
        family->views ? NULL : Py_BuildValue("{OO}", family->first_layout, family->first);
    if (views && !family->views)
        family->views = Py_NewRef(views);
    return family->views;
}

static PyObject *get_views(PyObject *family, void *Py_UNUSED(closure)) {
    return Py_XNewRef(views_of((shadow_family *)family));
}

/* Lends the shadow with this layout. Returns NULL with no exception if there is none. */
static PyObject *view_in(const shadow_family *family, PyObject *layout) {
    if (family->views)
        return PyDict_GetItemWithError(family->views, layout);
    return PyObject_RichCompareBool(family->first_layout, layout, Py_EQ) > 0 ? family->first : NULL;
}

/* `*family` is that of the placement's storage. If it is NULL, it gets a new one. */
static bool file(PyObject **family, const py_placement *placement, PyObject *shadow) {
    if (!*family)
        return (*family = new_family(placement, shadow)) != NULL;
    PyObject *views = views_of((shadow_family *)*family);
    return views && (PyDict_Size(views) < MOST_VIEWS || drop_middle_view(views)) &&
           PyDict_SetItem(views, placement->layout, shadow) == 0;
}

static int is_plain(PyObject *tensor) {
    int has_plain_type = PySequence_Contains(py_loans.plain_types, (PyObject *)Py_TYPE(tensor));
    if (has_plain_type <= 0)
        return has_plain_type;
    PY_AUTO PyObject *layout = PyObject_GetAttr(tensor, py_names.layout);
    return layout ? layout == py_loans.strided : -1;
}

/* PyTorch raises RuntimeError when it is asked for a storage or sizes that do not exist, as those
 * of a nested tensor. */
static bool is_only_missing(void) {
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_RuntimeError) &&
        !PyErr_ExceptionMatches(PyExc_RecursionError))
        PyErr_Clear();
    return !PyErr_Occurred();
}

/* A symbolic size cannot be hashed, and asking for its value would change the program's trace. */
static bool are_integers(PyObject *tuple) {
    for (Py_ssize_t i = PyTuple_Size(tuple); i-- > 0;)
        if (!PyLong_CheckExact(PyTuple_GetItem(tuple, i)))
            return false;
    return true;
}

bool py_torch_locate(PyObject *tensor, py_placement *placement) {
    if (is_plain(tensor) <= 0)
        return is_only_missing();
    PY_AUTO PyObject *dtype = py_look_up(py_loans.dtypes, PyObject_GetAttr(tensor, py_names.dtype));
    PY_AUTO PyObject *shape = dtype ? PyObject_GetAttr(tensor, py_names.shape) : NULL;
    PY_AUTO PyObject *strides = shape ? PY_SEND(tensor, py_names.stride) : NULL;
    PY_AUTO PyObject *offset = strides ? PY_SEND(tensor, py_names.storage_offset) : NULL;
    PY_AUTO PyObject *storage = offset ? PY_SEND(tensor, py_names.untyped_storage) : NULL;
    if (!storage || !PyLong_CheckExact(offset) || !are_integers(shape) || !are_integers(strides))
        return is_only_missing();
    if (!(placement->layout = PyTuple_Pack(4, shape, strides, offset, dtype)))
        return false;
    placement->storage = Py_NewRef(storage);
    return true;
}

static PyObject *field(const py_placement *placement, int index) {
    return PyTuple_GetItem(placement->layout, index);
}

static bool equals_dims(PyObject *tuple, sw_dims dims) {
    bool is_equal = PyTuple_Size(tuple) == (Py_ssize_t)dims.count;
    for (size_t d = 0; is_equal && d < dims.count; d++)
        is_equal = PyLong_AsLongLong(PyTuple_GetItem(tuple, (Py_ssize_t)d)) == dims.values[d];
    return is_equal;
}

bool py_torch_has_shape(const py_placement *placement, PyObject *shadow) {
    return equals_dims(field(placement, SHAPE), sw_shape(py_handle(shadow)));
}

static sw_dtype dtype_of(const py_placement *placement) {
    return (sw_dtype)((py_constant *)field(placement, DTYPE))->code;
}

static bool has_layout(const py_placement *placement, PyObject *shadow) {
    const sw_tensor *handle = py_handle(shadow);
    return py_torch_has_shape(placement, shadow) &&
           equals_dims(field(placement, STRIDES), sw_strides(handle)) &&
           PyLong_AsLongLong(field(placement, OFFSET)) == sw_storage_offset(handle) &&
           dtype_of(placement) == sw_tensor_dtype(handle);
}

static bool shares(PyObject *a, PyObject *b) {
    return sw_tensor_storage(py_handle(a)) == sw_tensor_storage(py_handle(b));
}

bool py_torch_is_known(const py_placement *placement) {
    PY_AUTO PyObject *family = family_over(placement->storage);
    if (!family)
        PyErr_Clear();
    return family != NULL;
}

PyObject *py_torch_family_of(PyObject *tensor) {
    PY_AUTO PyObject *storage =
        is_plain(tensor) > 0 ? PY_SEND(tensor, py_names.untyped_storage) : NULL;
    PyObject *family = storage ? family_over(storage) : NULL;
    return family || !is_only_missing() ? family : Py_NewRef(Py_None);
}

static void hand_on(shadow_family *family, PyObject *site, PyObject *spelling) {
    PY_AUTO PyObject *earlier_site = family->site;
    PY_AUTO PyObject *earlier_spelling = family->spelling;
    family->site = Py_NewRef(site);
    family->spelling = Py_NewRef(spelling);
}

int py_torch_hand_on(PyObject *tensor, PyObject *site, PyObject *spelling) {
    PY_AUTO PyObject *object = py_torch_family_of(tensor);
    if (!object || object == Py_None)
        return object ? 0 : -1;
    shadow_family *family = (shadow_family *)object;
    hand_on(family, site, spelling);
    sw_watch_read(SW_TENSORS(py_handle(family->first)));
    return 1;
}

static bool read_device(PyObject *tensor, const char **name) {
    int is_cpu = py_truth(PyObject_GetAttr(tensor, py_names.is_cpu));
    *name = "cpu";
    if (is_cpu)
        return is_cpu > 0;
    PY_AUTO PyObject *device = PyObject_GetAttr(tensor, py_names.device);
    PY_AUTO PyObject *text = device ? PyObject_Str(device) : NULL;
    return text && py_to_static(text, name);
}

static bool read_event(py_call *call, const py_torch_event *event, sw_event *facts) {
    bool has_axes = event->axes && event->axes != Py_None;
    facts->kind = event->kind;
    return (!event->site || py_read_site(event->site, true, &call->context.site)) &&
           py_to_static(event->spelling, &call->context.site.spelling) &&
           (!event->inputs || py_to_tensors(call, event->inputs, &facts->inputs)) &&
           (!event->dims || py_to_dims(call, event->dims, &facts->dims)) &&
           (!event->windows || py_to_dims(call, event->windows, &facts->windows)) &&
           (!has_axes || (facts->axes = PyUnicode_AsUTF8AndSize(event->axes, NULL)));
}

/* The engine refuses a tensor that has over 64 dims, or whose storage was freed under it. */
static PyObject *new_shadow(PyObject *tensor, const py_placement *placement,
                            const py_torch_event *event) {
    PY_CALL(call);
    sw_event facts = {.struct_size = sizeof facts,
                      .offset = PyLong_AsLongLong(field(placement, OFFSET)),
                      .dtype = dtype_of(placement)};
    PY_AUTO PyObject *nbytes = PY_SEND(placement->storage, py_names.nbytes);
    if (nbytes && !PyLong_CheckExact(nbytes))
        Py_RETURN_NONE;
    if (!nbytes || !read_device(tensor, &facts.device) || !read_event(&call, event, &facts) ||
        !py_to_dims(&call, field(placement, SHAPE), &facts.shape) ||
        !py_to_dims(&call, field(placement, STRIDES), &facts.strides))
        return NULL;
    facts.storage_nbytes = PyLong_AsLongLong(nbytes);
    sw_tensor *shadow = sw_watch_event_at(&call.context.site, &facts);
    /* A parameter that no call was seen to make is older than the watch. */
    if (event->spelling == py_loans.unwatched_spelling && event->kind == SW_EVENT_CREATE &&
        (PyObject *)Py_TYPE(tensor) == py_loans.Parameter) {
        sw_watch_backdate(shadow);
        sw_watch_holds(SW_TENSORS(shadow), SW_MEMORY_PARAMETERS);
    }
    if (!sw_failed(shadow))
        return py_wrap(shadow);
    sw_release(shadow);
    Py_RETURN_NONE;
}

/* Returns the first of a list of inputs that is of this family, or else the family's first. */
static PyObject *relative_among(PyObject *inputs, const shadow_family *family) {
    for (Py_ssize_t i = 0; inputs && i < PyList_Size(inputs); i++) {
        PyObject *input = PyList_GetItem(inputs, i);
        if (py_is_tensor(input) && shares(input, family->first))
            return input;
    }
    return family->first;
}

static bool is_empty(const py_placement *placement) {
    PyObject *shape = field(placement, SHAPE);
    for (Py_ssize_t d = PyTuple_Size(shape); d-- > 0;)
        if (PyObject_Not(PyTuple_GetItem(shape, d)))
            return true;
    return false;
}

PyObject *py_torch_record(PyObject *tensor, const py_placement *placement, py_torch_event event) {
    PY_AUTO PyObject *object = family_over(placement->storage);
    PY_AUTO PyObject *source = NULL;
    PY_AUTO PyObject *site = NULL;
    PY_AUTO PyObject *spelling = NULL;
    const shadow_family *family = (shadow_family *)object;
    bool has_inputs = event.inputs && PyList_Size(event.inputs) > 0;
    /* torch.load first shows a storage through an empty tensor, which made nothing. */
    if (family && !has_inputs && sw_numel(py_handle(family->first)) == 0 && !is_empty(placement)) {
        Py_CLEAR(object);
    } else if (family) {
        PyObject *filed = view_in(family, placement->layout);
        if (filed || PyErr_Occurred())
            return Py_XNewRef(filed);
        source = PyTuple_Pack(1, relative_among(event.inputs, family));
        event.kind = SW_EVENT_VIEW;
        event.inputs = source;
        event.axes = NULL;
        if (family->site && event.spelling == py_loans.unwatched_spelling) {
            site = Py_NewRef(family->site);
            spelling = Py_NewRef(family->spelling);
            event.site = site;
            event.spelling = spelling;
        }
    }
    PY_AUTO PyObject *shadow = PyErr_Occurred() ? NULL : new_shadow(tensor, placement, &event);
    if (!shadow || (shadow != Py_None && !file(&object, placement, shadow)))
        return NULL;
    if (event.site && object)
        hand_on((shadow_family *)object, event.site, event.spelling);
    return Py_NewRef(shadow);
}

static PyObject *locate_and_record(PyObject *tensor, py_torch_event event) {
    PY_PLACEMENT(placement);
    if (!py_torch_locate(tensor, &placement))
        return NULL;
    return placement.storage ? py_torch_record(tensor, &placement, event) : Py_NewRef(Py_None);
}

PyObject *py_torch_shadow_of(PyObject *tensor) {
    return locate_and_record(tensor, (py_torch_event){.spelling = py_loans.unwatched_spelling});
}

PyObject *py_torch_shadows_of(PyObject *tensors) {
    PyObject *shadows = PyList_New(0);
    for (Py_ssize_t i = 0; shadows && i < PyList_Size(tensors); i++) {
        PY_AUTO PyObject *shadow = py_torch_shadow_of(PyList_GetItem(tensors, i));
        if (shadow != Py_None)
            py_append(&shadows, Py_XNewRef(shadow));
    }
    return shadows;
}

PyObject *py_torch_read_filed(PyObject *tensor, bool *is_known) {
    PY_PLACEMENT(placement);
    bool is_located = py_torch_locate(tensor, &placement) && placement.storage;
    PY_AUTO PyObject *object = is_located ? family_over(placement.storage) : NULL;
    const shadow_family *family = (shadow_family *)object;
    PyObject *filed = family ? view_in(family, placement.layout) : NULL;
    if ((*is_known = family != NULL))
        sw_watch_read(SW_TENSORS(py_handle(family->first)));
    return PyErr_Occurred() ? NULL : Py_NewRef(filed ? filed : Py_None);
}

int py_torch_assign(PyObject *tensor, PyObject *shadow, PyObject *source, bool is_telling) {
    PY_PLACEMENT(placement);
    if (!py_torch_locate(tensor, &placement))
        return -1;
    if (!placement.storage || !py_is_tensor(shadow) || !has_layout(&placement, shadow))
        return 0;
    PY_AUTO PyObject *family = family_over(placement.storage);
    if (PyErr_Occurred())
        return -1;
    if (family ? !shares(shadow, ((shadow_family *)family)->first) : shares(shadow, source))
        return 0;
    if (family && !is_telling && has_layout(&placement, source))
        return 1;
    return file(&family, &placement, shadow) ? 1 : -1;
}

void py_torch_read(PyObject *shadows) {
    for (Py_ssize_t i = 0; i < PyList_Size(shadows); i++) {
        const sw_tensor *shadow = py_handle(PyList_GetItem(shadows, i));
        sw_watch_read((sw_tensors){&shadow, 1});
    }
}

static PyObject *locate(PyObject *Py_UNUSED(module), PyObject *tensor) {
    PY_PLACEMENT(placement);
    if (!py_torch_locate(tensor, &placement))
        return NULL;
    return placement.storage ? PyTuple_Pack(2, placement.storage, placement.layout)
                             : Py_NewRef(Py_None);
}

static PyObject *record(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor;
    py_torch_event event = {0};
    int kind;
    if (!PyArg_ParseTuple(args, "OUiO!OOO", &tensor, &event.spelling, &kind, &PyList_Type,
                          &event.inputs, &event.dims, &event.windows, &event.axes))
        return NULL;
    event.kind = (sw_event_kind)kind;
    return locate_and_record(tensor, event);
}

static PyObject *shadow_of(PyObject *Py_UNUSED(module), PyObject *tensor) {
    return py_torch_shadow_of(tensor);
}

static PyObject *family_of(PyObject *Py_UNUSED(module), PyObject *tensor) {
    return py_torch_family_of(tensor);
}

static PyObject *assign(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor, *shadow, *source;
    if (!PyArg_ParseTuple(args, "OOO!", &tensor, &shadow, py_tensor_type, &source))
        return NULL;
    int is_assigned = py_torch_assign(tensor, shadow, source, false);
    return is_assigned < 0 ? NULL : PyBool_FromLong(is_assigned);
}

bool py_init_torch_shadows(PyObject *module) {
    static PyMemberDef members[] = {
        {"first", T_OBJECT, offsetof(shadow_family, first), READONLY, "The first shadow."},
        {"copied_in", T_OBJECT, offsetof(shadow_family, copied_in), 0,
         "The code of the function that made this copy, or None."},
        {"array", T_OBJECT, offsetof(shadow_family, array), 0,
         "A weak reference to the NumPy array that owns the memory, or None."},
        {"__weaklistoffset__", T_PYSSIZET, offsetof(shadow_family, weak_references), READONLY},
        {NULL}};
    static PyGetSetDef properties[] = {{"views", get_views, NULL, "A few shadows, by layout."},
                                       {NULL}};
    static PyMethodDef functions[] = {
        {"_torch_locate", locate, METH_O, "A tensor's storage and layout, or None."},
        {"_torch_record", record, METH_VARARGS, "py_torch_record."},
        {"_torch_shadow_of", shadow_of, METH_O, "py_torch_shadow_of."},
        {"_torch_family_of", family_of, METH_O, "py_torch_family_of."},
        {"_torch_assign", assign, METH_VARARGS, "py_torch_assign."},
        {NULL}};
    PyType_Slot slots[] = {{Py_tp_doc, "The shadows over one of PyTorch's storages."},
                           {Py_tp_dealloc, family_dealloc},
                           {Py_tp_members, members},
                           {Py_tp_getset, properties},
                           {0}};
    family_type = py_add_type(module, "stridewise._core._Family", sizeof(shadow_family),
                              Py_TPFLAGS_DISALLOW_INSTANTIATION, slots);
    return family_type && PyModule_AddFunctions(module, functions) == 0;
}
