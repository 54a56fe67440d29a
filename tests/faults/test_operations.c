/* Every allocation of every signature in the catalog fails in turn.
 *
 * A signature's calls are found by trying likely arguments until some work, so a new operation
 * needs nothing here. If none works, the test fails: add a call to `written_calls`. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "evaluate.h"
#include "support/faults.h"

/* Some paths need certain arguments: overlap, or sizes past what fits on the stack. The last of
 * the arguments are given by the keywords. */
static const struct written_call {
    const char *name, *arguments, *keywords[2];
} written_calls[] = {
    {"load", "'" TEST_DATA "/files/fortran.npy',"},
    {"load", "'" TEST_DATA "/files/fortran.npy', True", {"mmap"}},
    {"copy_", "x[1:], x[:-1]"},
    {"copy_", "x[:2, :2], x[:2, :2].T"},
    {"add_", "x[1:], x[:-1]"},
    {"add", "x[1:], x[0], x[:-1]", {"out"}},
    {"add", "ones(40, 30), 1, x", {"out"}},
    {"add", "ones(300, 70).T, ones(70, 300)"},
    {"floor_divide_", "arange(4), arange(4)"},
    {"scatter_", "x, 0, zeros(2, 2).long(), x[1:]"},
    {"resize_", "x, (40, 30)"},
    {"resize_", "x[1], (40, 30)"},
    {"set_", "x, x[0], 2, (40, 30), (1, 40)"},
    {"view", "x.T, (-1,)"},
    {"view", "x[:, :2].T.T, (-1,)"},
    {"view", "x, int16"},
    {"view_as_complex", "ones(3, 2),"},
    {"contiguous", "ones(300, 70).T,"},
    {"cat", "[x, x.int(), x.double()] * 12,"},
    {"stack", "[x] * 40, 1"},
    {"sum", "ones(600, 300), 0"},
    {"sum", "ones(300000),"},
    {"var", "ones(300, 70).half(), 0"},
    {"norm", "ones(300, 70).cfloat(), 2, 0"},
    {"argmax", "arange(300000),"},
    {"sort", "arange(9000).view(2, -1) % 7,"},
    {"topk", "arange(9000) % 7, 700"},
    {"matmul", "ones(2, 70, 90)[..., ::2], ones(90, 50)[::2]"},
    {"matmul", "ones(70, 90).half(), ones(50, 90).half().T"},
    {"matmul", "ones(70, 90).int(), ones(50, 90).int().T"},
    {"matmul", "x, x"},
    {"nonzero", "x, True", {"as_tuple"}},
    {"repeat_interleave", "x, tensor([1, 0, 2]), 0"},
    {"tensor", "[[1, 2.5]] * 300,"},
    {"tensor", "[x[0, 0], x[1, 1]],"},
    {"tensor", "[[1], [2, 3]],"},
    {"uniform_", "x.T,"},
    {"lstm", "ones(3, 2, 4), [ones(4, 2, 2)] * 2, [ones(8, 4), ones(8, 2), ones(8), ones(8)] * 4, "
             "True, 2, 0, False, True, False"},
    {"lstm", "ones(3, 2, 5), [ones(1, 2, 2)] * 2, [ones(8, 4), ones(8, 2)], "
             "False, 1, 0, False, False, False"},
    {"gru", "ones(2, 3, 4).half(), ones(1, 2, 2).half(), [ones(6, 4).half(), ones(6, 2).half()], "
            "False, 1, 0, False, False, True"},
    {"scaled_dot_product_attention",
     "ones(2, 70, 8), ones(2, 90, 8), ones(2, 90, 4), eye(70, 90) > 0"},
    {"layer_norm", "x.T.half(), (3,), ones(3).half(), ones(3).half()"},
    {"softmax", "ones(300, 70).half(), 0"},
    {"cross_entropy", "x, tensor([0, 3, 1]), ones(4), 0.25", {"label_smoothing"}},
    {"cross_entropy", "x, tensor([0, 4, 1])"},
    {"embedding", "tensor([0, 3]), x"},
    {"conv2d", "ones(2, 4, 9, 9), ones(6, 2, 3, 3), ones(6), 2, 1, 1, 2"},
    {"conv2d", "ones(1, 4, 9, 9).half(), ones(4, 1, 3, 3).half(), None, 1, 'same', 1, 4"},
    {"conv_transpose2d", "ones(2, 4, 5, 5), ones(4, 3, 3, 3), ones(3), 2"},
    {"pad", "ones(1, 3, 4), (1, 2), 'reflect'"},
    {"pad", "ones(1, 3, 4), (1, 2), 'circular'"},
    {"pad", "ones(1, 3, 4), (1, 2), 'replicate'"},
    {"pixel_shuffle", "ones(1, 4, 3, 2), 2"},
    {"adaptive_avg_pool2d", "ones(1, 2, 5, 7), (2, 3)"},
    {"batch_norm", "ones(2, 3, 2, 2), zeros(3), ones(3), ones(3), ones(3)"},
    {"batch_norm", "ones(2, 3, 2, 2), zeros(4), ones(4)"},
    {"interpolate", "ones(1, 2, 5, 7), (9, 4), None, 'bilinear'"},
    {"interpolate", "ones(1, 2, 5, 7).half(), None, 2, 'bicubic'"},
    {"interpolate", "ones(1, 2, 5, 7), (2, 3), None, 'area'"},
};

