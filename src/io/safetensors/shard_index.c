/* The index of a sharded model: JSON whose "weight_map" names the file that holds each tensor. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/formats.h"

enum {
    MOST_SHARDS = 10000,
    MOST_KEPT_OPEN = 32
};

/* An index must not be able to make us read any file of the machine. */
static bool stays_in_folder(const char *name) {
    if (!name[0] || name[0] == '/')
        return false;
    for (const char *part = name; part; part = strchr(part, '/')) {
        part += strspn(part, "/");
        if (strncmp(part, "..", 2) == 0 && (part[2] == '/' || !part[2]))
            return false;
    }
    return true;
}

static void explain_missing(swi_io_context *io, const char *name) {
    sw_error draft;
    swi_io_draft(&draft, io, SW_IO_ERROR, SW_BAD_FILE);
    draft.number = ENOENT;
    swi_text_name(&draft.finding.because, "its shard ", name);
    swi_text_add(&draft.finding.because, " is missing\ndownload that into the index's folder");
    sw_error_release(io->error);
    io->error = swi_error_finish(&draft);
}

/* The path is made absolute, because the working folder may change before the shard is read. */
static bool park(swi_io_context *io, sw_file *index, sw_file *shard) {
    char resolved[PATH_MAX];
    if (shard->input.is_scratch)
        return true;
    if (!realpath(shard->path, resolved))
        return swi_io_fail_errno(io, errno);
    const char *path = swi_file_copy_text(index, resolved, strlen(resolved));
    if (path)
        swi_input_park(&shard->input, path);
    return path != NULL;
}

static sw_file *open_shard(swi_io_context *io, sw_file *index, const char *name) {
    const char *slash = strrchr(index->path, '/');
    swi_text path = {0};
    swi_text_add_bytes(&path, index->path, slash ? (size_t)(slash + 1 - index->path) : 0);
    swi_text_add(&path, name);
    sw_file *shard = NULL;
    if (!path.failed)
        io->error = swi_open_path(io->attempt.site, path.data, index->mode, false, &shard);
    if (io->error && sw_error_number(io->error) == ENOENT && access(path.data, F_OK) != 0)
        explain_missing(io, name);
    swi_text_free(&path);
    if (!shard)
        return NULL;
    shard->next_shard = index->next_shard;
    index->next_shard = shard;
    index->payload_bytes += shard->payload_bytes;
    index->metadata = index->metadata ? index->metadata : shard->metadata;
    /* The users of each payload are counted again when the index's tensors are listed. */
    for (size_t i = 0; i < shard->count; i++)
        shard->tensors[i].entry->payload->users = 0;
    return shard;
}

static sw_file *find_shard(swi_io_context *io, sw_file *index, swi_hash_map *shards,
                           sw_node *const *pair) {
    const char *name = pair[1]->kind == SW_NODE_STRING ? pair[1]->text : "";
    sw_file *shard = swi_hash_map_get(shards, name);
    if (shard)
        return shard;
    if (!stays_in_folder(name))
        swi_refuse_part(io, pair[0]->text,
                        "its weight_map does not put tensor %s in a file within the index's own "
                        "folder\ncorrect the index",
                        NULL);
    else if (shards->count == MOST_SHARDS)
        swi_refuse_file(io, "it has more than the limit of {0} shards", SWI_FACTS(MOST_SHARDS));
    else
        shard = open_shard(io, index, name);
    if (!shard || (shards->count >= MOST_KEPT_OPEN && !park(io, index, shard)))
        return NULL;
    return swi_hash_map_add(shards, name, shard);
}

/* Replaces the file's name in `pair`, a key and its value, with the tensor. */
static bool find_tensor(swi_io_context *io, sw_file *index, swi_hash_map *shards, sw_node **pair) {
    sw_file *shard = find_shard(io, index, shards, pair);
    swi_entry *entry;
    if (!shard || !swi_find_tensor(shard, pair[0]->text, &entry))
        return false;
    if (!entry) {
        io->path = shard->path;
        return swi_refuse_part(io, pair[0]->text,
                               "it lacks tensor %s: the index puts that here\n"
                               "download the index and its shards again, from one revision",
                               NULL);
    }
    pair[1] = swi_node_of_entry(index, entry);
    return pair[1] != NULL;
}

bool swi_shards_read(swi_io_context *io, sw_file *file) {
    file->format = "index";
    const sw_node *index = swi_read_json(io, file, 0, file->input.size);
    if (!index)
        return false;
    file->root = swi_node_get(index, "weight_map");
    if (!file->root || file->root->kind != SW_NODE_DICT)
        return swi_refuse_file(
            io,
            "it is JSON, but has no weight_map as the index of a sharded model does\n"
            "load the model's .safetensors file, or its .index.json",
            NULL);
    swi_hash_map shards = {0};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < file->root->count; i += 2)
        succeeded =
            swi_io_may_continue(io) && find_tensor(io, file, &shards, file->root->items + i);
    swi_hash_map_free(&shards);
    return succeeded && swi_list_tensors(io, file);
}
