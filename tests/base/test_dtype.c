#include "base/dtype.h"
#include "support/testing.h"

TEST(names_and_aliases_find_their_dtype) {
    sw_dtype found = SW_BOOL;
    for (sw_dtype dtype = 0; sw_dtype_name(dtype); dtype++) {
        assert_true(sw_dtype_from_name(sw_dtype_name(dtype), &found));
        assert_int_equal(found, dtype);
    }
    assert_true(sw_dtype_from_name("half", &found));
    assert_int_equal(found, SW_FLOAT16);
    assert_false(sw_dtype_from_name("float31", &found));
    assert_false(sw_dtype_from_name(NULL, &found));
}

TEST(a_number_that_is_no_dtype_has_no_name_or_size) {
    assert_null(sw_dtype_name((sw_dtype)SWI_DTYPE_COUNT));
    assert_int_equal(sw_dtype_size((sw_dtype)-1), 0);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(names_and_aliases_find_their_dtype),
              cmocka_unit_test(a_number_that_is_no_dtype_has_no_name_or_size));
}