/* The indices and, for an assignment, the values of x[...]. */
static const char *const bracketed[] = {"x, (1, None, ...)",
                                        "x, [0, 2]",
                                        "x, (tensor([[0], [1]]), [1, 3])",
                                        "x, x > 4",
                                        "x, ([True, False, True], tensor([0, 1]))",
                                        "x, (tensor([0, 1]), x[0] > 1)",
                                        "x, [0, 3]",
                                        "x, 1, 7",
                                        "x, 1, [1, 2, 3, 4]",
                                        "x.T, 1, x[0, :3][None]",
                                        "x, [0, 2], x[:2]",
                                        "x, x > 4, tensor(1)",
                                        "x, x > 4, 0.5",
                                        "x, [0, 3], 1",
                                        "x, [0, 1], x"};

static const char *const tensors[] = {"x[:2, :2].T.clone()",
                                      "arange(2)",
                                      "ones(2, 2, 2, 2).mT",
                                      "eye(2).bool()",
                                      "ones(2, 2, 2).cfloat()",
                                      "ones(2, 2, 2).half()",
                                      "ones(2)",
                                      "ones(2, 2, 2)",
                                      "eye(2).long()",
                                      "ones(())",
                                      "ones(2, 2, 2, 2, 2)",
                                      NULL};

/* Ended by NULL. */
static const char *const *likely_values(swi_parameter_type type) {
    static const char *const
        integers[] = {"1", "0", "2", NULL},
        *const lists[] = {"(2, 2)", "(1, 0)", "(1,)", "(2,)", "1", NULL},
        *const numbers[] = {"1", "0.5", NULL}, *const flags[] = {"True", NULL},
        *const groups[] = {"[x, x.T.T]", NULL}, *const strings[] = {"'floor'",    "'fro'",
                                                                    "'sum'",      "'none'",
                                                                    "'tanh'",     "'reflect'",
                                                                    "'bilinear'", NULL},
        *const dtypes[] = {"float64", "int32", "complex64", NULL},
        *const devices[] = {"'meta'", NULL},
        *const formats[] = {"channels_last", "contiguous_format", NULL}, *const none[] = {NULL};
    switch (type) {
    case SWI_TAKES_TENSOR:
    case SWI_TAKES_TENSOR_OPERAND:
    case SWI_TAKES_OPERAND:
    case SWI_TAKES_STORAGE:
    case SWI_TAKES_DATA:
        return tensors;
    case SWI_TAKES_TENSORS:
        return groups;
    case SWI_TAKES_INTEGER:
        return integers;
    case SWI_TAKES_INTEGERS:
    case SWI_TAKES_SIZES:
    case SWI_TAKES_DIMS:
        return lists;
    case SWI_TAKES_BOOL:
        return flags;
    case SWI_TAKES_STRING:
        return strings;
    case SWI_TAKES_DTYPE:
        return dtypes;
    case SWI_TAKES_DEVICE:
        return devices;
    case SWI_TAKES_FORMAT:
        return formats;
    case SWI_TAKES_GENERATOR:
    case SWI_TAKES_GRAD:
    case SWI_TAKES_LAYOUT:
        return none;
    default:
        return numbers;
    }
}

typedef struct call {
    swi_operation signature[2]; /* alone, so that no other is tried; with no name for x[...] */
    char source[512];
    const char *keywords[SWI_MAX_PARAMETERS];
    size_t keyword_count;
    bool is_watched;
    /* While it runs: */
    sw_watch *watch;
    swi_arena arena;
    swi_object operands;
    swi_value values[SWI_MAX_PARAMETERS];
    swi_result result;
    bool has_result;
} call;

