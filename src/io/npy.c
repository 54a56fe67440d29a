/* NumPy's formats: .npy is one array, and .npz a zip archive of those. */
#include <string.h>

#include "base/escape.h"
#include "io/bytes.h"
#include "io/formats.h"
#include "io/npy_header.h"

_Static_assert((int)SWI_HEAD_SIZE >= SWI_NPY_MOST_HEADER, "an input's head holds any header");

enum {
    LONGEST_PREAMBLE = 12
};

static void describe(swi_text *text, const swi_npy_problem *problem) {
    if (problem->descr[0]) {
        swi_text_add(text, "its dtype is ");
        swi_text_quoted(text, problem->descr);
        swi_text_add(text, ": ");
    }
    swi_text_fill(text, problem->why.reason, problem->why.facts);
}

/* `member` is NULL for a whole file. */
static bool reject(swi_subject *subject, const swi_member *member, const swi_npy_problem *problem) {
    sw_error draft;
    swi_subject_draft(&draft, subject, SW_VALUE_ERROR, SW_BAD_FILE);
    if (member) {
        swi_text_add(&draft.finding.because, "in member ");
        swi_text_name(&draft.finding.because, member->name);
        swi_text_add(&draft.finding.because, ", ");
    }
    describe(&draft.finding.because, problem);
    return swi_abandon(subject, swi_error_finish(&draft));
}

static sw_node *array_in(sw_file *file, const swi_member *member, int64_t skip,
                         const swi_stored *stored) {
    swi_payload *payload = swi_payload_new(file, member, stored->dtype);
    if (!payload)
        return NULL;
    payload->skip = skip;
    payload->nbytes = stored->nbytes;
    payload->is_swapped = stored->is_swapped;
    file->payload_bytes += stored->nbytes;
    return swi_node_of_entry(file, swi_entry_new(file, payload, &stored->layout));
}

bool swi_npy_read(swi_subject *subject, sw_file *file) {
    swi_input *input = &file->input;
    swi_stored stored;
    swi_npy_problem problem;
    file->format = "npy";
    if (!swi_npy_parse_header(input->head, input->head_size, &stored, &problem))
        return reject(subject, NULL, &problem);
    /* A pipe's length shows only as it is read, and here no values will be. */
    if (file->mode == SW_LOAD_META && !input->is_seekable) {
        int number = swi_input_read(input, stored.start + stored.nbytes - 1, &(char){0}, 1);
        if (number)
            return swi_system_failed(subject, number);
        input->size = swi_min(input->size, stored.start + stored.nbytes);
    }
    if (!swi_check_length(subject, input, stored.start, stored.nbytes))
        return false;
    swi_member data = swi_plain_member("", stored.start, stored.nbytes);
    file->root = array_in(file, &data, 0, &stored);
    return file->root && swi_list_tensors(subject, file);
}

/* ---- Reading .npz ---- */

typedef struct npz_reader {
    swi_subject *subject;
    sw_file *file;
    swi_lookup arrays;
    bool has_npy;
} npz_reader;

static bool is_npy(const unsigned char *head, int64_t count) {
    return count >= 6 && memcmp(head, "\x93NUMPY", 6) == 0;
}

/* Reads no more than the header, which is then the first `cursor->position` bytes. */
static bool read_header(swi_cursor *cursor, unsigned char head[SWI_NPY_MOST_HEADER]) {
    if (!swi_cursor_read(cursor, head, swi_min(LONGEST_PREAMBLE, swi_cursor_left(cursor))))
        return false;
    if (cursor->position < LONGEST_PREAMBLE || !is_npy(head, cursor->position))
        return true;
    int64_t length = (int64_t)swi_little(head + 8, head[6] == 1 ? 2 : 4);
    return swi_cursor_read(cursor, head + LONGEST_PREAMBLE,
                           swi_min(swi_min(length, SWI_NPY_MOST_TEXT), swi_cursor_left(cursor)));
}

/* As in NumPy, a later member replaces an earlier one of its name. */
static bool add_array(npz_reader *r, const swi_member *member, const swi_stored *stored) {
    if (stored->nbytes > member->size - stored->start)
        return swi_reject_part(
            r->subject, "member", member->name,
            "is truncated: its header promises {0 byte} of data, and it holds {1}" SWI_AGAIN,
            SWI_FACTS(stored->nbytes, member->size - stored->start));
    size_t length = strlen(member->name);
    length -= length >= 4 && strcmp(member->name + length - 4, ".npy") == 0 ? 4 : 0;
    const char *name = swi_file_copy(r->file, member->name, length);
    sw_node *array = name ? array_in(r->file, member, stored->start, stored) : NULL;
    sw_node *known = array ? swi_lookup_add(&r->arrays, name, array) : NULL;
    if (!known)
        return false;
    known->entry = array->entry;
    return known != array ||
           swi_node_put(r->file, r->file->root,
                        swi_node_over_text(r->file, SW_NODE_STRING, name, length), array);
}

