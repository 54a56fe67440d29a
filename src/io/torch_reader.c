/* The files of torch.save: a pickle, whose tensors name their storages by key, and the bytes of
 * each storage. In a zip archive those are FOLDER/data.pkl and FOLDER/data/KEY. */
#include <string.h>

#include "io/bytes.h"
#include "io/formats.h"
#include "io/pickle.h"

typedef struct storages {
    swi_lookup payloads; /* by key */
    swi_lookup members;  /* by name within the folder */
    bool is_swapped;
} storages;

/* A short pickle can ask for the same large value to be copied over and over. */
static void limit_memory(sw_file *file, int64_t pickle_size) {
    file->budget = swi_min(file->budget, (8 << 20) + 256 * swi_min(pickle_size, SWI_MOST_PICKLE));
}

static bool has_torch_tensor(const sw_file *file) {
    for (size_t i = 0; i < file->count; i++)
        if (!file->tensors[i].entry->is_ndarray)
            return true;
    return false;
}

static bool list_tensors(swi_unpickler *u) {
    if (!swi_list_tensors(u->subject, u->file))
        return false;
    if (!u->module)
        return true;
    if (!has_torch_tensor(u->file))
        return swi_reject_part(u->subject, "it holds a whole pickled module, of class", u->module,
                               ": only running its code could rebuild that\n"
                               "save the weights alone: torch.save(model.state_dict(), path)",
                               NULL);
    swi_text warning = {0};
    swi_text_add(&warning, "skipped the contents of whole pickled modules, such as ");
    swi_text_name(&warning, u->module);
    swi_text_add(&warning, ": save their state_dict() instead");
    return swi_file_warn(u->file, &warning);
}

/* Its member must be set before it is loaded. */
static swi_payload *add_payload(swi_unpickler *u, const char *key, sw_dtype dtype, int64_t nbytes) {
    storages *known = u->context;
    swi_member unplaced = swi_plain_member(key, -1, nbytes);
    swi_payload *payload = swi_payload_new(u->file, &unplaced, dtype);
    if (!payload)
        return NULL;
    payload->is_swapped = known->is_swapped;
    return swi_lookup_add(&known->payloads, key, payload);
}

static bool reject_storage(swi_unpickler *u, const char *key, const char *reason,
                           const int64_t *facts) {
    return swi_reject_part(u->subject, "it is damaged or incomplete: storage", key, reason, facts);
}

/* ---- Zip archives ---- */

const swi_member *swi_torch_pickle(const swi_zip *zip) {
    const swi_member *found = NULL;
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = zip->members[i].name, *slash = strrchr(name, '/');
        if (strcmp(slash ? slash + 1 : name, "data.pkl") == 0 &&
            (!found || strlen(name) < strlen(found->name)))
            found = &zip->members[i];
    }
    return found;
}

static swi_payload *find_in_zip(swi_unpickler *u, const char *key, sw_dtype dtype, int64_t nbytes) {
    storages *known = u->context;
    swi_payload *payload = swi_lookup_get(&known->payloads, key);
    if (payload)
        return payload;
    char name[300] = "data/";
    strncat(name, key, sizeof name - sizeof "data/");
    const swi_member *member = swi_lookup_get(&known->members, name);
    if (!member || member->size < nbytes) {
        reject_storage(u, key, "should have {0 byte}, and has {1}" SWI_AGAIN,
                       SWI_FACTS(nbytes, member ? member->size : 0));
        return NULL;
    }
    payload = add_payload(u, key, dtype, nbytes);
    if (payload)
        payload->member = *member;
    u->file->payload_bytes += nbytes;
    return payload;
}

static bool read_byte_order(swi_unpickler *u, storages *known) {
    const swi_member *member = swi_lookup_get(&known->members, "byteorder");
    char order[8] = "";
    bool succeeded = true;
    if (member) {
        swi_cursor cursor = swi_cursor_on(u->subject, &u->file->input, member);
        succeeded = swi_cursor_read(&cursor, order, swi_min(member->size, sizeof order - 1)) &&
                    swi_cursor_verify(&cursor);
        swi_cursor_close(&cursor);
    }
    known->is_swapped = (strcmp(order, "big") == 0) != swi_is_big_endian();
    return succeeded;
}

