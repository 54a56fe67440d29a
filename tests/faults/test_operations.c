/* Every allocation of every signature in the catalog fails in turn, and each of its parameters is
 * given values at the edges. Each call that works must also reach the hooks.
 *
 * A signature's calls are found by trying likely arguments until some work, so a new operation
 * needs nothing here. If none works, the test fails: add a call to `written_calls`. */
#include <stdio.h>
#include <string.h>

#include "faults/calls.h"
#include "support/testing.h"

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
    {"clamp", "x, 1, 5"},
    {"add", "x, x, 2", {"alpha"}},
    {"cat", "[x] * 200,"},
    {"tensor", "[x[0], x[:, 0]],"},
    {"interpolate", "ones(1, 2, 9, 40), (4, 33), None, 'bilinear', True", {"antialias"}},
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
                                        "x, (tensor(1), [0])",
                                        "x, tensor(1), 5",
                                        "x, True, 5",
                                        "x, (None,) * 60",
                                        "x, tensor([True])",
                                        "x, tensor([0.5])",
                                        "x, ([0, 1], [0, 1, 2])",
                                        "x, 'a'",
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

/* Values at the edges, and past them. A call may take or refuse any of them. */
static const char *const *hostile_values(swi_parameter_type type) {
    static const char *const odd_tensors[] = {"empty(0)",
                                              "empty(2, 0)",
                                              "empty(0, 2, 2, 2)",
                                              "empty(2, 2, 0, 2)",
                                              "ones(2, 2, dtype=uint16)",
                                              "full((2, 2), nan)[::-1]",
                                              "tensor([-3, 2**62])",
                                              "tensor(-1)",
                                              "ones(1).expand(2, 2)",
                                              "ones((1,) * 64)",
                                              "empty(2, 2, device='meta')",
                                              "empty(2**30, 2**30, device='meta')",
                                              NULL};
    static const char *const groups[] = {"[]",
                                         "[empty(0), ones(2, 2)]",
                                         "[ones(()), ones(())]",
                                         "[ones(2), empty(2, device='meta')]",
                                         "[ones((1,) * 64)] * 2",
                                         NULL};
    static const char *const integers[] = {"-3",    "0",         "65",     "2**31",
                                           "2**62", "2**63 - 1", "-2**63", NULL};
    static const char *const lists[] = {"()",
                                        "(0, 0)",
                                        "(-1, -1)",
                                        "(-9, 70)",
                                        "(2**63 - 1,)",
                                        "(2**62, 2**62)",
                                        "(-2**63, 2**63 - 1)",
                                        "(1,) * 200",
                                        NULL};
    static const char *const numbers[] = {"0",      "-1",        "1e300", "-inf", "nan",
                                          "-2**63", "2**64 - 1", "1j",    NULL};
    static const char *const strings[] = {"''", NULL}, *const dtypes[] = {"bool", "uint64", NULL};
    const char *const *likely = likely_values(type);
    if (likely == tensors || type == SWI_TAKES_TENSORS)
        return likely == tensors ? odd_tensors : groups;
    if (type == SWI_TAKES_INTEGERS || type == SWI_TAKES_SIZES || type == SWI_TAKES_DIMS)
        return lists;
    if (type == SWI_TAKES_NUMBER || type == SWI_TAKES_REAL || type == SWI_TAKES_REALS)
        return numbers;
    return type == SWI_TAKES_INTEGER ? integers : type == SWI_TAKES_DTYPE ? dtypes : strings;
}

static void try_hostile_values(const call *sound) {
    for (const swi_parameter *next = sound->signature->parameters; next->name; next++) {
        for (const char *const *value = hostile_values(next->type); *value; value++)
            try_out(with_value(*sound, next, *value));
        for (const char *const *value = hostile_values(SWI_TAKES_NUMBER);
             next->type == SWI_TAKES_OPERAND && *value; value++)
            try_out(with_value(*sound, next, *value));
    }
}

static bool test_if_it_works(call self) {
    bool works = try_out(self) == WORKS;
    if (works) {
        assert_reaches_hooks(self);
        fail_allocations(self);
    }
    return works;
}

static void test_in_depth(call self) {
    try_hostile_values(&self);
    self.is_watched = true;
    fail_allocations(self);
}

/* Tries likely values for the required parameters from `next` on, until a call works. */
static bool complete(call *self, const swi_parameter *next) {
    while (next->name && next->fallback)
        next++;
    if (!next->name)
        return test_if_it_works(*self);
    for (const char *const *value = likely_values(next->type); *value; value++) {
        call longer = with_argument(*self, next, *value);
        if (complete(&longer, next + 1)) {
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
               !test_if_it_works(with_argument(*plain, option, *value)))
            value++;
        has_case |= option->fallback && *value;
    }
    return has_case;
}

/* A call for each kind of first argument. The first that works also gets each option. */
static bool test_found_calls(const call *bare) {
    const swi_parameter *first = bare->signature->parameters;
    bool has_case = false;
    for (const char *const *value = likely_values(first->type); *value; value++) {
        call self = with_argument(*bare, first, *value);
        bool works = complete(&self, first + 1);
        if (works && !has_case)
            test_in_depth(self);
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
        verdict judged = try_out(self);
        if (judged != MISUSED) {
            assert_reaches_hooks(self);
            fail_allocations(self);
        }
        if (judged == WORKS && !has_case)
            test_in_depth(self);
        has_case |= judged == WORKS;
        was_run[i] |= judged != MISUSED;
    }
    return has_case;
}

static bool always_refuses(const char *name) {
    return !strcmp(name, "cuda") || !strcmp(name, "backward") || !strcmp(name, "requires_grad_");
}

TEST(every_signature_reaches_the_hooks_and_survives_each_failed_allocation) {
    int lacking = 0;
    for (const swi_operation *operation = swi_operations; operation->name; operation++) {
        call bare = {0};
        bare.signature[0] = *operation;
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
        assert_reaches_hooks(self);
        fail_allocations(self);
        self.is_watched = true;
        fail_allocations(self);
    }
}

TEST(so_does_a_misuse) {
    fail_allocations((call){{*swi_find_operation("narrow", SWI_METHOD)}, "x, 'a', 1, 2"});
    fail_allocations((call){{*swi_find_operation("sum", SWI_METHOD)}, "x, 1", {"dimm"}, 1});
}

int main(void) {
    RUN_TESTS(
        cmocka_unit_test(every_signature_reaches_the_hooks_and_survives_each_failed_allocation),
        cmocka_unit_test(so_do_brackets), cmocka_unit_test(so_does_a_misuse));
}
