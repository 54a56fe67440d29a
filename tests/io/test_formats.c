/* The files of many tensors. scripts/record_files.py says what the recorded ones hold. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "support/allocator.h"
#include "support/folder.h"
#include "support/formats.h"
#include "support/tensors.h"

#define RECORDED(name) TEST_DATA "/files/" name

static const char *const recorded[] = {RECORDED("views.pt"),
                                       RECORDED("legacy.pt"),
                                       RECORDED("deflated.pt"),
                                       RECORDED("checkpoint.pt"),
                                       RECORDED("protocol_5.pt"),
                                       RECORDED("stored.npz"),
                                       RECORDED("deflated.npz"),
                                       RECORDED("first.safetensors"),
                                       RECORDED("model.safetensors.index.json")};

static sw_file *opened(const char *path, sw_load_mode mode) {
    sw_file *file;
    assert_ok(sw_file_open(path, mode, &file));
    return file;
}

static void assert_views(sw_file *file) {
    SW_AUTO sw_tensor *base = sw_file_load(file, "base"), *turned = sw_file_load(file, "turned");
    SW_AUTO sw_tensor *corner = sw_file_load(file, "corner"), *cut = sw_file_load(file, "cut");
    assert_int_equal(sw_file_count(file), 4);
    assert_string_equal(sw_file_name(file, 1), "turned");
    assert_null(sw_file_name(file, 4));
    sw_file_release(file);
    assert_true(sw_shares_storage(base, turned) && sw_shares_storage(base, corner));
    assert_dims(sw_strides(turned), 1, 4);
    assert_int_equal(sw_storage_offset(corner), 6);
    assert_values(corner, 6, 7, 10, 11);
    assert_values(cut, 7, 8);
}

static void assert_described(sw_file *file, char *(*describe)(const sw_file *), const char *words) {
    char *text = describe(file);
    assert_contains(text, words);
    sw_free(text);
}

TEST(views_keep_their_layouts_and_storages) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; i < 3; i++)
        for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_MAP; mode++)
            assert_views(opened(recorded[i], mode));
}

TEST(a_conversion_keeps_views_and_drops_unused_bytes) {
    skip_unless_every_format_is_built();
    sw_file *file = opened(RECORDED("legacy.pt"), SW_LOAD_META);
    assert_described(file, sw_file_text, "64 bytes around cut");
    assert_described(file, sw_file_json, "\"tensors\": [\"base\", \"turned\", \"corner\"]");
    assert_ok(sw_file_save(file, "a.pt", NULL));
    sw_file_release(file);
    file = opened("a.pt", SW_LOAD_MAP);
    assert_described(file, sw_file_json, "\"storage_bytes\": 40,");
    assert_views(file);
}

TEST(nested_contents_have_dotted_names) {
    skip_unless_every_format_is_built();
    sw_file *file = opened(RECORDED("checkpoint.pt"), SW_LOAD_READ);
    SW_AUTO sw_tensor *wide = sw_file_load(file, "state.0.0");
    SW_AUTO sw_tensor *negated = sw_file_load(file, "state.0.1.1");
    assert_values(wide, 5);
    assert_values(negated, -2, 4);
    const sw_node *root = sw_file_root(file), *last = sw_node_item(root, sw_node_count(root) - 1);
    assert_int_equal(sw_node_kind_of(last), SW_NODE_PLACEHOLDER);
    assert_string_equal(sw_node_text(last, NULL), "argparse.Namespace");
    assert_fails(sw_file_load(file, "weight"), SW_VALUE_ERROR, "tensors: \"model.weight\"");
    assert_fails(sw_file_load(file, NULL), SW_VALUE_ERROR, "holds 4 tensors");
    assert_fails(sw_file_load_node(file, last), SW_TYPE_ERROR, "not a tensor");
    sw_file_release(file);
}

TEST(what_is_no_tensor_is_named) {
    skip_unless_every_format_is_built();
    assert_fails(sw_load(RECORDED("module.pt")), SW_VALUE_ERROR, "state_dict()");
    assert_fails(sw_load(RECORDED("sparse.pt")), SW_VALUE_ERROR, "sparse");
    sw_file *file = opened(RECORDED("stored.npz"), SW_LOAD_READ);
    assert_contains(sw_file_warning(file, 0), "labels");
    assert_null(sw_file_warning(file, 1));
    sw_file_release(file);
}

TEST(each_format_takes_a_view) {
    skip_unless_every_format_is_built();
    const char *paths[] = {"a.npy", "a.npz", "a.safetensors", "a.pt"};
    SW_AUTO sw_tensor *all =
        sw_arange(sw_scalar_int(0), sw_scalar_int(12), sw_scalar_int(1), SW_INT16, SW_CPU);
    SW_AUTO sw_tensor *view = sw_as_strided(all, SW_DIMS(2, 3), SW_DIMS(-1, 4), 2);
    for (size_t i = 0; i < SWI_COUNT(paths); i++) {
        assert_ok(sw_save(view, paths[i]));
        SW_AUTO sw_tensor *back = sw_load_with(paths[i], SW_LOAD_MAP);
        assert_values(back, 2, 6, 10, 1, 5, 9);
        assert_int_equal(sw_storage_nbytes(sw_tensor_storage(back)), 12);
        assert_false(sw_storage_is_resizable(sw_tensor_storage(back)));
    }
}

/* The slots in use are marked one by one, which is slow and plainly right. */
TEST(the_audit_counts_the_bytes_of_any_views) {
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        swi_text bytes = {0};
        bool is_used[200] = {0};
        swi_text_add(&bytes, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.(");
        for (int64_t views = random_between(&seed, 1, 3); views--;) {
            int n[7];
            for (int i = 0; i < 7; i++)
                n[i] = (int)random_between(&seed, 0, i == 0 ? 60 : i < 4 ? 4 : 14);
            swi_text_printf(&bytes,
                            "ctorch._utils\n_rebuild_tensor\n((U\7storagectorch\nByteStorage\nU\1a"
                            "NK\xc8tQK%c(K%cK%cK%ct(K%cK%cK%cttR",
                            n[0], n[1], n[2], n[3], n[4], n[5], n[6]);
            for (int i = 0; i < n[1] * n[2] * n[3]; i++)
                is_used[n[0] + i % n[1] * n[4] + i / n[1] % n[2] * n[5] + i / n[1] / n[2] * n[6]] =
                    true;
        }
        swi_text_add(&bytes, "t.]U\1aa.\xc8");
        swi_text_repeat(&bytes, '\0', 207);
        int unused = 0;
        for (int i = 0; i < 200; i++)
            unused += !is_used[i];
        char expected[64];
        snprintf(expected, sizeof expected, "\"unused_bytes\": %d, \"unused_exact\": t", unused);
        sw_file *file;
        assert_ok(sw_file_open_bytes(bytes.data, bytes.length, SW_LOAD_META, &file));
        assert_described(file, sw_file_json, expected);
        sw_file_release(file);
        swi_text_free(&bytes);
    }
}

static size_t read_recorded(const char *path, char *bytes, size_t capacity) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t count = fread(bytes, 1, capacity, file);
    fclose(file);
    return count;
}

