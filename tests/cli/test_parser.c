#include <stdlib.h>
#include <string.h>

#include "parser.h"
#include "repr.h"
#include "support/allocator.h"
#include "support/testing.h"

/* Writes a tree as nested lists: (+ 1 (* 2 3)). */
static void write_tree(swi_text *text, const swi_node *node) {
    static const char *const labels[] = {
        [SWI_NODE_TUPLE] = "tuple",    [SWI_NODE_LIST] = "list",    [SWI_NODE_SLICE] = "slice",
        [SWI_NODE_CHAIN] = "chain",    [SWI_NODE_METHOD] = ".",     [SWI_NODE_PROPERTY] = ".",
        [SWI_NODE_KEYWORD] = "=",      [SWI_NODE_ASSIGNMENT] = "=", [SWI_NODE_CALL] = "call",
        [SWI_NODE_CONDITIONAL] = "if", [SWI_NODE_PROGRAM] = "do"};
    if (node->kind == SWI_NODE_LITERAL) {
        swi_write_object(text, &(swi_object){.value = node->value});
        return;
    }
    bool is_leaf = node->kind == SWI_NODE_NAME || node->kind == SWI_NODE_PROPERTY;
    swi_text_printf(text, "%s%s%s", is_leaf ? "" : "(",
                    labels[node->kind] ? labels[node->kind] : "", node->name);
    for (const swi_node *child = node->first; child; child = child->next) {
        swi_text_add(text, " ");
        write_tree(text, child);
    }
    swi_text_add(text, is_leaf ? "" : ")");
}

/* The tree, or the failure as "«what is marked» message". */
static char *outcome_of(const char *source) {
    swi_arena arena;
    swi_arena_open(&arena);
    swi_failure failure = {0};
    swi_text text = {0};
    const swi_node *program = swi_parse(source, &arena, &failure);
    assert_true(!program != !failure.error);
    assert_true(failure.span.start <= failure.span.end && failure.span.end <= strlen(source));
    if (program)
        write_tree(&text, program->child_count == 1 ? program->first : program);
    else
        swi_text_printf(&text, "«%.*s» %s", (int)(failure.span.end - failure.span.start),
                        source + failure.span.start,
                        sw_finding_message(sw_error_finding(failure.error)));
    text.failed |= failure.error && !failure.is_misuse;
    sw_error_release(failure.error);
    swi_arena_close(&arena);
    return swi_text_finish(&text);
}

static void check(const char *source, const char *expected) {
    char *outcome = outcome_of(source);
    assert_string_equal(outcome, expected);
    sw_free(outcome);
}

TEST(chains_are_flat) {
    check("torch.zeros(2, 3,).mT[0].view((6,), )",
          "(chain (zeros 2 3) .mT ([ 0) (.view (tuple 6)))");
    check("stridewise.t(ones([]), dim=-1)", "(t (ones (list)) (=dim (- 1)))");
    check("x[..., None, 1:, ::-1, :]",
          "(chain x ([ (tuple Ellipsis None (slice 1 None None) (slice None None (- 1)) "
          "(slice None None None))))");
    check("x[()][0,]", "(chain x ([ (tuple)) ([ (tuple 0)))");
    check("f(*s, (1))", "(f (* s) 1)");
    check("torch.nn.Linear(2, 3)(x).T", "(chain (Linear 2 3) (call x) .T)");
}

TEST(operators_bind_as_in_python) {
    check("1 + 2 * 3 - 4", "(- (+ 1 (* 2 3)) 4)");
    check("-2 ** -3 ** 4 * 5", "(* (- (** 2 (- (** 3 4)))) 5)");
    check("a @ b.T // 2 % 3", "(% (// (@ a (chain b .T)) 2) 3)");
    check("a | b ^ c & d << 1 + 1 == ~e", "(== (| a (^ b (& c (<< d (+ 1 1))))) (~ e))");
    check("a if b is not c else d if e else f + 1", "(if a (is not b c) (if d e (+ f 1)))");
}

TEST(literals) {
    check("1_000, 1e3, .5, 2., 1_0.2_5E-1, 2j, 0xff, 0b11, 0o17, 18446744073709551615",
          "(tuple 1000 1000.0 0.5 2.0 1.025 2j 255 3 15 18446744073709551615)");
    check("'a\"b', \"\\'\\x41\\101\\u00e9\\U0001F600\\q\\\\\", r'\\n'",
          "(tuple a\"b 'AAé😀\\q\\ \\n)");
    check("“a b”, ‘c’", "(tuple a b c)");
}

