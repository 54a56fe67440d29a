/* Tensors that are empty, constant, or listed by the caller. */
#include "ops/create/create.h"

#include "base/pool.h"
#include "tensor/write.h"

static bool take_type(swi_job *job, swi_result_plan *out) {
    const swi_creation *creation = job->settings;
    out->dtype = creation->dtype;
    job->device = creation->device;
    return swi_passes(job, swi_check_type(&job->attempt, out->dtype, job->device));
}

bool swi_plan_creation(swi_job *job, sw_dims shape, swi_result_plan *out) {
    if (job->count == 0)
        return swi_row_major(job, shape, out) && take_type(job, out);
    sw_memory_format format = (sw_memory_format)job->attempt.call->numbers[0];
    sw_layout model;
    swi_step_layout(job->steps[0], &model);
    out->keeps_order = format == SW_PRESERVE_FORMAT;
    return sw_layout_like(&model, format, &out->layout, &job->refusal.why) && take_type(job, out);
}

static sw_tensor *create(const sw_site *site, const swi_call *call, sw_dtype dtype,
                         sw_device device) {
    return swi_make(site, call, (sw_tensors){0}, &(swi_creation){dtype, device});
}

/* ---- Unset values ---- */

static bool plan_empty(swi_job *job, swi_result_plan *out) {
    const swi_call *call = job->attempt.call;
    return sw_layout_dense(call->lists[0], (sw_memory_format)call->numbers[0], &out->layout,
                           &job->refusal.why) &&
           take_type(job, out);
}

sw_tensor *sw_empty_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                       sw_memory_format format) {
    static const swi_op op = {.form = "empty(%l%m)", .verb = SWI_CREATE, .plan = plan_empty};
    return create(site, &(swi_call){.op = &op, .numbers = {format}, .lists = {shape}}, dtype,
                  device);
}

static bool plan_strided(swi_job *job, swi_result_plan *out) {
    const sw_dims *lists = job->attempt.call->lists;
    return sw_layout_strided(lists[0], lists[1], 0, INT64_MAX, &out->layout, &job->refusal.why) &&
           take_type(job, out);
}

sw_tensor *sw_empty_strided_at(const sw_site *site, sw_dims shape, sw_dims strides, sw_dtype dtype,
                               sw_device device) {
    static const swi_op op = {
        .form = "empty_strided(%t, %t)", .verb = SWI_CREATE, .plan = plan_strided};
    return create(site, &(swi_call){.op = &op, .lists = {shape, strides}}, dtype, device);
}

static bool plan_like(swi_job *job, swi_result_plan *out) {
    return swi_plan_creation(job, SW_NO_DIMS, out);
}

sw_tensor *sw_empty_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                            sw_device device, sw_memory_format format) {
    static const swi_op op = {SWI_LIKE("empty_like(%p)"), .plan = plan_like};
    return swi_make(site, &(swi_call){.op = &op, .numbers = {format}}, SW_TENSORS(model),
                    &(swi_creation){dtype, device});
}

/* ---- Constants ---- */

static bool plan_zeros(swi_job *job, swi_result_plan *out) {
    out->is_zeroed = true;
    return swi_plan_creation(job, job->attempt.call->lists[0], out);
}

sw_tensor *sw_zeros_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device) {
    static const swi_op op = {.form = "zeros(%l)", .verb = SWI_CREATE, .plan = plan_zeros};
    return create(site, &(swi_call){.op = &op, .lists = {shape}}, dtype, device);
}

static bool plan_full(swi_job *job, swi_result_plan *out) {
    const swi_call *call = job->attempt.call;
    return swi_plan_creation(job, call->lists[0], out) &&
           swi_passes(job,
                      swi_check_scalar(&job->attempt, *(const sw_scalar *)call->extra, out->dtype,
                                       swi_fill_overflow(sw_layout_numel(&out->layout))));
}

static bool run_full(swi_job *job, const swi_operand *out) {
    const sw_layout *layout = &job->results->layout;
    swi_element element;
    swi_copy(layout->rank, layout->shape, *out,
             swi_repeated(*(const sw_scalar *)job->attempt.call->extra, out->dtype, &element));
    return true;
}

static const swi_op full_op = {
    .form = "full(%t, %v)", .verb = SWI_CREATE, .plan = plan_full, .run = run_full};

sw_tensor *sw_full_at(const sw_site *site, sw_dims shape, sw_scalar value, sw_dtype dtype,
                      sw_device device) {
    swi_call call = {.op = &full_op, .lists = {shape}, .extra = &value, .extra_size = sizeof value};
    return create(site, &call, dtype, device);
}

