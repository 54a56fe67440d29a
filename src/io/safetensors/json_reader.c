#include "io/formats.h"

enum {
    MOST_VALUES = 16 * SWI_MOST_TENSORS, /* Jansson takes over a hundred bytes for each. */
    MOST_DEPTH = 32                      /* Jansson recurses. */
};

/* The number of separators bounds the number of values. */
bool swi_check_json_values(swi_io_context *io, const char *text, int64_t count) {
    int64_t separators = 0, depth = 0;
    for (int64_t i = 0; i < count && depth <= MOST_DEPTH; i++) {
        if (text[i] == '"') {
            for (i++; i < count && text[i] != '"'; i++)
                if (text[i] == '\\')
                    i++;
        } else if (text[i] == '[' || text[i] == '{') {
            separators++;
            depth++;
        } else if (text[i] == ']' || text[i] == '}') {
            depth--;
        } else if (text[i] == ',') {
            separators++;
        }
    }
    if (depth > MOST_DEPTH)
        return swi_refuse_file(io, "its JSON is nested deeper than the limit of {0} levels",
                               SWI_FACTS(MOST_DEPTH));
    return separators <= MOST_VALUES ||
           swi_refuse_file(io, "its JSON has more than the limit of {0} values",
                           SWI_FACTS(MOST_VALUES));
}

#ifdef SWI_WITH_JANSSON
#include <jansson.h>
#include <string.h>

#include <stridewise/runtime.h>

#include "base/memory.h"

enum {
    SHORT_FEED = 128, /* Most values are short, and what is fed past their end is wasted. */
    BYTES_PER_QUESTION = 1 << 16
};

static sw_node *to_node(sw_file *file, json_t *value);

static sw_node *to_container(sw_file *file, json_t *value) {
    sw_node *node = swi_node_new(file, json_is_array(value) ? SW_NODE_LIST : SW_NODE_DICT);
    size_t count = json_array_size(value) + 2 * json_object_size(value);
    if (!node || !(node->items = swi_file_allocate(file, count, sizeof *node->items)))
        return NULL;
    node->capacity = (uint32_t)count;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!swi_node_append(file, node, (sw_node *[]){to_node(file, json_array_get(value, i))}, 1))
            return NULL;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!swi_node_put(file, node, swi_node_of_string(file, json_object_iter_key(at)),
                          to_node(file, json_object_iter_value(at))))
            return NULL;
    return node;
}

static sw_node *to_node(sw_file *file, json_t *value) {
    size_t length = json_string_length(value);
    if (json_is_string(value))
        return swi_node_over_text(file, SW_NODE_STRING,
                                  swi_file_copy_text(file, json_string_value(value), length),
                                  length);
    if (json_is_integer(value))
        return swi_node_of_number(file, sw_scalar_int(json_integer_value(value)));
    if (json_is_real(value))
        return swi_node_of_number(file, sw_scalar_float(json_real_value(value)));
    if (json_is_boolean(value))
        return swi_node_of_number(file, sw_scalar_bool(json_is_true(value)));
    return json_is_null(value) ? swi_node_new(file, SW_NODE_NONE) : to_container(file, value);
}

typedef struct scanner {
    swi_io_context *io;
    sw_file *file;
    const char *text;
    int64_t at, count;
    int64_t fed, next_question; /* places in the text */
    swi_hash_map keys;
} scanner;

static bool damaged(const scanner *s, const char *problem) {
    return swi_refuse_part(
        s->io, problem, "its JSON is damaged or cut short: %s at byte {0} of it" SWI_AGAIN, &s->at);
}

/* Passes any white space, and then `mark` if that comes next. */
static bool take(scanner *s, char mark) {
    while (s->at < s->count && s->text[s->at] && strchr(" \t\n\r", s->text[s->at]))
        s->at++;
    if (!mark || s->at >= s->count || s->text[s->at] != mark)
        return false;
    s->at++;
    return true;
}

/* Gives Jansson more of the text. An interruption looks like its end. */
static size_t feed(void *buffer, size_t room, void *context) {
    scanner *s = context;
    if (s->fed >= s->next_question) {
        if (!swi_io_may_continue(s->io))
            return 0;
        s->next_question = s->fed + BYTES_PER_QUESTION;
    }
    int64_t count = swi_min(swi_min((int64_t)room, SHORT_FEED), s->count - s->fed);
    memcpy(buffer, s->text + s->fed, (size_t)count);
    s->fed += count;
    return (size_t)count;
}

static bool lacks_memory(const json_error_t *error) {
    return !error->text[0] || json_error_code(error) == json_error_out_of_memory;
}

/* Jansson allocates for itself, so it is here that the cache gives way to it. */
static sw_node *read_value(scanner *s) {
    const size_t flags =
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
    json_error_t error;
    json_t *value;
    do {
        s->fed = s->at;
        value = json_load_callback(feed, s, flags, &error);
    } while (!value && lacks_memory(&error) && sw_empty_cache() > 0);
    s->at += error.position;
    if (!value && !lacks_memory(&error))
        damaged(s, error.text);
    sw_node *node = value && !s->io->error ? to_node(s->file, value) : NULL;
    json_decref(value);
    return node;
}

static bool read_member(scanner *s, sw_node *object) {
    sw_node *key = read_value(s);
    if (!key)
        return false;
    if (key->kind != SW_NODE_STRING || strlen(key->text) != key->length || !take(s, ':'))
        return damaged(s, "a name and a colon expected");
    const sw_node *first = swi_hash_map_add(&s->keys, key->text, key);
    if (first != key)
        return first && damaged(s, "duplicate object key");
    return swi_node_put(s->file, object, key, read_value(s));
}

/* Jansson gets the outermost object a member at a time. Its tree of a whole header would take more
 * memory than all the rest, and fall out of the cache. */
static bool read_object(scanner *s, sw_node *object) {
    if (!swi_check_json_values(s->io, s->text, s->count))
        return false;
    if (!take(s, '{'))
        return damaged(s, "'{' expected");
    for (bool is_first = true; !take(s, '}'); is_first = false) {
        if (!is_first && !take(s, ','))
            return damaged(s, "',' or '}' expected");
        if (!read_member(s, object))
            return false;
    }
    take(s, '\0');
    return s->at == s->count || damaged(s, "the end expected");
}

sw_node *swi_read_json(swi_io_context *io, sw_file *file, int64_t start, int64_t count) {
    if (count > SWI_MOST_JSON) {
        swi_refuse_file(io, "its JSON takes {0} bytes, and the limit is {1}" SWI_AGAIN,
                        SWI_FACTS(count, SWI_MOST_JSON));
        return NULL;
    }
    char *text = swi_allocate((size_t)count);
    bool is_read = text && swi_read_at(io, &file->input, start, text, count);
    scanner s = {.io = io, .file = file, .text = text, .count = count};
    sw_node *object = is_read ? swi_node_new(file, SW_NODE_DICT) : NULL;
    bool succeeded = object && read_object(&s, object);
    swi_hash_map_free(&s.keys);
    swi_free(text);
    return succeeded ? object : NULL;
}

#else

sw_node *swi_read_json(swi_io_context *io, sw_file *file, int64_t start, int64_t count) {
    (void)file, (void)start, (void)count;
    swi_refuse_request(
        io, SW_RUNTIME_ERROR,
        "safetensors files and their indexes hold JSON, and this build lacks Jansson\n"
        "install it (libjansson-dev on Debian), and build Stridewise again",
        NULL);
    return NULL;
}

#endif
