/* Pointing to the right command, from what a word of the command line looks like. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/escape.h"
#include "command.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const struct {
    const char *ending;
    swi_subject subject;
} endings[] = {
    {".py", SWI_PROGRAM},   {".ipynb", SWI_NOTEBOOK}, {".keras", SWI_MODEL},
    {".h5", SWI_MODEL},     {".npy", SWI_TENSORS},    {".npz", SWI_TENSORS},
    {".pt", SWI_TENSORS},   {".pth", SWI_TENSORS},    {".pth.tar", SWI_TENSORS},
    {".ckpt", SWI_TENSORS}, {".bin", SWI_TENSORS},    {".safetensors", SWI_TENSORS},
    {".pkl", SWI_TENSORS},  {".pickle", SWI_TENSORS}, {".index.json", SWI_TENSORS},
};

static bool ends_with(const char *word, const char *ending) {
    size_t length = strlen(word), wanted = strlen(ending);
    return length > wanted && strcmp(word + length - wanted, ending) == 0;
}

/* Whether the word is like model.py:Net or package.models:Net(10). In code, a colon comes only
 * after a bracket, a quote or a space. */
static bool names_a_model(const char *word) {
    size_t length = strcspn(word, ":([\"' #\n");
    return length > 0 && word[length] == ':' &&
           (isalpha((unsigned char)word[length + 1]) || word[length + 1] == '_');
}

static swi_subject subject_of(const char *word) {
    bool exists = access(word, F_OK) == 0, may_end_in_comment = strchr(word, '#') && !exists;
    if (!exists && names_a_model(word))
        return SWI_MODEL;
    for (size_t i = 0; !may_end_in_comment && i < SWI_COUNT(endings); i++)
        if (ends_with(word, endings[i].ending))
            return endings[i].subject;
    return !exists && strchr(word, '(') && !strchr(word, '/') ? SWI_CODE : SWI_UNKNOWN;
}

/* A file is known by its content, whatever its name. */
static bool holds_tensors(const char *path) {
    sw_file *file;
    sw_error *error = sw_file_open_at(NULL, path, SW_LOAD_META, &file);
    bool does = !error;
    sw_error_release(error);
    sw_file_release(file);
    return does;
}

static bool suits(const swi_command *command, swi_subject subject, const char *word) {
    if (command->takes & subject)
        return true;
    if (command->python_synopsis)
        return subject == SWI_CODE; /* The checker's argument may hold any code. */
    return command->takes == SWI_TENSORS && holds_tensors(word);
}

/* Writes a space, and the word as a shell would need it. */
static void write_word(swi_text *text, const char *word) {
    bool is_plain = *word && !word[strspn(word, NAME_CHARACTERS "-+./:,=@%")];
    swi_text quoted = {0};
    swi_text_add(&quoted, is_plain ? " " : " '");
    for (; *word; word++)
        swi_text_add_bytes(&quoted, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    swi_text_add(&quoted, is_plain ? "" : "'");
    swi_text_plain(text, swi_text_string(&quoted));
    swi_text_free_scratch(&quoted, text);
}

static void write_command(swi_text *text, const char *purpose, const char *name,
                          char *const *words) {
    swi_text_printf(text, "\n%s: stridewise %s", purpose, name);
    for (; *words; words++)
        write_word(text, *words);
}

static void write_loading(swi_text *text, const char *command, const char *path) {
    swi_text code = {0};
    swi_text_add(&code, "load(");
    swi_text_quoted(&code, path);
    swi_text_add(&code, ends_with(path, ".npy") ? ")" : ")[\"NAME\"]");
    write_command(text, "to work on a tensor in it", command,
                  (char *[]){(char *)swi_text_string(&code), NULL});
    swi_text_free_scratch(&code, text);
}

/* `line` has the words that the right command should be given. `reader` is the command that was
 * given them, if it takes code. */
static void write_directions(swi_text *text, swi_subject subject, const char *word,
                             char *const *line, const char *reader) {
    char *const alone[] = {(char *)word, NULL};
    switch (subject) {
    case SWI_PROGRAM:
        swi_text_add(text, " is a program");
        write_command(text, "to run it and diagnose it", "doctor", line);
        if (reader) {
            swi_text_printf(text, "\nif it is only a few lines of calls: stridewise %s - <",
                            reader);
            write_word(text, word);
        }
        break;
    case SWI_MODEL:
        swi_text_add(text, " names a model");
        write_command(text, "to check its sizes", "check", line);
        break;
    case SWI_TENSORS:
        swi_text_add(text, " names a file of tensors");
        write_command(text, "to list them", "inspect", alone);
        if (reader)
            write_loading(text, reader, word);
        break;
    case SWI_NOTEBOOK:
        swi_text_add(text, " is a notebook\nto watch it, run this in its first cell: "
                           "%load_ext stridewise");
        break;
    default:
        swi_text_add(text, " is code");
        write_command(text, "to see its steps", "explain", line);
    }
}

/* The options of a command that takes no program would mean nothing to the doctor. */
static char *const *words_from(const char *word, char *const *words) {
    while (*words != word)
        words++;
    return words;
}

static const char *noun_for(unsigned subjects) {
    if (subjects & SWI_MODEL)
        return "a model";
    if (subjects & SWI_PROGRAM)
        return "a program";
    return subjects & SWI_CODE ? "code" : "a file of tensors";
}

bool swi_check_subject(const swi_command *command, const char *word, char *const *words,
                       swi_failure *failure) {
    swi_subject subject = word && *word != '-' ? subject_of(word) : SWI_UNKNOWN;
    if (subject == SWI_UNKNOWN || (command && suits(command, subject, word)))
        return true;
    swi_text text = {0};
    if (command)
        swi_text_printf(&text, "%s takes %s, and ", command->name, noun_for(command->takes));
    else
        swi_text_add(&text, "start with a command: ");
    swi_text_quoted(&text, word);
    /* A first word such as "run" or "python" stands where the command should. */
    bool keeps_options = !command && *words[0] == '-';
    write_directions(&text, subject, word, keeps_options ? words : words_from(word, words),
                     command && command->takes == SWI_CODE ? command->name : NULL);
    if (text.failed)
        swi_fail_for_memory(failure);
    else
        swi_misuse(failure, (swi_span){0}, "%s", swi_text_string(&text));
    swi_text_free(&text);
    return false;
}
