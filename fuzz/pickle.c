/* Pickles. A legacy torch.save file is a few of them with no checksum, so every change gets through
 * to the reader. The input follows the three that begin such a file. It is also tried alone, as
 * pickle.dump and numpy.save write it. */
#include "files.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    swi_text file = {0};
    swi_text_add(&file, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.");
    swi_text_add_bytes(&file, (const char *)bytes, count);
    use_file(file.data, file.length);
    swi_text_free(&file);
    use_file(bytes, count);
    return 0;
}
