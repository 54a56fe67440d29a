/* The expected values are what Python and PyTorch print. */
#include <stdio.h>
#include <string.h>

#include "evaluate.h"
#include "repr.h"
#include "support/allocator.h"
#include "support/testing.h"

typedef void step_hook(void *listener, const swi_evaluated_call *step);

/* The value, or the failure as "status «what is marked» message"; NULL if memory ran out. */
static char *outcome_of(const char *source, step_hook *hook, void *listener) {
    swi_arena arena;
    swi_arena_open(&arena);
    swi_evaluation evaluation = {{.arena = &arena}, hook, listener};
    swi_failure failure = {0};
    swi_object result;
    swi_text text = {0};
    if (swi_evaluate_text(&evaluation, source, &result, &failure))
        swi_write_object(&text, &result);
    else
        swi_text_printf(&text, "%d «%.*s» %s", 1 + failure.is_misuse,
                        (int)(failure.span.end - failure.span.start), source + failure.span.start,
                        sw_finding_message(sw_error_finding(failure.error)));
    text.failed |= failure.error && sw_error_category(failure.error) == SW_MEMORY_ERROR;
    swi_object_release(&result);
    sw_error_release(failure.error);
    swi_arena_close(&arena);
    return swi_text_finish(&text);
}

static void check(const char *source, const char *expected) {
    char *outcome = outcome_of(source, NULL, NULL);
    assert_non_null(outcome);
    assert_string_equal(outcome, expected);
    sw_free(outcome);
}

static void check_start(const char *source, const char *start) {
    char *outcome = outcome_of(source, NULL, NULL);
    assert_non_null(outcome);
    if (strlen(outcome) > strlen(start))
        outcome[strlen(start)] = '\0';
    assert_string_equal(outcome, start);
    sw_free(outcome);
}

TEST(arithmetic) {
    check("32*28*28, 2**31, 7//2, -7//2, 7%-2, -7%2, 1<<40, -9>>1, ~5, 6&3|8^1, True+1",
          "(25088, 2147483648, 3, -4, -1, 1, 1099511627776, -5, -6, 11, 2)");
    check("2**63-1, -2**63, 2**64-1, (-1)**(10**30)",
          "(9223372036854775807, -9223372036854775808, 18446744073709551615, 1)");
    check("-2**70", "-1180591620717411303424");
    check("7/2, 2**-1, -7.5//2, -7.5%2, 1-2j, (1+2j)*2j, -float('inf')",
          "(3.5, 0.5, -4.0, 0.5, (1-2j), (-4+2j), -inf)");
    check("(1,) + (2, 3), [0] * 2, 2 * (1,), [1] * -1, () * 2**62",
          "((1, 2, 3), [0, 0], (1, 1), [], ())");
    check("1 + 2**200", "2 «2**200» this integer overflows: it is far past 64 bits");
    check("1 // 0", "2 «1 // 0» division by zero");
    check("'a' * 2", "2 «*» \"*\" is not supported for str and int");
    check("n = 3; n *= 2; n -= 1; n", "5");
}

TEST(operators_on_tensors) {
    check("x = arange(3); 1 - x * 2, -x, ~x, 1 < x, x // 2 | 4",
          "(tensor([ 1, -1, -3]),\n tensor([ 0, -1, -2]),\n tensor([-1, -2, -3]),\n "
          "tensor([False, False,  True]),\n tensor([4, 4, 5]))");
    check("x = arange(3); y = x; x += 1; x[1:] **= 2; y", "tensor([1, 4, 9])");
    check("n = 1; n += arange(2); n", "tensor([1, 2])");
    check("ones(2, 3) + ones(2)", "1 «ones(2, 3) + ones(2)» cannot broadcast (2, 3) with (2,)");
    check_start("ones(2) + 'a'", "2 «ones(2) + 'a'» add() takes a tensor or a number");
    check_start("x = (1, 2); x[0] += 1", "2 «x[0] += 1» only the elements of a tensor");
    check_start("empty(2**64)",
                "1 «empty(2**64)» empty() got an integer for \"size\" that overflows");
}

TEST(values_and_indices) {
    check("tensor([[1, 5], [7, 2]]).max(1)", "(values=tensor([5, 7]),\n indices=tensor([1, 0]))");
    check("tensor([3, 1, 2]).sort().values[1:]", "tensor([2, 3])");
    check("p = tensor([3, 1, 2]).topk(2); p.indices", "tensor([0, 2])");
    check("torch.min(tensor([3, 1, 2]), 0)[0]", "tensor(1)");
    check("v, i = tensor([3, 1, 2]).sort(); i", "tensor([1, 2, 0])");
    check_start("ones(2).sort().shape",
                "2 «shape» \".shape\" follows a pair of values and indices");
    check_start("ones(2).topk(3)", "1 «topk(3)» cannot take the top k of a tensor");
}

