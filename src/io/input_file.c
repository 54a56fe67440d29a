#include "io/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stridewise/runtime.h>

#include "base/blocking.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/pool.h"
#include "io/output_file.h"
#include "io/temporary_file.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum {
    LONGEST_READ = 16 << 20, /* between two looks for an interruption */
    SHARE = 512 << 10,       /* Fewer bytes are not worth another thread. */
    WINDOW_SIZE = 8192
};

struct swi_input_buffers {
    unsigned char head[SWI_HEAD_SIZE];
    int64_t window_start, window_end; /* of bytes read ahead, so that small reads share a call */
    unsigned char window[WINDOW_SIZE];
};

/* Waits until a pipe is worth reading. One that has had no writer yet would seem to be at its end,
 * and one that has had a writer does not always announce its end. */
static int wait_for_pipe(const swi_input *input, bool has_begun) {
    for (;;) {
        struct pollfd wanted = {.fd = input->descriptor, .events = POLLIN};
        int ready = poll(&wanted, 1, SWI_MILLISECONDS_PER_QUESTION);
        if (ready < 0 && errno != EINTR)
            return errno;
        if (ready > 0 ? swi_is_interrupted() : swi_ask_interrupted())
            return EINTR;
        if (ready > 0 || has_begun)
            return 0;
    }
}

/* Returns how many bytes it read, which is fewer only at the end, or else minus an errno. A pipe
 * must be at `offset` already. */
