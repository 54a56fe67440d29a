/* The places that findings and reports name. */
#include <stdatomic.h>

#include <stridewise/positions.h>

#include "base/escape.h"
#include "base/struct_size.h"
#include "explain/finding.h"
#include "explain/render.h"
#include "history/site.h"

static void update_view(swi_place *place, int64_t line) {
    place->view = (sw_place){.op = swi_text_string(&place->op),
                             .code = swi_text_string(&place->code),
                             .file = swi_text_string(&place->file),
                             .line = line,
                             .module = swi_text_string(&place->module),
                             .source = swi_text_string(&place->source)};
}

static void add_if_any(swi_text *text, const char *string) {
    if (string && *string)
        swi_text_add(text, string);
}

/* Inside a layer the operation says more, and the layer is named anyway. */
static const char *called_at(const sw_site *site) {
    const sw_source_type *type = site && !site->module ? site->source_type : NULL;
    bool knows = type && type->struct_size >= SWI_END_OF(sw_source_type, called) && type->called;
    return knows ? type->called(site->source, site->line) : NULL;
}

void swi_place_set(swi_place *place, const sw_site *site, const swi_call *call) {
    swi_call_write_name(&place->op, site, call);
    const char *called = called_at(site);
    if (called)
        swi_text_add(&place->code, called);
    else
        swi_call_write(&place->code, site, call);
    add_if_any(&place->module, site ? site->module : NULL);
    update_view(place, swi_site_resolve(site, &place->file));
}

void swi_place_name(swi_place *place, const sw_site *site, const char *form) {
    swi_call_write_name(&place->op, site, &(swi_call){.form = form});
    swi_text_add_text(&place->code, &place->op);
    add_if_any(&place->module, site ? site->module : NULL);
    update_view(place, swi_site_resolve(site, &place->file));
}

void swi_place_copy(swi_place *place, const sw_place *original) {
    add_if_any(&place->op, original->op);
    add_if_any(&place->code, original->code);
    add_if_any(&place->file, original->file);
    add_if_any(&place->module, original->module);
    add_if_any(&place->source, original->source);
    update_view(place, original->line);
}

bool swi_place_failed(const swi_place *place) {
    return place->op.failed || place->code.failed || place->file.failed || place->module.failed ||
           place->source.failed;
}

void swi_place_free(swi_place *place) {
    swi_text_free(&place->op);
    swi_text_free(&place->code);
    swi_text_free(&place->file);
    swi_text_free(&place->module);
    swi_text_free(&place->source);
}

static sw_cell_finder *_Atomic cell_finder;

void sw_set_cell_finder(sw_cell_finder *finder) {
    atomic_store(&cell_finder, finder);
}

void swi_render_position(swi_text *text, const sw_place *place) {
    if (!*place->file)
        return;
    sw_cell_finder *find_cell = atomic_load(&cell_finder);
    int64_t cell = find_cell ? find_cell(place->file) : -1;
    if (cell >= 0)
        swi_text_fill(text, "In [{0}]", &cell);
    else
        swi_text_plain(text, place->file);
    if (place->line)
        swi_text_fill(text, cell >= 0 ? ", line {0}" : ":{0}", &place->line);
}

char *sw_position_text(const char *file, int64_t line) {
    swi_text text = {0};
    swi_render_position(&text, &(sw_place){.file = file ? file : "", .line = line});
    return swi_text_finish(&text);
}
