/* Zip archives: .npz and .pt. Half of all lengths of input have their checksums cleared, which
 * means that there are none, so that changes to the members are not all caught by those. */
#include "files.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    uint8_t *file = malloc(count + !count);
    memcpy(file, bytes, count);
    for (size_t i = 0; count / 6 % 2 && i + 20 <= count; i++)
        if (file[i] == 'P' && memcmp(file + i, "PK\1\2", 4) == 0)
            memset(file + i + 16, 0, 4);
    use_file(file, count);
    free(file);
    return 0;
}
