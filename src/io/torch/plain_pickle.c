/* Pickles that stand alone, and so hold their tensors' values themselves: what pickle.dump writes,
 * and what numpy.save writes for an array of objects. */
#include "io/formats.h"
#include "io/torch/pickle.h"

static bool warn_of_rest(sw_file *file, int64_t nbytes) {
    swi_text warning = {0};
    swi_text_fill(&warning, "only the first pickle is read, and not the {0 byte} after it",
                  &nbytes);
    return swi_file_omit(file, &warning);
}

static bool read_whole(swi_unpickler *u) {
    sw_file *file = u->file;
    file->root = swi_unpickle(u);
    if (!file->root || !swi_list_tensors(u->io, file))
        return false;
    if (!swi_listed_count(file))
        return swi_refuse_file(
            u->io,
            "it is a Python pickle that torch.save did not write, with no tensor "
            "or array of numbers in it\n"
            "if you trust it, read it with pickle.load",
            NULL);
    int64_t rest = file->input.size - swi_unpickled_bytes(u);
    return !rest || warn_of_rest(file, rest);
}

bool swi_plain_pickle_read(swi_io_context *io, sw_file *file) {
    swi_member whole = swi_plain_member("", 0, file->input.size);
    swi_unpickler *u = swi_unpickler_new(io, file, &file->input, &whole);
    file->format = "pickle";
    swi_limit_pickle_memory(file, whole.size);
    bool succeeded = u && read_whole(u);
    swi_unpickler_free(u);
    return succeeded;
}

bool swi_pickled_objects_read(swi_io_context *io, sw_file *file, const swi_member *member,
                              int64_t skip, sw_node **contents) {
    swi_unpickler *u = swi_unpickler_new(io, file, &file->input, member);
    if (!u)
        return false;
    u->is_numpys = true;
    sw_node *objects = swi_pickle_skip(u, skip) ? swi_unpickle(u) : NULL;
    *contents = u->has_tensor ? objects : NULL;
    swi_unpickler_free(u);
    return objects != NULL;
}
