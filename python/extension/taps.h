/* The path that every tap takes. _doctor/rewriting.py puts the taps in the user's code,
 * and docs/internals/diagnosis.md says how the parts work together. */
#ifndef PY_TAPS_H
#define PY_TAPS_H

#include "binding.h"

/* The start of NumPy's PyArrayObject, which is part of its ABI and the same in releases 1 and 2. */
typedef struct py_ndarray {
    PyObject ob_base;
    char *data;
    int rank;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} py_ndarray;

static inline uint64_t py_mix(uint64_t hash, uint64_t word) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
    hash = (hash ^ word) * golden_ratio;
    return hash ^ hash >> 29;
}

/* ---- taps_map.c ---- */

/* A hash table whose items begin with a py_node. It owns none of them. */
typedef struct py_node {
    struct py_node *next;
    uint64_t key;
} py_node;

typedef struct py_map {
    py_node **buckets;
    size_t bucket_count, count;
} py_map;

static inline py_node **py_map_bucket(const py_map *map, uint64_t key) {
    return &map->buckets[py_mix(0, key) & (map->bucket_count - 1)];
}

static inline py_node *py_map_find(const py_map *map, uint64_t key) {
    py_node *node = map->count ? *py_map_bucket(map, key) : NULL;
    while (node && node->key != key)
        node = node->next;
    return node;
}

/* Returns false if memory runs out, with no exception. */
bool py_map_add(py_map *map, py_node *node);
void py_map_remove(py_map *map, py_node *node);

/* Returns the first node if `node` is NULL, and NULL after the last. */
py_node *py_map_next(const py_map *map, const py_node *node);

/* Empties the map, and returns its nodes as a chain. */
py_node *py_map_take_all(py_map *map);

/* ---- taps_types.c ---- */

typedef enum py_sort {
    PY_SORT_PLAIN, /* a number, a string, a module or the like */
    PY_SORT_LIST,
    PY_SORT_TUPLE,
    PY_SORT_DICT,
    PY_SORT_USERS, /* of a class in a tapped module */
    PY_SORT_LIBRARY,
    PY_SORT_NDARRAY,
    PY_SORT_ARRAY /* of another type that an adapter has registered */
} py_sort;

typedef struct py_type_facts {
    PyTypeObject *type;
    py_sort sort;
    int index; /* of an array's type among those registered */
} py_type_facts;

enum {
    PY_KNOWN_TYPE_BITS = 8
};

extern py_type_facts py_known_types[1 << PY_KNOWN_TYPE_BITS];

/* Fills a slot of py_known_types, and returns what it put there. */
py_type_facts py_learn_type(PyTypeObject *type, size_t slot);

static inline py_type_facts py_facts_of_type(PyTypeObject *type) {
    size_t slot = py_mix(0, (uintptr_t)type) >> (64 - PY_KNOWN_TYPE_BITS);
    return py_known_types[slot].type == type ? py_known_types[slot] : py_learn_type(type, slot);
}

static inline py_sort py_sort_of(PyObject *object) {
    return py_facts_of_type(Py_TYPE(object)).sort;
}

/* Hashes of an array's shape and of its whole layout. Both are 0 if they cannot be had. */
typedef struct py_layout_hashes {
    uint64_t shape, whole;
} py_layout_hashes;

py_layout_hashes py_hash_layout(PyObject *array, py_type_facts facts);

/* What the taps need to know of a callable. `receiver` is borrowed from it, or NULL. */
typedef struct py_callee {
    bool is_users;
    PyObject *receiver;
    uint64_t identity; /* the same for every binding of one method */
} py_callee;

py_callee py_inspect_callee(PyObject *callable);

/* Calls a method of the Python side's listener. `arguments` is a tuple, which it takes over, or
 * NULL. */
PyObject *py_tell_listener(const char *method, PyObject *arguments);

/* Says whether an adapter is registered, and this thread is not running the listener already. */
bool py_is_listening(void);

bool py_init_tap_types(PyObject *module);

/* ---- taps_table.c ---- */

/* Where an array came from, as the serial numbers of taps. There are finitely many, so that a
 * recurrence soon repeats itself. */
typedef struct py_origin {
    uint32_t maker, sizer, root;
} py_origin;

