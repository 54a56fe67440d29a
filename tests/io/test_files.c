/* Each test runs in an empty folder of its own. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stridewise.h>

#include "support/allocator.h"
#include "support/folder.h"
#include "support/formats.h"

/* A file whose data begins at byte `start`. */
static void write_npy(const char *descr, const char *shape, int start, const char *data,
                      size_t count) {
    char dict[128], header[256];
    snprintf(dict, sizeof dict, "{'descr':'%s','fortran_order':False,'shape':%s}", descr, shape);
    snprintf(header, sizeof header, "\x93NUMPY\1%c%c%c%-*s", 0, start - 10, 0, start - 10, dict);
    write_bytes("a.npy", "wb", header, (size_t)start);
    write_bytes("a.npy", "ab", data, count);
}

static sw_tensor *counting(int64_t rows, int64_t columns, sw_dtype dtype) {
    SW_AUTO sw_tensor *flat = sw_arange(sw_scalar_int(0), sw_scalar_int(rows * columns),
                                        sw_scalar_int(1), SW_INT64, SW_CPU);
    SW_AUTO sw_tensor *converted = sw_to(flat, dtype, SW_PRESERVE_FORMAT);
    return sw_view(converted, SW_DIMS(rows, columns));
}

static void assert_same(const sw_tensor *a, const sw_tensor *b) {
    SW_AUTO sw_tensor *left = sw_contiguous(a, SW_CONTIGUOUS_FORMAT);
    SW_AUTO sw_tensor *right = sw_contiguous(b, SW_CONTIGUOUS_FORMAT);
    assert_string_equal(sw_error_message(sw_tensor_error(left)), "");
    assert_int_equal(sw_tensor_dtype(a), sw_tensor_dtype(b));
    assert_int_equal(sw_dim(a), sw_dim(b));
    assert_memory_equal(sw_shape(a).values, sw_shape(b).values, sw_dim(a) * sizeof(int64_t));
    assert_memory_equal(sw_data_ptr(left), sw_data_ptr(right),
                        sw_numel(a) * sw_dtype_size(sw_tensor_dtype(a)));
}

static void assert_holds(const char *path, const sw_tensor *expected) {
    for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_MAP; mode++) {
        SW_AUTO sw_tensor *loaded = sw_load_with(path, mode);
        assert_same(loaded, expected);
    }
}

static void assert_loads_as(const char *expected) {
    for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_MAP; mode++) {
        SW_AUTO sw_tensor *loaded = sw_load_with("a.npy", mode);
        char *text = sw_repr(loaded, NULL);
        assert_string_equal(text, expected);
        sw_free(text);
    }
}

static void assert_error(const sw_error *error, sw_category category, int number,
                         const char *words) {
    if (!strstr(sw_error_message(error), words))
        fail_msg("no \"%s\" in \"%s\"", words, sw_error_message(error));
    assert_int_equal(sw_error_category(error), category);
    assert_int_equal(sw_error_number(error), number);
}

static void assert_load_fails(const char *path, int number, const char *words) {
    for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_META; mode++) {
        SW_AUTO sw_tensor *loaded = sw_load_with(path, mode);
        const sw_error *error = sw_tensor_error(loaded);
        assert_error(error, number ? SW_IO_ERROR : SW_VALUE_ERROR, number, words);
        assert_int_equal(sw_finding_kind(sw_error_finding(error)), SW_BAD_FILE);
        assert_non_null(strstr(sw_finding_message(sw_error_finding(error)), path));
    }
}

static void assert_save_fails(const sw_tensor *tensor, const char *path, sw_category category,
                              int number, const char *words) {
    sw_error *error = sw_save(tensor, path);
    assert_error(error, category, number, words);
    sw_error_release(error);
}

