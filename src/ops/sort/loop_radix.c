/* A radix sort from the top. Each pass spreads the range of the keys that are present over about as
 * many buckets as there are items, and moves the items to them in order, which keeps it stable. A
 * bucket's keys then span at least 5 bits fewer, so no item is moved more than 13 times. Buckets
 * past the wanted items are left alone. */
#include "ops/sort/loop.h"

#include <string.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "base/workspace.h"

enum {
    FEWEST_FOR_THREADS = 32768
};

/* The items are in `from`, and `other` is as long. They must end up in `result`, one of the two. */
typedef struct {
    swi_keyed *from, *other, *result;
    int64_t count, wanted;
    int64_t *ends; /* The pass keeps here where each bucket ends. */
    atomic_bool *lacks_memory;
} partition;

static void sort_partition(partition items);

static int bit_width(uint64_t value) {
    return 64 - __builtin_clzll(value);
}

/* `to` may equal `from`. */
static void insert_each(swi_keyed *to, const swi_keyed *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        swi_insert_key(to, i, from[i]);
}

/* Neighbouring small buckets are finished by one insertion sort, which moves no item far. */
static void sort_buckets(partition whole, int64_t begin, int64_t end, int64_t *counters) {
    int64_t start = begin ? whole.ends[begin - 1] : 0, sorted = start;
    for (; begin < end && start < whole.wanted; start = whole.ends[begin++]) {
        int64_t count = whole.ends[begin] - start;
        if (count <= SWI_FEW_KEYS)
            continue;
        insert_each(whole.result + sorted, whole.other + sorted, start - sorted);
        sort_partition((partition){.from = whole.other + start,
                                   .other = whole.from + start,
                                   .result = whole.result + start,
                                   .count = count,
                                   .wanted = whole.wanted - start,
                                   .ends = counters,
                                   .lacks_memory = whole.lacks_memory});
        sorted = start + count;
    }
    insert_each(whole.result + sorted, whole.other + sorted, start - sorted);
}

static void sort_some_buckets(void *context, int64_t begin, int64_t end) {
    const partition *whole = context;
    int64_t *counters = swi_workspace_take(SWI_SORT_COUNTERS * sizeof *counters);
    if (counters)
        sort_buckets(*whole, begin, end, counters);
    else
        atomic_store(whole->lacks_memory, true);
    swi_workspace_release(counters);
}

/* Says whether a pass over the items may have been cut short. */
static bool is_abandoned(partition items) {
    return items.count > SWI_STRETCH && swi_is_abandoned();
}

static void sort_partition(partition items) {
    uint64_t least = UINT64_MAX, most = 0;
    for (int64_t i = 0, stop; (stop = swi_stretch_end(i, items.count)) > i;)
        for (; i < stop; i++) {
            least = items.from[i].key < least ? items.from[i].key : least;
            most = items.from[i].key > most ? items.from[i].key : most;
        }
    if (is_abandoned(items))
        return;
    if (least >= most) {
        memmove(items.result, items.from, (size_t)items.count * sizeof *items.from);
        return;
    }
    int bits = (int)swi_min(bit_width((uint64_t)items.count) + 1, SWI_RADIX_BITS);
    int shift = (int)swi_max(bit_width(most - least) - bits, 0);
    int64_t buckets = (int64_t)((most - least) >> shift) + 1;
    memset(items.ends, 0, (size_t)buckets * sizeof *items.ends);
    for (int64_t i = 0, stop; (stop = swi_stretch_end(i, items.count)) > i;)
        for (; i < stop; i++)
            items.ends[(items.from[i].key - least) >> shift]++;
    if (is_abandoned(items))
        return;
    for (int64_t b = 0, start = 0; b < buckets; b++) {
        int64_t count = items.ends[b];
        items.ends[b] = start;
        start += count;
    }
    for (int64_t i = 0, stop; (stop = swi_stretch_end(i, items.count)) > i;)
        for (; i < stop; i++)
            items.other[items.ends[(items.from[i].key - least) >> shift]++] = items.from[i];
    if (is_abandoned(items))
        return;
    partition shared = items; /* The loops above are quicker while nothing points to `items`. */
    if (swi_min(items.count, items.wanted) >= FEWEST_FOR_THREADS)
        swi_parallel_for(buckets, 1, sort_some_buckets, &shared);
    else
        sort_buckets(items, 0, buckets, items.ends + buckets);
}

void swi_sort_keys(swi_keyed *items, int64_t count, int64_t wanted, swi_sort_room room) {
    sort_partition((partition){.from = items,
                               .other = room.spare,
                               .result = items,
                               .count = count,
                               .wanted = wanted,
                               .ends = room.counters,
                               .lacks_memory = room.lacks_memory});
}
