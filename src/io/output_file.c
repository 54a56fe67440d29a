#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/blocking.h"
#include "base/checked.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "io/permissions.h"
#include "io/temporary_file.h"

enum {
    MOST_LINKS = 40,
    PIECE_SIZE = 8 << 20, /* So many bytes are written or flushed between looks for Ctrl-C. */
    COPY_SIZE = 1 << 20,
    MILLISECONDS_PER_OPEN = 10 /* while a named pipe has no reader */
};

typedef enum output_way {
    DIRECTLY,
    BY_CREATING,
    BY_REPLACING,
    BY_OVERWRITING
} output_way;

struct swi_output {
    output_way way;
    swi_temporary file;    /* For a direct output this is just the descriptor. */
    bool may_block;        /* A write could wait without end, and the descriptor is not our own. */
    char target[PATH_MAX]; /* the path, after following symbolic links */
    char spare[2][PATH_MAX]; /* for working on paths, since the stack may be small */
};

/* ---- Writing to a descriptor ---- */

static int wait_for_room(int descriptor) {
    struct pollfd wanted = {.fd = descriptor, .events = POLLOUT};
    for (int ready; (ready = poll(&wanted, 1, SWI_MILLISECONDS_PER_QUESTION)) <= 0;) {
        if (ready < 0 && errno != EINTR)
            return errno;
        if (swi_ask_interrupted())
            return EINTR;
    }
    return 0;
}

/* A signal may come just before a write, or to another thread, so no write may wait. One that
 * could is made only when there is room, and is no longer than poll() then promises. */
static int write_pieces(int descriptor, bool may_block, const char *bytes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        int errnum = swi_is_interrupted() ? EINTR : may_block ? wait_for_room(descriptor) : 0;
        if (errnum)
            return errnum;
        ssize_t written = write(descriptor, bytes + done,
                                (size_t)swi_min(count - done, may_block ? PIPE_BUF : PIECE_SIZE));
        if (written > 0)
            done += written;
        else if (written < 0 && errno == EAGAIN)
            errnum = wait_for_room(descriptor);
        else if (written < 0 && errno == EINTR)
            errnum = swi_ask_interrupted() ? EINTR : 0;
        else
            errnum = written < 0 ? errno : EIO;
        if (errnum)
            return errnum;
    }
    return 0;
}

static int write_unlocked(int descriptor, bool may_block, const void *bytes, int64_t count) {
    void *token = swi_blocking_begin();
    int errnum = write_pieces(descriptor, may_block, bytes, count);
    swi_blocking_end(token);
    return errnum;
}

int swi_write_fully(int descriptor, const void *bytes, int64_t count) {
    return write_unlocked(descriptor, false, bytes, count);
}

int swi_output_write(swi_output *output, const void *bytes, int64_t count) {
    return write_unlocked(output->file.descriptor, output->may_block, bytes, count);
}

/* This does not give way to an interruption. */
static int write_at(int descriptor, int64_t position, const char *bytes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        ssize_t written = pwrite(descriptor, bytes + done, (size_t)(count - done), position + done);
        if (written > 0)
            done += written;
        else if (written == 0 || errno != EINTR)
            return written < 0 ? errno : EIO;
    }
    return 0;
}

bool swi_output_can_patch(const swi_output *output) {
    return output->way != DIRECTLY;
}

int swi_output_patch(swi_output *output, int64_t position, const void *bytes, int64_t count) {
    void *token = swi_blocking_begin();
    int errnum = write_at(output->file.descriptor, position, bytes, count);
    swi_blocking_end(token);
    return errnum;
}

/* ---- Finding what a path names ---- */

typedef enum path_kind {
    ORDINARY_PATH,
    OWN_DESCRIPTOR,
    OTHER_DESCRIPTOR /* of another process */
} path_kind;

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Turns a folder's path into that of `name` in it. */
static int make_path(char folder[PATH_MAX], const char *name) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (length + 1 >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(folder + length, "/", sizeof "/");
    return swi_move_to_sibling(folder, name);
}

/* Makes the folder's part of the target absolute and free of links, if it can be resolved, so that
 * the path stays good when another thread changes the working folder. */
static void resolve_folder(swi_output *output) {
    char *path = output->target, *folder = output->spare[0], *real = output->spare[1];
    const char *name = last_part(path);
    memcpy(folder, path, strlen(path) + 1);
    if (swi_move_to_sibling(folder, ".") == 0 && realpath(folder, real) &&
        make_path(real, name) == 0)
        memcpy(path, real, strlen(real) + 1);
}

