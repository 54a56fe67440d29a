/* Saving: choosing the format and the tensors, and refusing what the format cannot hold. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/struct_size.h"
#include "explain/fix.h"
#include "io/formats.h"
#include "io/numpy/header.h"
#include "tensor/access.h"

enum {
    MOST_NAMED = 10 /* tensors that lose values */
};

typedef struct format {
    const char *names[6]; /* its own, then other extensions */
    bool (*write)(swi_file_writer *writer);
    bool (*has_dtype)(sw_dtype dtype); /* NULL if it has them all */
    const char *lone_name;             /* for contents that are just one tensor */
} format;

static const format formats[] = {
    {{"pt", "pth", "bin", "ckpt", "tar"}, swi_torch_write, NULL, ""},
    {{"safetensors"}, swi_safetensors_write, swi_safetensors_has_dtype, "tensor"},
    {{"npz"}, swi_npz_write, swi_npy_has_dtype, "arr_0"},
    {{"npy"}, swi_npy_write, swi_npy_has_dtype, ""},
};

static const format *choose_format(swi_file_writer *writer) {
    const char *dot = strrchr(writer->io.path, '.'), *stated = writer->options.format;
    const char *wanted = stated ? stated : dot ? dot + 1 : "";
    for (const format *next = formats; next < formats + SWI_COUNT(formats); next++)
        for (const char *const *name = next->names; *name; name++)
            if (strcasecmp(*name, wanted) == 0)
                return next;
    if (stated)
        swi_refuse_name(&writer->io, SW_VALUE_ERROR, stated,
                        "the format %s is not one of npy, npz, safetensors and pt");
    else
        swi_refuse_request(&writer->io, SW_VALUE_ERROR,
                           "the extension chooses the format, and this is not a known one\n"
                           "give a name that ends in .npy, .npz, .safetensors or .pt",
                           NULL);
    return NULL;
}

/* ---- The tensors ---- */

/* Every tensor in memory that is saved comes through here, once, before anything is written.
 * Afterwards only its layout and its pinned storage are used, as other threads may then run. */
static bool admit_tensor(swi_file_writer *writer, const sw_tensor *tensor,
                         swi_saved_tensor *saved) {
    const swi_attempt *saving = &writer->io.attempt;
    swi_attempt attempt = swi_attempt_on(saving->site, saving->call, tensor);
    sw_error *error = swi_check_readable(&attempt, tensor);
    if (error)
        return swi_io_fail(&writer->io, error);
    sw_layout layout;
    swi_step_layout(tensor->step, &layout);
    saved->entry->dtype = tensor->step->dtype;
    saved->pinned = sw_storage_pin(tensor->storage);
    return swi_entry_set_layout(writer->file, saved->entry, &layout);
}

/* Converting several tensors to a float dtype spares those that are not floats, such as indices. */
static sw_dtype dtype_to_write(const swi_file_writer *writer, sw_dtype own) {
    if (writer->options.dtype == SW_OMITTED)
        return own;
    sw_dtype wanted = (sw_dtype)writer->options.dtype;
    bool is_spared = writer->count > 1 && sw_dtype_kind(wanted) == SW_NUMBER_FLOAT &&
                     sw_dtype_kind(own) != SW_NUMBER_FLOAT;
    return is_spared ? own : wanted;
}

static bool explain_dtype(swi_file_writer *writer, const format *chosen,
                          const swi_saved_tensor *saved) {
    sw_error draft;
    swi_io_draft(&draft, &writer->io, SW_TYPE_ERROR, SW_BAD_ARGUMENT);
    swi_text *because = &draft.finding.because;
    swi_text_printf(because, "the .%s format has no %s", chosen->names[0],
                    sw_dtype_name(saved->dtype));
    if (writer->file->root->kind != SW_NODE_TENSOR)
        swi_text_name(because, ", the dtype of ", saved->name);
    swi_text_add(because, swi_safetensors_has_dtype(saved->dtype)
                              ? "\nsave it as .safetensors or .pt, or convert it to float32"
                              : "\nsave it as .pt or .npz");
    swi_proposal widen = {.calls = {swi_to_call(SW_FLOAT32, SW_PRESERVE_FORMAT)},
                          .remark = "float32 holds every value exactly",
                          .same_values = true};
    if (saved->pinned && sw_dtype_kind(saved->entry->dtype) == SW_NUMBER_FLOAT)
        swi_try_fix(swi_search_on(&draft.finding, saved->entry->tensor->step, NULL), widen);
    return swi_io_fail(&writer->io, swi_error_finish(&draft));
}

