#include "io/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/blocking.h"
#include "base/memory.h"
#include "base/pool.h"
#include "io/output_file.h"

enum {
    LONGEST_READ = 1 << 30, /* Some systems refuse 2^31 bytes at once. */
    SHARE = 512 << 10       /* Fewer bytes are not worth another thread. */
};

/* Returns how many bytes it read, which is fewer only at the end, or else minus an errno. A pipe
 * must be at `offset` already. */
static int64_t read_range(const swi_input *input, int64_t offset, char *bytes, int64_t count) {
    int64_t done = 0;
    while (done < count) {
        size_t wanted = (size_t)swi_min(count - done, LONGEST_READ);
        ssize_t got = input->is_seekable
                          ? pread(input->descriptor, bytes + done, wanted, offset + done)
                          : read(input->descriptor, bytes + done, wanted);
        if (got < 0 && errno != EINTR)
            return -errno;
        if (got == 0)
            break;
        done += swi_max(got, 0);
    }
    return done;
}

static int read_fully(swi_input *input, int64_t offset, void *bytes, int64_t count) {
    int64_t done = read_range(input, offset, bytes, count);
    if (done < 0)
        return (int)-done;
    input->position = offset + done;
    if (done < count)
        input->size = swi_min(input->size, input->position);
    return 0;
}

typedef struct shared_read {
    const swi_input *input;
    int64_t offset, count;
    char *bytes;
    atomic_bool is_incomplete;
} shared_read;

static void read_shares(void *context, int64_t begin, int64_t end) {
    shared_read *job = context;
    int64_t start = begin * SHARE, count = swi_min(end * SHARE, job->count) - start;
    if (read_range(job->input, job->offset + start, job->bytes + start, count) != count)
        job->is_incomplete = true;
}

/* Copying from the page cache into fresh pages takes more than one core can give. Any trouble is
 * left for read_fully to meet again and report. */
static bool read_in_parallel(const swi_input *input, int64_t offset, void *bytes, int64_t count) {
    if (!input->is_seekable || count < 2 * SHARE)
        return false;
    shared_read job = {.input = input, .offset = offset, .count = count, .bytes = bytes};
    swi_parallel_for(swi_divide_up(count, SHARE), 1, read_shares, &job);
    return !job.is_incomplete;
}

/* Brings a pipe to `offset`, or to its end. */
static int skip_to(swi_input *input, int64_t offset) {
    unsigned char discarded[16384];
    int errnum = offset < input->position ? ESPIPE : 0;
    while (!errnum && input->position < swi_min(offset, input->size))
        errnum = read_fully(input, input->position, discarded,
                            swi_min(offset - input->position, sizeof discarded));
    return errnum;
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
    int errnum = read_fully(input, 0, input->head, swi_min(input->size, SWI_HEAD_SIZE));
    input->head_size = (size_t)swi_min(input->size, SWI_HEAD_SIZE);
    return errnum;
}

int swi_input_open(swi_input *input, const char *path) {
    *input = (swi_input){0};
    void *token = swi_blocking_begin();
    do
        input->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    while (input->descriptor < 0 && errno == EINTR);
    int errnum = input->descriptor < 0 ? errno : read_head(input);
    if (errnum)
        swi_input_close(input);
    swi_blocking_end(token);
    return errnum;
}

void swi_input_over(swi_input *input, const void *bytes, int64_t count) {
    *input = (swi_input){.descriptor = -1, .is_seekable = true, .size = count, .memory = bytes};
    input->head_size = (size_t)swi_min(count, SWI_HEAD_SIZE);
    if (count)
        memcpy(input->head, bytes, input->head_size);
}

struct swi_mapping {
    swi_count count;
    char *start;
    size_t length;
};

static void release_mapping(void *context) {
    struct swi_mapping *mapping = context;
    if (!mapping || !swi_count_down(&mapping->count))
        return;
    munmap(mapping->start, mapping->length);
    swi_free(mapping);
}

void swi_input_close(swi_input *input) {
    if (input->descriptor >= 0)
        close(input->descriptor);
    release_mapping(input->mapping);
    input->descriptor = -1;
    input->mapping = NULL;
}

