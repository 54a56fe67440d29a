/* The rows of a report that come from tensors. */
#include "report/report.h"

#include "base/memory.h"
#include "explain/copies.h"
#include "ops/view/descriptors.h"
#include "tensor/tensor.h"

/* Returns a sentence if the step did something that PyTorch refuses, and else NULL. */
static const char *difference_from_pytorch(const swi_step *step) {
    sw_subscripts subscripts = swi_call_subscripts(&step->call);
    for (size_t i = 0; step->call.op == &swi_op_index && i < subscripts.count; i++) {
        const sw_subscript *item = &subscripts.values[i];
        if (item->kind == SW_SUBSCRIPT_SLICE && item->step < 0 && item->step != SW_OMITTED)
            return "PyTorch refuses a negative step; there, use flip(), which copies";
    }
    for (int d = 0; step->call.lists[1].count && d < step->rank; d++)
        if (swi_step_stride(step, d) < 0 && step->call.op != &swi_op_movedim)
            return "PyTorch refuses a negative stride";
    return NULL;
}

/* Returns false if an earlier row has the same step, so that the last call merely passed a tensor
 * on. */
static bool is_last_row_new(const sw_report *report) {
    const swi_row *last = &report->rows[report->row_count - 1];
    for (const swi_row *row = last; row > report->rows; row--)
        if (row[-1].step == last->step)
            return false;
    return true;
}

/* Returns NULL when memory runs out. */
static swi_row *add_row(sw_report *report, const swi_step *step) {
    swi_row *rows =
        swi_grow(report->rows, &report->row_capacity, report->row_count + 1, sizeof *rows);
    report->failed |= !rows;
    if (!rows)
        return NULL;
    report->rows = rows;
    bool is_new = report->row_count == 0 || rows[report->row_count - 1].step != step;
    rows[report->row_count] = (swi_row){.step = swi_step_retain(step),
                                        .note = is_new ? difference_from_pytorch(step) : NULL};
    return &rows[report->row_count++];
}

static void list_copy(sw_report *report, const swi_row *row) {
    if (row->effect == SWI_COPIED)
        sw_report_add_copies(report, &(sw_copy_record){.struct_size = sizeof(sw_copy_record),
                                                       .site = row->place.view,
                                                       .calls = 1,
                                                       .nbytes = row->nbytes,
                                                       .reason = swi_copy_reason(row->step),
                                                       .is_hidden = swi_copy_is_hidden(row->step)});
}

/* Adds the steps after `start`, or all of them if that is not among them, up to `step`. */
static void add_steps(sw_report *report, const swi_step *start, const swi_step *step) {
    if (step->parent && step->parent != start && step != start)
        add_steps(report, start, step->parent);
    bool is_start = step == start;
    swi_row *row = add_row(report, step);
    if (!row)
        return;
    swi_place_set(&row->place, is_start ? NULL : &step->site,
                  is_start ? &(swi_call){.form = "(as it was)"} : &step->call);
    row->effect = is_start ? SWI_SHARED : step->effect;
    row->nbytes = swi_step_nbytes(step);
    report->failed |= swi_place_failed(&row->place);
    list_copy(report, row);
}

void sw_report_add_history(sw_report *report, const sw_tensor *start, const sw_tensor *tensor) {
    if (!report || swi_failed(start) || swi_failed(tensor))
        return;
    add_steps(report, start->step, start->step);
    if (tensor->step != start->step)
        add_steps(report, start->step, tensor->step);
}

void sw_report_add_step(sw_report *report, const char *op, const char *code,
                        const sw_tensor *tensor) {
    swi_row *row = report && !swi_failed(tensor) ? add_row(report, tensor->step) : NULL;
    if (!row)
        return;
    row->nbytes = tensor->storage->nbytes;
    if (tensor->storage != report->storage)
        row->effect = is_last_row_new(report) ? tensor->step->effect : SWI_SHARED;
    else if (row->nbytes > report->storage_nbytes)
        row->effect = SWI_ALLOCATED;
    swi_place_copy(&row->place, &(sw_place){.op = op, .code = code});
    report->failed |= swi_place_failed(&row->place);
    list_copy(report, row);
    sw_storage_release(report->storage);
    report->storage = sw_storage_retain(tensor->storage);
    report->storage_nbytes = row->nbytes;
}

void sw_report_add_note(sw_report *report, const char *note) {
    if (report && report->row_count > 0 && !report->rows[report->row_count - 1].note)
        report->rows[report->row_count - 1].note = note;
}