/* NumPy and safetensors refuse a shape whose other sizes overflow, even if one of them is 0. */
static bool check_empty_shape(swi_file_writer *writer, const swi_saved_tensor *saved) {
    sw_dims shape = swi_entry_shape(saved->entry);
    int64_t nbytes = sw_dtype_size(saved->dtype);
    for (size_t d = 0; d < shape.count; d++)
        if (!swi_multiply(nbytes, swi_max(shape.values[d], 1), &nbytes))
            return swi_refuse_request(&writer->io, SW_VALUE_ERROR,
                                      "the sizes of an empty tensor are past the format's limit\n"
                                      "save it as .pt",
                                      NULL);
    return true;
}

static bool prepare_tensor(swi_file_writer *writer, const format *chosen, swi_saved_tensor *saved) {
    const swi_entry *entry = saved->entry;
    if (!entry->payload && !admit_tensor(writer, entry->tensor, saved))
        return false;
    if (entry->payload && entry->payload->is_absent)
        return swi_refuse_name(&writer->io, SW_RUNTIME_ERROR, saved->name,
                               "tensor %s is a meta tensor, with a layout but no values");
    if (writer->file->root->kind == SW_NODE_TENSOR)
        saved->name = chosen->lone_name;
    saved->dtype = dtype_to_write(writer, entry->dtype);
    if (chosen->has_dtype && !chosen->has_dtype(saved->dtype))
        return explain_dtype(writer, chosen, saved);
    int64_t count;
    swi_count_elements(swi_entry_shape(entry), &count);
    saved->nbytes = swi_multiply_saturating(count, sw_dtype_size(saved->dtype));
    if (saved->nbytes > INT64_MAX / 2 - writer->total)
        return swi_io_fail_errno(&writer->io, EFBIG);
    writer->total += saved->nbytes;
    return count || chosen->write == swi_torch_write || check_empty_shape(writer, saved);
}

static bool choose_tensors(swi_file_writer *writer) {
    const sw_file *file = writer->file;
    const char *only = writer->options.only;
    writer->tensors = swi_allocate_zeroed(file->count, sizeof *writer->tensors);
    if (!writer->tensors)
        return false;
    for (size_t i = 0; i < file->count; i++)
        if (!only || fnmatch(only, file->tensors[i].name, 0) == 0)
            writer->tensors[writer->count++] = (swi_saved_tensor){
                .name = file->tensors[i].name, .entry = file->tensors[i].entry, .position = i};
    return !only || writer->count ||
           swi_refuse_name(&writer->io, SW_VALUE_ERROR, only,
                           "the pattern %s matches no tensor's whole name\n`stridewise inspect` "
                           "lists the names");
}

/* Checks that the contents can be written as nothing but tensors by name. */
static bool check_flat(swi_file_writer *writer) {
    const sw_file *file = writer->file;
    if (file->plain_value && !writer->options.only)
        return swi_refuse_name(&writer->io, SW_TYPE_ERROR, file->plain_value,
                               "this format holds only tensors, and %s is not one\nleave it out, "
                               "make it a tensor, or save it all as .pt");
    if (file->has_nul_name)
        return swi_refuse_request(&writer->io, SW_VALUE_ERROR,
                                  "a key holds a NUL character\nsave it as .pt", NULL);
    bool succeeded = true;
    for (swi_saved_tensor *next = writer->tensors;
         succeeded && next < writer->tensors + writer->count; next++) {
        const swi_saved_tensor *first = swi_hash_map_add(&writer->names, next->name, next);
        succeeded = first == next;
        if (first && !succeeded)
            swi_refuse_name(
                &writer->io, SW_VALUE_ERROR, next->name,
                "the name %s would belong to two tensors\nrename one, or save it as .pt");
    }
    return succeeded;
}

/* ---- The whole ---- */

static bool check_arguments(swi_file_writer *writer, const sw_save_options *options) {
    const sw_file *file = writer->file;
    if (!writer->io.path)
        return swi_io_fail(&writer->io, swi_explain_null(&writer->io.attempt, "path"));
    writer->options = (sw_save_options)SW_SAVE_DEFAULTS;
    if (!SWI_COPY_STRUCT(&writer->options, options))
        return swi_io_fail(&writer->io,
                           swi_explain_struct_size(&writer->io.attempt, "SW_SAVE_DEFAULTS"));
    int64_t dtype = writer->options.dtype;
    if (dtype != SW_OMITTED && (dtype < 0 || dtype >= SWI_DTYPE_COUNT))
        return swi_refuse_request(&writer->io, SW_TYPE_ERROR, "{0} is not a dtype", &dtype);
    if (!file || file->is_incomplete)
        return false;
    if (file->is_misused)
        return swi_refuse_request(
            &writer->io, SW_VALUE_ERROR,
            "a value was added wrongly: with the wrong kind, as a second root, to what "
            "is no container, or to an opened file",
            NULL);
    return file->root ||
           swi_refuse_request(&writer->io, SW_VALUE_ERROR, "nothing has been added", NULL);
}

