#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/blocking.h"
#include "base/checked.h"

enum {
    MOST_LINKS = 40,
    MOST_NAMES_TRIED = 1000,
    LONGEST_WRITE = 1 << 30 /* Some systems refuse 2^31 bytes at once. */
};

/* Makes `path` the path of `name` as seen from the folder that `path` is in. */
static int move_to_sibling(char path[PATH_MAX], const char *name) {
    const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
    size_t kept = slash ? (size_t)(slash + 1 - path) : 0, length = strlen(name);
    if (kept + length >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(path + kept, name, length + 1);
    return 0;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static int follow_links(const char *path, char target[PATH_MAX]) {
    char link[PATH_MAX];
    target[0] = '\0';
    int errnum = move_to_sibling(target, path);
    for (int followed = 0; !errnum; followed++) {
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0) /* These two errors say that it is no link. */
            return errno == EINVAL || errno == ENOENT ? 0 : errno;
        link[length] = '\0';
        errnum = followed == MOST_LINKS ? ELOOP : move_to_sibling(target, link);
    }
    return errnum;
}

static int open_descriptor(swi_output *output, const char *path, int flags, mode_t mode) {
    do
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, mode);
    while (output->descriptor < 0 && errno == EINTR);
    return output->descriptor < 0 ? errno : 0;
}

static int create_temporary(swi_output *output, mode_t mode) {
    static atomic_uint serial;
    int errnum = EEXIST;
    memcpy(output->temporary, output->target, strlen(output->target) + 1);
    for (int tried = 0; errnum == EEXIST && tried < MOST_NAMES_TRIED; tried++) {
        char name[64];
        snprintf(name, sizeof name, ".stridewise-%ld-%u.tmp", (long)getpid(), serial++);
        errnum = move_to_sibling(output->temporary, name);
        if (!errnum)
            errnum = open_descriptor(output, output->temporary, O_CREAT | O_EXCL, mode);
    }
    return errnum;
}

/* Keeps the old owner and mode, as far as the user's rights and the file system allow. If the group
 * cannot be kept, the new group gets no more than everybody had. */
static void inherit_permissions(int descriptor, const struct stat *old) {
    mode_t mode = old->st_mode & 0777;
    if (fchown(descriptor, old->st_uid, old->st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, old->st_gid) != 0)
        mode &= 0707 | (mode & 0007) << 3;
    fchmod(descriptor, mode);
}

static bool has_room(int descriptor, int64_t nbytes) {
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) != 0 || disk.f_blocks == 0 || disk.f_frsize == 0)
        return true;
    return (uint64_t)nbytes / disk.f_frsize <= disk.f_bfree;
}

int swi_output_open(swi_output *output, const char *path, int64_t least_size) {
    struct stat old;
    output->temporary[0] = '\0';
    output->replaces = stat(path, &old) == 0;
    if (!output->replaces && errno != ENOENT)
        return errno;
    if (output->replaces && !S_ISREG(old.st_mode))
        return open_descriptor(output, path, 0, 0);
    /* Renaming would get round a file's being read-only. */
    if (output->replaces && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return errno;
    int errnum = follow_links(path, output->target);
    if (!errnum)
        errnum = create_temporary(output, output->replaces ? 0600 : 0666);
    if (errnum)
        return errnum;
    if (output->replaces)
        inherit_permissions(output->descriptor, &old);
    return has_room(output->descriptor, least_size) ? 0 : swi_output_finish(output, ENOSPC);
}

int swi_write_fully(int descriptor, const void *bytes, int64_t count) {
    int errnum = 0;
    void *token = swi_blocking_begin();
    for (int64_t done = 0; done < count && !errnum;) {
        ssize_t written = write(descriptor, (const char *)bytes + done,
                                (size_t)swi_min(count - done, LONGEST_WRITE));
        if (written > 0)
            done += written;
        else if (written == 0 || errno != EINTR)
            errnum = written < 0 ? errno : EIO;
    }
    swi_blocking_end(token);
    return errnum;
}

/* EINVAL means that the file system cannot be flushed. */
static int flush_to_disk(int descriptor) {
    while (fsync(descriptor) != 0)
        if (errno != EINTR)
            return errno == EINVAL ? 0 : errno;
    return 0;
}

int swi_output_finish(swi_output *output, int errnum) {
    bool is_temporary = output->temporary[0] != '\0';
    /* A power cut must not leave the new name with no bytes where there was an old file. Where
     * there was none, nothing can be lost, and the wait is spared. */
    if (!errnum && is_temporary && output->replaces)
        errnum = flush_to_disk(output->descriptor);
    if (close(output->descriptor) != 0 && errno != EINTR && !errnum)
        errnum = errno;
    if (!errnum && is_temporary && rename(output->temporary, output->target) != 0)
        errnum = errno;
    if (errnum && is_temporary)
        unlink(output->temporary);
    return errnum;
}
