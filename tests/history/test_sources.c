/* Sites: unknown ones, spellings, and a binding's sources. */
#include <stdio.h>
#include <string.h>

#include "support/tensors.h"

typedef struct {
    int resolved, held;
} tally;

static int64_t resolve(void *context, int64_t position, char *file, size_t capacity) {
    ((tally *)context)->resolved++;
    snprintf(file, capacity, "train.py");
    return position / 10;
}

static int64_t resolve_without_end(void *context, int64_t position, char *file, size_t capacity) {
    (void)context;
    memset(file, 'x', capacity);
    return position;
}

static void retain(void *source) {
    ((tally *)source)->held++;
}

static void release(void *source) {
    ((tally *)source)->held--;
}

static const sw_source_type counted = {sizeof counted, retain, release, resolve};

TEST(a_source_is_resolved_late_and_lives_as_long_as_its_steps) {
    tally calls = {0};
    sw_tensor *turned = sw_t_at(
        &(sw_site){
            .file = NULL, .line = 120, .spelling = NULL, .source = &calls, .source_type = &counted},
        shaped(SW_DIMS(2, 3)));
    for (int i = 0; i < 200; i++) {
        sw_tensor *next = sw_detach(turned);
        sw_release(turned);
        turned = next;
    }
    assert_int_equal(calls.resolved, 0);
    assert_true(calls.held > 0);
    sw_error *error = error_of(sw_view(turned, SW_DIMS(6)));
    sw_release(turned);
    assert_int_equal(calls.held, 0);
    assert_refused(error, SW_RUNTIME_ERROR, "since    train.py:12  t()");
}

TEST(pieces_hold_their_source) {
    tally calls = {0};
    sw_pieces *pieces;
    assert_ok(
        sw_unbind_at(&(sw_site){NULL, 70, NULL, &calls, &counted}, shaped(SW_DIMS(2)), 0, &pieces));
    assert_fails(sw_pieces_get(pieces, 2), SW_INDEX_ERROR, "train.py:7  unbind(0)[2]");
    sw_pieces_release(pieces);
    assert_int_equal(calls.held, 0);
}

TEST(a_name_that_fills_the_buffer_is_cut) {
    tally calls = {0};
    static const sw_source_type endless = {sizeof endless, retain, release, resolve_without_end};
    assert_fails(
        sw_select_at(&(sw_site){NULL, 3, NULL, &calls, &endless}, shaped(SW_DIMS(2)), 0, 2),
        SW_INDEX_ERROR, "xxx:3  select(0, 2)");
}

TEST(unknown_places_and_spellings) {
    sw_site spelt = {.file = "a.c", .line = 1, .spelling = "swapaxes(...)"};
    sw_tensor *x = keep(sw_transpose_at(&spelt, shaped(SW_DIMS(2, 3)), 0, 1));
    const sw_finding *finding =
        sw_error_finding(sw_tensor_error(keep(sw_view_at(NULL, x, SW_DIMS(6)))));
    assert_string_equal(sw_finding_site(finding)->file, "");
    assert_int_equal(sw_finding_site(finding)->line, 0);
    assert_string_equal(sw_finding_cause(finding)->op, "swapaxes");
    assert_string_equal(sw_finding_cause(finding)->code, "swapaxes(...)");
}

TEST(a_source_names_the_dialect_of_its_fixes) {
    static const struct {
        int64_t dialect;
        size_t missing_bytes;
        const char *fix;
    } cases[] = {{SW_DIALECT_PYTORCH, 0, "fix      view(4, -1)   copies nothing; gives"},
                 {SW_DIALECT_NUMPY, 0, "fix      x.reshape(4, -1)   copies nothing; gives"},
                 {SW_DIALECT_JAX, 0, "fix      x.reshape(4, -1)   gives"},
                 {SW_DIALECT_TENSORFLOW, 0, "fix      tf.reshape(x, (4, -1))   gives"},
                 {SW_DIALECT_KERAS, 0, "fix      ops.reshape(x, (4, -1))   gives"},
                 {SW_DIALECT_KERAS, sizeof(int64_t), "fix      view(4, -1)"},
                 {SW_DIALECT_KERAS + 1, 0, "fix      view(4, -1)"},
                 {-1, 0, "fix      view(4, -1)"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tally calls = {0};
        sw_source_type type = counted;
        type.dialect = cases[i].dialect;
        type.struct_size -= cases[i].missing_bytes;
        sw_site site = {.source = &calls, .source_type = &type};
        sw_tensor *own = sw_detach_at(&site, shaped(SW_DIMS(4, 7)));
        sw_error *error = error_of(sw_view_at(&site, own, SW_DIMS(4, 5)));
        sw_release(own);
        assert_refused(error, SW_RUNTIME_ERROR, cases[i].fix);
    }
}

int main(void) {
    RUN_TESTS(KEEPING(a_source_is_resolved_late_and_lives_as_long_as_its_steps),
              KEEPING(pieces_hold_their_source), KEEPING(a_source_names_the_dialect_of_its_fixes),
              KEEPING(a_name_that_fills_the_buffer_is_cut), KEEPING(unknown_places_and_spellings));
}
