/* Running a test in an empty folder of its own. */
#ifndef TESTS_SUPPORT_FOLDER_H
#define TESTS_SUPPORT_FOLDER_H

#include "support/testing.h"

/* The entry for such a test. It fails if a hidden file, such as a temporary, is left behind. */
#define FILE_TEST(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

int enter_folder(void **state);
int leave_folder(void **state);

/* `mode` is fopen's. */
void write_bytes(const char *path, const char *mode, const void *bytes, size_t count);

#endif
