/* Each rule of the watch on a small program and on its sound twin, with each allocation failing. */
#include <string.h>

#include "evaluate.h"
#include "support/faults.h"
#include "support/folder.h"
#include "support/tensors.h"

/* `words` are in the report of the one finding, which is of `kind`; NULL for no finding. */
static const struct program {
    const char *source, *kind, *words;
} programs[] = {
    {"ones(2, 5, 3, 4).view(2, 3, 5, 4)", "scrambled-axes", "permute(0, 2, 1, 3)"},
    {"ones(2, 4, 6).view(2, 4, 2, 3).transpose(1, 2).reshape(2, 4, 6)", "scrambled-axes",
     "reshape"},
    {.source = "ones(2, 4, 6).view(2, 4, 2, 3).transpose(1, 2).transpose(1, 2).reshape(2, 4, 6)"},
    {.source = "ones(2, 8, 4, 6).view(2, 4, 48)"},
    {.source = "arange(12).view(3, 4).view(4, 3)"},
    {"ones(1, 16, 64).view(1, 4, 16, 16)", "scrambled-axes", "movedim(1, 2)"},
    {"ones(2, 3, 8, 8).view(2, 16, 12)", "scrambled-axes", "patches with sides of 2"},
    {"ones(2, 4, 8).view(2, 4, 4, 2).transpose(1, 2).reshape(2, 4, 8)", "scrambled-axes",
     "holds the 4 heads"},
    {"ones(2, 3, 5).view(6, 5).exp().view(3, 2, 5)", "scrambled-axes", "merged as 2 x 3"},
    {.source = "ones(2, 3, 6).view(2, 6, 3)[:, 1:].reshape(2, 3, 5)"},
    {"x = ones(2, 5, 3); (x @ x.mT).softmax(1) @ x", "wrong-axis", "which is the queries"},
    {"x = ones(2, 5, 3); (x @ x.mT).softmax(0) @ x", "wrong-axis", "which is the batch"},
    {.source = "x = ones(2, 5, 3); (x @ x.mT).softmax(2) @ x"},
    {"ones(2, 5, 3).mean(2, keepdim=True).softmax(2)", "wrong-axis", "which has size 1"},
    {"x = ones(2, 5, 3); (x @ x.mT).masked_fill((ones(2, 5) > 0)[:, :, None], 0).softmax(2)",
     "wrong-axis", "hides no key"},
    {.source =
         "x = ones(2, 5, 3); (x @ x.mT).masked_fill((ones(2, 5) > 0)[:, None], 0).softmax(2)"},
    {"x = ones(3, 2, 5); x.view(6, 5) + x[:, 0].repeat(2, 1)", "wrong-axis",
     "repeat_interleave(2, dim=0)"},
    {.source = "x = ones(3, 2, 5); x.view(6, 5) + x[:, 0].repeat_interleave(2, 0)"},
    {"(ones(3, 1) * ones(3)).mean()", "suspect-broadcast", "column.squeeze(1)"},
    {.source = "(ones(3, 1) * ones(3) + ones(3, 3)).mean()"},
    {"x = ones(3, 3); x / x.sum(1)", "suspect-broadcast", "along the wrong dim"},
    {.source = "x = ones(3, 3); x / x.sum(1, keepdim=True)"},
    {.source = "x = ones(3, 3); x / x.sum(0)"},
    {.source = "x = ones(3, 3); x * x.sum(1).rsqrt()"},
    {"ones(3, 2)[:, :1] - ones(3)", "suspect-broadcast", "column.squeeze(1)"},
    {.source = "ones(3)[:, None] - ones(3)"},
    {"y = ones(4).view(-1, 1)\nz = y * 2\n(z - ones(4)).mean()", "suspect-broadcast", "squeeze(1)"},
    {"y = ones(4).view(-1, 1)\n(y * 2 + 1 + ones(4)).mean()", "suspect-broadcast", "squeeze(1)"},
    {.source = "y = ones(4).view(-1, 1)\n(1 - y + ones(4)).mean()"},
    {.source = "y = ones(4).view(-1, 1)\nz = y * 2\n(z - ones(4)).mean(0)"},
    {.source = "x = ones(3, 3); x.sum(1, keepdim=True) + x.mean(0)"},
    {.source = "x = ones(3, 2); x[:, 0:1] < x[:, 1]"},
    {.source = "y = ones(3, 2)[:, :1]; y - y.view(-1)"},
    {"x = ones(3, 3); x / (x * x).sum(1).sqrt()", "suspect-broadcast", "along the wrong dim"},
    {"ones(12, 12).view(9, 4, 4)", "scrambled-axes", "patches with sides of 4"},
    {.source = "ones(64, 8).view(8, 8, 8)"},
    {.source = "ones(3, 6).view(-1, 3)"},
    {"ones(40, 40).T.contiguous().double()", "needless-copy", "copied again"},
    {"ones(40, 40).T.contiguous().view(40, 4, 10)", "needless-copy", "without contiguous()"},
    {.source = "ones(40, 40).T.contiguous().view(-1)"},
    {.source = "ones(40, 40)[arange(40)].double()"},
    {.source = "ones(40, 40).double()[arange(40)]"},
    {"x = ones(2, 3); x.T.flatten().zero_(); x", "lost-write", "made a copy"},
    {.source = "x = ones(2, 3); x.T.flatten().zero_().sum(); x"},
    {"x = ones(2, 3); x[[0]].add_(1); x", "lost-write", "indexes with a tensor"},
    {"x = ones(3).expand(2, 3); x[0] = 5", "aliased-write", "2 elements share"},
    {"ones(3, 4).resize_(2, 3).sum()", "resize-reinterprets", "neither crops"},
    {.source = "ones(3, 4).resize_(2, 3).zero_().sum()"},
    {"ones(600, 600)[0]", "pinned-storage", "kept to the end"},
    {.source = "ones(600, 600)[0].clone()"},
};

