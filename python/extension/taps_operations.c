/* What becomes of an operation that a tap has seen: it is ignored, reported or skipped.
 *
 * The first of its kind is reported, and its *outcome* is kept under a hash of the tap, and of the
 * layouts and the origins of its arrays. Later ones with that hash only repeat the outcome. */
#include "taps.h"

#include <string.h>

#include "base/clock.h"

enum {
    MOST_ARRAYS = 512, /* among the operands, and in the result */
    MOST_DEPTH = 6,
    MOST_BARREN_ITEMS = 8,   /* A container is left after so many in a row that hold no array. */
    MOST_BARREN_VISITS = 64, /* So is a whole value. */
    MOST_DIM = 4,            /* An argument up to this size may be a dim, so its value counts. */
    MOST_OUTCOMES = 1 << 15,
    LEAST_COUNTED_BYTES = 64 * 1024,
    /* A tap whose layouts never repeat makes so many reports, and after them one in SAMPLING. */
    MOST_REPORTS = 4096,
    SAMPLING = 64
};

/* The arrays that some values hold. */
typedef struct {
    uint64_t hash;
    int count, barren_visits;
    int index; /* of the latest registered type among them, or -1 */
    bool counts_dims, is_unrepeatable, may_hold_more, has_unfiled;
    uint64_t first_shape;
    py_origin first_origin;
    PyObject *arrays[MOST_ARRAYS];
} findings;

/* What a reported operation gave one array of its result. */
typedef struct {
    PyObject *model; /* NULL if the array got no new shadow */
    py_origin origin;
} product;

typedef struct {
    py_node node;
    py_copy copy;
    int count;
    product products[];
} outcome;

static py_map outcomes;
static int outcomes_in_use; /* Before Python 3.12 an allocation may run a finalizer's taps. */

/* ---- Finding the arrays ---- */

static void begin(findings *found, uint64_t hash, bool counts_dims) {
    memset(found, 0, offsetof(findings, arrays));
    found->hash = hash;
    found->index = -1;
    found->counts_dims = counts_dims;
}

static void end(findings *found) {
    for (int i = 0; i < found->count; i++)
        Py_DECREF(found->arrays[i]);
}

static void add_array(findings *found, int index, py_layout_hashes layout, py_origin origin) {
    if (found->index < 0) {
        found->first_shape = layout.shape;
        found->first_origin = origin;
    }
    found->index = index > found->index ? index : found->index;
    found->is_unrepeatable |= !layout.whole;
    found->barren_visits = 0;
    found->hash = py_mix(py_mix(found->hash, layout.whole + origin.maker),
                         (uint64_t)origin.sizer << 32 | origin.root);
}

static bool search(findings *found, PyObject *value, int depth);

static bool search_items(findings *found, PyObject *container, py_sort sort, int depth) {
    int before = found->count, barren = 0;
    PyObject *item;
    for (Py_ssize_t i = 0; barren < MOST_BARREN_ITEMS;) {
        if (sort == PY_SORT_DICT ? !PyDict_Next(container, &i, NULL, &item)
                                 : i >= Py_SIZE(container))
            return found->count > before;
        if (found->count == MOST_ARRAYS || found->barren_visits++ > MOST_BARREN_VISITS)
            break;
        if (sort != PY_SORT_DICT)
            item = (sort == PY_SORT_LIST ? PyList_GetItem : PyTuple_GetItem)(container, i++);
        PY_AUTO PyObject *held = Py_NewRef(item);
        barren = search(found, held, depth + 1) ? 0 : barren + 1;
    }
    found->may_hold_more |= found->count > before || sort == PY_SORT_DICT;
    return found->count > before;
}

/* Returns whether the value is or holds an array. */
static bool search(findings *found, PyObject *value, int depth) {
    py_type_facts facts = py_facts_of_type(Py_TYPE(value));
    if (facts.sort >= PY_SORT_NDARRAY && found->count < MOST_ARRAYS) {
        py_layout_hashes layout = py_hash_layout(value, facts);
        const py_entry *entry = py_find_entry(value);
        add_array(found, facts.index, layout, entry ? entry->origin : (py_origin){0});
        found->has_unfiled |= !entry;
        found->arrays[found->count++] = Py_NewRef(value);
        return true;
    }
    found->hash = py_mix(found->hash, (uintptr_t)facts.type);
    if (facts.sort >= PY_SORT_LIST && facts.sort <= PY_SORT_DICT && depth < MOST_DEPTH)
        return search_items(found, value, facts.sort, depth);
    found->may_hold_more |= facts.sort == PY_SORT_USERS;
    if (found->counts_dims && facts.type == &PyLong_Type) {
        int overflow;
        long number = PyLong_AsLongAndOverflow(value, &overflow);
        if (number >= -MOST_DIM && number <= MOST_DIM)
            found->hash = py_mix(found->hash, (uint64_t)number);
    }
    return false;
}

