/* Every allocation and system call fails in turn, while each format is read, written and converted.
 * The whole folder is digested, so a changed file or a forgotten temporary one shows. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/system.h"
#include "support/allocator.h"
#include "support/folder.h"
#include "support/formats.h"
#include "support/tensors.h"

#define RECORDED TEST_DATA "/files/"

static const char *const recorded[] = {
    RECORDED "fortran.npy",        RECORDED "stored.npz",
    RECORDED "deflated.npz",       RECORDED "first.safetensors",
    RECORDED "views.pt",           RECORDED "deflated.pt",
    RECORDED "legacy.pt",          RECORDED "checkpoint.pt",
    RECORDED "protocol_5.pt",      RECORDED "model.safetensors.index.json",
    RECORDED "model.pt",           RECORDED "tpu.pt",
    RECORDED "objects.npy",        RECORDED "objects.npz",
    RECORDED "protocol_0.pkl",     RECORDED "protocol_2.pkl",
    RECORDED "foreign.safetensors"};
static const char *const outputs[] = {"out.npy", "out.npz", "out.safetensors", "out.pt"};

typedef enum destination {
    NEW_FILE,
    OLD_FILE,
    LINK_TO_OLD_FILE
} destination;

typedef struct job {
    const char *input, *output; /* either may be NULL */
    sw_load_mode mode;
    bool is_piped, is_refused;
    destination destination;
    int64_t rows; /* of the tensor to save, if there is no input */
    sw_save_options options;
    /* While it runs: */
    int64_t resources;
    int pipe;
    char path[64];
    sw_tensor *tensor;
    uint64_t digest;
} job;

static size_t read_whole(const char *path, char *bytes, size_t capacity) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t count = fread(bytes, 1, capacity, file);
    fclose(file);
    assert_true(count < capacity);
    return count;
}

static char contents[4 << 20];

/* The recorded files fit in a pipe's buffer. */
static void fill_pipe(job *self) {
    int ends[2];
    size_t count = read_whole(self->input, contents, 65536);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], contents, count), count);
    close(ends[1]);
    self->pipe = ends[0];
    snprintf(self->path, sizeof self->path, "/dev/fd/%d", ends[0]);
}

/* Transposed, so that it is saved through a buffer. */
static sw_tensor *tensor_to_save(int64_t rows) {
    SW_AUTO sw_tensor *flat = sw_arange(sw_scalar_int(0), sw_scalar_int(rows * 100),
                                        sw_scalar_int(1), SW_FLOAT32, SW_CPU);
    return sw_as_strided(flat, SW_DIMS(rows, 50), SW_DIMS(2, 2 * rows), 0);
}

static void prepare(void *context) {
    job *self = context;
    if (self->is_piped)
        fill_pipe(self);
    if (self->destination != NEW_FILE)
        write_bytes(self->destination == OLD_FILE ? self->output : "out.old", "wb", "old", 3);
    if (self->destination == LINK_TO_OLD_FILE)
        assert_int_equal(symlink("out.old", self->output), 0);
    self->tensor = self->rows ? tensor_to_save(self->rows) : NULL;
    self->resources = open_resources();
    self->digest = 0;
}

/* A mapping that fails gives way to a read, so only the values are compared. */
static sw_error *load_all(sw_file *file, uint64_t *digest) {
    sw_error *error = digest_text(digest, sw_file_text(file));
    if (!error)
        error = digest_text(digest, sw_file_json(file));
    for (size_t i = 0; !error && i < sw_file_count(file); i++) {
        SW_AUTO sw_tensor *tensor = sw_file_load(file, sw_file_name(file, i));
        if (!(error = sw_error_retain(sw_tensor_error(tensor))))
            digest_tensor(digest, tensor);
    }
    return error;
}

static sw_error *save_nested(const job *self) {
    sw_file *file = sw_file_new();
    sw_node *root = sw_file_add(file, NULL, SW_NODE_ORDERED_DICT);
    sw_file_add_text(file, root, SW_NODE_STRING, "layers", 6);
    sw_node *list = sw_file_add(file, root, SW_NODE_LIST);
    for (int i = 0; i < 20; i++)
        sw_file_add_tensor(file, list, self->tensor);
    sw_node *attributes = sw_file_add_attributes(file, root);
    sw_file_add_text(file, attributes, SW_NODE_STRING, "version", 7);
    sw_file_add_number(file, attributes, sw_scalar_int(2));
    if (strstr(self->output, "safetensors"))
        sw_file_add_metadata(file, "format", "pt");
    sw_error *error = sw_file_save(file, self->output, NULL);
    sw_file_release(file);
    return error;
}

static sw_error *attempt(void *context) {
    job *self = context;
    if (!self->input)
        return self->rows == 1 ? save_nested(self) : sw_save(self->tensor, self->output);
    sw_file *file;
    uint64_t digest = 0;
    sw_error *error = sw_file_open(self->is_piped ? self->path : self->input, self->mode, &file);
    if (!error)
        error = self->output ? sw_file_save(file, self->output, &self->options)
                             : load_all(file, &digest);
    sw_file_release(file);
    self->digest = error ? 0 : digest;
    return error;
}

