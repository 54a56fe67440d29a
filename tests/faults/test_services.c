/* Every allocation fails in turn in the public functions that the catalog does not reach. */
#include <stridewise/dlpack_abi.h>

#include "explain/failures.h"
#include "support/faults.h"
#include "support/tensors.h"

/* What a service works on, and a digest of what it gave. */
typedef struct bench {
    sw_error *(*service)(struct bench *self, uint64_t *digest);
    sw_tensor *whole, *part, *failed;
    int loans;
    uint64_t digest;
} bench;

static void prepare(void *context) {
    bench *self = context;
    self->whole =
        sw_arange(sw_scalar_int(0), sw_scalar_int(1200), sw_scalar_int(1), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *windows = sw_unfold(self->whole, 0, 40, 30);
    self->part = sw_t(windows);
    self->failed = sw_view(self->part, SW_DIMS(-1));
    self->digest = 0;
}

static sw_error *attempt(void *context) {
    bench *self = context;
    uint64_t digest = 0;
    sw_error *error = self->service(self, &digest);
    self->digest = error ? 0 : digest;
    return error;
}

/* Regrowing shows that no pin is left. */
static uint64_t conclude(void *context) {
    bench *self = context;
    assert_int_equal(self->loans, 0);
    assert_ok(sw_resize_(self->whole, SW_DIMS(1201), SW_PRESERVE_FORMAT));
    digest_tensor(&self->digest, self->part);
    sw_release(self->whole);
    sw_release(self->part);
    sw_release(self->failed);
    return self->digest;
}

static void fail_allocations(const char *name, sw_error *(*service)(bench *, uint64_t *)) {
    bench self = {service};
    prepare(&self);
    assert_ok(attempt(&self));
    conclude(&self);
    assert_true(inject(&no_memory, &(experiment){name, prepare, attempt, conclude, &self}) > 0);
}

/* A sequence of results, of which the first error is kept. */
typedef struct results {
    uint64_t *digest;
    sw_error *error;
} results;

static void take_error(results *all, sw_error *error) {
    if (all->error)
        sw_error_release(error);
    else
        all->error = error;
}

static void take_text(results *all, char *text) {
    take_error(all, digest_text(all->digest, text));
}

static void take_tensor(results *all, sw_tensor *tensor) {
    if (!sw_failed(tensor))
        digest_tensor(all->digest, tensor);
    take_error(all, error_of(tensor));
}

/* An error that was asked for is a result. */
static void take_refusal(results *all, sw_error *error) {
    assert_non_null(error);
    if (sw_error_category(error) == SW_MEMORY_ERROR) {
        take_error(all, error);
        return;
    }
    take_text(all, sw_finding_json(sw_error_finding(error)));
    sw_error_release(error);
}

static sw_error *show(bench *self, uint64_t *digest) {
    results all = {digest};
    const sw_tensor *shown[] = {self->part, self->failed};
    for (size_t i = 0; i < SWI_COUNT(shown); i++) {
        take_text(&all, sw_repr(shown[i], NULL));
        take_text(&all, sw_explain(shown[i], SW_COLOR));
        take_text(&all, sw_picture(shown[i], SW_PLAIN));
        take_text(&all, sw_picture_svg(shown[i]));
    }
    return all.error;
}

static sw_error *word_errors(bench *self, uint64_t *digest) {
    results all = {digest};
    const sw_finding *finding = sw_error_finding(sw_tensor_error(self->failed));
    take_text(&all, sw_finding_text(finding, SW_COLOR));
    take_text(&all, sw_finding_json(finding));
    sw_layout in, out;
    sw_refusal why;
    sw_tensor_layout(self->part, &in);
    assert_false(sw_layout_view(&in, SW_DIMS(-1), &out, &why));
    take_text(&all, sw_refusal_describe(&why));
    take_refusal(&all, sw_error_new(SW_TYPE_ERROR, "f", "no such thing", "it was never made"));
    take_refusal(&all, sw_check_sizes(SW_SIZE_MISMATCH, "they differ",
                                      (sw_size_claim){self->part, 0, "the part"},
                                      (sw_size_claim){self->whole, 0, "the whole"}));
    take_refusal(&all, sw_check_layer_input((sw_size_claim){self->part, 0, "the input"},
                                            (sw_size_claim){self->whole, 0, "its weight"}, 2));
    take_refusal(&all, sw_broadcast_shapes((sw_dims[]){SW_DIMS(2, 3), SW_DIMS(2)}, 2, &out));
    return all.error;
}

static sw_error *write_a_report(bench *self, uint64_t *digest) {
    results all = {digest};
    sw_report *report = sw_report_new();
    sw_report_add_step(report, "arange", "arange(1200)", self->whole);
    sw_report_add_note(report, "a remark");
    sw_report_add_history(report, self->whole, self->part);
    sw_report_add_error(report, sw_tensor_error(self->failed));
    take_text(&all, sw_report_text(report, SW_PLAIN));
    take_text(&all, sw_report_json(report));
    take_text(&all, sw_report_html(report));
    take_text(&all, sw_report_sarif(report));
    sw_report_release(report);
    return all.error;
}

static sw_error *merge_reports(bench *self, uint64_t *digest) {
    results all = {digest};
    sw_report *report = sw_report_new();
    sw_layout layout;
    sw_tensor_layout(self->part, &layout);
    sw_place place = {"view", "view(-1)", "model.py", 7, "encoder", "y = x.view(-1)"};
    const sw_flow_step steps[] = {
        {.place = place, .shape = SW_DIMS(2, 3, 4), .marked = 6, .dtype = "float32"},
        {.place = place, .shape = SW_DIMS(2, 12), .sources = (uint64_t[]){1, 6}, .marked = 2}};
    const sw_flow flows[] = {
        {.name = "the input", .property = SW_FAULT_SIZE, .steps = steps, .step_count = 2},
        {.property = SW_FAULT_DTYPE, .steps = steps, .step_count = 1}};
    sw_fix fix = {"reshape(-1)", "copies", 64, true};
    sw_report_add_failure(report, SW_ENDING_UNRELATED, "a worker", "KeyError");
    sw_report_add_unwatched(report, "compiled code");
    for (int process = 0; process < 2; process++) {
        sw_report_add_finding(
            report,
            &(sw_finding_record){sizeof(sw_finding_record), SW_LOST_WRITE, SW_SEVERITY_WARNING,
                                 "it was lost", "of a copy", "then", place, place, &fix, 1, 1,
                                 "a history\n", &layout, .test = "test_net.py::test_view",
                                 .process = process ? "rank 1" : "rank 0", .fingerprint = "5f3a",
                                 .flows = flows, .flow_count = 2});
        sw_report_add_copies(
            report, &(sw_copy_record){sizeof(sw_copy_record), place, 3, 4096, "a reason", true});
        sw_report_add_memory(
            report, &(sw_memory_record){sizeof(sw_memory_record), "rank", 0.5, SW_DIMS(1, 5, 2)});
    }
    take_text(&all, sw_report_text(report, SW_COLOR));
    take_text(&all, sw_report_json(report));
    take_text(&all, sw_report_html(report));
    take_text(&all, sw_report_sarif(report));
    sw_report_release(report);
    return all.error;
}

static void end_loan(void *loans) {
    --*(int *)loans;
}

static sw_error *exchange(bench *self, uint64_t *digest) {
    results all = {digest};
    DLManagedTensorVersioned *managed;
    DLManagedTensor *legacy;
    take_error(&all, sw_to_dlpack(self->part, &managed));
    take_error(&all, sw_to_dlpack_legacy(self->part, &legacy));
    sw_blob blob = {sizeof blob, sw_data_ptr(self->whole), true, end_loan, &self->loans};
    sw_tensor *imports[] = {sw_from_dlpack(managed), sw_from_dlpack_legacy(legacy),
                            sw_from_blob(&blob, SW_DIMS(4), SW_NO_DIMS, SW_FLOAT32)};
    if (managed && sw_failed(imports[0]))
        managed->deleter(managed);
    if (legacy && sw_failed(imports[1]))
        legacy->deleter(legacy);
    self->loans += !sw_failed(imports[2]);
    for (size_t i = 0; i < SWI_COUNT(imports); i++)
        take_tensor(&all, imports[i]);
    return all.error;
}

static sw_error *create(bench *self, uint64_t *digest) {
    results all = {digest};
    sw_generator *generator = sw_generator_new(7);
    if (!generator)
        return &swi_out_of_memory_error;
    take_tensor(&all, sw_randn(SW_DIMS(300), SW_FLOAT16, SW_CPU, generator));
    sw_generator_release(generator);
    take_tensor(&all,
                sw_from_scalars((sw_scalar[]){sw_scalar_int(1)}, SW_DIMS(1), SW_INT8, SW_CPU));
    take_tensor(&all, sw_meta_twin(self->part));
    take_tensor(&all, sw_from_layout(SW_DIMS(2, 3), SW_DIMS(1, 2), 1, SW_OMITTED, SW_INT8));
    sw_tensor *views[2] = {NULL};
    sw_error *error = sw_broadcast_tensors(SW_TENSORS(self->part, self->part), views);
    for (int i = 0; i < 2 && !error; i++)
        take_tensor(&all, views[i]);
    take_error(&all, error);
    sw_pieces *pieces;
    take_error(&all, sw_unbind(self->part, 0, &pieces));
    take_tensor(&all, sw_pieces_get(pieces, -1));
    sw_pieces_release(pieces);
    return all.error;
}

static sw_error *outlive_a_history(bench *self, uint64_t *digest) {
    results all = {digest};
    SW_AUTO sw_tensor *x = sw_detach(self->part);
    for (int i = 0; i < 50; i++)
        take_error(&all, sw_t_(x));
    take_text(&all, sw_explain(x, SW_PLAIN));
    return all.error;
}

/* Takes the watch. Its report is whole or missing. */
static sw_error *finish_watching(results *all, sw_watch *watch) {
    sw_report *report = watch ? sw_report_new() : NULL;
    sw_watch_stop(watch);
    sw_watch_report(watch, report);
    sw_watch_release(watch);
    take_text(all, sw_report_text(report, SW_PLAIN));
    take_text(all, sw_report_sarif(report));
    assert_true(all->error || sw_report_finding(report, 2));
    sw_report_release(report);
    return all->error;
}

static sw_error *watch_mistakes(bench *self, uint64_t *digest) {
    (void)self;
    results all = {digest};
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = sw_ones(SW_DIMS(6, 4), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *turned = sw_t(x);
    SW_AUTO sw_tensor *flat = sw_flatten(turned, 0, 1);
    take_error(&all, sw_fill_(flat, sw_scalar_int(2)));
    take_tensor(&all, sw_view(x, SW_DIMS(4, 6)));
    SW_AUTO sw_tensor *column = sw_sum(x, SW_DIMS(1), true);
    SW_AUTO sw_tensor *row = sw_sum(x, SW_DIMS(1), false);
    take_tensor(&all, sw_binary(SW_SUB, column, row));
    SW_AUTO sw_tensor *wide = sw_expand(column, SW_DIMS(6, 4));
    take_error(&all, sw_assign_scalar(wide, SW_SUBSCRIPTS(SW_ALL, SW_AT(0)), sw_scalar_int(0)));
    take_error(&all, sw_resize_(turned, SW_DIMS(30, 10), SW_PRESERVE_FORMAT));
    take_tensor(&all, sw_clone(turned, SW_PRESERVE_FORMAT));
    return finish_watching(&all, watch);
}

static sw_error *forbid_a_copy(bench *self, uint64_t *digest) {
    results all = {digest};
    sw_watch *watch = sw_watch_start(SW_WATCH_FORBID_HIDDEN_COPIES);
    if (!watch)
        return &swi_out_of_memory_error;
    take_refusal(&all, error_of(sw_reshape(self->part, SW_DIMS(-1))));
    take_refusal(&all, sw_watch_copy(64, "a reason", true));
    sw_watch_release(watch);
    return all.error;
}

#define CALLED(name) (&(const sw_site){"model.py", __LINE__, name "(...)"})

static sw_tensor *shadow(const sw_site *site, sw_event_kind kind, sw_tensors inputs, int64_t rows,
                         int64_t columns) {
    return sw_watch_event_at(site, &(sw_event){sizeof(sw_event), kind, inputs, SW_DIMS(-1),
                                               SW_DIMS(rows, columns), SW_DIMS(columns, 1), 0,
                                               SW_FLOAT32, 4 * rows * columns});
}

static sw_error *watch_shadows(bench *self, uint64_t *digest) {
    (void)self;
    results all = {digest};
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = shadow(CALLED("rand"), SW_EVENT_CREATE, (sw_tensors){0}, 800, 400);
    SW_AUTO sw_tensor *y = shadow(CALLED("linear"), SW_EVENT_COMPUTE, SW_TENSORS(x), 800, 1);
    SW_AUTO sw_tensor *row = sw_select(x, 1, 0);
    take_tensor(&all, shadow(CALLED("sub"), SW_EVENT_ELEMENTWISE, SW_TENSORS(y, row), 800, 800));
    take_tensor(&all, shadow(CALLED("mse_loss"), SW_EVENT_LOSS, SW_TENSORS(y, row), 1, 1));
    take_tensor(&all, shadow(CALLED("to"), SW_EVENT_COPY, SW_TENSORS(x), 800, 400));
    SW_AUTO sw_tensor *top = sw_narrow(x, 0, 0, 7);
    SW_AUTO sw_tensor *next = sw_narrow(x, 0, 1, 7);
    const sw_tensor *held[] = {y, row, top, next};
    for (size_t i = 0; i < SWI_COUNT(held); i++)
        take_error(&all, sw_error_retain(sw_tensor_error(held[i])));
    take_error(&all, sw_watch_write(next, SW_TENSORS(top), SW_WRITE_ELEMENTS, false));
    take_error(&all, sw_watch_copy(4096, "a reason", true));
    sw_watch_save_at(CALLED("save"), SW_TENSORS(top));
    sw_watch_read(SW_TENSORS(y));
    return finish_watching(&all, watch);
}

static sw_error *watch_another_library(bench *self, uint64_t *digest) {
    (void)self;
    results all = {digest};
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    SW_AUTO sw_tensor *x = shadow(CALLED("rand"), SW_EVENT_CREATE, (sw_tensors){0}, 8, 4);
    SW_AUTO sw_tensor *twin = sw_watch_twin(x);
    SW_AUTO sw_tensor *declared = shadow(CALLED("Input"), SW_EVENT_CREATE, (sw_tensors){0}, 1, 8);
    SW_AUTO sw_tensor *windows = sw_unfold(x, 1, 3, 1);
    SW_AUTO sw_tensor *first = sw_select(windows, 1, 0);
    const sw_tensor *held[] = {twin, declared, first};
    for (size_t i = 0; i < SWI_COUNT(held); i++)
        take_error(&all, sw_error_retain(sw_tensor_error(held[i])));
    take_refusal(&all, sw_watch_declared(twin, declared, true));
    take_error(&all, sw_watch_declared(twin, declared, false));
    take_error(&all, sw_watch_write(first, (sw_tensors){0}, SW_WRITE_FILL, false));
    take_error(&all, sw_watch_write_at(CALLED("at[0].set"), x, (sw_tensors){0}, SW_WRITE_DISCARDED,
                                       false));
    return finish_watching(&all, watch);
}

#define SERVICE(name)                                                                              \
    TEST(to_##name) {                                                                              \
        fail_allocations(#name, name);                                                             \
    }

SERVICE(show)
SERVICE(word_errors)
SERVICE(write_a_report)
SERVICE(merge_reports)
SERVICE(exchange)
SERVICE(create)
SERVICE(outlive_a_history)
SERVICE(watch_mistakes)
SERVICE(forbid_a_copy)
SERVICE(watch_shadows)
SERVICE(watch_another_library)

int main(void) {
    RUN_TESTS(cmocka_unit_test(to_show), cmocka_unit_test(to_word_errors),
              cmocka_unit_test(to_write_a_report), cmocka_unit_test(to_merge_reports),
              cmocka_unit_test(to_exchange), cmocka_unit_test(to_create),
              cmocka_unit_test(to_outlive_a_history), cmocka_unit_test(to_watch_mistakes),
              cmocka_unit_test(to_forbid_a_copy), cmocka_unit_test(to_watch_shadows),
              cmocka_unit_test(to_watch_another_library));
}
