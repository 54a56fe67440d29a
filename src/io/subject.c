#include "io/subject.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/escape.h"

static void begin(swi_subject *subject, const sw_site *site, const char *form, const char *verb,
                  const char *path) {
    *subject = (swi_subject){.call = {.form = form,
                                      .verb = verb,
                                      .extra = path,
                                      .extra_size = path ? strlen(path) + 1 : 0},
                             .attempt = {.site = site, .call = &subject->call, .input = NULL},
                             .path = path};
}

void swi_begin_loading(swi_subject *subject, const sw_site *site, const char *path) {
    begin(subject, site, "load(%s)", "load", path);
}

void swi_begin_saving(swi_subject *subject, const sw_site *site, const char *path) {
    begin(subject, site, "save(%s)", "save", path);
}

sw_error *swi_outcome(swi_subject *subject, bool succeeded) {
    if (!succeeded && !subject->error)
        swi_system_failed(subject, ENOMEM);
    return subject->error;
}

void swi_subject_draft(sw_error *draft, const swi_subject *subject, sw_category category,
                       sw_kind kind) {
    swi_error_begin(draft, &subject->attempt, category, kind);
    swi_text_printf(&draft->finding.message, "cannot %s ", subject->call.verb);
    swi_text_quoted(&draft->finding.message, subject->path);
}

void swi_text_name(swi_text *text, const char *name) {
    char start[300];
    bool is_long = strnlen(name, 257) > 256;
    snprintf(start, sizeof start, "%.256s%s", name, is_long ? "..." : "");
    swi_text_quoted(text, start);
}

bool swi_abandon(swi_subject *subject, sw_error *error) {
    if (subject->error)
        sw_error_release(error);
    else
        subject->error = error;
    return false;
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

bool swi_system_failed(swi_subject *subject, int number) {
    sw_error draft;
    if (number == ENOMEM)
        swi_subject_draft(&draft, subject, SW_MEMORY_ERROR, SW_OUT_OF_MEMORY);
    else
        swi_subject_draft(&draft, subject, SW_IO_ERROR, SW_BAD_FILE);
    draft.number = number;
    swi_text_printf(&draft.finding.because, "%s%s", strerror(number), advice_for(number));
    return swi_abandon(subject, swi_error_finish(&draft));
}

static bool explain(swi_subject *subject, sw_error *draft, const char *what, const char *name,
                    const char *reason, const int64_t *facts) {
    swi_text *because = &draft->finding.because;
    if (name) {
        swi_text_printf(because, "%s ", what);
        swi_text_name(because, name);
        swi_text_add(because, reason[0] == ':' ? "" : " ");
    }
    swi_text_fill(because, reason, facts);
    return swi_abandon(subject, swi_error_finish(draft));
}

bool swi_reject_part(swi_subject *subject, const char *what, const char *name, const char *reason,
                     const int64_t *facts) {
    sw_error draft;
    swi_subject_draft(&draft, subject, SW_VALUE_ERROR, SW_BAD_FILE);
    return explain(subject, &draft, what, name, reason, facts);
}

bool swi_reject(swi_subject *subject, const char *reason, const int64_t *facts) {
    return swi_reject_part(subject, NULL, NULL, reason, facts);
}

bool swi_decline(swi_subject *subject, sw_category category, const char *what, const char *name,
                 const char *reason, const int64_t *facts) {
    sw_error draft;
    swi_subject_draft(&draft, subject, category, SW_BAD_ARGUMENT);
    return explain(subject, &draft, what, name, reason, facts);
}
