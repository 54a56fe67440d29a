/* Keeping flows, and writing them as JSON.
 *
 * A step's numbers and strings lie in one block, which starts with its shape. A flow's name lies
 * likewise behind its wanted shape. */
#include "explain/flows.h"

#include <string.h>

#include "base/memory.h"
#include "explain/render.h"

const char *sw_fault_name(sw_fault property) {
    static const char *const names[] = {
        [SW_FAULT_ARGUMENTS] = "none",  [SW_FAULT_RANK] = "rank",     [SW_FAULT_COUNT] = "count",
        [SW_FAULT_SIZE] = "size",       [SW_FAULT_STRIDE] = "stride", [SW_FAULT_GAP] = "gap",
        [SW_FAULT_OFFSET] = "offset",   [SW_FAULT_SHAPE] = "shape",   [SW_FAULT_DTYPE] = "dtype",
        [SW_FAULT_OVERLAP] = "overlap", [SW_FAULT_DEVICE] = "device", [SW_FAULT_VALUES] = "values"};
    return (size_t)property < SWI_COUNT(names) ? names[property] : NULL;
}

/* Returns a zeroed block of so many words, followed by copies of the strings, and points each
 * string at its copy. A NULL string stays NULL. It returns NULL if memory runs out. */
static int64_t *new_block(size_t word_count, const char **const *strings, size_t string_count) {
    size_t nbytes = word_count * sizeof(int64_t);
    for (size_t i = 0; i < string_count; i++)
        nbytes += *strings[i] ? strlen(*strings[i]) + 1 : 0;
    int64_t *block = swi_allocate_zeroed(1, nbytes);
    if (!block)
        return NULL;
    char *next = (char *)(block + word_count);
    for (size_t i = 0; i < string_count; i++) {
        if (!*strings[i])
            continue;
        size_t length = strlen(*strings[i]) + 1;
        *strings[i] = memcpy(next, *strings[i], length);
        next += length;
    }
    return block;
}

static sw_dims copy_dims(int64_t *room, sw_dims dims) {
    for (size_t d = 0; d < dims.count; d++)
        room[d] = dims.values[d];
    return sw_dims_of(room, dims.count);
}

static bool is_shape(sw_dims dims) {
    return dims.count <= SW_MAX_DIMS && (dims.values || dims.count == 0);
}

static uint64_t all_dims(sw_dims shape) {
    return swi_first_bits((int)shape.count);
}

bool swi_flow_has_shapes(const sw_flow *flow) {
    for (size_t i = 0; flow->steps && i < flow->step_count; i++)
        if (!is_shape(flow->steps[i].shape))
            return false;
    return flow->steps != NULL;
}

bool swi_flows_begin(swi_flows *flows, const sw_flow *flow) {
    if (flows->count == SWI_MAX_FLOWS || flow->step_count == 0 ||
        flow->step_count > SWI_MAX_FLOW_STEPS)
        return false;
    sw_dims wanted = is_shape(flow->wanted) ? flow->wanted : (sw_dims){0};
    const char *name = swi_or_empty(flow->name);
    int64_t *block = new_block(wanted.count, (const char **[]){&name}, 1);
    sw_flow_step *steps = swi_allocate_zeroed(flow->step_count, sizeof *steps);
    if (!block || !steps) {
        swi_free(block);
        swi_free(steps);
        flows->failed = true;
        return false;
    }
    flows->values[flows->count++] =
        (sw_flow){.name = name,
                  .property = sw_fault_name(flow->property) ? flow->property : SW_FAULT_ARGUMENTS,
                  .steps = steps,
                  .wanted = copy_dims(block, wanted),
                  .wanted_marked = flow->wanted_marked & all_dims(wanted)};
    return true;
}

static sw_place with_every_string(sw_place place) {
    place.op = swi_or_empty(place.op);
    place.code = swi_or_empty(place.code);
    place.file = swi_or_empty(place.file);
    place.module = swi_or_empty(place.module);
    return place;
}