static void prepare(void *context) {
    call *self = context;
    swi_arena_open(&self->arena);
    char program[600];
    snprintf(program, sizeof program, "%s(%s)",
             strchr(self->source, 'x') ? "x = arange(12.).view(3, 4); " : "", self->source);
    swi_failure failure = {0};
    self->watch = self->is_watched ? sw_watch_start(SW_WATCH_RECORD) : NULL;
    swi_evaluate_text(&(swi_evaluation){{.arena = &self->arena}}, program, &self->operands,
                      &failure);
    assert_string_equal(sw_error_message(failure.error), "");
    const swi_parameter *parameter = self->signature->parameters;
    for (size_t i = 0; i < self->operands.value.count; i++) {
        swi_value *value = memcpy(&self->values[i], &self->operands.value.items[i], sizeof *value);
        if (parameter && parameter->type == SWI_TAKES_STORAGE && value->type == SWI_VALUE_TENSOR)
            *value = (swi_value){SWI_VALUE_STORAGE, .storage = sw_tensor_storage(value->tensor)};
        parameter = parameter && parameter->name ? parameter + 1 : NULL;
    }
    sw_manual_seed(NULL, 1);
    self->has_result = false;
}

static void use_brackets(call *self, const swi_context *context) {
    const swi_value *values = self->values;
    swi_result *result = &self->result;
    *result = (swi_result){SWI_GIVES_SELF};
    if (self->operands.value.count == 3) {
        result->error = swi_set_item(context, values[0].tensor, &values[1], &values[2]);
        return;
    }
    SW_AUTO sw_tensor *part = swi_get_item(context, values[0].tensor, &values[1], &result->error);
    if (!sw_failed(part))
        *result = (swi_result){SWI_GIVES_TENSOR, .tensor = sw_retain(part)};
    else if (part)
        result->error = sw_error_retain(sw_tensor_error(part));
}

static sw_error *attempt(void *context) {
    call *self = context;
    swi_arena fresh;
    swi_arena_open(&fresh);
    swi_context here = {*SW_HERE, &fresh};
    swi_arguments arguments = {self->values, self->operands.value.count - self->keyword_count,
                               self->keywords, self->keyword_count};
    if (self->signature->name)
        swi_run(&here, self->signature, self->signature->access, &arguments, &self->result);
    else
        use_brackets(self, &here);
    swi_arena_close(&fresh);
    self->has_result = !self->result.error;
    return self->result.error;
}

static void digest_value(uint64_t *digest, const swi_value *value) {
    if (value->type == SWI_VALUE_TENSOR)
        digest_tensor(digest, value->tensor);
    for (size_t i = 0; swi_is_sequence(value) && i < value->count; i++)
        digest_value(digest, &value->items[i]);
}

static void digest_and_release(uint64_t *digest, sw_tensor *tensor) {
    digest_tensor(digest, tensor);
    sw_release(tensor);
}

static void digest_result(uint64_t *digest, const swi_result *result) {
    if (result->type == SWI_GIVES_TENSOR)
        digest_and_release(digest, result->tensor);
    if (result->type == SWI_GIVES_BOOL)
        *digest += (uint64_t)result->integer;
    for (int i = 0; result->type == SWI_GIVES_PAIR && i < 2; i++)
        digest_and_release(digest, result->pair[i]);
    for (size_t i = 0; result->type == SWI_GIVES_TUPLE && i < swi_tuple_count(result); i++)
        digest_and_release(digest, result->tuple[i]);
    if (result->type != SWI_GIVES_PIECES)
        return;
    for (int64_t i = 0; i < sw_pieces_count(result->pieces); i++)
        digest_and_release(digest, sw_pieces_get(result->pieces, i));
    sw_pieces_release(result->pieces);
}

static uint64_t conclude(void *context) {
    call *self = context;
    uint64_t digest = 0;
    digest_value(&digest, &self->operands.value);
    if (self->has_result)
        digest_result(&digest, &self->result);
    swi_object_release(&self->operands);
    swi_arena_close(&self->arena);
    sw_watch_release(self->watch);
    return digest;
}

typedef enum verdict {
    MISUSED,
    REFUSED,
    WORKS
} verdict;

static void fail_allocations(call self, bool is_watched) {
    char name[700];
    snprintf(name, sizeof name, "%s(%s)%s%s%s", self.signature->name ? self.signature->name : "[]",
             self.source, self.keyword_count ? ", the last as " : "",
             self.keyword_count ? self.keywords[self.keyword_count - 1] : "",
             is_watched ? ", watched," : "");
    self.is_watched = is_watched;
    inject(&no_memory, &(experiment){name, prepare, attempt, conclude, &self});
}

static call with_argument(call self, const swi_parameter *parameter, const char *value) {
    size_t length = strlen(self.source);
    snprintf(self.source + length, sizeof self.source - length, "%s, ", value);
    if (parameter->fallback || parameter->keyword_only)
        self.keywords[self.keyword_count++] = parameter->name;
    return self;
}

