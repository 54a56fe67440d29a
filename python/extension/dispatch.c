/* The catalog's operations as Python's functions, methods and properties. */
#include "binding.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"

typedef struct {
    const swi_operation *operation;
    unsigned access;
} entry_point;

enum {
    FEW_ARGUMENTS = 8 /* So many are converted on the stack, and more in the arena. */
};

static entry_point entry_points[SWI_MAX_ENTRY_POINTS];

static PyTypeObject *pair_type;

bool py_init_dispatch(PyObject *module) {
    static PyStructSequence_Field fields[] = {{"values"}, {"indices"}, {NULL}};
    static PyStructSequence_Desc description = {"stridewise._core._ValuesAndIndices",
                                                "Values, and where each was found.", fields, 2};
    pair_type = PyStructSequence_NewType(&description);
    return pair_type && PyModule_AddType(module, pair_type) == 0;
}

static PyObject *tuple_of_pieces(sw_pieces *pieces, PyObject *source) {
    PyObject *tuple = PyTuple_New(sw_pieces_count(pieces));
    for (int64_t i = 0; tuple && i < sw_pieces_count(pieces); i++)
        py_fill_tuple(&tuple, i, py_wrap_view(sw_pieces_get(pieces, i), source));
    sw_pieces_release(pieces);
    return tuple;
}

/* Takes over the result's tensors. A struct sequence is a tuple, and is filled as one. */
static PyObject *tuple_of_tensors(const swi_result *result) {
    Py_ssize_t count = (Py_ssize_t)swi_tuple_count(result);
    PyObject *tuple =
        result->type == SWI_GIVES_PAIR ? PyStructSequence_New(pair_type) : PyTuple_New(count);
    for (Py_ssize_t i = 0; i < count; i++)
        py_fill_tuple(&tuple, i, py_wrap(result->tuple[i]));
    return tuple;
}

/* Takes over the result. `source` is as source_among gives it. */
static inline PyObject *to_object(const swi_result *result, PyObject *source) {
    if (result->error)
        return py_raise(result->error);
    switch (result->type) {
    case SWI_GIVES_TENSOR:
        return py_wrap_view(result->tensor, source);
    case SWI_GIVES_PAIR:
    case SWI_GIVES_TUPLE:
        return tuple_of_tensors(result);
    case SWI_GIVES_SELF:
        return Py_NewRef(source);
    case SWI_GIVES_PIECES:
        return tuple_of_pieces(result->pieces, source);
    case SWI_GIVES_INTEGER:
        return PyLong_FromLongLong(result->integer);
    case SWI_GIVES_BOOL:
        return PyBool_FromLong(result->truth);
    case SWI_GIVES_DTYPE:
        return py_dtype(result->dtype);
    case SWI_GIVES_DEVICE:
        return py_device((sw_device)result->integer);
    case SWI_GIVES_NUMBER:
        return py_number(result->number);
    case SWI_GIVES_SIZE:
        return py_size_of(result->list);
    default:
        return py_tuple_of(result->list);
    }
}

static const char **read_keywords(py_call *call, PyObject *names) {
    const char **keywords = swi_arena_take(&call->arena, (size_t)Py_SIZE(names), sizeof *keywords);
    if (!keywords)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; keywords && i < Py_SIZE(names); i++)
        if (!(keywords[i] = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(names, i), NULL)))
            return NULL;
    return keywords;
}

/* An array that had to be copied cannot be `out`, since the result would never reach it. */
static bool check_out(const char *op, const swi_arguments *arguments) {
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        const swi_value *value = &arguments->values[arguments->positional_count + i];
        if (value->type == SWI_VALUE_TENSOR && value->is_copy &&
            strcmp(arguments->keywords[i], "out") == 0)
            return py_fail(SW_VALUE_ERROR, op,
                           "out cannot be an array that is unaligned or byte-swapped");
    }
    return true;
}

/* The argument that a result may be, or be a view of: the one called `out`, or else the first.
 * `first` is NULL if that came by keyword, and `named` holds the keywords' objects. */