void swi_flows_add_step(swi_flows *flows, const sw_flow_step *step) {
    sw_flow *flow = &flows->values[flows->count - 1];
    size_t rank = step->shape.count;
    sw_flow_step copy = {.place = with_every_string(step->place),
                         .layer = with_every_string(step->layer),
                         .marked = step->marked & all_dims(step->shape),
                         .dtype = swi_or_empty(step->dtype),
                         .device = swi_or_empty(step->device),
                         .is_copy = step->is_copy,
                         .omitted = swi_max(step->omitted, 0)};
    const char **const strings[] = {&copy.place.op,     &copy.place.code,   &copy.place.file,
                                    &copy.place.module, &copy.place.source, &copy.layer.op,
                                    &copy.layer.code,   &copy.layer.file,   &copy.layer.module,
                                    &copy.layer.source, &copy.dtype,        &copy.device};
    int64_t *block = new_block(3 * rank, strings, SWI_COUNT(strings));
    if (!block) {
        flows->failed = true;
        return;
    }
    copy.shape = copy_dims(block, step->shape);
    if (step->strides.values && step->strides.count == rank)
        copy.strides = copy_dims(block + rank, step->strides);
    uint64_t *sources = (uint64_t *)(block + 2 * rank);
    for (size_t d = 0; step->sources && flow->step_count && d < rank; d++)
        sources[d] = step->sources[d] & all_dims(flow->steps[flow->step_count - 1].shape);
    copy.sources = sources;
    ((sw_flow_step *)flow->steps)[flow->step_count++] = copy;
}

void swi_flows_free(swi_flows *flows) {
    for (const sw_flow *flow = flows->values; flow < flows->values + flows->count; flow++) {
        for (size_t i = 0; i < flow->step_count; i++)
            swi_free((void *)flow->steps[i].shape.values);
        swi_free((void *)flow->steps);
        swi_free((void *)flow->wanted.values);
    }
    flows->count = 0;
}

void swi_write_flow_shape(swi_text *text, const sw_flow_step *step) {
    swi_text_add(text, "(");
    for (size_t d = 0; d < step->shape.count; d++) {
        swi_text_add(text, d ? ", " : "");
        if (step->shape.values[d] < 0)
            swi_text_add(text, "None");
        else
            swi_text_digits(text, step->shape.values[d]);
    }
    swi_text_add(text, step->shape.count == 1 ? ",)" : ")");
}

static void write_dim_set(swi_json *json, const char *key, uint64_t dims) {
    swi_json_open(json, key, '[');
    for (; dims; dims &= dims - 1)
        swi_json_int(json, NULL, __builtin_ctzll(dims));
    swi_json_close(json, ']');
}

static void write_step(swi_json *json, const sw_flow_step *step) {
    swi_json_open(json, NULL, '{');
    swi_render_place_json(json, "place", &step->place);
    if (*step->layer.file)
        swi_render_place_json(json, "layer", &step->layer);
    swi_json_ints(json, "shape", step->shape);
    if (step->strides.count)
        swi_json_ints(json, "strides", step->strides);
    swi_json_open(json, "sources", '[');
    for (size_t d = 0; d < step->shape.count; d++)
        write_dim_set(json, NULL, step->sources[d]);
    swi_json_close(json, ']');
    write_dim_set(json, "marked", step->marked);
    swi_json_string(json, "dtype", step->dtype);
    swi_json_string(json, "device", step->device);
    if (step->is_copy)
        swi_json_bool(json, "copied", true);
    if (step->omitted)
        swi_json_int(json, "omitted", step->omitted);
    swi_json_close(json, '}');
}

void swi_flows_json(swi_json *json, const swi_flows *flows) {
    if (flows->count == 0)
        return;
    swi_json_open(json, "flows", '[');
    for (const sw_flow *flow = flows->values; flow < flows->values + flows->count; flow++) {
        swi_json_open(json, NULL, '{');
        swi_json_string(json, "name", flow->name);
        swi_json_string(json, "property", sw_fault_name(flow->property));
        swi_json_open(json, "steps", '[');
        for (size_t i = 0; i < flow->step_count; i++)
            write_step(json, &flow->steps[i]);
        swi_json_close(json, ']');
        if (flow->wanted.count) {
            swi_json_ints(json, "wanted", flow->wanted);
            write_dim_set(json, "wanted_marked", flow->wanted_marked);
        }
        swi_json_close(json, '}');
    }
    swi_json_close(json, ']');
}
