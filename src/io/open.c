/* Opening a file, which is known by its content, and loading its tensors. */
#include <string.h>

#include "io/content.h"
#include "io/formats.h"
#include "io/payload.h"

static bool read_zip(swi_subject *subject, sw_file *file) {
    swi_zip zip;
    if (!swi_zip_read(subject, file, &zip))
        return false;
    return swi_torch_pickle(&zip) ? swi_torch_read(subject, file, &zip)
                                  : swi_npz_read(subject, file, &zip);
}

static bool read_contents(swi_subject *subject, sw_file *file, bool may_be_index) {
    swi_content content = swi_recognise(file->input.head, file->input.head_size);
    if (swi_content_objection(content))
        return swi_reject(subject, swi_content_objection(content), NULL);
    if (content == SWI_CONTENT_NPY)
        return swi_npy_read(subject, file);
    int number = swi_input_make_seekable(&file->input);
    if (number)
        return swi_system_failed(subject, number);
    if (content == SWI_CONTENT_ZIP)
        return read_zip(subject, file);
    if (content == SWI_CONTENT_SAFETENSORS)
        return swi_safetensors_read(subject, file);
    if (content == SWI_CONTENT_LEGACY_TORCH)
        return swi_legacy_torch_read(subject, file);
    return may_be_index ? swi_shards_read(subject, file)
                        : swi_reject(subject,
                                     "it is JSON, where tensors should be\n"
                                     "the index of a sharded model must be opened by its path",
                                     NULL);
}

static sw_file *new_file(swi_subject *subject, sw_load_mode mode, sw_file **out) {
    const swi_attempt *attempt = &subject->attempt;
    if (out)
        *out = NULL;
    if (!subject->path || !out)
        swi_abandon(subject, swi_explain_null(attempt, out ? "path" : "place for the file"));
    if ((unsigned)mode > SW_LOAD_META)
        swi_abandon(subject, SWI_FAIL(attempt, .category = SW_VALUE_ERROR,
                                      .reason = "{0} is not a load mode", .facts = {(int)mode}));
    sw_file *file = subject->path && !subject->error ? sw_file_new() : NULL;
    if (file) {
        file->mode = mode;
        file->path = swi_file_copy(file, subject->path, strlen(subject->path));
    }
    return file;
}

static sw_error *finish_opening(swi_subject *subject, sw_file *file, bool may_be_index,
                                sw_file **out) {
    if (file && file->path && !subject->error && read_contents(subject, file, may_be_index)) {
        *out = file;
        return NULL;
    }
    if (file && file->is_over_budget)
        swi_reject(subject,
                   "its names and plain values would take more memory than the limit allows\n"
                   "save only the tensors, as a state_dict",
                   NULL);
    sw_file_release(file);
    return swi_outcome(subject, false);
}

static sw_error *open_path(const sw_site *site, const char *path, sw_load_mode mode,
                           bool may_be_index, sw_file **out) {
    swi_subject subject;
    swi_begin_loading(&subject, site, path);
    sw_file *file = new_file(&subject, mode, out);
    int number = file ? swi_input_open(&file->input, path) : 0;
    if (number)
        swi_system_failed(&subject, number);
    return finish_opening(&subject, file, may_be_index, out);
}

sw_error *sw_file_open_at(const sw_site *site, const char *path, sw_load_mode mode,
                          sw_file **file) {
    return open_path(site, path, mode, true, file);
}

sw_error *swi_open_shard(const sw_site *site, const char *path, sw_load_mode mode, sw_file **file) {
    return open_path(site, path, mode, false, file);
}

sw_error *sw_file_open_bytes_at(const sw_site *site, const void *bytes, size_t count,
                                sw_load_mode mode, sw_file **file) {
    swi_subject subject;
    swi_begin_loading(&subject, site, "<bytes>");
    if (count && (!bytes || count > INT64_MAX))
        swi_abandon(&subject, swi_explain_null(&subject.attempt, "buffer"));
    sw_file *opened = new_file(&subject, mode, file);
    if (opened)
        swi_input_over(&opened->input, bytes, (int64_t)count);
    return finish_opening(&subject, opened, false, file);
}

