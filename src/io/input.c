#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/blocking.h"
#include "base/memory.h"

enum {
    LONGEST_READ = 1 << 30 /* some systems refuse 2^31 bytes at once */
};

/* A pipe must be at `offset` already. */
static int read_fully(swi_input *input, int64_t offset, unsigned char *bytes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        size_t wanted = (size_t)swi_min(count - done, LONGEST_READ);
        ssize_t got = input->is_seekable
                          ? pread(input->descriptor, bytes + done, wanted, offset + done)
                          : read(input->descriptor, bytes + done, wanted);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return errno;
        if (got == 0) {
            input->size = swi_min(input->size, offset + done);
            break;
        }
        done += got;
        input->position = offset + done;
    }
    return 0;
}

/* Brings a pipe to `offset`, or to its end. */
static int skip_to(swi_input *input, int64_t offset) {
    unsigned char discarded[16384];
    int number = offset < input->position ? ESPIPE : 0;
    while (!number && input->position < swi_min(offset, input->size))
        number = read_fully(input, input->position, discarded,
                            swi_min(offset - input->position, sizeof discarded));
    return number;
}

static int read_head(swi_input *input) {
    struct stat status;
    if (fstat(input->descriptor, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    input->is_seekable = S_ISREG(status.st_mode);
    input->size = input->is_seekable ? status.st_size : INT64_MAX;
    input->position = 0;
    int number = read_fully(input, 0, input->head, swi_min(input->size, SWI_HEAD_SIZE));
    input->head_size = (size_t)swi_min(input->size, SWI_HEAD_SIZE);
    return number;
}

int swi_input_open(swi_input *input, const char *path) {
    void *token = swi_blocking_begin();
    do
        input->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    while (input->descriptor < 0 && errno == EINTR);
    int number = input->descriptor < 0 ? errno : read_head(input);
    if (number && input->descriptor >= 0)
        swi_input_close(input);
    swi_blocking_end(token);
    return number;
}

void swi_input_close(swi_input *input) {
    close(input->descriptor);
}

int swi_input_read(swi_input *input, int64_t offset, void *bytes, int64_t count) {
    int64_t known = swi_max(0, swi_min(count, (int64_t)input->head_size - offset));
    if (known)
        memcpy(bytes, input->head + offset, (size_t)known);
    if (known == count)
        return 0;
    void *token = swi_blocking_begin();
    int number = input->is_seekable ? 0 : skip_to(input, offset + known);
    if (!number && offset + known < input->size)
        number = read_fully(input, offset + known, (unsigned char *)bytes + known, count - known);
    swi_blocking_end(token);
    return number;
}

typedef struct mapping {
    char *start;
    size_t length;
} mapping;

static void unmap(void *context) {
    mapping *map = context;
    munmap(map->start, map->length);
    swi_free(map);
}

bool swi_input_map(const swi_input *input, int64_t offset, int64_t count, swi_loan *loan) {
    mapping *map = input->is_seekable && count > 0 ? swi_allocate(sizeof *map) : NULL;
    if (!map)
        return false;
    int64_t lead = offset % sysconf(_SC_PAGESIZE);
    map->length = (size_t)(lead + count);
    map->start = mmap(NULL, map->length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                      input->descriptor, offset - lead);
    if (map->start == MAP_FAILED) {
        swi_free(map);
        return false;
    }
    *loan = (swi_loan){map->start + lead, count, false, unmap, map};
    return true;
}
