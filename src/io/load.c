/* Opening a file, which is recognised by its first bytes, and loading its tensors. */
#include <string.h>

#include "io/formats.h"

enum {
    MOST_OFFERED = 3 /* names, when the one asked for is missing */
};

static bool read_zip(swi_io_context *io, sw_file *file) {
    swi_zip zip;
    if (!swi_zip_read(io, file, &zip))
        return false;
    return swi_is_torch_archive(&zip) ? swi_torch_read(io, file, &zip)
                                      : swi_npz_read(io, file, &zip);
}

static bool read_contents(swi_io_context *io, sw_file *file, bool may_be_index) {
    swi_file_type type = swi_detect_file_type(file->input.head, file->input.head_size);
    if (type == SWI_FILE_OTHER)
        return swi_refuse_file(io, swi_file_type_refusal(file->input.head, file->input.head_size),
                               NULL);
    if (type == SWI_FILE_NPY)
        return swi_npy_read(io, file);
    if (!swi_make_seekable(io, &file->input))
        return false;
    if (type == SWI_FILE_ZIP)
        return read_zip(io, file);
    if (type == SWI_FILE_SAFETENSORS)
        return swi_safetensors_read(io, file);
    if (type == SWI_FILE_LEGACY_TORCH)
        return swi_legacy_torch_read(io, file);
    if (type == SWI_FILE_PICKLE)
        return swi_plain_pickle_read(io, file);
    return may_be_index ? swi_shards_read(io, file)
                        : swi_refuse_file(io,
                                          "it is JSON, where tensors should be\n"
                                          "the index of a sharded model must be opened by its path",
                                          NULL);
}

static sw_file *new_file(swi_io_context *io, sw_load_mode mode, sw_file **out) {
    const swi_attempt *attempt = &io->attempt;
    if (out)
        *out = NULL;
    if (!io->path || !out)
        swi_io_fail(io, swi_explain_null(attempt, out ? "path" : "place for the file"));
    if ((unsigned)mode > SW_LOAD_META)
        swi_io_fail(io, SWI_FAIL(attempt, .category = SW_VALUE_ERROR,
                                 .reason = "{0} is not a load mode", .facts = {(int)mode}));
    sw_file *file = io->path && !io->error ? sw_file_new() : NULL;
    if (file) {
        file->mode = mode;
        file->path = swi_file_copy_text(file, io->path, strlen(io->path));
    }
    return file;
}

static sw_error *finish_opening(swi_io_context *io, sw_file *file, bool may_be_index,
                                sw_file **out) {
    if (file && file->path && !io->error && read_contents(io, file, may_be_index)) {
        *out = file;
        return NULL;
    }
    swi_explain_budget(io, file);
    sw_file_release(file);
    return swi_io_outcome(io, false);
}

sw_error *swi_open_path(const sw_site *site, const char *path, sw_load_mode mode, bool may_be_index,
                        sw_file **out) {
    swi_io_context io;
    swi_begin_loading(&io, site, path);
    sw_file *file = new_file(&io, mode, out);
    int errnum = file ? swi_input_open(&file->input, path) : 0;
    if (errnum)
        swi_io_fail_errno(&io, errnum);
    return finish_opening(&io, file, may_be_index, out);
}

sw_error *sw_file_open_at(const sw_site *site, const char *path, sw_load_mode mode,
                          sw_file **file) {
    return swi_open_path(site, path, mode, true, file);
}

sw_error *sw_file_open_bytes_at(const sw_site *site, const void *bytes, size_t count,
                                sw_load_mode mode, sw_file **file) {
    swi_io_context io;
    swi_begin_loading(&io, site, "<bytes>");
    if (count && (!bytes || count > INT64_MAX))
        swi_io_fail(&io, swi_explain_null(&io.attempt, "buffer"));
    sw_file *opened = new_file(&io, mode, file);
    if (opened)
        swi_input_over(&opened->input, bytes, (int64_t)count);
    return finish_opening(&io, opened, false, file);
}

/* ---- Loading ---- */

static sw_tensor *load_entry(const sw_site *site, sw_file *file, const swi_entry *entry) {
    swi_payload *payload = entry->payload;
    swi_io_context io;
    swi_begin_loading(&io, site, payload->owner->path);
    sw_storage *storage = payload->shared ? sw_storage_retain(payload->shared)
                                          : swi_payload_load(&io, payload, file->mode);
    if (!storage)
        return swi_tensor_failing(swi_io_outcome(&io, false));
    if (payload->users > 1 && !payload->shared) {
        payload->shared = sw_storage_retain(storage);
        payload->next_shared = file->first_shared;
        file->first_shared = payload;
    }
    sw_layout layout;
    swi_entry_layout(entry, &layout);
    return swi_tensor_over(&io.attempt, storage, &layout, entry->dtype,
                           storage->borrowed ? SWI_SHARED : SWI_ALLOCATED);
}

