/* The text builder, and escaping. */
#include <math.h>

#include "base/escape.h"
#include "base/json_writer.h"
#include "base/memory.h"
#include "support/testing.h"

static swi_text text;

#define assert_writes(statement, expected)                                                         \
    do {                                                                                           \
        statement;                                                                                 \
        assert_string_equal(swi_text_string(&text), expected);                                     \
        swi_text_free(&text);                                                                      \
    } while (0)

TEST(sentences_and_lists) {
    assert_writes(swi_text_fill(&text, "{1 dim}, {0 dim}, {2:dtype}", SWI_FACTS(1, 0, SW_INT8)),
                  "0 dims, 1 dim, int8");
    assert_writes(swi_text_tuple(&text, SW_NO_DIMS), "()");
    assert_writes(swi_text_tuple(&text, SW_DIMS(INT64_MIN)), "(-9223372036854775808,)");
    assert_writes(swi_text_tuples(&text, "{} to {}!", SWI_TUPLES(SW_DIMS(2, 3), SW_DIMS(6))),
                  "(2, 3) to (6,)!");
    assert_writes(swi_text_list(&text, sw_dims_of((int64_t[8]){0}, 1000)),
                  "0, 0, 0, 0, 0, 0, 0, 0, ...");
    assert_writes(swi_text_size(&text, 1023), "1023 bytes");
    assert_writes(swi_text_size(&text, 1024), "1.0 KiB");
    assert_writes(swi_text_size(&text, 1048575), "1.0 MiB");
}

TEST(numbers_as_python_writes_them) {
    assert_writes(swi_text_scalar(&text, sw_scalar_bool(true)), "True");
    assert_writes(swi_text_scalar(&text, sw_scalar_uint(UINT64_MAX)), "18446744073709551615");
    assert_writes(swi_text_scalar(&text, sw_scalar_float(2)), "2.0");
    assert_writes(swi_text_scalar(&text, sw_scalar_float(0.1 + 0.2)), "0.30000000000000004");
    assert_writes(swi_text_scalar(&text, sw_scalar_float(-INFINITY)), "-inf");
    assert_writes(swi_text_scalar(&text, sw_scalar_complex(1, -2.5)), "(1-2.5j)");
}

TEST(only_sound_utf8_passes) {
    assert_writes(swi_text_plain(&text, "\xc3\xa9\xf0\x9f\x99\x82"), "\xc3\xa9\xf0\x9f\x99\x82");
    assert_writes(swi_text_plain(&text, "\xc0\xaf"), "\\xc0\\xaf");
    assert_writes(swi_text_plain(&text, "\xed\xa0\x80"), "\\xed\\xa0\\x80");
    assert_writes(swi_text_plain(&text, "\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");
    assert_writes(swi_text_plain(&text, "\xe2\x82"), "\\xe2\\x82");
    assert_writes(swi_text_plain(&text, "\xc2\x9b\x7f\xe2\x80\xa8"), "\\x9b\\x7f\\u2028");
    assert_int_equal(swi_width("\xc3\xa9!"), 2);
}

TEST(each_syntax_has_its_escapes) {
    assert_writes(swi_text_quoted(&text, "\"\\\t"), "\"\\\"\\\\\\x09\"");
    assert_writes(swi_text_json(&text, "\"\\\n\t"), "\"\\\"\\\\\\n\\u0009\"");
    assert_writes(swi_text_markup(&text, "<a b='&'>\1"), "&#60;a b=&#39;&#38;&#39;&#62;\\x01");
}

TEST(sizes_that_overflow_are_failures) {
    size_t capacity = 0;
    assert_null(swi_grow(NULL, &capacity, SIZE_MAX / 8, 16));
    assert_null(swi_allocate_zeroed(SIZE_MAX / 2, 4));
    swi_text failed = {.failed = true};
    swi_text_add_text(&text, &failed);
    swi_text_add(&text, "more");
    assert_null(swi_text_finish(&text));
}

TEST(a_scratch_text_passes_its_failure_on) {
    swi_text scratch = {.failed = true};
    swi_text_free_scratch(&scratch, &text);
    assert_null(swi_text_finish(&text));
}

TEST(lines_are_split_at_newlines) {
    swi_text line = {0};
    for (const char *rest = "long\n\nend"; swi_text_next_line(&line, &rest);)
        swi_text_printf(&text, "<%s>", swi_text_string(&line));
    assert_writes(swi_text_free_scratch(&line, &text), "<long><><end>");
}

TEST(json_gets_its_commas_and_lines) {
    swi_json json = {.text = &text};
    swi_json_open(&json, NULL, '{');
    swi_json_string(&json, "\"", "x");
    swi_json_open_lines(&json, "rows");
    swi_json_ints(&json, NULL, SW_DIMS(1, -2));
    swi_json_real(&json, NULL, 0.5);
    swi_json_close(&json, ']');
    swi_json_ints(&json, "flat", SW_DIMS(3));
    swi_json_bool(&json, "b", false);
    assert_writes(
        swi_json_close(&json, '}'),
        "{\"\\\"\": \"x\",\n \"rows\": [\n  [1, -2],\n  0.5], \"flat\": [3], \"b\": false}");
    assert_writes(swi_json_ints(&(swi_json){.text = &text, .is_compact = true}, "k", SW_DIMS(1, 2)),
                  "\"k\":[1,2]");
}

int main(void) {
    RUN_TESTS(
        cmocka_unit_test(sentences_and_lists), cmocka_unit_test(numbers_as_python_writes_them),
        cmocka_unit_test(only_sound_utf8_passes), cmocka_unit_test(each_syntax_has_its_escapes),
        cmocka_unit_test(sizes_that_overflow_are_failures),
        cmocka_unit_test(a_scratch_text_passes_its_failure_on),
        cmocka_unit_test(lines_are_split_at_newlines),
        cmocka_unit_test(json_gets_its_commas_and_lines));
}