static void search_operand(findings *found, PyObject *value) {
    found->barren_visits = 0;
    search(found, value, 0);
}

static void search_operands(findings *found, const py_operation *operation) {
    begin(found,
          py_mix(operation->identity, (uint64_t)operation->tap->serial << 8 | operation->kind),
          operation->arguments != NULL);
    for (int i = 0; i < operation->count; i++) {
        const py_stand_in *stand_in = operation->stand_ins ? &operation->stand_ins[i] : NULL;
        if (stand_in && stand_in->shadow)
            add_array(found, stand_in->index, stand_in->layout, stand_in->origin);
        else
            search_operand(found, operation->operands[i]);
    }
    for (Py_ssize_t i = 0; operation->arguments && i < Py_SIZE(operation->arguments); i++)
        search_operand(found, PyTuple_GetItem(operation->arguments, i));
    PyObject *value;
    for (Py_ssize_t i = 0;
         operation->keywords && PyDict_Next(operation->keywords, &i, NULL, &value);)
        search_operand(found, value);
}

void py_read_value(py_tap *tap, PyObject *value) {
    findings found;
    begin(&found, 0, false);
    if (py_sort_of(value) != PY_SORT_USERS && search(&found, value, 0)) {
        py_keep_awake(tap->owner);
        if (found.may_hold_more)
            py_read_all_arrays();
    }
    for (int i = 0; i < found.count; i++)
        py_read_array(found.arrays[i], py_sort_of(found.arrays[i]));
    end(&found);
}

/* ---- Skipping ---- */

/* Returns the first operand's entry if the array is a view of the same memory, or else NULL. */
static const py_entry *viewed_entry(const findings *given, PyObject *array) {
    PyObject *first = given->count ? given->arrays[0] : NULL;
    if (!first || py_sort_of(first) != PY_SORT_NDARRAY || py_sort_of(array) != PY_SORT_NDARRAY)
        return NULL;
    PyObject *base = ((py_ndarray *)array)->base;
    if (!base || (base != first && base != ((py_ndarray *)first)->base))
        return NULL;
    const py_entry *entry = py_find_entry(first);
    return entry ? entry : py_find_entry(base);
}

static void replace(PyObject **held, PyObject *object) {
    PY_AUTO PyObject *old = *held;
    *held = Py_XNewRef(object);
}

/* A large result gets its twin at once, so that the peak of memory has it. */
static void count_if_large(py_entry *entry) {
    if (sw_storage_nbytes(sw_tensor_storage(py_handle(entry->model))) < LEAST_COUNTED_BYTES)
        return;
    PY_AUTO PyObject *twin = py_shadow_in(entry);
    if (twin)
        sw_watch_count_twin(py_handle(twin));
    else
        PyErr_Clear();
}

/* Files a skipped operation's results, and returns whether one is a view of an operand. */
static bool file_products(const outcome *known, const findings *given, const findings *made) {
    bool is_view = false;
    for (int i = 0; i < known->count && i < made->count; i++) {
        product each = known->products[i];
        py_entry *entry = each.model ? py_make_entry(made->arrays[i]) : NULL;
        if (!entry)
            continue;
        const py_entry *viewed = viewed_entry(given, made->arrays[i]);
        is_view |= viewed != NULL;
        entry->origin = each.origin;
        replace(&entry->source, !viewed ? NULL : viewed->source ? viewed->source : viewed->shadow);
        replace(&entry->model, each.model);
        replace(&entry->shadow, NULL);
        if (!viewed)
            count_if_large(entry);
    }
    return is_view;
}

