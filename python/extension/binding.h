/* What the files of the extension share. Unless a contract says otherwise, the GIL is held, a
 * PyObject * result is a new reference, and NULL or false means that an exception is set. */
#ifndef PY_BINDING_H
#define PY_BINDING_H

#include "stable_abi.h"

#include <stridewise.h>

#include "base/checked.h"
#include "catalog/catalog.h"

/* For a PyMethodDef whose function does not take exactly two objects. */
#define PY_FUNCTION(function) ((PyCFunction)(void (*)(void))(function))

/* `PY_AUTO PyObject *x = ...;` drops the reference when x leaves its scope. */
#define PY_AUTO __attribute__((cleanup(py_drop)))
static inline void py_drop(PyObject **object) {
    Py_XDECREF(*object);
}

/* Puts `item`, which it takes over, in a new tuple. If either is NULL it drops both, and leaves
 * `*tuple` NULL. */
static inline void py_fill_tuple(PyObject **tuple, Py_ssize_t index, PyObject *item) {
    if (*tuple && item) {
        PyTuple_SetItem(*tuple, index, item);
        return;
    }
    Py_XDECREF(item);
    Py_CLEAR(*tuple);
}

/* Appends `item`, which it takes over, to a list. It fails as py_fill_tuple does. */
static inline void py_append(PyObject **list, PyObject *item) {
    PY_AUTO PyObject *owned = item;
    if (*list && (!owned || PyList_Append(*list, owned) < 0))
        Py_CLEAR(*list);
}

/* ---- module.c ---- */

/* Makes a type whose instances have `size` bytes, adds it to the module, and returns it for the
 * process's life. `flags` are those beyond the default ones. */
PyTypeObject *py_add_type(PyObject *module, const char *name, int size, unsigned flags,
                          PyType_Slot *slots);

/* Frees an instance and drops its type, as the last step of a tp_dealloc. */
void py_free_instance(PyObject *self);

/* Takes over text that the library returned, or NULL if that ran out of memory. */
PyObject *py_text(char *text);

/* An attribute of a module, which is imported only now. */
PyObject *py_imported(const char *module, const char *name);

/* ---- sites.c ---- */

bool py_init_sites(void);

/* The place in the user's code that is calling now, good until that call returns. It cannot fail:
 * the place is then unknown. `spelling` may be NULL. */
sw_site py_site(const char *spelling);

/* While this is not 0, the extension itself is the recorder, and no frame of ours shows that. */
extern _Thread_local int py_recorder_depth;

/* A place in some code, in this thread's dialect. It borrows the code. */
sw_site py_site_at(PyObject *code, int64_t offset, const char *module, bool is_indirect);

/* Makes this thread's calls from the package's own code seem to come from `code`, until it is
 * given NULL. */
void py_record_at(PyObject *code, int64_t offset, const char *spelling, const char *module,
                  bool is_indirect);

/* ---- loans.c and pytorch_shadows.c ---- */

bool py_init_loans(PyObject *module);
bool py_init_torch_shadows(PyObject *module);

/* ---- scope.c ---- */

typedef struct py_scope {
    const char *module; /* the name of the module that is running, or NULL */
    bool layouts_only;  /* every new tensor is a meta tensor */
} py_scope;

extern _Thread_local py_scope py_thread_scope;
extern int py_scope_settings; /* how many are in force, on all threads */

static inline py_scope py_current_scope(void) {
    return py_scope_settings ? py_thread_scope : (py_scope){0};
}

/* A call as METH_FASTCALL gives it. `self` is NULL for a function, and `names` may be. */
typedef struct py_failed_call {
    const char *name;
    PyObject *self, *const *args;
    Py_ssize_t count;
    PyObject *names;
} py_failed_call;

/* Offers a call that has just set an exception to Python's handler, which may replace the exception
 * or give a result in its place. */
PyObject *py_recover(const py_failed_call *call);

/* ---- events.c ---- */

/* A converter to a string that lives as long as the process, or NULL for "". It is for the few
 * that there are: names of operations and of modules, and reasons. */
int py_to_static(PyObject *string, void *result);

typedef struct py_copy {
    const char *spelling, *reason;
    int64_t nbytes;
    bool is_hidden;
} py_copy;

/* What the recorders have reported on this thread, for the taps to see what one operation caused.
 */
typedef struct py_reported {
    uint64_t write_count, copy_count;
    py_copy copy; /* the latest */
} py_reported;

extern _Thread_local py_reported py_reported_so_far;

/* ---- taps.c ---- */

bool py_init_taps(PyObject *module);

/* ---- watch.c ---- */

bool py_init_watch(PyObject *module);

/* ---- threads.c ---- */

void py_init_threads(void);

/* Calls `function` with the GIL from any thread, or not at all once Python has shut down. */
void py_with_gil(void (*function)(void *), void *argument);

