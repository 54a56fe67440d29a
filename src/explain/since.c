#include "explain/since.h"

#include <string.h>

#include "explain/follow.h"
#include "history/axes.h"

/* "reduced away dims 0 and 2, which ", if the step drops dims and adds none. */
static void write_dropped_dims(swi_text *text, const swi_step *step) {
    uint64_t left = step->call.fresh ? 0 : step->call.dropped;
    if (!left)
        return;
    swi_text_add(text, swi_call_has(&step->call, SWI_REDUCES) ? "reduced away " : "dropped ");
    if (step->rank == 0 && step->parent->rank > 1) {
        swi_text_add(text, "every dim, which ");
        return;
    }
    swi_text_add(text, left & (left - 1) ? "dims " : "dim ");
    while (left) {
        swi_text_int(text, __builtin_ctzll(left));
        left &= left - 1;
        swi_text_add(text, !left ? ", which " : left & (left - 1) ? ", " : " and ");
    }
}

static void write_new_shape(swi_text *text, const swi_step *step) {
    if (step->dtype == SW_BOOL && step->parent->dtype != SW_BOOL && !step->call.dropped) {
        swi_text_tuples(text, "made a mask of shape {}", SWI_TUPLES(swi_step_shape(step)));
        return;
    }
    if (swi_dims_equal(swi_step_shape(step->parent), swi_step_shape(step))) {
        swi_text_tuples(text, "gave a result of shape {}", SWI_TUPLES(swi_step_shape(step)));
        return;
    }
    write_dropped_dims(text, step);
    swi_text_tuples(text, "turned shape {} into {}",
                    SWI_TUPLES(swi_step_shape(step->parent), swi_step_shape(step)));
}

static void write_new_strides(swi_text *text, const swi_step *step) {
    sw_dims before = swi_step_strides(step->parent), after = swi_step_strides(step);
    if (swi_dims_equal(before, after)) {
        write_new_shape(text, step);
        swi_text_tuples(text, " and kept strides {}", &after);
    } else {
        swi_text_tuples(text, "turned strides {} into {}", SWI_TUPLES(before, after));
    }
}

static void write_new_size(swi_text *text, const swi_step *step, int dim) {
    swi_axis_origin axis = swi_step_axis(step, dim);
    int64_t size = swi_step_size(step, dim);
    if (axis.change == SWI_AXIS_CUT || axis.change == SWI_AXIS_STRETCHED) {
        swi_text_add(text, axis.change == SWI_AXIS_CUT ? "cut" : "stretched");
        swi_text_fill(text, " dim {0} from {1} to {2}",
                      SWI_FACTS(axis.first, swi_step_size(step->parent, axis.first), size));
    } else if (axis.change == SWI_AXIS_REDUCED) {
        swi_text_fill(text, "reduced dim {0} from size {1} to 1",
                      SWI_FACTS(dim, swi_step_size(step->parent, dim)));
    } else if (axis.change == SWI_AXIS_MERGED) {
        swi_text_fill(text, "made dim {0}, of size {1} =", SWI_FACTS(dim, size));
        for (int d = axis.first; d <= axis.last; d++)
            swi_text_fill(text, d == axis.first ? " {0}" : " x {0}",
                          SWI_FACTS(swi_step_size(step->parent, d)));
    } else {
        write_new_shape(text, step);
    }
}

static void write_made(swi_text *text, const swi_step *step) {
    swi_text_printf(text, "made %s ", swi_dialect_at(&step->site)->a_noun);
}

static void write_creation(swi_text *text, const swi_step *step, sw_fault fault) {
    write_made(text, step);
    swi_text_tuples(text, "of shape {}", SWI_TUPLES(swi_step_shape(step)));
    if (fault == SW_FAULT_OFFSET)
        swi_text_fill(text, " at offset {0}", &step->offset);
    else if (fault == SW_FAULT_STRIDE || fault == SW_FAULT_GAP || fault == SW_FAULT_OVERLAP)
        swi_text_tuples(text, " with strides {}", SWI_TUPLES(swi_step_strides(step)));
}

static void write_dtype(swi_text *text, const swi_step *step) {
    if (step->parent && step->parent->dtype != step->dtype) {
        swi_text_fill(text, "turned {0:dtype} into {1:dtype}",
                      SWI_FACTS(step->parent->dtype, step->dtype));
    } else {
        write_made(text, step);
        swi_text_fill(text, "of {0:dtype}", SWI_FACTS(step->dtype));
    }
}

static void write_device(swi_text *text, const swi_step *step) {
    if (step->parent)
        swi_text_printf(text, "moved it from %s to %s", step->parent->device, step->device);
    else
        swi_text_printf(text, "made a tensor on %s", step->device);
}

void swi_write_origin(swi_text *text, swi_blame origin) {
    const swi_step *step = origin.step;
    sw_fault fault = origin.fault;
    if (fault == SW_FAULT_DTYPE)
        write_dtype(text, step);
    else if (fault == SW_FAULT_DEVICE)
        write_device(text, step);
    else if (fault == SW_FAULT_VALUES)
        swi_text_add(text, step->effect == SWI_SHARED ? "wrote to it" : "gave the values");
    else if (!step->parent)
        write_creation(text, step, fault);
    else if (fault == SW_FAULT_RANK || fault == SW_FAULT_COUNT || fault == SW_FAULT_SHAPE)
        write_new_shape(text, step);
    else if (fault == SW_FAULT_SIZE)
        write_new_size(text, step, origin.dims[0]);
    else if (fault == SW_FAULT_OFFSET)
        swi_text_fill(text, "moved the offset from {0} to {1}",
                      SWI_FACTS(step->parent->offset, step->offset));
    else
        write_new_strides(text, step);
}

bool swi_same_line(const sw_place *a, const sw_place *b) {
    return a->line > 0 && a->line == b->line && strcmp(a->file, b->file) == 0;
}

void swi_finding_blame(sw_finding *finding, swi_blame property) {
    swi_follow_property(finding, property);
    swi_finding_show(finding, property.step);
    swi_blame origin = swi_blame_culprit(property);
    if (!origin.step)
        return;
    swi_place_set(&finding->cause, &origin.step->site, &origin.step->call);
    swi_write_origin(&finding->since, origin);
}

void swi_finding_relate(sw_finding *finding, swi_blame property) {
    swi_blame origin = swi_blame_culprit(property);
    const swi_step *step = origin.step;
    swi_text *text = step ? swi_finding_add_related(finding, &step->site, &step->call) : NULL;
    if (text)
        swi_write_origin(text, origin);
}
