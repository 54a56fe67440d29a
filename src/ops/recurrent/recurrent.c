/* LSTM and GRU. A cell, here, is one direction of one layer. */
#include <string.h>

#include <stridewise/layers.h>

#include "base/memory.h"
#include "layout/dense.h"
#include "ops/create/random.h"
#include "ops/dropout/loop.h"
#include "ops/layer.h"
#include "ops/recurrent/loop.h"

typedef struct network {
    const sw_recurrent_options *options;
    bool is_lstm;
    swi_recurrent_sizes sizes;
    int64_t cell_count, begun;
    swi_layer *cells; /* each holds the input and the states, and its own parameters */
} network;

/* ---- Checking ---- */

static sw_error *count_cells(network *net, const swi_attempt *attempt, sw_tensors parameters) {
    const sw_recurrent_options *options = net->options;
    sw_error *error = swi_check_struct_size(attempt, options->struct_size, sizeof *options,
                                            "SW_RECURRENT_DEFAULTS");
    if (error)
        return error;
    if (parameters.count && !parameters.values)
        return swi_explain_null(attempt, "list of parameters");
    if (options->num_layers < 1)
        return SWI_FAIL(attempt, .facts = {options->num_layers},
                        .reason = "it needs at least 1 layer, not {0}");
    net->sizes.options = options;
    net->sizes.gates_per_unit = net->is_lstm ? 4 : 3;
    net->sizes.directions = 1 + options->bidirectional;
    net->cell_count = swi_multiply_saturating(options->num_layers, net->sizes.directions);
    int64_t each = options->has_biases ? 4 : 2, count = (int64_t)parameters.count;
    if (count % net->cell_count == 0 &&
        (count / net->cell_count == each || count / net->cell_count == each + net->is_lstm))
        return NULL;
    return SWI_FAIL(
        attempt, .facts = {each, options->num_layers, net->sizes.directions, count},
        .reason =
            "it takes {0} parameters for each of {1 layer} x {2 direction}, and gets {3} in all");
}

/* `states` is the input, the hidden state and the cell state. */
static sw_error *begin_cell(network *net, const swi_attempt *attempt,
                            const sw_tensor *const *states, sw_tensors parameters) {
    size_t each = parameters.count / (size_t)net->cell_count;
    const sw_tensor *const *own = parameters.values + (size_t)net->begun * each;
    bool has_biases = each >= 4, projects = each % 2;
    swi_layer *layer = &net->cells[net->begun++];
    sw_error *error = swi_layer_begin(
        layer, attempt->site, *attempt->call,
        (swi_layer_operand[]){
            {.tensor = states[0], .name = "the input"},
            {states[1], "the state h", SWI_OPTIONAL},
            {states[2], "the state c", SWI_OPTIONAL},
            {.tensor = own[0], .name = "its weight_ih"},
            {.tensor = own[1], .name = "its weight_hh"},
            {has_biases ? own[2] : NULL, "its bias_ih", has_biases ? 0 : SWI_OPTIONAL},
            {has_biases ? own[3] : NULL, "its bias_hh", has_biases ? 0 : SWI_OPTIONAL},
            {projects ? own[each - 1] : NULL, "its weight_hr", projects ? 0 : SWI_OPTIONAL},
            {0}});
    net->sizes.cell = net->begun - 1;
    if (!error && !(error = swi_layer_shape(layer, swi_layout_recurrent, &net->sizes, NULL)) &&
        net->sizes.cell == 0)
        swi_measure_recurrent(layer->shapes, &net->sizes);
    return error;
}

/* ---- Computing ---- */

/* The arrays are row-major, and of the computing dtype. */
typedef struct workspace {
    sw_dtype dtype;
    const char *input;
    char *outputs[2]; /* of the layers, in turn */
    char *hidden, *cell;
} workspace;

