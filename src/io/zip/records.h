/* The records of a zip archive, byte for byte. Every field is a little-endian integer.
 *
 * An archive is its members, each a local header and data, then the central directory, and then an
 * end record that says where that is. Only the directory has sizes that can be trusted. A field of
 * 32 bits that is all ones has its value in a zip64 extra field or record. */
#ifndef SWI_IO_ZIP_RECORDS_H
#define SWI_IO_ZIP_RECORDS_H

#include <stdint.h>

/* These are the records' signatures, and the id of the zip64 extra field. */
enum {
    SWI_ZIP_LOCAL = 0x04034b50,
    SWI_ZIP_DESCRIPTOR = 0x08074b50,
    SWI_ZIP_CENTRAL = 0x02014b50,
    SWI_ZIP_END64 = 0x06064b50,
    SWI_ZIP_LOCATOR = 0x07064b50,
    SWI_ZIP_END = 0x06054b50,
    SWI_ZIP64_EXTRA = 1
};

/* The name and the extra fields follow it, and then the data. */
typedef struct swi_zip_local {
    uint8_t signature[4], version_needed[2], flags[2], method[2], time[2], date[2];
    uint8_t crc[4], packed_size[4], size[4], name_length[2], extra_length[2];
} swi_zip_local;

/* This is an entry of the directory. The name, the extra fields and a comment follow it. */
typedef struct swi_zip_central {
    uint8_t signature[4], version[2], version_needed[2], flags[2], method[2], time[2], date[2];
    uint8_t crc[4], packed_size[4], size[4], name_length[2], extra_length[2], comment_length[2];
    uint8_t disk[2], internal_attributes[2], external_attributes[4], local_start[4];
} swi_zip_central;

/* `length` bytes follow it. */
typedef struct swi_zip_extra {
    uint8_t id[2], length[2];
} swi_zip_extra;

typedef struct swi_zip_end64 {
    uint8_t signature[4], length_of_rest[8], version[2], version_needed[2], disk[4], first_disk[4];
    uint8_t count_on_disk[8], count[8], directory_size[8], directory_start[8];
} swi_zip_end64;

/* If there is a zip64 end record, this comes just before the ordinary one. */
typedef struct swi_zip_locator {
    uint8_t signature[4], end64_disk[4], end64_start[8], disk_count[4];
} swi_zip_locator;

/* A comment follows it. */
typedef struct swi_zip_end {
    uint8_t signature[4], disk[2], first_disk[2], count_on_disk[2], count[2];
    uint8_t directory_size[4], directory_start[4], comment_length[2];
} swi_zip_end;

#endif
