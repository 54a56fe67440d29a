/* Lines of the user's source. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "report/report.h"

enum {
    LONGEST_LINE = 1000
};

void swi_read_source_line(swi_text *text, const char *file, int64_t number) {
    struct stat status;
    bool is_regular = file && number > 0 && stat(file, &status) == 0 && S_ISREG(status.st_mode);
    FILE *stream = is_regular ? fopen(file, "re") : NULL;
    if (!stream)
        return;
    char line[LONGEST_LINE];
    size_t length = 0;
    for (int byte; number > 0 && (byte = getc(stream)) != EOF;) {
        if (byte == '\n')
            number--;
        else if (number == 1 && length < sizeof line && byte && (length || !isspace(byte)))
            line[length++] = (char)byte;
    }
    fclose(stream);
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    swi_text_add_bytes(text, line, length);
}

bool swi_line_silences(const char *line, sw_kind kind) {
    static const char mark[] = "stridewise: ignore";
    const char *found = strstr(line, mark);
    if (!found)
        return false;
    found += sizeof mark - 1;
    const char *named = strstr(found, sw_kind_name(kind));
    return *found != '[' || (named && named < found + strcspn(found, "]"));
}