/* What is known of a living array. The objects are tensors, and any of them may be NULL. */
typedef struct py_entry {
    PyObject ob_base;
    py_node node; /* The key is the array's address. */
    PyObject *reference;
    PyObject *shadow;
    PyObject *model;  /* A skipped result gets a twin of this when its shadow is first needed. */
    PyObject *source; /* A view whose shadow has a storage apart is read through this. */
    py_origin origin;
} py_entry;

/* These give borrowed entries, or NULL with no exception. */
py_entry *py_find_entry(PyObject *array);
py_entry *py_make_entry(PyObject *array);

/* Returns a shadow with the history of `shadow` and a storage of its own. */
PyObject *py_twin(PyObject *shadow);

/* Returns the entry's shadow, or None. */
PyObject *py_shadow_in(py_entry *entry);

/* ndarray.resize refuses an array that has a weak reference. After this it passes over the table's,
 * whoever calls it. */
void py_allow_resizing(PyObject *ndarray_type);

void py_forget_array(PyObject *array);

void py_read_shadow(PyObject *shadow);
void py_read_array(PyObject *array, py_sort sort);

/* Marks every array as read, since code that is not watched is about to run. */
void py_read_all_arrays(void);

/* Says whether an adapter has reported a write since the last py_read_all_arrays. */
extern bool py_has_unread_write;

void py_forget_arrays(void);
bool py_init_tap_table(PyObject *module);

/* ---- taps_switches.c ---- */

typedef struct py_switch py_switch;
extern PyTypeObject *py_switch_type;

/* The block of this switch has met an array. */
void py_keep_awake(py_switch *self);

/* The block is calling one of the user's functions, perhaps with arrays. */
void py_wake_callees(const py_switch *self);

/* A write has been reported, so the read that may follow it is worth waiting for. */
void py_await_read(void);

/* Switches and taps leave the process as b"", which turns a switch off for good. */
extern PyMethodDef py_inert_methods[];
int py_get_empty_buffer(PyObject *self, Py_buffer *view, int flags);

bool py_init_tap_switches(PyObject *module);

/* ---- taps.c ---- */

/* The values of rewriting.Kind, and one for a value that only counts as read. */
typedef enum py_tap_kind {
    PY_TAP_OPERATOR,
    PY_TAP_AUGMENTED,
    PY_TAP_GET_ITEM,
    PY_TAP_SET_ITEM,
    PY_TAP_GET_ATTRIBUTE,
    PY_TAP_SET_ATTRIBUTE,
    PY_TAP_METHOD,
    PY_TAP_CALL,
    PY_TAP_READ
} py_tap_kind;

/* The values of rewriting.Flag. */
enum {
    PY_TAP_IS_DISCARDED = 1,
    PY_TAP_IS_UNARY = 2,
    PY_TAP_RESIZES = 4,
    PY_TAP_READS_VARIABLES = 8
};

typedef struct py_tap {
    PyObject ob_base;
    py_switch *owner;
    py_tap_kind kind;
    PyObject *name;
    PyObject *function; /* the operator's, also for an item or an attribute that is updated */
    int arity, flags;
    uint32_t serial, report_count;
} py_tap;

/* ---- taps_operations.c ---- */

enum {
    PY_MOST_OPERANDS = 3
};

/* An operand of NumPy's that it may reuse, and that the tap therefore cannot keep. */
typedef struct py_stand_in {
    PyObject *shadow;
    int index;
    py_layout_hashes layout;
    py_origin origin;
} py_stand_in;

/* An operation that has been done. All its objects are borrowed. */
typedef struct py_operation {
    py_tap *tap;
    py_tap_kind kind;
    PyObject *name, *function;
    uint64_t identity;
    int count;
    PyObject *operands[PY_MOST_OPERANDS];
    const py_stand_in *stand_ins; /* NULL, or one for each operand, of which some have no shadow */
    PyObject *arguments, *keywords; /* A call has these after its operands. */
    int64_t start; /* It began at this time, in nanoseconds, or this is 0 if it is not timed. */
} py_operation;

/* Reports the operation if an array took part, unless its like has been reported. It takes over
 * `result` and returns it. NULL stands for a failure, whose exception stays. If the report is
 * interrupted, it returns NULL with the exception of that. */
PyObject *py_conclude(const py_operation *operation, PyObject *result);

/* Marks the arrays in a value as read. */
void py_read_value(py_tap *tap, PyObject *value);

void py_forget_outcomes(void);

#endif
