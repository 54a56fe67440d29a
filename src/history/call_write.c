/* Writing a call as the code that a PyTorch user would type. */
#include <string.h>

#include "base/escape.h"
#include "history/call.h"
#include "layout/part.h"

const char *swi_call_form(const swi_call *call) {
    return call->form ? call->form : call->op && call->op->form ? call->op->form : "";
}

const char *swi_call_verb(const swi_call *call) {
    return call->verb ? call->verb : call->op && call->op->verb ? call->op->verb : "use";
}

static void write_slice(swi_text *text, const sw_subscript *slice) {
    if (slice->start != SW_OMITTED)
        swi_text_int(text, slice->start);
    swi_text_add(text, ":");
    if (slice->stop != SW_OMITTED)
        swi_text_int(text, slice->stop);
    if (slice->step != SW_OMITTED && slice->step != 1)
        swi_text_fill(text, ":{0}", &slice->step);
}

static void write_subscripts(swi_text *text, sw_subscripts subscripts) {
    if (subscripts.count == 0 || !subscripts.values || subscripts.count > SWI_MAX_SUBSCRIPTS) {
        swi_text_add(text, subscripts.count ? "..." : "()");
        return;
    }
    for (size_t i = 0; i < subscripts.count; i++) {
        const sw_subscript *item = &subscripts.values[i];
        swi_text_add(text, i ? ", " : "");
        if (item->kind == SW_SUBSCRIPT_INTEGER)
            swi_text_int(text, item->start);
        else if (item->kind == SW_SUBSCRIPT_SLICE)
            write_slice(text, item);
        else if (item->kind == SW_SUBSCRIPT_TENSOR) /* A step keeps only this flag. */
            swi_text_add(text, item->start ? "mask" : "index");
        else
            swi_text_add(text, item->kind == SW_SUBSCRIPT_NEW_AXIS ? "None" : "...");
    }
}

/* Leaves out the format that the call would use unasked. */
static void write_format(swi_text *text, char letter, int64_t format, bool is_first) {
    if (format == SW_PRESERVE_FORMAT || (format == SW_CONTIGUOUS_FORMAT && letter == 'm'))
        return;
    const char *name = sw_memory_format_name((sw_memory_format)format);
    swi_text_printf(text, "%smemory_format=torch.%s", is_first ? "" : ", ", name ? name : "?");
}

static void write_list(swi_text *text, char letter, sw_dims list) {
    if (letter == 't' || list.count == 0 || (letter == 'o' && list.count != 1))
        swi_text_tuple(text, list);
    else
        swi_text_list(text, list);
}

static void write_keywords(swi_text *text, const swi_call *call) {
    const swi_keyword *keywords = call->extra;
    for (size_t i = 0; keywords && i < call->extra_size / sizeof *keywords; i++) {
        swi_text_printf(text, ", %s%s", keywords[i].name, keywords[i].count ? "=" : "");
        if (keywords[i].count)
            write_list(text, 'o', sw_dims_of(keywords[i].values, keywords[i].count));
    }
}

void swi_call_write(swi_text *text, const sw_site *site, const swi_call *call) {
    if (site && site->spelling) {
        swi_text_add(text, site->spelling);
        return;
    }
    const int64_t *number = call->numbers;
    const sw_dims *list = call->lists;
    const sw_scalar *scalar = call->extra;
    for (const char *form = swi_call_form(call); *form; form++) {
        if (*form != '%') {
            swi_text_add_bytes(text, form, 1);
            continue;
        }
        char letter = *++form;
        if (letter == 'i' || letter == 'a')
            swi_text_int(text, *number++);
        else if (letter == 'd' || letter == 'n')
            swi_text_fill(text, letter == 'd' ? "torch.{0:dtype}" : "{0:dtype}", number++);
        else if (letter == 'm' || letter == 'p')
            write_format(text, letter, *number++, form[-2] == '(');
        else if (letter == 'x')
            write_subscripts(text, swi_call_subscripts(call));
        else if (letter == 'k')
            write_keywords(text, call);
        else if (letter == 's')
            swi_text_quoted(text, call->extra ? call->extra : "");
        else if (letter == 'v' && scalar)
            swi_text_scalar(text, *scalar++);
        else
            write_list(text, letter, *list++);
    }
}

void swi_call_write_name(swi_text *text, const sw_site *site, const swi_call *call) {
    const char *code = site && site->spelling ? site->spelling : swi_call_form(call);
    if (code[0] == '[')
        swi_text_add(text, strchr(code, '=') ? "setitem" : "getitem");
    else
        swi_text_add_bytes(text, code, strcspn(code, "("));
}
