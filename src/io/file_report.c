/* An opened file and its audit, as text or JSON. */
#include <string.h>

#include "base/escape.h"
#include "base/memory.h"
#include "explain/render.h"
#include "io/audit.h"

enum {
    NAME,
    DTYPE,
    SHAPE,
    STRIDES,
    OFFSET,
    SIZE,
    COLUMNS
};

enum {
    WIDEST_COLUMN = 72,
    MOST_NAMED = 8
};

typedef struct tensor_row {
    const char *name, *dtype;
    sw_layout layout;
    int64_t count, nbytes;
    bool is_contiguous;
} tensor_row;

typedef struct file_report {
    const sw_file *file;
    swi_audit audit;
    int64_t file_bytes, elements, nbytes;
    swi_text text;
} file_report;

static void row_of(const sw_file *file, size_t index, tensor_row *out) {
    const swi_entry *entry = file->tensors[index].entry;
    out->name = file->tensors[index].name;
    out->dtype = entry->foreign ? entry->foreign : sw_dtype_name(entry->dtype);
    swi_entry_layout(entry, &out->layout);
    out->count = sw_layout_numel(&out->layout);
    out->nbytes = entry->is_packed
                      ? entry->payload->nbytes
                      : swi_multiply_saturating(out->count, sw_dtype_size(entry->dtype));
    out->is_contiguous = sw_layout_is_contiguous(&out->layout, SW_CONTIGUOUS_FORMAT);
}

static char *describe(const sw_file *file, void (*write)(file_report *s)) {
    file_report s = {.file = file};
    if (!file || !file->path)
        return swi_duplicate("");
    for (const sw_file *part = file; part; part = part->next_shard)
        s.file_bytes += part->input.size == INT64_MAX ? part->payload_bytes : part->input.size;
    for (size_t i = 0; i < swi_listed_count(file); i++) {
        tensor_row tensor;
        row_of(file, i, &tensor);
        s.elements = swi_add_saturating(s.elements, tensor.count);
        s.nbytes = swi_add_saturating(s.nbytes, tensor.nbytes);
    }
    s.text.failed = !swi_audit_file(file, &s.audit);
    if (!s.text.failed)
        write(&s);
    swi_free(s.audit.tensors);
    return swi_text_finish(&s.text);
}

/* ---- Text ---- */

static void write_name(swi_text *text, const char *name) {
    swi_text_plain(text, *name ? name : "(unnamed)");
}

static void write_cell(swi_text *text, const tensor_row *tensor, int column) {
    static const char *const headings[] = {"name", "dtype", "shape", "strides", "offset", "size"};
    if (!tensor)
        swi_text_add(text, headings[column]);
    else if (column == NAME)
        write_name(text, tensor->name);
    else if (column == DTYPE)
        swi_text_plain(text, tensor->dtype);
    else if (column == SHAPE || column == STRIDES)
        swi_text_tuple(text,
                       column == SHAPE ? swi_shape(&tensor->layout) : swi_strides(&tensor->layout));
    else if (column == OFFSET)
        swi_text_int(text, tensor->layout.offset);
    else
        swi_text_size(text, (double)tensor->nbytes);
}

/* Pads the cells to the widths, and widens those that are too narrow. */
static void write_rows(swi_text *text, const sw_file *file, int64_t widths[COLUMNS]) {
    for (size_t row = 0; row <= swi_listed_count(file) && !text->failed; row++) {
        tensor_row tensor;
        if (row)
            row_of(file, row - 1, &tensor);
        for (int column = 0; column < COLUMNS; column++) {
            size_t start = text->length;
            write_cell(text, row ? &tensor : NULL, column);
            int64_t width = text->failed ? 0 : swi_width(text->data + start);
            widths[column] = swi_max(widths[column], swi_min(width, WIDEST_COLUMN));
            if (column + 1 < COLUMNS)
                swi_text_repeat(text, ' ', swi_max(0, widths[column] - width) + 2);
        }
        swi_text_add(text, "\n");
    }
}

/* The first pass only finds the widths. */
static void write_table(file_report *s) {
    int64_t widths[COLUMNS] = {0};
    size_t start = s->text.length;
    write_rows(&s->text, s->file, widths);
    s->text.length = start;
    write_rows(&s->text, s->file, widths);
}

/* Adds the name numbered `position` of a list, which names only its first few. */
static void list_name(file_report *s, size_t index, size_t position) {
    if (position < MOST_NAMED) {
        swi_text_add(&s->text, position ? ", " : "");
        write_name(&s->text, s->file->tensors[index].name);
    }
}

static void end_list(file_report *s, size_t count, const char *if_empty) {
    if (count > MOST_NAMED)
        swi_text_printf(&s->text, " and %zu more", count - MOST_NAMED);
    swi_text_printf(&s->text, "%s\n", count ? "" : if_empty);
}

static void write_sharers(file_report *s, size_t first) {
    size_t count = 0, i = first;
    do
        list_name(s, i, count++);
    while ((i = s->audit.tensors[i].next));
    end_list(s, count, "");
}

