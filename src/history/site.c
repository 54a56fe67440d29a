#include "history/site.h"

int64_t swi_site_resolve(const sw_site *site, swi_text *file) {
    if (site && site->source_type) {
        char name[4096] = "";
        int64_t line = site->source_type->resolve(site->source, site->line, name, sizeof name);
        name[sizeof name - 1] = '\0';
        swi_text_add(file, name);
        return line;
    }
    if (!site || !site->file)
        return 0;
    swi_text_add(file, site->file);
    return site->line;
}
