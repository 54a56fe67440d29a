/* Saving: choosing the format and the tensors, and refusing what the format cannot hold. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/struct_size.h"
#include "explain/fix.h"
#include "io/formats.h"
#include "io/npy_descr.h"
#include "tensor/access.h"

typedef struct format {
    const char *names[6]; /* its own, then other extensions */
    bool (*write)(swi_saver *saver);
    bool (*has_dtype)(sw_dtype dtype); /* NULL if it has them all */
    const char *lone_name;             /* for contents that are just one tensor */
} format;

static const format formats[] = {
    {{"pt", "pth", "bin", "ckpt", "tar"}, swi_torch_write, NULL, ""},
    {{"safetensors"}, swi_safetensors_write, swi_safetensors_has_dtype, "tensor"},
    {{"npz"}, swi_npz_write, swi_npy_has_dtype, "arr_0"},
    {{"npy"}, swi_npy_write, swi_npy_has_dtype, ""},
};

static bool decline(swi_saver *saver, sw_category category, const char *reason) {
    return swi_decline(&saver->subject, category, NULL, NULL, reason, NULL);
}

static const format *choose_format(swi_saver *saver) {
    const char *dot = strrchr(saver->subject.path, '.'), *stated = saver->options.format;
    const char *wanted = stated ? stated : dot ? dot + 1 : "";
    for (const format *next = formats; next < formats + SWI_COUNT(formats); next++)
        for (const char *const *name = next->names; *name; name++)
            if (strcasecmp(*name, wanted) == 0)
                return next;
    if (stated)
        swi_decline(&saver->subject, SW_VALUE_ERROR, "the format", stated,
                    "is not one of npy, npz, safetensors and pt", NULL);
    else
        decline(saver, SW_VALUE_ERROR,
                "the extension chooses the format, and this is not a known one\n"
                "give a name that ends in .npy, .npz, .safetensors or .pt");
    return NULL;
}

/* ---- The tensors ---- */

/* Every tensor in memory that is saved comes through here, once, before anything is written.
 * Afterwards only its layout and its pinned storage are used, as other threads may then run. */
static bool admit_tensor(swi_saver *saver, const sw_tensor *tensor, swi_saved *saved) {
    const swi_attempt *saving = &saver->subject.attempt;
    swi_attempt attempt = swi_attempt_on(saving->site, saving->call, tensor);
    sw_error *error = swi_check_readable(&attempt, tensor);
    if (error)
        return swi_abandon(&saver->subject, error);
    sw_layout layout;
    swi_step_layout(tensor->step, &layout);
    saved->entry->dtype = tensor->step->dtype;
    saved->pinned = sw_storage_pin(tensor->storage);
    return swi_entry_set_layout(saver->file, saved->entry, &layout);
}

static sw_dtype dtype_to_write(const swi_saver *saver, sw_dtype own) {
    if (saver->options.dtype == SW_OMITTED)
        return own;
    sw_dtype wanted = (sw_dtype)saver->options.dtype;
    bool is_spared = saver->count > 1 && sw_dtype_kind(wanted) == SW_NUMBER_FLOAT &&
                     sw_dtype_kind(own) != SW_NUMBER_FLOAT;
    return is_spared ? own : wanted;
}

static bool explain_dtype(swi_saver *saver, const format *chosen, const swi_saved *saved) {
    sw_error draft;
    swi_subject_draft(&draft, &saver->subject, SW_TYPE_ERROR, SW_BAD_ARGUMENT);
    swi_text *because = &draft.finding.because;
    swi_text_printf(because, "the .%s format has no %s", chosen->names[0],
                    sw_dtype_name(saved->dtype));
    if (saver->file->root->kind != SW_NODE_TENSOR) {
        swi_text_add(because, ", the dtype of ");
        swi_text_name(because, saved->name);
    }
    swi_text_add(because, swi_safetensors_has_dtype(saved->dtype)
                              ? "\nsave it as .safetensors or .pt, or convert it to float32"
                              : "\nsave it as .pt or .npz");
    swi_proposal widen = {.calls = {{.rule = SWI_RULE_TO, .numbers = {SW_FLOAT32}}},
                          .count = 1,
                          .remark = "float32 holds every value exactly",
                          .same_values = true};
    if (saved->pinned && sw_dtype_kind(saved->entry->dtype) == SW_NUMBER_FLOAT)
        swi_try_fix(&draft.finding, saved->entry->tensor->step, &widen);
    return swi_abandon(&saver->subject, swi_error_finish(&draft));
}

static bool prepare_tensor(swi_saver *saver, const format *chosen, swi_saved *saved) {
    const swi_entry *entry = saved->entry;
    if (!entry->payload && !admit_tensor(saver, entry->tensor, saved))
        return false;
    if (entry->payload && entry->payload->is_absent)
        return swi_decline(&saver->subject, SW_RUNTIME_ERROR, "tensor", saved->name,
                           "is a meta tensor, with a layout but no values", NULL);
    if (saver->file->root->kind == SW_NODE_TENSOR)
        saved->name = chosen->lone_name;
    saved->dtype = dtype_to_write(saver, entry->dtype);
    if (chosen->has_dtype && !chosen->has_dtype(saved->dtype))
        return explain_dtype(saver, chosen, saved);
    int64_t count;
    swi_count_elements(sw_dims_of(entry->dims, (size_t)entry->rank), &count);
    saved->nbytes = swi_multiply_saturating(count, sw_dtype_size(saved->dtype));
    if (saved->nbytes > INT64_MAX / 2 - saver->total)
        return swi_system_failed(&saver->subject, EFBIG);
    saver->total += saved->nbytes;
    return true;
}

