/* Tensors as buffers, and so as NumPy arrays. */
#include "binding.h"

#include "base/dtype.h"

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

/* numpy.asarray(self, **keywords), where `keywords` may be NULL. */
static PyObject *to_array(PyObject *self, PyObject *keywords) {
    const char *reason = export_refusal(py_handle(self));
    if (reason)
        return py_fail(SW_TYPE_ERROR, "numpy", "cannot make a NumPy array: %s", reason);
    PY_AUTO PyObject *convert = py_imported("numpy", "asarray");
    PY_AUTO PyObject *args = convert ? Py_BuildValue("(N)", PyMemoryView_FromObject(self)) : NULL;
    return args ? PyObject_Call(convert, args, keywords) : NULL;
}

PyObject *py_tensor_numpy(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"force", NULL};
    int force;
    return PyArg_ParseTupleAndKeywords(args, keywords, "|$p:numpy", names, &force)
               ? to_array(self, NULL)
               : NULL;
}

PyObject *py_tensor_array(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO:__array__", names, &dtype, &copy))
        return NULL;
    /* NumPy before 2 neither passes nor takes `copy`. */
    PY_AUTO PyObject *options =
        Py_BuildValue(copy == Py_None ? "{sO}" : "{sOsO}", "dtype", dtype, "copy", copy);
    return options ? to_array(self, options) : NULL;
}

PyObject *py_tensor_tobytes(PyObject *self, PyObject *Py_UNUSED(unused)) {
    sw_site site = py_site("tobytes()");
    PY_AUTO PyObject *dense =
        py_wrap(sw_contiguous_at(&site, py_handle(self), SW_CONTIGUOUS_FORMAT));
    return dense ? PyBytes_FromObject(dense) : NULL;
}

/* Pillow reads only this protocol. `data` is a buffer, not an address, so that it holds a pin. */
PyObject *py_tensor_array_interface(PyObject *self, void *Py_UNUSED(unused)) {
    const char *reason = export_refusal(py_handle(self));
    if (reason)
        return PyErr_Format(PyExc_AttributeError, "there is no __array_interface__: %s", reason);
    PY_AUTO PyObject *array = to_array(self, NULL);
    PY_AUTO PyObject *interface =
        array ? PyObject_GetAttrString(array, "__array_interface__") : NULL;
    return interface && PyDict_SetItemString(interface, "data", array) == 0 ? Py_NewRef(interface)
                                                                            : NULL;
}
