/* Reading NumPy's formats: .npy is one array, and .npz a zip archive of those. */
#include <string.h>

#include "base/escape.h"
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

bool swi_npy_read(swi_io_context *io, sw_file *file) {
    swi_input *input = &file->input;
    swi_npy_array array;
    swi_npy_refusal refusal;
    file->format = "npy";
    if (!swi_npy_parse_header(input->head, input->head_size, &array, &refusal))
        return refuse(io, NULL, &refusal);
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
    bool has_npy;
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
static bool add_array(npz_reader *r, const swi_member *member, const swi_npy_array *array) {
    if (array->nbytes > member->size - array->start)
        return swi_refuse_part(r->io, member->name,
                               "member %s is truncated: its header promises {0 byte} of data, and "
                               "it holds {1}" SWI_AGAIN,
                               SWI_FACTS(array->nbytes, member->size - array->start));
    size_t length = strlen(member->name);
    length -= length >= 4 && strcmp(member->name + length - 4, ".npy") == 0 ? 4 : 0;
    const char *name = swi_file_copy_text(r->file, member->name, length);
    sw_node *node = name ? array_in(r->file, member, array->start, array) : NULL;
    sw_node *known = node ? swi_hash_map_add(&r->arrays, name, node) : NULL;
    if (!known)
        return false;
    known->entry = node->entry;
    return known != node ||
           swi_node_put(r->file, r->file->root,
                        swi_node_over_text(r->file, SW_NODE_STRING, name, length), node);
}

static bool skip_member(sw_file *file, const swi_member *member, const swi_npy_refusal *refusal) {
    swi_text warning = {0};
    swi_text_name(&warning, "skipped member ", member->name);
    swi_text_add(&warning, ": ");
    describe(&warning, refusal);
    if (!warning.failed)
        warning.data[strcspn(warning.data, "\n")] = '\0';
    return swi_file_warn(file, &warning);
}

static bool read_array(npz_reader *r, swi_member_reader *reader) {
    const swi_member *member = &reader->member;
    unsigned char head[SWI_NPY_MOST_HEADER];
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
    return refusal.is_foreign ? skip_member(r->file, member, &refusal)
                              : refuse(r->io, member, &refusal);
}

bool swi_npz_read(swi_io_context *io, sw_file *file, const swi_zip *zip) {
    npz_reader r = {.io = io, .file = file};
    file->format = "npz";
    file->root = swi_node_new(file, SW_NODE_DICT);
    bool succeeded = file->root != NULL;
    for (size_t i = 0; succeeded && i < zip->count; i++) {
        const char *slash = strrchr(zip->members[i].name, '/');
        bool is_folder = slash && !slash[1] && zip->members[i].size == 0;
        swi_member_reader reader = swi_member_open(io, &file->input, &zip->members[i]);
        succeeded = is_folder || read_array(&r, &reader);
        swi_member_close(&reader);
    }
    swi_hash_map_free(&r.arrays);
    if (succeeded && zip->count && !r.has_npy)
        return swi_refuse_part(io, zip->members[zip->count - 1].name,
                               "it is a zip archive of other files, such as %s: neither .npz nor "
                               "torch.save's\nunpack it, and load what it holds",
                               NULL);
    return succeeded && swi_list_tensors(io, file);
}