TEST(a_transpose_is_saved_as_numpy_saves_it) {
    SW_AUTO sw_tensor *matrix = counting(2, 3, SW_UINT8);
    SW_AUTO sw_tensor *transposed = sw_t(matrix);
    assert_null(sw_save(transposed, "a.NPY"));
    char expected[256], found[256];
    int count = snprintf(expected, sizeof expected, "\x93NUMPY\1%cv%c%-117s\n%c\1\2\3\4\5", 0, 0,
                         "{'descr': '|u1', 'fortran_order': True, 'shape': (3, 2), }", 0);
    int descriptor = open("a.NPY", O_RDONLY);
    assert_int_equal(read(descriptor, found, sizeof found), count);
    close(descriptor);
    assert_memory_equal(found, expected, count);
    assert_holds("a.NPY", transposed);
}

TEST(every_dtype_returns_or_is_refused_with_a_fix) {
    for (sw_dtype dtype = 0; sw_dtype_name(dtype); dtype++) {
        SW_AUTO sw_tensor *matrix = counting(150, 100, dtype);
        SW_AUTO sw_tensor *view = sw_as_strided(matrix, SW_DIMS(90, 140), SW_DIMS(-1, 100), 95);
        if (dtype == SW_BFLOAT16 || dtype >= SW_FLOAT8_E4M3FN) {
            assert_save_fails(view, "a.npy", SW_TYPE_ERROR, 0, "float32)");
            continue;
        }
        assert_null(sw_save(view, "a.npy"));
        assert_holds("a.npy", view);
    }
}

TEST(reads_what_other_writers_make) {
    write_npy(">i2", "(2,)", 80, "\1\0\0\2 and more", 13);
    assert_loads_as("tensor([256,   2], dtype=torch.int16)");
    write_npy(">c8", "()", 80, "\x3f\x80\0\0\x40\0\0\0", 8);
    assert_loads_as("tensor(1.+2.j)");
    write_npy(">i8", "()", 80, "\0\0\0\0\0\0\1\2", 8);
    assert_loads_as("tensor(258)");
    write_npy("<i4", "(1,)", 77, "\7\0\0\0", 4);
    assert_loads_as("tensor([7], dtype=torch.int32)");
    write_npy("|b1", "(3,)", 80, "\0\2\xff", 3);
    assert_loads_as("tensor([False,  True,  True])");
    write_npy("<f4", "(0, 3)", 80, "", 0);
    assert_loads_as("tensor([], size=(0, 3))");
}

