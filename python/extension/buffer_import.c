/* Tensors over other objects' buffers, NumPy arrays among them. */
#include "binding.h"

#include <string.h>

#include "base/dtype.h"

/* A tensor that keeps `memoryview`, and so its exporter's memory, for as long as it needs it. */
static PyObject *wrap_view(PyObject *memoryview, const Py_buffer *view, Py_ssize_t offset,
                           const sw_layout *layout, sw_dtype dtype, const char *spelling) {
    /* Python frees nested tuples without deep recursion, so that any number of tensors may each
     * borrow from the one before. */
    PY_AUTO PyObject *keeper = PyTuple_Pack(1, memoryview);
    if (!keeper)
        return NULL;
    sw_site site = py_site(spelling);
    sw_blob blob = {.struct_size = sizeof blob,
                    .data = (char *)view->buf + offset,
                    .read_only = view->readonly,
                    .deleter = py_release,
                    .context = keeper};
    sw_tensor *tensor =
        sw_from_blob_at(&site, &blob, sw_dims_of(layout->shape, (size_t)layout->rank),
                        sw_dims_of(layout->strides, (size_t)layout->rank), dtype);
    if (!sw_failed(tensor))
        Py_INCREF(keeper);
    return py_wrap(tensor);
}

static PyObject *refuse_object(PyObject *object, const char *op) {
    return py_fail(SW_TYPE_ERROR, op, "an object of %R does not offer its memory as numbers",
                   (PyObject *)Py_TYPE(object));
}

/* Describes the memory of `object` in `view`, which is good for as long as the result lives. */
static PyObject *open_view(PyObject *object, const char *op, Py_buffer *view) {
    PY_AUTO PyObject *memoryview = PyMemoryView_FromObject(object);
    if (!memoryview || PyObject_GetBuffer(memoryview, view, PyBUF_RECORDS_RO) < 0)
        return refuse_object(object, op);
    Py_buffer lent = *view;
    PyBuffer_Release(&lent);
    return Py_NewRef(memoryview);
}

/* The size of `l` depends on the prefix, so only the kind is read from the letter. */
static bool dtype_of(const Py_buffer *view, sw_dtype *dtype) {
    static const char *const letters[] = {"?", "bhilqn", "BHILQN", "efd", "FD"};
    if (!view->format)
        return false;
    const char *code = view->format;
    if (*code && strchr("@=<>!", *code))
        code++;
    if (strcmp(code, "Zf") == 0 || strcmp(code, "Zd") == 0)
        return swi_dtype_of(SW_NUMBER_COMPLEX, view->itemsize, dtype);
    for (sw_number_kind kind = 0; kind <= SW_NUMBER_COMPLEX && strlen(code) == 1; kind++)
        if (strchr(letters[kind], code[0]))
            return swi_dtype_of(kind, view->itemsize, dtype);
    return false;
}

static bool is_swapped(const Py_buffer *view) {
    return view->itemsize > 1 && strchr(PY_LITTLE_ENDIAN ? ">!" : "<", view->format[0]);
}

/* NumPy's buffers normalise the strides that are never used, but PyTorch keeps the array's own. */
static void read_strides(PyObject *object, const Py_buffer *view, int64_t *strides) {
    for (int d = 0; d < view->ndim; d++) {
        strides[d] = view->strides[d];
        if (view->shape[d] != 1 && view->len != 0)
            continue;
        PY_AUTO PyObject *own = PyObject_GetAttrString(object, "strides");
        PY_AUTO PyObject *item = own ? PySequence_GetItem(own, d) : NULL;
        int64_t stride = item ? PyLong_AsLongLong(item) : 0;
        strides[d] = PyErr_Occurred() ? strides[d] : stride;
        PyErr_Clear();
    }
}

static bool read_dtype(const Py_buffer *view, const char *op, sw_dtype *dtype) {
    return dtype_of(view, dtype) ||
           py_fail(SW_TYPE_ERROR, op,
                   "cannot use items of format \"%s\": a tensor holds bools, integers, floats "
                   "or complex numbers, not strings, objects, records or long doubles",
                   view->format);
}

/* The first dim that steps by a fraction of an element, as a field of a record may, or -1. */
static int uneven_dim(const Py_buffer *view) {
    for (int d = 0; d < view->ndim; d++)
        if (view->strides[d] % view->itemsize && view->shape[d] > 1)
            return d;
    return -1;
}

static PyObject *share(PyObject *object, PyObject *memoryview, const Py_buffer *view,
                       sw_dtype dtype, const char *spelling) {
    sw_layout layout = {.rank = view->ndim};
    read_strides(object, view, layout.strides);
    for (int d = 0; d < view->ndim; d++) {
        layout.shape[d] = view->shape[d];
        layout.strides[d] /= view->itemsize;
    }
    return wrap_view(memoryview, view, 0, &layout, dtype, spelling);
}

