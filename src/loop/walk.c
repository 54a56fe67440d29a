#include "loop/walk.h"

#include "base/checked.h"
#include "base/dtype.h"

/* Reverses an axis of the walk if `operand` walks it backwards. */
static void face_forwards(swi_walk *walk, swi_axis *axis, int operand) {
    if (axis->strides[operand] >= 0)
        return;
    for (int k = 0; k < SWI_MAX_OPERANDS; k++) {
        if (axis->strides[k])
            walk->data[k] += (axis->size - 1) * axis->strides[k];
        axis->strides[k] = -axis->strides[k];
    }
}

static bool continues(const swi_axis *inner, const swi_axis *outer) {
    for (int k = 0; k < SWI_MAX_OPERANDS; k++) {
        if (outer->strides[k] != inner->strides[k] * inner->size)
            return false;
    }
    return true;
}

/* The strides of a tensor with no elements may be anything. */
static uint64_t magnitude(int64_t stride) {
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

/* Lists the dims longer than 1 by the leader's stride, or returns -1 if there are no elements. */
static int sort_dims(int *dims, int rank, const int64_t *shape, const int64_t *strides) {
    int count = 0;
    for (int dim = rank - 1; dim >= 0; dim--) {
        if (shape[dim] == 0)
            return -1;
        if (shape[dim] == 1)
            continue;
        int place = count++;
        for (; place > 0 && magnitude(strides[dims[place - 1]]) > magnitude(strides[dim]); place--)
            dims[place] = dims[place - 1];
        dims[place] = dim;
    }
    return count;
}

bool swi_plan_walk(swi_walk *walk, int rank, const int64_t *shape, int operand_count,
                   const swi_operand *operands, int leader) {
    assert(rank <= SW_MAX_DIMS && leader < operand_count && operand_count <= SWI_MAX_OPERANDS);
    int dims[SW_MAX_DIMS];
    int count = sort_dims(dims, rank, shape, operands[leader].strides);
    if (count < 0)
        return false;
    walk->rank = 0;
    walk->count = 1;
    for (int k = 0; k < SWI_MAX_OPERANDS; k++)
        walk->data[k] = k < operand_count ? operands[k].data : NULL;
    for (int i = 0; i < count; i++) {
        swi_axis *axis = &walk->axes[walk->rank];
        *axis = (swi_axis){.size = shape[dims[i]]};
        for (int k = 0; k < operand_count; k++)
            axis->strides[k] = operands[k].strides[dims[i]] * swi_dtypes[operands[k].dtype].size;
        face_forwards(walk, axis, leader);
        walk->count *= axis->size;
        if (walk->rank > 0 && continues(axis - 1, axis))
            axis[-1].size *= axis->size;
        else
            walk->rank++;
    }
    if (walk->rank == 0)
        walk->axes[walk->rank++] = (swi_axis){.size = 1};
    return true;
}

swi_axis swi_take_axis(swi_walk *walk, int axis) {
    assert(axis >= 0 && axis < walk->rank);
    swi_axis taken = walk->axes[axis];
    walk->rank--;
    walk->count /= taken.size;
    for (; axis < walk->rank; axis++)
        walk->axes[axis] = walk->axes[axis + 1];
    return taken;
}

int swi_fastest_axis(const swi_walk *walk, int operand) {
    int fastest = -1;
    int64_t least = INT64_MAX;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t step = swi_abs(walk->axes[axis].strides[operand]);
        if (step != 0 && step < least) {
            least = step;
            fastest = axis;
        }
    }
    return fastest;
}

/* Sets `outer` on the run that holds `position`, and returns the position within that run. */
static int64_t seek_run(swi_odometer *outer, const swi_axis *axes, int rank, int64_t position) {
    int64_t run = position < axes[0].size ? 0 : position / axes[0].size;
    swi_seek(outer, axes + 1, rank - 1, run);
    return position - run * axes[0].size;
}

void swi_visit_runs(const swi_walk *walk, int64_t begin, int64_t end, swi_run_visitor *visit,
                    void *context) {
    const swi_axis *inner = &walk->axes[0];
    swi_odometer outer;
    int64_t start = seek_run(&outer, walk->axes, walk->rank, begin);
    for (; begin < end; start = 0, swi_advance(&outer)) {
        char *data[SWI_MAX_OPERANDS] = {NULL};
        for (int k = 0; k < SWI_MAX_OPERANDS && walk->data[k]; k++)
            data[k] = walk->data[k] + (outer.offsets[k] + start * inner->strides[k]);
        int64_t count = swi_min(inner->size - start, end - begin);
        visit(context, data, count);
        begin += count;
    }
}