static int move_window(swi_input *input, int64_t offset) {
    int64_t count = swi_min(SWI_WINDOW_SIZE, input->size - offset);
    void *token = swi_blocking_begin();
    int errnum = read_fully(input, offset, input->window, count);
    swi_blocking_end(token);
    input->window_start = offset;
    input->window_end = errnum ? offset : swi_min(offset + count, input->size);
    return errnum;
}

static int read_through_window(swi_input *input, int64_t offset, void *bytes, int64_t count) {
    bool is_inside = offset >= input->window_start && count <= input->window_end - offset;
    int errnum = is_inside ? 0 : move_window(input, offset);
    count = swi_min(count, input->window_end - offset);
    if (count > 0)
        memcpy(bytes, input->window + (offset - input->window_start), (size_t)count);
    return errnum;
}

int swi_input_read(swi_input *input, int64_t offset, void *bytes, int64_t count) {
    const unsigned char *at_hand = input->memory ? input->memory : input->head;
    int64_t held = input->memory ? input->size : (int64_t)input->head_size;
    int64_t known = swi_max(0, swi_min(count, held - offset));
    if (known)
        memcpy(bytes, at_hand + offset, (size_t)known);
    if (known == count || input->memory)
        return 0;
    unsigned char *rest = (unsigned char *)bytes + known;
    if (input->is_seekable && offset + known < input->size && count - known <= SWI_WINDOW_SIZE / 4)
        return read_through_window(input, offset + known, rest, count - known);
    void *token = swi_blocking_begin();
    int errnum = input->is_seekable ? 0 : skip_to(input, offset + known);
    if (!errnum && offset + known < input->size &&
        !read_in_parallel(input, offset + known, rest, count - known))
        errnum = read_fully(input, offset + known, rest, count - known);
    swi_blocking_end(token);
    return errnum;
}

int swi_scratch_open(swi_input *scratch) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    do {
        snprintf(path, sizeof path, "%s/stridewise-XXXXXX", folder && *folder ? folder : "/tmp");
        *scratch = (swi_input){.descriptor = mkostemp(path, O_CLOEXEC), .is_seekable = true};
    } while (scratch->descriptor < 0 && errno == EINTR);
    return scratch->descriptor < 0 || unlink(path) != 0 ? errno : 0;
}

int swi_scratch_append(swi_input *scratch, const void *bytes, int64_t count) {
    scratch->size += count;
    return swi_write_fully(scratch->descriptor, bytes, count);
}

int swi_input_make_seekable(swi_input *input) {
    if (input->is_seekable)
        return 0;
    swi_input copy;
    unsigned char piece[32768];
    int errnum = swi_scratch_open(&copy);
    while (!errnum && copy.size < input->size) {
        errnum = swi_input_read(input, copy.size, piece, sizeof piece);
        if (!errnum)
            errnum =
                swi_scratch_append(&copy, piece, swi_min(sizeof piece, input->size - copy.size));
    }
    swi_input_close(input);
    input->descriptor = copy.descriptor;
    input->is_seekable = true;
    return errnum;
}

/* One mapping serves the whole file, since a process may have only some 65,000. */
static struct swi_mapping *map_whole(const swi_input *input) {
    struct swi_mapping *mapping = swi_allocate(sizeof *mapping);
    if (!mapping)
        return NULL;
    *mapping = (struct swi_mapping){.count = 1, .length = (size_t)input->size};
    mapping->start = mmap(NULL, mapping->length, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_NORESERVE, input->descriptor, 0);
    if (mapping->start != MAP_FAILED)
        return mapping;
    swi_free(mapping);
    return NULL;
}

sw_storage *swi_input_map(swi_input *input, int64_t offset, int64_t count) {
    if (!input->is_seekable || input->memory || count == 0)
        return NULL;
    if (!input->mapping)
        input->mapping = map_whole(input);
    struct swi_mapping *mapping = input->mapping;
    if (!mapping)
        return NULL;
    sw_storage *storage = swi_storage_borrow(mapping->start + offset, count, false);
    if (storage) {
        swi_count_up(&mapping->count);
        storage->deleter = release_mapping;
        storage->context = mapping;
    }
    return storage;
}