static bool run_cell(const network *net, const workspace *work, int64_t number) {
    const swi_recurrent_sizes *sizes = &net->sizes;
    const swi_layer *own = &net->cells[number];
    int64_t layer = number / sizes->directions, direction = number % sizes->directions;
    int64_t size = swi_dtypes[work->dtype].size, pitch = sizes->directions * sizes->outputs;
    swi_scratch scratch = {0};
    swi_recurrence task = {
        .dtype = work->dtype,
        .steps = sizes->steps,
        .batch = sizes->batch,
        .features = layer ? pitch : sizes->features,
        .units = sizes->units,
        .outputs = sizes->outputs,
        .is_reversed = direction == 1,
        .input = layer ? work->outputs[(layer - 1) % 2] : work->input,
        .hidden = work->hidden + number * sizes->batch * sizes->outputs * size,
        .cell = net->is_lstm ? work->cell + number * sizes->batch * sizes->units * size : NULL,
        .output = work->outputs[layer % 2] + direction * sizes->outputs * size,
        .pitch = pitch};
    task.input_weight = swi_layer_rows(own, SWI_INPUT_WEIGHT, work->dtype, &scratch);
    task.input_bias = swi_layer_rows(own, SWI_INPUT_BIAS, work->dtype, &scratch);
    task.hidden_weight = swi_layer_rows(own, SWI_HIDDEN_WEIGHT, work->dtype, &scratch);
    task.hidden_bias = swi_layer_rows(own, SWI_HIDDEN_BIAS, work->dtype, &scratch);
    task.projection = swi_layer_rows(own, SWI_PROJECTION, work->dtype, &scratch);
    bool is_done = !scratch.failed && swi_recur(&task);
    swi_scratch_free(&scratch);
    return is_done;
}

/* Where a result is computed: in its own memory, unless it is of a half type. */
static char *room_for(const sw_tensor *result, sw_dtype dtype, swi_scratch *scratch) {
    return result->step->dtype == dtype ? result->storage->data
                                        : swi_scratch_take(scratch, result->step->numel, 1, dtype);
}

static void hand_over(const sw_tensor *result, const char *room, sw_dtype dtype) {
    if (room != result->storage->data)
        swi_convert(result->storage->data, result->step->dtype, room, dtype, result->step->numel);
}

static char *start_state(const sw_tensor *last, const sw_tensor *first, sw_dtype dtype,
                         swi_scratch *scratch) {
    char *room = room_for(last, dtype, scratch);
    if (room && first->step)
        swi_copy(3, swi_step_shape(last->step).values,
                 (swi_operand){room, dtype, swi_step_strides(last->step).values},
                 swi_elements(first));
    else if (room)
        memset(room, 0, (size_t)(last->step->numel * swi_dtypes[dtype].size));
    return room;
}

static const char *input_by_steps(const network *net, sw_dtype dtype, swi_scratch *scratch) {
    const swi_recurrent_sizes *sizes = &net->sizes;
    swi_operand input = swi_elements(&net->cells->held[SWI_SEQUENCE]);
    bool swaps = net->options->batch_first;
    int64_t strides[] = {input.strides[swaps], input.strides[!swaps], input.strides[2]};
    return swi_scratch_rows(scratch, SW_DIMS(sizes->steps, sizes->batch, sizes->features),
                            (swi_operand){input.data, input.dtype, strides}, dtype);
}

static bool run_layers(const network *net, sw_recurrent_result results) {
    const swi_layer *first = net->cells;
    int64_t layers = net->options->num_layers, count = results.output->step->numel;
    sw_dtype dtype = swi_compute_dtype(first->dtype);
    swi_scratch scratch = {0};
    workspace work = {.dtype = dtype, .input = input_by_steps(net, dtype, &scratch)};
    work.outputs[(layers - 1) % 2] = room_for(results.output, dtype, &scratch);
    work.outputs[layers % 2] = swi_scratch_take(&scratch, layers > 1, count, dtype);
    work.hidden = start_state(results.hidden, &first->held[SWI_HIDDEN], dtype, &scratch);
    if (net->is_lstm)
        work.cell = start_state(results.cell, &first->held[SWI_CELL], dtype, &scratch);
    for (int64_t number = 0; number < net->cell_count && !scratch.failed; number++) {
        int64_t layer = number / net->sizes.directions;
        if (layer > 0 && number % net->sizes.directions == 0 && net->options->dropout > 0)
            swi_drop_out(
                (swi_dropout){net->options->dropout, swi_reserve_draws(NULL, (uint64_t)count)}, 0,
                work.outputs[(layer - 1) % 2], dtype, count);
        scratch.failed = !run_cell(net, &work, number);
    }
    if (!scratch.failed) {
        hand_over(results.output, work.outputs[(layers - 1) % 2], dtype);
        hand_over(results.hidden, work.hidden, dtype);
        if (net->is_lstm)
            hand_over(results.cell, work.cell, dtype);
    }
    return swi_scratch_free(&scratch);
}

/* ---- Results ---- */