TEST(names_what_it_cannot_load) {
    skip_unless_every_format_is_built();
    const char *cases[][2] = {
        {"", "empty"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
        {"\n<!DOCTYPE HTML><title>404</title>", "HTML"},
        {"x,y\r\n1,2\r\n", "CSV"},
        {"PK\3\4", "zip"},
        {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", "truncated"},
        {"\x80\x04N.", "torch.save did not write"},
        {"{\"layers\": 12}", "no weight_map"},
        {"GGUF\3", "GGUF"},
        {"\x93NUM", "truncated"},
        {"\1\2\3", "any known format"},
    };
    for (size_t i = 0; i < SWI_COUNT(cases); i++) {
        write_bytes("a.npy", "wb", cases[i][0], strlen(cases[i][0]));
        assert_load_fails("a.npy", 0, cases[i][1]);
    }
    write_bytes("a.npy", "wb", "PK\0\0\0\0\0\0{}", 10);
    assert_load_fails("a.npy", 0, "safetensors");
    write_npy("<U3", "()", 80, "", 0);
    assert_load_fails("a.npy", 0, "\"<U3\": it holds strings");
    write_npy("<f4", "(1000000000000,)", 80, "1234", 4);
    assert_load_fails("a.npy", 0, "promises 4000000000000 bytes of data, and it holds 4\n");
    assert_load_fails("missing.npy", ENOENT, "check the path");
    assert_load_fails(".", EISDIR, "folder");
}

TEST(refuses_bad_arguments) {
    SW_AUTO sw_tensor *no_path = sw_load(NULL);
    assert_error(sw_tensor_error(no_path), SW_VALUE_ERROR, 0, "path is NULL");
    SW_AUTO sw_tensor *no_mode = sw_load_with("a.npy", (sw_load_mode)3);
    assert_error(sw_tensor_error(no_mode), SW_VALUE_ERROR, 0, "not a load mode");
    SW_AUTO sw_tensor *matrix = counting(1, 1, SW_INT64);
    SW_AUTO sw_tensor *meta = sw_meta_twin(matrix);
    assert_save_fails(no_path, "a.npy", SW_VALUE_ERROR, 0, "path is NULL");
    assert_save_fails(matrix, NULL, SW_VALUE_ERROR, 0, "path is NULL");
    assert_save_fails(meta, "a.npy", SW_RUNTIME_ERROR, 0, "meta");
    assert_save_fails(matrix, "a.csv", SW_VALUE_ERROR, 0, "ends in .npy");
    assert_save_fails(matrix, "nowhere/a.npy", SW_IO_ERROR, ENOENT, "nowhere/a.npy");
    assert_int_equal(mkdir("a.npy", 0700) | symlink("loop.npy", "loop.npy"), 0);
    assert_save_fails(matrix, "a.npy", SW_IO_ERROR, EISDIR, "folder");
    assert_save_fails(matrix, "loop.npy", SW_IO_ERROR, ELOOP, "loop.npy");
}

TEST(a_vast_file_maps_at_once) {
    write_npy("|u1", "(10000000000,)", 128, "", 0);
    assert_int_equal(truncate("a.npy", 128 + 10000000000 - 1), 0);
    write_bytes("a.npy", "ab", "\7", 1);
    SW_AUTO sw_tensor *mapped = sw_load_with("a.npy", SW_LOAD_MAP);
    sw_scalar last;
    assert_null(sw_element(mapped, SW_DIMS(-1), &last));
    assert_int_equal(last.integer, 7);
    SW_AUTO sw_tensor *meta = sw_load_with("a.npy", SW_LOAD_META);
    assert_true(sw_tensor_device(meta) == SW_META && sw_numel(meta) == 10000000000);
}

TEST(a_mapping_and_its_file_leave_each_other_alone) {
    SW_AUTO sw_tensor *matrix = counting(100, 200, SW_INT32);
    assert_null(sw_save(matrix, "a.npy"));
    SW_AUTO sw_tensor *written = sw_load_with("a.npy", SW_LOAD_MAP);
    assert_false(sw_storage_is_resizable(sw_tensor_storage(written)));
    assert_null(sw_fill_(written, sw_scalar_int(9)));
    assert_holds("a.npy", matrix);
    SW_AUTO sw_tensor *mapped = sw_load_with("a.npy", SW_LOAD_MAP);
    SW_AUTO sw_tensor *column = sw_select(mapped, 1, 3);
    assert_null(sw_save(column, "a.npy"));
    assert_same(mapped, matrix);
    assert_holds("a.npy", column);
}

TEST(saving_keeps_links_and_permissions) {
    SW_AUTO sw_tensor *first = counting(1, 2, SW_INT8), *second = counting(2, 2, SW_INT8);
    assert_int_equal(symlink("real", "link.npy"), 0);
    umask(022);
    assert_null(sw_save(first, "./link.npy"));
    struct stat status;
    assert_true(lstat("real", &status) == 0 && status.st_mode == (S_IFREG | 0644));
    assert_int_equal(chmod("real", 0660), 0);
    assert_null(sw_save(second, "link.npy"));
    assert_true(lstat("real", &status) == 0 && status.st_mode == (S_IFREG | 0660));
    assert_holds("real", second);
}

TEST(a_full_disk_leaves_the_old_file) {
    SW_AUTO sw_tensor *old = counting(1, 1, SW_INT8), *large = counting(100, 100, SW_INT64);
    assert_null(sw_save(old, "a.npy"));
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max});
    sw_error *cut = sw_save(large, "a.npy");
    SW_AUTO sw_tensor *vast = sw_expand(old, SW_DIMS(1 << 30, 1 << 30));
    sw_error *hopeless = sw_save(vast, "a.npy");
    setrlimit(RLIMIT_FSIZE, &before);
    assert_error(cut, SW_IO_ERROR, EFBIG, "make room");
    assert_non_null(strstr(sw_error_message(hopeless), "make room"));
    sw_error_release(cut);
    sw_error_release(hopeless);
    assert_holds("a.npy", old);
}

