/* The files of torch.save: a pickle, whose tensors name their storages by key, and the bytes of
 * each storage. In a zip archive those are FOLDER/data.pkl and FOLDER/data/KEY. legacy.c reads the
 * older format. */
#include <string.h>

#include "base/memory.h"
#include "io/byte_order.h"
#include "io/formats.h"
#include "io/torch/pickle.h"

enum {
    LEAST_BUDGET = 8 << 20,
    BUDGET_PER_BYTE = 256
};

/* A short pickle can ask for the same large value to be copied over and over. */
void swi_limit_pickle_memory(sw_file *file, int64_t pickle_bytes) {
    file->budget = swi_min(file->budget,
                           LEAST_BUDGET + BUDGET_PER_BYTE * swi_min(pickle_bytes, SWI_MOST_PICKLE));
}

static swi_payload *imagine_storage(swi_unpickler *u, const char *key, sw_dtype dtype,
                                    int64_t nbytes) {
    swi_member member = swi_plain_member(key, 0, nbytes);
    return swi_payload_new(u->file, &member, dtype);
}

bool swi_check_pickle(swi_io_context *io, const char *bytes, int64_t count) {
    sw_file *file = sw_file_new();
    if (!file)
        return false;
    file->path = io->path;
    swi_input_over(&file->input, bytes, count);
    swi_member whole = swi_plain_member("", 0, count);
    swi_unpickler *u = swi_unpickler_new(io, file, &file->input, &whole);
    if (u) {
        u->find_storage = imagine_storage;
        swi_limit_pickle_memory(file, count);
        file->root = swi_unpickle(u);
    }
    bool succeeded = (file->root && swi_list_tensors(io, file)) || swi_explain_budget(io, file);
    swi_unpickler_free(u);
    sw_file_release(file);
    return succeeded;
}

/* ---- Zip archives ---- */

/* Finds the outermost member that is called `record` within some folder, or else gives NULL. */
static const swi_member *find_outermost(const swi_zip *zip, const char *record) {
    const swi_member *found = NULL;
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = zip->members[i].name;
        if (strlen(name) < strlen(record))
            continue;
        const char *end = name + strlen(name) - strlen(record);
        if (strcmp(end, record) == 0 && (end == name || end[-1] == '/') &&
            (!found || strlen(name) < strlen(found->name)))
            found = &zip->members[i];
    }
    return found;
}

bool swi_is_torch_archive(const swi_zip *zip) {
    return find_outermost(zip, "data.pkl") ||
           (find_outermost(zip, "data/0") && find_outermost(zip, "version"));
}

static bool refuse_missing(swi_io_context *io, const char *record) {
    return swi_refuse_part(
        io, record, "it is incomplete: its record %s is missing from the archive" SWI_AGAIN, NULL);
}

typedef struct archive {
    const swi_zip *zip;
    size_t folder;          /* the length of its name, with the slash */
    size_t next;            /* the member after the last storage that was met */
    swi_payload **payloads; /* of each member */
    swi_hash_map by_name;   /* filled at its first use */
    const char *pickle;
    bool is_swapped;
} archive;

/* Returns the name within the folder, or "" for a member outside it. */
static const char *record_name(const archive *a, size_t index) {
    const char *name = a->zip->members[index].name;
    return strncmp(name, a->pickle, a->folder) == 0 ? name + a->folder : "";
}

/* Finds the first member whose record name begins with these bytes, or else gives the count. */
static size_t scan_for(const archive *a, const char *name, size_t length) {
    size_t i = 0;
    while (i < a->zip->count && strncmp(record_name(a, i), name, length) != 0)
        i++;
    return i;
}

