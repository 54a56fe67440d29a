/* Python's objects as the catalog's values. */
#include "binding.h"

#include <math.h>

enum {
    ITEMS_PER_QUESTION = 32 /* Signals are answered after so many items of a sequence. */
};

/* Keeps `object`, which it takes over and which may be NULL, until the call ends. */
static bool hold(py_call *call, PyObject *object) {
    PY_AUTO PyObject *owned = object;
    if (owned && !call->held)
        call->held = PyList_New(0);
    return owned && call->held && PyList_Append(call->held, owned) == 0;
}

static bool convert_large_integer(PyObject *integer, int sign, swi_value *value) {
    uint64_t natural = PyLong_AsUnsignedLongLong(integer);
    *value = swi_number_value(sw_scalar_uint(natural));
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    double real = PyLong_AsDouble(integer);
    *value = (swi_value){.type = SWI_VALUE_HUGE_INTEGER,
                         .number = sw_scalar_float(PyErr_Occurred() ? sign * HUGE_VAL : real)};
    PyErr_Clear();
    return true;
}

static inline bool convert_integer(PyObject *integer, swi_value *value) {
    int overflow;
    value->type = SWI_VALUE_NUMBER;
    value->is_typed = false;
    value->number.kind = SW_NUMBER_INT;
    value->number.integer = PyLong_AsLongLongAndOverflow(integer, &overflow);
    return !overflow || convert_large_integer(integer, overflow, value);
}

static inline bool convert(py_call *call, PyObject *object, swi_value *value, int depth);

static bool take_items(py_call *call, swi_value *value, swi_value_type type, Py_ssize_t count) {
    value->type = type;
    value->count = (size_t)count;
    value->items = swi_arena_take(&call->arena, value->count, sizeof(swi_value));
    return value->items || PyErr_NoMemory();
}

static bool convert_tuple(py_call *call, PyObject *tuple, swi_value_type type, swi_value *value,
                          int depth) {
    if (!take_items(call, value, type, Py_SIZE(tuple)))
        return false;
    for (size_t i = 0; i < value->count; i++)
        if (((i + 1) % ITEMS_PER_QUESTION == 0 && PyErr_CheckSignals() < 0) ||
            !convert(call, PyTuple_GetItem(tuple, (Py_ssize_t)i), &value->items[i], depth + 1))
            return false;
    return true;
}

/* A list is read from a frozen copy, since converting an item may run code that changes it. */
static bool convert_sequence(py_call *call, PyObject *sequence, swi_value *value, int depth) {
    PyObject *tuple = PySequence_Tuple(sequence);
    return hold(call, tuple) && convert_tuple(call, tuple, SWI_VALUE_LIST, value, depth);
}

static void set_slice_part(swi_value *value, Py_ssize_t part, Py_ssize_t omitted) {
    value->type = part == omitted ? SWI_VALUE_NONE : SWI_VALUE_NUMBER;
    value->is_typed = false;
    value->number.kind = SW_NUMBER_INT;
    value->number.integer = part;
}

static bool convert_slice(py_call *call, PyObject *slice, swi_value *value) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0) {
        if (PyErr_ExceptionMatches(PyExc_ValueError))
            return py_fail(SW_VALUE_ERROR, "getitem", "a slice's step cannot be 0");
        return PyErr_ExceptionMatches(PyExc_TypeError) &&
               py_fail(SW_TYPE_ERROR, "getitem", "a slice is made of integers and None: got %R",
                       slice);
    }
    if (!take_items(call, value, SWI_VALUE_SLICE, 3))
        return false;
    bool forwards = step > 0;
    set_slice_part(&value->items[0], start, forwards ? 0 : PY_SSIZE_T_MAX);
    set_slice_part(&value->items[1], stop, forwards ? PY_SSIZE_T_MAX : PY_SSIZE_T_MIN);
    set_slice_part(&value->items[2], step, 1);
    return true;
}

/* Strings are encoded as file names are, since some are. */
static bool convert_string(py_call *call, PyObject *object, swi_value *value) {
    PyObject *bytes = NULL;
    if (!PyUnicode_FSConverter(object, &bytes) || !hold(call, bytes))
        return false;
    *value = (swi_value){.type = SWI_VALUE_STRING, .string = PyBytes_AsString(bytes)};
    return true;
}

static bool convert_other(py_call *call, PyObject *object, swi_value *value) {
    PyObject *name = PyType_GetName(Py_TYPE(object));
    *value = (swi_value){.type = SWI_VALUE_OTHER};
    return hold(call, name) && (value->string = PyUnicode_AsUTF8AndSize(name, NULL));
}

/* Another library's array is borrowed as a tensor, but a NumPy scalar is a number with a dtype. */
static bool convert_array(py_call *call, PyObject *object, swi_value *value) {
    bool has_buffer = PyObject_CheckBuffer(object), is_copy = false;
    PyObject *tensor = py_borrow_array(object, "tensor", &is_copy);
    if (!hold(call, tensor))
        return false;
    *value = (swi_value){.type = SWI_VALUE_TENSOR,
                         .is_typed = has_buffer,
                         .is_copy = is_copy,
                         .tensor = py_handle(tensor)};
    sw_scalar number;
    if (!has_buffer || PyObject_HasAttrString(object, "__len__"))
        return true;
    if (!swi_value_number(value, &number)) /* NumPy's dates and durations offer their raw bytes */
        return !PyObject_HasAttrString(object, "dtype") || convert_other(call, object, value);
    *value = swi_number_value(number.kind == SW_NUMBER_UINT && number.integer >= 0
                                  ? sw_scalar_int(number.integer)
                                  : number);
    value->is_typed = true;
    value->own_dtype = (uint8_t)sw_tensor_dtype(py_handle(tensor));
    return true;
}

