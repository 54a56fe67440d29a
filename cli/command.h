/* Commands, and reading a command line into one. */
#ifndef SWI_CLI_COMMAND_H
#define SWI_CLI_COMMAND_H

#include "console.h"

enum {
    SWI_MAX_OPTIONS = 4,
    SWI_MAX_OPERANDS = 2
};

typedef struct swi_option {
    const char *name;   /* "--output" */
    const char *letter; /* "-o", or NULL */
    const char *value;  /* what the help calls its value; NULL if it takes none */
    const char *summary;
} swi_option;

/* A command line that has been read. Both arrays are in the order of the command's lists. An option
 * that was not given is NULL, and one that takes no value is "". */
typedef struct swi_invocation {
    const char *operands[SWI_MAX_OPERANDS];
    const char *options[SWI_MAX_OPTIONS];
    bool wants_help;
} swi_invocation;

/* What a word of the command line seems to be. */
typedef enum swi_subject {
    SWI_UNKNOWN = 0,
    SWI_CODE = 1,
    SWI_TENSORS = 2, /* a file of them */
    SWI_PROGRAM = 4,
    SWI_MODEL = 8,
    SWI_NOTEBOOK = 16
} swi_subject;

/* A command of the program. Each list ends at its first empty entry. */
typedef struct swi_command {
    const char *name, *summary;
    swi_status (*run)(const swi_invocation *invocation);
    /* If this is set, Python reads the command line and runs it. It stands for both lists. */
    const char *python_synopsis;
    unsigned takes; /* the subjects that its first operand may be */
    const char *operands[SWI_MAX_OPERANDS + 1];
    swi_option options[SWI_MAX_OPTIONS + 1];
    const char *description, *examples; /* whole lines */
} swi_command;

extern const swi_command swi_doctor_command, swi_check_command, swi_explain_command,
    swi_eval_command, swi_inspect_command, swi_convert_command, swi_operations_command;

/* Reads the words after the command's name, which end with NULL. */
bool swi_read_invocation(const swi_command *command, char *const *words, swi_invocation *invocation,
                         swi_failure *failure);

/* Fails, and names the right command, if `word` is plainly not something that `command` takes.
 * `word` is NULL or one of `words`, which follow the command's name. A NULL command stands for one
 * that was left out. */
bool swi_check_subject(const swi_command *command, const char *word, char *const *words,
                       swi_failure *failure);

/* Replaces this process by the Python package's command. `words` is the whole command line, from
 * the program's name on. It returns only after a failure, which it has reported. */
swi_status swi_hand_to_python(char *const *words);

/* These print --help, a command's --help, and --version. `commands` ends with NULL. */
swi_status swi_print_overview(const swi_command *const *commands);
swi_status swi_print_help(const swi_command *command);
swi_status swi_print_version(void);

#endif
