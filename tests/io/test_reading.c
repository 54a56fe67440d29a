/* Weights inside pickles, dtypes that Stridewise lacks, interruptions and many shards.
 * scripts/record_files.py says what the recorded files hold. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/text.h"
#include "support/folder.h"
#include "support/formats.h"
#include "support/tensors.h"

#define RECORDED(name) TEST_DATA "/files/" name

/* Each has a tensor of 300 elements. */
static const struct {
    const char *path, *name;
    double last;
} hidden[] = {
    {RECORDED("model.pt"), "1.weight", 0.25},       {RECORDED("tpu.pt"), "long", 300},
    {RECORDED("objects.npy"), "long", 299},         {RECORDED("protocol_0.pkl"), "long", 299},
    {RECORDED("protocol_2.pkl"), "long", 299},      {RECORDED("protocol_5.pkl"), "long", 299},
    {RECORDED("objects.npz"), "weights.long", 299},
};

static sw_file *opened(const char *path, sw_load_mode mode) {
    sw_file *file;
    assert_ok(sw_file_open(path, mode, &file));
    return file;
}

TEST(weights_are_found_inside_pickles) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; i < SWI_COUNT(hidden); i++)
        for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_MAP; mode++) {
            sw_file *file = opened(hidden[i].path, mode);
            assert_int_equal(sw_file_count(file), 2);
            SW_AUTO sw_tensor *tensor = sw_file_load(file, hidden[i].name);
            sw_file_release(file);
            sw_scalar value;
            assert_ok(sw_elements(tensor, 299, 1, &value));
            assert_true(value.parts[0] == hidden[i].last);
        }
}

TEST(a_whole_module_is_no_root) {
    skip_unless_every_format_is_built();
    sw_file *file = opened(RECORDED("model.pt"), SW_LOAD_META);
    assert_contains(sw_file_warning(file, 0), "Sequential");
    assert_refused(sw_file_check_root(file), SW_VALUE_ERROR, "whole pickled module");
    const sw_node *weights = sw_node_item(sw_file_root(file), 1);
    assert_string_equal(sw_node_text(sw_node_item(weights, 0), NULL), "0.weight");
    sw_file_release(file);
    assert_refused(sw_file_check_root(NULL), SW_VALUE_ERROR, "NULL");
}

TEST(a_dtype_that_is_lacking_bars_no_other_tensor) {
    skip_unless_every_format_is_built();
    const char *paths[] = {RECORDED("foreign.pt"), RECORDED("foreign.safetensors")};
    for (size_t i = 0; i < SWI_COUNT(paths); i++) {
        sw_file *file = opened(paths[i], SW_LOAD_READ);
        assert_ok(sw_file_check_root(file));
        assert_int_equal(sw_file_count(file), 2);
        assert_null(sw_file_name(file, 2));
        SW_AUTO sw_tensor *bias = sw_file_load(file, "bias");
        assert_values(bias, 1, 1);
        assert_fails(sw_file_load(file, "scale"), SW_VALUE_ERROR, "which Stridewise lacks");
        char *text = sw_file_text(file);
        assert_contains(text, "4 tensors");
        assert_contains(text, "unused          0 bytes");
        sw_free(text);
        assert_ok(sw_file_save(file, "a.pt", NULL));
        sw_file_release(file);
    }
}

TEST(every_cut_pickle_is_refused) {
    static char bytes[8192];
    for (size_t i = 2; i + 1 < SWI_COUNT(hidden); i++) {
        FILE *whole = fopen(hidden[i].path, "rb");
        assert_non_null(whole);
        size_t count = fread(bytes, 1, sizeof bytes, whole);
        fclose(whole);
        for (size_t kept = 16; kept < count; kept += 3) {
            sw_file *file;
            assert_refused(sw_file_open_bytes(bytes, kept, SW_LOAD_READ, &file), SW_VALUE_ERROR,
                           "truncated");
        }
    }
}

static bool interrupt(void) {
    return true;
}

/* Once the hook has said yes, the next question is put to it without delay. */
static void begin_interrupting(void) {
    sw_set_interrupt_hook(interrupt);
    assert_true(swi_ask_interrupted());
}

static void assert_interrupted(sw_error *error) {
    sw_set_interrupt_hook(NULL);
    assert_int_equal(sw_error_number(error), EINTR);
    sw_error_release(error);
}

TEST(an_interrupted_load_can_be_tried_again) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; i < SWI_COUNT(hidden); i++) {
        sw_file *file;
        begin_interrupting();
        assert_interrupted(sw_file_open(hidden[i].path, SW_LOAD_READ, &file));
        file = opened(hidden[i].path, SW_LOAD_READ);
        begin_interrupting();
        assert_interrupted(error_of(sw_file_load(file, hidden[i].name)));
        assert_ok(error_of(sw_file_load(file, hidden[i].name)));
        sw_file_release(file);
    }
}

static void save_shard(int number, int64_t size) {
    char name[32], path[32];
    snprintf(name, sizeof name, "t%d", number);
    snprintf(path, sizeof path, "%d.safetensors", number);
    SW_AUTO sw_tensor *tensor =
        sw_arange(sw_scalar_int(0), sw_scalar_int(size), sw_scalar_int(1), SW_INT16, SW_CPU);
    sw_file *file = sw_file_new();
    sw_node *root = sw_file_add(file, NULL, SW_NODE_DICT);
    sw_file_add_text(file, root, SW_NODE_STRING, name, strlen(name));
    sw_file_add_tensor(file, root, tensor);
    assert_ok(sw_file_save(file, path, NULL));
    sw_file_release(file);
}

TEST(a_shard_that_is_replaced_while_it_is_closed_is_refused) {
    skip_unless_every_format_is_built();
    swi_text index = {0};
    for (int i = 0; i < 40; i++) {
        save_shard(i, 2);
        swi_text_printf(&index, "%s\"t%d\": \"%d.safetensors\"", i ? ", " : "{\"weight_map\": {", i,
                        i);
    }
    swi_text_add(&index, "}}");
    write_bytes("index.json", "wb", index.data, index.length);
    swi_text_free(&index);
    sw_file *file = opened("index.json", SW_LOAD_READ);
    save_shard(39, 3);
    SW_AUTO sw_tensor *kept = sw_file_load(file, "t38");
    assert_values(kept, 0, 1);
    assert_fails(sw_file_load(file, "t39"), SW_IO_ERROR, "replaced");
    sw_file_release(file);
}

int main(void) {
    RUN_TESTS(FILE_TEST(weights_are_found_inside_pickles), FILE_TEST(a_whole_module_is_no_root),
              FILE_TEST(a_dtype_that_is_lacking_bars_no_other_tensor),
              FILE_TEST(every_cut_pickle_is_refused),
              FILE_TEST(an_interrupted_load_can_be_tried_again),
              FILE_TEST(a_shard_that_is_replaced_while_it_is_closed_is_refused));
}
