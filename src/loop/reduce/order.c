/* Results are row-major, whatever the input's memory order. When few elements make each of many
 * results, scattering those would cost more than computing them, so the copy engine moves them. */
#include <string.h>

#include "base/blocks.h"
#include "base/checked.h"
#include "loop/reduce/plan.h"

enum {
    MANY_RESULTS = 1024,
    FEW_ELEMENTS = 64
};

/* The kept dims that are longer than 1, in row-major order and in the input's memory order. */
typedef struct {
    int count, listed[SW_MAX_DIMS], sorted[SW_MAX_DIMS];
    int64_t results, each;
} kept_dims;

static bool is_out_of_order(const swi_reduction *reduction, kept_dims *kept) {
    const int64_t *strides = reduction->input.strides;
    bool is_moved = false;
    kept->count = 0;
    kept->results = kept->each = 1;
    for (int d = 0; d < reduction->rank; d++) {
        bool is_kept = !(reduction->reduced >> d & 1) && reduction->shape[d] > 1;
        if (!is_kept) {
            kept->each *= reduction->shape[d];
            continue;
        }
        kept->results *= reduction->shape[d];
        int place = kept->count++;
        kept->listed[place] = d;
        for (; place > 0 && swi_abs(strides[kept->sorted[place - 1]]) < swi_abs(strides[d]);
             place--) {
            kept->sorted[place] = kept->sorted[place - 1];
            is_moved = true;
        }
        kept->sorted[place] = d;
    }
    return is_moved;
}

/* Copies results from the sorted order to the listed one. */
static void reorder(const swi_reduction *reduction, const kept_dims *kept, void *to, void *from,
                    sw_dtype dtype) {
    int64_t shape[SW_MAX_DIMS], to_strides[SW_MAX_DIMS], from_strides[SW_MAX_DIMS],
        by_dim[SW_MAX_DIMS];
    for (int64_t i = kept->count - 1, stride = 1; i >= 0;
         stride *= reduction->shape[kept->listed[i--]])
        by_dim[kept->listed[i]] = stride;
    for (int64_t i = kept->count - 1, stride = 1; i >= 0; stride *= shape[i--]) {
        shape[i] = reduction->shape[kept->sorted[i]];
        to_strides[i] = by_dim[kept->sorted[i]];
        from_strides[i] = stride;
    }
    swi_copy(kept->count, shape, (swi_operand){to, dtype, to_strides},
             (swi_operand){from, dtype, from_strides});
}

/* Makes the results in the input's memory order, in scratch memory, and then transposes them. */
static bool reduce_and_reorder(const swi_reduction *reduction, const swi_recipe *recipe,
                               const kept_dims *kept) {
    size_t size = reduction->values ? (size_t)swi_dtypes[reduction->dtype].size : 0;
    size_t index_bytes = reduction->indices ? (size_t)kept->results * sizeof(int64_t) : 0;
    size_t nbytes = index_bytes + (size_t)kept->results * size;
    char *scratch = swi_block_allocate(nbytes, false);
    if (!scratch)
        return false;
    int64_t shape[SW_MAX_DIMS], strides[SW_MAX_DIMS];
    memcpy(shape, reduction->shape, (size_t)reduction->rank * sizeof *shape);
    memcpy(strides, reduction->input.strides, (size_t)reduction->rank * sizeof *strides);
    for (int i = 0; i < kept->count; i++) {
        shape[kept->listed[i]] = reduction->shape[kept->sorted[i]];
        strides[kept->listed[i]] = reduction->input.strides[kept->sorted[i]];
    }
    swi_reduction sorted = *reduction;
    sorted.shape = shape;
    sorted.input.strides = strides;
    sorted.values = reduction->values ? scratch + index_bytes : NULL;
    sorted.indices = reduction->indices ? (int64_t *)scratch : NULL;
    bool succeeded = swi_reduce_directly(&sorted, recipe);
    if (succeeded && sorted.values)
        reorder(reduction, kept, reduction->values, sorted.values, reduction->dtype);
    if (succeeded && sorted.indices)
        reorder(reduction, kept, reduction->indices, sorted.indices, SW_INT64);
    swi_block_free(scratch, nbytes);
    return succeeded;
}

bool swi_reduce(const swi_reduction *reduction, const swi_recipe *recipe) {
    kept_dims kept;
    if (is_out_of_order(reduction, &kept) && kept.results >= MANY_RESULTS &&
        kept.each <= FEW_ELEMENTS)
        return reduce_and_reorder(reduction, recipe, &kept);
    return swi_reduce_directly(reduction, recipe);
}