/* Storages mostly come in the order in which the pickle names them, which spares the table. */
static bool find_record(archive *a, const char *name, size_t *index) {
    const swi_zip *zip = a->zip;
    *index = a->next;
    if (a->next < zip->count && strcmp(record_name(a, a->next), name) == 0)
        return true;
    for (size_t i = 0, count = a->by_name.count ? 0 : zip->count; i < count; i++)
        if (!swi_hash_map_add(&a->by_name, record_name(a, i), &zip->members[i]))
            return false;
    const swi_member *member = swi_hash_map_get(&a->by_name, name);
    *index = member ? (size_t)(member - zip->members) : zip->count;
    return true;
}

static swi_payload *find_in_zip(swi_unpickler *u, const char *key, sw_dtype dtype, int64_t nbytes) {
    archive *a = u->context;
    char name[300] = "data/";
    strncat(name, key, sizeof name - sizeof "data/");
    size_t index;
    if (!find_record(a, name, &index))
        return NULL;
    const swi_member *member = index < a->zip->count ? &a->zip->members[index] : NULL;
    if (member && a->payloads[index])
        return a->payloads[index];
    if (!member) {
        refuse_missing(u->io, name);
        return NULL;
    }
    if (member->size < nbytes) {
        swi_refuse_part(u->io, key,
                        SWI_DAMAGED_STORAGE "should have {0 byte}, and has {1}" SWI_AGAIN,
                        SWI_FACTS(nbytes, member->size));
        return NULL;
    }
    swi_payload *payload = a->payloads[index] = swi_payload_new(u->file, member, dtype);
    if (payload) {
        payload->nbytes = nbytes;
        payload->is_swapped = a->is_swapped;
    }
    a->next = index + 1;
    u->file->payload_bytes += nbytes;
    return payload;
}

static bool read_byte_order(swi_unpickler *u, archive *a) {
    size_t index = scan_for(a, "byteorder", sizeof "byteorder");
    char order[8] = "";
    bool succeeded = true;
    if (index < a->zip->count) {
        const swi_member *member = &a->zip->members[index];
        swi_member_reader reader = swi_member_open(u->io, &u->file->input, member);
        succeeded = swi_member_read(&reader, order, swi_min(member->size, sizeof order - 1)) &&
                    swi_member_verify(&reader);
        swi_member_close(&reader);
    }
    a->is_swapped = (strcmp(order, "big") == 0) != swi_is_big_endian();
    return succeeded;
}

static bool read_archive(swi_unpickler *u, archive *a, const swi_member *pickle) {
    u->find_storage = find_in_zip;
    u->context = a;
    a->pickle = pickle->name;
    a->folder = strlen(a->pickle) - strlen("data.pkl");
    a->next = scan_for(a, "data/", strlen("data/"));
    if (scan_for(a, "constants.pkl", sizeof "constants.pkl") < a->zip->count)
        return swi_refuse_file(
            u->io,
            "it is a TorchScript program, from torch.jit.save\nsave its weights: "
            "torch.save(torch.jit.load(path).state_dict(), new_path)",
            NULL);
    /* Damage would otherwise be reported as whatever it makes the pickle say. */
    swi_member_reader ahead = swi_member_open(u->io, &u->file->input, pickle);
    bool is_sound = swi_member_verify(&ahead);
    swi_member_close(&ahead);
    swi_limit_pickle_memory(u->file, pickle->size);
    return is_sound && read_byte_order(u, a) && (u->file->root = swi_unpickle(u)) &&
           swi_list_tensors(u->io, u->file);
}

bool swi_torch_read(swi_io_context *io, sw_file *file, const swi_zip *zip) {
    const swi_member *pickle = find_outermost(zip, "data.pkl");
    if (!pickle)
        return refuse_missing(io, "data.pkl");
    archive a = {.zip = zip, .payloads = swi_allocate_zeroed(zip->count, sizeof *a.payloads)};
    swi_unpickler *u = swi_unpickler_new(io, file, &file->input, pickle);
    file->format = "pt";
    bool succeeded = a.payloads && u && read_archive(u, &a, pickle);
    swi_unpickler_free(u);
    swi_hash_map_free(&a.by_name);
    swi_free(a.payloads);
    return succeeded;
}