/* The path's folder has been resolved, unless /proc is not mounted. */
static path_kind kind_of(const char *path) {
    const char *name = last_part(path);
    if (!name[0] || name[strspn(name, "0123456789")])
        return ORDINARY_PATH;
    if (fnmatch("/dev/fd/*", path, FNM_PATHNAME) == 0 ||
        fnmatch("/proc/self/fd/*", path, FNM_PATHNAME) == 0)
        return OWN_DESCRIPTOR;
    if (fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) != 0 &&
        fnmatch("/proc/*/task/*/fd/*", path, FNM_PATHNAME) != 0)
        return ORDINARY_PATH;
    /* The number in /proc differs from getpid() if that belongs to another namespace. */
    char own[32] = "";
    bool is_own = readlink("/proc/self", own, sizeof own - 1) > 0 &&
                  strtol(own, NULL, 10) == strtol(path + strlen("/proc/"), NULL, 10);
    return is_own ? OWN_DESCRIPTOR : OTHER_DESCRIPTOR;
}

/* Unlike realpath, this follows a link to a file that does not exist yet, and stops at a
 * descriptor, whose link only describes its file. */
static int follow_links(swi_output *output, const char *path, path_kind *kind) {
    char *target = output->target, *link = output->spare[0];
    int errnum = path[0] ? swi_move_to_sibling(target, path) : ENOENT;
    for (int followed = 0; !errnum; followed++) {
        resolve_folder(output);
        if ((*kind = kind_of(target)) != ORDINARY_PATH)
            return 0;
        ssize_t length = readlink(target, link, PATH_MAX - 1);
        if (length < 0) /* These two errors say that it is no link. */
            return errno == EINVAL || errno == ENOENT ? 0 : errno;
        link[length] = '\0';
        errnum = followed == MOST_LINKS ? ELOOP : swi_move_to_sibling(target, link);
    }
    return errnum;
}

/* ---- Opening ---- */

/* Without blocking, a named pipe refuses to open until it has a reader. */
static int open_in_place(const char *path, int flags, bool is_pipe, int *descriptor) {
    while ((*descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, 0666)) < 0) {
        if (is_pipe && errno == ENXIO)
            poll(NULL, 0, MILLISECONDS_PER_OPEN);
        else if (errno != EINTR)
            return errno;
        if (swi_ask_interrupted())
            return EINTR;
    }
    return 0;
}

/* A copy of the descriptor shares its offset and its flags. */
static int share_descriptor(swi_output *output) {
    long number = strtol(last_part(output->target), NULL, 10);
    struct stat status;
    if (number > INT_MAX)
        return EBADF;
    if (fstat((int)number, &status) != 0)
        return errno;
    /* The reading end of a pipe would never have room. */
    if ((fcntl((int)number, F_GETFL, 0) & O_ACCMODE) == O_RDONLY)
        return EBADF;
    /* Through /proc a pipe can be opened anew, so that large writes to it need not block. */
    if (S_ISFIFO(status.st_mode) && strncmp(output->target, "/proc/", strlen("/proc/")) == 0) {
        int errnum = open_in_place(output->target, O_NONBLOCK, false, &output->file.descriptor);
        if (!errnum || errnum == EINTR)
            return errnum;
    }
    output->may_block = !S_ISREG(status.st_mode);
    output->file.descriptor = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
    return output->file.descriptor < 0 ? errno : 0;
}

static bool has_room(int descriptor, int64_t nbytes) {
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) != 0 || disk.f_blocks == 0 || disk.f_frsize == 0)
        return true;
    return (uint64_t)nbytes / disk.f_frsize <= disk.f_bfree;
}

static int finish(swi_output *output, int errnum);

/* The old file is overwritten if its folder takes no new one, or a new one cannot be given its
 * permissions. */
static int open_replacement(swi_output *output, const struct stat *old) {
    /* Renaming would get round a file's being read-only. */
    if (faccessat(AT_FDCWD, output->target, W_OK, AT_EACCESS) != 0)
        return errno;
    output->way = BY_OVERWRITING;
    int errnum = swi_temporary_open(&output->file, output->target, 0600);
    if (errnum == EACCES || errnum == EPERM || errnum == EROFS)
        return swi_temporary_open_scratch(&output->file) == 0 ? 0 : errnum;
    if (errnum)
        return errnum;
    errnum = swi_copy_permissions(output->file.descriptor, output->target, old);
    if (!errnum)
        output->way = BY_REPLACING;
    return errnum == ENOMEM ? finish(output, errnum) : 0;
}

static int open_output(swi_output *output, const char *path) {
    path_kind kind = ORDINARY_PATH;
    struct stat old;
    int errnum = follow_links(output, path, &kind);
    if (errnum)
        return errnum;
    if (kind == OWN_DESCRIPTOR)
        return share_descriptor(output);
    if (stat(output->target, &old) != 0) {
        output->way = BY_CREATING;
        return errno == ENOENT ? swi_temporary_open(&output->file, output->target, 0666) : errno;
    }
    if (!S_ISREG(old.st_mode))
        return open_in_place(output->target, O_NONBLOCK, S_ISFIFO(old.st_mode),
                             &output->file.descriptor);
    if (kind == OTHER_DESCRIPTOR)
        return open_in_place(output->target, O_APPEND, false, &output->file.descriptor);
    return open_replacement(output, &old);
}

