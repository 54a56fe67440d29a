/* Tensors as buffers, and so as NumPy arrays. */
#include "binding.h"

#include "base/dtype.h"

enum {
    INTERFACE_VERSION = 3 /* of __array_interface__ */
};

/* The struct module's code for a dtype, or NULL. */
static const char *format_of(sw_dtype dtype) {
    static const char *const formats[SWI_DTYPE_COUNT] = {
        [SW_BOOL] = "?",        [SW_UINT8] = "B",
        [SW_INT8] = "b",        [SW_INT16] = "h",
        [SW_INT32] = "i",       [SW_INT64] = sizeof(long) == 8 ? "l" : "q",
        [SW_FLOAT16] = "e",     [SW_FLOAT32] = "f",
        [SW_FLOAT64] = "d",     [SW_COMPLEX64] = "Zf",
        [SW_COMPLEX128] = "Zd", [SW_UINT16] = "H",
        [SW_UINT32] = "I",      [SW_UINT64] = sizeof(long) == 8 ? "L" : "Q"};
    return formats[dtype];
}

/* Says why a tensor cannot be a buffer at all, or returns NULL. */
static const char *export_refusal(const sw_tensor *tensor) {
    int64_t nbytes;
    if (sw_tensor_device(tensor) == SW_META)
        return "a meta tensor has no values to share";
    if (!format_of(sw_tensor_dtype(tensor)))
        return "NumPy and buffers have no bfloat16 or float8: convert with float() first";
    if (!swi_multiply(sw_numel(tensor), sw_dtype_size(sw_tensor_dtype(tensor)), &nbytes))
        return "its size in bytes overflows 64 bits";
    return NULL;
}

/* A buffer has a shape and strides of its own, which outlive any change to the tensor. */
typedef struct {
    sw_storage *pinned;
    Py_ssize_t words[];
} buffer_state;

static const char *request_refusal(const Py_buffer *view, int flags) {
    if (flags & PyBUF_WRITABLE && view->readonly)
        return "the tensor is read-only";
    bool needs_c = (flags & PyBUF_STRIDES) != PyBUF_STRIDES ||
                   (flags & PyBUF_C_CONTIGUOUS) == PyBUF_C_CONTIGUOUS;
    if (needs_c && !PyBuffer_IsContiguous(view, 'C'))
        return "the tensor is not contiguous: call contiguous() first";
    if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && !PyBuffer_IsContiguous(view, 'F'))
        return "the tensor is not in Fortran order";
    if ((flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS && !PyBuffer_IsContiguous(view, 'A'))
        return "the tensor is not contiguous: call contiguous() first";
    return NULL;
}

static void describe(const sw_tensor *tensor, buffer_state *self, Py_buffer *view) {
    static max_align_t nothing;
    int rank = sw_dim(tensor);
    int64_t size = sw_dtype_size(sw_tensor_dtype(tensor));
    for (int d = 0; d < rank; d++) {
        int64_t stride; /* A stride can overflow only where it is never used. */
        self->words[d] = sw_shape(tensor).values[d];
        self->words[rank + d] =
            swi_multiply(sw_strides(tensor).values[d], size, &stride) ? stride : 0;
    }
    self->pinned = sw_storage_pin(sw_tensor_storage(tensor));
    *view = (Py_buffer){.buf = sw_numel(tensor) ? sw_data_ptr(tensor) : &nothing,
                        .len = sw_numel(tensor) * size,
                        .itemsize = size,
                        .readonly = sw_storage_is_read_only(self->pinned),
                        .ndim = rank,
                        .format = (char *)format_of(sw_tensor_dtype(tensor)),
                        .shape = rank ? self->words : NULL,
                        .strides = rank ? self->words + rank : NULL,
                        .internal = self};
}

void py_tensor_release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
    sw_storage_unpin(((buffer_state *)view->internal)->pinned);
    PyMem_Free(view->internal);
}

static int refuse_buffer(Py_buffer *view, const char *reason) {
    view->obj = NULL;
    if (reason)
        PyErr_Format(PyExc_BufferError, "cannot export the tensor as a buffer: %s", reason);
    else
        PyErr_NoMemory();
    return -1;
}

int py_tensor_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    const sw_tensor *tensor = py_handle(self);
    const char *reason = export_refusal(tensor);
    size_t words = 2 * (size_t)sw_dim(tensor);
    buffer_state *own = reason ? NULL : PyMem_Malloc(sizeof *own + words * sizeof(Py_ssize_t));
    if (!own)
        return refuse_buffer(view, reason);
    describe(tensor, own, view);
    if ((reason = request_refusal(view, flags))) {
        py_tensor_release_buffer(self, view);
        return refuse_buffer(view, reason);
    }
    view->format = flags & PyBUF_FORMAT ? view->format : NULL;
    view->strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? view->strides : NULL;
    view->shape = flags & PyBUF_ND ? view->shape : NULL;
    view->ndim = flags & PyBUF_ND ? view->ndim : 1;
    view->obj = Py_NewRef(self);
    return 0;
}

static PyObject *to_array(PyObject *self) {
    const char *reason = export_refusal(py_handle(self));
    if (reason)
        return py_fail(SW_TYPE_ERROR, "numpy", "cannot make a NumPy array: %s", reason);
    PY_AUTO PyObject *convert = py_imported("numpy", "asarray");
    return convert ? PyObject_CallFunction(convert, "(N)", PyMemoryView_FromObject(self)) : NULL;
}

PyObject *py_tensor_numpy(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"force", NULL};
    int force;
    return PyArg_ParseTupleAndKeywords(args, keywords, "|$p:numpy", names, &force) ? to_array(self)
                                                                                   : NULL;
}

