/* Writing the zip archive that reader.c describes.
 *
 * A dense tensor fills a range of slots, in some order of its dims, so that range is written as it
 * lies and the strides are kept. Any tensor within such a range stays a view of it, which keeps
 * ties. Every other tensor is written compactly, so no byte is saved that no tensor uses. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "io/byte_order.h"
#include "io/formats.h"
#include "io/torch/pickle.h"
#include "io/zip/writer.h"

/* PyTorch has no negative strides. A tensor with one, or with no elements, shares with none. */
static void describe(swi_placement *place, const swi_saved_tensor *tensor) {
    sw_layout layout;
    swi_entry_layout(tensor->entry, &layout);
    *place = (swi_placement){.tensor = tensor, .host = place};
    tensor->entry->placement = place;
    for (int d = 0; d < layout.rank; d++)
        if (layout.shape[d] == 0 || (layout.shape[d] > 1 && layout.strides[d] < 0))
            return;
    place->is_dense = sw_layout_is_dense(&layout);
    swi_layout_reach(&layout, &place->low, &place->high);
    place->space = (uintptr_t)tensor->entry->payload;
    if (!tensor->pinned)
        return;
    /* Another library's tied tensors come with a storage each, so slots go by their addresses. */
    uintptr_t address = (uintptr_t)tensor->pinned->data;
    uintptr_t size = (uintptr_t)sw_dtype_size(tensor->entry->dtype);
    place->space = 1 + address % size;
    place->low += (int64_t)(address / size);
    place->high += (int64_t)(address / size);
}

/* A host comes before all that it could hold. */
static int by_range(const void *left, const void *right) {
    const swi_placement *a = *(swi_placement *const *)left, *b = *(swi_placement *const *)right;
    const int64_t keys[][2] = {{(intptr_t)a->space, (intptr_t)b->space},
                               {a->tensor->entry->dtype, b->tensor->entry->dtype},
                               {a->low, b->low},
                               {b->high, a->high},
                               {a->is_dense ? 0 : 1, b->is_dense ? 0 : 1},
                               {(intptr_t)a, (intptr_t)b}};
    for (size_t i = 0; i < SWI_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return swi_compare(keys[i][0], keys[i][1]);
    return 0;
}

static bool find_hosts(swi_file_writer *writer, swi_placement *places) {
    swi_placement **sorted = swi_allocate_zeroed(writer->count, sizeof *sorted), *host = NULL;
    if (!sorted)
        return false;
    for (size_t i = 0; i < writer->count; i++)
        describe(sorted[i] = &places[i], &writer->tensors[i]);
    qsort(sorted, writer->count, sizeof *sorted, by_range);
    for (size_t i = 0; i < writer->count; i++) {
        swi_placement *place = sorted[i];
        if (host && host->space == place->space && place->high <= host->high &&
            host->tensor->entry->dtype == place->tensor->entry->dtype)
            place->host = host;
        else if (place->is_dense)
            host = place;
    }
    swi_free(sorted);
    return true;
}

/* An entry with two names has two placements, of which it points to the last. */
static bool is_written(const swi_placement *place) {
    return place->host == place && (place->is_dense || place->tensor->entry->placement == place);
}

static void number_storages(swi_file_writer *writer, swi_placement *places) {
    int64_t key = 0;
    for (swi_placement *place = places; place < places + writer->count; place++)
        if (is_written(place))
            place->key = key++;
        else
            writer->total -= place->tensor->nbytes;
}

static bool write_record(swi_zip_writer *zip, const char *name, const char *bytes, size_t count) {
    return swi_zip_add(zip, "archive/", name,
                       &(swi_zip_content){.bytes = bytes, .count = (int64_t)count});
}

static bool write_storage(swi_zip_writer *zip, swi_saved_tensor *tensor,
                          const swi_placement *host) {
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)host->key);
    sw_layout layout;
    swi_entry_layout(tensor->entry, &layout);
    if (host->is_dense) {
        swi_layout_begin(&layout, layout.offset);
        swi_layout_push(&layout, host->high - host->low + 1, 1);
    }
    return swi_zip_add(zip, "archive/data/", key,
                       &(swi_zip_content){.tensor = tensor, .layout = &layout});
}

static bool write_archive(swi_file_writer *writer, const swi_placement *places,
                          const swi_text *pickle) {
    const char *order = swi_is_big_endian() ? "big" : "little";
    swi_zip_writer zip = {.writer = writer};
    bool succeeded = swi_write_begin(writer) &&
                     write_record(&zip, "data.pkl", pickle->data, pickle->length) &&
                     write_record(&zip, "byteorder", order, strlen(order));
    for (size_t i = 0; succeeded && i < writer->count; i++)
        succeeded = !is_written(&places[i]) || write_storage(&zip, &writer->tensors[i], &places[i]);
    return swi_zip_finish(&zip, succeeded && write_record(&zip, "version", "3\n", 2));
}

bool swi_torch_write(swi_file_writer *writer) {
    swi_placement *places = swi_allocate_zeroed(writer->count, sizeof *places);
    swi_text pickle = {0};
    bool succeeded = places && swi_need_zlib(&writer->io) && find_hosts(writer, places);
    if (succeeded)
        number_storages(writer, places);
    succeeded = succeeded && swi_pickle_contents(writer, &pickle) &&
                swi_check_pickle(&writer->io, pickle.data, (int64_t)pickle.length) &&
                write_archive(writer, places, &pickle);
    swi_text_free(&pickle);
    swi_free(places);
    return succeeded;
}