int swi_output_open(swi_output **opened, const char *path, int64_t least_size) {
    swi_output *output = *opened = swi_allocate_zeroed(1, sizeof *output);
    if (!output)
        return ENOMEM;
    void *token = swi_blocking_begin();
    int errnum = open_output(output, path);
    if (!errnum && output->way == DIRECTLY)
        fflush(stdout); /* What the program has printed may be bound for the same place. */
    else if (!errnum && !has_room(output->file.descriptor, least_size))
        errnum = finish(output, ENOSPC);
    swi_blocking_end(token);
    if (errnum) {
        swi_free(output);
        *opened = NULL;
    }
    return errnum;
}

/* ---- Finishing ---- */

static int close_after(int descriptor, int errnum) {
    return close(descriptor) != 0 && errno != EINTR && !errnum ? errno : errnum;
}

/* EINVAL means that the file system cannot be flushed. */
static int flush_to_disk(int descriptor) {
    while (fsync(descriptor) != 0)
        if (errno != EINTR)
            return errno == EINVAL ? 0 : errno;
    return 0;
}

/* Nothing interrupts fsync, so most of its work is done beforehand. The disk is kept busy with the
 * next piece while each is waited for. A failure of the disk is reported only once. */
static int flush_in_pieces(int descriptor) {
#ifdef SYNC_FILE_RANGE_WRITE
    off_t size = lseek(descriptor, 0, SEEK_CUR);
    for (off_t at = 0; size - at > PIECE_SIZE; at += PIECE_SIZE) {
        sync_file_range(descriptor, at, 2 * PIECE_SIZE, SYNC_FILE_RANGE_WRITE);
        if (sync_file_range(descriptor, at, PIECE_SIZE, SYNC_FILE_RANGE_WAIT_AFTER) != 0 &&
            (errno == EIO || errno == ENOSPC || errno == EDQUOT))
            return errno;
        if (swi_is_interrupted())
            return EINTR;
    }
#endif
    return flush_to_disk(descriptor);
}

static int copy_range(int from, int to, int64_t start, int64_t end, char *buffer) {
    int errnum = 0;
    while (!errnum && start < end) {
        ssize_t count = pread(from, buffer, (size_t)swi_min(end - start, COPY_SIZE), start);
        if (count > 0) {
            errnum = write_at(to, start, buffer, count);
            start += count;
        } else if (count == 0 || errno != EINTR) {
            errnum = count < 0 ? errno : EIO;
        }
    }
    return errnum;
}

/* What lies past the old end goes first, since a full disk then shows while the old file can still
 * be restored. Signals wait until the copy is whole. */
static int copy_contents(int from, int to, char *buffer) {
    off_t size = lseek(from, 0, SEEK_END), old_size = lseek(to, 0, SEEK_END);
    if (size < 0 || old_size < 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int errnum = copy_range(from, to, old_size, size, buffer);
    if (errnum)
        size = old_size;
    else
        errnum = copy_range(from, to, 0, swi_min(size, old_size), buffer);
    if (ftruncate(to, size) != 0 && !errnum)
        errnum = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum;
}

static int overwrite(swi_output *output) {
    swi_temporary_forget(&output->file, false);
    char *buffer = swi_allocate(COPY_SIZE);
    int target, errnum = buffer ? open_in_place(output->target, O_CREAT, false, &target) : ENOMEM;
    if (!errnum)
        errnum = close_after(target, copy_contents(output->file.descriptor, target, buffer));
    swi_free(buffer);
    return errnum;
}

/* A power cut must not leave the name with no bytes where there was an old file. Where there was
 * none, nothing can be lost, and the wait is spared. A network's file system tells of a failed
 * write only when a descriptor is closed, so a copy of it is closed first. */
static int settle(const swi_output *output) {
    int descriptor = output->file.descriptor;
    int errnum = output->way == BY_REPLACING ? flush_in_pieces(descriptor) : 0;
    if (errnum)
        return errnum;
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? flush_to_disk(descriptor) : close_after(copy, 0);
}

static int put_in_place(swi_output *output) {
    swi_temporary *file = &output->file;
    int errnum = settle(output);
    if (errnum || swi_ask_interrupted())
        return errnum ? errnum : EINTR;
    if (output->way == BY_OVERWRITING)
        return overwrite(output);
    if (!file->name[0]) {
        errnum = swi_temporary_link(file, output->target, false);
        if (errnum != EEXIST)
            return errnum;
        errnum = swi_temporary_link(file, output->target, true);
    }
    if (errnum || rename(file->name, output->target) == 0)
        return errnum;
    /* A file that is mounted on its own, as in a container, cannot be replaced. */
    return errno == EBUSY ? overwrite(output) : errno;
}

static int finish(swi_output *output, int errnum) {
    if (output->way == DIRECTLY)
        return close_after(output->file.descriptor, errnum);
    if (!errnum)
        errnum = put_in_place(output);
    swi_temporary_forget(&output->file, !errnum);
    close(output->file.descriptor);
    return errnum;
}

int swi_output_finish(swi_output *output, int errnum) {
    void *token = swi_blocking_begin();
    errnum = finish(output, errnum);
    swi_blocking_end(token);
    swi_free(output);
    return errnum;
}