/* Removes what it has digested, so that each run starts afresh. The inputs begin with "in". */
static uint64_t digest_folder(void) {
    uint64_t sum = 0;
    DIR *folder = opendir(".");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        uint64_t digest = 0;
        if (!strncmp(entry->d_name, "in", 2) || lstat(entry->d_name, &status) ||
            S_ISDIR(status.st_mode))
            continue;
        digest_bytes(&digest, entry->d_name, strlen(entry->d_name));
        digest_bytes(&digest, &status.st_mode, sizeof status.st_mode);
        if (S_ISREG(status.st_mode))
            digest_bytes(&digest, contents, read_whole(entry->d_name, contents, sizeof contents));
        sum += digest;
        unlink(entry->d_name);
    }
    closedir(folder);
    return sum;
}

static uint64_t conclude(void *context) {
    job *self = context;
    assert_int_equal(open_resources(), self->resources);
    if (self->is_piped)
        close(self->pipe);
    if (self->tensor)
        digest_tensor(&self->digest, self->tensor);
    sw_release(self->tensor);
    return self->digest + digest_folder();
}

static int64_t calls_failed[64];

static void inject_all(job self) {
    char name[512];
    snprintf(name, sizeof name, "from %s%s in mode %d to %s", self.input ? self.input : "memory",
             self.is_piped ? " through a pipe" : "", self.mode,
             self.output ? self.output : "memory");
    experiment trial = {name, prepare, attempt, conclude, &self};
    if (!self.options.struct_size)
        self.options = (sw_save_options)SW_SAVE_DEFAULTS;
    start_counting_allocations();
    prepare(&self);
    sw_error *error = attempt(&self);
    assert_true(error || !self.is_refused);
    assert_string_equal(self.is_refused ? "" : sw_error_message(error), "");
    sw_error_release(error);
    conclude(&self);
    stop_counting_allocations();
    inject(&no_memory, &trial);
    for (size_t i = 0; system_fault(i); i++)
        calls_failed[i] += inject(system_fault(i), &trial);
}

TEST(loading) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; i < SWI_COUNT(recorded); i++)
        for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_META; mode++)
            inject_all((job){recorded[i], NULL, mode});
}

TEST(loading_through_a_pipe) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; i < 4; i++)
        inject_all((job){recorded[i], .is_piped = true});
}

/* These lack the three pickles that begin a legacy file. */
TEST(pickles_of_other_objects) {
    skip_unless_every_format_is_built();
    static const char start[] = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.";
    static const char *const rests[] = {RECORDED "numpy.pickles", RECORDED "numpy_5.pickles",
                                        RECORDED "checkpoint.pickles"};
    for (size_t i = 0; i < SWI_COUNT(rests); i++) {
        write_bytes("in.legacy", "wb", start, sizeof start - 1);
        write_bytes("in.legacy", "ab", contents, read_whole(rests[i], contents, 65536));
        inject_all((job){"in.legacy"});
        inject_all((job){"in.legacy", outputs[3]});
    }
}

TEST(saving) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; i < SWI_COUNT(outputs); i++) {
        for (destination to = NEW_FILE; to <= LINK_TO_OLD_FILE; to++)
            inject_all((job){NULL, outputs[i], .destination = to, .rows = 3});
        if (i > 0)
            inject_all((job){NULL, outputs[i], .destination = OLD_FILE, .rows = 1});
    }
}

TEST(saving_where_every_file_needs_a_name) {
    lacks_nameless_files = true;
    for (destination to = NEW_FILE; to <= LINK_TO_OLD_FILE; to++)
        inject_all((job){NULL, outputs[0], .destination = to, .rows = 3});
    lacks_nameless_files = false;
}

static int raise_signal(void *number, int64_t done, int64_t total) {
    (void)done, (void)total;
    return raise(*(int *)number);
}

static void convert_until_signal(job *self, int number, bool needs_name) {
    pid_t child = fork();
    if (child == 0) {
        lacks_nameless_files = needs_name;
        signal(number, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        self->options.progress = raise_signal;
        self->options.context = &number;
        _exit(attempt(self) != NULL);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), number);
}

static bool has_nameless_files(void) {
    int descriptor = open(".", O_TMPFILE | O_RDWR, 0600);
    return descriptor >= 0 && close(descriptor) == 0 && access("/proc/self/fd", X_OK) == 0;
}

