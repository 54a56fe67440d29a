/* A line is read once, as unsigned keys that compare as its elements should. When only a few are
 * wanted, the list of keys is kept short: each time it fills, it is cut down to the best, and from
 * then on only a key that beats the last of those is let in. */
#include "ops/sort/loop.h"

#include <stdatomic.h>

#include "base/checked.h"
#include "base/floats.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "base/workspace.h"
#include "kernels/kernels.h"
#include "loop/copy/copy.h"
#include "loop/walk.h"

enum {
    INPUT,
    INDICES,
    VALUES
};

enum {
    BATCH = 256,
    GRAIN = 8192
};

typedef struct {
    const swi_sorting *sorting;
    swi_walk lines;
    swi_axis along;
    int64_t capacity;
    atomic_bool failed;
} job;

/* A float's bits are a sign and a magnitude. As one signed number the zeros are equal, and every
 * NaN is given the magnitude just past infinity's. */
static inline int32_t float_rank(uint32_t bits) {
    int32_t magnitude = (int32_t)(bits & INT32_MAX), infinity = 0x7f800000;
    int32_t sign = -(int32_t)(bits >> 31), rank = (magnitude ^ sign) - sign;
    return magnitude > infinity ? infinity + 1 : rank;
}

static inline int64_t double_rank(uint64_t bits) {
    int64_t magnitude = (int64_t)(bits & INT64_MAX), infinity = 0x7ff0000000000000;
    int64_t sign = -(int64_t)(bits >> 63), rank = (magnitude ^ sign) - sign;
    return magnitude > infinity ? infinity + 1 : rank;
}

static void load_keys(uint64_t *keys, swi_strided_run run, bool descending) {
    uint64_t flips = descending ? INT64_MAX : (uint64_t)1 << 63;
    if (swi_dtypes[run.dtype].kind != SW_NUMBER_FLOAT) {
        swi_load_run(keys, SW_INT64, SW_INT64, run);
        for (int64_t i = 0; i < run.count; i++)
            keys[i] ^= flips;
    } else if (run.dtype == SW_FLOAT64) {
        double doubles[BATCH];
        swi_load_run(doubles, SW_FLOAT64, SW_FLOAT64, run);
        memcpy(keys, doubles, (size_t)run.count * sizeof *keys);
        for (int64_t i = 0; i < run.count; i++)
            keys[i] = (uint64_t)double_rank(keys[i]) ^ flips;
    } else {
        float floats[BATCH];
        swi_load_run(floats, SW_FLOAT32, SW_FLOAT32, run);
        for (int64_t i = 0; i < run.count; i++)
            keys[i] = (uint64_t)float_rank(swi_float_bits(floats[i])) ^ flips;
    }
}

/* The best items of a line so far. */
typedef struct {
    swi_keyed *items;
    int64_t count, wanted, capacity;
    uint64_t worst_allowed;
    swi_sort_room room;
} candidates;

static inline void keep_wanted(candidates *list) {
    uint64_t last = list->items[list->wanted - 1].key;
    list->count = list->wanted;
    list->worst_allowed = last > 0 ? last - 1 : 0;
}

/* A list of a few is always in order, and its last item falls off. */
static inline void admit(candidates *list, swi_keyed item) {
    if (list->wanted <= SWI_FEW_KEYS) {
        swi_insert_key(list->items, list->count++, item);
        if (list->count >= list->wanted)
            keep_wanted(list);
        return;
    }
    if (list->count == list->capacity) {
        swi_sort_keys(list->items, list->count, list->wanted, list->room);
        keep_wanted(list);
    }
    list->items[list->count++] = item;
}

