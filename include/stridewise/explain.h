/* Showing a tensor's layout, its history and findings, as text, JSON or a picture.
 * Free the text that these return with sw_free. */
#ifndef STRIDEWISE_EXPLAIN_H
#define STRIDEWISE_EXPLAIN_H

#include <stridewise/ledger.h>
#include <stridewise/tensor.h>

typedef enum sw_style {
    SW_PLAIN,
    SW_COLOR /* with ANSI colours, for a terminal */
} sw_style;

/* The layout, the steps that made it, and its picture; for a failed tensor, its error. */
SW_API char *sw_explain(const sw_tensor *tensor, sw_style style);

/* Draws the tensor over its storage: the slot that each element reads, and the slots that are
 * skipped or shared. Of a large tensor it draws a corner, and of a failed one its error. It reads
 * no values. */
SW_API char *sw_picture(const sw_tensor *tensor, sw_style style);

/* The drawing of sw_picture, as an SVG document. */
SW_API char *sw_picture_svg(const sw_tensor *tensor);

/* The finding as an error's message writes it. */
SW_API char *sw_finding_text(const sw_finding *finding, sw_style style);

/* The finding as one JSON object, as it stands in a report's "findings". */
SW_API char *sw_finding_json(const sw_finding *finding);

/* ---- Where a property came from ---- */

/* A property of a tensor that stood in the way of a call. */
typedef struct sw_claim {
    const sw_tensor *tensor;
    sw_fault property;
    int64_t dim;      /* for SW_FAULT_SIZE and SW_FAULT_STRIDE */
    const char *name; /* "the input", "its weight", "logits" */
} sw_claim;

/* A call that failed, in this library or another. Strings may be NULL for none. */
typedef struct sw_failure {
    size_t struct_size;
    sw_kind kind;
    bool blames_first; /* Otherwise the claim that departs from the rest of the program is. */
    const char *message, *because;
    const sw_claim *claims;
    size_t claim_count;
} sw_failure;

/* Explains a failure: states each claim, says where each property came from, and blames one. It
 * never returns NULL. */
SW_API SW_MUST_USE sw_error *sw_explain_claims_at(const sw_site *site, const sw_failure *failure);

/* One side of a disagreement: a dim of a tensor, or its rank if `dim` is SW_OMITTED. */
typedef struct sw_size_claim {
    const sw_tensor *tensor;
    int64_t dim;
    const char *name; /* "the input", "its weight" */
} sw_size_claim;

/* Explains that two sizes, or two ranks, should be equal, and where each came from. The first is
 * blamed. `message` is the first line. Returns NULL if they are equal. */
SW_API SW_MUST_USE sw_error *sw_check_sizes_at(const sw_site *site, sw_kind kind,
                                               const char *message, sw_size_claim blamed,
                                               sw_size_claim other);

/* Explains, as the library's own layers do, that a dim of a layer's input should be `groups` times
 * a dim of its weight. If the site names a module, the weight is blamed unless something points to
 * the input. Returns NULL if the sizes agree. */
SW_API SW_MUST_USE sw_error *sw_check_layer_input_at(const sw_site *site, sw_size_claim input,
                                                     sw_size_claim weight, int64_t groups);

/* The step that gave a dim its size. Set `struct_size` before asking for it. */
typedef struct sw_size_origin {
    size_t struct_size;
    sw_dims before;  /* its input's shape, or no dims if it had none; lent by the tensor */
    sw_dims after;   /* its result's shape, likewise lent */
    int first, last; /* the dims of `before` that the size was made from, or -1 */
    bool is_whole;   /* whether the size is the product of theirs */
    bool is_shared;  /* whether the tensor still has the storage that the step left it */
} sw_size_origin;

/* Follows a size, or the rank if `dim` is SW_OMITTED, back through the steps that passed it on.
 * Returns false if the tensor has failed or has no such dim, or if its history does not go back so
 * far. */
SW_API bool sw_trace_size(const sw_tensor *tensor, int64_t dim, sw_size_origin *origin);

/* ---- Making a report ---- */

/* An empty report, or NULL when memory runs out. Every sw_report function takes that NULL, and a
 * report that ran out of memory later; those that write it out then return NULL. */
SW_API sw_report *sw_report_new(void);

/* Frees the report and all that it has lent. */
SW_API void sw_report_release(sw_report *report);

/* Adds a row for `tensor` as the call `code`, named `op`, left it. The row says whether the call
 * shared or copied, by comparing `tensor` with the rows before. */
SW_API void sw_report_add_step(sw_report *report, const char *op, const char *code,
                               const sw_tensor *tensor);

/* Adds a row for `start`, and for each step of the history of `tensor` that came after it. */
SW_API void sw_report_add_history(sw_report *report, const sw_tensor *start,
                                  const sw_tensor *tensor);

/* Puts a remark under the last row, unless that has one. `note` is a static string, or NULL. */
SW_API void sw_report_add_note(sw_report *report, const char *note);

/* Adds the error's finding. */
SW_API void sw_report_add_error(sw_report *report, const sw_error *error);

/* ---- Merging reports, as from several processes ---- */

/* A list of strings. */
typedef struct sw_strings {
    const char *const *values;
    size_t count;
} sw_strings;

/* The property as JSON writes it, such as "size"; NULL if `property` is not an sw_fault. */
SW_API const char *sw_fault_name(sw_fault property);

/* One call on a tensor's way through the program, and the tensor as that call left it. In a set of
 * dims, bit d stands for dim d. Strings may be NULL for none. */
