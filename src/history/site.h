/* Keeping and resolving call sites. */
#ifndef SWI_HISTORY_SITE_H
#define SWI_HISTORY_SITE_H

#include "base/text.h"

/* Copies `site`, which may be NULL. The copy holds a count on its source until it is dropped. */
static inline sw_site swi_site_keep(const sw_site *site) {
    if (site && site->source_type)
        site->source_type->retain(site->source);
    return site ? *site : (sw_site){0};
}

static inline void swi_site_drop(const sw_site *site) {
    if (site->source_type)
        site->source_type->release(site->source);
}

/* Appends the file's name and returns the line; nothing and 0 if the place is unknown. */
int64_t swi_site_resolve(const sw_site *site, swi_text *file);

/* Copies `site`, which may be NULL, and gives it `spelling` unless it has one of its own. */
static inline sw_site swi_site_spelt(const sw_site *site, const char *spelling) {
    sw_site spelt = site ? *site : (sw_site){0};
    spelt.spelling = spelt.spelling ? spelt.spelling : spelling;
    return spelt;
}

#endif