TEST(calls) {
    check("F.relu(-ones(1)), nn.functional.relu(ones(1))", "(tensor([0.]),\n tensor([1.]))");
    check("torch.nn.functional.linear(ones(3), ones(1, 3)) + linear(ones(1), ones(1))",
          "tensor([4.])");
    check("F = arange(2); F.flip([0])", "tensor([1, 0])");
    check("w = zeros(3, 1); y, h = gru(ones(2, 1, 1), ones(1, 1, 1), [w, w], False, 1, 0, False, "
          "False, False); h",
          "tensor([[[0.2500]]])");
    check("print(torch.arange(6).view(2, 3).T[1:, 0])", "tensor([1, 2])");
    check("torch.transpose(torch.zeros(2, 3), dim0=0, dim1=1).stride()", "(1, 3)");
    check("zeros(2, 3).copy_(torch.arange(3))[1]", "tensor([0., 1., 2.])");
    check("zeros(6).view_as(ones(torch.Size([3, 2]))).shape", "torch.Size([3, 2])");
    check("empty(2, 3, 4, 5).to(memory_format=torch.channels_last).stride()", "(60, 1, 15, 3)");
    check("empty(1, device=torch.device('meta')).device", "meta");
    check("[empty(1, dtype=torch.long).dtype, empty(1, dtype=float).dtype, torch.float]",
          "[torch.int64, torch.float64, torch.float32]");
    check("ones(2, 3).t_().is_contiguous(), ones(1).item(), len(ones(4, 2))", "(False, 1.0, 4)");
}

TEST(pieces) {
    check("arange(5).chunk(3)[-1]", "tensor([4])");
    check("arange(3).split(2)", "(tensor([0, 1]),\n tensor([2]))");
    check("arange(2).view(2, 1).chunk(1)", "(tensor([[0],\n         [1]]),)");
    check("arange(3).unbind()[::-2]", "(tensor(2),\n tensor(0))");
    check("ones(1).expand(10**15).unbind()[10**14]", "tensor(1.)");
    check("arange(17).unbind()", "(tensor(0),\n tensor(1),\n tensor(2),\n ... 11 more ...,\n"
                                 " tensor(14),\n tensor(15),\n tensor(16))");
    check("arange(4).chunk(2)[2]", "1 «[2]» index 2 is out of range for 2 pieces");
    check_start("arange(4).chunk(2).view(2)", "2 «view» \".view\" needs a tensor");
}

TEST(variables) {
    check("x = zeros(2, 3, 4); B, H, W = x.shape; x.view(B, H * W).shape", "torch.Size([2, 12])");
    check("x = zeros(2, 3, 4)\nx = x.view(*x.shape[:-1], 2, -1)\nx.shape[1:] + (1,)",
          "torch.Size([3, 2, 2, 1])");
    check("x = arange(4); a, b = x.chunk(2); b.zero_(); x", "tensor([0, 1, 0, 0])");
    check("x = arange(4); x[1:] = x[:-1]", "tensor([0, 0, 1, 2])");
    check("a, b = 1, 2; a, b = b, a; a, b", "(2, 1)");
    check_start("a, b = 1, 2, 3", "1 «a, b» the number of names is 2");
}

TEST(conditions) {
    check("1 < 2, 2 <= 1.5, 2**64 - 1 > 2**64 - 2, nan != nan, nan >= nan, 'a' == 'a', 1 == 'a'",
          "(True, False, True, True, False, True, False)");
    check(
        "x = ones(2, 3); x.shape == (2, 3), [1] == (1,), x is None, x is not None, x.dtype != int",
        "(True, False, False, True, True)");
    check("a = 1; b = a if a else 1 // 0; b, 2 if () else 3 if 'x' else 4", "(1, 3)");
    check("x = ones(1); x if x > 0 else -x", "tensor([1.])");
    check("assert 1 < 2; assert ones(2).dim() == 2, 'a matrix'", "1 «ones(2).dim() == 2» a matrix");
    check("assert None", "1 «None» this assertion is false");
    check("'a' < 1", "2 «<» \"<\" is not supported for str and int");
    check("a, (b, c) = 1, (2, 3); c", "3");
    check("with torch.no_grad():\n    x = 2\nwith inference_mode(): x", "2");
    check_start("with open('a'):\n    1", "2 «open('a')» \"with\" takes only");
}

