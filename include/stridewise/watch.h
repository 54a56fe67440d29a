/* Watching a program: a ledger of its copies by source line, its memory, and warnings about what
 * is silently wrong. While no watch is open, all this costs each operation a branch. */
#ifndef STRIDEWISE_WATCH_H
#define STRIDEWISE_WATCH_H

#include <stridewise/explain.h>

typedef struct sw_watch sw_watch;

typedef enum sw_watch_mode {
    SW_WATCH_RECORD,
    /* Also makes a hidden copy on the calling thread fail: one inside reshape, contiguous, to or
     * matmul, as opposed to one asked for with clone or copy_. */
    SW_WATCH_FORBID_HIDDEN_COPIES,
    /* While it is open, all watches treat meta tensors as real: for a run with no data. */
    SW_WATCH_INCLUDE_META
} sw_watch_mode;

/* Watches every thread until it is stopped. Several watches may be open, and each sees everything.
 * Meta tensors are watched only if a mode says so. Returns NULL when memory runs out, which the
 * rest take. */
SW_API sw_watch *sw_watch_start(sw_watch_mode mode);

/* Judges what is left, such as a write that nothing has read, and stops. */
SW_API void sw_watch_stop(sw_watch *watch);

/* Adds what the watch has seen so far to a report. If the watch missed something because memory
 * ran out, the report counts as having run out too. If it reached a limit, such as 50,000 call
 * sites that copy, the report lists the rest as not watched. */
SW_API void sw_watch_report(const sw_watch *watch, sw_report *report);

/* How many call sites have had a finding so far, counting each kind apart; 0 for NULL. It takes
 * constant time, so a caller can ask it often to learn when a new report is worth making. */
SW_API size_t sw_watch_finding_sites(const sw_watch *watch);

/* Frees the watch. One that is still open is stopped, without judging what is left. */
SW_API void sw_watch_release(sw_watch *watch);

/* ---- Watching another library's tensors ----
 *
 * A recorder keeps a *shadow* for each: a meta tensor with the same layout, which watches treat as
 * real. It runs the other library's views on the shadows, and reports its other operations as
 * events. An event's site must have a `spelling`, which names the operation. */

typedef enum sw_event_kind {
    SW_EVENT_CREATE,      /* a tensor that owes nothing to another */
    SW_EVENT_VIEW,        /* any view of the first input's storage */
    SW_EVENT_COPY,        /* the first input, converted or moved */
    SW_EVENT_GATHER,      /* a copy of some of its elements, which looks like a view in the code */
    SW_EVENT_ELEMENTWISE, /* computed from the inputs, broadcast together; a softmax has its dim in
                             `dims` */
    SW_EVENT_LOSS,        /* the same, where the two inputs should have one shape; any result */
    SW_EVENT_REDUCE,      /* the first input, reduced over `dims` */
    SW_EVENT_COMPUTE      /* anything else; `dims` are those of the result that it sizes afresh */
} sw_event_kind;

/* An operation that gave a tensor with this layout. It read all its inputs, unless it is a view. */
typedef struct sw_event {
    size_t struct_size;
    sw_event_kind kind;
    sw_tensors inputs; /* shadows */
    sw_dims dims;
    sw_dims shape, strides;
    int64_t offset;
    sw_dtype dtype;
    int64_t storage_nbytes;
    const char *device; /* static, such as "cuda:0"; NULL for the first input's, or else "cpu" */
    /* For a convolution or a pooling, a stride and a span for each of the last dims: n results take
     * (n - 1) * stride + span entries. */
    sw_dims windows;
    const char *axes; /* NULL, or a pattern for the inputs and the result, as below */
} sw_event;

/* Returns a size for a dim of a shadow whose real size is not known, as in a traced graph. From the
 * first call on, text has "None" for this number and its multiples. JSON's numbers stay numbers. */
SW_API int64_t sw_watch_unknown_size(void);

/* Returns the shadow of the event's result. One on the device "meta" counts as taking no memory. */
SW_API sw_tensor *sw_watch_event_at(const sw_site *site, const sw_event *event);

/* Returns another shadow with the history of `shadow`, over a storage of its own. It serves for a
 * result that a recorder did not report, since an earlier call had given the like. */
SW_API sw_tensor *sw_watch_twin(const sw_tensor *shadow);

/* A twin takes no memory, since it may be kept only as a model for more. From this call until it is
 * released, the watches count its storage as they would that of an event. */
SW_API void sw_watch_count_twin(sw_tensor *twin);

/* Reports which axes a call with no new result ties together, and what it takes them for. The first
 * shadow also stands for the result. A pattern names axes as einsum does, with a term for each
 * tensor: "... feature, feature2 feature -> ... feature2". "_" is an axis that is tied to none,
 * "*" any number of those, and "..." any number that broadcast. The names sample (of a loader),
 * batch, feature, class, time, query and key give roles. "own" marks a layer's parameter, and
 * "choice" a dim from which entries are picked. */