/* An sw_deleter that drops a reference in that way. */
void py_release(void *object);

/* ---- errors.c ---- */

bool py_init_errors(void);

/* Raises `error`, which it takes over, and returns NULL. */
PyObject *py_raise(sw_error *error);

/* Raises an error of the operation `op` whose message is made as by PyUnicode_FromFormat. It
 * replaces a pending exception, unless that is an interruption or a lack of memory. */
PyObject *py_fail(sw_category category, const char *op, const char *format, ...);

/* ---- constants.c and device.c ---- */

/* A dtype, a memory format or a layout. */
typedef struct py_constant {
    PyObject ob_base;
    int code;
    const char *name;
} py_constant;

extern PyTypeObject *py_dtype_type, *py_format_type, *py_layout_type, *py_device_type;
extern PyObject *py_strided;

bool py_init_constants(PyObject *module);
PyObject *py_dtype(sw_dtype dtype);

bool py_init_device(PyObject *module);
PyObject *py_device(sw_device device);
/* The name, such as "cuda:1", lives as long as the device. */
const char *py_device_name(PyObject *device);

/* ---- size.c ---- */

extern PyTypeObject *py_size_type;

bool py_init_size(PyObject *module);
PyObject *py_tuple_of(sw_dims list);
PyObject *py_size_of(sw_dims list);

/* ---- tensor.c and numbers.c ---- */

typedef struct py_tensor {
    PyObject ob_base;
    sw_tensor *handle; /* the same for the object's whole life */
    PyObject *base;    /* the object of the handle's base, or NULL */
    PyObject *weak_references;
    bool is_tracked; /* by the cycle collector */
} py_tensor;

extern PyTypeObject *py_tensor_type;

bool py_init_tensor(PyObject *module);

static inline bool py_is_tensor(PyObject *object) {
    return PyObject_TypeCheck(object, py_tensor_type);
}

static inline sw_tensor *py_handle(PyObject *tensor) {
    return ((py_tensor *)tensor)->handle;
}

/* Takes over `handle`, and raises its error if it has failed. */
PyObject *py_wrap(sw_tensor *handle);

/* py_wrap for a result that may be `source` itself, or a view of it. */
PyObject *py_wrap_view(sw_tensor *handle, PyObject *source);

PyObject *py_number(sw_scalar number);
PyObject *py_tensor_tolist(PyObject *self, PyObject *unused);
PyObject *py_tensor_format(PyObject *self, PyObject *specification);
PyObject *py_tensor_complex(PyObject *self, PyObject *unused);
PyObject *py_tensor_float(PyObject *self);
PyObject *py_tensor_int(PyObject *self);
PyObject *py_tensor_index(PyObject *self);
int py_tensor_bool(PyObject *self);

/* ---- operators.c ---- */

enum {
    PY_MOST_SLOTS = 80
};

/* Appends the operators to the Tensor's list of slots, which has room for PY_MOST_SLOTS. */
void py_add_operator_slots(PyType_Slot *slots);

/* Finishes the operators, once the Tensor type exists. */
bool py_init_operators(void);

/* ---- construct.c ---- */

/* Tensor(2, 3) is empty(2, 3), Tensor([2, 3]) is data, and a tensor or a storage is shared. The
 * dtype and the device are those of `model`, if it is not NULL. The result may have failed. */
sw_tensor *py_construct(PyObject *args, const sw_tensor *model);

/* ---- storage.c and generator.c ---- */

typedef struct py_storage {
    PyObject ob_base;
    sw_storage *handle;
    sw_dtype dtype;    /* uint8 in an UntypedStorage */
    PyObject *address; /* its key among the UntypedStorages, or NULL */
} py_storage;

extern PyTypeObject *py_untyped_storage_type, *py_typed_storage_type, *py_generator_type;

bool py_init_storage(PyObject *module);
PyObject *py_tensor_storage(PyObject *self, PyObject *unused);
PyObject *py_tensor_untyped_storage(PyObject *self, PyObject *unused);

/* A tensor of any layout over `storage`. */
PyObject *py_over_storage(const sw_site *site, const sw_storage *storage, sw_dtype dtype,
                          int64_t offset, sw_dims shape, sw_dims strides);

bool py_init_generator(PyObject *module);
/* The handle is NULL for the default generator. */
sw_generator *py_generator_handle(PyObject *generator);

/* ---- values.c ---- */

/* One call into the catalog, with the memory and the objects that its values borrow. */
typedef struct py_call {
    swi_context context;
    PyObject *held; /* a list, or NULL */
    swi_arena arena;
} py_call;

static inline void py_call_open(py_call *call) {
    swi_arena_open(&call->arena);
    call->context = (swi_context){.site = py_site(NULL),
                                  .arena = &call->arena,
                                  .layouts_only = py_current_scope().layouts_only};
    call->held = NULL;
}

