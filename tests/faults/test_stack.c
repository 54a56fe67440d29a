/* The deepest paths fit on a small stack. Those of every signature, of files and of the services
 * are checked wherever faults are injected into them: see support/faults.h. */
#include <stdio.h>
#include <string.h>

#include "evaluate.h"
#include "support/faults.h"
#include "support/stack.h"

static void show(const sw_tensor *tensor) {
    sw_free(sw_repr(tensor, NULL));
    sw_free(sw_explain(tensor, SW_COLOR));
    sw_free(sw_picture_svg(tensor));
}

static void show_report(sw_watch *watch) {
    sw_report *report = sw_report_new();
    sw_watch_stop(watch);
    sw_watch_report(watch, report);
    sw_free(sw_report_text(report, SW_PLAIN));
    sw_free(sw_report_json(report));
    sw_free(sw_report_html(report));
    sw_report_release(report);
}

/* Runs the program alone and under a watch. `refusal` is a part of its error, or "" for none. */
static void check(const char *program, const char *refusal) {
    sw_set_num_threads(1);
    for (int is_watched = 0; is_watched < 2; is_watched++) {
        sw_watch *watch = is_watched ? sw_watch_start(SW_WATCH_RECORD) : NULL;
        swi_arena arena;
        swi_arena_open(&arena);
        swi_object result = {0};
        swi_failure failure = {0};
        mark_stack();
        swi_evaluate_text(&(swi_evaluation){{.arena = &arena}}, program, &result, &failure);
        if (result.value.type == SWI_VALUE_TENSOR)
            show(result.value.tensor);
        if (watch)
            show_report(watch);
        swi_object_release(&result);
        sw_watch_release(watch);
        assert_stack_sufficed(program);
        const char *message = sw_error_message(failure.error);
        if (*refusal ? !strstr(message, refusal) : *message)
            fail_msg("%s gives: %s", program, message);
        sw_error_release(failure.error);
        swi_arena_close(&arena);
    }
}

TEST(loops_that_call_other_loops) {
    static const char *const programs[] = {
        "empty(300, 300, 2).bfloat16()[..., 0].copy_(ones(300, 300).cdouble().T)",
        "ones(3, 200, 300).permute(1, 2, 0).contiguous().permute(2, 0, 1).contiguous()",
        "ones(31, 67, 35).half().permute(2, 0, 1)[::2, :, ::2].sum((0, 2), dtype=float64)",
        "ones(300, 300).half().T.cdouble() + ones(300, 300).bfloat16().T",
        "x = ones(300, 300); where(x.T > 0, x.T.half(), x.long())",
        "x = ones(300, 300); clamp(x.T, x[::-1], x.T[::-1], out=x)",
        "ones(70, 90).bfloat16().T[::2] @ ones(50, 70).bfloat16().T",
        "x = ones(2, 8, 90).half().mT; scaled_dot_product_attention(x, x, x, eye(90) > 0)",
        "conv_transpose2d(ones(2, 20, 20, 8).half().permute(0, 3, 1, 2), ones(8, 4, 3, 3).half())",
        "interpolate(ones(2, 20, 40, 40).half().mT, (50, 30), None, 'bicubic')",
        "cross_entropy(ones(600, 70).half().T, ones(600, 70).half().T)",
        "x = ones(300, 300).T; x[x > 0] = x.flatten().double().float(); x",
        "(arange(70000) % 977).double().sort().values",
    };
    for (size_t i = 0; i < SWI_COUNT(programs); i++)
        check(programs[i], "");
}

TEST(the_most_dims) {
    check("ones((1,) * 62 + (2, 2)).mT", "");
    check("ones((1,) * 63 + (2,))[(tensor([0]),) * 64]", "");
    check("ones((1,) * 63 + (2,)).roll((1,) * 64, (-1,) * 64)", "");
    check("pad(ones((1,) * 64), (0, 0) * 63 + (1, 1))", "");
    check("ones((2,) * 14).as_strided((2,) * 14, (1,) * 14).add_(1)", "slot of its own");
    check("ones((1,) * 62 + (2, 3)).mT.view(-1)", "view");
}

static const char *repeated(const char *start, const char *step, int count, const char *end) {
    static char program[8192];
    int length = snprintf(program, sizeof program, "%s", start);
    while (count-- > 0)
        length += snprintf(program + length, sizeof program - (size_t)length, "%s", step);
    snprintf(program + length, sizeof program - (size_t)length, "%s", end);
    return program;
}

TEST(the_longest_histories) {
    check(repeated("x = ones(2, 3); ", "x = x.T; ", 99, "x.view(-1)"), "view");
    check(repeated("x = ones(200); ", "x = x[1:]; ", 46, "x + ones(3)"), "154");
    check(repeated("x = ones(1, 1, 48); ", "x = max_pool1d(x, 2, 1); ", 45,
                   "conv1d(x, ones(1, 1, 5))"),
          "conv1d");
    check(repeated("x = ones(2); ", "x = cat([x, ones(1)]); ", 45, "x @ ones(3)"), "47");
    check(repeated("x = ones(4, 6); ", "x = x.view(-1).view(6, 4).T.reshape(3, 8); ", 11,
                   "linear(x, ones(5, 7))"),
          "linear");
}

TEST(a_watch_that_starts_late) {
    SW_AUTO sw_tensor *x = sw_ones(SW_DIMS(2, 3), SW_FLOAT32, SW_CPU);
    for (int i = 0; i < 46; i++)
        assert_null(sw_t_(x));
    sw_watch *watch = sw_watch_start(SW_WATCH_RECORD);
    mark_stack();
    SW_AUTO sw_tensor *sum = sw_binary(SW_ADD, x, x);
    assert_stack_sufficed("catching up with a history");
    assert_false(sw_failed(sum));
    sw_watch_release(watch);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(loops_that_call_other_loops), cmocka_unit_test(the_most_dims),
              cmocka_unit_test(the_longest_histories), cmocka_unit_test(a_watch_that_starts_late));
}
