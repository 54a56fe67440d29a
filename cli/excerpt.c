#include "excerpt.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/checked.h"
#include "base/escape.h"
#include "tokens.h"

/* The most bytes that an excerpt shows on each side of the start of its span. */
enum {
    REACH = 70
};

void swi_write_code(swi_text *text, const char *code, size_t length) {
    swi_text line = {0};
    for (size_t i = 0; i < length; i++)
        swi_text_add_bytes(&line, code[i] == '\t' ? " " : &code[i], 1);
    swi_text_plain(text, swi_text_string(&line));
    text->failed |= line.failed;
    swi_text_free(&line);
}

/* The columns that valid UTF-8 takes in a terminal: two for a Chinese character, none for an accent
 * that combines. Without a UTF-8 locale to ask, each character takes one. */
static int64_t columns_of(const char *string) {
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!utf8)
        return swi_width(string);
    locale_t previous = uselocale(utf8);
    int64_t columns = 0;
    mbstate_t state = {0};
    for (wchar_t character; string && mbsrtowcs(&character, &string, 1, &state) == 1;)
        columns += wcwidth(character) < 0 ? 1 : wcwidth(character);
    uselocale(previous);
    freelocale(utf8);
    return columns;
}

static void write_line_number(swi_text *line, const char *source, const char *place) {
    int64_t number = 1;
    for (const char *byte = source; byte < place; byte++)
        if (*byte == '\n')
            number++;
    if (swi_has_several_lines(source))
        swi_text_fill(line, "{0} | ", &number);
}

void swi_write_excerpt(swi_text *text, const char *source, swi_span span, sw_style style) {
    const char *start = source + span.start, *first = start, *last = start;
    while (first > source && first[-1] != '\n' &&
           (start - first < REACH || swi_continues_character(*first)))
        first--;
    while (!strchr("\r\n", *last) && (last - start < REACH || swi_continues_character(*last)))
        last++;
    const char *end = source + span.end < last ? source + span.end : last;
    swi_text line = {0};
    write_line_number(&line, source, start);
    swi_text_add(&line, first > source && first[-1] != '\n' ? "..." : "");
    swi_write_code(&line, first, (size_t)(start - first));
    int64_t indent = columns_of(swi_text_string(&line));
    swi_write_code(&line, start, (size_t)(end - start));
    int64_t carets = swi_max(columns_of(swi_text_string(&line)) - indent, 1);
    swi_write_code(&line, end, (size_t)(last - end));
    swi_text_printf(text, "  %s%s\n  ", swi_text_string(&line), strchr("\r\n", *last) ? "" : "...");
    swi_text_repeat(text, ' ', indent);
    swi_text_add(text, style == SW_COLOR ? "\033[1;31m" : "");
    swi_text_repeat(text, '^', carets);
    swi_text_add(text, style == SW_COLOR ? "\033[0m\n" : "\n");
    text->failed |= line.failed;
    swi_text_free(&line);
}

void swi_write_on_one_line(swi_text *text, const char *source, swi_span span) {
    swi_arena arena;
    swi_arena_open(&arena);
    swi_failure failure = {0};
    swi_tokenizer tokenizer = {.source = source,
                               .arena = &arena,
                               .failure = &failure,
                               .position = span.start,
                               .open_brackets = 1,
                               .has_prompts = strstr(source, ">>>") != NULL};
    swi_token token = {.text = ""};
    for (size_t gap = span.start; gap < span.end; gap = token.span.end) {
        bool follows_comma = *token.text == ',';
        if (!swi_next_token(&tokenizer, &token) || token.kind == SWI_TOKEN_END)
            break;
        if (memchr(source + gap, '\n', token.span.start - gap)) {
            swi_text_add(text, follows_comma && !strpbrk(token.text, ")]") ? " " : "");
            gap = token.span.start;
        }
        for (; gap < token.span.end; gap++)
            swi_text_add_bytes(text, source[gap] == '\t' ? " " : &source[gap], 1);
    }
    text->failed |= failure.error != NULL;
    sw_error_release(failure.error);
    swi_arena_close(&arena);
}
