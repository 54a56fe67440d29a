#include "history/site.h"

#include "base/count.h"
#include "base/memory.h"

struct sw_source {
    swi_count count;
    sw_resolver *resolve;
    sw_deleter *deleter;
    void *context;
};

sw_source *sw_source_new(sw_resolver *resolve, sw_deleter *deleter, void *context) {
    sw_source *source = swi_allocate(sizeof *source);
    if (source)
        *source = (sw_source){1, resolve, deleter, context};
    return source;
}

sw_source *sw_source_retain(const sw_source *source) {
    if (source)
        swi_count_up(&source->count);
    return (sw_source *)source;
}

void sw_source_release(sw_source *source) {
    if (!source || !swi_count_down(&source->count))
        return;
    if (source->deleter)
        source->deleter(source->context);
    swi_free(source);
}

sw_site swi_site_keep(const sw_site *site) {
    if (!site)
        return (sw_site){0};
    sw_source_retain(site->source);
    return *site;
}

void swi_site_drop(sw_site *site) {
    sw_source_release(site->source);
}

int64_t swi_site_resolve(const sw_site *site, swi_text *file) {
    if (site && site->source && site->source->resolve) {
        char name[4096] = "";
        int64_t line = site->source->resolve(site->source->context, site->line, name, sizeof name);
        name[sizeof name - 1] = '\0';
        swi_text_add(file, name);
        return line;
    }
    if (!site || !site->file)
        return 0;
    swi_text_add(file, site->file);
    return site->line;
}