static bool choose_tensors(swi_saver *saver) {
    const sw_file *file = saver->file;
    const char *only = saver->options.only;
    saver->tensors = swi_allocate_zeroed(file->count, sizeof *saver->tensors);
    if (!saver->tensors)
        return false;
    for (size_t i = 0; i < file->count; i++)
        if (!only || fnmatch(only, file->tensors[i].name, 0) == 0)
            saver->tensors[saver->count++] = (swi_saved){
                .name = file->tensors[i].name, .entry = file->tensors[i].entry, .position = i};
    return !only || saver->count ||
           swi_decline(&saver->subject, SW_VALUE_ERROR, "the pattern", only,
                       "matches no tensor's whole name\n`stridewise inspect` lists the names",
                       NULL);
}

/* For contents that are written as tensors by name. */
static bool check_flat(swi_saver *saver) {
    const sw_file *file = saver->file;
    if (file->plain_value && !saver->options.only)
        return swi_decline(&saver->subject, SW_TYPE_ERROR, "this format holds only tensors, and",
                           file->plain_value,
                           "is not one\nleave it out, make it a tensor, or save it all as .pt",
                           NULL);
    if (file->has_nul_name)
        return decline(saver, SW_VALUE_ERROR, "a key holds a NUL character\nsave it as .pt");
    swi_lookup names = {0};
    bool succeeded = true;
    for (swi_saved *next = saver->tensors; succeeded && next < saver->tensors + saver->count;
         next++) {
        const swi_saved *first = swi_lookup_add(&names, next->name, next);
        succeeded = first == next;
        if (first && !succeeded)
            swi_decline(&saver->subject, SW_VALUE_ERROR, "the name", next->name,
                        "would belong to two tensors\nrename one, or save it as .pt", NULL);
    }
    swi_lookup_free(&names);
    return succeeded;
}

/* ---- The whole ---- */

static bool check_arguments(swi_saver *saver, const sw_save_options *options) {
    const sw_file *file = saver->file;
    if (!saver->subject.path)
        return swi_abandon(&saver->subject, swi_explain_null(&saver->subject.attempt, "path"));
    saver->options = (sw_save_options)SW_SAVE_DEFAULTS;
    if (!SWI_COPY_STRUCT(&saver->options, options))
        return swi_abandon(&saver->subject,
                           swi_explain_struct_size(&saver->subject.attempt, "SW_SAVE_DEFAULTS"));
    int64_t dtype = saver->options.dtype;
    if (dtype != SW_OMITTED && (dtype < 0 || dtype >= SWI_DTYPE_COUNT))
        return swi_decline(&saver->subject, SW_TYPE_ERROR, NULL, NULL, "{0} is not a dtype",
                           &dtype);
    if (!file || file->is_incomplete)
        return false;
    if (file->is_misused)
        return decline(saver, SW_VALUE_ERROR,
                       "a value was added wrongly: with the wrong kind, as a second root, to what "
                       "is no container, or to an opened file");
    return file->root || decline(saver, SW_VALUE_ERROR, "nothing has been added");
}

static bool save(swi_saver *saver) {
    const sw_file *file = saver->file;
    const format *chosen = choose_format(saver);
    if (!chosen || (!file->path && !swi_list_tensors(&saver->subject, saver->file)) ||
        !choose_tensors(saver))
        return false;
    if (!file->path && file->metadata && chosen->write != swi_safetensors_write)
        return decline(saver, SW_VALUE_ERROR, "only .safetensors has a place for metadata");
    for (size_t i = 0; i < saver->count; i++)
        if (!prepare_tensor(saver, chosen, &saver->tensors[i]))
            return false;
    bool is_flat = chosen->write != swi_torch_write || saver->options.only;
    return (!is_flat || check_flat(saver)) && chosen->write(saver);
}

sw_error *sw_file_save_at(const sw_site *site, sw_file *file, const char *path,
                          const sw_save_options *options) {
    swi_saver saver = {.file = file};
    swi_begin_saving(&saver.subject, site, path);
    bool succeeded = swi_saver_finish(&saver, check_arguments(&saver, options) && save(&saver));
    for (size_t i = 0; i < saver.count; i++)
        sw_storage_unpin(saver.tensors[i].pinned);
    swi_free(saver.tensors);
    return swi_outcome(&saver.subject, succeeded);
}

sw_error *sw_save_at(const sw_site *site, const sw_tensor *tensor, const char *path) {
    if (tensor && tensor->error)
        return sw_error_retain(tensor->error);
    sw_file *file = sw_file_new();
    sw_file_add_tensor(file, NULL, tensor);
    sw_error *error = sw_file_save_at(site, file, path, NULL);
    sw_file_release(file);
    return error;
}
