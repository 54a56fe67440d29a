#include "stack.h"

#include "sites.h"

enum {
    KNOWN_BITS = 12,
    /* Python finds a line by scanning the function from its top. Up to this offset, that is quicker
     * than decoding the whole function once. */
    FARTHEST_SCAN = 16384
};

/* These are the owners of sites.py. */
typedef enum {
    USERS = 1,
    INSTALLED,
    FRAMEWORK,
    TRANSPARENT,
    CHECKER,
    LAUNCHER,
    PINNED
} frame_owner;

/* What holds for every frame of one code object. */
typedef struct {
    PyObject *code;
    int owner, runs_module, is_generated, hands_over;
} frame_facts;

/* Each code has a pair of slots, so that two on one stack do not keep evicting each other. */
static frame_facts known[1 << KNOWN_BITS];

void py_forget_owners(void) {
    for (size_t i = 0; i < SWI_COUNT(known); i++)
        Py_CLEAR(known[i].code);
}

/* The frame keeps the code of the facts alive. */
static bool classify(PyObject *frame, frame_facts *facts) {
    PY_AUTO PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)frame);
    frame_facts *pair = &known[py_slot_of(code, KNOWN_BITS - 1) * 2];
    if (pair[0].code == code || pair[1].code == code) {
        *facts = pair[pair[1].code == code];
        return true;
    }
    PY_AUTO PyObject *answer = PY_APPLY(py_loans.classify_frame, frame);
    if (!answer || !PyArg_ParseTuple(answer, "ippp", &facts->owner, &facts->runs_module,
                                     &facts->is_generated, &facts->hands_over))
        return false;
    PY_AUTO PyObject *evicted = pair[1].code;
    facts->code = Py_NewRef(code);
    pair[1] = pair[0];
    pair[0] = *facts;
    return true;
}

static PyObject *module_name(PyObject *frame) {
    PY_AUTO PyObject *locals = PyObject_GetAttr(frame, py_names.f_locals);
    PY_AUTO PyObject *module = locals ? PyObject_GetItem(locals, py_names.self) : NULL;
    PY_AUTO PyObject *entry =
        module ? py_look_up(py_loans.module_names, PyLong_FromVoidPtr(module)) : NULL;
    if (entry)
        return Py_XNewRef(PyTuple_GetItem(entry, 1));
    return PyErr_Occurred() ? NULL : PY_APPLY(py_loans.name_module, frame);
}

/* The innermost frame of each owner up to the user's, and the layer that is running. */
typedef struct {
    PyObject *users, *installed, *framework, *module;
    PyObject *launcher, *pinned; /* Either of these ends the search. */
} landmarks;

static void drop_landmarks(landmarks *found) {
    PyObject *all[] = {found->users,  found->installed, found->framework,
                       found->module, found->launcher,  found->pinned};
    for (size_t i = 0; i < SWI_COUNT(all); i++)
        Py_XDECREF(all[i]);
}

static void note_owner(landmarks *found, PyObject *frame, frame_owner owner) {
    if (owner == USERS)
        found->users = Py_NewRef(frame);
    else if (owner == FRAMEWORK && !found->framework && !found->installed)
        found->framework = Py_NewRef(frame);
    else if (owner == INSTALLED && !found->installed)
        found->installed = Py_NewRef(frame);
    else if (owner == CHECKER)
        found->users = Py_XNewRef(found->installed);
    else if (owner == LAUNCHER)
        found->launcher = Py_NewRef(frame);
    else if (owner == PINNED)
        found->pinned = Py_NewRef(frame);
}

static bool survey(PyObject *start, landmarks *found) {
    PY_AUTO PyObject *frame = Py_NewRef(start);
    while (frame != Py_None) {
        frame_facts facts;
        if (!classify(frame, &facts) ||
            (facts.runs_module && !found->module && !(found->module = module_name(frame))))
            return false;
        if (!found->users)
            note_owner(found, frame, (frame_owner)facts.owner);
        if ((found->users && found->module) || found->launcher || found->pinned)
            break;
        PY_AUTO PyObject *inner = frame;
        if (!(frame = PyObject_GetAttr(inner, py_names.f_back)))
            return false;
    }
    return true;
}

