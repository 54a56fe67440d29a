/* A radix sort from the top. Each pass spreads the range of the keys that are present over about as
 * many buckets as there are items, and deals the items out in order, which keeps it stable. A
 * bucket's keys then span at least 5 bits fewer, so no item is dealt more than 13 times. Buckets
 * past the wanted items are left alone. */
#include "ops/sort/loop_radix.h"

#include <string.h>

#include "base/checked.h"
#include "base/pool.h"

enum {
    MOST_BITS = 10,
    PARALLEL = 32768
};

/* The items are in `from`, and `other` is as long. They must end up in `home`, one of the two. */
typedef struct {
    swi_keyed *from, *other, *home;
    int64_t count, wanted;
} pile;

typedef struct {
    pile whole;
    int64_t ends[1 << MOST_BITS];
} dealing;

static void sort_pile(pile items);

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
    const dealing *dealt = context;
    pile whole = dealt->whole;
    int64_t start = begin ? dealt->ends[begin - 1] : 0, sorted = start;
    for (; begin < end && start < whole.wanted; start = dealt->ends[begin++]) {
        int64_t count = dealt->ends[begin] - start;
        if (count <= SWI_FEW_KEYS)
            continue;
        insert_each(whole.home + sorted, whole.other + sorted, start - sorted);
        sort_pile((pile){.from = whole.other + start,
                         .other = whole.from + start,
                         .home = whole.home + start,
                         .count = count,
                         .wanted = whole.wanted - start});
        sorted = start + count;
    }
    insert_each(whole.home + sorted, whole.other + sorted, start - sorted);
}

static void sort_pile(pile items) {
    uint64_t least = UINT64_MAX, most = 0;
    for (int64_t i = 0; i < items.count; i++) {
        least = items.from[i].key < least ? items.from[i].key : least;
        most = items.from[i].key > most ? items.from[i].key : most;
    }
    if (least >= most) {
        memmove(items.home, items.from, (size_t)items.count * sizeof *items.from);
        return;
    }
    int bits = (int)swi_min(bit_width((uint64_t)items.count) + 1, MOST_BITS);
    int shift = (int)swi_max(bit_width(most - least) - bits, 0);
    int64_t buckets = (int64_t)((most - least) >> shift) + 1;
    dealing dealt;
    dealt.whole = items;
    memset(dealt.ends, 0, (size_t)buckets * sizeof *dealt.ends);
    for (int64_t i = 0; i < items.count; i++)
        dealt.ends[(items.from[i].key - least) >> shift]++;
    for (int64_t b = 0, start = 0; b < buckets; b++) {
        int64_t count = dealt.ends[b];
        dealt.ends[b] = start;
        start += count;
    }
    for (int64_t i = 0; i < items.count; i++)
        items.other[dealt.ends[(items.from[i].key - least) >> shift]++] = items.from[i];
    bool is_large = swi_min(items.count, items.wanted) >= PARALLEL;
    swi_parallel_for(buckets, is_large ? 1 : buckets, sort_buckets, &dealt);
}

void swi_sort_keys(swi_keyed *items, swi_keyed *spare, int64_t count, int64_t wanted) {
    sort_pile(
        (pile){.from = items, .other = spare, .home = items, .count = count, .wanted = wanted});
}