/* ---- Loading ---- */

static sw_tensor *load_entry(const sw_site *site, sw_file *file, const swi_entry *entry) {
    swi_payload *payload = entry->payload;
    swi_subject subject;
    swi_begin_loading(&subject, site, payload->owner->path);
    sw_storage *storage = payload->shared ? sw_storage_retain(payload->shared)
                                          : swi_payload_load(&subject, payload, file->mode);
    if (!storage)
        return swi_tensor_failing(swi_outcome(&subject, false));
    if (payload->users > 1 && !payload->shared) {
        payload->shared = sw_storage_retain(storage);
        payload->next_shared = file->first_shared;
        file->first_shared = payload;
    }
    sw_layout layout;
    swi_entry_layout(entry, &layout);
    return swi_tensor_over(&subject.attempt, storage, &layout, entry->dtype,
                           storage->borrowed ? SWI_SHARED : SWI_ALLOCATED);
}

/* Some of the names, starting with the first that holds `wanted` or is held by it. */
static void offer_names(swi_text *text, const sw_file *file, const char *wanted) {
    size_t first = 0;
    while (first < file->count && !strcasestr(file->tensors[first].name, wanted) &&
           !strcasestr(wanted, file->tensors[first].name))
        first++;
    for (size_t i = 0; i < file->count && i < 3; i++) {
        swi_text_add(text, i ? ", " : "\nname one of its tensors: ");
        swi_text_name(text, file->tensors[(first + i) % file->count].name);
    }
    if (file->count > 3)
        swi_text_printf(text, " and %zu more, which `stridewise inspect` lists", file->count - 3);
    for (size_t i = 0; i < 3 && sw_file_warning(file, i); i++)
        swi_text_printf(text, "\n%s", sw_file_warning(file, i));
}

static bool explain_name(swi_subject *subject, const sw_file *file, const char *name) {
    sw_error draft;
    swi_subject_draft(&draft, subject, SW_VALUE_ERROR, SW_BAD_ARGUMENT);
    swi_text *because = &draft.finding.because;
    if (name) {
        swi_text_add(because, "it has no tensor called ");
        swi_text_name(because, name);
    } else {
        swi_text_fill(because, "it holds {0 tensor}, not one", SWI_FACTS((int64_t)file->count));
    }
    offer_names(because, file, name ? name : "");
    return swi_abandon(subject, swi_error_finish(&draft));
}

static bool check_opened(swi_subject *subject, const sw_site *site, const sw_file *file) {
    swi_begin_loading(subject, site, file && file->path ? file->path : "");
    if (!file)
        swi_abandon(subject, swi_explain_null(&subject->attempt, "file"));
    else if (!file->path)
        swi_decline(subject, SW_VALUE_ERROR, NULL, NULL, "new contents can only be saved", NULL);
    return file && file->path;
}

sw_tensor *sw_file_load_at(const sw_site *site, sw_file *file, const char *name) {
    swi_subject subject;
    swi_entry *entry = NULL;
    if (check_opened(&subject, site, file) && (!name || swi_find_tensor(file, name, &entry))) {
        if (!name && file->count == 1)
            entry = file->tensors[0].entry;
        if (entry)
            return load_entry(site, file, entry);
        explain_name(&subject, file, name);
    }
    return swi_tensor_failing(swi_outcome(&subject, false));
}

sw_tensor *sw_file_load_node_at(const sw_site *site, sw_file *file, const sw_node *node) {
    swi_subject subject;
    if (check_opened(&subject, site, file)) {
        if (node && node->kind == SW_NODE_TENSOR && node->entry->payload)
            return load_entry(site, file, node->entry);
        swi_decline(&subject, SW_TYPE_ERROR, NULL, NULL, "the node is not a tensor of it", NULL);
    }
    return swi_tensor_failing(swi_outcome(&subject, false));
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
