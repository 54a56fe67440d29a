/* Python's numbers and strings. */
#ifndef SWI_CLI_LITERALS_H
#define SWI_CLI_LITERALS_H

#include "tokens.h"

/* Each says whether such a literal starts at `text`. */
bool swi_starts_number(const char *text);
bool swi_starts_string(const char *text);

/* Each reads the literal that starts at the tokenizer's position, and moves past it. */
bool swi_read_number(swi_tokenizer *tokenizer, swi_value *value);
bool swi_read_string(swi_tokenizer *tokenizer, swi_value *value);

#endif