/* Lists a few names, starting with the first that contains `wanted` or is contained in it. */
static void offer_names(swi_text *text, const sw_file *file, const char *wanted) {
    size_t first = 0;
    while (first < file->count && !strcasestr(file->tensors[first].name, wanted) &&
           !strcasestr(wanted, file->tensors[first].name))
        first++;
    for (size_t i = 0; i < file->count && i < MOST_OFFERED; i++) {
        swi_text_name(text, i ? ", " : "\nname one of its tensors: ",
                      file->tensors[(first + i) % file->count].name);
    }
    if (file->count > MOST_OFFERED)
        swi_text_printf(text, " and %zu more, which `stridewise inspect` lists",
                        file->count - MOST_OFFERED);
    for (size_t i = 0; i < MOST_OFFERED && sw_file_warning(file, i); i++)
        swi_text_printf(text, "\n%s", sw_file_warning(file, i));
}

static bool explain_name(swi_io_context *io, const sw_file *file, const char *name) {
    sw_error draft;
    swi_io_draft(&draft, io, SW_VALUE_ERROR, SW_BAD_ARGUMENT);
    swi_text *because = &draft.finding.because;
    if (name)
        swi_text_name(because, "it has no tensor called ", name);
    else
        swi_text_fill(because, "it holds {0 tensor}, not one",
                      SWI_FACTS((int64_t)swi_listed_count(file)));
    offer_names(because, file, name ? name : "");
    return swi_io_fail(io, swi_error_finish(&draft));
}

static bool check_opened(swi_io_context *io, const sw_site *site, const sw_file *file) {
    swi_begin_loading(io, site, file && file->path ? file->path : "");
    if (!file)
        swi_io_fail(io, swi_explain_null(&io->attempt, "file"));
    else if (!file->path)
        swi_refuse_request(io, SW_VALUE_ERROR, "new contents can only be saved", NULL);
    return file && file->path;
}

static bool refuse_foreign(swi_io_context *io, const char *name, const swi_entry *entry) {
    sw_error draft;
    swi_io_draft(&draft, io, SW_VALUE_ERROR, SW_BAD_FILE);
    swi_text_foreign(&draft.finding.because, name, entry);
    swi_text_add(
        &draft.finding.because,
        entry->foreign[0] == 'q'
            ? "\nit is quantized: save it after dequantize() or int_repr()"
            : "\nconvert it in PyTorch with to(), or save its bytes with view(torch.uint8)");
    return swi_io_fail(io, swi_error_finish(&draft));
}

bool swi_check_any_dtype(swi_io_context *io, const sw_file *file) {
    return file->count || !file->foreign_count ||
           refuse_foreign(io, file->tensors[0].name, file->tensors[0].entry);
}

static bool check_root(swi_io_context *io, const sw_file *file) {
    if (!swi_check_any_dtype(io, file))
        return false;
    return !file->module || file->has_free_tensor ||
           swi_refuse_part(io, file->module,
                           "it holds a whole pickled module, of class %s: only running its code "
                           "could rebuild that\n"
                           "get its weights with `stridewise convert FILE weights.safetensors`, or "
                           "save them alone: torch.save(model.state_dict(), path)",
                           NULL);
}

sw_error *sw_file_check_root_at(const sw_site *site, const sw_file *file) {
    swi_io_context io;
    return swi_io_outcome(&io, check_opened(&io, site, file) && check_root(&io, file));
}

sw_tensor *sw_file_load_at(const sw_site *site, sw_file *file, const char *name) {
    swi_io_context io;
    swi_entry *entry = NULL;
    if (check_opened(&io, site, file) &&
        (name ? swi_find_tensor(file, name, &entry) : check_root(&io, file))) {
        if (!name && swi_listed_count(file) == 1)
            entry = file->tensors[0].entry;
        if (!entry)
            explain_name(&io, file, name);
        else if (entry->foreign)
            refuse_foreign(&io, name, entry);
        else
            return load_entry(site, file, entry);
    }
    return swi_tensor_failing(swi_io_outcome(&io, false));
}

sw_tensor *sw_file_load_node_at(const sw_site *site, sw_file *file, const sw_node *node) {
    swi_io_context io;
    if (check_opened(&io, site, file)) {
        if (node && node->kind == SW_NODE_TENSOR && node->entry->payload)
            return load_entry(site, file, node->entry);
        swi_refuse_request(&io, SW_TYPE_ERROR, "the node is not a tensor of it", NULL);
    }
    return swi_tensor_failing(swi_io_outcome(&io, false));
}

sw_tensor *sw_load_with_at(const sw_site *site, const char *path, sw_load_mode mode) {
    sw_file *file;
    sw_error *error = sw_file_open_at(site, path, mode, &file);
    sw_tensor *tensor = error ? swi_tensor_failing(error) : sw_file_load_at(site, file, NULL);
    sw_file_release(file);
    return tensor;
}

sw_tensor *sw_load_at(const sw_site *site, const char *path) {
    return sw_load_with_at(site, path, SW_LOAD_READ);
}
