/* A file that is being written, and that does not outlive the process unless it is given a name.
 *
 * It has no name at all where the file system allows that. Elsewhere it has a hidden one, which any
 * signal that can be caught removes before it ends the process. Functions return 0 or an errno. */
#ifndef SWI_IO_TEMPORARY_FILE_H
#define SWI_IO_TEMPORARY_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct swi_temporary {
    int descriptor;
    struct swi_guard *guard; /* which has the name for the signal handler, or NULL */
    char name[PATH_MAX];     /* "" while it has none */
} swi_temporary;

/* Makes `path` the path of `name` as seen from the folder that `path` is in. */
int swi_move_to_sibling(char path[PATH_MAX], const char *name);

/* Opens it for reading and writing, in the folder that `sibling` is in. */
int swi_temporary_open(swi_temporary *file, const char *sibling, mode_t mode);

/* Returns TMPDIR, or its default. */
const char *swi_scratch_folder(void);

/* Opens it in that folder, with no name and no way to get one. */
int swi_temporary_open_scratch(swi_temporary *file);

/* Gives a file that has no name this one, or else a hidden one beside it. */
int swi_temporary_link(swi_temporary *file, const char *path, bool is_hidden);

/* Ends the care of its name, which is removed unless it `is_kept`. The descriptor stays open. */
void swi_temporary_forget(swi_temporary *file, bool is_kept);

#endif