static void *save_to_pipe(void *tensor) {
    return sw_save(tensor, "pipe.npy");
}

static void *send_too_little(void *unused) {
    static const char data[20000];
    char header[80];
    int descriptor = open("a.npy", O_RDONLY), pipe = open("pipe.npy", O_WRONLY);
    bool sent = read(descriptor, header, sizeof header) == sizeof header &&
                write(pipe, header, sizeof header) > 0 && write(pipe, data, sizeof data) > 0;
    close(descriptor);
    close(pipe);
    return sent ? unused : "failed";
}

static sw_tensor *load_from_pipe(sw_load_mode mode, void *(*send)(void *), void *context) {
    pthread_t sender;
    void *failure;
    assert_int_equal(pthread_create(&sender, NULL, send, context), 0);
    sw_tensor *loaded = sw_load_with("pipe.npy", mode);
    pthread_join(sender, &failure);
    assert_null(failure);
    return loaded;
}

TEST(pipes_are_written_and_read) {
    SW_AUTO sw_tensor *matrix = counting(300, 300, SW_INT32);
    assert_int_equal(mkfifo("pipe.npy", 0600), 0);
    write_npy("|u1", "(50000,)", 80, "", 0);
    for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_META; mode++) {
        SW_AUTO sw_tensor *loaded = load_from_pipe(mode, save_to_pipe, matrix);
        assert_int_equal(sw_numel(loaded), 90000);
        if (mode != SW_LOAD_META)
            assert_same(loaded, matrix);
        SW_AUTO sw_tensor *cut = load_from_pipe(mode, send_too_little, NULL);
        assert_error(sw_tensor_error(cut), SW_VALUE_ERROR, 0, "it holds 20000");
    }
}

static bool save_and_load(void *mode) {
    SW_AUTO sw_tensor *matrix = counting(4, 4, SW_INT32);
    SW_AUTO sw_tensor *part = sw_narrow(matrix, 1, 1, 2);
    sw_error *error = sw_save(part, "a.npy");
    SW_AUTO sw_tensor *loaded = error ? NULL : sw_load_with("a.npy", *(sw_load_mode *)mode);
    if (sw_failed(loaded))
        assert_int_equal(sw_error_category(error ? error : sw_tensor_error(loaded)),
                         SW_MEMORY_ERROR);
    sw_error_release(error);
    unlink("a.npy");
    return sw_numel(loaded) == 8;
}

TEST(any_allocation_may_fail) {
    for (sw_load_mode mode = SW_LOAD_READ; mode <= SW_LOAD_META; mode++)
        fail_each_allocation(save_and_load, &mode);
}

int main(void) {
    RUN_TESTS(FILE_TEST(a_transpose_is_saved_as_numpy_saves_it),
              FILE_TEST(every_dtype_returns_or_is_refused_with_a_fix),
              FILE_TEST(reads_what_other_writers_make), FILE_TEST(names_what_it_cannot_load),
              FILE_TEST(refuses_bad_arguments), FILE_TEST(a_vast_file_maps_at_once),
              FILE_TEST(a_mapping_and_its_file_leave_each_other_alone),
              FILE_TEST(saving_keeps_links_and_permissions),
              FILE_TEST(a_full_disk_leaves_the_old_file), FILE_TEST(pipes_are_written_and_read),
              FILE_TEST(any_allocation_may_fail));
}