static PyObject *copy_view(const Py_buffer *view, sw_dtype dtype) {
    sw_layout layout;
    for (int d = 0; d < view->ndim; d++) {
        layout.shape[d] = view->shape[d];
        layout.strides[d] = view->strides[d];
    }
    py_foreign_elements elements = {.data = view->buf,
                                    .dtype = dtype,
                                    .shape = sw_dims_of(layout.shape, (size_t)view->ndim),
                                    .strides = sw_dims_of(layout.strides, (size_t)view->ndim),
                                    .stride_unit = 1,
                                    .is_swapped = is_swapped(view)};
    return py_copy_elements(&elements);
}

/* Some arrays have a buffer only for some dtypes, and DLPack for the rest, such as bfloat16. */
static PyObject *borrow_refused(PyObject *object, const char *op, bool *is_copy) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError))
        return NULL;
    PyErr_Clear();
    PyObject *tensor = py_borrow_dlpack(object, is_copy);
    return tensor ? tensor : refuse_object(object, op);
}

PyObject *py_borrow_array(PyObject *object, const char *op, bool *is_copy) {
    if (!PyObject_CheckBuffer(object))
        return py_borrow_dlpack(object, is_copy);
    Py_buffer view = {0};
    PY_AUTO PyObject *memoryview = open_view(object, op, &view);
    sw_dtype dtype = SW_BOOL;
    if (!memoryview)
        return borrow_refused(object, op, is_copy);
    if (!read_dtype(&view, op, &dtype))
        return NULL;
    *is_copy = is_swapped(&view) || uneven_dim(&view) >= 0 ||
               (view.len && (uintptr_t)view.buf % (uintptr_t)swi_dtype_alignment(dtype));
    return *is_copy ? copy_view(&view, dtype)
                    : share(object, memoryview, &view, dtype, "as_tensor(...)");
}

PyObject *py_import_array(PyObject *object, const char *op) {
    bool is_copy;
    return py_borrow_array(object, op, &is_copy);
}

PyObject *py_from_bytes(PyObject *object, sw_dtype dtype, Py_ssize_t count, Py_ssize_t offset) {
    Py_buffer view = {0};
    PY_AUTO PyObject *memoryview = open_view(object, "frombuffer", &view);
    if (!memoryview)
        return NULL;
    if (!PyBuffer_IsContiguous(&view, 'A'))
        return py_fail(SW_VALUE_ERROR, "frombuffer", "the buffer is not contiguous");
    Py_ssize_t size = sw_dtype_size(dtype);
    if (offset < 0 || offset > view.len ||
        (count < 0 ? (view.len - offset) % size != 0 : count > (view.len - offset) / size))
        return py_fail(SW_VALUE_ERROR, "frombuffer",
                       "a buffer of %zd bytes does not hold %s of %zd bytes from offset %zd",
                       view.len, count < 0 ? "a whole number of elements" : "that many elements",
                       size, offset);
    sw_layout layout = {
        .rank = 1, .shape = {count < 0 ? (view.len - offset) / size : count}, .strides = {1}};
    return wrap_view(memoryview, &view, offset, &layout, dtype, "frombuffer(...)");
}

static PyObject *frombuffer(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {"buffer", "dtype", "count", "offset", NULL};
    PyObject *object, *dtype = NULL;
    Py_ssize_t count = -1, offset = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$O!nn:frombuffer", names, &object,
                                     py_dtype_type, &dtype, &count, &offset))
        return NULL;
    if (!dtype)
        return py_fail(SW_TYPE_ERROR, "frombuffer", "frombuffer() needs a dtype");
    return py_from_bytes(object, (sw_dtype)((py_constant *)dtype)->code, count, offset);
}

static PyObject *from_numpy(PyObject *Py_UNUSED(module), PyObject *array) {
    if (!PyObject_HasAttrString(array, "__array_finalize__"))
        return py_fail(
            SW_TYPE_ERROR, "from_numpy",
            "from_numpy() takes a NumPy array, not an object of %R: use tensor() or as_tensor()",
            (PyObject *)Py_TYPE(array));
    Py_buffer view = {0};
    PY_AUTO PyObject *memoryview = open_view(array, "from_numpy", &view);
    sw_dtype dtype = SW_BOOL;
    if (!memoryview || !read_dtype(&view, "from_numpy", &dtype))
        return NULL;
    if (is_swapped(&view))
        return py_fail(SW_VALUE_ERROR, "from_numpy",
                       "the array's byte order is not this machine's: copy it with as_tensor()");
    int dim = uneven_dim(&view);
    if (dim >= 0)
        return py_fail(SW_VALUE_ERROR, "from_numpy",
                       "dim %d has a stride of %zd bytes, which is not a whole number of "
                       "%zd-byte elements: copy the array with as_tensor()",
                       dim, view.strides[dim], view.itemsize);
    return share(array, memoryview, &view, dtype, "from_numpy(...)");
}

PyMethodDef py_buffer_functions[] = {
    {"from_numpy", from_numpy, METH_O,
     "from_numpy(array, /)\n--\n\nA tensor over a NumPy array's memory, with its strides."},
    {"frombuffer", PY_FUNCTION(frombuffer), METH_VARARGS | METH_KEYWORDS,
     "frombuffer(buffer, *, dtype, count=-1, offset=0)\n--\n\n"
     "A tensor of one dim over a contiguous buffer's memory."},
    {NULL}};
