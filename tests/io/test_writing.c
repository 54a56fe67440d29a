/* The parts of saving that only C can reach. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/folder.h"
#include "support/formats.h"
#include "support/tensors.h"

static void assert_holds(const char *path, const char *expected) {
    char found[64] = "";
    int descriptor = open(path, O_RDONLY);
    assert_int_equal(read(descriptor, found, sizeof found - 1), strlen(expected));
    close(descriptor);
    assert_string_equal(found, expected);
}

TEST(any_bytes_can_be_written) {
    assert_ok(sw_write_file("a", "first", 5));
    assert_holds("a", "first");
    assert_refused(sw_write_file("a", NULL, 1), SW_VALUE_ERROR, "buffer");
    assert_refused(sw_write_file(NULL, "", 0), SW_VALUE_ERROR, "path");
    assert_refused(sw_write_file("", "", 0), SW_IO_ERROR, "check the path");
    assert_refused(sw_write_file("no/a", "", 0), SW_IO_ERROR, "the folder \"no\" does not exist");
    assert_holds("a", "first");
    assert_ok(sw_write_file("a", NULL, 0));
    assert_holds("a", "");
}

TEST(standard_output_is_appended_to_after_what_was_printed) {
    write_bytes("log", "wb", "old ", 4);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO), log = open("log", O_WRONLY | O_APPEND);
    dup2(log, STDOUT_FILENO);
    fputs("printed ", stdout);
    sw_error *error = sw_write_file("/dev/fd/1", "written", 7);
    dup2(saved, STDOUT_FILENO);
    close(saved), close(log);
    assert_ok(error);
    assert_holds("log", "old printed written");
}

static int questions_left;

static bool interrupts_in_the_end(void) {
    return --questions_left < 0;
}

TEST(an_interruption_fails_cleanly) {
    write_bytes("a", "wb", "old", 3);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    sw_set_interrupt_hook(interrupts_in_the_end);
    questions_left = 2;
    sw_error *errors[2];
    errors[0] = sw_write_file("pipe", "new", 3);
    errors[1] = sw_write_file("a", "new", 3);
    sw_set_interrupt_hook(NULL);
    for (size_t i = 0; i < SWI_COUNT(errors); i++) {
        assert_int_equal(sw_error_number(errors[i]), EINTR);
        sw_error_release(errors[i]);
    }
    assert_holds("a", "old");
}

/* Saves and releases the contents. */
static sw_error *save(sw_file *file, const char *path) {
    sw_error *error = sw_file_save(file, path, NULL);
    sw_file_release(file);
    return error;
}

TEST(a_node_that_is_added_again_loads_as_one) {
    skip_unless_every_format_is_built();
    sw_file *file = sw_file_new();
    sw_node *root = sw_file_add(file, NULL, SW_NODE_LIST);
    sw_file_add_again(file, root, sw_file_add(file, root, SW_NODE_DICT));
    sw_file_add_again(file, root, root);
    assert_ok(sw_file_save(file, "a.pt", NULL));
    assert_ok(save(file, "a.pt"));
    assert_ok(sw_file_open("a.pt", SW_LOAD_READ, &file));
    const sw_node *loaded = sw_file_root(file);
    assert_int_equal(sw_node_count(loaded), 3);
    assert_true(sw_node_item(loaded, 0) == sw_node_item(loaded, 1));
    assert_true(sw_node_item(loaded, 2) == loaded);
    sw_file_release(file);
}

/* A container that holds the text, and then None, so many times. */
static sw_file *holding(sw_node_kind container, sw_node_kind kind, const char *text, int times) {
    sw_file *file = sw_file_new();
    sw_node *root = sw_file_add(file, NULL, container);
    for (int i = 0; i < times; i++) {
        sw_file_add_text(file, root, kind, text, strlen(text));
        sw_file_add(file, root, SW_NODE_NONE);
    }
    return file;
}

TEST(what_python_could_not_load_is_refused) {
    skip_unless_every_format_is_built();
    const struct {
        sw_file *file;
        const char *words;
    } cases[] = {{holding(SW_NODE_LIST, SW_NODE_STRING, "caf\xe9", 1), "not UTF-8"},
                 {holding(SW_NODE_LIST, SW_NODE_DEVICE, "\xff", 1), "not UTF-8"},
                 {holding(SW_NODE_DICT, SW_NODE_STRING, "a", 2), "the key \"a\" twice"},
                 {holding(SW_NODE_SET, SW_NODE_BYTEARRAY, "a", 1), "hashed"},
                 {holding(SW_NODE_SIZE, SW_NODE_STRING, "a", 1), "other than integers"}};
    for (size_t i = 0; i < SWI_COUNT(cases); i++)
        assert_refused(save(cases[i].file, "a.pt"), SW_VALUE_ERROR, cases[i].words);
    sw_file *deep = sw_file_new();
    sw_node *node = NULL;
    for (int i = 0; i < 1000; i++)
        node = sw_file_add(deep, node, SW_NODE_LIST);
    assert_refused(save(deep, "a.pt"), SW_VALUE_ERROR, "limit of 200 levels");
    assert_int_not_equal(access("a.pt", F_OK), 0);
}

static int cut_input(void *path, int64_t done, int64_t total) {
    (void)done, (void)total;
    return truncate(path, 1000) == 0 ? 0 : errno;
}

TEST(a_conversion_survives_a_cut_input_even_in_map_mode) {
    SW_AUTO sw_tensor *large = sw_zeros(SW_DIMS(3 << 20), SW_FLOAT32, SW_CPU);
    assert_ok(sw_save(large, "in.npy"));
    write_bytes("out.npy", "wb", "old", 3);
    sw_file *file;
    assert_ok(sw_file_open("in.npy", SW_LOAD_MAP, &file));
    sw_save_options options = SW_SAVE_DEFAULTS;
    options.progress = cut_input;
    options.context = "in.npy";
    assert_refused(sw_file_save(file, "out.npy", &options), SW_VALUE_ERROR, "truncated");
    sw_file_release(file);
    assert_holds("out.npy", "old");
}

int main(void) {
    RUN_TESTS(FILE_TEST(any_bytes_can_be_written),
              FILE_TEST(standard_output_is_appended_to_after_what_was_printed),
              FILE_TEST(an_interruption_fails_cleanly),
              FILE_TEST(a_node_that_is_added_again_loads_as_one),
              FILE_TEST(what_python_could_not_load_is_refused),
              FILE_TEST(a_conversion_survives_a_cut_input_even_in_map_mode));
}
