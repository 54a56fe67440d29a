#include "support/folder.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[4096];

int enter_folder(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/stridewise-XXXXXX", parent ? parent : "/tmp");
    return !mkdtemp(folder) || chdir(folder);
}

int leave_folder(void **state) {
    (void)state;
    glob_t found = {0};
    glob("*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        remove(found.gl_pathv[i]);
    globfree(&found);
    return chdir("..") || rmdir(strrchr(folder, '/') + 1);
}

void write_bytes(const char *path, const char *mode, const void *bytes, size_t count) {
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, count, file), count);
    fclose(file);
}
