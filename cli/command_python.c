/* stridewise doctor and stridewise check, which the Python package carries out.
 *
 * The process becomes Python, so its arguments, streams, signals and exit status are Python's. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "command.h"

/* An installer puts this script beside the program, and writes the path of the environment's
 * interpreter into it. Nothing else tells which that is, as after `pip install --user`. */
#define SCRIPT "stridewise-python"

#define INTERPRETER "python3"

/* What that script does, in words that any Python 3 can read. The working folder is kept off the
 * path, since a file there could hide a module of the standard library. */
static const char start_package[] =
    "import os, sys\n"
    "sys.path = [folder or os.devnull for folder in sys.path]\n"
    "try:\n"
    "    from stridewise._doctor.command import main\n"
    "except ImportError as error:\n"
    "    sys.exit('error: stridewise {0} needs the Python package, which {1} cannot import\\n'\n"
    "             '  {2}\\n  install it: {1} -m pip install --upgrade stridewise'\n"
    "             .format(sys.argv[1], sys.executable, error))\n"
    "main()\n";

static bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Finds the file that a shell would run for `name`, and follows its links. */
static bool find_program(const char *name, char found[PATH_MAX]) {
    if (strchr(name, '/'))
        return realpath(name, found) != NULL;
    for (const char *folder = getenv("PATH"); folder;) {
        const char *end = strchr(folder, ':');
        int length = (int)strcspn(folder, ":");
        char path[PATH_MAX];
        int needed =
            snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", name);
        if (needed < PATH_MAX && access(path, X_OK) == 0 && realpath(path, found) &&
            is_regular_file(found))
            return true;
        folder = end ? end + 1 : NULL;
    }
    return false;
}

static bool find_script(const char *program, char script[PATH_MAX]) {
    if (!find_program(program, script))
        return false;
    char *name = strrchr(script, '/') + 1;
    size_t room = (size_t)(script + PATH_MAX - name);
    return (size_t)snprintf(name, room, SCRIPT) < room && is_regular_file(script);
}

/* Runs the words of `start` followed by `words`. It returns only after a failure, with its errno.
 */
static int execute(const char *const *start, size_t start_count, char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    char **all = swi_allocate_zeroed(start_count + count + 1, sizeof *all);
    if (!all)
        return ENOMEM;
    memcpy(all, start, start_count * sizeof *all);
    memcpy(all + start_count, words, count * sizeof *all);
    execvp(all[0], all);
    int number = errno;
    swi_free(all);
    return number;
}

swi_status swi_hand_to_python(char *const *words) {
    char script[PATH_MAX];
    if (find_script(words[0], script))
        return swi_report_errno("start the Python that is named in", script,
                                execute((const char *[]){script}, 1, words + 1));
    int number = execute((const char *[]){INTERPRETER, "-c", start_package}, 3, words + 1);
    if (number != ENOENT)
        return swi_report_errno("start", INTERPRETER, number);
    swi_failure failure = {0};
    swi_fail(&failure, (swi_span){0}, SW_RUNTIME_ERROR,
             "stridewise %s needs Python, and there is no " INTERPRETER " on PATH\n"
             "install Python 3.11 or later, and then: " INTERPRETER " -m pip install stridewise",
             words[1]);
    return swi_report_failure(&failure, NULL);
}

const swi_command swi_doctor_command = {
    .name = "doctor",
    .summary = "Run a Python program, and say which line causes each tensor fault.",
    .python_synopsis = "[OPTIONS] PROGRAM [ITS ARGUMENTS]",
    .takes = SWI_PROGRAM,
    .description =
        "Runs a PyTorch, NumPy, Keras, TensorFlow or JAX program unchanged. Then it says which "
        "line\n"
        "caused its error, what is silently wrong, and which lines copy the most. It needs the\n"
        "Python package. \"stridewise doctor --help\" lists its options.\n",
    .examples = "  stridewise doctor train.py --epochs 1\n"};

const swi_command swi_check_command = {
    .name = "check",
    .summary = "Run a model with no data or weights, and explain each size that does not fit.",
    .python_synopsis = "FILE:MODEL [OPTIONS]",
    .takes = SWI_PROGRAM | SWI_MODEL,
    .description =
        "Runs a PyTorch, Keras or Stridewise model with no data and no weights. It prints each\n"
        "layer's output and the peak memory, and explains each size that does not fit. It needs\n"
        "the Python package. \"stridewise check --help\" lists its options.\n",
    .examples = "  stridewise check model.py:Net --input B,3,224,224\n"};