/* Returns the frame's code and offset, or those of the line that its code was generated from. */
static PyObject *as_written(PyObject *frame, PyObject *offsets) {
    frame_facts facts;
    if (!classify(frame, &facts))
        return NULL;
    if (facts.is_generated || offsets != Py_None)
        return PY_APPLY(py_loans.as_written, frame, offsets);
    PY_AUTO PyObject *offset = PyObject_GetAttr(frame, py_names.f_lasti);
    return offset ? PyTuple_Pack(2, facts.code, offset) : NULL;
}

/* The key under which Python's tables file an instruction. */
static PyObject *key_of(PyObject *code, PyObject *offset) {
    PY_AUTO PyObject *id = PyLong_FromVoidPtr(code);
    return id ? PyTuple_Pack(2, id, offset) : NULL;
}

/* Returns the code that stands for a library's code as the user's frame calls it. */
static PyObject *nested(PyObject *library, PyObject *users, PyObject *offsets) {
    PY_AUTO PyObject *place = as_written(users, offsets);
    if (!place)
        return NULL;
    PyObject *caller = PyTuple_GetItem(place, 0), *offset = PyTuple_GetItem(place, 1);
    PY_AUTO PyObject *key =
        Py_BuildValue("NNO", PyLong_FromVoidPtr(library), PyLong_FromVoidPtr(caller), offset);
    PyObject *code = py_look_up(py_loans.nested_codes, Py_XNewRef(key));
    return code || PyErr_Occurred() ? code : PY_APPLY(py_loans.nest, key, library, caller, offset);
}

/* Outside any layer, a site remembers which of a library's functions the user called. */
static bool note_entry(const landmarks *found, PyObject *start, PyObject *offsets, PyObject *code,
                       PyObject *offset) {
    if (!found->users || found->module || !(found->framework || found->installed))
        return true;
    PY_AUTO PyObject *key = key_of(code, offset);
    int is_known = key ? PyDict_Contains(py_loans.entries, key) : -1;
    if (is_known != 0)
        return is_known > 0;
    return py_done(PY_APPLY(py_loans.note_entry, key, code, start, found->users, offsets));
}

static PyObject *site_among(const landmarks *found, PyObject *start, PyObject *offsets,
                            PyObject *module) {
    PyObject *inner = found->installed   ? found->installed
                      : found->users     ? found->users
                      : found->framework ? found->framework
                                         : start;
    PY_AUTO PyObject *place = as_written(inner, offsets);
    if (!place)
        return NULL;
    PyObject *own = PyTuple_GetItem(place, 0), *offset = PyTuple_GetItem(place, 1);
    PY_AUTO PyObject *code =
        found->users && found->users != inner ? nested(own, found->users, offsets) : Py_NewRef(own);
    if (!code || !note_entry(found, start, offsets, code, offset))
        return NULL;
    return py_named_tuple(py_loans.Site, PyTuple_Pack(4, code, offset, module,
                                                      found->framework ? Py_True : Py_False));
}

PyObject *py_find_site(PyObject *start, PyObject *offsets) {
    __attribute__((cleanup(drop_landmarks))) landmarks found = {0};
    if (!survey(start, &found))
        return NULL;
    if (found.pinned) {
        PY_AUTO PyObject *locals = PyObject_GetAttr(found.pinned, py_names.f_locals);
        return locals ? PyObject_GetItem(locals, py_names.site) : NULL;
    }
    PY_AUTO PyObject *module = found.module ? Py_NewRef(found.module) : PyUnicode_FromString("");
    if (module && found.launcher)
        return PY_APPLY(py_loans.launched, found.installed ? found.installed : Py_None, offsets,
                        module);
    return module ? site_among(&found, start, offsets, module) : NULL;
}