static PyObject *source_among(const entry_point *entry, PyObject *first, PyObject *const *named,
                              const swi_arguments *arguments) {
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        if (arguments->values[arguments->positional_count + i].type == SWI_VALUE_TENSOR &&
            strcmp(arguments->keywords[i], "out") == 0)
            return named[i];
        if (!first && swi_is_named(entry->operation->parameters, arguments->keywords[i]))
            first = named[i];
    }
    return first;
}

static inline PyObject *run(const entry_point *entry, PyObject *self, PyObject *const *args,
                            size_t count, PyObject *names) {
    PY_CALL(call);
    bool is_method = entry->access == SWI_METHOD;
    size_t first = is_method ? 1 : 0, named = names ? (size_t)Py_SIZE(names) : 0;
    swi_value few[FEW_ARGUMENTS], *values = few;
    if (1 + count + named > FEW_ARGUMENTS &&
        !(values = swi_arena_take(&call.arena, 1 + count + named, sizeof *values)))
        return PyErr_NoMemory();
    values[0].type = SWI_VALUE_TENSOR;
    values[0].tensor = is_method ? py_handle(self) : NULL;
    for (size_t i = 0; i < count + named; i++)
        if (!py_to_value(&call, args[i], &values[first + i]))
            return NULL;
    swi_arguments arguments = {
        .values = values, .positional_count = first + count, .keyword_count = named};
    if (named && (!(arguments.keywords = read_keywords(&call, names)) ||
                  !check_out(entry->operation->name, &arguments)))
        return NULL;
    swi_result result;
    swi_run(&call.context, entry->operation, entry->access, &arguments, &result);
    PyObject *leading = is_method ? self : count ? args[0] : NULL;
    return to_object(&result, source_among(entry, leading, args + count, &arguments));
}

static PyObject *dispatch(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names,
                          const entry_point *entry) {
    PyObject *result = run(entry, self, args, (size_t)count, names);
    if (result)
        return result;
    self = entry->access == SWI_METHOD ? self : NULL;
    return py_recover(&(py_failed_call){.name = entry->operation->name,
                                        .self = self,
                                        .args = args,
                                        .count = count,
                                        .names = names});
}

/* A built-in method carries no data, so each entry point needs a C function of its own. These
 * macros name 1024 of them, in octal. */