static void write_audit(file_report *s) {
    const swi_tensor_audit *audited = s->audit.tensors;
    size_t groups = 0, strided = 0;
    for (size_t i = 0; i < swi_listed_count(s->file); i++)
        if (audited[i].first == i && audited[i].next) {
            swi_text_add(&s->text, groups++ ? "                " : "share a storage ");
            write_sharers(s, i);
        }
    swi_text_add(&s->text, groups ? "not contiguous  " : "share a storage none\nnot contiguous  ");
    for (size_t i = 0; i < swi_listed_count(s->file); i++) {
        tensor_row tensor;
        row_of(s->file, i, &tensor);
        if (!tensor.is_contiguous)
            list_name(s, i, strided++);
    }
    end_list(s, strided, "none");
    swi_text_printf(&s->text, "unused          %s", s->audit.is_exact ? "" : "at least ");
    swi_text_fill(&s->text, "{0:bytes} of the {1:bytes} in storages\n",
                  SWI_FACTS(s->audit.unused, s->file->payload_bytes));
    for (size_t i = 0; i < swi_listed_count(s->file); i++)
        if (audited[i].unused) {
            swi_text_fill(&s->text, "                {0:bytes} around ", &audited[i].unused);
            write_sharers(s, i);
        }
}

static void write_metadata(file_report *s) {
    const sw_node *metadata = s->file->metadata;
    for (size_t i = 0; i < sw_node_count(metadata); i += 2) {
        swi_text_name(&s->text, "metadata        ", metadata->items[i]->text);
        swi_text_name(&s->text, " = ", metadata->items[i + 1]->text);
        swi_text_add(&s->text, "\n");
    }
}

static void write_text(file_report *s) {
    swi_text_plain(&s->text, s->file->path);
    swi_text_printf(&s->text, ": %s, ", s->file->format);
    swi_text_fill(&s->text, "{0:bytes}\n\n", &s->file_bytes);
    write_table(s);
    swi_text_fill(&s->text, "\ntotal           {0 tensor}, {1 element}, {2:bytes}\n",
                  SWI_FACTS((int64_t)swi_listed_count(s->file), s->elements, s->nbytes));
    write_audit(s);
    write_metadata(s);
    for (size_t i = 0; sw_file_warning(s->file, i); i++)
        swi_text_printf(&s->text, "warning         %s\n", sw_file_warning(s->file, i));
}

char *sw_file_text(const sw_file *file) {
    return describe(file, write_text);
}

/* ---- JSON ---- */

static void write_json_tensor(swi_json *json, const file_report *s, size_t index) {
    tensor_row tensor;
    row_of(s->file, index, &tensor);
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "name", tensor.name);
    swi_json_string(json, "dtype", tensor.dtype);
    swi_render_layout_json(json, &tensor.layout);
    swi_json_int(json, "elements", tensor.count);
    swi_json_int(json, "bytes", tensor.nbytes);
    swi_json_int(json, "storage", (int64_t)s->audit.tensors[index].storage);
    swi_json_bool(json, "contiguous", tensor.is_contiguous);
    swi_json_close(json, '}');
}

static void write_json_storage(swi_json *json, const file_report *s, size_t first) {
    const swi_tensor_audit *audited = s->audit.tensors;
    const swi_payload *payload = s->file->tensors[first].entry->payload->origin;
    swi_json_open(json, NULL, '{');
    swi_json_int(json, "bytes", payload->is_absent ? 0 : payload->nbytes);
    swi_json_int(json, "unused_bytes", audited[first].unused);
    swi_json_open(json, "tensors", '[');
    size_t i = first;
    do
        swi_json_string(json, NULL, s->file->tensors[i].name);
    while ((i = audited[i].next));
    swi_json_close(json, ']');
    swi_json_close(json, '}');
}

static void write_json(file_report *s) {
    const sw_file *file = s->file;
    swi_json json = {.text = &s->text};
    swi_json_open(&json, NULL, '{');
    swi_json_int(&json, "version", 1);
    swi_json_string(&json, "file", file->path);
    swi_json_string(&json, "format", file->format);
    swi_json_open_lines(&json, "tensors");
    for (size_t i = 0; i < swi_listed_count(file); i++)
        write_json_tensor(&json, s, i);
    swi_json_close(&json, ']');
    swi_json_open_lines(&json, "storages");
    for (size_t i = 0; i < swi_listed_count(file); i++)
        if (s->audit.tensors[i].first == i)
            write_json_storage(&json, s, i);
    swi_json_close(&json, ']');
    json.needs_newline = true;
    swi_json_int(&json, "elements", s->elements);
    swi_json_int(&json, "tensor_bytes", s->nbytes);
    swi_json_int(&json, "storage_bytes", file->payload_bytes);
    swi_json_int(&json, "file_bytes", s->file_bytes);
    json.needs_newline = true;
    swi_json_int(&json, "unused_bytes", s->audit.unused);
    swi_json_bool(&json, "unused_exact", s->audit.is_exact);
    json.needs_newline = true;
    swi_metadata_json(&json, "metadata", file->metadata);
    swi_json_open(&json, "warnings", '[');
    for (size_t i = 0; i < file->warnings.count; i++)
        swi_json_string(&json, NULL, sw_file_warning(file, i));
    swi_json_close(&json, ']');
    swi_json_close(&json, '}');
    swi_text_add(&s->text, "\n");
}

char *sw_file_json(const sw_file *file) {
    return describe(file, write_json);
}
