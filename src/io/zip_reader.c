/* An archive is its members, each a local header and data, then the central directory, and then an
 * end record that says where that is. Only the directory has sizes that can be trusted. A field of
 * 32 bits that is all ones has its value in a zip64 extra field or record. */
#include <string.h>

#include "base/memory.h"
#include "io/bytes.h"
#include "io/zip.h"

enum {
    END_SIZE = 22,
    LOCATOR_SIZE = 20,
    END64_SIZE = 56,
    CENTRAL_SIZE = 46,
    LONGEST_TAIL = LOCATOR_SIZE + END_SIZE + 65535,
    MOST_MEMBERS = SWI_MOST_TENSORS + 100,
    MOST_DIRECTORY = 256 << 20,
    DEFLATED = 8,
    BEST_RATIO = 1032 /* deflate takes at least two bits for 258 bytes */
};

static const int64_t most_inflated = (int64_t)64 << 30;

typedef struct directory {
    uint64_t count, size, start;
} directory;

static bool damaged(swi_subject *subject) {
    return swi_reject(subject, "its zip directory is damaged" SWI_AGAIN, NULL);
}

static bool read_end64(swi_subject *subject, swi_input *input, uint64_t start, directory *found) {
    unsigned char end[END64_SIZE];
    if (input->size < END64_SIZE || start > (uint64_t)input->size - END64_SIZE)
        return damaged(subject);
    if (!swi_read_at(subject, input, (int64_t)start, end, sizeof end))
        return false;
    *found = (directory){.count = swi_little(end + 32, 8),
                         .size = swi_little(end + 40, 8),
                         .start = swi_little(end + 48, 8)};
    return swi_little(end, 4) == SWI_ZIP_END64 || damaged(subject);
}

/* The end record is followed by a comment, of the length that it states. */
static bool read_end(swi_subject *subject, swi_input *input, const unsigned char *tail,
                     int64_t count, directory *found) {
    for (int64_t at = count - END_SIZE; at >= 0; at--) {
        const unsigned char *end = tail + at;
        if (swi_little(end, 4) != SWI_ZIP_END ||
            (int64_t)swi_little(end + 20, 2) > count - at - END_SIZE)
            continue;
        if (at >= LOCATOR_SIZE && swi_little(end - LOCATOR_SIZE, 4) == SWI_ZIP_LOCATOR)
            return read_end64(subject, input, swi_little(end - LOCATOR_SIZE + 8, 8), found);
        *found = (directory){.count = swi_little(end + 10, 2),
                             .size = swi_little(end + 12, 4),
                             .start = swi_little(end + 16, 4)};
        return true;
    }
    return swi_reject(subject,
                      "the file is truncated: it is a zip archive (.npz or .pt), and the directory "
                      "at its end is missing" SWI_AGAIN,
                      NULL);
}

static bool find_directory(swi_subject *subject, swi_input *input, directory *found) {
    int64_t count = swi_min(input->size, LONGEST_TAIL);
    unsigned char *tail = swi_allocate((size_t)count);
    bool succeeded = tail && swi_read_at(subject, input, input->size - count, tail, count) &&
                     read_end(subject, input, tail, count, found);
    swi_free(tail);
    if (!succeeded)
        return false;
    uint64_t size = (uint64_t)input->size;
    if (found->start > size || found->size > size - found->start ||
        found->count > found->size / CENTRAL_SIZE)
        return damaged(subject);
    return (found->count <= MOST_MEMBERS && found->size <= MOST_DIRECTORY) ||
           swi_reject(
               subject,
               "its zip directory is past the limit of {0} tensors or {1:bytes}\nsplit it up",
               SWI_FACTS(SWI_MOST_TENSORS, MOST_DIRECTORY));
}

/* `fields` are the size, the packed size and the header's place. */
static void widen(uint64_t fields[3], const unsigned char *extra, uint64_t count) {
    for (uint64_t at = 0, end; at + 4 <= count; at = end) {
        end = at + 4 + swi_little(extra + at + 2, 2);
        if (swi_little(extra + at, 2) != 1 || end > count)
            continue;
        for (uint64_t i = 0, next = at + 4; i < 3 && next + 8 <= end; i++)
            if (fields[i] == UINT32_MAX) {
                fields[i] = swi_little(extra + next, 8);
                next += 8;
            }
        return;
    }
}

