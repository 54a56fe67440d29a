#include "faults/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* What a call can do instead of setting an errno. */
enum {
    SHORT = -1,
    NOTHING = -2
};

typedef struct system_call_fault {
    fault fault;
    const char *call;
    int effect;
} system_call_fault;

bool lacks_nameless_files;

static const system_call_fault *armed;
static int64_t first_failure, last_failure;
static _Atomic(int64_t) calls, resources;

static void arm(const fault *self, int64_t nth, bool lasts) {
    armed = (const system_call_fault *)self;
    calls = 0;
    first_failure = nth;
    last_failure = lasts ? INT64_MAX : nth;
}

static bool disarm(void) {
    armed = NULL;
    return calls >= first_failure;
}

static bool has_its_errno(const fault *self, const sw_error *error) {
    int number = ((const system_call_fault *)self)->effect;
    return sw_error_category(error) == SW_IO_ERROR &&
           sw_error_number(error) == (number == NOTHING ? EIO : number);
}

static bool blames_the_file(const fault *self, const sw_error *error) {
    (void)self;
    return sw_finding_kind(sw_error_finding(error)) == SW_BAD_FILE;
}

#define REPORTED(call, effect)                                                                     \
    { {#call " with " #effect, arm, disarm, has_its_errno}, #call, effect }
#define OVERCOME(call, effect)                                                                     \
    { {#call " with " #effect, arm, disarm, NULL, (effect) == EINTR}, #call, effect }

static const system_call_fault faults[] = {
    REPORTED(open, EMFILE),
    OVERCOME(open, EINTR),
    OVERCOME(dup, EMFILE),
    REPORTED(read, EIO),
    OVERCOME(read, EINTR),
    OVERCOME(read, SHORT),
    {{"read with an early end", arm, disarm, blames_the_file}, "read", NOTHING},
    REPORTED(write, ENOSPC),
    OVERCOME(write, EINTR),
    OVERCOME(write, SHORT),
    REPORTED(write, NOTHING),
    REPORTED(fsync, EIO),
    OVERCOME(fsync, EINTR),
    OVERCOME(fsync, EINVAL),
    REPORTED(close, EDQUOT),
    OVERCOME(close, EINTR),
    REPORTED(rename, EACCES),
    OVERCOME(rename, EBUSY),
    REPORTED(link, ENOSPC),
    OVERCOME(mmap, ENODEV),
    REPORTED(stat, EIO),
    REPORTED(readlink, EIO),
    OVERCOME(fstatvfs, ENOSYS),
    OVERCOME(fchmod, EPERM)};

const fault *system_fault(size_t index) {
    return index < SWI_COUNT(faults) ? &faults[index].fault : NULL;
}

const fault *system_fault_named(const char *name) {
    size_t index = 0;
    while (system_fault(index) && strcmp(system_fault(index)->name, name) != 0)
        index++;
    return system_fault(index);
}

int64_t open_resources(void) {
    return resources;
}

/* The armed effect if it is this call's turn, which also becomes the errno; else 0. */
static int effect_on(const char *call) {
    if (!armed || strcmp(armed->call, call) != 0)
        return 0;
    int64_t number = ++calls;
    return number < first_failure || number > last_failure ? 0 : (errno = armed->effect);
}

static size_t allowed(int effect, size_t count) {
    return effect == NOTHING ? 0 : effect == SHORT ? count - count / 2 : count;
}

static int counted(int descriptor) {
    resources += descriptor >= 0;
    return descriptor;
}

/* With 64-bit offsets, glibc's headers rename some calls. */
#ifdef __GLIBC__
#define LARGE "64"
#else
#define LARGE ""
#endif

/* Declares real_NAME, and begins the definition of what is called in its place. */
#define WRAP(type, name, suffix, ...)                                                              \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name suffix);                                 \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name suffix);                                 \
    type wrap_##name(__VA_ARGS__)

WRAP(int, open, LARGE, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    unsigned mode = flags & O_CREAT || is_nameless ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    if (is_nameless && lacks_nameless_files) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return effect_on("open") ? -1 : counted(real_open(path, flags, mode));
}

/* Every command that the library gives takes an int. */
WRAP(int, fcntl, LARGE, int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    int argument = va_arg(rest, int);
    va_end(rest);
    if (command != F_DUPFD_CLOEXEC)
        return real_fcntl(descriptor, command, argument);
    return effect_on("dup") ? -1 : counted(real_fcntl(descriptor, command, argument));
}

/* The descriptor is gone even if this fails. */
WRAP(int, close, "", int descriptor) {
    int status = real_close(descriptor);
    assert_int_equal(status, 0);
    resources--;
    return effect_on("close") ? -1 : 0;
}

WRAP(ssize_t, read, "", int descriptor, void *bytes, size_t count) {
    int effect = effect_on("read");
    return effect > 0 ? -1 : real_read(descriptor, bytes, allowed(effect, count));
}

WRAP(ssize_t, pread, LARGE, int descriptor, void *bytes, size_t count, off_t offset) {
    int effect = effect_on("read");
    return effect > 0 ? -1 : real_pread(descriptor, bytes, allowed(effect, count), offset);
}

WRAP(ssize_t, write, "", int descriptor, const void *bytes, size_t count) {
    int effect = effect_on("write");
    return effect > 0 ? -1 : real_write(descriptor, bytes, allowed(effect, count));
}

WRAP(ssize_t, pwrite, LARGE, int descriptor, const void *bytes, size_t count, off_t offset) {
    int effect = effect_on("write");
    return effect > 0 ? -1 : real_pwrite(descriptor, bytes, allowed(effect, count), offset);
}

/* Waiting for the disk would only make the test slow. */
WRAP(int, fsync, "", int descriptor) {
    (void)descriptor;
    return effect_on("fsync") ? -1 : 0;
}

WRAP(int, rename, "", const char *from, const char *to) {
    return effect_on("rename") ? -1 : real_rename(from, to);
}

WRAP(void *, mmap, LARGE, void *at, size_t count, int rights, int flags, int file, off_t offset) {
    void *start =
        effect_on("mmap") ? MAP_FAILED : real_mmap(at, count, rights, flags, file, offset);
    resources += start != MAP_FAILED;
    return start;
}

WRAP(int, munmap, "", void *start, size_t count) {
    resources--;
    return real_munmap(start, count);
}

WRAP(int, stat, LARGE, const char *path, struct stat *status) {
    return effect_on("stat") ? -1 : real_stat(path, status);
}

WRAP(int, fstat, LARGE, int descriptor, struct stat *status) {
    return effect_on("stat") ? -1 : real_fstat(descriptor, status);
}

WRAP(ssize_t, readlink, "", const char *path, char *target, size_t capacity) {
    return effect_on("readlink") ? -1 : real_readlink(path, target, capacity);
}

WRAP(int, fstatvfs, LARGE, int descriptor, struct statvfs *disk) {
    return effect_on("fstatvfs") ? -1 : real_fstatvfs(descriptor, disk);
}

WRAP(int, linkat, "", int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return effect_on("link") ? -1 : real_linkat(from_folder, from, to_folder, to, flags);
}

WRAP(int, fchmod, "", int descriptor, mode_t mode) {
    return effect_on("fchmod") ? -1 : real_fchmod(descriptor, mode);
}