TEST(code_for_a_gpu) {
    check("x = ones(2, device='cuda'); (x[1:] * 2).device, x.is_cuda, x.cpu().device, x.is_cpu",
          "(cuda:0, True, cpu, False)");
    check("d = torch.device('cuda', 1); x = ones(2).to(d); x.get_device(), x.new_ones(1).device",
          "(1, cuda:1)");
    check("x = ones(2).cuda(2); ones(1).type_as(x).device, x[[0]].device, x.sort().values.device",
          "(cuda:2, cuda:2, cuda:2)");
    check("x = ones(2); y = x.cuda(); y += 1; shares_memory(y, y.to('cuda:0')), x",
          "(True,\n tensor([1., 1.]))");
    check("ones(9, device=0); ones(9).device", "cpu"); /* The two may have one address. */
    check("'cuda' if torch.cuda.is_available() else 'cpu'", "cuda");
    check_start("ones(1, device='cuda:x')", "1 «ones(1, device='cuda:x')» ones() cannot use");
}

TEST(code_for_training) {
    check("ones(1, requires_grad=True).requires_grad_() + nn.Parameter(ones(1))", "tensor([2.])");
    check("ones(1).requires_grad_(False).requires_grad", "False");
    check_start("arange(2, requires_grad=True)", "1 «arange(2, requires_grad=True)» only a float");
    check_start("ones(1, requires_grad=True).requires_grad", "1 «requires_grad» requires_grad is "
                                                             "not known here");
}

/* tests/differential/test_pasted_code.py compares each class with PyTorch's. */
TEST(layers) {
    check("fc = nn.Linear(3, 2, bias=False); fc.weight.fill_(2); relu = ReLU(); relu(fc(ones(3)))",
          "tensor([6., 6.])");
    check("net = nn.Sequential(nn.Flatten(), nn.Linear(6, 4)).half(); net[-1].weight.dtype, net",
          "(torch.float16, Sequential(Flatten(), Linear(6, 4)))");
    check("nn.Sequential(nn.Dropout(1.0)).eval()(ones(1)), nn.Dropout(1.0).forward(ones(1))",
          "(tensor([1.]),\n tensor([0.]))");
    check("nn.Sequential(nn.Tanh(), nn.Linear(3, 2))(ones(4))",
          "1 «nn.Linear(3, 2)» Sequential.1 expects 3 features and gets 4");
    check("nn.Linear(3)",
          "2 «nn.Linear(3)» Linear cannot take these arguments: \"out_features\" is missing");
    const char *const misuses[] = {"nn.Linear(1, 2, in_features=1)",
                                   "nn.Tanh(1)",
                                   "nn.Tanh()(1)",
                                   "nn.Tanh()()",
                                   "nn.Sequential(1)",
                                   "nn.Sequential()()",
                                   "nn.Tanh()[0]",
                                   "nn.Tanh().bias",
                                   "nn.Tanh().view(2)",
                                   "nn.GRU(1, ones(1))",
                                   "nn.Tanh() + ones(1)"};
    for (size_t i = 0; i < SWI_COUNT(misuses); i++)
        check_start(misuses[i], "2 «");
}

TEST(wrong_names) {
    check("torch.silu(1)", "2 «silu» silu is in nn.functional: write F.silu(...)");
    check("nn.Conv3d(2, 3, 1)", "2 «Conv3d» nn.Conv3d is not known here");
    check("nn.linear(2, 3)", "2 «linear» nn.linear is not known here; did you mean \"Linear\"?");
    check_start("nn.Sequential(nn.ReLU)", "2 «nn.ReLU» a layer is made by a call");
    check_start("_per_dim(1, 2)", "2 «_per_dim» there is no function");
    check("ones(2)(3)", "2 «(3)» a value of type Tensor cannot be called");
    check("ones(1, dtype=bf16).dtype, fp16, F32", "(torch.bfloat16, torch.float16, torch.float32)");
    check("torch.bf16", "2 «bf16» there is no dtype or constant called \"bf16\"; did you mean "
                        "\"bfloat16\"?");
    check("x.view(2)", "2 «x» \"x\" is not defined");
    check("torch.zeroes(2)",
          "2 «zeroes» there is no function called \"zeroes\"; did you mean \"zeros\"?");
    check_start("ones(2).premute(0)", "2 «premute» there is no method called \"premute\"; did you "
                                      "mean \"permute\"?");
    check("torch.flaot32", "2 «flaot32» there is no dtype or constant called \"flaot32\"; did you "
                           "mean \"float32\"?");
    check_start("load(data/in.npy)", "2 «data/in.npy» a file name needs quotes");
    check("torch.Tensor(2, 3)", "2 «Tensor» Tensor is not known here");
    check_start("ones(2).T()", "2 «T» T is a property");
    check_start("ones(2).contiguous", "2 «contiguous» contiguous is a method");
    check_start("torch.view(ones(2), 2)", "2 «view» view is a method");
    check_start("ones(2).view_as_real()", "2 «view_as_real» view_as_real is a function");
    check_start("ones(2).transpose(0)", "2 «transpose(0)» transpose() is missing");
    check_start("ones(2, 3).T.view(6)", "1 «view(6)» cannot view");
}

