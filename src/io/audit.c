/* The bytes that a tensor reads are runs of one length. Take its dims from the least stride up:
 * while a stride does not jump past the end of the run so far, that dim only lengthens the run. The
 * remaining dims place copies of the run, which are apart if each stride jumps past all before it.
 *
 * Tensors whose extents overlap form a cluster. A cluster needs no search if one run covers it, or
 * it is one tensor whose runs are apart. Otherwise its runs are listed, sorted and merged; if they
 * are too many, their sum bounds the bytes in use. */
#include "io/audit.h"

#include <stdlib.h>

#include "base/memory.h"
#include "report/readers.h"

enum {
    MOST_RUNS_AT_ONCE = 1 << 18,
    MOST_RUNS_IN_ALL = 1 << 19
};

/* The bytes of its storage that one tensor reads. */
typedef struct coverage {
    const swi_entry *entry;
    size_t index;
    int64_t start, end, run, run_count;
    bool is_apart;
} coverage;

typedef struct span {
    int64_t start, end;
} span;

typedef struct auditor {
    swi_audit *audit;
    int64_t runs_left;
    bool failed;
} auditor;

static const swi_payload *storage_of(const coverage *cover) {
    return cover->entry->payload->origin;
}

/* Fills in `cover` from its entry. `outer` gets the dims that place the runs, the least stride
 * first. */
static void measure(coverage *cover, sw_layout *outer) {
    const swi_entry *entry = cover->entry;
    sw_layout layout;
    swi_footprint footprint;
    swi_entry_layout(entry, &layout);
    swi_footprint_of(&layout, &footprint);
    swi_layout_begin(outer, 0);
    *cover = (coverage){.entry = entry, .index = cover->index, .run_count = 1, .is_apart = true};
    if (footprint.repeats == 0)
        return;
    if (entry->is_packed) {
        cover->run = cover->end = entry->payload->nbytes;
        return;
    }
    int64_t size = sw_dtype_size(entry->payload->stored_dtype), extent = size;
    cover->run = size;
    for (int d = footprint.moving.rank - 1; d >= 0; d--) {
        int64_t stride = footprint.moving.strides[d] * size, length = footprint.moving.shape[d];
        if (outer->rank || stride > cover->run) {
            cover->is_apart &= stride >= extent;
            cover->run_count *= length;
            swi_layout_push(outer, length, stride);
        }
        extent += (length - 1) * stride;
        cover->run = outer->rank ? cover->run : extent;
    }
    cover->start = entry->offset * size;
    cover->end = cover->start + extent;
}

static span *list_runs(coverage cover, span *runs) {
    sw_layout outer;
    measure(&cover, &outer);
    for (int64_t i = 0; i < cover.run_count; i++) {
        int64_t start = cover.start, rest = i;
        for (int d = 0; d < outer.rank; rest /= outer.shape[d++])
            start += rest % outer.shape[d] * outer.strides[d];
        *runs++ = (span){start, start + cover.run};
    }
    return runs;
}

static int by_start(const void *a, const void *b) {
    return swi_compare(((const span *)a)->start, ((const span *)b)->start);
}

static int64_t merge_runs(auditor *a, const coverage *cluster, size_t count, size_t run_count) {
    span *runs = swi_allocate_zeroed(run_count, sizeof *runs), *next = runs;
    a->failed |= !runs;
    if (!runs)
        return 0;
    for (size_t i = 0; i < count; i++)
        next = list_runs(cluster[i], next);
    qsort(runs, run_count, sizeof *runs, by_start);
    int64_t used = 0, reached = 0;
    for (size_t i = 0; i < run_count; i++) {
        used += swi_max(0, runs[i].end - swi_max(runs[i].start, reached));
        reached = swi_max(reached, runs[i].end);
    }
    swi_free(runs);
    return used;
}

static int64_t used_by_cluster(auditor *a, const coverage *cluster, size_t count, int64_t end) {
    int64_t extent = end - cluster->start, run_count = 0, sum = 0;
    for (const coverage *cover = cluster; cover < cluster + count; cover++) {
        if (cover->run == extent)
            return extent;
        run_count += swi_min(cover->run_count, MOST_RUNS_IN_ALL);
        sum += swi_min(extent - sum, swi_multiply_saturating(cover->run, cover->run_count));
    }
    if (count == 1 && cluster->is_apart)
        return sum;
    if (run_count > swi_min(a->runs_left, MOST_RUNS_AT_ONCE)) {
        a->audit->is_exact = false;
        return sum;
    }
    a->runs_left -= run_count;
    return merge_runs(a, cluster, count, (size_t)run_count);
}

/* `covers` are those of one storage, sorted by their starts. */
static int64_t used_by_all(auditor *a, const coverage *covers, size_t count) {
    int64_t used = 0;
    for (size_t first = 0, last; first < count; first = last) {
        int64_t end = covers[first].end;
        for (last = first + 1; last < count && covers[last].start < end; last++)
            end = swi_max(end, covers[last].end);
        used += used_by_cluster(a, covers + first, last - first, end);
    }
    return used;
}

static int by_storage_and_start(const void *left, const void *right) {
    const coverage *a = left, *b = right;
    int order = swi_compare((intptr_t)storage_of(a), (intptr_t)storage_of(b));
    return order ? order : swi_compare(a->start, b->start);
}

static int by_index(const void *a, const void *b) {
    return swi_compare((int64_t)((const coverage *)a)->index,
                       (int64_t)((const coverage *)b)->index);
}

static void audit_storage(auditor *a, coverage *covers, size_t count) {
    const swi_payload *storage = storage_of(covers);
    int64_t used = storage->is_absent ? 0 : used_by_all(a, covers, count);
    qsort(covers, count, sizeof *covers, by_index);
    for (size_t i = 0; i < count; i++)
        a->audit->tensors[covers[i].index] = (swi_tensor_audit){
            .first = covers->index, .next = i + 1 < count ? covers[i + 1].index : 0};
    a->audit->tensors[covers->index].unused = storage->is_absent ? 0 : storage->nbytes - used;
    a->audit->unused -= used;
}

bool swi_audit_file(const sw_file *file, swi_audit *audit) {
    size_t count = swi_listed_count(file);
    *audit = (swi_audit){.tensors = swi_allocate_zeroed(count, sizeof *audit->tensors),
                         .unused = file->payload_bytes,
                         .is_exact = true};
    coverage *covers = swi_allocate_zeroed(count, sizeof *covers);
    auditor a = {
        .audit = audit, .runs_left = MOST_RUNS_IN_ALL, .failed = !covers || !audit->tensors};
    for (size_t i = 0; !a.failed && i < count; i++) {
        sw_layout outer;
        covers[i] = (coverage){.entry = file->tensors[i].entry, .index = i};
        measure(&covers[i], &outer);
    }
    if (!a.failed)
        qsort(covers, count, sizeof *covers, by_storage_and_start);
    for (size_t first = 0, end = 0; !a.failed && first < count; first = end) {
        while (end < count && storage_of(&covers[end]) == storage_of(&covers[first]))
            end++;
        audit_storage(&a, covers + first, end - first);
    }
    for (size_t i = 0, storages = 0; !a.failed && i < count; i++) {
        swi_tensor_audit *tensor = &audit->tensors[i];
        tensor->storage = tensor->first == i ? storages++ : audit->tensors[tensor->first].storage;
    }
    swi_free(covers);
    return !a.failed;
}
