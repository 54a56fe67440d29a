/* zip_reader.c describes the format. A checksum is known only after its data, so it goes into a
 * descriptor there, and into the directory. */
#include "io/bytes.h"
#include "io/zip.h"

enum {
    VERSION = 45,             /* the first with zip64 */
    FLAGS = 1 << 3 | 1 << 11, /* there are descriptors, and names are UTF-8 */
    DATE = 1 << 5 | 1,        /* 1 January 1980, so that equal contents give equal files */
    PADDING_ID = 'F' | 'B' << 8,
    ALIGNMENT = 64
};

static bool is_wide(int64_t value) {
    return value >= UINT32_MAX;
}

/* Appends a number for each digit of `widths`, in that many bytes. */
static void add_fields(swi_text *text, const char *widths, const int64_t *values) {
    for (; *widths; widths++)
        swi_text_little(text, (uint64_t)*values++, *widths - '0');
}

bool swi_zip_begin_member(swi_zip_writer *zip, const char *stem, const char *suffix, int64_t size) {
    zip->name.length = 0;
    swi_text_add(&zip->name, stem);
    swi_text_add(&zip->name, suffix);
    int64_t length = (int64_t)zip->name.length;
    if (length > UINT16_MAX)
        return swi_decline(&zip->saver->subject, SW_VALUE_ERROR, "the name", stem,
                           "is too long for a zip archive\nsave it as .safetensors or .pt", NULL);
    zip->header_start = zip->saver->position;
    zip->size = size;
    int64_t extras = is_wide(size) ? 24 : 4, stated = is_wide(size) ? UINT32_MAX : 0;
    int64_t padding = -(zip->header_start + SWI_ZIP_LOCAL_SIZE + length + extras) & (ALIGNMENT - 1);
    swi_text header = {0};
    add_fields(&header, "42222244422",
               SWI_FACTS(SWI_ZIP_LOCAL, VERSION, FLAGS, 0, 0, DATE, 0, stated, stated, length,
                         extras + padding));
    swi_text_add_text(&header, &zip->name);
    if (is_wide(size))
        add_fields(&header, "2288", SWI_FACTS(1, 16, 0, 0));
    add_fields(&header, "22", SWI_FACTS(PADDING_ID, padding));
    swi_text_repeat(&header, '\0', padding);
    bool succeeded = swi_saver_put_text(zip->saver, &header);
    zip->saver->crc = 0;
    zip->saver->is_summing = true;
    return succeeded;
}

static void add_to_directory(swi_zip_writer *zip, uint32_t crc) {
    int64_t size = swi_min(zip->size, UINT32_MAX), start = swi_min(zip->header_start, UINT32_MAX);
    int64_t wide_bytes = 16 * is_wide(size) + 8 * is_wide(start);
    add_fields(&zip->directory, "42222224442222244",
               SWI_FACTS(SWI_ZIP_CENTRAL, VERSION, VERSION, FLAGS, 0, 0, DATE, crc, size, size,
                         (int64_t)zip->name.length, wide_bytes ? 4 + wide_bytes : 0, 0, 0, 0, 0,
                         start));
    swi_text_add_text(&zip->directory, &zip->name);
    add_fields(&zip->directory, wide_bytes ? "22" : "", SWI_FACTS(1, wide_bytes));
    add_fields(&zip->directory, is_wide(size) ? "88" : "", SWI_FACTS(zip->size, zip->size));
    add_fields(&zip->directory, is_wide(start) ? "8" : "", &zip->header_start);
    zip->count++;
}

bool swi_zip_end_member(swi_zip_writer *zip) {
    zip->saver->is_summing = false;
    add_to_directory(zip, zip->saver->crc);
    swi_text descriptor = {0};
    add_fields(&descriptor, is_wide(zip->size) ? "4488" : "4444",
               SWI_FACTS(SWI_ZIP_DESCRIPTOR, zip->saver->crc, zip->size, zip->size));
    return swi_saver_put_text(zip->saver, &descriptor);
}

bool swi_zip_finish(swi_zip_writer *zip, bool succeeded) {
    swi_text *text = &zip->directory;
    int64_t start = zip->saver->position, size = (int64_t)text->length;
    int64_t count = swi_min(zip->count, UINT16_MAX);
    if (count == UINT16_MAX || is_wide(start) || is_wide(size)) {
        add_fields(text, "4822448888",
                   SWI_FACTS(SWI_ZIP_END64, 44, VERSION, VERSION, 0, 0, zip->count, zip->count,
                             size, start));
        add_fields(text, "4484", SWI_FACTS(SWI_ZIP_LOCATOR, 0, start + size, 1));
    }
    add_fields(text, "42222442",
               SWI_FACTS(SWI_ZIP_END, 0, 0, count, count, swi_min(size, UINT32_MAX),
                         swi_min(start, UINT32_MAX), 0));
    succeeded = succeeded && swi_saver_put_text(zip->saver, text);
    swi_text_free(text);
    swi_text_free(&zip->name);
    return succeeded;
}
