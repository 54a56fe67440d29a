/* What the targets for whole files share: all that a user would do with one. */
#ifndef FUZZ_FILES_H
#define FUZZ_FILES_H

#include <errno.h>

#include "base/text.h"
#include "fuzz.h"

/* An expanded tensor can be of any size, so this refuses more than a little. */
static inline int collect(void *context, const void *bytes, int64_t count) {
    swi_text *text = context;
    if (text->length + (size_t)count > 1 << 18)
        return EFBIG;
    swi_text_add_bytes(text, bytes, (size_t)count);
    return 0;
}

static inline void load_each(sw_file *file) {
    for (size_t i = 0; i < sw_file_count(file) && i < 100; i++) {
        SW_AUTO sw_tensor *tensor = sw_file_load(file, sw_file_name(file, i));
        sw_scalar last;
        if (sw_numel(tensor) && sw_tensor_device(tensor) == SW_CPU)
            require(!sw_elements(tensor, sw_numel(tensor) - 1, 1, &last), "a tensor has values");
    }
}

static inline void convert(sw_file *file, const char *path) {
    swi_text saved = {0};
    sw_save_options options = SW_SAVE_DEFAULTS;
    options.write = collect;
    options.context = &saved;
    sw_file *again = NULL;
    sw_error *error = sw_file_save(file, path, &options);
    if (!error)
        error = sw_file_open_bytes(saved.data, saved.length, SW_LOAD_READ, &again);
    require(!again || !sw_file_count(file) == !sw_file_count(again), "a conversion has tensors");
    sw_error_release(error);
    sw_file_release(again);
    swi_text_free(&saved);
}

static inline void use_file(const void *bytes, size_t count) {
    static const char *const paths[] = {"a.pt", "a.safetensors", "a.npz"};
    sw_file *file;
    sw_error *error = sw_file_open_bytes(bytes, count, SW_LOAD_READ, &file);
    require(!error != !file, "there is a file or an error");
    sw_error_release(error);
    if (!file)
        return;
    sw_free(count % 2 ? sw_file_text(file) : sw_file_json(file));
    sw_error_release(sw_file_check_root(file));
    load_each(file);
    convert(file, paths[count % 3]);
    sw_file_release(file);
}

#endif
