#include "repr.h"

#include <string.h>

#include "base/escape.h"

int64_t swi_next_piece_shown(int64_t index, int64_t count) {
    bool skips = count > SWI_MOST_PIECES_SHOWN && index + 1 == SWI_EDGE_PIECES;
    return skips ? count - SWI_EDGE_PIECES : index + 1;
}

/* Lines after the first are indented past the `depth` brackets that are open. */
static void write_tensor(swi_text *text, const sw_tensor *tensor, int depth) {
    char *repr = sw_failed(tensor) ? NULL : sw_repr(tensor, NULL);
    text->failed |= !repr;
    for (const char *byte = repr; byte && *byte; byte++) {
        swi_text_add_bytes(text, byte, 1);
        if (byte[0] == '\n' && byte[1] != '\n')
            swi_text_repeat(text, ' ', depth);
    }
    sw_free(repr);
}

static void write_pieces(swi_text *text, const sw_pieces *pieces) {
    int64_t count = sw_pieces_count(pieces);
    swi_text_add(text, "(");
    for (int64_t i = 0, next; i < count; i = next) {
        SW_AUTO sw_tensor *piece = sw_pieces_get(pieces, i);
        write_tensor(text, piece, 1);
        next = swi_next_piece_shown(i, count);
        if (next > i + 1)
            swi_text_fill(text, ",\n ... {0} more ...", SWI_FACTS(next - i - 1));
        swi_text_add(text, next < count ? ",\n " : count == 1 ? "," : "");
    }
    swi_text_add(text, ")");
}

static void write_value(swi_text *text, const swi_value *value, int depth);

static void write_items(swi_text *text, const swi_value *sequence, int depth, const char *open,
                        const char *close) {
    swi_text_add(text, open);
    for (size_t i = 0; i < sequence->count; i++) {
        if (i > 0 && sequence->items[i].type == SWI_VALUE_TENSOR)
            swi_text_printf(text, ",\n%*s", depth + 1, "");
        else if (i > 0)
            swi_text_add(text, ", ");
        write_value(text, &sequence->items[i], depth + 1);
    }
    swi_text_add(text, close);
}

static void write_value(swi_text *text, const swi_value *value, int depth) {
    switch (value->type) {
    case SWI_VALUE_NUMBER:
    case SWI_VALUE_HUGE_INTEGER:
        swi_text_scalar(text, value->number);
        break;
    case SWI_VALUE_STRING:
        swi_text_plain(text, value->string);
        break;
    case SWI_VALUE_DTYPE:
        swi_text_printf(text, "torch.%s", sw_dtype_name(value->dtype));
        break;
    case SWI_VALUE_FORMAT:
        swi_text_printf(text, "torch.%s", sw_memory_format_name(value->format));
        break;
    case SWI_VALUE_TENSOR:
        write_tensor(text, value->tensor, depth);
        break;
    case SWI_VALUE_OTHER:
        swi_text_plain(text, ((const swi_opaque *)(const void *)value->string)->repr);
        break;
    case SWI_VALUE_LIST:
        write_items(text, value, depth, "[", "]");
        break;
    case SWI_VALUE_TUPLE:
        write_items(text, value, depth, "(", value->count == 1 ? ",)" : ")");
        break;
    default:
        swi_text_add(text, value->type == SWI_VALUE_ELLIPSIS ? "Ellipsis" : "None");
    }
}

static void write_digits(swi_text *text, swi_wide magnitude) {
    if (magnitude >= 10)
        write_digits(text, magnitude / 10);
    swi_text_int(text, (int64_t)(magnitude % 10));
}

void swi_write_object(swi_text *text, const swi_object *object) {
    if (object->pieces) {
        write_pieces(text, object->pieces);
    } else if (object->is_size) {
        write_items(text, &object->value, 0, "torch.Size([", "])");
    } else if (object->is_pair) {
        swi_text_add(text, "(values=");
        write_value(text, &object->value.items[0], (int)strlen("(values="));
        swi_text_add(text, ",\n indices=");
        write_value(text, &object->value.items[1], (int)strlen(" indices="));
        swi_text_add(text, ")");
    } else if (object->exact) {
        swi_text_add(text, object->exact < 0 ? "-" : "");
        write_digits(text, object->exact < 0 ? -object->exact : object->exact);
    } else {
        write_value(text, &object->value, 0);
    }
}