TEST(every_cut_file_is_refused) {
    skip_unless_every_format_is_built();
    static char bytes[8192];
    for (size_t i = 0; i + 1 < SWI_COUNT(recorded); i++) {
        size_t count = read_recorded(recorded[i], bytes, sizeof bytes);
        for (size_t kept = 16; kept < count; kept++) {
            sw_file *file;
            assert_refused(sw_file_open_bytes(bytes, kept, SW_LOAD_READ, &file), SW_VALUE_ERROR,
                           "truncated");
            assert_null(file);
        }
    }
}

static int cancel(void *context, int64_t done, int64_t total) {
    assert_true(!context && done <= total);
    return ECANCELED;
}

TEST(a_failed_conversion_leaves_the_old_file) {
    skip_unless_every_format_is_built();
    static char bytes[8192];
    size_t count = read_recorded(RECORDED("views.pt"), bytes, sizeof bytes);
    write_bytes("old.pt", "wb", bytes, count);
    sw_file *file = opened("old.pt", SW_LOAD_MAP);
    sw_save_options options = SW_SAVE_DEFAULTS;
    options.dtype = SW_INT8;
    options.progress = cancel;
    assert_refused(sw_file_save(file, "old.pt", &options), SW_IO_ERROR, "cancel");
    sw_file_release(file);
    *(char *)memmem(bytes, count, "\11\0\12\0\13", 5) ^= 1;
    write_bytes("damaged.pt", "wb", bytes, count);
    file = opened("damaged.pt", SW_LOAD_MAP);
    assert_refused(sw_file_save(file, "old.pt", NULL), SW_VALUE_ERROR, "CRC-32");
    sw_file_release(file);
    assert_views(opened("old.pt", SW_LOAD_READ));
}

