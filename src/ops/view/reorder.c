/* The views that add, drop or reorder dims, and leave every element in its slot. */
#include "layout/layout.h"
#include "ops/view/view.h"

/* ---- Dims of size 1 ---- */

static bool squeeze(swi_viewing *v) {
    return v->call->op == &swi_op_squeeze
               ? sw_layout_squeeze(v->in, v->out, v->why)
               : sw_layout_squeeze_dims(v->in, v->call->lists[0], v->out, v->why);
}

static int squeezed_axis(const swi_step *step, int axis) {
    const swi_step *parent = step->parent;
    uint64_t named = step->call.op == &swi_op_squeeze ? UINT64_MAX : 0, ones = 0;
    for (size_t i = 0; i < step->call.lists[0].count && named != UINT64_MAX; i++)
        named |= swi_bit(swi_wrapped(step->call.lists[0].values[i], parent->rank));
    for (int d = 0; d < parent->rank; d++)
        ones |= swi_step_size(parent, d) == 1 ? swi_bit(d) : 0;
    return swi_surviving_axis(named & ones, axis);
}

const swi_op swi_op_squeeze = {
    .form = "squeeze()", .verb = "squeeze", .layout = squeeze, .source_axis = squeezed_axis};
const swi_op swi_op_squeeze_dims = {
    .form = "squeeze(%o)", .verb = "squeeze", .layout = squeeze, .source_axis = squeezed_axis};

sw_tensor *sw_squeeze_at(const sw_site *site, const sw_tensor *tensor) {
    return SWI_VIEW(site, tensor, .op = &swi_op_squeeze);
}

sw_tensor *sw_squeeze_dims_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims) {
    return SWI_VIEW(site, tensor, .op = &swi_op_squeeze_dims, .lists = {dims});
}

static bool unsqueeze(swi_viewing *v) {
    return sw_layout_unsqueeze(v->in, v->call->numbers[0], v->out, v->why);
}

static int unsqueezed_axis(const swi_step *step, int axis) {
    int place = swi_wrapped(step->call.numbers[0], step->rank);
    return axis == place ? SWI_ADDED_AXIS : axis < place ? axis : axis - 1;
}

const swi_op swi_op_unsqueeze = {.form = "unsqueeze(%a)",
                                 .verb = "unsqueeze",
                                 .layout = unsqueeze,
                                 .source_axis = unsqueezed_axis,
                                 .dim_count = 1};

sw_tensor *sw_unsqueeze_at(const sw_site *site, const sw_tensor *tensor, int64_t dim) {
    return SWI_VIEW(site, tensor, .op = &swi_op_unsqueeze, .numbers = {dim});
}

/* ---- Transposes ---- */

static bool transpose(swi_viewing *v) {
    return sw_layout_transpose(v->in, v->call->numbers[0], v->call->numbers[1], v->out, v->why);
}

static int transposed_axis(const swi_step *step, int axis) {
    int a = swi_named_dim(step, 0), b = swi_named_dim(step, 1);
    return axis == a ? b : axis == b ? a : axis;
}

const swi_op swi_op_transpose = {.form = "transpose(%a, %a)",
                                 .verb = "transpose",
                                 .layout = transpose,
                                 .source_axis = transposed_axis,
                                 .dim_count = 2};

sw_tensor *sw_transpose_at(const sw_site *site, const sw_tensor *tensor, int64_t dim0,
                           int64_t dim1) {
    return SWI_VIEW(site, tensor, .op = &swi_op_transpose, .numbers = {dim0, dim1});
}

static bool reverse(swi_viewing *v) {
    return (v->call->op == &swi_op_t ? sw_layout_t : sw_layout_T)(v->in, v->out, v->why);
}

static int reversed_axis(const swi_step *step, int axis) {
    return step->rank - 1 - axis;
}

const swi_op swi_op_t = {.form = "t()",
                         .verb = "transpose",
                         .layout = reverse,
                         .source_axis = reversed_axis,
                         .guess = swi_guess_matrix};
const swi_op swi_op_T = {
    .form = "T", .verb = "transpose", .layout = reverse, .source_axis = reversed_axis};

sw_tensor *sw_t_at(const sw_site *site, const sw_tensor *tensor) {
    return SWI_VIEW(site, tensor, .op = &swi_op_t);
}

sw_tensor *sw_T_at(const sw_site *site, const sw_tensor *tensor) {
    return SWI_VIEW(site, tensor, .op = &swi_op_T);
}

static bool swap_last(swi_viewing *v) {
    return sw_layout_mT(v->in, v->out, v->why);
}

static int swapped_axis(const swi_step *step, int axis) {
    int last = step->rank - 1;
    return axis == last ? last - 1 : axis == last - 1 ? last : axis;
}

const swi_op swi_op_mT = {.form = "mT",
                          .verb = "transpose",
                          .layout = swap_last,
                          .source_axis = swapped_axis,
                          .guess = swi_guess_matrix};

sw_tensor *sw_mT_at(const sw_site *site, const sw_tensor *tensor) {
    return SWI_VIEW(site, tensor, .op = &swi_op_mT);
}

/* ---- Permutations ---- */

static bool permute(swi_viewing *v) {
    return sw_layout_permute(v->in, v->call->lists[0], v->out, v->why);
}

static int permuted_axis(const swi_step *step, int axis) {
    return swi_wrapped(step->call.lists[0].values[axis], step->rank);
}

const swi_op swi_op_permute = {.form = "permute(%l)",
                               .verb = "permute",
                               .layout = permute,
                               .source_axis = permuted_axis,
                               .guess = swi_guess_permute};

sw_tensor *sw_permute_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims) {
    return SWI_VIEW(site, tensor, .op = &swi_op_permute, .lists = {dims});
}

static bool movedim(swi_viewing *v) {
    return sw_layout_movedim(v->in, v->call->lists[0], v->call->lists[1], v->out, v->why);
}

static int moved_axis(const swi_step *step, int axis) {
    int order[SW_MAX_DIMS];
    swi_movedim_order(step->rank, step->call.lists[0], step->call.lists[1], order, NULL);
    return order[axis];
}

const swi_op swi_op_movedim = {.form = "movedim(%o, %o)",
                               .verb = "move the dims of",
                               .layout = movedim,
                               .source_axis = moved_axis};

sw_tensor *sw_movedim_at(const sw_site *site, const sw_tensor *tensor, sw_dims source,
                         sw_dims destination) {
    return SWI_VIEW(site, tensor, .op = &swi_op_movedim, .lists = {source, destination});
}
