/* The rule of LSTM and GRU. */
#include "explain/shape_rules.h"
#include "ops/recurrent/network.h"

enum {
    LAST_DIM = 2, /* A sequence and a state have their features here. */
    GRU_GATES = 3,
    LSTM_GATES = 4
};

static bool check_ranks(swi_job *job, int64_t cell) {
    for (int k = SWI_INPUT_WEIGHT; k <= SWI_PROJECTION; k++) {
        int operand = swi_parameter_of(cell, k);
        bool is_bias = k == SWI_INPUT_BIAS || k == SWI_HIDDEN_BIAS;
        if (job->steps[operand] && !swi_has_rank(job, operand, is_bias ? 1 : 2,
                                                 "expects a parameter of {0 dim} and gets {1}"))
            return false;
    }
    return true;
}

static bool check_parameters(swi_job *job, const swi_network *net, int64_t cell) {
    int64_t gates = swi_multiply_saturating(net->is_lstm ? LSTM_GATES : GRU_GATES, net->units);
    int64_t features = cell < net->directions
                           ? net->features
                           : swi_multiply_saturating(net->directions, net->outputs);
    const int64_t expected[][2] = {[SWI_INPUT_WEIGHT] = {gates, features},
                                   [SWI_HIDDEN_WEIGHT] = {gates, net->outputs},
                                   [SWI_INPUT_BIAS] = {gates},
                                   [SWI_HIDDEN_BIAS] = {gates},
                                   [SWI_PROJECTION] = {net->outputs, net->units}};
    for (int k = SWI_INPUT_WEIGHT; k <= SWI_PROJECTION; k++) {
        int operand = swi_parameter_of(cell, k);
        for (int d = 0; job->steps[operand] && d < swi_rank(job, operand); d++)
            if (!swi_expect(job, (swi_side){operand, d}, SWI_NO_SIDE, expected[k][d],
                            "expects a parameter of size {0} and gets {1}"))
                return false;
    }
    return true;
}

static bool check_state(swi_job *job, const swi_network *net, int state, swi_side size) {
    int64_t features = swi_size_of(job, size.operand, size.dim);
    if (!job->steps[state] ||
        swi_dims_equal(swi_shape_of(job, state), SW_DIMS(net->cells, net->batch, features)))
        return true;
    const sw_axis_size sizes[] = {{"layers", net->cells / net->directions},
                                  {"directions", net->directions}};
    swi_shape_rules rules = {
        .operands = {{.step = job->steps[SWI_SEQUENCE],
                      .name = "the input",
                      .axes = net->options.batch_first ? "batch _ _" : "_ batch _"},
                     {.step = job->steps[size.operand], .name = "its weight", .axes = "_ feature"},
                     {.step = job->steps[state],
                      .name = state == SWI_CELL ? "the cell" : "the state",
                      .axes = "(layers directions) batch feature",
                      .kind = SW_SIZE_MISMATCH}},
        .sizes = sizes,
        .size_count = SWI_COUNT(sizes)};
    return swi_refuse_misfit(job, &rules);
}

static bool check_first_cell(swi_job *job, swi_network *net) {
    if (!swi_has_rank(job, SWI_SEQUENCE, LAST_DIM + 1, "expects {0 dim} and gets {1}") ||
        !check_ranks(job, 0))
        return false;
    swi_side outputs = {SWI_HIDDEN_WEIGHT, 1},
             units = job->steps[SWI_PROJECTION] ? (swi_side){SWI_PROJECTION, 1} : outputs;
    net->steps = swi_size_of(job, SWI_SEQUENCE, swi_step_dim(net));
    net->batch = swi_size_of(job, SWI_SEQUENCE, swi_batch_dim(net));
    net->features = swi_size_of(job, SWI_INPUT_WEIGHT, 1);
    net->units = swi_size_of(job, units.operand, units.dim);
    net->outputs = swi_size_of(job, outputs.operand, outputs.dim);
    if (net->units == 0 || net->outputs == 0)
        return SWI_REFUSE_JOB(job, .reason = "its weights are for a state of size 0");
    if (net->steps == 0)
        return swi_expect(job, (swi_side){SWI_SEQUENCE, swi_step_dim(net)}, SWI_NO_SIDE, 1,
                          "expects at least {0 step} and gets {1}");
    return swi_match(job, (swi_side){SWI_SEQUENCE, LAST_DIM}, (swi_side){SWI_INPUT_WEIGHT, 1},
                     "expects {0 feature} and gets {1}") &&
           check_parameters(job, net, 0) && check_state(job, net, SWI_HIDDEN, outputs) &&
           check_state(job, net, SWI_CELL, units);
}

/* A state has the sequence's batch, between dims of its own. */
static bool plan_state(swi_job *job, const swi_network *net, int64_t size, swi_result_plan *out) {
    out->dropped = swi_bit(swi_step_dim(net)) | swi_bit(LAST_DIM);
    out->fresh = swi_bit(0) | swi_bit(LAST_DIM);
    return swi_row_major(job, SW_DIMS(net->cells, net->batch, size), out);
}

bool swi_plan_network(swi_job *job, swi_result_plan *out) {
    swi_network *net = job->settings;
    bool fits = check_first_cell(job, net);
    for (int64_t cell = 1; cell < net->cells && fits; cell++)
        fits = check_ranks(job, cell) && check_parameters(job, net, cell);
    int64_t width = swi_multiply_saturating(net->directions, net->outputs);
    sw_layout by_steps;
    if (!fits || !swi_is_float(job, out->dtype) || !swi_is_chance(job, net->options.dropout) ||
        !sw_layout_dense(SW_DIMS(net->steps, net->batch, width), SW_CONTIGUOUS_FORMAT, &by_steps,
                         &job->refusal.why))
        return false;
    sw_layout_transpose(&by_steps, 0, swi_step_dim(net), &out->layout, NULL);
    out->dropped = out->fresh = swi_bit(LAST_DIM);
    job->work = swi_multiply_saturating(sw_layout_numel(&by_steps), net->units);
    return plan_state(job, net, net->outputs, &out[SWI_HIDDEN]) &&
           (!net->is_lstm || plan_state(job, net, net->units, &out[SWI_CELL]));
}
