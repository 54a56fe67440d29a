/* Options and operands, in any order. */
#include <ctype.h>
#include <string.h>

#include "command.h"

/* "-" is standard input, and "-1" may start an expression. */
static bool is_option(const char *word) {
    return word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

/* Finds the option that `word` gives, and any value in it: --output=FILE, -o=FILE or -oFILE. */
static const swi_option *find_option(const swi_command *command, const char *word,
                                     const char **value) {
    size_t length = strcspn(word, "=");
    for (const swi_option *option = command->options; option->name; option++) {
        bool is_letter = option->letter && strncmp(word, option->letter, 2) == 0;
        if (is_letter || (strncmp(word, option->name, length) == 0 && !option->name[length])) {
            const char *rest = word + (is_letter ? 2 : length);
            *value = !*rest ? NULL : *rest == '=' ? rest + 1 : rest;
            return option;
        }
    }
    return NULL;
}

static bool refuse_option(const swi_command *command, const char *word, swi_failure *failure) {
    char name[100], advice[100];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    snprintf(advice, sizeof advice, "\"stridewise %s --help\" lists its options", command->name);
    swi_suggestion suggestion = {.misspelt = name};
    swi_suggest(&suggestion, "--help");
    for (const swi_option *option = command->options; option->name; option++)
        swi_suggest(&suggestion, option->name);
    return swi_misspelt(failure, (swi_span){0}, "option", &suggestion, advice);
}

/* Leaves `*words` at the last word that it used. */
static bool read_option(const swi_command *command, char *const **words, swi_invocation *invocation,
                        swi_failure *failure) {
    const char *value;
    const swi_option *option = find_option(command, **words, &value);
    if (!option)
        return refuse_option(command, **words, failure);
    if (!option->value && value)
        return swi_misuse(failure, (swi_span){0}, "%s takes no value", option->name);
    if (option->value && !value && (*words)[1] && !is_option((*words)[1]))
        value = *++*words;
    if (option->value && (!value || !*value))
        return swi_misuse(failure, (swi_span){0}, "%s needs a value, as in %s %s", option->name,
                          option->name, option->value);
    invocation->options[option - command->options] = value ? value : "";
    return true;
}

static bool asks_for_help(char *const *words) {
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return true;
    return false;
}

bool swi_read_invocation(const swi_command *command, char *const *words, swi_invocation *invocation,
                         swi_failure *failure) {
    *invocation = (swi_invocation){.wants_help = asks_for_help(words)};
    if (invocation->wants_help)
        return true;
    size_t count = 0;
    for (bool takes_options = true; *words; words++) {
        if (takes_options && strcmp(*words, "--") == 0) {
            takes_options = false;
        } else if (takes_options && is_option(*words)) {
            if (!read_option(command, &words, invocation, failure))
                return false;
        } else if (command->operands[count]) {
            invocation->operands[count++] = *words;
        } else {
            return swi_misuse(failure, (swi_span){0}, "%s did not expect \"%.*s\"%s", command->name,
                              (int)strcspn(*words, "\n"), *words,
                              count ? "\nput quotes around an argument that holds spaces" : "");
        }
    }
    return !command->operands[count] ||
           swi_misuse(failure, (swi_span){0}, "%s needs %s\n\"stridewise %s --help\" has examples",
                      command->name, command->operands[count], command->name);
}
