/* Long operations are interrupted at each point where they ask. The clock is the test's own, so
 * that they ask wherever they can and nothing depends on the machine's speed. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "evaluate.h"
#include "support/faults.h"

/* A second passes between any two readings. */
int clock_gettime(clockid_t clock, struct timespec *now) { /* NOLINT(readability-inconsistent-*) */
    static _Atomic(time_t) seconds;
    (void)clock;
    *now = (struct timespec){.tv_sec = ++seconds};
    return 0;
}

static int64_t questions, first_interrupted = INT64_MAX;

static bool is_interrupted(void) {
    return ++questions >= first_interrupted;
}

/* The early questions are tried one by one, and the later ones ever more sparsely. */
static void arm(const fault *self, int64_t nth, bool lasts) {
    (void)self, (void)lasts;
    questions = 0;
    first_interrupted = nth == INT64_MAX ? nth : nth + nth * nth * nth / 32;
}

static bool disarm(void) {
    bool was_reached = questions >= first_interrupted;
    first_interrupted = INT64_MAX;
    return was_reached;
}

static bool says_so(const fault *self, const sw_error *error) {
    (void)self;
    return sw_error_number(error) == EINTR;
}

static const fault interruption = {.name = "a question of the hook",
                                   .arm = arm,
                                   .disarm = disarm,
                                   .is_reported_by = says_so,
                                   .cannot_last = true};

typedef struct program {
    const char *text;
    swi_arena arena;
    swi_object result;
} program;

static void prepare(void *context) {
    program *self = context;
    swi_arena_open(&self->arena);
    self->result = (swi_object){0};
    sw_manual_seed(NULL, 1);
}

static sw_error *attempt(void *context) {
    program *self = context;
    swi_failure failure = {0};
    swi_evaluate_text(&(swi_evaluation){{.arena = &self->arena}}, self->text, &self->result,
                      &failure);
    return failure.error;
}

static uint64_t conclude(void *context) {
    program *self = context;
    uint64_t digest = 0;
    if (self->result.value.type == SWI_VALUE_TENSOR)
        digest_tensor(&digest, self->result.value.tensor);
    swi_object_release(&self->result);
    swi_arena_close(&self->arena);
    return digest;
}

static sw_error *run(const char *text) {
    program self = {.text = text};
    prepare(&self);
    sw_error *error = attempt(&self);
    conclude(&self);
    return error;
}

#define WIDE(...) "ones(1).expand(" #__VA_ARGS__ ")"

TEST(an_interrupted_operation_fails_and_leaves_nothing) {
    static const char *const programs[] = {
        "x = rand(140000); x.sort().values",
        "x = randint(0, 3, (2, 140000)) ** 20 + arange(140000); x.topk(70000).values",
        "rand(600, 90) @ rand(90, 40)",
        "rand(8, 70, 90).half() @ rand(50, 90).half().T",
        "rand(600, 300).T.contiguous()",
        "rand(600, 300).T + rand(300, 600)",
        "rand(600, 300).var(0)",
        "rand(300000).argmax()",
        "rand(8, 40, 300).permute(2, 0, 1).max(1).values",
        "rand(140000).cumsum(0)",
        "rand(9000, 3).cumsum(0)",
        "rand(140000).half().softmax(0)",
        "rand(70000, 2).half().log_softmax(0)",
        "layer_norm(rand(140000), (140000,))",
        "interpolate(rand(1, 1, 9), 70000, None, 'linear')",
        "x = zeros(40000, 2); x[x > -1] = 1; x",
        "x = rand(40000, 2); x[randint(0, 9, (20000, 1)), x[0] >= 0]",
        "rand(300, 200).T.softmax(0)",
        "layer_norm(rand(300, 200).half(), (200,))",
        "group_norm(rand(4, 8, 40, 40), 2)",
        "x = rand(70000); x[randint(0, 70000, (70000,))]",
        "x = rand(70000); x[x > 0.25]",
        "(rand(300, 300) > 0.25).nonzero()",
        "rand(40000).repeat_interleave(randint(0, 4, (40000,)).int())",
        "x = rand(300, 200); cat([x, x.double()], 1).flip(0).roll(3, 1).tril()",
        "pad(rand(2, 200, 200), (1, 2, 3, 4), 'reflect')",
        "cross_entropy(rand(140000, 3), randint(0, 3, (140000,)))",
        "mse_loss(rand(70000), rand(70000))",
        "conv2d(rand(2, 8, 40, 40), rand(16, 8, 3, 3))",
        "conv2d(rand(2, 40, 40, 8).permute(0, 3, 1, 2), rand(16, 8, 3, 3))",
        "conv2d(rand(2, 16, 40, 40), rand(16, 1, 3, 3), None, 1, 1, 1, 16)",
        "conv_transpose2d(rand(2, 8, 20, 20), rand(8, 4, 3, 3), None, 2)",
        "max_pool2d(rand(2, 16, 40, 40), 2)",
        "interpolate(rand(2, 16, 40, 40), (50, 30), None, 'bicubic')",
        "x = rand(2, 600, 4); scaled_dot_product_attention(x, x, x)",
        ("gru(rand(40, 8, 4), zeros(1, 8, 16), [rand(48, 4), rand(48, 16)], False, 1, 0, False, "
         "False, False)[0]"),
    };
    sw_set_interrupt_hook(is_interrupted);
    for (int threads = 1; threads <= 2; threads++) {
        sw_set_num_threads(threads);
        for (size_t i = 0; i < SWI_COUNT(programs); i++) {
            sw_error *error = run(programs[i]);
            assert_string_equal(sw_error_message(error), "");
            inject(&interruption, &(experiment){programs[i], prepare, attempt, conclude,
                                                &(program){.text = programs[i]}});
        }
    }
}

