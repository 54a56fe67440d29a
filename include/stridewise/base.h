/* What every other header builds on: the version, lists of dimensions, and call sites. */
#ifndef STRIDEWISE_BASE_H
#define STRIDEWISE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SW_VERSION "0.1.0"

/* The most dimensions that a tensor can have. */
#define SW_MAX_DIMS 64

/* Stands for an optional integer that is left out, such as the ends of the slice `::2`. */
#define SW_OMITTED INT64_MIN

#if defined(__GNUC__)
#define SW_MUST_USE __attribute__((warn_unused_result))
#else
#define SW_MUST_USE
#endif

#if defined(__GNUC__) && defined(SW_BUILDING_SHARED)
#define SW_VISIBLE __attribute__((visibility("default")))
#else
#define SW_VISIBLE
#endif

#ifdef __cplusplus
#define SW_API extern "C" SW_VISIBLE
#else
#define SW_API extern SW_VISIBLE
#endif

typedef struct sw_tensor sw_tensor;
typedef struct sw_error sw_error;

/* A borrowed list of sizes, strides or dimension numbers. */
typedef struct sw_dims {
    const int64_t *values;
    size_t count;
} sw_dims;

static inline sw_dims sw_dims_of(const int64_t *values, size_t count) {
    sw_dims dims = {values, count};
    return dims;
}

/* The shape of a tensor with no dimensions. */
#define SW_NO_DIMS sw_dims_of(NULL, 0)

/* The library that a piece of code is written for. Findings about that code use its words, and
 * offer fixes in its terms. Of the last three they say nothing about strides, views or copies, and
 * take the channels of an image to be last. */
typedef enum sw_dialect {
    SW_DIALECT_PYTORCH, /* and this library's own */
    SW_DIALECT_NUMPY,
    SW_DIALECT_JAX,
    SW_DIALECT_TENSORFLOW,
    SW_DIALECT_KERAS
} sw_dialect;

/* How a binding counts and reads its sources: tokens for pieces of code whose lines are costly to
 * look up. These are called only from within calls that take or release a tensor, pieces or a
 * report, and never between the blocking hooks, so an interpreter's lock covers them. */
typedef struct sw_source_type {
    size_t struct_size;
    void (*retain)(void *source);
    void (*release)(void *source);
    /* Writes the file name of `position` into `file`, which holds `capacity` bytes, and returns its
     * line, or 0 if it is unknown. */
    int64_t (*resolve)(void *source, int64_t position, char *file, size_t capacity);
    /* If a library's function made the call for the code at `position`, returns that function as
     * the user called it, such as "step(...)", and otherwise NULL. This callback may be NULL. */
    const char *(*called)(void *source, int64_t position);
    int64_t dialect; /* an sw_dialect; any other value counts as PyTorch's */
} sw_source_type;

/* The place of a call. Wherever one is taken, NULL means that the place is unknown.
 * Tensors remember their sites, so their strings and `source_type` must be static. This struct
 * never grows. */
typedef struct sw_site {
    const char *file;
    int64_t line;         /* with a source: any position that its type can resolve */
    const char *spelling; /* if not NULL, the call as the user knows it, such as "float()" */
    void *source;
    const sw_source_type *source_type; /* if not NULL, the source gives the file and the line */
    const char *module; /* if not NULL, the layer that is running, such as "encoder.conv1" */
    bool is_indirect;   /* a library made the call on this line's behalf, so it is not suspect */
} sw_site;

/* Called once, on any thread, when the library is done with something that it was given. */
typedef void sw_deleter(void *context);

/* Frees text that the library returned. */
SW_API void sw_free(char *text);

/* SW_DIMS(8, -1) is a list written in place. Use it only as an argument: in C++ it lives until
 * the end of the statement. SW_HERE is the site of the line that it is written on. */
#ifdef __cplusplus
namespace sw_detail {
template <class List, class Item, size_t Count> struct list {
    Item items[Count];
    List borrow() const {
        return List{items, Count};
    }
};
template <class List, class Item, class... Values>
list<List, Item, sizeof...(Values)> list_of(Values... values) {
    return {{static_cast<Item>(values)...}};
}
inline const sw_site *address(const sw_site &site) {
    return &site;
}
} // namespace sw_detail
#define SW_LIST_OF(List, Item, ...) (sw_detail::list_of<List, Item>(__VA_ARGS__).borrow())
#define SW_HERE                                                                                    \
    (sw_detail::address(sw_site{__FILE__, __LINE__, nullptr, nullptr, nullptr, nullptr, false}))
#else
#define SW_LIST_OF(List, Item, ...)                                                                \
    ((List){(Item[]){__VA_ARGS__}, sizeof((Item[]){__VA_ARGS__}) / sizeof(Item)})
#define SW_HERE (&(const sw_site){__FILE__, __LINE__, NULL, NULL, NULL, NULL, false})
#endif
#define SW_DIMS(...) SW_LIST_OF(sw_dims, int64_t, __VA_ARGS__)

#endif