static bool read_archive(swi_unpickler *u, const swi_zip *zip, storages *known) {
    const char *pickle = u->cursor.member.name;
    size_t folder = strlen(pickle) - strlen("data.pkl");
    for (swi_member *member = zip->members; member < zip->members + zip->count; member++)
        if (strncmp(member->name, pickle, folder) == 0 &&
            !swi_lookup_add(&known->members, member->name + folder, member))
            return false;
    if (swi_lookup_get(&known->members, "constants.pkl"))
        return swi_reject(u->subject,
                          "it is a TorchScript program, from torch.jit.save\nsave its weights: "
                          "torch.save(torch.jit.load(path).state_dict(), new_path)",
                          NULL);
    if (u->cursor.member.size > SWI_MOST_PICKLE)
        return swi_reject_long_pickle(u);
    /* Damage would otherwise be reported as whatever it makes the pickle say. */
    swi_cursor ahead = u->cursor;
    bool is_sound = swi_cursor_verify(&ahead);
    swi_cursor_close(&ahead);
    u->cursor.member.crc = 0;
    limit_memory(u->file, u->cursor.member.size);
    return is_sound && read_byte_order(u, known) && (u->file->root = swi_unpickle(u)) &&
           list_tensors(u);
}

bool swi_torch_read(swi_subject *subject, sw_file *file, const swi_zip *zip) {
    storages known = {0};
    swi_unpickler u = {subject, file, swi_cursor_on(subject, &file->input, swi_torch_pickle(zip)),
                       find_in_zip, &known};
    file->format = "pt";
    bool succeeded = read_archive(&u, zip, &known);
    swi_cursor_close(&u.cursor);
    swi_lookup_free(&known.payloads);
    swi_lookup_free(&known.members);
    return succeeded;
}

/* ---- Legacy files: pickles of a magic number, a version, facts about the machine, the contents
 * and a list of keys; then for each key, a count of elements and their little-endian bytes ---- */

static swi_payload *find_for_later(swi_unpickler *u, const char *key, sw_dtype dtype,
                                   int64_t nbytes) {
    swi_payload *payload = swi_lookup_get(&((storages *)u->context)->payloads, key);
    return payload ? payload : add_payload(u, key, dtype, nbytes);
}

static bool place_storages(swi_unpickler *u, const sw_node *keys, const storages *known) {
    swi_input *input = &u->file->input;
    int64_t at = swi_unpickled_bytes(u);
    if (keys->kind != SW_NODE_LIST || keys->count != known->payloads.count)
        return swi_pickle_damaged(u);
    for (size_t i = 0; i < keys->count; i++) {
        const sw_node *key = keys->items[i];
        swi_payload *payload =
            key->kind == SW_NODE_STRING ? swi_lookup_get(&known->payloads, key->text) : NULL;
        if (!payload || payload->member.start >= 0)
            return swi_pickle_damaged(u);
        unsigned char stated[8];
        if (!swi_read_at(u->subject, input, at, stated, sizeof stated) ||
            !swi_check_length(u->subject, input, at + 8, payload->nbytes))
            return false;
        int64_t count = payload->nbytes / sw_dtype_size(payload->dtype);
        if (swi_little(stated, 8) != (uint64_t)count)
            return reject_storage(u, key->text, "should have {0 element}" SWI_AGAIN, &count);
        for (swi_payload *variant = payload; variant; variant = variant->next_variant)
            variant->member.start = at + 8;
        at += 8 + payload->nbytes;
        u->file->payload_bytes += payload->nbytes;
    }
    return true;
}

bool swi_legacy_torch_read(swi_subject *subject, sw_file *file) {
    storages known = {.is_swapped = swi_is_big_endian()};
    swi_member whole = swi_plain_member("", 0, file->input.size);
    swi_unpickler u = {subject, file, swi_cursor_on(subject, &file->input, &whole), find_for_later,
                       &known};
    file->format = "pt-legacy";
    limit_memory(file, file->input.size);
    sw_node *pickles[5] = {0};
    for (size_t i = 0; i < SWI_COUNT(pickles) && (pickles[i] = swi_unpickle(&u)); i++) {
    }
    file->root = pickles[3];
    bool succeeded = pickles[4] && place_storages(&u, pickles[4], &known) && list_tensors(&u);
    swi_cursor_close(&u.cursor);
    swi_lookup_free(&known.payloads);
    return succeeded;
}