TEST(pasted_code) {
    check("import torch\n\nx = f(1,  # one\n  2)\r\n  .g() \\\n .h; y\n",
          "(do (= x (chain (f 1 2) (.g) .h)) y)");
    check(">>> x = f(1,\n... 2)\n>>> x\ntensor([1.,\n  ?\n>>> x.T",
          "(do (= x (f 1 2)) x (chain x .T))");
    check("a, b = 1,\u00a02", "(= (tuple a b) (tuple 1 2))");
}

TEST(errors_mark_the_place) {
    check(" # nothing", "«» the expression is empty");
    check("f(1, [2]", "«(» this \"(\" is never closed");
    check("f(1,", "«(» this \"(\" is never closed");
    check("f(1 2)", "«2» expected \",\" or \")\" here");
    check("f([1)", "«)» expected \",\" or \"]\" here");
    check("f(1))", "«)» this \")\" closes nothing");
    check("f(,)", "«,» expected a value here");
    check("x[]", "«]» expected a value here");
    check("x.", "«» expected a name, but the expression ends here");
    check("1 +\n2", "«» expected a value, but the line ends here");
    check("f(a=1, 2)", "«2» a positional argument cannot follow a keyword argument");
    check("f(2x3)", "«2x3» this is not a number");
    check("1__0", "«1__0» this is not a number");
    check("f('a)", "«'a)» this string has no closing '");
    check("'a\\0'", "«\\0» this escape is not a character that a string may hold");
    check("f(−1)", "«−» unexpected character \"−\"");
    check("x.T = 1", "«x.T» only names and indexed tensors can be assigned to");
    check("x.T += 1", "«x.T» only a name or an indexed tensor can be updated");
    check("1 if 2", "«» expected \"else\", but the expression ends here");
    check("1 < 2 < 3", "«<» comparisons cannot be chained");
}

static void check_repeated(const char *start, const char *part, size_t count, const char *words) {
    swi_text source = {0};
    swi_text_add(&source, start);
    for (size_t i = 0; i < count; i++)
        swi_text_add(&source, part);
    char *outcome = outcome_of(source.data);
    assert_non_null(strstr(outcome, words));
    sw_free(outcome);
    swi_text_free(&source);
}

TEST(limits) {
    const char *const nestings[] = {"(",   "[",  "-",   "f(",   "x[",
                                    "2**", "1+", "f(*", "f(a=", "1 if 1 else "};
    for (size_t i = 0; i < SWI_COUNT(nestings); i++)
        check_repeated("", nestings[i], 5000, "nested more than 200 levels");
    check_repeated("x", ".T", 30000, ".T .T)");
    check_repeated("x", " ", SWI_MAX_SOURCE_BYTES - 1, "x");
    check_repeated("x", " ", SWI_MAX_SOURCE_BYTES, "longer than 65536 bytes");
}

TEST(any_text_gives_a_tree_or_a_failure) {
    const char *const parts[] = {"(",    ")",      "[",    "]",     ",",       ":",     ".",
                                 "=",    "*",      "-",    "x",     "1",       "e",     "_",
                                 "'",    "\\",     "\n",   "#",     ">>>",     "...",   ";",
                                 "0x",   "“",      "”",    "\xe2",  " ",       "torch", "import",
                                 " if ", " else ", " is ", "with ", "assert ", "nn.",   "cuda."};
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        swi_text source = {0};
        for (int64_t count = random_between(&seed, 1, 10); count > 0; count--)
            swi_text_add(&source, parts[random_bits(&seed) % SWI_COUNT(parts)]);
        char *exact = strdup(swi_text_string(&source)), *outcome = outcome_of(exact);
        assert_non_null(outcome);
        sw_free(outcome);
        free(exact);
        swi_text_free(&source);
    }
}

static bool parses(void *source) {
    char *outcome = outcome_of(source);
    sw_free(outcome);
    return outcome != NULL;
}

TEST(running_out_of_memory) {
    fail_each_allocation(parses, "x = load('a.npy')[1:, ...].view(-1, 2 * 3, dtype=torch.int)");
    fail_each_allocation(parses, "f(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11");
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(chains_are_flat), cmocka_unit_test(operators_bind_as_in_python),
              cmocka_unit_test(literals), cmocka_unit_test(pasted_code),
              cmocka_unit_test(errors_mark_the_place), cmocka_unit_test(limits),
              cmocka_unit_test(any_text_gives_a_tree_or_a_failure),
              cmocka_unit_test(running_out_of_memory));
}