SW_API void sw_watch_axes_at(const sw_site *site, sw_tensors shadows, const char *axes);

/* What the watches have seen a dim used as: "sample", "class", "feature", "batch" or "time". It is
 * "" if they have seen none of these, or if there is no such dim. */
SW_API const char *sw_watch_role(const sw_tensor *tensor, int64_t dim);

/* Reports that the values of these shadows were read, or handed to code that is not watched. */
SW_API void sw_watch_read(sw_tensors shadows);

typedef enum sw_write_kind {
    SW_WRITE_FILL,     /* one value to every element */
    SW_WRITE_ELEMENTS, /* each element from the same place in the sources, broadcast */
    SW_WRITE_SOME,     /* some elements, from anywhere in the sources */
    SW_WRITE_DISCARDED /* to a new copy of the target, which the program drops at once */
} sw_write_kind;

/* `target` was written to. Where its elements share a slot with one another or with a source, that
 * is a warning, or the result if `was_refused` says that the other library raised an error. */
SW_API SW_MUST_USE sw_error *sw_watch_write_at(const sw_site *site, const sw_tensor *target,
                                               sw_tensors sources, sw_write_kind kind,
                                               bool was_refused);

/* A model whose input was declared with the shape of `declared` has been given `data`, and the
 * site's module names it. If the two differ in rank, or in a known size after the first, the step
 * that sized the data is blamed: in the result if the model `has_failed`, and else in a warning. */
SW_API SW_MUST_USE sw_error *sw_watch_declared_at(const sw_site *site, const sw_tensor *data,
                                                  const sw_tensor *declared, bool has_failed);

/* Reports that a call of the other library, on this thread, has just taken `seconds`, leaving out
 * the recorder's own work. That is added to the time of all tensor operations, and it is the time
 * of the copies that are reported from now until the next such report. A negative time says that
 * the call was not timed. */
SW_API void sw_watch_spent(double seconds);

/* Reports that an operation copied `nbytes` for a static `reason`. It fails if a watch forbids
 * that. */
SW_API SW_MUST_USE sw_error *sw_watch_copy_at(const sw_site *site, int64_t nbytes,
                                              const char *reason, bool is_hidden);

typedef enum sw_copy_timing {
    SW_TIMED_BY_CALL,       /* it took the time last given to sw_watch_spent */
    SW_TIMED_BY_EQUIVALENT, /* it was a part of that time, and an equivalent copy took `seconds` */
    SW_UNTIMED
} sw_copy_timing;

/* A copy, with what the ledger needs to name its cause and to look for a fix. */
typedef struct sw_copy_event {
    size_t struct_size;
    int64_t nbytes;
    const char *reason;      /* static */
    const sw_tensor *source; /* the shadow of what was copied, or NULL */
    sw_dtype dtype;          /* the copy's, as `format` is; both matter only with a source */
    sw_memory_format format;
    sw_copy_timing timing;
    bool is_hidden;
    double seconds;
} sw_copy_event;

/* Does what sw_watch_copy does, for a copy of which more is known. */
SW_API SW_MUST_USE sw_error *sw_watch_copy_event_at(const sw_site *site, const sw_copy_event *copy);

/* Reports what the storages of these tensors or shadows hold. That goes for their whole lives, so
 * it counts even if the peak is past. */
SW_API void sw_watch_holds(sw_tensors tensors, sw_memory_kind kind);

/* What the watches take the tensor's storage to hold. */
SW_API sw_memory_kind sw_watch_memory_kind(const sw_tensor *tensor);

/* Reports that the result of the latest event is older than the watches, which then count its
 * memory from their start. It does nothing if a storage has come or gone since. */
SW_API void sw_watch_backdate(const sw_tensor *shadow);

/* The bytes that the oldest open watch counts as alive now, or 0 if none is open. */
SW_API int64_t sw_watch_bytes_alive(void);

/* Reports that these tensors are being saved, with their whole storages. */
SW_API void sw_watch_save_at(const sw_site *site, sw_tensors shadows);

/* Reports that these tensors are all that the program still holds at its end. */
SW_API void sw_watch_kept(sw_tensors shadows);

#define sw_watch_event(...) sw_watch_event_at(SW_HERE, __VA_ARGS__)
#define sw_watch_axes(...) sw_watch_axes_at(SW_HERE, __VA_ARGS__)
#define sw_watch_write(...) sw_watch_write_at(SW_HERE, __VA_ARGS__)
#define sw_watch_declared(...) sw_watch_declared_at(SW_HERE, __VA_ARGS__)
#define sw_watch_copy(...) sw_watch_copy_at(SW_HERE, __VA_ARGS__)
#define sw_watch_copy_event(...) sw_watch_copy_event_at(SW_HERE, __VA_ARGS__)
#define sw_watch_save(...) sw_watch_save_at(SW_HERE, __VA_ARGS__)

#endif