/* A result of (first, batch, last), whose first two dims are swapped if `swaps`. It has the input's
 * dims, but for those in `dropped`, for which it has those in `fresh`. */
static sw_tensor *allocate(const network *net, int64_t first, int64_t last, bool swaps,
                           uint64_t dropped, uint64_t fresh) {
    swi_layer *layer = net->cells;
    sw_layout dense, layout;
    if (!sw_layout_dense(SW_DIMS(first, net->sizes.batch, last), SW_CONTIGUOUS_FORMAT, &dense,
                         &layer->clash.why))
        return swi_tensor_failing(swi_layer_refuse(layer));
    sw_layout_transpose(&dense, 0, swaps, &layout, NULL);
    layer->call.dropped = dropped;
    layer->call.fresh = fresh;
    return swi_layer_allocate(layer, &layout);
}

static sw_error *compute(const network *net, sw_recurrent_result *results) {
    const swi_recurrent_sizes *sizes = &net->sizes;
    const uint64_t leading = 1, features = 4, steps = leading << net->options->batch_first;
    results->output =
        allocate(net, sizes->steps, swi_multiply_saturating(sizes->directions, sizes->outputs),
                 net->options->batch_first, features, features);
    results->hidden =
        allocate(net, net->cell_count, sizes->outputs, false, steps | features, leading | features);
    if (net->is_lstm)
        results->cell = allocate(net, net->cell_count, sizes->units, false, steps | features,
                                 leading | features);
    const sw_tensor *made[] = {results->output, results->hidden, results->cell};
    for (int k = 0; k < 2 + net->is_lstm; k++)
        if (swi_failed(made[k]))
            return swi_error_of(&net->cells->attempt, made[k]);
    if (!swi_has_values(results->output))
        return NULL;
    swi_loop loop =
        swi_loop_begin(swi_multiply_saturating(results->output->step->numel, sizes->units));
    bool is_done = run_layers(net, *results);
    swi_loop_end(loop);
    return is_done ? NULL : &swi_out_of_memory_error;
}

static sw_recurrent_result fail(sw_recurrent_result results, bool is_lstm, sw_error *error) {
    sw_release(results.output);
    sw_release(results.hidden);
    sw_release(results.cell);
    sw_tensor *failed = swi_tensor_failing(error);
    return (sw_recurrent_result){
        .output = failed, .hidden = sw_retain(failed), .cell = is_lstm ? sw_retain(failed) : NULL};
}

static sw_recurrent_result recur(const sw_site *site, bool is_lstm, const sw_tensor *const *states,
                                 sw_tensors parameters, const sw_recurrent_options *options) {
    static const sw_recurrent_options defaults = SW_RECURRENT_DEFAULTS;
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = is_lstm ? "lstm(...)" : "gru(...)",
                     .verb = "run a recurrent layer on"};
    swi_attempt attempt = swi_attempt_on(site, &call, states[0]);
    network net = {.options = options ? options : &defaults, .is_lstm = is_lstm};
    sw_recurrent_result results = {0};
    sw_error *error = count_cells(&net, &attempt, parameters);
    if (error || !(net.cells = swi_allocate_zeroed((size_t)net.cell_count, sizeof *net.cells)))
        return fail(results, is_lstm, error ? error : &swi_out_of_memory_error);
    while (!error && net.begun < net.cell_count)
        error = begin_cell(&net, &attempt, states, parameters);
    if (!error && !(error = swi_layer_check_float(net.cells, net.cells->dtype)) &&
        !(error = swi_layer_check_chance(net.cells, net.options->dropout)))
        error = compute(&net, &results);
    for (int64_t number = 0; number < net.begun; number++)
        swi_layer_end(&net.cells[number], NULL, NULL);
    swi_free(net.cells);
    return error ? fail(results, is_lstm, error) : results;
}

sw_recurrent_result sw_lstm_at(const sw_site *site, const sw_tensor *input, const sw_tensor *hidden,
                               const sw_tensor *cell, sw_tensors parameters,
                               const sw_recurrent_options *options) {
    return recur(site, true, (const sw_tensor *[]){input, hidden, cell}, parameters, options);
}

sw_recurrent_result sw_gru_at(const sw_site *site, const sw_tensor *input, const sw_tensor *hidden,
                              sw_tensors parameters, const sw_recurrent_options *options) {
    return recur(site, false, (const sw_tensor *[]){input, hidden, NULL}, parameters, options);
}