int py_to_copy_mode(PyObject *object, void *result) {
    if (PyUnicode_Check(object)) {
        py_fail(SW_VALUE_ERROR, "copy", "copy must be True, False or None, not %R", object);
        return false;
    }
    int is_true = PyObject_IsTrue(object);
    *(py_copy_mode *)result = object == Py_None ? PY_COPY_IF_NEEDED
                              : is_true         ? PY_COPY_ALWAYS
                                                : PY_COPY_NEVER;
    return is_true >= 0;
}

/* NumPy before 2 has no asarray(copy=...), so astype does the work. */
PyObject *py_tensor_array(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None;
    py_copy_mode copy = PY_COPY_IF_NEEDED;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO&:__array__", names, &dtype,
                                     py_to_copy_mode, &copy))
        return NULL;
    PY_AUTO PyObject *shared = to_array(self);
    PY_AUTO PyObject *own_dtype = shared ? PyObject_GetAttrString(shared, "dtype") : NULL;
    if (!own_dtype)
        return NULL;
    PY_AUTO PyObject *array =
        PyObject_CallMethod(shared, "astype", "OssOO", dtype == Py_None ? own_dtype : dtype, "K",
                            "unsafe", Py_True, copy == PY_COPY_ALWAYS ? Py_True : Py_False);
    if (array && array != shared && copy == PY_COPY_NEVER)
        return py_fail(SW_VALUE_ERROR, "__array__",
                       "converting %S to %S needs a copy, which copy=False forbids", own_dtype,
                       dtype);
    return Py_XNewRef(array);
}

PyObject *py_tensor_tobytes(PyObject *self, PyObject *Py_UNUSED(unused)) {
    sw_site site = py_site("tobytes()");
    PY_AUTO PyObject *dense =
        py_wrap(sw_contiguous_at(&site, py_handle(self), SW_CONTIGUOUS_FORMAT));
    return dense ? PyBytes_FromObject(dense) : NULL;
}

/* The strides in bytes, or None if they are row-major. */
static PyObject *interface_strides(PyObject *memoryview, const sw_layout *layout) {
    return sw_layout_is_contiguous(layout, SW_CONTIGUOUS_FORMAT)
               ? Py_NewRef(Py_None)
               : PyObject_GetAttrString(memoryview, "strides");
}

/* The bytes from the tensor's lowest element to its highest, as a memoryview. `offset` is the place
 * of element [0, 0, ...] in them. */
static PyObject *spanned_bytes(const sw_tensor *tensor, const sw_layout *layout, int64_t *offset) {
    int64_t size = sw_dtype_size(sw_tensor_dtype(tensor)), start = 0, end = 0;
    *offset = 0;
    if (sw_numel(tensor)) {
        start = layout->offset;
        end = start + 1;
        for (int d = 0; d < layout->rank; d++) {
            int64_t reach = (layout->shape[d] - 1) * layout->strides[d];
            if (reach < 0)
                start += reach;
            else
                end += reach;
        }
        *offset = (layout->offset - start) * size;
    }
    sw_site site = py_site("__array_interface__");
    PY_AUTO PyObject *bytes =
        py_over_storage(&site, sw_tensor_storage(tensor), SW_UINT8, start * size,
                        SW_DIMS((end - start) * size), SW_NO_DIMS);
    return bytes ? PyMemoryView_FromObject(bytes) : NULL;
}

/* Pillow reads only this protocol. `data` is a buffer, not an address, so that it holds a pin. */
PyObject *py_tensor_array_interface(PyObject *self, void *Py_UNUSED(unused)) {
    static const char kinds[] = {[SW_NUMBER_BOOL] = 'b',
                                 [SW_NUMBER_INT] = 'i',
                                 [SW_NUMBER_UINT] = 'u',
                                 [SW_NUMBER_FLOAT] = 'f',
                                 [SW_NUMBER_COMPLEX] = 'c'};
    const char *reason = export_refusal(py_handle(self));
    if (reason)
        return PyErr_Format(PyExc_AttributeError, "there is no __array_interface__: %s", reason);
    sw_site site = py_site("__array_interface__");
    /* A finalizer that runs meanwhile can change the tensor's layout, but not this alias's. */
    PY_AUTO PyObject *alias = py_wrap(sw_detach_at(&site, py_handle(self)));
    PY_AUTO PyObject *memoryview = alias ? PyMemoryView_FromObject(alias) : NULL;
    if (!memoryview)
        return NULL;
    const sw_tensor *tensor = py_handle(alias);
    sw_layout layout;
    sw_tensor_layout(tensor, &layout);
    int64_t offset;
    int size = (int)sw_dtype_size(sw_tensor_dtype(tensor));
    const char *order = size == 1 ? "|" : PY_LITTLE_ENDIAN ? "<" : ">";
    PY_AUTO PyObject *type =
        PyUnicode_FromFormat("%s%c%d", order, kinds[sw_dtype_kind(sw_tensor_dtype(tensor))], size);
    PY_AUTO PyObject *strides = type ? interface_strides(memoryview, &layout) : NULL;
    PY_AUTO PyObject *data = strides ? spanned_bytes(tensor, &layout, &offset) : NULL;
    return data
               ? Py_BuildValue("{si sN sO s[(sO)] sO sO sL}", "version", INTERFACE_VERSION, "shape",
                               py_tuple_of(sw_shape(tensor)), "typestr", type, "descr", "", type,
                               "strides", strides, "data", data, "offset", (long long)offset)
               : NULL;
}
