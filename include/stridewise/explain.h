/* Showing a tensor's layout, its history and findings, as text, JSON or a picture.
 * Free the text that these return with sw_free. */
#ifndef STRIDEWISE_EXPLAIN_H
#define STRIDEWISE_EXPLAIN_H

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
SW_API char *sw_picture_svg(const sw_tensor *tensor);

SW_API char *sw_finding_text(const sw_finding *finding, sw_style style);

/* The finding as one JSON object, as it stands in a report's "findings". */
SW_API char *sw_finding_json(const sw_finding *finding);

/* Steps and findings, collected to be written out together. */
typedef struct sw_report sw_report;

/* Returns NULL when memory runs out. The functions below take that NULL, and a report that ran out
 * of memory later, and the last two then return NULL. */
SW_API sw_report *sw_report_new(void);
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

SW_API void sw_report_add_error(sw_report *report, const sw_error *error);

SW_API char *sw_report_text(const sw_report *report, sw_style style);
SW_API char *sw_report_json(const sw_report *report);

#endif
