/* Reading NumPy's formats: .npy is one array, and .npz a zip archive of those. */
#include <string.h>

#include "base/escape.h"
#include "base/memory.h"
#include "io/formats.h"
#include "io/numpy/header.h"

_Static_assert((int)SWI_HEAD_SIZE >= SWI_NPY_MOST_HEADER, "an input's head holds any header");

enum {
    CHEAP_TO_VERIFY = 1 << 20
};

static void describe(swi_text *text, const swi_npy_refusal *refusal) {
    if (refusal->descr[0]) {
        swi_text_add(text, "its dtype is ");
        swi_text_quoted(text, refusal->descr);
        swi_text_add(text, ": ");
    }
    swi_text_fill(text, refusal->why.reason, refusal->why.facts);
}

/* `member` is NULL for a whole file. */
static bool refuse(swi_io_context *io, const swi_member *member, const swi_npy_refusal *refusal) {
    sw_error draft;
    swi_io_draft(&draft, io, SW_VALUE_ERROR, SW_BAD_FILE);
    if (member) {
        swi_text_name(&draft.finding.because, "in member ", member->name);
        swi_text_add(&draft.finding.because, ", ");
    }
    describe(&draft.finding.because, refusal);
    return swi_io_fail(io, swi_error_finish(&draft));
}

static sw_node *array_in(sw_file *file, const swi_member *member, int64_t skip,
                         const swi_npy_array *array) {
    swi_payload *payload = swi_payload_new(file, member, array->dtype);
    if (!payload)
        return NULL;
    payload->skip = skip;
    payload->nbytes = array->nbytes;
    payload->is_swapped = array->is_swapped;
    file->payload_bytes += array->nbytes;
    return swi_node_of_entry(file, swi_entry_new(file, payload, &array->layout));
}

/* numpy.save pickles a dict, or a list of arrays of different shapes, as an array of objects. */
static bool read_pickled_file(swi_io_context *io, sw_file *file, const swi_npy_refusal *refusal) {
    if (!swi_make_seekable(io, &file->input))
        return false;
    swi_member whole = swi_plain_member("", 0, file->input.size);
    swi_limit_pickle_memory(file, whole.size);
    if (!swi_pickled_objects_read(io, file, &whole, refusal->pickle_start, &file->root))
        return false;
    return file->root ? swi_list_tensors(io, file) : refuse(io, NULL, refusal);
}

bool swi_npy_read(swi_io_context *io, sw_file *file) {
    swi_input *input = &file->input;
    swi_npy_array array;
    swi_npy_refusal refusal;
    file->format = "npy";
    if (!swi_npy_parse_header(input->head, input->head_size, &array, &refusal))
        return refusal.pickle_start ? read_pickled_file(io, file, &refusal)
                                    : refuse(io, NULL, &refusal);
    /* A pipe's length shows only as it is read, and here no values will be. */
    if (file->mode == SW_LOAD_META && !input->is_seekable) {
        int errnum = swi_input_read(input, array.start + array.nbytes - 1, &(char){0}, 1);
        if (errnum)
            return swi_io_fail_errno(io, errnum);
        input->size = swi_min(input->size, array.start + array.nbytes);
    }
    if (!swi_check_length(io, input, array.start, array.nbytes))
        return false;
    swi_member data = swi_plain_member("", array.start, array.nbytes);
    file->root = array_in(file, &data, 0, &array);
    return file->root && swi_list_tensors(io, file);
}

/* ---- Reading .npz ---- */

typedef struct npz_reader {
    swi_io_context *io;
    sw_file *file;
    swi_hash_map arrays;
    unsigned char *head; /* room for any header */
    bool has_npy;
    int64_t size; /* of the archive and all its members */
} npz_reader;

/* Reads little more than the header, into the first `reader->position` bytes of `head`. */
static bool read_header(swi_member_reader *reader, unsigned char head[SWI_NPY_MOST_HEADER]) {
    if (!swi_member_read(reader, head, swi_min(SWI_NPY_MOST_PREAMBLE, swi_member_left(reader))))
        return false;
    int64_t length = swi_min(swi_npy_dict_length(head, reader->position), SWI_NPY_MOST_TEXT);
    return length <= 0 || swi_member_read(reader, head + reader->position,
                                          swi_min(length, swi_member_left(reader)));
}

/* As in NumPy, a later member replaces an earlier one of its name. */
static bool add_member(npz_reader *r, const swi_member *member, sw_node *node) {
    size_t length = strlen(member->name);
    length -= length >= 4 && strcmp(member->name + length - 4, ".npy") == 0 ? 4 : 0;
    const char *name = node ? swi_file_copy_text(r->file, member->name, length) : NULL;
    sw_node *known = name ? swi_hash_map_add(&r->arrays, name, node) : NULL;
    if (known == node && known)
        return swi_node_put(r->file, r->file->root,
                            swi_node_over_text(r->file, SW_NODE_STRING, name, length), node);
    if (known)
        *known = *node;
    return known != NULL;
}

