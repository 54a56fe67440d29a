/* The public calls, which choose the format: by content to load, and by extension to save. */
#include <string.h>
#include <strings.h>

#include "io/content.h"
#include "io/npy.h"
#include "tensor/access.h"

static swi_call call_on_path(const char *form, const char *verb, const char *path) {
    return (swi_call){
        .form = form, .verb = verb, .extra = path, .extra_size = path ? strlen(path) + 1 : 0};
}

sw_tensor *sw_load_with_at(const sw_site *site, const char *path, sw_load_mode mode) {
    swi_call call = call_on_path("load(%s)", "load", path);
    swi_file file = {{site, &call, NULL}, path};
    if (!path)
        return swi_tensor_failing(swi_explain_null(&file.attempt, "path"));
    if ((unsigned)mode > SW_LOAD_META)
        return swi_tensor_failing(SWI_FAIL(&file.attempt, .category = SW_VALUE_ERROR,
                                           .reason = "{0} is not a load mode",
                                           .facts = {(int)mode}));
    swi_input input;
    int number = swi_input_open(&input, path);
    if (number)
        return swi_tensor_failing(swi_file_system_error(&file, number));
    const char *objection = swi_content_objection(swi_recognise(input.head, input.head_size));
    sw_tensor *tensor = objection
                            ? swi_tensor_failing(swi_file_content_error(&file, objection, NULL))
                            : swi_npy_load(&file, &input, mode);
    swi_input_close(&input);
    return tensor;
}

sw_tensor *sw_load_at(const sw_site *site, const char *path) {
    return sw_load_with_at(site, path, SW_LOAD_READ);
}

static sw_error *explain_extension(const swi_file *file) {
    sw_error draft;
    swi_file_draft(&draft, file, SW_VALUE_ERROR, SW_BAD_ARGUMENT);
    swi_text_add(&draft.finding.because,
                 "the extension chooses the format, and this version writes only .npy\n"
                 "give a name that ends in .npy");
    return swi_error_finish(&draft);
}

sw_error *sw_save_at(const sw_site *site, const sw_tensor *tensor, const char *path) {
    swi_call call = call_on_path("save(%s)", "save", path);
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_error *error = swi_check_readable(&attempt, tensor);
    if (error)
        return error;
    if (!path)
        return swi_explain_null(&attempt, "path");
    swi_file file = {{site, &call, NULL}, path};
    const char *extension = strrchr(path, '.');
    if (!extension || strcasecmp(extension, ".npy") != 0)
        return explain_extension(&file);
    return swi_npy_save(&file, tensor);
}
