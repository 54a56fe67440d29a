/* The peak as people read it, with a model's repeated blocks folded into one row. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "report/report.h"

static const char digits[] = "0123456789";

/* Orders names as if each run of digits were the one digit 0. */
static int compare_patterns(const char *a, const char *b) {
    while (*a || *b) {
        size_t a_run = strspn(a, digits), b_run = strspn(b, digits);
        int order = swi_compare(a_run ? '0' : *a, b_run ? '0' : *b);
        if (order)
            return order;
        a += a_run ? a_run : 1;
        b += b_run ? b_run : 1;
    }
    return 0;
}

static int compare_folded(const sw_memory_line *a, const sw_memory_line *b) {
    int order = swi_compare_makers(a, b);
    return order ? order : compare_patterns(a->site.module, b->site.module);
}

/* This is a line that is being folded, and the part of its module's name that is left to read. */
typedef struct member {
    const sw_memory_line *line;
    const char *rest;
} member;

static int by_pattern(const void *a, const void *b) {
    return compare_folded(((const member *)a)->line, ((const member *)b)->line);
}

static int by_most_bytes(const void *first, const void *second) {
    const swi_memory_row *a = first, *b = second;
    int order = swi_compare(b->nbytes, a->nbytes);
    return order ? order : compare_folded(a->line, b->line);
}

/* Compares the numbers at the starts of two strings, which may have any length. */
static int compare_numbers(const char *a, const char *b) {
    size_t a_run = strspn(a, digits), b_run = strspn(b, digits);
    return a_run == b_run ? strncmp(a, b, a_run) : a_run < b_run ? -1 : 1;
}

static void write_number(swi_text *text, const char *number) {
    swi_text_add_bytes(text, number, strspn(number, digits));
}

/* Each member's name has a number next. This reads them, and writes their range. */
static void write_range(swi_text *text, member *members, size_t count) {
    const char *least = members[0].rest, *most = least;
    for (size_t i = 0; i < count; i++) {
        const char *number = members[i].rest;
        least = compare_numbers(number, least) < 0 ? number : least;
        most = compare_numbers(number, most) > 0 ? number : most;
        members[i].rest += strspn(number, digits);
    }
    if (least == most) {
        write_number(text, least);
        return;
    }
    swi_text_add(text, "[");
    write_number(text, least);
    swi_text_add(text, "-");
    write_number(text, most);
    swi_text_add(text, "]");
}

static swi_memory_row fold(member *members, size_t count) {
    swi_memory_row row = {.line = members[0].line};
    for (size_t i = 0; i < count; i++) {
        row.nbytes = swi_add_count(row.nbytes, members[i].line->nbytes);
        row.tensors = swi_add_count(row.tensors, members[i].line->tensors);
    }
    while (*members[0].rest) {
        size_t common = strcspn(members[0].rest, digits);
        swi_text_add_bytes(&row.module, members[0].rest, common);
        for (size_t i = 0; i < count; i++)
            members[i].rest += common;
        if (*members[0].rest)
            write_range(&row.module, members, count);
    }
    return row;
}

swi_memory_rows swi_memory_rows_of(const swi_process_memory *process) {
    const sw_memory_line *lines = process->view.lines;
    size_t count = process->view.line_count;
    member *members = swi_allocate_zeroed(count, sizeof *members);
    swi_memory_rows rows = {.items = swi_allocate_zeroed(count, sizeof *rows.items)};
    if (!members || !rows.items) {
        swi_free(members);
        rows.failed = true;
        return rows;
    }
    for (size_t i = 0; i < count; i++) {
        members[i] = (member){.line = &lines[i], .rest = lines[i].site.module};
        rows.has_several_devices |= strcmp(lines[i].device, lines[0].device) != 0;
    }
    qsort(members, count, sizeof *members, by_pattern);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_pattern(&members[first], &members[end]) == 0)
            end++;
        rows.items[rows.count++] = fold(&members[first], end - first);
    }
    qsort(rows.items, rows.count, sizeof *rows.items, by_most_bytes);
    swi_free(members);
    return rows;
}

void swi_memory_rows_free(swi_memory_rows *rows, swi_text *owner) {
    for (size_t i = 0; i < rows->count; i++)
        swi_text_free_scratch(&rows->items[i].module, owner);
    owner->failed |= rows->failed;
    swi_free(rows->items);
}

void swi_memory_row_maker(swi_text *text, const swi_memory_rows *rows, const swi_memory_row *row) {
    swi_text_add(text, row->line->site.op);
    if (row->module.length) {
        swi_text_add(text, " in ");
        swi_text_add_text(text, &row->module);
    }
    if (rows->has_several_devices)
        swi_text_printf(text, " on %s", row->line->device);
}

const char *swi_memory_kind_words(sw_memory_kind kind) {
    return kind == SW_MEMORY_OPTIMIZER_STATE ? "optimiser state" : sw_memory_kind_name(kind);
}

size_t swi_memory_kinds_held(const swi_process_memory *process, sw_memory_kind *kinds) {
    size_t count = 0;
    for (sw_memory_kind kind = 0; sw_memory_kind_name(kind); kind++) {
        if (process->by_kind[kind] == 0)
            continue;
        size_t place = count++;
        for (; place > 0 && process->by_kind[kinds[place - 1]] < process->by_kind[kind]; place--)
            kinds[place] = kinds[place - 1];
        kinds[place] = kind;
    }
    return count;
}