static int64_t read_range(const swi_input *input, int64_t offset, char *bytes, int64_t count) {
    int64_t done = 0;
    while (done < count) {
        int errnum = input->is_seekable ? 0 : wait_for_pipe(input, offset + done > 0);
        if (errnum)
            return -errnum;
        size_t wanted = (size_t)(count - done);
        ssize_t got = input->is_seekable
                          ? pread(input->descriptor, bytes + done, wanted, offset + done)
                          : read(input->descriptor, bytes + done, wanted);
        if (got < 0 && errno != EINTR && (errno != EAGAIN || input->is_seekable))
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

static int read_in_pieces(swi_input *input, int64_t offset, char *bytes, int64_t count) {
    int errnum = 0;
    for (int64_t done = 0; !errnum && done < count && offset + done < input->size;
         done += LONGEST_READ) {
        int64_t piece = swi_min(count - done, LONGEST_READ);
        if (swi_is_interrupted())
            return EINTR;
        if (!read_in_parallel(input, offset + done, bytes + done, piece))
            errnum = read_fully(input, offset + done, bytes + done, piece);
    }
    return errnum;
}

/* Brings a pipe to `offset`, or to its end. A pipe has no other use for the window. */
static int skip_to(swi_input *input, int64_t offset) {
    int errnum = offset < input->position ? ESPIPE : 0;
    while (!errnum && input->position < swi_min(offset, input->size))
        errnum = read_fully(input, input->position, input->buffers->window,
                            swi_min(offset - input->position, WINDOW_SIZE));
    return errnum;
}

/* ---- Opening and closing ---- */

/* Waiting in open, for a pipe's writer or for a file's lease, could miss an interruption. */
static int open_descriptor(swi_input *input, const char *path, struct stat *status) {
    while ((input->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) < 0) {
        if (errno != EINTR && errno != EWOULDBLOCK)
            return errno;
        if (errno == EWOULDBLOCK)
            poll(NULL, 0, SWI_MILLISECONDS_PER_QUESTION);
        if (swi_ask_interrupted())
            return EINTR;
    }
    return fstat(input->descriptor, status) == 0 ? 0 : errno;
}

static void close_descriptor(swi_input *input) {
    if (input->descriptor >= 0)
        close(input->descriptor);
    input->descriptor = -1;
}

static void free_buffers(swi_input *input) {
    swi_free(input->buffers);
    input->buffers = NULL;
    input->head = NULL;
    input->head_size = 0;
}

static int read_head(swi_input *input, const struct stat *status) {
    if (S_ISDIR(status->st_mode))
        return EISDIR;
    input->is_seekable = S_ISREG(status->st_mode);
    input->size = input->is_seekable ? status->st_size : INT64_MAX;
    input->identity = (swi_file_identity){
        .device = status->st_dev, .inode = status->st_ino, .modified = status->st_mtim};
    int errnum = read_fully(input, 0, input->buffers->head, swi_min(input->size, SWI_HEAD_SIZE));
    input->head = input->buffers->head;
    input->head_size = (size_t)swi_min(input->size, SWI_HEAD_SIZE);
    return errnum;
}

int swi_input_open(swi_input *input, const char *path) {
    *input = (swi_input){.descriptor = -1, .buffers = swi_allocate(sizeof *input->buffers)};
    if (!input->buffers)
        return ENOMEM;
    input->buffers->window_start = input->buffers->window_end = 0;
    struct stat status = {0};
    void *token = swi_blocking_begin();
    int errnum = open_descriptor(input, path, &status);
    if (!errnum)
        errnum = read_head(input, &status);
    swi_blocking_end(token);
    if (errnum)
        swi_input_close(input);
    return errnum;
}

void swi_input_over(swi_input *input, const void *bytes, int64_t count) {
    *input = (swi_input){.descriptor = -1,
                         .is_seekable = true,
                         .size = count,
                         .memory = bytes,
                         .head = bytes,
                         .head_size = (size_t)swi_min(count, SWI_HEAD_SIZE)};
}

void swi_input_park(swi_input *input, const char *path) {
    input->parked_path = path;
    close_descriptor(input);
    free_buffers(input);
}

void swi_input_rest(swi_input *input) {
    if (input->parked_path)
        close_descriptor(input);
}

static bool is_same_file(const swi_input *input, const struct stat *status) {
    const swi_file_identity *known = &input->identity;
    return status->st_dev == known->device && status->st_ino == known->inode &&
           status->st_size == input->size && status->st_mtim.tv_sec == known->modified.tv_sec &&
           status->st_mtim.tv_nsec == known->modified.tv_nsec;
}

int swi_input_check_unchanged(const swi_input *input) {
    struct stat status;
    if (input->descriptor < 0 || !input->is_seekable || input->is_scratch)
        return 0;
    return fstat(input->descriptor, &status) != 0 ? errno
           : is_same_file(input, &status)         ? 0
                                                  : ESTALE;
}

bool swi_input_is_at(const swi_input *input, const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_dev == input->identity.device && status.st_ino == input->identity.inode;
}

static int wake(swi_input *input) {
    if (!input->parked_path || input->descriptor >= 0)
        return 0;
    struct stat status = {0};
    int errnum = open_descriptor(input, input->parked_path, &status);
    if (!errnum && !is_same_file(input, &status))
        errnum = ESTALE;
    if (errnum)
        close_descriptor(input);
    return errnum;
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
    close_descriptor(input);
    free_buffers(input);
    release_mapping(input->mapping);
    input->mapping = NULL;
}

/* ---- Reading ---- */

static int move_window(swi_input *input, int64_t offset) {
    struct swi_input_buffers *buffers = input->buffers;
    int64_t count = swi_min(WINDOW_SIZE, input->size - offset);
    void *token = swi_blocking_begin();
    int errnum = read_fully(input, offset, buffers->window, count);
    swi_blocking_end(token);
    buffers->window_start = offset;
    buffers->window_end = errnum ? offset : swi_min(offset + count, input->size);
    return errnum;
}

static int read_through_window(swi_input *input, int64_t offset, void *bytes, int64_t count) {
    const struct swi_input_buffers *buffers = input->buffers;
    bool is_inside = offset >= buffers->window_start && count <= buffers->window_end - offset;
    int errnum = is_inside ? 0 : move_window(input, offset);
    count = swi_min(count, buffers->window_end - offset);
    if (count > 0)
        memcpy(bytes, buffers->window + (offset - buffers->window_start), (size_t)count);
    return errnum;
}

int swi_input_read(swi_input *input, int64_t offset, void *bytes, int64_t count) {
    int64_t held = input->memory ? input->size : (int64_t)input->head_size;
    int64_t known = swi_max(0, swi_min(count, held - offset));
    if (known)
        memcpy(bytes, input->head + offset, (size_t)known);
    if (known == count || input->memory)
        return 0;
    char *rest = (char *)bytes + known;
    if (input->is_seekable && input->buffers && offset + known < input->size &&
        count - known <= WINDOW_SIZE / 4)
        return read_through_window(input, offset + known, rest, count - known);
    void *token = swi_blocking_begin();
    int errnum = input->is_seekable ? wake(input) : skip_to(input, offset + known);
    if (!errnum)
        errnum = read_in_pieces(input, offset + known, rest, count - known);
    swi_blocking_end(token);
    return errnum;
}

/* ---- Scratch files ---- */

int swi_scratch_open(swi_input *scratch) {
    swi_temporary file;
    int errnum = swi_temporary_open_scratch(&file);
    *scratch = (swi_input){.descriptor = file.descriptor, .is_seekable = true, .is_scratch = true};
    return errnum;
}

int swi_scratch_append(swi_input *scratch, const void *bytes, int64_t count) {
    scratch->size += count;
    return swi_write_fully(scratch->descriptor, bytes, count);
}

void swi_input_replace(swi_input *input, const swi_input *copy) {
    close_descriptor(input);
    input->descriptor = copy->descriptor;
    input->is_seekable = input->is_scratch = true;
}

/* ---- Mapping ---- */

/* One mapping serves the whole file, since a process may have only some 65,000. */
static struct swi_mapping *map_whole(const swi_input *input) {
    struct swi_mapping *mapping = swi_allocate(sizeof *mapping);
    if (!mapping)
        return NULL;
    *mapping = (struct swi_mapping){.count = 1, .length = (size_t)input->size};
    do {
        mapping->start = mmap(NULL, mapping->length, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_NORESERVE, input->descriptor, 0);
    } while (mapping->start == MAP_FAILED && errno == ENOMEM && sw_empty_cache() > 0);
    if (mapping->start != MAP_FAILED)
        return mapping;
    swi_free(mapping);
    return NULL;
}

sw_storage *swi_input_map(swi_input *input, int64_t offset, int64_t count) {
    if (!input->is_seekable || input->memory || count == 0)
        return NULL;
    if (!input->mapping && wake(input) == 0)
        input->mapping = map_whole(input);
    swi_input_rest(input);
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