#define EIGHT(item, n)                                                                             \
    item(n##0) item(n##1) item(n##2) item(n##3) item(n##4) item(n##5) item(n##6) item(n##7)
#define SIXTY_FOUR(item, n)                                                                        \
    EIGHT(item, n##0)                                                                              \
    EIGHT(item, n##1)                                                                              \
    EIGHT(item, n##2)                                                                              \
    EIGHT(item, n##3) EIGHT(item, n##4) EIGHT(item, n##5) EIGHT(item, n##6) EIGHT(item, n##7)
#define FIVE_TWELVE(item, n)                                                                       \
    SIXTY_FOUR(item, n##0)                                                                         \
    SIXTY_FOUR(item, n##1)                                                                         \
    SIXTY_FOUR(item, n##2)                                                                         \
    SIXTY_FOUR(item, n##3)                                                                         \
    SIXTY_FOUR(item, n##4) SIXTY_FOUR(item, n##5) SIXTY_FOUR(item, n##6) SIXTY_FOUR(item, n##7)
#define EACH_ENTRY_POINT(item) FIVE_TWELVE(item, 00) FIVE_TWELVE(item, 01)

#define DEFINE(n)                                                                                  \
    static PyObject *enter_##n(PyObject *self, PyObject *const *args, Py_ssize_t count,            \
                               PyObject *names) {                                                  \
        return dispatch(self, args, count, names, &entry_points[n]);                               \
    }
EACH_ENTRY_POINT(DEFINE)

#define LIST(n) PY_FUNCTION(enter_##n),
static const PyCFunction entry_functions[] = {EACH_ENTRY_POINT(LIST)};
_Static_assert(SWI_COUNT(entry_functions) == SWI_MAX_ENTRY_POINTS,
               "the catalog counts on this many entry points");

static PyObject *get_property(PyObject *self, void *property) {
    swi_context context = {.site = py_site(NULL)};
    swi_result result;
    swi_run_property(&context, property, py_handle(self), &result);
    return to_object(&result, self);
}

static char *docstring(const swi_operation *first, unsigned access) {
    swi_text text = {0};
    for (const swi_operation *next = first; next == first || next->is_overload; next++) {
        if (!(next->access & access))
            continue;
        swi_text_add(&text, text.length ? "\n\n" : "");
        swi_write_signature(&text, next, access);
        swi_text_add(&text, "\n    ");
        swi_text_add(&text, next->summary);
    }
    return swi_text_finish(&text);
}

/* The first signature, from `operation` on, that has this access, or NULL. */
static const swi_operation *next_with(const swi_operation *operation, unsigned access) {
    while (operation->name && !(operation->access & access))
        operation++;
    return operation->name ? operation : NULL;
}

/* next_with, from the name after that of `operation`. */
static const swi_operation *next_name_with(const swi_operation *operation, unsigned access) {
    do
        operation++;
    while (operation->is_overload);
    return next_with(operation, access);
}

static size_t count_names(unsigned access) {
    size_t count = 0;
    for (const swi_operation *next = next_with(swi_operations, access); next;
         next = next_name_with(next, access))
        count++;
    return count;
}

/* The entry points of the methods come first, then the functions', then nn.functional's. */
static size_t first_slot(unsigned access) {
    if (access == SWI_METHOD)
        return 0;
    return count_names(SWI_METHOD) + (access == SWI_FUNCTIONAL ? count_names(SWI_FUNCTION) : 0);
}

PyMethodDef *py_catalog_methods(unsigned access, const PyMethodDef *extra) {
    size_t count = 0;
    while (extra[count].ml_name)
        count++;
    PyMethodDef *methods = swi_allocate_zeroed(count + count_names(access) + 1, sizeof *methods);
    if (!methods)
        return (PyMethodDef *)PyErr_NoMemory();
    memcpy(methods, extra, count * sizeof *methods);
    size_t slot = first_slot(access);
    for (const swi_operation *next = next_with(swi_operations, access); next;
         next = next_name_with(next, access)) {
        assert(slot < SWI_MAX_ENTRY_POINTS); /* The catalog checks this as it compiles. */
        entry_points[slot] = (entry_point){next, access};
        methods[count++] = (PyMethodDef){next->name, entry_functions[slot++],
                                         METH_FASTCALL | METH_KEYWORDS, docstring(next, access)};
    }
    return methods;
}

PyGetSetDef *py_catalog_properties(const PyGetSetDef *extra) {
    size_t count = 0;
    while (extra[count].name)
        count++;
    PyGetSetDef *properties =
        swi_allocate_zeroed(count + count_names(SWI_PROPERTY) + 1, sizeof *properties);
    if (!properties)
        return (PyGetSetDef *)PyErr_NoMemory();
    memcpy(properties, extra, count * sizeof *properties);
    for (const swi_operation *next = next_with(swi_operations, SWI_PROPERTY); next;
         next = next_name_with(next, SWI_PROPERTY))
        properties[count++] = (PyGetSetDef){
            .name = next->name, .get = get_property, .doc = next->summary, .closure = (void *)next};
    return properties;
}

static PyObject *describe_parameters(const swi_operation *operation) {
    PyObject *list = PyList_New(0);
    for (const swi_parameter *next = operation->parameters; list && next->name; next++)
        py_append(&list, Py_BuildValue("sszN", next->name, swi_parameter_annotation(next),
                                       next->fallback, PyBool_FromLong(next->keyword_only)));
    return list;
}

static PyObject *describe_catalog(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *list = PyList_New(0);
    for (const swi_operation *next = swi_operations; list && next->name; next++)
        py_append(&list,
                  Py_BuildValue("sIssNs", next->name, next->access, swi_result_annotation(next),
                                next->summary, describe_parameters(next), next->family));
    return list;
}

static PyObject *add_functional(PyObject *Py_UNUSED(core), PyObject *module) {
    static PyMethodDef *functions;
    if (!functions)
        functions = py_catalog_methods(SWI_FUNCTIONAL, &(PyMethodDef){NULL});
    return functions && PyModule_AddFunctions(module, functions) == 0 ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef py_catalog_functions[] = {
    {"_add_functional", add_functional, METH_O, "Gives a module the functions of nn.functional."},
    {"_catalog", describe_catalog, METH_NOARGS,
     "Every signature as (name, access, result, summary, parameters, family), for the stubs."},
    {NULL}};