static sw_error *save_and_release(sw_file *file, const char *path) {
    sw_error *error = sw_file_save(file, path, NULL);
    sw_file_release(file);
    return error;
}

TEST(misuse_is_reported_at_the_save) {
    assert_refused(save_and_release(NULL, "a.pt"), SW_MEMORY_ERROR, "memory");
    assert_refused(save_and_release(sw_file_new(), "a.pt"), SW_VALUE_ERROR, "nothing");
    sw_file *file = sw_file_new();
    sw_file_add(file, NULL, SW_NODE_LIST);
    assert_null(sw_file_add(file, NULL, SW_NODE_LIST));
    assert_refused(save_and_release(file, "a.pt"), SW_VALUE_ERROR, "second root");
    file = sw_file_new();
    sw_file_add_text(file, sw_file_add(file, NULL, SW_NODE_DICT), SW_NODE_STRING, "key", 3);
    assert_refused(save_and_release(file, "a.pt"), SW_VALUE_ERROR, "no value");
    file = sw_file_new();
    sw_file_add_tensor(file, NULL, NULL);
    assert_fails(sw_file_load(file, NULL), SW_VALUE_ERROR, "only be saved");
    assert_refused(save_and_release(file, "a.pt"), SW_VALUE_ERROR, "NULL");
}

static bool ran_out(sw_error *error) {
    if (error)
        assert_int_equal(sw_error_category(error), SW_MEMORY_ERROR);
    sw_error_release(error);
    return error != NULL;
}

static bool use_file(void *path) {
    sw_file *file;
    if (ran_out(sw_file_open(path, SW_LOAD_READ, &file)))
        return false;
    char *text = sw_file_text(file);
    bool succeeded = text && !ran_out(error_of(sw_file_load(file, sw_file_name(file, 1)))) &&
                     !ran_out(sw_file_save(file, "a.pt", NULL)) &&
                     !ran_out(sw_file_save(file, "a.npz", NULL)) &&
                     !ran_out(sw_file_save(file, "a.safetensors", NULL));
    sw_free(text);
    sw_file_release(file);
    unlink("a.pt");
    unlink("a.npz");
    unlink("a.safetensors");
    return succeeded;
}

TEST(any_allocation_may_fail) {
    skip_unless_every_format_is_built();
    for (size_t i = 0; i < SWI_COUNT(recorded); i++)
        fail_each_allocation(use_file, (void *)recorded[i]);
}

int main(void) {
    RUN_TESTS(
        FILE_TEST(views_keep_their_layouts_and_storages),
        FILE_TEST(a_conversion_keeps_views_and_drops_unused_bytes),
        FILE_TEST(nested_contents_have_dotted_names), FILE_TEST(what_is_no_tensor_is_named),
        FILE_TEST(each_format_takes_a_view), FILE_TEST(the_audit_counts_the_bytes_of_any_views),
        FILE_TEST(every_cut_file_is_refused), FILE_TEST(a_failed_conversion_leaves_the_old_file),
        FILE_TEST(misuse_is_reported_at_the_save), FILE_TEST(any_allocation_may_fail));
}