typedef struct sw_flow_step {
    sw_place place;
    sw_place layer;  /* the call that built the layer whose work this is, if its file is set */
    sw_dims shape;   /* a size of -1 is not known */
    sw_dims strides; /* none, unless the fault is in them */
    const uint64_t *sources; /* for each dim, the set of the last step's that it was made from */
    uint64_t marked;         /* the set of dims that lead to the fault */
    const char *dtype, *device;
    bool is_copy;    /* the call copied the elements, in a library where a program can tell */
    int64_t omitted; /* if not 0, this stands for so many calls that are forgotten */
} sw_flow_step;

/* How a tensor came to have the property that a finding is about. */
typedef struct sw_flow {
    const char *name;          /* "the input" */
    sw_fault property;         /* SW_FAULT_ARGUMENTS if no one property is at fault */
    const sw_flow_step *steps; /* oldest first */
    size_t step_count;
    sw_dims wanted;         /* the shape that the call asked for, as written, or no dims */
    uint64_t wanted_marked; /* the set of its dims that do not fit */
} sw_flow;

/* A finding as its JSON gives it. Strings may be NULL for none. */
typedef struct sw_finding_record {
    size_t struct_size;
    sw_kind kind;
    sw_severity severity;
    const char *message, *because, *since;
    sw_place site, cause; /* a NULL `source` is read from the file */
    const sw_fix *fixes;
    size_t fix_count;
    int64_t count;
    const char *history;
    const sw_layout *layout; /* of the tensor concerned, or NULL */
    const sw_related *related;
    size_t related_count;
    const char *operands; /* the call's tensors as the source names them: "x: (8, 3), y: (8,)" */
    const char *test;     /* the test that was running: "tests/test_net.py::test_forward" */
    const char *process;  /* the process that it happened in, if there are several: "rank 1" */
    sw_strings other_tests, other_processes; /* where else it happened */
    const char *fingerprint; /* what tells it from other findings, even after lines have moved */
    const sw_flow *flows;    /* the tensor concerned, and then the one that it disagrees with */
    size_t flow_count;
    bool hides_strides; /* the tensor's library has none, so only the shape in `layout` counts */
} sw_finding_record;

/* Findings of this kind that are added from now on are left out. So is any whose line, or whose
 * cause's, holds "stridewise: ignore", alone or followed by kinds in brackets. */
SW_API void sw_report_ignore(sw_report *report, sw_kind kind);

/* Adds a copy of a finding. Those of one kind and line of source are counted together, under all
 * their tests and processes, unless their fingerprints differ or two tests blame different lines. A
 * warning is folded into an error that was added earlier and names its line or its cause's. Related
 * places are kept while the finding names at most four lines. A record whose `struct_size` is not
 * set is ignored. */
SW_API void sw_report_add_finding(sw_report *report, const sw_finding_record *record);

/* ---- What the findings leave unsaid ----
 *
 * A watch's report ends with a line of totals. It says "nothing wrong" only if there is no finding
 * and none of these three functions has added anything. Strings are copied, and what has been added
 * already is not added again. */

typedef enum sw_ending {
    SW_ENDING_EXPLAINED,   /* a finding was made of it */
    SW_ENDING_UNEXPLAINED, /* it is not known whether a tensor was involved */
    SW_ENDING_UNRELATED,   /* no tensor was involved */
    SW_ENDING_INTERRUPTED  /* it was stopped from outside, as by Ctrl-C */
} sw_ending;

/* The ending as JSON writes it, such as "unrelated"; NULL if `ending` is none of the above. */
SW_API const char *sw_ending_name(sw_ending ending);

/* Records that `subject`, such as "the program" or "a thread", failed with `reason`, such as
 * "KeyError" or "exit status 7". The reason may be NULL. That of an interruption is shown only if
 * it is the name of a signal, such as "SIGTERM". */
SW_API void sw_report_add_failure(sw_report *report, sw_ending ending, const char *subject,
                                  const char *reason);

/* Records that part of the program was not watched, such as "compiled code". */
SW_API void sw_report_add_unwatched(sw_report *report, const char *what);

/* Records that code which the program asked to have compiled ran eagerly, so as to be watched. */
SW_API void sw_report_note_eager(sw_report *report);

/* Counts findings that were left out because a baseline lists them. */
SW_API void sw_report_add_known(sw_report *report, int64_t count);

/* Counts findings that another report left out. Those that this one leaves out count already. */
SW_API void sw_report_add_ignored(sw_report *report, int64_t count);

/* ---- Reading a report ---- */

/* The finding numbered `index`, gravest first, or NULL past the last. It lives until the report
 * changes. */
SW_API const sw_finding *sw_report_finding(const sw_report *report, size_t index);

/* The report as one self-contained web page. */
SW_API char *sw_report_html(const sw_report *report);

/* The report as text for a terminal or a log. */
SW_API char *sw_report_text(const sw_report *report, sw_style style);

/* The report as one JSON object. */
SW_API char *sw_report_json(const sw_report *report);

/* The findings as a log in SARIF 2.1.0, which code scanning services read. A result lies at the
 * line to blame, and relative paths are taken from the root of the sources. Failures and what was
 * not watched are notifications of the invocation. */
SW_API char *sw_report_sarif(const sw_report *report);

#define sw_explain_claims(...) sw_explain_claims_at(SW_HERE, __VA_ARGS__)
#define sw_check_layer_input(...) sw_check_layer_input_at(SW_HERE, __VA_ARGS__)
#define sw_check_sizes(...) sw_check_sizes_at(SW_HERE, __VA_ARGS__)

#endif