static void read_operands(const py_operation *operation, const findings *given) {
    if (operation->kind == PY_TAP_GET_ATTRIBUTE)
        return;
    bool is_write = operation->kind == PY_TAP_SET_ITEM || operation->kind == PY_TAP_AUGMENTED;
    for (int i = is_write && given->count && given->arrays[0] == operation->operands[0];
         i < given->count; i++)
        py_read_array(given->arrays[i], py_sort_of(given->arrays[i]));
    for (int i = 0; operation->stand_ins && i < operation->count; i++)
        py_read_shadow(operation->stand_ins[i].shadow);
}

static bool repeat(const outcome *known, const py_operation *operation, const findings *given,
                   const findings *made) {
    py_copy copy = known->copy;
    outcomes_in_use++;
    bool is_view = file_products(known, given, made);
    outcomes_in_use--;
    if (!is_view)
        read_operands(operation, given);
    if (!copy.reason)
        return true;
    sw_site site = py_site(copy.spelling);
    sw_error *error = sw_watch_copy_at(&site, copy.nbytes, copy.reason, copy.is_hidden);
    return !error || py_raise(error);
}

static void free_outcome(outcome *known) {
    for (int i = 0; i < known->count; i++)
        Py_XDECREF(known->products[i].model);
    PyMem_Free(known);
}

void py_forget_outcomes(void) {
    if (outcomes_in_use)
        return;
    for (py_node *node = py_map_take_all(&outcomes), *next; node; node = next) {
        next = node->next;
        free_outcome((outcome *)node);
    }
}

/* ---- Reporting ---- */

static PyObject *operands_of(const py_operation *operation) {
    Py_ssize_t rest = operation->arguments ? Py_SIZE(operation->arguments) : 0;
    PyObject *tuple = PyTuple_New(operation->count + rest);
    for (int i = 0; i < operation->count; i++)
        py_fill_tuple(&tuple, i, Py_NewRef(operation->operands[i]));
    for (Py_ssize_t i = 0; i < rest; i++)
        py_fill_tuple(&tuple, operation->count + i,
                      Py_NewRef(PyTuple_GetItem(operation->arguments, i)));
    return tuple;
}

/* Returns the adapter's answer. One of `result` and `error` is None. */
static PyObject *report(const py_operation *operation, const findings *given, int index,
                        PyObject *result, PyObject *error) {
    for (int i = 0; i < given->count; i++) {
        const py_entry *entry = py_find_entry(given->arrays[i]);
        py_read_shadow(entry ? entry->source : NULL);
    }
    bool is_discarded = operation->tap->flags & PY_TAP_IS_DISCARDED;
    PyObject *answer =
        py_tell_listener("hear", Py_BuildValue("iiOONOOOO", index, operation->kind, operation->name,
                                               operation->function, operands_of(operation),
                                               operation->keywords ? operation->keywords : Py_None,
                                               result, error, is_discarded ? Py_True : Py_False));
    if (answer || !PyErr_ExceptionMatches(PyExc_RecursionError))
        return answer;
    PyErr_Clear();
    read_operands(operation, given);
    Py_RETURN_FALSE;
}

/* Gives a reported result its origin, and returns what a skipped one would need. */
static product adopt(const py_operation *operation, const findings *given, PyObject *array) {
    py_entry *entry = py_find_entry(array);
    if (!entry || !entry->shadow)
        return (product){0};
    const py_entry *viewed = viewed_entry(given, array);
    replace(&entry->source, viewed ? viewed->source : NULL);
    uint32_t serial = operation->tap->serial;
    py_origin first = given->first_origin;
    PY_AUTO PyObject *model = py_twin(entry->shadow);
    if (!model)
        PyErr_Clear();
    entry->origin = (py_origin){serial, first.sizer, first.root ? first.root : serial};
    py_origin resized = {serial, serial, entry->origin.root};
    bool keeps_shape =
        py_hash_layout(array, py_facts_of_type(Py_TYPE(array))).shape == given->first_shape;
    if ((entry = py_find_entry(array)) && !keeps_shape)
        entry->origin = resized;
    return (product){Py_XNewRef(model), entry ? entry->origin : resized};
}