sw_tensor *sw_ones_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device) {
    sw_scalar one = sw_scalar_int(1);
    return create(site,
                  &(swi_call){.op = &full_op, .form = "ones(%l)", .lists = {shape}, .extra = &one},
                  dtype, device);
}

sw_tensor *sw_full_like_at(const sw_site *site, const sw_tensor *model, sw_scalar value,
                           sw_dtype dtype, sw_device device, sw_memory_format format) {
    static const swi_op op = {SWI_LIKE("full_like(...)"), .plan = plan_full, .run = run_full};
    swi_call call = {.op = &op, .numbers = {format}, .extra = &value};
    return swi_make(site, &call, SW_TENSORS(model), &(swi_creation){dtype, device});
}

static bool plan_eye(swi_job *job, swi_result_plan *out) {
    out->is_zeroed = true;
    return swi_plan_creation(job, sw_dims_of(job->attempt.call->numbers, 2), out);
}

static bool run_eye(swi_job *job, const swi_operand *out) {
    int64_t rows = job->results->layout.shape[0], columns = job->results->layout.shape[1];
    for (int64_t i = 0; i < swi_min(rows, columns); i++)
        swi_scalar_store(sw_scalar_int(1),
                         out->data + (i * columns + i) * swi_dtypes[out->dtype].size, out->dtype);
    return true;
}

sw_tensor *sw_eye_at(const sw_site *site, int64_t rows, int64_t columns, sw_dtype dtype,
                     sw_device device) {
    static const swi_op op = {
        .form = "eye(%i, %i)", .verb = SWI_CREATE, .plan = plan_eye, .run = run_eye};
    return create(site, &(swi_call){.op = &op, .numbers = {rows, columns}}, dtype, device);
}

/* ---- Listed values ---- */

typedef struct listing {
    swi_creation creation;
    sw_dims shape;
    const sw_scalar *values;
} listing;

/* Unlike fill_, this refuses a complex number for a real dtype even if its imaginary part is 0. */
static bool plan_listed(swi_job *job, swi_result_plan *out) {
    const listing *list = job->settings;
    if (!swi_plan_creation(job, list->shape, out))
        return false;
    int64_t count = sw_layout_numel(&out->layout);
    if (count && !list->values)
        return swi_passes(job, swi_explain_null(&job->attempt, "list of values"));
    bool is_real = out->dtype != SW_BOOL && swi_real_dtype(out->dtype) == out->dtype;
    for (int64_t i = 0; i < count; i++) {
        if (is_real && list->values[i].kind == SW_NUMBER_COMPLEX)
            return SWI_REFUSE_JOB(job, .category = SW_TYPE_ERROR, .facts = {out->dtype},
                                  .reason =
                                      "a value is complex, and {0:dtype} holds only real numbers");
        if (!swi_passes(job, swi_check_scalar(&job->attempt, list->values[i], out->dtype,
                                              SWI_OVERFLOW_ALLOWED)))
            return false;
    }
    return true;
}

static bool run_listed(swi_job *job, const swi_operand *out) {
    const listing *list = job->settings;
    for (int64_t i = 0, count = sw_layout_numel(&job->results->layout); i < count; i++)
        swi_scalar_store(list->values[i], out->data + i * swi_dtypes[out->dtype].size, out->dtype);
    return true;
}

sw_tensor *sw_from_scalars_at(const sw_site *site, const sw_scalar *values, sw_dims shape,
                              sw_dtype dtype, sw_device device) {
    static const swi_op op = {
        .form = "tensor(...)", .verb = SWI_CREATE, .plan = plan_listed, .run = run_listed};
    listing list = {.creation = {dtype, device}, .shape = shape, .values = values};
    return swi_make(site, &(swi_call){.op = &op}, (sw_tensors){0}, &list);
}

/* ---- Generated values ---- */

enum {
    BATCH = 512,
    ELEMENTS_PER_THREAD = 32 * BATCH
};

typedef struct generation {
    swi_operand to;
    sw_dtype produced_dtype;
    swi_producer *produce;
    const void *context;
} generation;

static void generate_range(void *context, int64_t begin, int64_t end) {
    const generation *task = context;
    swi_element batch[BATCH];
    for (int64_t first = begin; first < end; first += BATCH) {
        int64_t count = swi_min(BATCH, end - first);
        task->produce(task->context, first, count, batch);
        swi_convert(task->to.data + first * swi_dtypes[task->to.dtype].size, task->to.dtype, batch,
                    task->produced_dtype, count);
    }
}

void swi_generate(swi_operand to, int64_t count, sw_dtype dtype, swi_producer *produce,
                  const void *context) {
    generation task = {.to = to, .produced_dtype = dtype, .produce = produce, .context = context};
    swi_parallel_for(count, ELEMENTS_PER_THREAD, generate_range, &task);
}