static bool add_array(npz_reader *r, const swi_member *member, const swi_npy_array *array) {
    if (array->nbytes > member->size - array->start)
        return swi_refuse_part(r->io, member->name,
                               "member %s is truncated: its header promises {0 byte} of data, and "
                               "it holds {1}" SWI_AGAIN,
                               SWI_FACTS(array->nbytes, member->size - array->start));
    return add_member(r, member, array_in(r->file, member, array->start, array));
}

/* The cause is the error if there is one, and else the refusal. */
static bool skip_member(sw_file *file, const swi_member *member, const swi_npy_refusal *refusal,
                        const sw_error *error) {
    swi_text warning = {0};
    swi_text_name(&warning, "skipped member ", member->name);
    swi_text_add(&warning, ": ");
    if (error)
        swi_text_add_text(&warning, &error->finding.because);
    else
        describe(&warning, refusal);
    if (!warning.failed)
        warning.data[strcspn(warning.data, "\n")] = '\0';
    return swi_file_omit(file, &warning);
}

/* As NumPy reads members on demand, a pickle that cannot be read bars no other member. Half of the
 * budget is kept back for those. */
static bool read_pickled_member(npz_reader *r, const swi_member *member,
                                const swi_npy_refusal *refusal) {
    sw_file *file = r->file;
    swi_limit_pickle_memory(file, r->size);
    int64_t kept_back = file->budget / 2, payload_bytes = file->payload_bytes;
    sw_node *contents;
    file->budget -= kept_back;
    bool is_read = swi_pickled_objects_read(r->io, file, member, refusal->pickle_start, &contents);
    file->budget += kept_back;
    if (is_read && contents)
        return add_member(r, member, contents);
    if (!is_read) {
        swi_explain_budget(r->io, file);
        if (!r->io->error || sw_error_category(r->io->error) != SW_VALUE_ERROR)
            return false;
    }
    file->payload_bytes = payload_bytes;
    file->is_over_budget = false;
    sw_error *error = r->io->error;
    r->io->error = NULL;
    bool succeeded = skip_member(file, member, refusal, error);
    sw_error_release(error);
    return succeeded;
}

static bool read_array(npz_reader *r, swi_member_reader *reader) {
    const swi_member *member = &reader->member;
    unsigned char *head = r->head;
    swi_npy_array array;
    swi_npy_refusal refusal = {.why = {.reason = "it is not a .npy array"}, .is_foreign = true};
    if (!read_header(reader, head))
        return false;
    if (swi_npy_dict_length(head, reader->position) >= 0) {
        r->has_npy = true;
        if (swi_npy_parse_header(head, (size_t)reader->position, &array, &refusal))
            return add_array(r, member, &array);
    }
    /* Damage can make an array look like something else. */
    bool is_cheap = r->file->mode == SW_LOAD_READ || member->size <= CHEAP_TO_VERIFY;
    if (is_cheap && !swi_member_verify(reader))
        return false;
    if (refusal.pickle_start)
        return read_pickled_member(r, member, &refusal);
    return refusal.is_foreign ? skip_member(r->file, member, &refusal, NULL)
                              : refuse(r->io, member, &refusal);
}

bool swi_npz_read(swi_io_context *io, sw_file *file, const swi_zip *zip) {
    npz_reader r = {.io = io, .file = file, .size = file->input.size};
    for (size_t i = 0; i < zip->count; i++)
        r.size = swi_add_saturating(r.size, zip->members[i].size);
    file->format = "npz";
    file->root = swi_node_new(file, SW_NODE_DICT);
    r.head = swi_allocate(SWI_NPY_MOST_HEADER);
    bool succeeded = file->root && r.head;
    for (size_t i = 0; succeeded && i < zip->count; i++) {
        const char *slash = strrchr(zip->members[i].name, '/');
        bool is_folder = slash && !slash[1] && zip->members[i].size == 0;
        swi_member_reader reader = swi_member_open(io, &file->input, &zip->members[i]);
        succeeded = is_folder || read_array(&r, &reader);
        swi_member_close(&reader);
    }
    swi_hash_map_free(&r.arrays);
    swi_free(r.head);
    if (succeeded && zip->count && !r.has_npy)
        return swi_refuse_part(io, zip->members[zip->count - 1].name,
                               "it is a zip archive of other files, such as %s: neither .npz nor "
                               "torch.save's\nunpack it, and load what it holds",
                               NULL);
    return succeeded && swi_list_tensors(io, file);
}