static bool report_success(const py_operation *operation, const findings *given,
                           const findings *made, PyObject *result, uint64_t key) {
    bool is_new[MOST_ARRAYS];
    for (int i = 0; i < made->count; i++)
        is_new[i] = operation->stand_ins || !py_find_entry(made->arrays[i]);
    py_reported before = py_reported_so_far;
    PY_AUTO PyObject *answer =
        report(operation, given, made->index >= 0 ? made->index : given->index, result, Py_None);
    py_reported after = py_reported_so_far;
    if (after.write_count != before.write_count)
        py_await_read();
    outcome *known =
        answer ? PyMem_Malloc(sizeof *known + (size_t)made->count * sizeof(product)) : NULL;
    if (!known)
        return answer != NULL;
    uint64_t copy_count = after.copy_count - before.copy_count;
    *known = (outcome){
        .node.key = key, .copy = copy_count ? after.copy : (py_copy){0}, .count = made->count};
    for (int i = 0; i < made->count; i++)
        known->products[i] = is_new[i] ? adopt(operation, given, made->arrays[i]) : (product){0};
    if (outcomes.count >= MOST_OUTCOMES)
        py_forget_outcomes();
    bool is_repeatable = answer == Py_True && key && copy_count <= 1;
    operation->tap->report_count += is_repeatable;
    if (!is_repeatable || !py_map_add(&outcomes, &known->node))
        free_outcome(known);
    return true;
}

/* Returns 0 if the operation must be reported every time. */
static uint64_t key_of(const py_operation *operation, const findings *given, const findings *made) {
    if (given->is_unrepeatable || made->is_unrepeatable || operation->kind == PY_TAP_SET_ATTRIBUTE)
        return 0;
    return py_mix(given->hash, made->hash + made->has_unfiled) | 1;
}

static bool starts_with_ndarray(const findings *found) {
    return found->count && py_sort_of(found->arrays[0]) == PY_SORT_NDARRAY;
}

/* A call that led back to the program's own timed operations is not counted on top of them. */
static void count_time(const py_operation *operation, const findings *given, const findings *made) {
    static _Thread_local int64_t latest_end;
    if (!operation->start ||
        !(operation->stand_ins || starts_with_ndarray(made) || starts_with_ndarray(given)))
        return;
    int64_t now = swi_nanoseconds();
    sw_watch_spent(operation->start < latest_end ? -1
                                                 : (double)(now - operation->start) / SWI_SECOND);
    latest_end = now;
}

static bool conclude_success(const py_operation *operation, const findings *given,
                             PyObject *result) {
    findings made;
    begin(&made, 0, false);
    search(&made, result, 0);
    count_time(operation, given, &made);
    bool is_fine = true;
    if (made.count || given->index >= 0)
        py_keep_awake(operation->tap->owner);
    if (made.has_unfiled || given->index >= 0) {
        uint64_t key = key_of(operation, given, &made);
        const outcome *known = key ? (outcome *)py_map_find(&outcomes, key) : NULL;
        py_tap *tap = operation->tap;
        if (known) {
            is_fine = repeat(known, operation, given, &made);
        } else if (key && tap->report_count > MOST_REPORTS && ++tap->report_count % SAMPLING &&
                   !operation->stand_ins) {
            read_operands(operation, given);
        } else {
            is_fine = report_success(operation, given, &made, result, key);
        }
    }
    end(&made);
    return is_fine;
}

static void conclude_failure(const py_operation *operation) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    findings given;
    search_operands(&given, operation);
    if (given.index >= 0) {
        py_keep_awake(operation->tap->owner);
        PyErr_NormalizeException(&type, &error, &traceback);
        if (traceback)
            PyException_SetTraceback(error, traceback);
        Py_XDECREF(report(operation, &given, given.index, Py_None, error));
        if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_MemoryError))
            PyErr_Clear();
    }
    end(&given);
    if (!PyErr_Occurred()) {
        PyErr_Restore(type, error, traceback);
        return;
    }
    /* A signal's handler has raised during the report, as it might have before the operation. */
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
}

/* Its large frame must not lie under the program's own calls, as it would if it were inlined. */
__attribute__((noinline)) PyObject *py_conclude(const py_operation *operation, PyObject *result) {
    if (!py_is_listening())
        return result;
    if (!result) {
        conclude_failure(operation);
        return NULL;
    }
    findings given;
    search_operands(&given, operation);
    if (given.may_hold_more && operation->arguments)
        py_read_all_arrays();
    if (!conclude_success(operation, &given, result))
        Py_CLEAR(result);
    end(&given);
    return result;
}
