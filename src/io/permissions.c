#include "io/permissions.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/xattr.h>

#include "base/memory.h"

enum {
    MOST_ATTRIBUTE_BYTES = 64 << 10 /* Linux's limit on a value, and on the list of names */
};

/* Access control lists are the attributes whose names begin with "system.". */
static int copy_attributes(int descriptor, const char *path) {
    fremovexattr(descriptor, "system.posix_acl_access"); /* The folder may have given it one. */
    if (listxattr(path, NULL, 0) <= 0)
        return 0;
    char *names = swi_allocate(2 * MOST_ATTRIBUTE_BYTES);
    if (!names)
        return ENOMEM;
    char *value = names + MOST_ATTRIBUTE_BYTES;
    ssize_t length = listxattr(path, names, MOST_ATTRIBUTE_BYTES);
    int errnum = length < 0 ? errno : 0;
    for (const char *name = names; !errnum && name < names + length; name += strlen(name) + 1) {
        ssize_t size = getxattr(path, name, value, MOST_ATTRIBUTE_BYTES);
        bool is_copied = size >= 0 && fsetxattr(descriptor, name, value, (size_t)size, 0) == 0;
        if (!is_copied && strncmp(name, "system.", strlen("system.")) == 0)
            errnum = errno;
    }
    swi_free(names);
    return errnum;
}

#else

static int copy_attributes(int descriptor, const char *path) {
    (void)descriptor, (void)path;
    return 0;
}

#endif

/* A file system that gives all its files one owner and mode refuses any request to set them, so
 * only what differs is set. */
int swi_copy_permissions(int descriptor, const char *path, const struct stat *old) {
    struct stat own;
    if (fstat(descriptor, &own) != 0)
        return errno;
    if ((own.st_uid != old->st_uid || own.st_gid != old->st_gid) &&
        fchown(descriptor, old->st_uid, old->st_gid) != 0)
        return errno;
    int errnum = copy_attributes(descriptor, path);
    if (!errnum && own.st_mode != old->st_mode && fchmod(descriptor, old->st_mode & 07777) != 0)
        return errno;
    return errnum;
}
