/* A radix sort from the top. Each pass spreads the range of the keys that are present over about as
 * many buckets as there are items, and moves the items to them in order, which keeps it stable. A
 * bucket's keys then span at least 5 bits fewer, so no item is moved more than 13 times. Buckets
 * past the wanted items are left alone. A sort that is abandoned leaves only items of the line in
 * the result, though maybe not all of them. */
#include "ops/sort/loop.h"

#include <string.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"

enum {
    MOST_BITS = 10,
    FEWEST_FOR_THREADS = 32768
};

/* The items are in `from`, and `other` is as long. They must end up in `result`, one of the two. */
typedef struct {
    swi_keyed *from, *other, *result;
    int64_t count, wanted;
} partition;

typedef struct {
    partition whole;
    int64_t ends[1 << MOST_BITS];
} bucketing;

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
static void sort_buckets(void *context, int64_t begin, int64_t end) {
    const bucketing *pass = context;
    partition whole = pass->whole;
    int64_t start = begin ? pass->ends[begin - 1] : 0, sorted = start;
    for (; begin < end && start < whole.wanted; start = pass->ends[begin++]) {
        int64_t count = pass->ends[begin] - start;
        if (count <= SWI_FEW_KEYS)
            continue;
        insert_each(whole.result + sorted, whole.other + sorted, start - sorted);
        sort_partition((partition){.from = whole.other + start,
                                   .other = whole.from + start,
                                   .result = whole.result + start,
                                   .count = count,
                                   .wanted = whole.wanted - start});
        sorted = start + count;
    }
    insert_each(whole.result + sorted, whole.other + sorted, start - sorted);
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
    int bits = (int)swi_min(bit_width((uint64_t)items.count) + 1, MOST_BITS);
    int shift = (int)swi_max(bit_width(most - least) - bits, 0);
    int64_t buckets = (int64_t)((most - least) >> shift) + 1;
    bucketing pass;
    pass.whole = items;
    memset(pass.ends, 0, (size_t)buckets * sizeof *pass.ends);
    for (int64_t i = 0, stop; (stop = swi_stretch_end(i, items.count)) > i;)
        for (; i < stop; i++)
            pass.ends[(items.from[i].key - least) >> shift]++;
    if (is_abandoned(items))
        return;
    for (int64_t b = 0, start = 0; b < buckets; b++) {
        int64_t count = pass.ends[b];
        pass.ends[b] = start;
        start += count;
    }
    for (int64_t i = 0, stop; (stop = swi_stretch_end(i, items.count)) > i;)
        for (; i < stop; i++)
            items.other[pass.ends[(items.from[i].key - least) >> shift]++] = items.from[i];
    if (is_abandoned(items))
        return;
    if (swi_min(items.count, items.wanted) >= FEWEST_FOR_THREADS)
        swi_parallel_for(buckets, 1, sort_buckets, &pass);
    else
        sort_buckets(&pass, 0, buckets);
}

void swi_sort_keys(swi_keyed *items, swi_keyed *spare, int64_t count, int64_t wanted) {
    sort_partition((partition){
        .from = items, .other = spare, .result = items, .count = count, .wanted = wanted});
}
