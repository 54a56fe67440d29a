#include "io/npy.h"

#include <errno.h>

#include "base/escape.h"
#include "explain/fix.h"
#include "io/npy_descr.h"
#include "io/npy_header.h"
#include "io/output.h"
#include "io/stream.h"

_Static_assert((int)SWI_HEAD_SIZE >= SWI_NPY_MOST_HEADER, "an input's head holds any header");

static sw_error *explain_problem(const swi_file *file, const swi_npy_problem *problem) {
    sw_error draft;
    swi_file_draft(&draft, file, SW_VALUE_ERROR, SW_BAD_FILE);
    if (problem->descr[0]) {
        swi_text_add(&draft.finding.because, "its dtype is ");
        swi_text_quoted(&draft.finding.because, problem->descr);
        swi_text_add(&draft.finding.because, ": ");
    }
    swi_text_fill(&draft.finding.because, problem->why.reason, problem->why.facts);
    return swi_error_finish(&draft);
}

sw_tensor *swi_npy_load(const swi_file *file, swi_input *input, sw_load_mode mode) {
    swi_stored stored;
    swi_npy_problem problem;
    if (!swi_npy_parse_header(input->head, input->head_size, &stored, &problem))
        return swi_tensor_failing(explain_problem(file, &problem));
    return swi_load_stored(file, input, &stored, mode);
}

static sw_error *explain_missing_dtype(const swi_file *file, const swi_step *step) {
    sw_error draft;
    swi_file_draft(&draft, file, SW_TYPE_ERROR, SW_BAD_ARGUMENT);
    swi_text_fill(&draft.finding.because, "the .npy format has no {0:dtype}",
                  SWI_FACTS(step->dtype));
    swi_proposal widen = {{{SWI_RULE_TO, .numbers = {SW_FLOAT32}}},
                          .count = 1,
                          .remark = "float32 holds every value exactly",
                          .same_values = true};
    swi_try_fix(&draft.finding, step, &widen);
    return swi_error_finish(&draft);
}

static int write_to_output(void *output, const void *bytes, int64_t count) {
    return swi_output_write(output, bytes, count);
}

static int write_file(const char *path, const swi_text *header, const swi_access *elements,
                      int64_t nbytes) {
    swi_output output;
    int number = swi_output_open(&output, path, nbytes);
    if (number)
        return number;
    number = swi_output_write(&output, header->data, (int64_t)header->length);
    if (!number)
        number = swi_stream(elements, SWI_STREAM_BUFFER, write_to_output, &output);
    return swi_output_finish(&output, number);
}

sw_error *swi_npy_save(const swi_file *file, const sw_tensor *tensor) {
    if (!swi_npy_has_dtype(tensor->step->dtype))
        return explain_missing_dtype(file, tensor->step);
    int64_t nbytes = swi_step_nbytes(tensor->step);
    if (nbytes == INT64_MAX)
        return swi_file_system_error(file, EFBIG);
    swi_access access;
    swi_access_open(&access, tensor);
    sw_layout layout = access.layout;
    swi_text header = {0};
    swi_npy_write_header(&header, &layout, access.dtype);
    if (swi_npy_is_fortran(&layout))
        sw_layout_T(&layout, &access.layout, NULL);
    void *token = swi_blocking_begin();
    int number = header.failed ? ENOMEM : write_file(file->path, &header, &access, nbytes);
    swi_blocking_end(token);
    swi_text_free(&header);
    swi_access_close(&access);
    return number ? swi_file_system_error(file, number) : NULL;
}
