/* A reader that goes by local headers finds the end of a stored member only by the size there, and
 * checks it by the checksum there. So the checksum is patched in after the data, and where the
 * output cannot be patched, the data is gone through twice. */
#include "io/zip/writer.h"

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
    VERSION = 45,          /* the first with zip64 */
    MADE_ON_UNIX = 3 << 8, /* Otherwise unzip takes names for DOS's, whatever the flags say. */
    UNIX_MODE = 0100644,
    FLAGS = 1 << 11,   /* Names are UTF-8. */
    DATE = 1 << 5 | 1, /* 1 January 1980, so that equal contents give equal files */
    PADDING_ID = 'F' | 'B' << 8,
    ALIGNMENT = 64,
    WIDE = 8, /* the bytes of a zip64 value */
    /* This leaves out the name. */
    MOST_LOCAL_HEADER = sizeof(swi_zip_local) + 2 * sizeof(swi_zip_extra) + 2 * WIDE + ALIGNMENT
};

static bool is_wide(int64_t value) {
    return value >= UINT32_MAX;
}

static void add_extra(swi_text *text, int id, int64_t length) {
    swi_zip_extra extra = {.id = LE16(id), .length = LE16(length)};
    APPEND(text, extra);
}

/* Appends the packed and the unpacked size, which are the same in a stored member. */
static void add_wide_sizes(swi_text *text, int64_t size) {
    for (int i = 0; i < 2; i++)
        swi_text_le(text, (uint64_t)size, WIDE);
}

/* Where a member lies, and what the directory says of it. */
typedef struct member_facts {
    const swi_text *name;
    int64_t header_start, size;
    uint32_t crc;
} member_facts;

static bool write_local_header(swi_file_writer *writer, const member_facts *member) {
    int64_t length = (int64_t)member->name->length, stated = swi_min(member->size, UINT32_MAX);
    int64_t extras = (int64_t)sizeof(swi_zip_extra);
    if (is_wide(member->size))
        extras += (int64_t)sizeof(swi_zip_extra) + 2 * WIDE;
    int64_t unpadded = member->header_start + (int64_t)sizeof(swi_zip_local) + length + extras;
    int64_t padding = -unpadded & (ALIGNMENT - 1);
    swi_zip_local local = {.signature = LE32(SWI_ZIP_LOCAL),
                           .version_needed = LE16(VERSION),
                           .flags = LE16(FLAGS),
                           .date = LE16(DATE),
                           .crc = LE32(member->crc),
                           .packed_size = LE32(stated),
                           .size = LE32(stated),
                           .name_length = LE16(length),
                           .extra_length = LE16(extras + padding)};
    swi_text header = {0};
    APPEND(&header, local);
    swi_text_add_text(&header, member->name);
    if (is_wide(member->size)) {
        add_extra(&header, SWI_ZIP64_EXTRA, 2 * WIDE);
        add_wide_sizes(&header, member->size);
    }
    add_extra(&header, PADDING_ID, padding);
    swi_text_repeat(&header, '\0', padding);
    return swi_write_text(writer, &header);
}

/* Leaves the checksum in the writer. */
static bool write_data(swi_file_writer *writer, const swi_zip_content *content, bool is_rehearsal) {
    writer->crc = 0;
    writer->is_summing = true;
    writer->is_rehearsing = is_rehearsal;
    bool succeeded =
        (!content->count || swi_write_bytes(writer, content->bytes, content->count)) &&
        (!content->tensor || swi_write_tensor(writer, content->tensor, content->layout));
    writer->is_summing = writer->is_rehearsing = false;
    return succeeded;
}

static bool write_member(swi_file_writer *writer, member_facts *member,
                         const swi_zip_content *content) {
    bool is_patched =
        swi_can_patch(writer, MOST_LOCAL_HEADER + (int64_t)member->name->length + member->size);
    if (!is_patched && !write_data(writer, content, true))
        return false;
    member->crc = writer->crc;
    if (!write_local_header(writer, member) || !write_data(writer, content, false))
        return false;
    if (!is_patched)
        return writer->crc == member->crc ||
               swi_refuse_name(&writer->io, SW_RUNTIME_ERROR,
                               content->tensor ? content->tensor->name : member->name->data,
                               "tensor %s changed while it was being saved\nsave a clone of it");
    member->crc = writer->crc;
    const uint8_t field[] = LE32(member->crc);
    return swi_write_patch(writer, member->header_start + (int64_t)offsetof(swi_zip_local, crc),
                           field, sizeof field);
}

static void add_to_directory(swi_text *directory, const member_facts *member) {
    int64_t size = swi_min(member->size, UINT32_MAX);
    int64_t start = swi_min(member->header_start, UINT32_MAX);
    int64_t wide_bytes = (is_wide(size) ? 2 * WIDE : 0) + (is_wide(start) ? WIDE : 0);
    int64_t extras = wide_bytes ? (int64_t)sizeof(swi_zip_extra) + wide_bytes : 0;
    swi_zip_central entry = {.signature = LE32(SWI_ZIP_CENTRAL),
                             .version = LE16(MADE_ON_UNIX | VERSION),
                             .version_needed = LE16(VERSION),
                             .flags = LE16(FLAGS),
                             .date = LE16(DATE),
                             .crc = LE32(member->crc),
                             .packed_size = LE32(size),
                             .size = LE32(size),
                             .name_length = LE16(member->name->length),
                             .extra_length = LE16(extras),
                             .external_attributes = LE32((uint32_t)UNIX_MODE << 16),
                             .local_start = LE32(start)};
    APPEND(directory, entry);
    swi_text_add_text(directory, member->name);
    if (wide_bytes)
        add_extra(directory, SWI_ZIP64_EXTRA, wide_bytes);
    if (is_wide(size))
        add_wide_sizes(directory, member->size);
    if (is_wide(start))
        swi_text_le(directory, (uint64_t)member->header_start, WIDE);
}

bool swi_zip_add(swi_zip_writer *zip, const char *stem, const char *suffix,
                 const swi_zip_content *content) {
    zip->name.length = 0;
    swi_text_add(&zip->name, stem);
    swi_text_add(&zip->name, suffix);
    assert(zip->name.length <= SWI_ZIP_LONGEST_NAME);
    member_facts member = {.name = &zip->name,
                           .header_start = zip->writer->position,
                           .size =
                               content->count + (content->tensor ? content->tensor->nbytes : 0)};
    if (zip->name.failed || !write_member(zip->writer, &member, content))
        return false;
    add_to_directory(&zip->directory, &member);
    zip->count++;
    return zip->directory.length <= SWI_ZIP_MOST_DIRECTORY ||
           swi_refuse_request(&zip->writer->io, SW_VALUE_ERROR,
                              "the names take more than a zip directory's limit of {0:bytes}\n"
                              "split the tensors among several files",
                              SWI_FACTS(SWI_ZIP_MOST_DIRECTORY));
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
