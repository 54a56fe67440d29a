/* The settings of the whole process. */
#include "binding.h"

#include <string.h>

sw_print_options py_print_options = SW_PRINT_DEFAULTS;

static bool apply_profile(const char *profile, sw_print_options *options) {
    if (!profile)
        return true;
    *options = (sw_print_options)SW_PRINT_DEFAULTS;
    if (strcmp(profile, "short") == 0)
        options->precision = options->edgeitems = 2;
    else if (strcmp(profile, "full") == 0)
        options->threshold = INT64_MAX;
    else if (strcmp(profile, "default") != 0)
        return py_fail(SW_VALUE_ERROR, "set_printoptions",
                       "the profile must be \"default\", \"short\" or \"full\"");
    return true;
}

/* Any number will do, since `threshold=float("inf")` is a habit. */
static bool read_option(PyObject *object, int64_t *option) {
    if (object == Py_None)
        return true;
    double value = PyFloat_AsDouble(object);
    if (!(value >= 0))
        return py_fail(SW_VALUE_ERROR, "set_printoptions",
                       "a print option is a number from 0 up, not %R", object);
    *option = value < 0x1p63 ? (int64_t)value : INT64_MAX;
    return true;
}

static PyObject *set_printoptions(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {"precision", "threshold", "edgeitems", "linewidth",
                            "profile",   "sci_mode",  NULL};
    PyObject *given[] = {Py_None, Py_None, Py_None, Py_None, Py_None};
    const char *profile = NULL;
    sw_print_options options = py_print_options;
    int64_t *fields[] = {&options.precision, &options.threshold, &options.edgeitems,
                         &options.linewidth, &options.sci_mode};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OOOOzO:set_printoptions", names, &given[0],
                                     &given[1], &given[2], &given[3], &profile, &given[4]) ||
        !apply_profile(profile, &options))
        return NULL;
    options.sci_mode = SW_OMITTED;
    for (size_t i = 0; i < SWI_COUNT(fields); i++)
        if (!read_option(given[i], fields[i]))
            return NULL;
    py_print_options = options;
    Py_RETURN_NONE;
}

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *args) {
    int count;
    if (!PyArg_ParseTuple(args, "i:set_num_threads", &count))
        return NULL;
    if (count < 1)
        return py_fail(SW_RUNTIME_ERROR, "set_num_threads", "there must be at least 1 thread");
    sw_set_num_threads(count);
    Py_RETURN_NONE;
}

static PyObject *get_num_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLong(sw_get_num_threads());
}

static PyObject *instruction_set(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyUnicode_FromString(sw_instruction_set());
}

static PyObject *empty_cache(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(sw_empty_cache());
}

PyMethodDef py_setting_functions[] = {
    {"set_printoptions", PY_FUNCTION(set_printoptions), METH_VARARGS | METH_KEYWORDS,
     "set_printoptions(precision=None, threshold=None, edgeitems=None, linewidth=None, "
     "profile=None, sci_mode=None)\n--\n\nSets how tensors print, as in PyTorch."},
    {"set_num_threads", set_num_threads, METH_VARARGS,
     "set_num_threads(count, /)\n--\n\nSets how many threads an operation may use."},
    {"get_num_threads", get_num_threads, METH_NOARGS,
     "get_num_threads()\n--\n\nHow many threads an operation may use."},
    {"instruction_set", instruction_set, METH_NOARGS,
     "instruction_set()\n--\n\nThe kernels in use, such as \"avx2\"."},
    {"empty_cache", empty_cache, METH_NOARGS,
     "empty_cache()\n--\n\nReturns the large blocks kept for reuse to the system, and gives their "
     "bytes."},
    {NULL}};