bool py_read_site(PyObject *site, bool is_indirect, sw_site *result) {
    PyObject *flag = PyTuple_GetItem(site, PY_SITE_IS_INDIRECT);
    const char *module;
    if (!flag || !py_to_static(PyTuple_GetItem(site, PY_SITE_MODULE), &module))
        return false;
    *result = py_site_at(PyTuple_GetItem(site, PY_SITE_CODE),
                         PyLong_AsLongLong(PyTuple_GetItem(site, PY_SITE_OFFSET)), module,
                         is_indirect || flag == Py_True);
    return true;
}

bool py_record_at_site(PyObject *site, bool is_indirect) {
    sw_site place;
    if (!py_read_site(site, is_indirect, &place))
        return false;
    py_record_at(place.source, place.line, NULL, place.module, place.is_indirect);
    return true;
}

PyObject *py_caller_of(PyObject *frame) {
    PY_AUTO PyObject *back = frame ? PyObject_GetAttr(frame, py_names.f_back) : NULL;
    return Py_XNewRef(back == Py_None ? frame : back);
}

static PyObject *new_trampoline(PyObject *key, PyObject *frame, PyObject *code, PyObject *offset) {
    int64_t position = PyLong_AsLongLong(offset);
    int64_t line = position <= FARTHEST_SCAN ? PyFrame_GetLineNumber((PyFrameObject *)frame)
                                             : py_line_at(code, position);
    PY_AUTO PyObject *number = PyErr_Occurred() ? NULL : PyLong_FromLongLong(swi_max(line, 1));
    return number ? PY_APPLY(py_loans.new_trampoline, key, code, number) : NULL;
}

/* One of PyTorch's Python functions calls a handler to reach the mode, and the mode calls that
 * function again. So its caller is the one that counts. */
PyObject *py_trampoline_at(PyObject *frame, bool is_needed) {
    frame_facts facts;
    if (!classify(frame, &facts))
        return NULL;
    if (!facts.hands_over && !is_needed)
        Py_RETURN_NONE;
    PY_AUTO PyObject *function = facts.hands_over ? py_caller_of(frame) : NULL;
    PY_AUTO PyObject *caller = facts.hands_over ? py_caller_of(function) : Py_NewRef(frame);
    PY_AUTO PyObject *offset = caller ? PyObject_GetAttr(caller, py_names.f_lasti) : NULL;
    if (!offset)
        return NULL;
    PY_AUTO PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)caller);
    PY_AUTO PyObject *key = key_of(code, offset);
    PY_AUTO PyObject *entry = py_look_up(py_loans.trampolines, Py_XNewRef(key));
    if (!entry && (PyErr_Occurred() || !(entry = new_trampoline(key, caller, code, offset))))
        return NULL;
    PY_AUTO PyObject *scope = PyObject_GetAttr(caller, py_names.f_globals);
    /* The loan is a Python function, so its type makes others. */
    PyObject *function_type = (PyObject *)Py_TYPE(py_loans.new_trampoline);
    return scope ? PY_APPLY(function_type, PyTuple_GetItem(entry, 0), scope) : NULL;
}

static bool check_frame(PyObject *object) {
    PyFrameObject *running = PyEval_GetFrame();
    return (running && Py_TYPE(object) == Py_TYPE((PyObject *)running)) ||
           py_fail(SW_TYPE_ERROR, "watch", "expected a frame");
}

static PyObject *find_site(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *start, *offsets;
    return PyArg_UnpackTuple(args, "_find_site", 2, 2, &start, &offsets) && check_frame(start)
               ? py_find_site(start, offsets)
               : NULL;
}

static PyObject *trampoline_for(PyObject *Py_UNUSED(module), PyObject *frame) {
    PY_AUTO PyObject *caller = check_frame(frame) ? py_caller_of(frame) : NULL;
    return caller ? py_trampoline_at(caller, true) : NULL;
}

static PyObject *forget_owners(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    py_forget_owners();
    Py_RETURN_NONE;
}

PyMethodDef py_stack_functions[] = {
    {"_find_site", find_site, METH_VARARGS, "py_find_site."},
    {"_trampoline_for", trampoline_for, METH_O, "A trampoline at the line that called a frame."},
    {"_forget_owners", forget_owners, METH_NOARGS, "py_forget_owners."},
    {NULL}};
