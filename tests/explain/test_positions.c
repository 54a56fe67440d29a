/* How a position is written, in a file and in a notebook's cell. */
#include <string.h>

#include "support/allocator.h"
#include "support/tensors.h"

static int64_t find_cell(const char *file) {
    return strcmp(file, "<cell>") == 0 ? 7 : -1;
}

static void assert_written(const char *file, int64_t line, const char *expected) {
    char *text = sw_position_text(file, line);
    assert_string_equal(text, expected);
    sw_free(text);
}

TEST(a_position_is_a_file_and_a_line) {
    assert_written("train.py", 12, "train.py:12");
    assert_written("train.py", 0, "train.py");
    assert_written("", 12, "");
    assert_written(NULL, 12, "");
}

TEST(a_cell_is_named_by_its_number_while_a_finder_is_set) {
    sw_set_cell_finder(find_cell);
    assert_written("<cell>", 2, "In [7], line 2");
    assert_written("<cell>", 0, "In [7]");
    assert_written("train.py", 2, "train.py:2");
    sw_error *error = sw_error_new_at(&(sw_site){.file = "<cell>", .line = 2}, SW_VALUE_ERROR, "f",
                                      "it failed", NULL);
    char *text = sw_finding_text(sw_error_finding(error), SW_PLAIN);
    assert_contains(text, "at       In [7], line 2");
    assert_string_equal(sw_finding_site(sw_error_finding(error))->file, "<cell>");
    sw_free(text);
    sw_error_release(error);
    sw_set_cell_finder(NULL);
    assert_written("<cell>", 2, "<cell>:2");
}

int main(void) {
    RUN_TESTS(KEEPING(a_position_is_a_file_and_a_line),
              KEEPING(a_cell_is_named_by_its_number_while_a_finder_is_set));
}
