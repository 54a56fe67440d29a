/* The real executable, run from a shell in a scratch folder. */
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "support/allocator.h"
#include "support/formats.h"
#include "support/testing.h"

static char folder[] = "/tmp/stridewise-program-XXXXXX";

/* What the last command wrote. */
static char out[1 << 16], err[1 << 16];

static void read_all(int descriptor, char *buffer) {
    size_t length = 0;
    for (ssize_t count; (count = read(descriptor, buffer + length, sizeof out - 1 - length)) > 0;)
        length += (size_t)count;
    buffer[length] = '\0';
    close(descriptor);
}

static int create(const char *path) {
    return open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
}

/* Takes over the two descriptors, and returns the exit status. */
static int run_into(const char *command, int output, int errors) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    close(output);
    close(errors);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int run(const char *command) {
    int status = run_into(command, create(".out"), create(".err"));
    read_all(open(".out", O_RDONLY), out);
    read_all(open(".err", O_RDONLY), err);
    return status;
}

static void assert_has(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in:\n%s", part, text);
}

static void succeeds(const char *command, const char *part_of_output) {
    int status = run(command);
    assert_string_equal(err, "");
    assert_int_equal(status, 0);
    assert_has(out, part_of_output);
}

static void fails(const char *command, int status, const char *part_of_error) {
    assert_int_equal(run(command), status);
    assert_has(err, part_of_error);
}

static void is_misuse(const char *command, const char *part_of_error) {
    fails(command, 2, part_of_error);
    assert_string_equal(out, "");
}

TEST(help_and_version) {
    succeeds("stridewise --help", "examples:\n  stridewise doctor train.py");
    succeeds("stridewise help check", "usage: stridewise check FILE:MODEL");
    succeeds("stridewise eval 'ones(' --help", "-o, --output FILE");
    succeeds("stridewise help explain", "--svg FILE");
    succeeds("STRIDEWISE_ISA=portable STRIDEWISE_NUM_THREADS=3 stridewise --version",
             "stridewise " SW_VERSION "\ninstruction set: portable\nthreads: 3\nlibraries: ");
    succeeds("stridewise operations", "Tensor.narrow(dim, start, length)\ntorch.narrow(input, ");
    succeeds("stridewise eval 'ones(1, 2, 3)' -o in.npy", "");
    succeeds("cp " TEST_DATA "/files/checkpoint.pt .", "");
    skip_unless_every_format_is_built();
    succeeds("stridewise --help | sed -n '/^examples:/,/^$/p' | grep stridewise | "
             "grep -v 'doctor\\|check ' | "
             "sed 's/$/ > .example 2> .errors; printf $?/' | sh",
             "");
    assert_string_equal(out, "1000000"); /* the first example shows a failure */
}

TEST(bad_usage) {
    is_misuse("stridewise", "a command is needed");
    is_misuse("stridewise expalin x", "did you mean \"explain\"?");
    is_misuse("stridewise 'ones(2)'", "start with a command");
    is_misuse("stridewise python a.py -x", "stridewise doctor a.py -x");
    is_misuse("stridewise explain", "explain needs EXPR");
    is_misuse("stridewise explain 'ones(2,' '3)'", "did not expect \"3)\"");
    is_misuse("stridewise explain --jsno 'ones(2)'", "did you mean \"--json\"?");
    is_misuse("stridewise explain --json=1 'ones(2)'", "--json takes no value");
    is_misuse("stridewise explain 'ones(2)' --svg --json", "--svg needs a value");
    is_misuse("stridewise explain 'ones(2).shape' --svg a.svg", "of type tuple");
    is_misuse("stridewise eval 'ones(2)' -o", "--output needs a value");
    is_misuse("stridewise eval 'ones(2).chunk(2)' -o a.npy", "pick one of the pieces");
    is_misuse("stridewise eval 'rand(2)' --seed -1", "--seed needs an integer");
    is_misuse("stridewise explain 'ones(2).narrow(0, 1)'", "called as narrow(dim, start, length)");
    is_misuse("yes 2>/dev/null | stridewise eval -", "longer than 65536 bytes");
    is_misuse("printf 'ones(2)\\0' | stridewise eval -", "NUL byte");
}

