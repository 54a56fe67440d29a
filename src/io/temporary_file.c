#include "io/temporary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/text.h"

#define OWN_DESCRIPTORS "/proc/self/fd"

enum {
    MOST_NAMES_TRIED = 1000,
    MOST_GUARDS = 32
};

/* ---- Removing names when a signal ends the process ---- */

/* The names are copied here, since the handler may run on any thread at any time. */
typedef struct swi_guard {
    atomic_bool is_taken;
    _Atomic(pid_t) owner; /* It is set once the name is whole. A forked child is not the owner. */
    char name[PATH_MAX];
} swi_guard;

static swi_guard guards[MOST_GUARDS];
static atomic_int guards_taken;

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,    SIGABRT, SIGBUS,
                                    SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2,   SIGPIPE, SIGALRM,
                                    SIGTERM, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGSYS};

static void remove_names_and_die(int number) {
    for (swi_guard *guard = guards; guard < guards + MOST_GUARDS; guard++)
        if (guard->owner == getpid())
            unlink(guard->name);
    signal(number, SIG_DFL);
    raise(number);
}

/* A signal that the program handles or ignores is left alone. */
static void swap_handlers(void (*from)(int), void (*to)(int)) {
    struct sigaction action = {.sa_handler = to}, old;
    for (size_t i = 0; i < SWI_COUNT(fatal_signals); i++)
        if (sigaction(fatal_signals[i], NULL, &old) == 0 && old.sa_handler == from)
            sigaction(fatal_signals[i], &action, NULL);
}

/* Returns NULL if all the guards are taken. */
static swi_guard *take_guard(const char *name) {
    for (swi_guard *guard = guards; guard < guards + MOST_GUARDS; guard++)
        if (!atomic_exchange(&guard->is_taken, true)) {
            memcpy(guard->name, name, strlen(name) + 1);
            guard->owner = getpid();
            guards_taken++;
            swap_handlers(SIG_DFL, remove_names_and_die);
            return guard;
        }
    return NULL;
}

void swi_temporary_forget(swi_temporary *file, bool is_kept) {
    if (file->name[0] && !is_kept)
        unlink(file->name);
    file->name[0] = '\0';
    if (!file->guard)
        return;
    file->guard->owner = 0;
    file->guard->is_taken = false;
    file->guard = NULL;
    if (--guards_taken == 0)
        swap_handlers(remove_names_and_die, SIG_DFL);
}

/* ---- Making files and names ---- */

int swi_move_to_sibling(char path[PATH_MAX], const char *name) {
    const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
    size_t kept = slash ? (size_t)(slash + 1 - path) : 0, length = strlen(name);
    if (kept + length >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(path + kept, name, length + 1);
    return 0;
}

static int set_name(swi_temporary *file, const char *sibling, const char *name) {
    file->name[0] = '\0';
    int errnum = swi_move_to_sibling(file->name, sibling);
    return errnum ? errnum : swi_move_to_sibling(file->name, name);
}

static int create(swi_temporary *file, int flags, mode_t mode) {
    do
        file->descriptor = open(file->name, O_RDWR | O_CLOEXEC | flags, mode);
    while (file->descriptor < 0 && errno == EINTR);
    return file->descriptor < 0 ? errno : 0;
}

static int add_link(const swi_temporary *file) {
    char own[sizeof OWN_DESCRIPTORS "/-2147483648"];
    snprintf(own, sizeof own, OWN_DESCRIPTORS "/%d", file->descriptor);
    return linkat(AT_FDCWD, own, AT_FDCWD, file->name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

/* Links the file under a hidden name, or creates it there if it is not yet open. */
static int take_hidden_name(swi_temporary *file, const char *sibling, mode_t mode) {
    static atomic_uint serial;
    int errnum = EEXIST;
    for (int tried = 0; errnum == EEXIST && tried < MOST_NAMES_TRIED; tried++) {
        char name[64];
        snprintf(name, sizeof name, ".stridewise-%ld-%u.tmp", (long)getpid(), serial++);
        errnum = set_name(file, sibling, name);
        if (!errnum) {
            file->guard = take_guard(file->name);
            errnum = file->descriptor < 0 ? create(file, O_CREAT | O_EXCL, mode) : add_link(file);
        }
        if (errnum)
            swi_temporary_forget(file, true);
    }
    return errnum;
}

int swi_temporary_open(swi_temporary *file, const char *sibling, mode_t mode) {
    file->descriptor = -1;
    file->guard = NULL;
#ifdef O_TMPFILE
    /* Such a file can be linked only through /proc. File systems that lack it differ in what they
     * answer, so any failure leads on to the other way. */
    if (access(OWN_DESCRIPTORS, X_OK) == 0 && set_name(file, sibling, ".") == 0 &&
        create(file, O_TMPFILE, mode) == 0) {
        file->name[0] = '\0';
        return 0;
    }
#endif
    return take_hidden_name(file, sibling, mode);
}

const char *swi_scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int swi_temporary_open_scratch(swi_temporary *file) {
    swi_text sibling = {0};
    swi_text_printf(&sibling, "%s/", swi_scratch_folder());
    file->descriptor = -1;
    int errnum = sibling.failed ? ENOMEM : swi_temporary_open(file, sibling.data, 0600);
    swi_text_free(&sibling);
    if (!errnum)
        swi_temporary_forget(file, false);
    return errnum;
}

int swi_temporary_link(swi_temporary *file, const char *path, bool is_hidden) {
    if (is_hidden)
        return take_hidden_name(file, path, 0);
    int errnum = swi_move_to_sibling(file->name, path);
    if (!errnum)
        errnum = add_link(file);
    if (errnum)
        file->name[0] = '\0';
    return errnum;
}