static bool check_packing(swi_subject *subject, const swi_member *member,
                          const unsigned char *entry) {
    int64_t method = (int64_t)swi_little(entry + 10, 2);
    const char *reason = NULL;
    if (entry[8] & 1)
        reason = "is encrypted\nunpack the archive, and zip it again without a password";
    else if (method != 0 && method != DEFLATED)
        reason = "is compressed by method {0}, and only deflate is read\n"
                 "unpack the archive, and zip it again";
    else if (member->is_deflated ? member->size / BEST_RATIO > member->packed_size
                                 : member->size != member->packed_size)
        reason = "is damaged: {1 byte} cannot unpack to {2}" SWI_AGAIN;
    else if (member->is_deflated && member->size > most_inflated)
        reason = "would decompress to {2:bytes}, and the limit is {3:bytes}\n"
                 "save it without compression";
    return !reason ||
           swi_reject_part(subject, "member", member->name, reason,
                           SWI_FACTS(method, member->packed_size, member->size, most_inflated));
}

/* `entry` has its name and its extra field. Members end before `limit`. */
static bool read_member(swi_subject *subject, sw_file *file, const unsigned char *entry,
                        uint64_t limit, swi_member *member) {
    uint64_t name_length = swi_little(entry + 28, 2);
    uint64_t fields[] = {swi_little(entry + 24, 4), swi_little(entry + 20, 4),
                         swi_little(entry + 42, 4)};
    widen(fields, entry + CENTRAL_SIZE + name_length, swi_little(entry + 30, 2));
    unsigned char local[SWI_ZIP_LOCAL_SIZE];
    if (fields[0] > INT64_MAX || fields[2] > limit || limit - fields[2] < sizeof local)
        return damaged(subject);
    if (!swi_read_at(subject, &file->input, (int64_t)fields[2], local, sizeof local))
        return false;
    uint64_t start =
        fields[2] + sizeof local + swi_little(local + 26, 2) + swi_little(local + 28, 2);
    if (swi_little(local, 4) != SWI_ZIP_LOCAL || start > limit || fields[1] > limit - start)
        return damaged(subject);
    *member =
        (swi_member){.name = swi_file_copy(file, (const char *)entry + CENTRAL_SIZE, name_length),
                     .start = (int64_t)start,
                     .packed_size = (int64_t)fields[1],
                     .size = (int64_t)fields[0],
                     .crc = (uint32_t)swi_little(entry + 16, 4),
                     .is_deflated = swi_little(entry + 10, 2) == DEFLATED};
    return member->name && check_packing(subject, member, entry);
}

static bool read_members(swi_subject *subject, sw_file *file, const directory *found,
                         const unsigned char *bytes, swi_zip *zip) {
    uint64_t at = 0, packed = 0;
    for (size_t i = 0; i < zip->count; i++) {
        const unsigned char *entry = bytes + at;
        if (found->size - at < CENTRAL_SIZE || swi_little(entry, 4) != SWI_ZIP_CENTRAL)
            return damaged(subject);
        at += CENTRAL_SIZE + swi_little(entry + 28, 2) + swi_little(entry + 30, 2) +
              swi_little(entry + 32, 2);
        if (at > found->size)
            return damaged(subject);
        if (!read_member(subject, file, entry, found->start, &zip->members[i]))
            return false;
        /* Members that overlap could make a small file unpack to any size. */
        packed += (uint64_t)zip->members[i].packed_size;
        if (packed > found->start)
            return damaged(subject);
    }
    /* An entry beyond the count would be a tensor lost without a word. */
    return found->size - at < CENTRAL_SIZE || damaged(subject);
}

bool swi_zip_read(swi_subject *subject, sw_file *file, swi_zip *zip) {
    directory found = {0};
    if (!swi_need_zlib(subject) || !find_directory(subject, &file->input, &found))
        return false;
    *zip = (swi_zip){swi_file_take(file, found.count, sizeof *zip->members), found.count};
    unsigned char *bytes = zip->members ? swi_allocate(found.size) : NULL;
    bool succeeded =
        bytes &&
        swi_read_at(subject, &file->input, (int64_t)found.start, bytes, (int64_t)found.size) &&
        read_members(subject, file, &found, bytes, zip);
    swi_free(bytes);
    return succeeded;
}