TEST(it_points_to_the_right_command) {
    is_misuse("stridewise train.py --name \"it's\"",
              "stridewise doctor train.py --name 'it'\\''s'\n");
    is_misuse("stridewise --html r.html train.py", "stridewise doctor --html r.html train.py\n");
    is_misuse("stridewise 'lm.models:Net(3)' --input 2", "check 'lm.models:Net(3)' --input 2\n");
    is_misuse("stridewise model.keras", "stridewise check model.keras\n");
    is_misuse("stridewise model.safetensors", "stridewise inspect model.safetensors\n");
    is_misuse("stridewise a.ipynb", "%load_ext stridewise\n");
    is_misuse("stridewise 'ones(2)'", "stridewise explain 'ones(2)'\n");
    is_misuse("stridewise explain model.safetensors", "stridewise inspect model.safetensors\n");
    is_misuse("stridewise eval -o a.npy 'b (1).npy'", "eval 'load(\"b (1).npy\")'\n");
    is_misuse("stridewise explain --json train.py --lr 1", "stridewise doctor train.py --lr 1\n");
    is_misuse("stridewise inspect model.py:Net", "stridewise check model.py:Net\n");
    is_misuse("stridewise doctor model.py:Net", "stridewise check model.py:Net\n");
    is_misuse("stridewise check last.ckpt", "stridewise inspect last.ckpt\n");
    succeeds("stridewise eval '1 # from a.py'", "1\n");
    succeeds("stridewise eval 'ones(2)' -o a.npy && mv a.npy a.h5 && stridewise inspect a.h5",
             "npy");
}

TEST(short_names_of_dtypes) {
    succeeds("stridewise eval 'ones(2)' -o d.npy; for d in fp16 FP64 torch.half u8; do "
             "stridewise convert d.npy e.npy --dtype $d; stridewise eval 'load(\"e.npy\").dtype'; "
             "done",
             "torch.float16\ntorch.float64\ntorch.float16\ntorch.uint8\n");
    is_misuse("stridewise convert d.npy e.npy --dtype fp8", "fp8_e4m3 or fp8_e5m2");
}

TEST(assumptions_are_told) {
    succeeds("stridewise explain 'ones(2).cuda()'", "copied 8 bytes\nnote: no GPU was used");
    succeeds("stridewise explain --json 'ones(2, requires_grad=True)'",
             "\"assumed\": [\n  \"requires_grad was passed over");
    assert_int_equal(run("stridewise eval 'ones(1, device=\"cuda\") + ones(1)'"), 0);
    assert_string_equal(out, "tensor([2.])\n");
    assert_has(err, "+ ones(1): PyTorch refuses this, since its tensors are on different devices");
    assert_has(err, "\nnote: no GPU was used");
    succeeds("stridewise explain 'nn.Linear(2, 3)(ones(2).cuda())'", "different devices");
    succeeds("stridewise explain 'x = nn.Linear(2, 3).cuda()(ones(2).cuda()) * ones(()); "
             "x.copy_(ones(3))'",
             "");
    assert_null(strstr(out, "different devices"));
}

TEST(carets) {
    is_misuse("stridewise eval 'ones(2).veiw(2)'", "\n  ones(2).veiw(2)\n          ^^^^\n");
    is_misuse("stridewise eval '\"é\" ?'", "\n  \"é\" ?\n      ^\n");
    is_misuse("stridewise eval '\"日本\" ?'", "\n  \"日本\" ?\n         ^\n");
    is_misuse("printf 'ones(2)\\r\\n\\t.t(1 2)\\r\\n.T' | stridewise eval -",
              "\n  2 |  .t(1 2)\n            ^\n");
    is_misuse("stridewise eval \"$(printf '1 %100s? %100s.' '' '')\"", "^\n");
    assert_has(err, "\n  ...    ");
    assert_has(err, "    ...\n");
}

TEST(users_text_stays_text) {
    const char *const commands[] = {
        "stridewise \"$(printf 'a\\033[2J')\"",
        "stridewise eval \"$(printf -- '--a\\033[2J')\"",
        "stridewise eval \"$(printf '\\033[2J')\"",
        "stridewise eval 'load(\"\\033[2J\")'",
        "stridewise eval '\"\\033[2J\"'",
        "stridewise explain \"$(printf 'ones(len([\"\\033[2J\"]))')\"",
        "stridewise explain 'ones(1)' --svg \"$(printf 'no/\\033[2J')\""};
    for (size_t i = 0; i < SWI_COUNT(commands); i++) {
        run(commands[i]);
        assert_true(strstr(out, "\\x1b") || strstr(err, "\\x1b"));
        assert_true(!strchr(out, '\033') && !strchr(err, '\033'));
    }
}

