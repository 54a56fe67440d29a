#include "object.h"

void swi_value_retain(const swi_value *value) {
    if (value->type == SWI_VALUE_TENSOR)
        sw_retain(value->tensor);
    for (size_t i = 0; swi_has_items(value) && i < value->count; i++)
        swi_value_retain(&value->items[i]);
}

void swi_value_release(const swi_value *value) {
    if (value->type == SWI_VALUE_TENSOR)
        sw_release(value->tensor);
    for (size_t i = 0; swi_has_items(value) && i < value->count; i++)
        swi_value_release(&value->items[i]);
}

void swi_object_release(swi_object *object) {
    swi_value_release(&object->value);
    sw_pieces_release(object->pieces);
    *object = (swi_object){0};
}

const char *swi_object_type_name(const swi_object *object) {
    return object->pieces ? "tuple" : swi_value_type_name(&object->value);
}
