/* load(), load_metadata() and save(), on paths and on binary file objects. This load() takes the
 * place of the catalog's, which can give only a tensor. */
#include "binding.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_path(PyObject *object) {
    return PyUnicode_Check(object) || PyBytes_Check(object) ||
           PyObject_HasAttrString(object, "__fspath__");
}

/* Returns the path as bytes. */
static PyObject *encode_path(PyObject *object) {
    PyObject *path;
    return PyUnicode_FSConverter(object, &path) ? path : NULL;
}

static PyObject *refuse_file(const char *op, PyObject *object) {
    return py_fail(SW_TYPE_ERROR, op, "%s() needs a path or a binary file object, not %R", op,
                   (PyObject *)Py_TYPE(object));
}

/* ---- Loading ---- */

/* Reads the rest of a file object. A user who has just written one often forgets to rewind it. */
static PyObject *read_rest(PyObject *source) {
    PY_AUTO PyObject *rest = PyObject_CallMethod(source, "read", NULL);
    if (!rest || !PyBytes_Check(rest) || PyBytes_Size(rest))
        return Py_XNewRef(rest);
    PY_AUTO PyObject *position = PyObject_CallMethod(source, "tell", NULL);
    bool has_moved = position && PyObject_IsTrue(position) == 1;
    PyErr_Clear();
    return has_moved ? py_fail(SW_VALUE_ERROR, "load",
                               "the file object is at its end: rewind it with seek(0)")
                     : Py_NewRef(rest);
}

/* `*held` must outlive the file. */
static sw_file *open_file(PyObject *source, sw_load_mode mode, PyObject **held) {
    bool has_path = is_path(source);
    if (has_path)
        *held = encode_path(source);
    else if (PyObject_HasAttrString(source, "read") && !PyObject_HasAttrString(source, "encoding"))
        *held = read_rest(source);
    if (!*held || !PyBytes_Check(*held)) {
        if (!PyErr_Occurred())
            refuse_file("load", source);
        return NULL;
    }
    sw_site site = py_site(NULL);
    sw_file *file;
    const char *bytes = PyBytes_AsString(*held);
    sw_error *error =
        has_path ? sw_file_open_at(&site, bytes, mode, &file)
                 : sw_file_open_bytes_at(&site, bytes, (size_t)PyBytes_Size(*held), mode, &file);
    if (error)
        py_raise(error);
    return file;
}

/* PyTorch also takes a function or a dict, to move storages off the devices that they came from.
 * Here every storage comes to the CPU in any case. */
static bool read_mode(PyObject *location, bool maps, sw_load_mode *mode) {
    *mode = maps ? SW_LOAD_MAP : SW_LOAD_READ;
    if (location == Py_None || PyCallable_Check(location) || PyDict_Check(location))
        return true;
    PY_AUTO PyObject *device =
        PyObject_CallFunctionObjArgs((PyObject *)py_device_type, location, NULL);
    const char *name = device ? py_device_name(device) : NULL;
    if (!name || strcmp(name, "cpu") == 0 || strcmp(name, "cpu:0") == 0)
        return name != NULL;
    *mode = SW_LOAD_META;
    return strcmp(name, "meta") == 0 ||
           py_fail(SW_RUNTIME_ERROR, "load",
                   "load() cannot use \"%s\": Stridewise has no GPU, only \"cpu\" and \"meta\"",
                   name);
}

static bool check_root(const sw_site *site, const sw_file *file) {
    sw_error *error = sw_file_check_root_at(site, file);
    if (error)
        py_raise(error);
    return !error;
}

static bool warn_of_skipped(const sw_file *file) {
    for (size_t i = 0; sw_file_warning(file, i); i++)
        if (PyErr_WarnEx(PyExc_UserWarning, sw_file_warning(file, i), 1) < 0)
            return false;
    return true;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {"f", "name", "map_location", "weights_only", "mmap", NULL};
    PyObject *source, *second = Py_None, *location = Py_None;
    int is_safe, maps = false;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O$Opp:load", names, &source, &second,
                                     &location, &is_safe, &maps))
        return NULL;
    const char *name = PyUnicode_Check(second) ? PyUnicode_AsUTF8AndSize(second, NULL) : NULL;
    if (PyTuple_Size(args) > 1 && location == Py_None && (!name || swi_names_a_device(name))) {
        location = second;
        name = NULL;
    } else if (second != Py_None && !PyUnicode_Check(second)) {
        return py_fail(SW_TYPE_ERROR, "load", "a tensor's name is a string, not %R", second);
    }
    sw_load_mode mode;
    PY_AUTO PyObject *held = NULL;
    sw_file *file = !PyErr_Occurred() && read_mode(location, maps, &mode)
                        ? open_file(source, mode, &held)
                        : NULL;
    sw_site site = py_site(NULL);
    PyObject *result = NULL;
    if (file && name)
        result = py_wrap(sw_file_load_at(&site, file, name));
    else if (file && check_root(&site, file) && warn_of_skipped(file))
        result = py_from_node(file, sw_file_root(file));
    sw_file_release(file);
    return result;
}

