/* A member's checksum is known only after its data, so it goes into a descriptor there, and into
 * the directory. */
#include "io/byte_order.h"
#include "io/zip/records.h"
#include "io/zip/zip.h"

/* These initialise fields of 2, 4 and 8 bytes. */
#define TWO_BYTES(value, shift)                                                                    \
    (uint8_t)((uint64_t)(value) >> (shift)), (uint8_t)((uint64_t)(value) >> ((shift) + 8))
/* clang-format off */
#define LE16(n) {TWO_BYTES(n, 0)}
#define LE32(n) {TWO_BYTES(n, 0), TWO_BYTES(n, 16)}
#define LE64(n) {TWO_BYTES(n, 0), TWO_BYTES(n, 16), TWO_BYTES(n, 32), TWO_BYTES(n, 48)}
/* clang-format on */
#define APPEND(text, record) swi_text_add_bytes(text, (const char *)&(record), sizeof(record))

enum {
    VERSION = 45,             /* the first with zip64 */
    FLAGS = 1 << 3 | 1 << 11, /* there are descriptors, and names are UTF-8 */
    DATE = 1 << 5 | 1,        /* 1 January 1980, so that equal contents give equal files */
    PADDING_ID = 'F' | 'B' << 8,
    ALIGNMENT = 64,
    WIDE = 8 /* the bytes of a zip64 value */
};

static bool is_wide(int64_t value) {
    return value >= UINT32_MAX;
}

static void add_extra(swi_text *text, int id, int64_t length) {
    swi_zip_extra extra = {.id = LE16(id), .length = LE16(length)};
    APPEND(text, extra);
}

/* Appends the packed and the unpacked size, which are the same in a stored member. */
static void add_sizes(swi_text *text, int64_t size) {
    for (int i = 0; i < 2; i++)
        swi_text_le(text, (uint64_t)size, is_wide(size) ? WIDE : sizeof(uint32_t));
}

bool swi_zip_begin_member(swi_zip_writer *zip, const char *stem, const char *suffix, int64_t size) {
    zip->name.length = 0;
    swi_text_add(&zip->name, stem);
    swi_text_add(&zip->name, suffix);
    int64_t length = (int64_t)zip->name.length;
    if (length > UINT16_MAX)
        return swi_refuse_name(
            &zip->writer->io, SW_VALUE_ERROR, stem,
            "the name %s is too long for a zip archive\nsave it as .safetensors or .pt");
    zip->header_start = zip->writer->position;
    zip->size = size;
    int64_t extras = (int64_t)sizeof(swi_zip_extra), stated = is_wide(size) ? UINT32_MAX : 0;
    if (is_wide(size))
        extras += (int64_t)sizeof(swi_zip_extra) + 2 * WIDE;
    int64_t unpadded = zip->header_start + (int64_t)sizeof(swi_zip_local) + length + extras;
    int64_t padding = -unpadded & (ALIGNMENT - 1);
    swi_zip_local local = {.signature = LE32(SWI_ZIP_LOCAL),
                           .version_needed = LE16(VERSION),
                           .flags = LE16(FLAGS),
                           .date = LE16(DATE),
                           .packed_size = LE32(stated),
                           .size = LE32(stated),
                           .name_length = LE16(length),
                           .extra_length = LE16(extras + padding)};
    swi_text header = {0};
    APPEND(&header, local);
    swi_text_add_text(&header, &zip->name);
    if (is_wide(size)) {
        add_extra(&header, SWI_ZIP64_EXTRA, 2 * WIDE);
        swi_text_repeat(&header, '\0', 2 * WIDE);
    }
    add_extra(&header, PADDING_ID, padding);
    swi_text_repeat(&header, '\0', padding);
    bool succeeded = swi_write_text(zip->writer, &header);
    zip->writer->crc = 0;
    zip->writer->is_summing = true;
    return succeeded;
}

static void add_to_directory(swi_zip_writer *zip, uint32_t crc) {
    int64_t size = swi_min(zip->size, UINT32_MAX), start = swi_min(zip->header_start, UINT32_MAX);
    int64_t wide_bytes = (is_wide(size) ? 2 * WIDE : 0) + (is_wide(start) ? WIDE : 0);
    int64_t extras = wide_bytes ? (int64_t)sizeof(swi_zip_extra) + wide_bytes : 0;
    swi_zip_central entry = {.signature = LE32(SWI_ZIP_CENTRAL),
                             .version = LE16(VERSION),
                             .version_needed = LE16(VERSION),
                             .flags = LE16(FLAGS),
                             .date = LE16(DATE),
                             .crc = LE32(crc),
                             .packed_size = LE32(size),
                             .size = LE32(size),
                             .name_length = LE16(zip->name.length),
                             .extra_length = LE16(extras),
                             .local_start = LE32(start)};
    APPEND(&zip->directory, entry);
    swi_text_add_text(&zip->directory, &zip->name);
    if (wide_bytes)
        add_extra(&zip->directory, SWI_ZIP64_EXTRA, wide_bytes);
    if (is_wide(size))
        add_sizes(&zip->directory, zip->size);
    if (is_wide(start))
        swi_text_le(&zip->directory, (uint64_t)zip->header_start, WIDE);
    zip->count++;
}

bool swi_zip_end_member(swi_zip_writer *zip) {
    zip->writer->is_summing = false;
    add_to_directory(zip, zip->writer->crc);
    swi_text descriptor = {0};
    swi_text_le(&descriptor, SWI_ZIP_DESCRIPTOR, sizeof(uint32_t));
    swi_text_le(&descriptor, zip->writer->crc, sizeof(uint32_t));
    add_sizes(&descriptor, zip->size);
    return swi_write_text(zip->writer, &descriptor);
}

static void add_end64(swi_text *text, int64_t count, int64_t start, int64_t size) {
    swi_zip_end64 end = {.signature = LE32(SWI_ZIP_END64),
                         .length_of_rest = LE64(sizeof end - offsetof(swi_zip_end64, version)),
                         .version = LE16(VERSION),
                         .version_needed = LE16(VERSION),
                         .count_on_disk = LE64(count),
                         .count = LE64(count),
                         .directory_size = LE64(size),
                         .directory_start = LE64(start)};
    swi_zip_locator locator = {.signature = LE32(SWI_ZIP_LOCATOR),
                               .end64_start = LE64(start + size),
                               .disk_count = LE32(1)};
    APPEND(text, end);
    APPEND(text, locator);
}

bool swi_zip_finish(swi_zip_writer *zip, bool succeeded) {
    swi_text *text = &zip->directory;
    int64_t start = zip->writer->position, size = (int64_t)text->length;
    int64_t count = swi_min(zip->count, UINT16_MAX);
    if (count == UINT16_MAX || is_wide(start) || is_wide(size))
        add_end64(text, zip->count, start, size);
    swi_zip_end end = {.signature = LE32(SWI_ZIP_END),
                       .count_on_disk = LE16(count),
                       .count = LE16(count),
                       .directory_size = LE32(swi_min(size, UINT32_MAX)),
                       .directory_start = LE32(swi_min(start, UINT32_MAX))};
    APPEND(text, end);
    succeeded = succeeded && swi_write_text(zip->writer, text);
    swi_text_free(text);
    swi_text_free(&zip->name);
    return succeeded;
}
