/* The input's share of the gates does not depend on the state, so it is found for many steps in
 * one product. Only the hidden state's share takes a product for each step. */
#include "ops/recurrent/loop.h"

#include <string.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "loop/product/product.h"
#include "loop/scratch.h"

enum {
    LSTM_GATES = 4,
    GRU_GATES = 3,
    ROWS_AHEAD = 512,
    GATES_PER_THREAD = 8192
};

typedef struct plan {
    const swi_recurrence *task;
    const swi_row_kernels *kernels;
    int64_t gates, size;
    char *from_input, *from_hidden;
    char *unprojected; /* This is the state before its projection, if it has one. */
    int64_t row;       /* The current step begins at this row of `from_input`. */
} plan;

static bool multiply(char *out, const char *left, swi_operand right, int64_t rows, int64_t columns,
                     int64_t depth) {
    return swi_multiply_matrices(2, (int64_t[]){rows, columns}, depth,
                                 SWI_MATRIX(out, right.dtype, columns, 1),
                                 SWI_MATRIX(left, right.dtype, depth, 1), right);
}

static void update_samples(void *context, int64_t begin, int64_t end) {
    const plan *job = context;
    const swi_recurrence *task = job->task;
    for (int64_t sample = begin; sample < end; sample++) {
        char *from_input = job->from_input + (job->row + sample) * job->gates * job->size;
        char *from_hidden = job->from_hidden + sample * job->gates * job->size;
        if (task->input_bias) {
            job->kernels->scale_and_add(from_input, 1, task->input_bias, job->gates);
            job->kernels->scale_and_add(from_hidden, 1, task->hidden_bias, job->gates);
        }
        int64_t offset = sample * task->units * job->size;
        swi_cell_step step = {.from_input = from_input,
                              .from_hidden = from_hidden,
                              .hidden = job->unprojected + offset,
                              .cell = task->cell ? task->cell + offset : NULL,
                              .size = task->units};
        (task->cell ? job->kernels->lstm_step : job->kernels->gru_step)(&step);
    }
}

static bool take_step(plan *job, int64_t time) {
    const swi_recurrence *task = job->task;
    swi_operand weight = SWI_MATRIX(task->hidden_weight, task->dtype, 1, task->outputs);
    if (!multiply(job->from_hidden, task->hidden, weight, task->batch, job->gates, task->outputs))
        return false;
    swi_parallel_for(task->batch, swi_divide_up(GATES_PER_THREAD, job->gates), update_samples, job);
    if (task->projection && !multiply(task->hidden, job->unprojected,
                                      SWI_MATRIX(task->projection, task->dtype, 1, task->units),
                                      task->batch, task->outputs, task->units))
        return false;
    for (int64_t sample = 0; sample < task->batch; sample++)
        memcpy(task->output + (time * task->batch + sample) * task->pitch * job->size,
               task->hidden + sample * task->outputs * job->size,
               (size_t)(task->outputs * job->size));
    return true;
}

/* Takes the `count` steps whose earliest is `first`. */
static bool take_steps(plan *job, int64_t first, int64_t count) {
    const swi_recurrence *task = job->task;
    const char *input =
        task->features ? task->input + first * task->batch * task->features * job->size : NULL;
    bool is_done = multiply(job->from_input, input,
                            SWI_MATRIX(task->input_weight, task->dtype, 1, task->features),
                            count * task->batch, job->gates, task->features);
    for (int64_t taken = 0; is_done && taken < count; taken++) {
        int64_t step = task->is_reversed ? count - 1 - taken : taken;
        job->row = step * task->batch;
        is_done = take_step(job, first + step);
    }
    return is_done;
}

bool swi_run_recurrence(const swi_recurrence *task) {
    sw_dtype dtype = task->dtype;
    plan job = {.task = task,
                .kernels = swi_row_kernels_for(dtype),
                .gates = (task->cell ? LSTM_GATES : GRU_GATES) * task->units,
                .size = swi_dtypes[dtype].size};
    int64_t ahead = swi_min(task->steps, swi_divide_up(ROWS_AHEAD, task->batch));
    swi_scratch scratch = {0};
    job.from_input = swi_scratch_take(&scratch, ahead * task->batch, job.gates, dtype);
    job.from_hidden = swi_scratch_take(&scratch, task->batch, job.gates, dtype);
    job.unprojected = task->projection ? swi_scratch_take(&scratch, task->batch, task->units, dtype)
                                       : task->hidden;
    for (int64_t done = 0; done < task->steps && !scratch.failed && !swi_is_abandoned();
         done += ahead) {
        int64_t count = swi_min(ahead, task->steps - done);
        scratch.failed =
            !take_steps(&job, task->is_reversed ? task->steps - done - count : done, count);
    }
    return swi_scratch_free(&scratch);
}