static PyObject *load_metadata(PyObject *Py_UNUSED(module), PyObject *source) {
    PY_AUTO PyObject *held = NULL;
    sw_file *file = open_file(source, SW_LOAD_META, &held);
    if (!file)
        return NULL;
    PyObject *result =
        sw_file_metadata(file) ? py_from_node(file, sw_file_metadata(file)) : PyDict_New();
    sw_file_release(file);
    return result;
}

/* ---- Saving ---- */

/* None means nothing from a raw file, which would have blocked, and all from other objects. */
static int64_t count_taken(PyObject *target, PyObject *result, int64_t count) {
    if (PyLong_Check(result))
        return PyLong_AsLongLong(result);
    PY_AUTO PyObject *raw = py_imported("io", "RawIOBase");
    return raw && PyObject_IsInstance(target, raw) == 0 ? count : 0;
}

/* The object gets bytes of its own, since it may keep them. An unbuffered one may take fewer. If it
 * fails, it leaves Python's exception, which is then the one raised. */
static int write_to_object(void *target, const void *bytes, int64_t count) {
    while (count > 0) {
        PY_AUTO PyObject *result =
            PyObject_CallMethod(target, "write", "y#", bytes, (Py_ssize_t)count);
        int64_t taken = result ? count_taken(target, result, count) : 0;
        if (taken <= 0)
            return result == Py_None ? EAGAIN : EIO;
        bytes = (const char *)bytes + taken;
        count -= taken;
    }
    return 0;
}

static bool flush_object(PyObject *file) {
    PY_AUTO PyObject *result = PyObject_HasAttrString(file, "flush")
                                   ? PyObject_CallMethod(file, "flush", NULL)
                                   : Py_NewRef(Py_None);
    return result != NULL;
}