/* A few tensors get a warning each, and the rest share one. */
static bool warn_of_losses(swi_file_writer *writer) {
    swi_losses rest = {0};
    int64_t lossy = 0;
    for (const swi_saved_tensor *next = writer->tensors; next < writer->tensors + writer->count;
         next++) {
        if (!swi_has_losses(&next->losses))
            continue;
        if (++lossy > MOST_NAMED) {
            swi_add_losses(&rest, &next->losses);
            continue;
        }
        swi_text warning = {0};
        swi_write_losses(&warning, &next->losses, next->dtype);
        if (writer->file->root->kind != SW_NODE_TENSOR)
            swi_text_name(&warning, ", in tensor ", next->name);
        if (!swi_file_warn(writer->file, &warning))
            return false;
    }
    if (lossy <= MOST_NAMED)
        return true;
    swi_text warning = {0};
    swi_write_losses(&warning, &rest, (sw_dtype)writer->options.dtype);
    swi_text_fill(&warning, ", in {0} more of the tensors", SWI_FACTS(lossy - MOST_NAMED));
    return swi_file_warn(writer->file, &warning);
}

/* An input that was rewritten during its conversion may have given some old and some new values. */
static bool check_inputs(swi_file_writer *writer) {
    for (const sw_file *file = writer->file; file; file = file->next_shard) {
        int errnum = swi_input_check_unchanged(&file->input);
        if (errnum) {
            swi_io_context source;
            swi_begin_loading(&source, writer->io.attempt.site, file->path);
            swi_io_fail_errno(&source, errnum);
            return swi_io_fail(&writer->io, source.error);
        }
    }
    return true;
}

/* Loading gives such an array as a placeholder, so only a conversion has to warn, and only once. */
static bool warn_of_opaque_arrays(sw_file *file) {
    if (!file->opaque_count)
        return true;
    swi_text warning = {0};
    swi_text_name(&warning, "NumPy array ", file->opaque_name);
    swi_text_add(&warning, " holds what no tensor can, such as strings or a mask, so it is not "
                           "written as an array");
    if (file->opaque_count > 1)
        swi_text_fill(&warning, ", and the same goes for {0} more",
                      SWI_FACTS(file->opaque_count - 1));
    if (!swi_file_omit(file, &warning))
        return false;
    file->opaque_count = 0;
    return true;
}

static bool replaces_input(const swi_file_writer *writer) {
    for (const sw_file *file = writer->file; file && !writer->options.write;
         file = file->next_shard)
        if (swi_input_is_at(&file->input, writer->io.path))
            return true;
    return false;
}

/* A warning is not enough when the only copy of what is left out would be replaced. */
static bool check_input_survives(swi_file_writer *writer) {
    if (!writer->file->omission || !replaces_input(writer))
        return true;
    sw_error draft;
    swi_io_draft(&draft, &writer->io, SW_VALUE_ERROR, SW_BAD_ARGUMENT);
    swi_text_printf(&draft.finding.because,
                    "it would replace its own input, and lose a part of it: %s\n"
                    "save it under another name",
                    writer->file->omission);
    return swi_io_fail(&writer->io, swi_error_finish(&draft));
}

static bool save(swi_file_writer *writer) {
    const sw_file *file = writer->file;
    const format *chosen = choose_format(writer);
    if (!chosen || (!file->path && !swi_list_tensors(&writer->io, writer->file)) ||
        !swi_check_any_dtype(&writer->io, file) || !warn_of_opaque_arrays(writer->file) ||
        !check_input_survives(writer) || !choose_tensors(writer))
        return false;
    if (!file->path && file->metadata && chosen->write != swi_safetensors_write)
        return swi_refuse_request(&writer->io, SW_VALUE_ERROR,
                                  "only .safetensors has a place for metadata", NULL);
    for (size_t i = 0; i < writer->count; i++)
        if (!prepare_tensor(writer, chosen, &writer->tensors[i]) ||
            !swi_io_may_continue(&writer->io))
            return false;
    bool is_flat = chosen->write != swi_torch_write || writer->options.only;
    return (!is_flat || check_flat(writer)) && chosen->write(writer) && check_inputs(writer) &&
           warn_of_losses(writer);
}

sw_error *sw_file_save_at(const sw_site *site, sw_file *file, const char *path,
                          const sw_save_options *options) {
    swi_file_writer writer = {.file = file};
    swi_begin_saving(&writer.io, site, path);
    bool succeeded = swi_write_finish(&writer, check_arguments(&writer, options) && save(&writer));
    if (!succeeded && file)
        swi_explain_budget(&writer.io, file);
    for (size_t i = 0; i < writer.count; i++)
        sw_storage_unpin(writer.tensors[i].pinned);
    swi_free(writer.tensors);
    swi_hash_map_free(&writer.names);
    return swi_io_outcome(&writer.io, succeeded);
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