/* The package's own small types, and the built-in types that stand for dtypes. */
static bool convert_own(PyObject *object, swi_value *value) {
    PyTypeObject *type = Py_TYPE(object), *as_type = (PyTypeObject *)object;
    if (type == py_dtype_type)
        *value =
            (swi_value){.type = SWI_VALUE_DTYPE, .dtype = (sw_dtype)((py_constant *)object)->code};
    else if (type == py_format_type)
        *value = (swi_value){.type = SWI_VALUE_FORMAT,
                             .format = (sw_memory_format)((py_constant *)object)->code};
    else if (type == py_layout_type)
        *value = (swi_value){.type = SWI_VALUE_STRING, .string = "torch.strided"};
    else if (type == py_device_type)
        *value = (swi_value){.type = SWI_VALUE_STRING, .string = py_device_name(object)};
    else if (type == py_untyped_storage_type || type == py_typed_storage_type)
        *value = (swi_value){.type = SWI_VALUE_STORAGE,
                             .is_typed = type == py_typed_storage_type,
                             .own_dtype = (uint8_t)((py_storage *)object)->dtype,
                             .storage = ((py_storage *)object)->handle};
    else if (type == py_generator_type)
        *value = (swi_value){.type = SWI_VALUE_GENERATOR, .generator = py_generator_handle(object)};
    else if (as_type == &PyBool_Type || as_type == &PyLong_Type)
        *value = (swi_value){.type = SWI_VALUE_DTYPE,
                             .dtype = as_type == &PyBool_Type ? SW_BOOL : SW_INT64};
    else if (as_type == &PyFloat_Type || as_type == &PyComplex_Type)
        *value = (swi_value){.type = SWI_VALUE_DTYPE,
                             .dtype = as_type == &PyFloat_Type ? SW_FLOAT64 : SW_COMPLEX128};
    else
        return false;
    return true;
}

static bool convert_uncommon(py_call *call, PyObject *object, swi_value *value, int depth) {
    if (convert_own(object, value))
        return true;
    if (PyUnicode_Check(object) || PyBytes_Check(object))
        return convert_string(call, object, value);
    if (PyList_Check(object))
        return convert_sequence(call, object, value, depth);
    if (PyType_Check(object))
        return convert_other(call, object, value);
    if (PyObject_CheckBuffer(object) || PyObject_HasAttrString(object, "__dlpack__"))
        return convert_array(call, object, value);
    if (PyFloat_Check(object) || PyComplex_Check(object)) {
        double real = PyComplex_RealAsDouble(object), imaginary = PyComplex_ImagAsDouble(object);
        *value = swi_number_value(PyFloat_Check(object) ? sw_scalar_float(real)
                                                        : sw_scalar_complex(real, imaginary));
        return !PyErr_Occurred();
    }
    if (PyIndex_Check(object)) {
        PY_AUTO PyObject *integer = PyNumber_Index(object);
        return integer && convert_integer(integer, value);
    }
    if (PyObject_HasAttrString(object, "__fspath__"))
        return convert_string(call, object, value);
    if (PySequence_Check(object) && PyObject_HasAttrString(object, "__len__"))
        return convert_sequence(call, object, value, depth);
    return convert_other(call, object, value);
}

static bool convert_rest(py_call *call, PyObject *object, swi_value *value, int depth) {
    PyTypeObject *type = Py_TYPE(object);
    if (depth > SW_MAX_DIMS + 1)
        return py_fail(SW_VALUE_ERROR, "tensor",
                       "the lists are nested more than %d deep, or hold themselves", SW_MAX_DIMS);
    if (type == &PyFloat_Type)
        *value = swi_number_value(sw_scalar_float(PyFloat_AsDouble(object)));
    else if (type == &PyBool_Type)
        *value = swi_number_value(sw_scalar_bool(object == Py_True));
    else if (object == Py_None || object == Py_Ellipsis)
        *value = (swi_value){.type = object == Py_None ? SWI_VALUE_NONE : SWI_VALUE_ELLIPSIS};
    else if (py_is_tensor(object))
        *value = (swi_value){.type = SWI_VALUE_TENSOR, .tensor = py_handle(object)};
    else if (PyTuple_Check(object))
        return convert_tuple(call, object, SWI_VALUE_TUPLE, value, depth);
    else
        return convert_uncommon(call, object, value, depth);
    return true;
}

/* Sizes and subscripts come first, since views are made of them. */
static inline bool convert(py_call *call, PyObject *object, swi_value *value, int depth) {
    PyTypeObject *type = Py_TYPE(object);
    if (type == &PyLong_Type)
        return convert_integer(object, value);
    if (type == &PySlice_Type)
        return convert_slice(call, object, value);
    if (type == &PyTuple_Type && depth <= SW_MAX_DIMS)
        return convert_tuple(call, object, SWI_VALUE_TUPLE, value, depth);
    return convert_rest(call, object, value, depth);
}

bool py_to_value(py_call *call, PyObject *object, swi_value *value) {
    return convert(call, object, value, 0);
}

bool py_to_dims(py_call *call, PyObject *object, sw_dims *dims) {
    swi_value list = {0};
    if (!py_to_value(call, object, &list))
        return false;
    size_t count = swi_is_sequence(&list) ? list.count : 0, read = 0;
    int64_t *integers = swi_arena_take(&call->arena, count, sizeof *integers);
    if (!integers)
        return PyErr_NoMemory();
    while (read < count && swi_value_integer(&list.items[read], &integers[read]))
        read++;
    *dims = sw_dims_of(integers, count);
    return (swi_is_sequence(&list) && read == count) ||
           py_fail(SW_TYPE_ERROR, "", "sizes and strides must be 64-bit integers, not %R", object);
}
