/* The format of torch.save before zip archives: pickles of a magic number, a version, facts about
 * the machine, the contents and a list of keys; then for each key, a count of elements and their
 * little-endian bytes. Python's own pickler also gets each storage as such a file, in a string. */
#include "io/byte_order.h"
#include "io/formats.h"
#include "io/torch/pickle.h"

enum {
    LEADING_PICKLES = 3,
    UNPLACED = -1, /* a payload's skip */
    COUNT_SIZE = 8
};

/* The context is a map of payloads by key. Each gets its place once the pickles have ended. */
static swi_payload *find_for_later(swi_unpickler *u, const char *key, sw_dtype dtype,
                                   int64_t nbytes) {
    swi_payload *payload = swi_hash_map_get(u->context, key);
    if (payload)
        return payload;
    payload = swi_payload_new(u->file, &u->reader.member, dtype);
    if (!payload)
        return NULL;
    payload->input = u->reader.input;
    payload->skip = UNPLACED;
    payload->nbytes = nbytes;
    payload->is_swapped = swi_is_big_endian();
    return swi_hash_map_add(u->context, key, payload);
}

static bool place_storage(swi_unpickler *u, const char *key, swi_payload *payload) {
    uint64_t stated;
    if (!swi_pickle_number(u, COUNT_SIZE, &stated))
        return false;
    int64_t start = swi_unpickled_bytes(u), count = payload->nbytes / sw_dtype_size(payload->dtype);
    if (!swi_check_length(u->io, &(swi_input){.size = u->reader.member.size}, start,
                          payload->nbytes))
        return false;
    if (stated != (uint64_t)count)
        return swi_refuse_part(u->io, key, SWI_DAMAGED_STORAGE "should have {0 element}" SWI_AGAIN,
                               &count);
    for (swi_payload *variant = payload; variant; variant = variant->next_variant)
        variant->skip = start;
    u->file->payload_bytes += payload->nbytes;
    return true;
}

/* The last storage is not passed over, since that can mean decoding it. */
static bool place_storages(swi_unpickler *u, const sw_node *keys, const swi_hash_map *payloads) {
    if (keys->kind != SW_NODE_LIST || keys->count != payloads->count)
        return swi_pickle_damaged(u);
    for (size_t i = 0; i < keys->count; i++) {
        const sw_node *key = keys->items[i];
        swi_payload *payload =
            key->kind == SW_NODE_STRING ? swi_hash_map_get(payloads, key->text) : NULL;
        if (!payload || payload->skip != UNPLACED)
            return swi_pickle_damaged(u);
        if (!place_storage(u, key->text, payload) ||
            (i + 1 < keys->count && !swi_pickle_skip(u, payload->nbytes)))
            return false;
    }
    return true;
}

/* Returns the contents. */
static sw_node *read_legacy(swi_unpickler *u) {
    for (int i = 0; i < LEADING_PICKLES; i++)
        if (!swi_unpickle(u))
            return NULL;
    swi_hash_map payloads = {0};
    u->find_storage = find_for_later;
    u->context = &payloads;
    sw_node *contents = swi_unpickle(u);
    u->find_storage = NULL;
    u->context = NULL;
    const sw_node *keys = contents ? swi_unpickle(u) : NULL;
    bool succeeded = keys && place_storages(u, keys, &payloads);
    swi_hash_map_free(&payloads);
    return succeeded ? contents : NULL;
}

bool swi_legacy_torch_read(swi_io_context *io, sw_file *file) {
    swi_member whole = swi_plain_member("", 0, file->input.size);
    swi_unpickler *u = swi_unpickler_new(io, file, &file->input, &whole);
    file->format = "pt-legacy";
    swi_limit_pickle_memory(file, whole.size);
    file->root = u ? read_legacy(u) : NULL;
    swi_unpickler_free(u);
    return file->root && swi_list_tensors(io, file);
}

sw_node *swi_storage_from_bytes(swi_unpickler *u, const sw_node *arguments, int unused) {
    const sw_node *bytes = sw_node_item(arguments, 0);
    (void)unused;
    if (u->is_nested || !swi_is_string(bytes) || !swi_pickle_claim(u, bytes))
        return swi_damaged_value(u);
    const swi_extent *extent = swi_pickle_extent(u, bytes);
    swi_unpickler *inner =
        extent ? swi_unpickler_new(u->io, u->file, extent->input, &extent->member) : NULL;
    if (!inner)
        return NULL;
    inner->is_nested = true;
    sw_node *storage = read_legacy(inner);
    u->has_tensor |= inner->has_tensor;
    swi_unpickler_free(inner);
    return storage;
}
