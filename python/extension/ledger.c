/* The copies and the memory of a watch. */
#include "records.h"

bool py_add_copies(py_call *Py_UNUSED(call), sw_report *report, PyObject *dict) {
    sw_copy_record copies = {.struct_size = sizeof copies,
                             .is_hidden = py_is_set(dict, "hidden"),
                             .has_other_modules = py_is_set(dict, "other_modules")};
    if (!py_read_place(dict, "site", &copies.site) ||
        !py_read_integer(dict, "calls", &copies.calls) ||
        !py_read_integer(dict, "bytes", &copies.nbytes) ||
        !py_read_text(dict, "reason", &copies.reason))
        return false;
    sw_report_add_copies(report, &copies);
    return true;
}

bool py_add_memory(py_call *call, sw_report *report, PyObject *dict) {
    sw_memory_record use = {.struct_size = sizeof use};
    PyObject *seconds = py_member(dict, "seconds_per_sample");
    if (!seconds || !PyArg_Parse(seconds, "d", &use.seconds_per_sample) ||
        !py_read_text(dict, "process", &use.process) ||
        !py_read_dims(call, dict, "samples", &use.samples))
        return false;
    sw_report_add_memory(report, &use);
    return true;
}
