/* Cutting Python code, as people paste it, into tokens. */
#ifndef SWI_CLI_TOKENS_H
#define SWI_CLI_TOKENS_H

#include "failure.h"

typedef enum swi_token_kind {
    SWI_TOKEN_END,
    SWI_TOKEN_NEWLINE, /* one that ends a statement */
    SWI_TOKEN_NAME,
    SWI_TOKEN_LITERAL, /* a number or a string */
    SWI_TOKEN_SYMBOL
} swi_token_kind;

typedef struct swi_token {
    swi_token_kind kind;
    swi_span span;
    int line;
    const char *text; /* of a name or a symbol; else "" */
    swi_value value;  /* of a literal */
} swi_token;

/* Set the first three members. Names and strings are put in the arena. */
typedef struct swi_tokenizer {
    const char *source;
    swi_arena *arena;
    swi_failure *failure;
    size_t position;
    int newlines_passed, open_brackets;
    bool has_prompts; /* the source is a console's transcript, whose other lines are output */
} swi_tokenizer;

/* Reads the next token, past spaces, comments, prompts and the newlines within a statement. */
bool swi_next_token(swi_tokenizer *tokenizer, swi_token *token);

/* Whether the source has more than one line, not counting blank lines at its end. */
bool swi_has_several_lines(const char *source);

#endif
