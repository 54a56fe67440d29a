/* Reading and checking the directory of a zip archive. */
#include "base/memory.h"
#include "io/byte_order.h"
#include "io/zip/records.h"
#include "io/zip/zip.h"

#define GET(field) swi_read_le(field, sizeof(field))

enum {
    LONGEST_TAIL = sizeof(swi_zip_locator) + sizeof(swi_zip_end) + UINT16_MAX,
    MOST_MEMBERS = SWI_MOST_TENSORS + 100,
    IS_ENCRYPTED = 1, /* a flag */
    STORED = 0,       /* a method */
    DEFLATED = 8,
    BEST_RATIO = 1032 /* deflate takes at least two bits for 258 bytes */
};

static const int64_t most_inflated = (int64_t)64 << 30;

typedef struct directory {
    uint64_t count, size, start;
} directory;

static bool damaged(swi_io_context *io) {
    return swi_refuse_file(io, "its zip directory is damaged" SWI_AGAIN, NULL);
}

static bool read_end64(swi_io_context *io, swi_input *input, uint64_t start, directory *found) {
    swi_zip_end64 end;
    if ((uint64_t)input->size < sizeof end || start > (uint64_t)input->size - sizeof end)
        return damaged(io);
    if (!swi_read_at(io, input, (int64_t)start, &end, sizeof end))
        return false;
    *found = (directory){.count = GET(end.count),
                         .size = GET(end.directory_size),
                         .start = GET(end.directory_start)};
    return GET(end.signature) == SWI_ZIP_END64 || damaged(io);
}

/* Searches backwards for an end record that has room after it for its comment. */
static bool read_end(swi_io_context *io, swi_input *input, const unsigned char *tail, int64_t count,
                     directory *found) {
    for (int64_t last = count - (int64_t)sizeof(swi_zip_end), at = last; at >= 0; at--) {
        const swi_zip_end *end = (const swi_zip_end *)(tail + at);
        if (GET(end->signature) != SWI_ZIP_END || (int64_t)GET(end->comment_length) > last - at)
            continue;
        const swi_zip_locator *locator =
            (size_t)at >= sizeof *locator ? (const swi_zip_locator *)end - 1 : NULL;
        if (locator && GET(locator->signature) == SWI_ZIP_LOCATOR)
            return read_end64(io, input, GET(locator->end64_start), found);
        *found = (directory){.count = GET(end->count),
                             .size = GET(end->directory_size),
                             .start = GET(end->directory_start)};
        return true;
    }
    return swi_refuse_file(
        io,
        "the file is truncated: it is a zip archive (.npz or .pt), and the directory "
        "at its end is missing" SWI_AGAIN,
        NULL);
}

static bool find_directory(swi_io_context *io, swi_input *input, directory *found) {
    int64_t count = swi_min(input->size, LONGEST_TAIL);
    unsigned char *tail = swi_allocate((size_t)count);
    bool succeeded = tail && swi_read_at(io, input, input->size - count, tail, count) &&
                     read_end(io, input, tail, count, found);
    swi_free(tail);
    if (!succeeded)
        return false;
    uint64_t size = (uint64_t)input->size;
    if (found->start > size || found->size > size - found->start ||
        found->count > found->size / sizeof(swi_zip_central))
        return damaged(io);
    return (found->count <= MOST_MEMBERS && found->size <= SWI_ZIP_MOST_DIRECTORY) ||
           swi_refuse_file(
               io, "its zip directory is past the limit of {0} tensors or {1:bytes}\nsplit it up",
               SWI_FACTS(SWI_MOST_TENSORS, SWI_ZIP_MOST_DIRECTORY));
}

/* Each of the `values` that is all ones takes the next number of the zip64 extra field. */
static void widen(uint64_t *const values[3], const unsigned char *extras, uint64_t count) {
    for (uint64_t at = 0, end; at + sizeof(swi_zip_extra) <= count; at = end) {
        const swi_zip_extra *extra = (const swi_zip_extra *)(extras + at);
        uint64_t next = at + sizeof *extra;
        end = next + GET(extra->length);
        if (GET(extra->id) != SWI_ZIP64_EXTRA || end > count)
            continue;
        for (int i = 0; i < 3 && next + sizeof(uint64_t) <= end; i++)
            if (*values[i] == UINT32_MAX) {
                *values[i] = swi_read_le(extras + next, sizeof(uint64_t));
                next += sizeof(uint64_t);
            }
        return;
    }
}