/* A search meets thousands of refusals, but few that differ in more than their numbers. */
static bool is_new_refusal(const sw_error *error) {
    static uint64_t seen[4096];
    static size_t count;
    uint64_t digest = sw_finding_fix(sw_error_finding(error), 0) != NULL;
    for (const char *at = sw_finding_because(sw_error_finding(error)); *at; at++)
        if (isalpha((unsigned char)*at))
            digest_bytes(&digest, at, 1);
    for (size_t i = 0; i < count; i++)
        if (seen[i] == digest)
            return false;
    assert_true(count < SWI_COUNT(seen));
    seen[count++] = digest;
    return true;
}

/* Tests the call if it works, or is refused in a new way. */
static verdict try_out(call self, bool is_watched) {
    prepare(&self);
    sw_error *error = attempt(&self);
    verdict found = !error ? WORKS : self.result.is_misuse ? MISUSED : REFUSED;
    bool is_news = !error || is_new_refusal(error);
    sw_error_release(error);
    conclude(&self);
    if (is_news)
        fail_allocations(self, is_watched);
    return found;
}

/* Tries likely values for the required parameters from `next` on, until a call works. */
static bool complete(call *self, const swi_parameter *next, bool is_watched) {
    while (next->name && next->fallback)
        next++;
    if (!next->name)
        return try_out(*self, is_watched) == WORKS;
    for (const char *const *value = likely_values(next->type); *value; value++) {
        call longer = with_argument(*self, next, *value);
        if (complete(&longer, next + 1, is_watched)) {
            *self = longer;
            return true;
        }
    }
    return false;
}

static bool try_each_option(const call *plain) {
    bool has_case = false;
    for (const swi_parameter *option = plain->signature->parameters; option->name; option++) {
        const char *const *value = likely_values(option->type);
        while (option->fallback && *value &&
               try_out(with_argument(*plain, option, *value), false) != WORKS)
            value++;
        has_case |= option->fallback && *value;
    }
    return has_case;
}

/* A call for each kind of first argument, and each option once. */
static bool test_found_calls(const call *bare) {
    const swi_parameter *first = bare->signature->parameters;
    bool has_case = false;
    for (const char *const *value = likely_values(first->type); *value; value++) {
        call self = with_argument(*bare, first, *value);
        bool works = complete(&self, first + 1, !has_case);
        has_case = has_case || try_each_option(&self) || works;
    }
    return has_case;
}

static bool was_run[SWI_COUNT(written_calls)];

static bool test_written_calls(const call *bare) {
    bool has_case = false;
    for (size_t i = 0; i < SWI_COUNT(written_calls); i++) {
        const struct written_call *written = &written_calls[i];
        if (strcmp(written->name, bare->signature->name) != 0)
            continue;
        call self = *bare;
        snprintf(self.source, sizeof self.source, "%s", written->arguments);
        for (size_t k = 0; k < SWI_COUNT(written->keywords) && written->keywords[k]; k++)
            self.keywords[self.keyword_count++] = written->keywords[k];
        verdict judged = try_out(self, true);
        if (judged != MISUSED)
            fail_allocations(self, false);
        has_case |= judged == WORKS;
        was_run[i] |= judged != MISUSED;
    }
    return has_case;
}

static bool always_refuses(const char *name) {
    return !strcmp(name, "cuda") || !strcmp(name, "backward") || !strcmp(name, "requires_grad_");
}

TEST(every_signature_survives_each_failed_allocation) {
    int lacking = 0;
    for (const swi_operation *operation = swi_operations; operation->name; operation++) {
        call bare = {{*operation}};
        bool has_found = test_found_calls(&bare);
        if (!test_written_calls(&bare) && !has_found && !always_refuses(operation->name)) {
            print_error("no call of %s(%s, ...) works: add one to written_calls\n", operation->name,
                        operation->parameters->name);
            lacking++;
        }
    }
    for (size_t i = 0; i < SWI_COUNT(written_calls); i++)
        if (!was_run[i])
            fail_msg("no signature takes %s(%s)", written_calls[i].name,
                     written_calls[i].arguments);
    assert_int_equal(lacking, 0);
}

TEST(so_do_brackets) {
    for (size_t i = 0; i < SWI_COUNT(bracketed); i++) {
        call self = {0};
        snprintf(self.source, sizeof self.source, "%s", bracketed[i]);
        fail_allocations(self, false);
        fail_allocations(self, true);
    }
}

TEST(so_does_a_misuse) {
    fail_allocations((call){{*swi_find_operation("narrow", SWI_METHOD)}, "x, 'a', 1, 2"}, false);
    fail_allocations((call){{*swi_find_operation("sum", SWI_METHOD)}, "x, 1", {"dimm"}, 1}, false);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(every_signature_survives_each_failed_allocation),
              cmocka_unit_test(so_do_brackets), cmocka_unit_test(so_does_a_misuse));
}
