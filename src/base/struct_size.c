#include "base/struct_size.h"

#include <string.h>

bool swi_copy_struct(void *to, const void *from, size_t released_size) {
    if (!from)
        return true;
    size_t to_size = *(const size_t *)to, from_size = *(const size_t *)from;
    size_t common = to_size < from_size ? to_size : from_size;
    if (common < released_size)
        return false;
    memcpy(to, from, common);
    *(size_t *)to = to_size;
    return true;
}
