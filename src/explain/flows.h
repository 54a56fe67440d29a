/* The flows that a finding owns. explain/follow.h makes them from histories. */
#ifndef SWI_EXPLAIN_FLOWS_H
#define SWI_EXPLAIN_FLOWS_H

#include <stridewise/explain.h>

#include "base/json_writer.h"

enum {
    SWI_MAX_FLOWS = 2,
    SWI_MAX_FLOW_STEPS = 64
};

/* Start from {0}. Whatever they were made from, the flows in here are sound: each step has its
 * `sources`, and no set has a dim that does not exist. No string is NULL, except for a place's
 * `source` that has yet to be read. */
typedef struct swi_flows {
    sw_flow values[SWI_MAX_FLOWS];
    size_t count;
    bool failed; /* Memory ran out. */
} swi_flows;

/* Says whether each step of a caller's flow has a shape that a tensor could have. */
bool swi_flow_has_shapes(const sw_flow *flow);

/* Adds a flow like this one, as yet without its steps. Returns false if it has none or too many, or
 * if there is no room. */
bool swi_flows_begin(swi_flows *flows, const sw_flow *flow);

/* Adds a copy of the next of those steps to the last flow. */
void swi_flows_add_step(swi_flows *flows, const sw_flow_step *step);

/* Leaves no flow, and keeps `failed`. */
void swi_flows_free(swi_flows *flows);

/* Writes a step's shape as a tuple, with "None" for a size that is not known. */
void swi_write_flow_shape(swi_text *text, const sw_flow_step *step);

/* Adds the member "flows" to the object that is open, if there are any. */
void swi_flows_json(swi_json *json, const swi_flows *flows);

#endif
