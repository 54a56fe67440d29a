/* What a report says of a program's costs: its copies by line, and its memory. A record whose
 * `struct_size` is not set is ignored. */
#ifndef STRIDEWISE_LEDGER_H
#define STRIDEWISE_LEDGER_H

#include <stridewise/error.h>

/* Steps, findings and costs, collected to be written out together. explain.h makes one. */
typedef struct sw_report sw_report;

/* One line of the ledger. */
typedef struct sw_copy_record {
    size_t struct_size;
    sw_place site;
    int64_t calls, nbytes;
    const char *reason;
    bool is_hidden;
    int64_t has_other_modules; /* Unless this is 0, the site's module stands for several. */
    /* `timed_calls` of the calls were timed, and took `seconds` in all. Of those,
     * `equivalent_calls` lay inside a kernel, and have the time of an equivalent copy. */
    double seconds;
    int64_t timed_calls, equivalent_calls;
    /* Unless `since` is NULL or "", `cause` gave the tensor the layout that forced the copy, and
     * `since` says how. */
    sw_place cause;
    const char *since;
    /* Unless `avoidable_bytes` is 0, `fix` would have saved so many of the bytes. */
    sw_fix fix;
    int64_t avoidable_bytes;
} sw_copy_record;

/* What a storage holds. An activation is computed in a layer, or from another activation, or from a
 * parameter and data. The gradient of an activation counts as one too. */
typedef enum sw_memory_kind {
    SW_MEMORY_OTHER, /* data, an optimiser's temporaries, and whatever is not known */
    SW_MEMORY_PARAMETERS,
    SW_MEMORY_GRADIENTS,
    SW_MEMORY_OPTIMIZER_STATE,
    SW_MEMORY_ACTIVATIONS,
    SW_MEMORY_BUFFERS
} sw_memory_kind;

/* The kind's name in JSON, such as "optimizer_state", or NULL past the last kind. */
SW_API const char *sw_memory_kind_name(sw_memory_kind kind);

/* The storages of one kind that one operation made, on one line and in one module. */
typedef struct sw_memory_line {
    sw_place site;
    sw_memory_kind kind;
    const char *device;
    int64_t nbytes, tensors;
} sw_memory_line;

/* The bytes that one process's tensors took: the most in each interval. */
typedef struct sw_memory_record {
    size_t struct_size;
    const char *process;
    double seconds_per_sample;
    sw_dims samples;
    const sw_memory_line *lines; /* what was alive at the peak */
    size_t line_count;
    double operation_seconds; /* the time that the process spent in tensor operations */
    /* Unless this is 0, it used a device that runs apart from the host, so that time is unknown. */
    int64_t is_asynchronous;
} sw_memory_record;

/* Adds calls and bytes to the ledger, in which one call's copies for one reason share a line. */
SW_API void sw_report_add_copies(sw_report *report, const sw_copy_record *record);

/* Adds a copy of one process's record. Its lines that differ only in their counts become one. */
SW_API void sw_report_add_memory(sw_report *report, const sw_memory_record *record);

/* The ledger's line numbered `index`, most bytes first, or NULL past the last. It lives until the
 * report changes. */
SW_API const sw_copy_record *sw_report_copies(const sw_report *report, size_t index);

/* The record of the process numbered `index`, whose lines have the most bytes first, or NULL past
 * the last. It lives until the report changes. */
SW_API const sw_memory_record *sw_report_memory(const sw_report *report, size_t index);

/* The time of all processes' tensor operations, of which a copy's `seconds` are a part. It is 0 if
 * it is not known. */
SW_API double sw_report_operation_seconds(const sw_report *report);

/* The greatest sample of memory in any one process. */
SW_API int64_t sw_report_peak_bytes(const sw_report *report);

#endif