TEST(explain_shows_steps_and_then_the_outcome) {
    succeeds("stridewise explain 'empty(10**6, 10**6).T.contiguous()'", "copied 3.6 TiB");
    succeeds("stridewise explain 'empty(2, 3)[:, 1]'", "reads 2 of 6 slots");
    succeeds("stridewise explain 'empty(2, 3).T.stride()'", "shared\n\n(1, 3)\n");
    succeeds("stridewise explain 'empty(10**9).unbind()'", "unbind()[999999999]");
    succeeds("stridewise explain 'x = ones(2); y = ones(3); x.contiguous()' | grep x.con",
             "shared");
    succeeds("printf 'empty(2, # rows\\n  3,\\n)' | stridewise explain -",
             "\nempty(2, 3,)  (2, 3)");
    fails("stridewise explain 'empty(2, 3).T.view(6)'", 1, "fix      reshape(6)");
    assert_has(out, "\nT            (3, 2)  (1, 3)");
    fails("printf 'x = empty(2, 3).T\\n\\nx.view(6)' | stridewise explain -", 1, "EXPR:3  view(6)");
    assert_has(err, "EXPR:1  T turned");
    succeeds("stridewise explain 'nn.Sequential(nn.Flatten(0), nn.Linear(6, 4))(ones(2, 3))'",
             "\nnn.Flatten(0)    (6,)    (1,)     0       shared\nnn.Linear(6, 4)  (4,)");
    fails("stridewise explain 'ones(1).item()'", 1, "\"stridewise eval\" computes");
}

static bool has_note(const char *expression) {
    char command[200];
    snprintf(command, sizeof command, "stridewise explain 'x = arange(6); %s'", expression);
    succeeds(command, "");
    return strstr(out, "note: ") && strstr(out, "PyTorch");
}

/* PyTorch 2.14 raises for the first list, and runs the second. */
TEST(explain_says_what_pytorch_refuses) {
    const char *const refused[] = {"x[::-1]",
                                   "x[::-1] = 0",
                                   "x.as_strided((2,), (-1,), 1)",
                                   "x.view_as(x[::-1])",
                                   "x.reshape(6, copy=False)",
                                   "x[1:].copy_(x[:-1])",
                                   "x.copy_(non_blocking=False, other=x[0])",
                                   "x[1:] = x[:-1]",
                                   "x[0].expand(3).copy_(2)"};
    const char *const accepted[] = {"x.reshape(6)", "x[:3].copy_(x[3:])", "x.copy_(x[:])",
                                    "x[:] = x[1]", "x[0].expand(3).fill_(2)"};
    for (size_t i = 0; i < SWI_COUNT(refused); i++)
        assert_true(has_note(refused[i]));
    for (size_t i = 0; i < SWI_COUNT(accepted); i++)
        assert_false(has_note(accepted[i]));
}

TEST(explain_as_json) {
    succeeds("stridewise explain --json 'empty(2, 3)[1]'",
             "{\"op\": \"getitem\", \"code\": \"[1]\", \"dtype\": \"float32\", \"shape\": [3], "
             "\"strides\": [1], \"offset\": 3, \"bytes_copied\": 0");
    succeeds("stridewise explain 'empty(2).dim()' --json", "}],\n \"value\": \"1\"}\n");
    assert_int_equal(run("stridewise explain 'empty(2, 3).T.view(6)' --json"), 1);
    assert_string_equal(err, "");
    assert_has(out, "{\"kind\": \"view-needs-copy\"");
    assert_has(out, "{\"op\": \"T\", \"code\": \"T\", \"dtype\"");
    fails("stridewise explain 'empty(' --json", 2, "^");
    assert_has(out, "{\"kind\": \"bad-argument\"");
}

TEST(explain_saves_a_whole_picture_or_none) {
    succeeds("stridewise explain --svg=p.svg 'empty(2, 3).T' && tail -n 1 p.svg", "</svg>");
    fails("stridewise explain --svg no/p.svg 'empty(2)'", 1, "the folder \"no\" does not exist");
    succeeds("mkdir pictures && echo old > pictures/p.svg", "");
    fails("ulimit -f 1; stridewise explain --svg pictures/p.svg 'empty(8, 8)' > /dev/null", 1,
          "File too large");
    fails("stridewise explain --svg pictures/p.svg 'empty(2).view(3)'", 1, "cannot view");
    succeeds("ls -A pictures; cat pictures/p.svg", "");
    assert_string_equal(out, "p.svg\nold\n");
}

TEST(eval_prints_and_saves) {
    succeeds("stridewise eval -oa.npy 'arange(6).view(2, 3)'", "");
    assert_string_equal(out, "");
    succeeds("stridewise eval 'load(\"a.npy\").T' --output=a.npy", "");
    succeeds("echo 'load(\"a.npy\")' | stridewise eval -", "");
    assert_string_equal(out, "tensor([[0, 3],\n        [1, 4],\n        [2, 5]])\n");
    succeeds("stridewise explain 'load(\"a.npy\").shape'", "torch.Size([3, 2])");
    succeeds("stridewise eval -1+3 && stridewise eval -- --5", "2\n5\n");
    succeeds("for n in 1 1 2; do stridewise eval --seed $n 'rand(4)'; done | uniq | wc -l", "2");
    succeeds("(stridewise eval --seed=7 'rand(4)'; stridewise eval 'manual_seed(7); rand(4)') | "
             "uniq | wc -l",
             "1");
    fails("stridewise eval 'load(\"none.npy\")'", 1, "cannot load \"none.npy\"");
    fails("stridewise eval 'ones(2)' -o no/a.npy", 1, "cannot save");
}