static void check_limit(const char *start, const char *part, int count, const char *words) {
    swi_text source = {0};
    swi_text_add(&source, start);
    for (int64_t i = 0; i < count; i++)
        swi_text_fill(&source, part, &i);
    char *outcome = outcome_of(source.data, NULL, NULL);
    assert_non_null(strstr(outcome, words));
    sw_free(outcome);
    swi_text_free(&source);
}

TEST(limits) {
    check_limit("a = ones(1)", "; a = a, a", 100, "more than 1048576 items");
    check_limit("a = 1", "; a = [a]", 1000, "nested more than 200 levels");
    check_limit("", "a{0} = 1;", SWI_MAX_VARIABLES + 1, "more than 256 variables");
    check_limit("[1, 2] * 2**62", "", 0, "more than 1048576 items");
    check_limit("a = ones(1).expand(10**15).unbind()", "", 0, "more than 1048576 items");
    check_limit("a = nn.Tanh()", "; a = nn.Sequential(a)", 300, "nested more than 200 levels");
    check_limit("a = nn.Tanh()", "; a = nn.Sequential(a, a).eval()", 99, "more than 8192 times");
    check_limit("ones(1, 2)", ".T", 30001, "[1.],");
}

typedef struct record {
    const char *source;
    swi_text steps;
} record;

static void record_step(void *listener, const swi_evaluated_call *step) {
    record *r = listener;
    swi_text_printf(&r->steps, "%s%s %.*s|", step->is_main ? "" : "~", step->op,
                    (int)(step->span.end - step->span.start), r->source + step->span.start);
}

TEST(steps_are_announced) {
    record r = {.source = "x = torch.t(ones(2, 3))[1:].chunk(2)[0]; x.view_as(ones(2)).stride()"};
    sw_free(outcome_of(r.source, record_step, &r));
    assert_string_equal(r.steps.data,
                        "ones ones(2, 3)|t torch.t(ones(2, 3))|getitem [1:]|chunk chunk(2)|"
                        "chunk chunk(2)[0]|~ones ones(2)|view_as x.view_as(ones(2))|");
    swi_text_free(&r.steps);
}

static void note_live_blocks(void *listener, const swi_evaluated_call *step) {
    (void)step;
    *(int64_t *)listener = live_allocations();
}

static int64_t blocks_at_last_step(const char *source) {
    int64_t blocks = 0;
    char padded[200];
    snprintf(padded, sizeof padded, "[0] * 100; %s", source); /* each needs one arena block */
    sw_free(outcome_of(padded, note_live_blocks, &blocks));
    return blocks;
}

TEST(tensors_are_released_after_their_last_use) {
    start_counting_allocations();
    int64_t needed = blocks_at_last_step("a = 0; ones(9).clone().clone().clone()");
    assert_int_equal(blocks_at_last_step("a = ones(9); b = a.clone(); b.clone().clone()"), needed);
    assert_int_equal(blocks_at_last_step("a = ones(5); ones(9).clone().clone().clone()"), needed);
    assert_true(blocks_at_last_step("a = ones(9); a.clone().clone().clone(); a") > needed);
    stop_counting_allocations();
}

static bool evaluates(void *source) {
    char *outcome = outcome_of(source, NULL, NULL);
    sw_free(outcome);
    return outcome != NULL;
}

TEST(running_out_of_memory) {
    char *sources[] = {
        "x = arange(6).view(2, 3); a, b = x.unbind(); x[0] = b; [a, x.T.shape[::-1]] * 2",
        "torch.t(tensor([[1, 2], [3, 4]])).contiguous().chunk(2)",
        "[ones(1)] * 3000 + [ones(2, 3).T.view(6)]",
        "[0] * 2000, ones(2).veiw(2)",
        "nn.Sequential(nn.Linear(2, 2), nn.GRU(2, 1)).cuda()(ones(1, 2).to(device(0)))[1].cpu()",
        "nn.Linear(1)"};
    for (size_t i = 0; i < SWI_COUNT(sources); i++)
        fail_each_allocation(evaluates, sources[i]);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(arithmetic), cmocka_unit_test(operators_on_tensors),
              cmocka_unit_test(values_and_indices), cmocka_unit_test(calls),
              cmocka_unit_test(pieces), cmocka_unit_test(variables), cmocka_unit_test(conditions),
              cmocka_unit_test(code_for_a_gpu), cmocka_unit_test(code_for_training),
              cmocka_unit_test(layers), cmocka_unit_test(wrong_names), cmocka_unit_test(limits),
              cmocka_unit_test(steps_are_announced),
              cmocka_unit_test(tensors_are_released_after_their_last_use),
              cmocka_unit_test(running_out_of_memory));
}