static bool is_open_as(const struct stat *file, int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* What the program has printed must come before a file that goes to the same place. A stream that
 * is closed or broken holds nothing that could. */
static bool flush_streams_to(const char *path) {
    static const char *const names[] = {"stdout", "stderr", "__stdout__", "__stderr__"};
    struct stat file;
    if (stat(path, &file) != 0 ||
        (!is_open_as(&file, STDOUT_FILENO) && !is_open_as(&file, STDERR_FILENO)))
        return true;
    for (size_t i = 0; i < SWI_COUNT(names); i++) {
        PY_AUTO PyObject *stream = Py_XNewRef(PySys_GetObject(names[i]));
        if (stream && !flush_object(stream) && !PyErr_ExceptionMatches(PyExc_Exception))
            return false;
        PyErr_Clear();
    }
    return true;
}

/* torch.save takes any name. Those that promise another format are left to the library, which
 * writes that or refuses. */
static bool promises_a_format(const char *path) {
    static const char *const extensions[] = {".npy",  ".npz",  ".safetensors", ".safetensor",
                                             ".csv",  ".json", ".gguf",        ".h5",
                                             ".hdf5", ".onnx"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < SWI_COUNT(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

/* Directs the save to a path or a file object, and returns the path or the object's name as bytes.
 */
static PyObject *choose_target(PyObject *target, sw_save_options *options) {
    if (is_path(target))
        return encode_path(target);
    if (!PyObject_HasAttrString(target, "write") || PyObject_HasAttrString(target, "encoding"))
        return refuse_file("save", target);
    options->write = write_to_object;
    options->context = target;
    PY_AUTO PyObject *name = PyObject_GetAttrString(target, "name");
    PyErr_Clear();
    return name && is_path(name) ? encode_path(name) : PyBytes_FromString("<file>");
}

/* Lone surrogates are passed on, for the library to refuse as it does in a name. */
static PyObject *encode_metadata(PyObject *string) {
    PY_AUTO PyObject *bytes = PyUnicode_AsEncodedString(string, "utf-8", "surrogatepass");
    if (bytes && strlen(PyBytes_AsString(bytes)) != (size_t)PyBytes_Size(bytes))
        return py_fail(SW_VALUE_ERROR, "save", "the metadata %.80R holds a NUL character", string);
    return Py_XNewRef(bytes);
}

static bool add_metadata(sw_file *file, PyObject *metadata) {
    if (metadata == Py_None)
        return true;
    PY_AUTO PyObject *pairs = PyMapping_Items(metadata);
    for (Py_ssize_t i = 0; pairs && i < PyList_Size(pairs); i++) {
        PyObject *key, *value;
        if (!PyArg_Parse(PyList_GetItem(pairs, i), "(UU)", &key, &value))
            break;
        PY_AUTO PyObject *key_bytes = encode_metadata(key);
        PY_AUTO PyObject *value_bytes = key_bytes ? encode_metadata(value) : NULL;
        if (!value_bytes || PyErr_CheckSignals() < 0)
            return false;
        sw_file_add_metadata(file, PyBytes_AsString(key_bytes), PyBytes_AsString(value_bytes));
    }
    return !PyErr_Occurred() ||
           py_fail(SW_TYPE_ERROR, "save", "metadata must be a dict of strings");
}

static PyObject *save(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {
        "obj", "f", "format", "metadata", "pickle_protocol", "_use_new_zipfile_serialization",
        NULL};
    PyObject *object, *target, *metadata = Py_None, *ignored;
    sw_save_options options = SW_SAVE_DEFAULTS;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|$zOOO:save", names, &object, &target,
                                     &options.format, &metadata, &ignored, &ignored))
        return NULL;
    PY_AUTO PyObject *path = choose_target(target, &options);
    if (path && !options.format && !promises_a_format(PyBytes_AsString(path)))
        options.format = "pt";
    sw_file *file = sw_file_new();
    sw_site site = py_site(NULL);
    bool is_ready = path && py_add_root(file, object) && add_metadata(file, metadata) &&
                    (options.write || flush_streams_to(PyBytes_AsString(path)));
    sw_error *error =
        is_ready ? sw_file_save_at(&site, file, PyBytes_AsString(path), &options) : NULL;
    sw_file_release(file);
    if (is_ready && !error && options.write)
        flush_object(target);
    if (!PyErr_Occurred())
        return error ? py_raise(error) : Py_NewRef(Py_None);
    sw_error_release(error);
    return NULL;
}

/* It fails as open() does. */
static PyObject *write_file(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *name;
    const char *bytes;
    Py_ssize_t count;
    PY_AUTO PyObject *path =
        PyArg_ParseTuple(args, "Oy#:_write_file", &name, &bytes, &count) ? encode_path(name) : NULL;
    if (!path || !flush_streams_to(PyBytes_AsString(path)))
        return NULL;
    sw_error *error = sw_write_file_at(NULL, PyBytes_AsString(path), bytes, (size_t)count);
    if (!error)
        Py_RETURN_NONE;
    int number = sw_error_number(error);
    sw_error_release(error);
    if (PyErr_Occurred())
        return NULL;
    errno = number ? number : ENOMEM;
    return PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, name);
}

PyMethodDef py_file_functions[] = {
    {"load", PY_FUNCTION(load), METH_VARARGS | METH_KEYWORDS,
     "load(f, name=None, *, map_location=None, weights_only=None, mmap=None)\n--\n\n"
     "What a .npy, .npz, .safetensors, torch.save or pickle file holds, or its tensor of a dotted "
     "name. "
     "Nothing in the file is run. mmap=True maps the values where it can."},
    {"load_metadata", load_metadata, METH_O,
     "load_metadata(f, /)\n--\n\nThe dict of strings in the header of a .safetensors file."},
    {"save", PY_FUNCTION(save), METH_VARARGS | METH_KEYWORDS,
     "save(obj, f, *, format=None, metadata=None, pickle_protocol=2, "
     "_use_new_zipfile_serialization=True)\n--\n\n"
     "Writes a tensor, a dict or a checkpoint as .npy, .npz, .safetensors or .pt, by the "
     "extension or `format`. A failure leaves any old file whole."},
    {"_write_file", write_file, METH_VARARGS,
     "_write_file(path, content, /)\n--\n\nWrites bytes in the way that save() does."},
    {NULL}};
