/* Safetensors files. Each input is tried again with its header's length put right, since a change
 * to the JSON would seldom come with the matching change to that. */
#include "files.h"
#include "io/byte_order.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    use_file(bytes, count);
    const uint8_t *end = count > 8 ? memmem(bytes + 8, count - 8, "}}", 2) : NULL;
    if (!end)
        return 0;
    for (end += 2; end < bytes + count && *end == ' ';)
        end++;
    swi_text file = {0};
    swi_text_le(&file, (uint64_t)(end - bytes - 8), 8);
    swi_text_add_bytes(&file, (const char *)bytes + 8, count - 8);
    use_file(file.data, file.length);
    swi_text_free(&file);
    return 0;
}
