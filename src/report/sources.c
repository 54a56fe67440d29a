#include "report/sources.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/memory.h"

enum {
    LONGEST_LINE = 1000
};

/* Where each line of a file ends, as far as the file has been scanned. */
typedef struct line_index {
    char *file;
    off_t *ends;
    size_t count, capacity;
} line_index;

static line_index *index_of(swi_sources *sources, const char *file) {
    line_index *index = swi_hash_map_get(&sources->files, file);
    if (index || !(index = swi_allocate_zeroed(1, sizeof *index)))
        return index;
    index->file = swi_duplicate(file);
    if (index->file && swi_hash_map_add(&sources->files, index->file, index))
        return index;
    swi_free(index->file);
    swi_free(index);
    return NULL;
}

/* Leaves the stream after so many lines, or at its end. Returns false if memory ran out. */
static bool skip_lines(line_index *index, FILE *stream, uint64_t count) {
    size_t known = count < index->count ? (size_t)count : index->count;
    off_t position = known ? index->ends[known - 1] : 0;
    fseeko(stream, position, SEEK_SET);
    for (int byte; index->count < count && (byte = getc(stream)) != EOF;) {
        position++;
        if (byte != '\n')
            continue;
        off_t *ends = swi_grow(index->ends, &index->capacity, index->count + 1, sizeof *ends);
        if (!ends)
            return false;
        index->ends = ends;
        ends[index->count++] = position;
    }
    return true;
}

static void read_line(swi_text *text, FILE *stream) {
    char line[LONGEST_LINE];
    size_t length = 0;
    for (int byte; length < sizeof line && (byte = getc(stream)) != EOF && byte != '\n';)
        if (byte && (length || !isspace(byte)))
            line[length++] = (char)byte;
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    swi_text_add_bytes(text, line, length);
}

void swi_source_line(swi_sources *sources, swi_text *text, const char *file, int64_t number) {
    struct stat status;
    bool is_regular = file && number > 0 && stat(file, &status) == 0 && S_ISREG(status.st_mode);
    FILE *stream = is_regular ? fopen(file, "re") : NULL;
    if (!stream)
        return;
    line_index *index = index_of(sources, file);
    if (index && skip_lines(index, stream, (uint64_t)number - 1))
        read_line(text, stream);
    else
        text->failed = true;
    fclose(stream);
}

void swi_sources_free(swi_sources *sources) {
    for (size_t i = 0; i < sources->files.count; i++) {
        line_index *index = sources->files.pairs[i].value;
        swi_free(index->file);
        swi_free(index->ends);
        swi_free(index);
    }
    swi_hash_map_free(&sources->files);
}