typedef struct watched {
    const char *source;
    sw_report *report; /* after a run that succeeded */
    uint64_t digest;
} watched;

static void prepare(void *context) {
    watched *self = context;
    *self = (watched){.source = self->source};
}

static sw_error *attempt(void *context) {
    watched *self = context;
    swi_arena arena;
    swi_object result;
    swi_failure failure = {0};
    swi_arena_open(&arena);
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    swi_evaluate_text(&(swi_evaluation){.context = {.site = {.file = "in.py"}, .arena = &arena}},
                      self->source, &result, &failure);
    sw_watch_stop(watch);
    self->report = watch ? sw_report_new() : NULL;
    sw_watch_report(watch, self->report);
    sw_watch_release(watch);
    swi_object_release(&result);
    swi_arena_close(&arena);
    return failure.error ? failure.error
                         : digest_text(&self->digest, sw_report_text(self->report, SW_PLAIN));
}

static uint64_t conclude(void *context) {
    watched *self = context;
    sw_report_release(self->report);
    return self->digest;
}

/* The program is also written to the file that its sites name, with `remark` after it. */
static sw_report *report_on(const char *source, const char *remark) {
    write_bytes("in.py", "w", source, strlen(source));
    write_bytes("in.py", "a", remark, strlen(remark));
    watched run = {.source = source};
    assert_ok(attempt(&run));
    return run.report;
}

TEST(each_rule_tells_a_mistake_from_its_twin) {
    for (const struct program *next = programs; next < programs + SWI_COUNT(programs); next++) {
        sw_report *report = report_on(next->source, "\n");
        char *text = sw_report_text(report, SW_PLAIN);
        const sw_finding *finding = sw_report_finding(report, 0);
        if (!finding != !next->kind || sw_report_finding(report, 1))
            fail_msg("%s gives\n%s", next->source, text);
        if (finding) {
            assert_string_equal(sw_kind_name(sw_finding_kind(finding)), next->kind);
            const char *last_break = strrchr(next->source, '\n');
            assert_string_equal(sw_finding_site(finding)->source,
                                last_break ? last_break + 1 : next->source);
            assert_contains(text, next->words);
        }
        sw_free(text);
        sw_report_release(report);
        if (next->kind)
            inject(&no_memory, &(experiment){next->source, prepare, attempt, conclude,
                                             &(watched){.source = next->source}});
    }
}

TEST(a_remark_silences_its_line) {
    static const char *const remarks[] = {" # stridewise: ignore[lost-write]",
                                          " # stridewise: ignore[lost-write, scrambled-axes]",
                                          " # stridewise: ignore"};
    for (size_t i = 0; i < SWI_COUNT(remarks); i++) {
        sw_report *report = report_on(programs[0].source, remarks[i]);
        assert_int_equal(sw_report_finding(report, 0) != NULL, i == 0);
        sw_report_release(report);
    }
}

int main(void) {
    RUN_TESTS(FILE_TEST(each_rule_tells_a_mistake_from_its_twin),
              FILE_TEST(a_remark_silences_its_line));
}