static bool check_packing(swi_io_context *io, const swi_member *member,
                          const swi_zip_central *entry) {
    int64_t method = (int64_t)GET(entry->method);
    const char *reason = NULL;
    if (GET(entry->flags) & IS_ENCRYPTED)
        reason = "member %s is encrypted\nunpack the archive, and zip it again without a password";
    else if (method != STORED && method != DEFLATED)
        reason = "member %s is compressed by method {0}, and only deflate is read\n"
                 "unpack the archive, and zip it again";
    else if (method == DEFLATED ? member->size / BEST_RATIO > member->packed_size
                                : member->size != member->packed_size)
        reason = "member %s is damaged: {1 byte} cannot unpack to {2}" SWI_AGAIN;
    else if (method == DEFLATED && member->size > most_inflated)
        reason = "member %s would decompress to {2:bytes}, and the limit is {3:bytes}\n"
                 "save it without compression";
    return !reason ||
           swi_refuse_part(io, member->name, reason,
                           SWI_FACTS(method, member->packed_size, member->size, most_inflated));
}

/* The name and the extra fields follow `entry` in memory. Members must end before `limit`. */
static bool read_member(swi_io_context *io, sw_file *file, const swi_zip_central *entry,
                        uint64_t limit, swi_member *member) {
    const unsigned char *name = (const unsigned char *)(entry + 1);
    uint64_t size = GET(entry->size), packed_size = GET(entry->packed_size);
    uint64_t start = GET(entry->local_start), name_length = GET(entry->name_length);
    widen((uint64_t *[]){&size, &packed_size, &start}, name + name_length,
          GET(entry->extra_length));
    swi_zip_local local;
    if (size > INT64_MAX || start > limit || limit - start < sizeof local)
        return damaged(io);
    if (!swi_read_at(io, &file->input, (int64_t)start, &local, sizeof local))
        return false;
    start += sizeof local + GET(local.name_length) + GET(local.extra_length);
    if (GET(local.signature) != SWI_ZIP_LOCAL || start > limit || packed_size > limit - start)
        return damaged(io);
    *member = (swi_member){.name = swi_file_copy_text(file, (const char *)name, name_length),
                           .start = (int64_t)start,
                           .packed_size = (int64_t)packed_size,
                           .size = (int64_t)size,
                           .crc = (uint32_t)GET(entry->crc),
                           .packing = GET(entry->method) == DEFLATED ? SWI_DEFLATED : SWI_STORED};
    return member->name && check_packing(io, member, entry);
}

static bool read_members(swi_io_context *io, sw_file *file, const directory *found,
                         const unsigned char *bytes, swi_zip *zip) {
    uint64_t at = 0, packed = 0;
    for (size_t i = 0; i < zip->count; i++) {
        const swi_zip_central *entry = (const swi_zip_central *)(bytes + at);
        if (found->size - at < sizeof *entry || GET(entry->signature) != SWI_ZIP_CENTRAL)
            return damaged(io);
        at += sizeof *entry + GET(entry->name_length) + GET(entry->extra_length) +
              GET(entry->comment_length);
        if (at > found->size)
            return damaged(io);
        if (!swi_io_may_continue(io) ||
            !read_member(io, file, entry, found->start, &zip->members[i]))
            return false;
        /* Members that overlap could make a small file unpack to any size. */
        packed += (uint64_t)zip->members[i].packed_size;
        if (packed > found->start)
            return damaged(io);
    }
    /* An entry beyond the count would be a tensor lost without a word. */
    return found->size - at < sizeof(swi_zip_central) || damaged(io);
}

bool swi_zip_read(swi_io_context *io, sw_file *file, swi_zip *zip) {
    directory found = {0};
    if (!swi_need_zlib(io) || !find_directory(io, &file->input, &found))
        return false;
    *zip = (swi_zip){swi_file_allocate(file, found.count, sizeof *zip->members), found.count};
    unsigned char *bytes = zip->members ? swi_allocate(found.size) : NULL;
    bool succeeded =
        bytes && swi_read_at(io, &file->input, (int64_t)found.start, bytes, (int64_t)found.size) &&
        read_members(io, file, &found, bytes, zip);
    swi_free(bytes);
    return succeeded;
}