static bool skip_member(sw_file *file, const swi_member *member, const swi_npy_problem *problem) {
    swi_text warning = {0};
    swi_text_add(&warning, "skipped member ");
    swi_text_name(&warning, member->name);
    swi_text_add(&warning, ": ");
    describe(&warning, problem);
    if (!warning.failed)
        warning.data[strcspn(warning.data, "\n")] = '\0';
    return swi_file_warn(file, &warning);
}

static bool read_array(npz_reader *r, swi_cursor *cursor) {
    const swi_member *member = &cursor->member;
    unsigned char head[SWI_NPY_MOST_HEADER];
    swi_stored stored;
    swi_npy_problem problem = {.why = {.reason = "it is not a .npy array"}, .is_foreign = true};
    if (!read_header(cursor, head))
        return false;
    if (is_npy(head, cursor->position)) {
        r->has_npy = true;
        if (swi_npy_parse_header(head, (size_t)cursor->position, &stored, &problem))
            return add_array(r, member, &stored);
    }
    /* Damage can make an array look like something else. */
    bool is_cheap = r->file->mode == SW_LOAD_READ || member->size <= 1 << 20;
    if (is_cheap && !swi_cursor_verify(cursor))
        return false;
    return problem.is_foreign ? skip_member(r->file, member, &problem)
                              : reject(r->subject, member, &problem);
}

bool swi_npz_read(swi_subject *subject, sw_file *file, const swi_zip *zip) {
    npz_reader r = {.subject = subject, .file = file};
    file->format = "npz";
    file->root = swi_node_new(file, SW_NODE_DICT);
    bool succeeded = file->root != NULL;
    for (size_t i = 0; succeeded && i < zip->count; i++) {
        const char *slash = strrchr(zip->members[i].name, '/');
        bool is_folder = slash && !slash[1] && zip->members[i].size == 0;
        swi_cursor cursor = swi_cursor_on(subject, &file->input, &zip->members[i]);
        succeeded = is_folder || read_array(&r, &cursor);
        swi_cursor_close(&cursor);
    }
    swi_lookup_free(&r.arrays);
    if (succeeded && zip->count && !r.has_npy)
        return swi_reject_part(subject, "it is a zip archive of other files, such as",
                               zip->members[zip->count - 1].name,
                               ": neither .npz nor torch.save's\nunpack it, and load what it holds",
                               NULL);
    return succeeded && swi_list_tensors(subject, file);
}

/* ---- Writing ---- */

/* `zip` is NULL for a whole file. */
static bool write_array(swi_saver *saver, const swi_saved *tensor, swi_zip_writer *zip) {
    sw_layout layout, reversed;
    swi_entry_layout(tensor->entry, &layout);
    sw_layout_T(&layout, &reversed, NULL);
    swi_text header = {0};
    swi_npy_write_header(&header, &layout, tensor->dtype);
    int64_t size = (int64_t)header.length + tensor->nbytes;
    bool succeeded =
        (!zip || swi_zip_begin_member(zip, tensor->name, ".npy", size)) &&
        swi_saver_put_text(saver, &header) &&
        swi_saver_put_tensor(saver, tensor, swi_npy_is_fortran(&layout) ? &reversed : &layout) &&
        (!zip || swi_zip_end_member(zip));
    swi_text_free(&header);
    return succeeded;
}

bool swi_npy_write(swi_saver *saver) {
    if (saver->count != 1)
        return swi_decline(&saver->subject, SW_VALUE_ERROR, NULL, NULL,
                           "a .npy file holds one tensor, and there are {0}\n"
                           "choose one, or save them as .npz, .safetensors or .pt",
                           SWI_FACTS((int64_t)saver->count));
    return swi_saver_begin(saver) && write_array(saver, &saver->tensors[0], NULL);
}

bool swi_npz_write(swi_saver *saver) {
    swi_zip_writer zip = {.saver = saver};
    bool succeeded = swi_need_zlib(&saver->subject) && swi_saver_begin(saver);
    for (size_t i = 0; succeeded && i < saver->count; i++)
        succeeded = write_array(saver, &saver->tensors[i], &zip);
    return swi_zip_finish(&zip, succeeded);
}