static inline void py_call_close(py_call *call) {
    if (call->arena.blocks)
        swi_arena_close(&call->arena);
    Py_XDECREF(call->held);
}

/* `PY_CALL(call);` declares a call and opens it. The call is closed when it leaves its scope. */
#define PY_CALL(name)                                                                              \
    __attribute__((cleanup(py_call_close))) py_call name;                                          \
    py_call_open(&(name))

/* Converts `object`, which must outlive the call. */
bool py_to_value(py_call *call, PyObject *object, swi_value *value);

/* Reads a sequence of integers, which lives as long as the call. */
bool py_to_dims(py_call *call, PyObject *object, sw_dims *dims);

/* ---- dispatch.c ---- */

bool py_init_dispatch(PyObject *module);

/* Tables of the catalog's operations that follow those of `extra`. They are never freed. */
PyMethodDef *py_catalog_methods(unsigned access, const PyMethodDef *extra);
PyGetSetDef *py_catalog_properties(const PyGetSetDef *extra);

/* ---- buffer_export.c, buffer_import.c, dlpack.c and pickling.c ---- */

typedef enum py_copy_mode {
    PY_COPY_IF_NEEDED,
    PY_COPY_NEVER,
    PY_COPY_ALWAYS
} py_copy_mode;

/* A converter of the protocols' `copy` keyword, which is None, false or true. */
int py_to_copy_mode(PyObject *object, void *result);

int py_tensor_get_buffer(PyObject *self, Py_buffer *view, int flags);
void py_tensor_release_buffer(PyObject *self, Py_buffer *view);
PyObject *py_tensor_numpy(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *py_tensor_tobytes(PyObject *self, PyObject *unused);
PyObject *py_tensor_array_interface(PyObject *self, void *unused);
PyObject *py_tensor_array(PyObject *self, PyObject *args, PyObject *keywords);

/* A tensor over the memory of an object with a buffer or with __dlpack__. Elements that are
 * unaligned or byte-swapped give a read-only copy, since a write to that would be lost. */
PyObject *py_import_array(PyObject *object, const char *op);

/* py_import_array, which also says whether it copied. */
PyObject *py_borrow_array(PyObject *object, const char *op, bool *is_copy);

/* A tensor of one dim over a contiguous buffer. A count of -1 takes all after the offset. */
PyObject *py_from_bytes(PyObject *object, sw_dtype dtype, Py_ssize_t count, Py_ssize_t offset);

PyObject *py_tensor_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *py_tensor_dlpack_device(PyObject *self, PyObject *unused);
PyObject *py_import_dlpack(PyObject *object);

/* py_borrow_array, through DLPack alone. */
PyObject *py_borrow_dlpack(PyObject *object, bool *is_copy);

PyObject *py_tensor_reduce(PyObject *self, PyObject *protocol);
PyObject *py_tensor_copy(PyObject *self, PyObject *unused);
PyObject *py_tensor_deepcopy(PyObject *self, PyObject *memo);

/* ---- foreign_elements.c ---- */

/* Elements at any address, and any number of bytes apart. */
typedef struct py_foreign_elements {
    char *data; /* element [0, 0, ...] */
    sw_dtype dtype;
    sw_dims shape, strides;
    int64_t stride_unit; /* in bytes; the strides that are used times this must not overflow */
    bool is_swapped;     /* the byte order is not this machine's */
} py_foreign_elements;

/* A contiguous, read-only tensor with their values. */
PyObject *py_copy_elements(const py_foreign_elements *elements);

/* ---- nodes_to_objects.c and objects_to_nodes.c ---- */

/* Converts a node of an opened file, and loads its tensors. */
PyObject *py_from_node(sw_file *file, const sw_node *node);

/* Makes `object` the root of a file's new contents. */
bool py_add_root(sw_file *file, PyObject *object);

/* ---- The module's own functions, by the file that holds them ---- */

extern PyMethodDef py_buffer_functions[], py_dlpack_functions[], py_pickling_functions[],
    py_setting_functions[], py_report_functions[], py_file_functions[], py_catalog_functions[],
    py_event_functions[], py_broadcasting_functions[], py_scope_functions[], py_site_functions[],
    py_claim_functions[], py_shape_functions[], py_graph_functions[], py_operand_functions[],
    py_stack_functions[], py_torch_argument_functions[], py_torch_backward_functions[],
    py_torch_call_functions[], py_torch_node_functions[], py_torch_operator_functions[],
    py_torch_result_functions[];

/* Reads a list of tensors, in which anything else becomes NULL. */
bool py_to_tensors(py_call *call, PyObject *object, sw_tensors *tensors);

/* Raises the error and releases it, or returns None if it is NULL. */
PyObject *py_none_unless(sw_error *error);

/* What set_printoptions has set. */
extern sw_print_options py_print_options;

#endif