/* Leaves the line's wanted items first in `items`, and returns how many they are. */
static int64_t sort_line(const job *work, char *line, swi_keyed *items, swi_sort_room room) {
    const swi_sorting *sorting = work->sorting;
    candidates list = {.items = items,
                       .count = 0,
                       .wanted = sorting->wanted,
                       .capacity = work->capacity,
                       .worst_allowed = UINT64_MAX,
                       .room = room};
    int64_t step = work->along.strides[INPUT];
    uint64_t keys[BATCH + 1];
    for (int64_t first = 0; first < work->along.size; first += BATCH) {
        if (first > 0 && first % SWI_STRETCH == 0 && swi_is_abandoned())
            return 0;
        int64_t length = swi_min(BATCH, work->along.size - first);
        load_keys(keys,
                  (swi_strided_run){.data = line + first * step,
                                    .dtype = sorting->input.dtype,
                                    .step = step,
                                    .count = length},
                  sorting->descending);
        keys[length] = 0; /* This key is always allowed, so it stops the search. */
        for (int64_t i = 0;; i++) {
            while (keys[i] > list.worst_allowed)
                i++;
            if (i == length)
                break;
            admit(&list, (swi_keyed){keys[i], first + i});
        }
    }
    if (list.wanted > SWI_FEW_KEYS)
        swi_sort_keys(items, list.count, list.wanted, room);
    return swi_min(list.count, list.wanted);
}

SWI_SPECIALISED void gather_values(const job *work, char *to, const char *line,
                                   const swi_keyed *items, int64_t count, size_t size) {
    int64_t to_step = work->along.strides[VALUES], from_step = work->along.strides[INPUT];
    for (int64_t i = 0, stop; (stop = swi_stretch_end(i, count)) > i;)
        for (; i < stop; i++)

            memcpy(to + i * to_step, line + items[i].index * from_step, size);
}

static void write_line(const job *work, const swi_odometer *odometer, const char *line,
                       const swi_keyed *items, int64_t count) {
    char *indices = work->lines.data[INDICES] + odometer->offsets[INDICES];
    int64_t step = work->along.strides[INDICES];
    for (int64_t i = 0, stop; (stop = swi_stretch_end(i, count)) > i;)
        for (; i < stop; i++)
            *(int64_t *)(indices + i * step) = items[i].index;
    if (!work->lines.data[VALUES])
        return;
    char *values = work->lines.data[VALUES] + odometer->offsets[VALUES];
    int size = swi_dtypes[work->sorting->input.dtype].size;
    SWI_WITH_LANE_DIVISOR(size, gather_values, work, values, line, items, count);
}

static void sort_lines(void *context, int64_t begin, int64_t end) {
    job *work = context;
    size_t counter_bytes = SWI_SORT_COUNTERS * sizeof(int64_t);
    size_t item_bytes = (size_t)swi_multiply_saturating(work->capacity, 2 * sizeof(swi_keyed));
    swi_keyed *items = swi_workspace_take(item_bytes + counter_bytes);
    if (!items) {
        atomic_store(&work->failed, true);
        return;
    }
    swi_sort_room room = {.spare = items + work->capacity,
                          .counters = (int64_t *)(items + 2 * work->capacity),
                          .lacks_memory = &work->failed};
    swi_odometer odometer;
    swi_seek(&odometer, work->lines.axes, work->lines.rank, begin);
    for (; begin < end; begin++, swi_advance(&odometer)) {
        char *line = work->lines.data[INPUT] + odometer.offsets[INPUT];
        write_line(work, &odometer, line, items, sort_line(work, line, items, room));
    }
    swi_workspace_release(items);
}

bool swi_sort(const swi_sorting *sorting) {
    swi_operand operands[] = {sorting->input, sorting->indices, sorting->values};
    int operand_count = sorting->values.data ? 3 : 2;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < sorting->rank; d++)
        shape[d] = d == sorting->dim ? 1 : sorting->shape[d];
    job work;
    work.sorting = sorting;
    atomic_init(&work.failed, false);
    swi_plan_walk(&work.lines, sorting->rank, shape, operand_count, operands, INPUT);
    int64_t size = sorting->rank ? sorting->shape[sorting->dim] : 1;
    work.along = (swi_axis){.size = size};
    for (int k = 0; size > 1 && k < operand_count; k++)
        work.along.strides[k] =
            operands[k].strides[sorting->dim] * swi_dtypes[operands[k].dtype].size;
    work.capacity = sorting->wanted < size / 2 ? 2 * sorting->wanted : size;
    swi_parallel_for(work.lines.count, swi_divide_up(GRAIN, size), sort_lines, &work);
    return !atomic_load(&work.failed);
}