TEST(no_signal_leaves_a_temporary_file) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGALRM, SIGPIPE, SIGKILL};
    job self = {recorded[0], outputs[0], .destination = OLD_FILE, .options = SW_SAVE_DEFAULTS};
    prepare(&self);
    uint64_t untouched = conclude(&self);
    for (size_t i = 0; i < SWI_COUNT(numbers); i++)
        for (int needs_name = !has_nameless_files(); needs_name <= (numbers[i] != SIGKILL);
             needs_name++) {
            prepare(&self);
            convert_until_signal(&self, numbers[i], needs_name);
            assert_true(conclude(&self) == untouched);
        }
    struct sigaction action;
    lacks_nameless_files = true;
    assert_ok(attempt(&self));
    lacks_nameless_files = false;
    conclude(&self);
    assert_true(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

TEST(converting) {
    skip_unless_every_format_is_built();
    sw_save_options halves = SW_SAVE_DEFAULTS;
    halves.dtype = SW_FLOAT16;
    inject_all((job){recorded[0], outputs[0], .destination = OLD_FILE, .options = halves});
    sw_save_options chosen = SW_SAVE_DEFAULTS;
    chosen.only = "a";
    inject_all((job){recorded[9], outputs[3], .options = chosen});
    for (size_t i = 0; i < 7; i++)
        for (size_t k = 1; k < SWI_COUNT(outputs); k++)
            inject_all((job){recorded[i], outputs[k], i % 2 ? SW_LOAD_MAP : SW_LOAD_READ,
                             .destination = OLD_FILE});
}

/* Past the head of the file, the buffers, and the size at which threads share a read. */
TEST(large_files) {
    skip_unless_every_format_is_built();
    static const char *const inputs[] = {"in.npy", "in.npz", "in.safetensors", "in.pt"};
    for (size_t i = 0; i < SWI_COUNT(inputs); i++) {
        sw_tensor *large = tensor_to_save(5500);
        assert_ok(sw_save(large, inputs[i]));
        sw_release(large);
        inject_all((job){inputs[i]});
    }
    inject_all((job){inputs[0], outputs[3], .destination = OLD_FILE});
}

TEST(refusing) {
    static const char header[] =
        "\x38\0\0\0\0\0\0\0"
        "{\"a\":{\"dtype\":\"F4\",\"shape\":[4],\"data_offsets\":[0,1]}}   .";
    write_bytes("in.odd", "wb", header, sizeof header - 1);
    write_bytes("in.index.json", "wb", contents, read_whole(recorded[9], contents, 65536));
    const char *const inputs[] = {"in.odd", "in.index.json", "in.missing", RECORDED "sparse.pt",
                                  TEST_DATA "/printing.txt"};
    for (size_t i = 0; i < SWI_COUNT(inputs); i++)
        inject_all((job){inputs[i], .is_refused = true});
    for (size_t i = 0; i < 7; i++) {
        write_bytes("in.cut", "wb", contents, read_whole(recorded[i], contents, 65536) - 9);
        inject_all((job){"in.cut", .is_refused = true});
    }
    inject_all((job){recorded[1], outputs[0], .is_refused = true, .destination = OLD_FILE});
    inject_all((job){NULL, "out.unknown", .is_refused = true, .rows = 3});
}

/* More than a conversion holds in memory, and to be reordered, so that it needs a scratch file. */
TEST(a_failing_scratch_file) {
    skip_unless_every_format_is_built();
    static const char header[128] = "\x93NUMPY\1\0\x76\0"
                                    "{'descr':'>i8','fortran_order':True,'shape':(4200000,2)}";
    char padded[sizeof header];
    for (size_t i = 0; i < sizeof header; i++)
        padded[i] = i < 10 || header[i] ? header[i] : ' ';
    write_bytes("in.swapped", "wb", padded, sizeof padded);
    assert_int_equal(truncate("in.swapped", sizeof padded + 8 * 8400000L), 0);
    job self = {"in.swapped", outputs[2], .destination = OLD_FILE, .options = SW_SAVE_DEFAULTS};
    prepare(&self);
    uint64_t untouched = conclude(&self);
    /* The input and the output come first. The faults last, since a second way is tried. */
    const struct {
        const char *fault;
        int64_t nth;
    } turns[] = {{"open with EMFILE", 3}, {"write with ENOSPC", 3}};
    for (size_t i = 0; i < SWI_COUNT(turns); i++) {
        const fault *kind = system_fault_named(turns[i].fault);
        start_counting_allocations();
        prepare(&self);
        kind->arm(kind, turns[i].nth, true);
        sw_error *error = attempt(&self);
        assert_true(kind->disarm());
        assert_refused(error, SW_IO_ERROR, "scratch file");
        assert_true(conclude(&self) == untouched);
        stop_counting_allocations();
    }
}

TEST(each_fault_was_met) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; system_fault(i); i++)
        if (calls_failed[i] == 0)
            fail_msg("nothing was tried under %s", system_fault(i)->name);
}

static int enter_as_temporary_folder(void **state) {
    return enter_folder(state) || setenv("TMPDIR", ".", true);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(loading),
                                       cmocka_unit_test(loading_through_a_pipe),
                                       cmocka_unit_test(saving),
                                       cmocka_unit_test(saving_where_every_file_needs_a_name),
                                       cmocka_unit_test(no_signal_leaves_a_temporary_file),
                                       cmocka_unit_test(converting),
                                       cmocka_unit_test(large_files),
                                       cmocka_unit_test(refusing),
                                       cmocka_unit_test(pickles_of_other_objects),
                                       cmocka_unit_test(a_failing_scratch_file),
                                       cmocka_unit_test(each_fault_was_met)};
    return cmocka_run_group_tests(tests, enter_as_temporary_folder, leave_folder);
}
