#include "tokens.h"

#include <ctype.h>
#include <string.h>

#include "base/checked.h"
#include "base/escape.h"
#include "literals.h"

/* Longer symbols come before those that they start with. */
static const char *const symbols[] = {"...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "(",
                                      ")",   "[",  "]",  ",",  ":",  ";",  ".",  "=",  "+",  "-",
                                      "*",   "/",  "%",  "@",  "&",  "|",  "^",  "~",  "<",  ">"};

/* The last two are a no-break space and a byte order mark, which come along with copied text. */
static const char *const spaces[] = {" ", "\t", "\r", "\f", "\\\n", "\\\r\n", "\u00a0", "\ufeff"};

/* The entry of `list` that `text` starts with, or NULL. */
static const char *prefix_among(const char *text, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, list[i], strlen(list[i])) == 0)
            return list[i];
    return NULL;
}

static const char *skip_spaces(const char *text) {
    for (const char *space; (space = prefix_among(text, spaces, SWI_COUNT(spaces)));)
        text += strlen(space);
    return text;
}

static const char *end_of_line(const char *text) {
    return text + strcspn(text, "\n");
}

static bool continues_chain(const char *text) {
    return text[0] == '.' && isalpha((unsigned char)text[1]);
}

/* Passes the prompt at the start of a line, or the whole line if it is a console's output. */
static const char *skip_prompt(swi_tokenizer *tokenizer, const char *line) {
    line = skip_spaces(line);
    bool is_first_prompt = strncmp(line, ">>>", 3) == 0;
    tokenizer->has_prompts |= is_first_prompt;
    if (!tokenizer->has_prompts)
        return line;
    if (is_first_prompt || strncmp(line, "... ", 4) == 0)
        return line + 3;
    return tokenizer->open_brackets > 0 || continues_chain(line) ? line : end_of_line(line);
}

/* Moves to the next token, and returns the first newline on the way, or NULL. */
static const char *skip_gap(swi_tokenizer *tokenizer) {
    const char *text = tokenizer->source + tokenizer->position, *newline = NULL;
    if (tokenizer->position == 0)
        text = skip_prompt(tokenizer, text);
    for (;;) {
        text = skip_spaces(text);
        if (*text == '#')
            text = end_of_line(text);
        if (*text != '\n')
            break;
        newline = newline ? newline : text;
        text = skip_prompt(tokenizer, text + 1);
    }
    tokenizer->position = (size_t)(text - tokenizer->source);
    return newline;
}

static bool read_name(swi_tokenizer *tokenizer, swi_token *token) {
    const char *start = tokenizer->source + tokenizer->position;
    size_t length = 0;
    while (isalnum((unsigned char)start[length]) || start[length] == '_')
        length++;
    char *name = swi_arena_take(tokenizer->arena, length + 1, 1);
    if (!name)
        return swi_fail_for_memory(tokenizer->failure);
    memcpy(name, start, length);
    name[length] = '\0';
    token->kind = SWI_TOKEN_NAME;
    token->text = name;
    tokenizer->position += length;
    return true;
}

static bool refuse_character(swi_tokenizer *tokenizer) {
    const char *start = tokenizer->source + tokenizer->position;
    int length = 1;
    while (length < 4 && swi_continues_character(start[length]))
        length++;
    return swi_misuse(
        tokenizer->failure, (swi_span){tokenizer->position, tokenizer->position + length},
        "unexpected character \"%.*s\"%s", length, start,
        !isascii(*start) ? "\nit is not ASCII; if it was copied from a page, type it again" : "");
}

static bool read_symbol(swi_tokenizer *tokenizer, swi_token *token) {
    const char *symbol =
        prefix_among(tokenizer->source + tokenizer->position, symbols, SWI_COUNT(symbols));
    if (!symbol)
        return refuse_character(tokenizer);
    token->kind = SWI_TOKEN_SYMBOL;
    token->text = symbol;
    tokenizer->position += strlen(symbol);
    if (strchr("([", *symbol))
        tokenizer->open_brackets++;
    else if (strchr(")]", *symbol))
        tokenizer->open_brackets--;
    return true;
}

bool swi_next_token(swi_tokenizer *tokenizer, swi_token *token) {
    size_t previous_end = tokenizer->position;
    const char *newline = skip_gap(tokenizer);
    const char *text = tokenizer->source + tokenizer->position;
    for (size_t i = previous_end; i < tokenizer->position; i++)
        if (tokenizer->source[i] == '\n')
            tokenizer->newlines_passed++;
    *token = (swi_token){.kind = SWI_TOKEN_END,
                         .span = {previous_end, previous_end},
                         .line = 1 + tokenizer->newlines_passed,
                         .text = ""};
    if (!*text)
        return true;
    if (newline && tokenizer->open_brackets <= 0 && !continues_chain(text)) {
        token->kind = SWI_TOKEN_NEWLINE;
        return true;
    }
    token->kind = SWI_TOKEN_LITERAL;
    token->span.start = tokenizer->position;
    bool is_read = swi_starts_number(text)   ? swi_read_number(tokenizer, &token->value)
                   : swi_starts_string(text) ? swi_read_string(tokenizer, &token->value)
                   : isalpha((unsigned char)*text) || *text == '_' ? read_name(tokenizer, token)
                                                                   : read_symbol(tokenizer, token);
    token->span.end = tokenizer->position;
    return is_read;
}

bool swi_has_several_lines(const char *source) {
    const char *rest = end_of_line(source);
    return rest[strspn(rest, " \t\r\n")] != '\0';
}
