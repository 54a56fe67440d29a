#include <signal.h>
#include <string.h>

#include "command.h"

static const swi_command *const commands[] = {&swi_explain_command,    &swi_eval_command,
                                              &swi_inspect_command,    &swi_convert_command,
                                              &swi_operations_command, NULL};

static const swi_command *find_command(const char *name, swi_failure *failure) {
    swi_suggestion suggestion = {.misspelt = name};
    for (const swi_command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        swi_suggest(&suggestion, (*command)->name);
    }
    swi_suggest(&suggestion, "--help");
    swi_suggest(&suggestion, "--version");
    swi_misspelt(failure, (swi_span){0}, "command", &suggestion,
                 "start with a command, as in: stridewise explain 'empty(2, 3).T'\n"
                 "\"stridewise --help\" lists them");
    return NULL;
}

int main(int count, char **words) {
    /* A closed pipe and a limit on file size are then failed writes, which are cleaned up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    swi_failure failure = {0};
    if (count < 2) {
        swi_misuse(&failure, (swi_span){0},
                   "a command is needed\ntry: stridewise explain 'empty(2, 3).T'\n"
                   "\"stridewise --help\" lists the commands");
        return swi_report_failure(&failure, NULL);
    }
    const char *name = words[1];
    if (strcmp(name, "--version") == 0)
        return swi_print_version();
    bool is_help = !strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help");
    if (is_help && count == 2)
        return swi_print_overview(commands);

    const swi_command *command = find_command(is_help ? words[2] : name, &failure);
    swi_invocation invocation = {.wants_help = true};
    if (!command || (!is_help && !swi_read_invocation(command, words + 2, &invocation, &failure)))
        return swi_report_failure(&failure, NULL);
    if (invocation.wants_help)
        return swi_print_help(command);
    return command->run(&invocation);
}
