/* Tuples, lists and pieces. */
#include "base/checked.h"
#include "evaluator.h"

static bool too_many_items(swi_evaluator *e, swi_span span) {
    return swi_misuse(e->failure, span,
                      "the expression handles more than %d items of tuples and lists",
                      SWI_MAX_ITEMS);
}

bool swi_new_tuple(swi_evaluator *e, swi_span span, int64_t count, swi_value *tuple) {
    if (count > e->items_left)
        return too_many_items(e, span);
    e->items_left -= count;
    swi_value *items = swi_arena_take(e->evaluation->context.arena, (size_t)count, sizeof *items);
    if (!items)
        return swi_fail_for_memory(e->failure);
    for (int64_t i = 0; i < count; i++)
        items[i] = (swi_value){.type = SWI_VALUE_NONE};
    *tuple = (swi_value){.type = SWI_VALUE_TUPLE, .items = items, .count = (size_t)count};
    return true;
}

/* Variables let a short program build a value of any depth, or of 2^n items. */
static bool charge(swi_evaluator *e, swi_span span, const swi_value *value, int depth) {
    if (depth > SWI_MAX_NESTING)
        return swi_misuse(e->failure, span, "the value is nested more than %d levels deep",
                          SWI_MAX_NESTING);
    if (--e->items_left < 0)
        return too_many_items(e, span);
    for (size_t i = 0; swi_has_items(value) && i < value->count; i++)
        if (!charge(e, span, &value->items[i], depth + 1))
            return false;
    return true;
}

bool swi_share(swi_evaluator *e, swi_span span, const swi_value *value) {
    if (!charge(e, span, value, 0))
        return false;
    swi_value_retain(value);
    return true;
}

static int64_t length_of(const swi_object *sequence) {
    return sequence->pieces ? sw_pieces_count(sequence->pieces) : (int64_t)sequence->value.count;
}

static bool get_item(swi_evaluator *e, swi_span span, const swi_object *sequence, int64_t index,
                     swi_value *out) {
    if (!sequence->pieces) {
        if (!swi_share(e, span, &sequence->value.items[index]))
            return false;
        *out = sequence->value.items[index];
        return true;
    }
    SW_AUTO sw_tensor *piece = sw_pieces_get(sequence->pieces, index);
    if (sw_failed(piece))
        return swi_fail_with(e->failure, span, sw_error_retain(sw_tensor_error(piece)), false);
    *out = (swi_value){.type = SWI_VALUE_TENSOR, .tensor = sw_retain(piece)};
    return true;
}

static bool get_items(swi_evaluator *e, swi_span span, const swi_object *sequence, int64_t start,
                      int64_t step, int64_t count, swi_object *out) {
    bool ok = swi_new_tuple(e, span, count, &out->value);
    for (int64_t i = 0; ok && i < count; i++)
        ok = get_item(e, span, sequence, start + i * step, &out->value.items[i]);
    if (sequence->value.type == SWI_VALUE_LIST && ok)
        out->value.type = SWI_VALUE_LIST;
    out->is_size = sequence->is_size;
    if (!ok)
        swi_object_release(out);
    return ok;
}

bool swi_make_pieces(swi_evaluator *e, swi_span span, swi_object *object) {
    if (!object->pieces)
        return true;
    swi_object tuple = {0};
    bool ok = get_items(e, span, object, 0, 1, length_of(object), &tuple);
    swi_object_release(object);
    *object = tuple;
    return ok;
}

/* Slices a layout of the sequence's length, whose offset and stride then number the items. */
static bool get_slice(swi_evaluator *e, swi_span span, const swi_object *sequence,
                      const swi_value *slice, swi_object *out) {
    SW_AUTO sw_tensor *all =
        sw_empty_at(NULL, SW_DIMS(length_of(sequence)), SW_UINT8, SW_META, SW_CONTIGUOUS_FORMAT);
    SW_AUTO sw_tensor *part = swi_get_item(&e->evaluation->context, all, slice);
    if (sw_failed(part))
        return swi_fail_with(e->failure, span, sw_error_retain(sw_tensor_error(part)), false);
    return get_items(e, span, sequence, sw_storage_offset(part), sw_strides(part).values[0],
                     sw_numel(part), out);
}

bool swi_index_sequence(swi_evaluator *e, swi_span span, const swi_object *sequence,
                        const swi_value *index, swi_object *out) {
    if (!sequence->pieces && !swi_is_sequence(&sequence->value))
        return swi_misuse(e->failure, span, "a value of type %s cannot be indexed",
                          swi_object_type_name(sequence));
    if (index->type == SWI_VALUE_SLICE)
        return get_slice(e, span, sequence, index, out);
    int64_t position, length = length_of(sequence);
    if (!swi_value_integer(index, &position))
        return swi_misuse(e->failure, span, "the index of a %s is a slice or an integer of 64 bits",
                          swi_object_type_name(sequence));
    if (position < -length || position >= length)
        return swi_fail(e->failure, span, SW_INDEX_ERROR,
                        "index %lld is out of range for %lld %s%s", (long long)position,
                        (long long)length, sequence->pieces ? "piece" : "item",
                        length == 1 ? "" : "s");
    return get_item(e, span, sequence, position < 0 ? position + length : position, &out->value);
}

bool swi_join(swi_evaluator *e, swi_span span, const swi_value *sequences, size_t count,
              int64_t times, swi_value *out) {
    int64_t length = 0;
    for (size_t s = 0; s < count; s++)
        length += (int64_t)sequences[s].count;
    swi_value joined = {0};
    if (!swi_new_tuple(e, span, swi_multiply_saturating(length, swi_max(times, 0)), &joined))
        return false;
    for (size_t filled = 0, s = 0; filled < joined.count; s = s + 1 < count ? s + 1 : 0)
        for (size_t i = 0; i < sequences[s].count; i++)
            joined.items[filled++] = sequences[s].items[i];
    if (!swi_share(e, span, &joined))
        return false;
    *out = joined;
    return true;
}
