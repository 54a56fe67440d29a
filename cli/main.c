#include <signal.h>
#include <string.h>

#include "command.h"

static const swi_command *const commands[] = {
    &swi_doctor_command,  &swi_check_command,   &swi_explain_command,    &swi_eval_command,
    &swi_inspect_command, &swi_convert_command, &swi_operations_command, NULL};

static const swi_command *find_command(const char *name) {
    const swi_command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

/* The first of `words` is no command. It may be an option of the command that was left out. */
static swi_status refuse_command(char *const *words) {
    swi_failure failure = {0};
    swi_suggestion suggestion = {.misspelt = words[0]};
    for (const swi_command *const *command = commands; *command; command++)
        swi_suggest(&suggestion, (*command)->name);
    swi_suggest(&suggestion, "--help");
    swi_suggest(&suggestion, "--version");
    for (char *const *word = words; *word && !suggestion.best && !failure.error; word++)
        swi_check_subject(NULL, *word, words, &failure);
    swi_misspelt(&failure, (swi_span){0}, "command", &suggestion,
                 "start with a command, as in: stridewise doctor train.py\n"
                 "\"stridewise --help\" lists them");
    return swi_report_failure(&failure, NULL);
}

static swi_status run(const swi_command *command, char *const *words) {
    char *const *arguments = words + 2;
    swi_failure misreading = {0}, misdirection = {0};
    swi_invocation invocation = {.operands = {arguments[0]}};
    if (!command->python_synopsis)
        swi_read_invocation(command, arguments, &invocation, &misreading);
    /* If the command is the wrong one, it is no wonder that the options do not suit it. */
    if (!swi_check_subject(command, invocation.operands[0], arguments, &misdirection)) {
        sw_error_release(misreading.error);
        return swi_report_failure(&misdirection, NULL);
    }
    if (misreading.error)
        return swi_report_failure(&misreading, NULL);
    if (command->python_synopsis)
        return swi_hand_to_python(words);
    return invocation.wants_help ? swi_print_help(command) : command->run(&invocation);
}

int main(int count, char **words) {
    /* A closed pipe and a limit on file size are then failed writes, which are cleaned up. Python
     * ignores both signals too. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    if (count < 2) {
        swi_failure failure = {0};
        swi_misuse(&failure, (swi_span){0},
                   "a command is needed\ntry: stridewise doctor train.py\n"
                   "or:  stridewise explain 'empty(2, 3).T'\n"
                   "\"stridewise --help\" lists the commands");
        return swi_report_failure(&failure, NULL);
    }
    const char *name = words[1];
    if (strcmp(name, "--version") == 0)
        return swi_print_version();
    bool is_help = !strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help");
    if (is_help && count == 2)
        return swi_print_overview(commands);

    char *const *from_name = words + (is_help ? 2 : 1);
    const swi_command *command = find_command(from_name[0]);
    if (!command)
        return refuse_command(from_name);
    if (is_help)
        return swi_print_help(command);
    return run(command, words);
}