/* Each would take hours, in a single item of its loop or in many. */
TEST(endless_work_ends) {
    static const char *const programs[] = {
        WIDE(10000000000000) ".sum()",
        WIDE(3, 10000000000000) ".argmax(1)",
        "x = " WIDE(10000000000000) "; equal(x, x)",
        "x = " WIDE(10000000000000) "; x @ x",
        "x = " WIDE(600, 100000000000) "; x @ x.T",
        WIDE(10000000000000) ".topk(2)",
        "tensor(False).expand(10000000000000).nonzero()",
        WIDE(10000000000000) "[tensor(False).expand(10000000000000)]",
        WIDE(4000000, 3000000) "[tensor([False]).expand(4000000, 3000000)]",
        "max_pool1d(ones(1, 1, 400000), 200000, 1)",
        "x = " WIDE(1, 100000000000, 8) "; scaled_dot_product_attention(x[:, :2], x, x)",
    };
    sw_set_interrupt_hook(is_interrupted);
    for (int threads = 1; threads <= 2; threads++) {
        sw_set_num_threads(threads);
        for (size_t i = 0; i < SWI_COUNT(programs); i++) {
            arm(NULL, 5, true);
            sw_error *error = run(programs[i]);
            disarm();
            assert_string_equal(sw_error_message(error), "error: the operation was interrupted\n");
        }
    }
}

static int64_t questions_of(const char *text) {
    arm(NULL, INT64_MAX, false);
    assert_string_equal(sw_error_message(run(text)), "");
    return questions;
}

/* Each loop has a single item of 16 stretches, or of more. */
TEST(one_huge_line_is_no_excuse) {
    static const char *const calls[] = {"x.cumsum(0)",
                                        "x.view(-1, 2).cumsum(0)",
                                        "x.softmax(0)",
                                        "x.log_softmax(0)",
                                        "x.view(-1, 2).softmax(0)",
                                        "layer_norm(x, x.shape)",
                                        "zeros(1, 4200000)[[0, 0]]"};
    sw_set_interrupt_hook(is_interrupted);
    sw_set_num_threads(1);
    for (size_t i = 0; i < SWI_COUNT(calls); i++) {
        char text[128];
        snprintf(text, sizeof text, "x = zeros(1048576); %s", calls[i]);
        if (questions_of(text) < questions_of("zeros(1048576)") + 14)
            fail_msg("%s asks too seldom", calls[i]);
    }
}

TEST(a_write_in_place_is_never_left_half_done) {
    SW_AUTO sw_tensor *x = sw_zeros(SW_DIMS(600, 600), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *ones = sw_ones(SW_DIMS(600, 600), SW_FLOAT32, SW_CPU);
    sw_set_interrupt_hook(is_interrupted);
    arm(NULL, 1, true);
    assert_null(sw_copy_(x, ones));
    assert_null(sw_apply_out(SW_ADD, SW_OPERANDS(SW_TENSOR(x), SW_TENSOR(ones)), x));
    assert_false(disarm());
    const float *values = sw_storage_data_ptr(sw_tensor_storage(x));
    for (int i = 0; i < 600 * 600; i++)
        assert_true(values[i] == 2);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(an_interrupted_operation_fails_and_leaves_nothing),
              cmocka_unit_test(endless_work_ends), cmocka_unit_test(one_huge_line_is_no_excuse),
              cmocka_unit_test(a_write_in_place_is_never_left_half_done));
}
