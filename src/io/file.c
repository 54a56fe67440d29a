#include "io/file.h"

#include <errno.h>
#include <string.h>

#include "base/escape.h"

void swi_file_draft(sw_error *draft, const swi_file *file, sw_category category, sw_kind kind) {
    swi_error_begin(draft, &file->attempt, category, kind);
    swi_text_printf(&draft->finding.message, "cannot %s ", swi_call_verb(file->attempt.call));
    swi_text_quoted(&draft->finding.message, file->path);
}

static const char *advice_for(int number) {
    switch (number) {
    case ENOENT:
        return "; check the path, and that its folder exists";
    case EISDIR:
        return "; give the path of a file inside that folder";
    case EACCES:
        return "; check the permissions of the file and of its folder";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "; make room, or save to another disk";
    default:
        return "";
    }
}

sw_error *swi_file_system_error(const swi_file *file, int number) {
    sw_error draft;
    if (number == ENOMEM)
        swi_file_draft(&draft, file, SW_MEMORY_ERROR, SW_OUT_OF_MEMORY);
    else
        swi_file_draft(&draft, file, SW_IO_ERROR, SW_BAD_FILE);
    draft.number = number;
    swi_text_printf(&draft.finding.because, "%s%s", strerror(number), advice_for(number));
    return swi_error_finish(&draft);
}

sw_error *swi_file_content_error(const swi_file *file, const char *reason, const int64_t *facts) {
    sw_error draft;
    swi_file_draft(&draft, file, SW_VALUE_ERROR, SW_BAD_FILE);
    swi_text_fill(&draft.finding.because, reason, facts);
    return swi_error_finish(&draft);
}
