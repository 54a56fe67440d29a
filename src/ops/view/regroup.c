/* The views that give the same elements, in the same order, another shape. */
#include "ops/view/view.h"

static bool view(swi_viewing *v) {
    return sw_layout_view(v->in, v->call->lists[0], v->out, v->why);
}

const swi_op swi_op_view = {.form = "view(%l)",
                            .verb = "view",
                            .traits = SWI_REGROUPS,
                            .layout = view,
                            .guess = swi_guess_shape};

sw_tensor *sw_view_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape) {
    return SWI_VIEW(site, tensor, .op = &swi_op_view, .lists = {shape});
}

static bool reshape(swi_viewing *v) {
    return sw_layout_reshape(v->in, v->call->lists[0], v->out, &v->copies, v->why);
}

const swi_op swi_op_reshape = {.form = "reshape(%l)",
                               .verb = "reshape",
                               .traits = SWI_REGROUPS,
                               .layout = reshape,
                               .guess = swi_guess_shape};

sw_tensor *sw_reshape_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape) {
    return SWI_VIEW(site, tensor, .op = &swi_op_reshape, .lists = {shape});
}

static bool flatten(swi_viewing *v) {
    const int64_t *dims = v->call->numbers;
    return sw_layout_flatten(v->in, dims[0], dims[1], v->out, &v->copies, v->why);
}

const swi_op swi_op_flatten = {.form = "flatten(%a, %a)",
                               .verb = "flatten",
                               .traits = SWI_REGROUPS | SWI_MAY_DO_NOTHING,
                               .layout = flatten,
                               .dim_count = 2,
                               .guess = swi_guess_flatten};

sw_tensor *sw_flatten_at(const sw_site *site, const sw_tensor *tensor, int64_t start_dim,
                         int64_t end_dim) {
    return SWI_VIEW(site, tensor, .op = &swi_op_flatten, .numbers = {start_dim, end_dim});
}

static bool unflatten(swi_viewing *v) {
    return sw_layout_unflatten(v->in, v->call->numbers[0], v->call->lists[0], v->out, v->why);
}

sw_tensor *sw_unflatten_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                           sw_dims sizes) {
    static const swi_op op = {.form = "unflatten(%a, %t)",
                              .verb = "unflatten",
                              .traits = SWI_REGROUPS,
                              .layout = unflatten,
                              .dim_count = 1,
                              .guess = swi_guess_unflatten};
    return SWI_VIEW(site, tensor, .op = &op, .numbers = {dim}, .lists = {sizes});
}

static bool keep(swi_viewing *v) {
    swi_layout_copy(v->out, v->in);
    return true;
}

sw_tensor *sw_detach_at(const sw_site *site, const sw_tensor *tensor) {
    static const swi_op op = {
        .form = "detach()", .verb = "detach", .traits = SWI_DETACHES, .layout = keep};
    return SWI_VIEW(site, tensor, .op = &op);
}