TEST(output_that_cannot_be_written) {
    fails("stridewise eval 'ones(2)' > /dev/full", 1, "standard output: No space left");
    fails("stridewise explain 'ones(2)' > /dev/full", 1, "standard output: No space left");
    fails("stridewise --help >&-", 1, "standard output: Bad file descriptor");
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    assert_int_equal(run_into("exec stridewise operations", ends[1], create(".err")), 1);
    read_all(open(".err", O_RDONLY), err);
    assert_string_equal(err, "");
}

static bool colours_a_terminal(const char *command) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    int terminal = open(ptsname(master), O_WRONLY | O_NOCTTY);
    run_into(command, terminal, dup(terminal));
    read_all(master, out);
    assert_true(*out);
    return strstr(out, "\033[") != NULL;
}

TEST(colour) {
    assert_true(colours_a_terminal("stridewise explain 'ones(2)'"));
    assert_true(colours_a_terminal("stridewise eval 'ones('"));
    assert_true(colours_a_terminal("NO_COLOR= stridewise eval 'ones(2).view(3)'"));
    assert_false(colours_a_terminal("NO_COLOR=1 stridewise explain 'ones(2).view(3)'"));
    assert_false(colours_a_terminal("NO_COLOR=1 stridewise eval 'ones('"));
    assert_false(colours_a_terminal("TERM=dumb stridewise explain 'ones(2)'"));
    assert_false(colours_a_terminal("stridewise explain 'ones(2)' | cat"));
    assert_false(colours_a_terminal("stridewise explain --json 'ones(2).view(3)'"));
}

typedef struct scenario {
    const swi_command *command;
    swi_invocation invocation;
    swi_status status;
    const char *words; /* of its output, on either stream */
} scenario;

static bool runs_in_this_process(void *context) {
    const scenario *s = context;
    fflush(stdout);
    int output = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO), file = create(".out");
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    swi_status status = s->command->run(&s->invocation);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    close(output), close(errors), close(file);
    read_all(open(".out", O_RDONLY), out);
    bool is_whole = status == s->status && strstr(out, s->words);
    assert_true(is_whole || (status != SWI_SUCCESS && strstr(out, "error")));
    return is_whole;
}

TEST(running_out_of_memory) {
    scenario scenarios[] = {
        {&swi_explain_command,
         {.operands = {"ones(2, 3).T[::-1]"}, .options = {NULL, "m.svg"}},
         0,
         "reads"},
        {&swi_explain_command, {.operands = {"ones(4).chunk(2)"}, .options = {""}}, 0, "2 pieces"},
        {&swi_explain_command, {.operands = {"ones(2, 3).T\n.view(6)"}}, 1, "reshape(6)"},
        {&swi_explain_command,
         {.operands = {"ones(2).cuda().dim()"}, .options = {""}},
         0,
         "no GPU"},
        {&swi_eval_command, {.operands = {"arange(4).chunk(2)"}}, 0, "[2, 3]"},
        {&swi_eval_command, {.operands = {"ones(2).veiw(2)"}}, 2, "^^^^"}};
    for (size_t i = 0; i < SWI_COUNT(scenarios); i++)
        fail_each_allocation(runs_in_this_process, &scenarios[i]);
    skip_unless_every_format_is_built();
    succeeds("stridewise eval 'arange(3)' -o k.npz && stridewise inspect k.npz", "arr_0");
    scenario keys = {&swi_eval_command, {.operands = {"load('k.npz')['arr_0']"}}, 0, "[0, 1, 2]"};
    fail_each_allocation(runs_in_this_process, &keys);
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *walk) {
    (void)facts, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void) {
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    atexit(remove_folder);
    setenv("PATH", PROGRAM_FOLDER ":/usr/bin:/bin", true);
    setenv("TERM", "xterm", true);
    unsetenv("NO_COLOR");
    RUN_TESTS(
        cmocka_unit_test(help_and_version), cmocka_unit_test(bad_usage),
        cmocka_unit_test(it_points_to_the_right_command), cmocka_unit_test(short_names_of_dtypes),
        cmocka_unit_test(assumptions_are_told), cmocka_unit_test(carets),
        cmocka_unit_test(users_text_stays_text),
        cmocka_unit_test(explain_shows_steps_and_then_the_outcome),
        cmocka_unit_test(explain_says_what_pytorch_refuses), cmocka_unit_test(explain_as_json),
        cmocka_unit_test(explain_saves_a_whole_picture_or_none),
        cmocka_unit_test(eval_prints_and_saves), cmocka_unit_test(output_that_cannot_be_written),
        cmocka_unit_test(colour), cmocka_unit_test(running_out_of_memory));
}
