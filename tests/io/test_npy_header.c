#include <stdlib.h>
#include <string.h>

#include "io/numpy/header.h"
#include "support/testing.h"

static swi_npy_array stored;
static swi_npy_refusal problem;

/* Parses from a block of exactly the right size, so that a sanitizer sees any overrun. */
static bool parse_bytes(const void *bytes, size_t count) {
    unsigned char *exact = malloc(count + !count);
    memcpy(exact, bytes, count);
    bool parsed = swi_npy_parse_header(exact, count, &stored, &problem);
    free(exact);
    return parsed;
}

static bool parse(int version, const char *dict) {
    size_t length = strlen(dict);
    swi_text text = {0};
    swi_text_add(&text, "\x93NUMPY");
    swi_text_add_bytes(&text, (char[]){(char)version, 0, (char)length, (char)(length >> 8), 0, 0},
                       version == 1 ? 4 : 6);
    swi_text_add(&text, dict);
    bool parsed = parse_bytes(text.data, text.length);
    assert_true(!parsed || stored.start == (int64_t)text.length);
    swi_text_free(&text);
    return parsed;
}

static bool parse_fields(int version, const char *descr, const char *shape) {
    swi_text dict = {0};
    swi_text_printf(&dict, "{'descr': %s, 'fortran_order': False, 'shape': %s}", descr, shape);
    bool parsed = parse(version, dict.data);
    swi_text_free(&dict);
    return parsed;
}

static void assert_refused(bool parsed, const char *words) {
    assert_false(parsed);
    if (!strstr(problem.why.reason, words))
        fail_msg("no \"%s\" in \"%s\"", words, problem.why.reason);
}

TEST(takes_every_spelling_of_the_dict) {
    const char *dicts[] = {
        "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }    \n",
        "{\"shape\":(2,3,),\"fortran_order\":True,\"descr\":\"<i2\"}",
        " { u'descr' : u'<i2' ,\n\t'shape' : ( 2L , 3L ) , 'fortran_order' : True }",
    };
    for (size_t i = 0; i < 2 * SWI_COUNT(dicts); i++) {
        assert_true(parse(1 + (int)i % 2, dicts[i / 2]));
        assert_true(swi_dims_equal(swi_shape(&stored.layout), SW_DIMS(2, 3)));
        assert_true(swi_dims_equal(swi_strides(&stored.layout), SW_DIMS(1, 2)));
        assert_int_equal(stored.nbytes, 12);
    }
    assert_true(parse_fields(3, "'<f8'", "()") && stored.nbytes == 8);
    assert_true(parse_fields(3, "'<f8'", "(5, 0)") && stored.nbytes == 0);
}

TEST(knows_numpys_names_for_dtypes) {
    const struct {
        const char *descr;
        sw_dtype dtype;
    } cases[] = {
        {"'|b1'", SW_BOOL},        {"'b'", SW_INT8},        {"'?'", SW_BOOL},
        {"'<u1'", SW_UINT8},       {"'=f2'", SW_FLOAT16},   {"'d'", SW_FLOAT64},
        {"'float32'", SW_FLOAT32}, {"'float'", SW_FLOAT64}, {"'c16'", SW_COMPLEX128},
        {"'>i1'", SW_INT8},        {"'int'", SW_INT64},     {"'u8'", SW_UINT64},
    };
    for (size_t i = 0; i < SWI_COUNT(cases); i++) {
        assert_true(parse_fields(1, cases[i].descr, "(1,)"));
        assert_int_equal(stored.dtype, cases[i].dtype);
        assert_false(stored.is_swapped);
    }
}

TEST(names_what_is_not_a_tensor) {
    const char *cases[][2] = {
        {"'|O'", "objects"},
        {"'<U3'", "strings"},
        {"'|S1'", "strings"},
        {"'<V2'", "void"},
        {"'<M8[ns]'", "dates"},
        {"'<f16'", "long double"},
        {"'bfloat16'", "known"},
        {"'<f1'", "known"},
        {"''", "known"},
        {"'<i'4", "damaged"},
        {"[('a', '<f4')]", "structured"},
        {"'i99999999999999999999999999999999999999'", "known"},
    };
    for (size_t i = 0; i < SWI_COUNT(cases); i++)
        assert_refused(parse_fields(1, cases[i][0], "(1,)"), cases[i][1]);
}

TEST(refuses_bad_shapes_and_keys) {
    const char *shapes[] = {"(3)",   "[3]",   "3",     "(,)",    "(1.0,)",
                            "(1 2)", "(3L,)", "(1,,)", "(1,)} x"};
    for (size_t i = 0; i < SWI_COUNT(shapes); i++)
        assert_refused(parse_fields(3, "'<f4'", shapes[i]), "damaged");
    assert_refused(parse_fields(1, "'<f4'", "(-1,)"), "negative");
    assert_refused(parse_fields(1, "'<f4'", "(9223372036854775808,)"), "overflows");
    assert_refused(parse_fields(1, "'<f4'", "(4294967296, 4294967296)"), "overflows");
    assert_refused(parse_fields(1, "'|u1'", "(9223372036854775807,)"), "overflows");
    assert_refused(parse_fields(1, "'<f4'", "(), 'more': 1"), "other than");
    assert_refused(parse(1, "{'descr': '<f4', 'shape': ()}"), "lacks");
    assert_refused(parse_fields(4, "'<f4'", "()"), "version");
}

TEST(keeps_numpys_limits) {
    swi_text text = {0};
    for (int rank = 1; rank <= SW_MAX_DIMS + 1; rank++) {
        text.length -= rank > 1;
        swi_text_add(&text, rank > 1 ? "1,)" : "(1,)");
        assert_int_equal(parse_fields(1, "'<f4'", text.data), rank <= SW_MAX_DIMS);
    }
    swi_text_free(&text);
    swi_text_printf(&text, "%-10000s", "{'descr': '<f4', 'fortran_order': False, 'shape': ()}");
    assert_true(parse(2, text.data));
    swi_text_add(&text, " ");
    assert_refused(parse(2, text.data), "limit");
    swi_text_free(&text);
}

/* The lengths are NumPy's. At rank 36 the header is aligned already, and gets a full 64 more. */
TEST(pads_as_numpy_does) {
    const int64_t lengths[][2] = {{0, 128}, {14, 128}, {15, 192}, {35, 192}, {36, 256}};
    for (size_t i = 0; i < SWI_COUNT(lengths); i++) {
        sw_layout layout = {0};
        while (layout.rank < lengths[i][0])
            swi_layout_push(&layout, 1, 1);
        swi_text text = {0};
        swi_npy_write_header(&text, &layout, SW_FLOAT32);
        assert_int_equal(text.length, lengths[i][1]);
        swi_text_free(&text);
    }
}

TEST(survives_every_cut_and_random_damage) {
    sw_layout layout = {3, 0, {2, 30, 4}, {1, 2, 60}};
    swi_text text = {0};
    swi_npy_write_header(&text, &layout, SW_COMPLEX128);
    for (size_t count = 0; count < text.length; count++)
        assert_refused(parse_bytes(text.data, count), "truncated");
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        char bytes[128];
        memcpy(bytes, text.data, sizeof bytes);
        for (int i = 0; i < 2; i++)
            bytes[random_between(&seed, 6, 80)] = text.data[random_between(&seed, 0, 80)];
        if (parse_bytes(bytes, sizeof bytes))
            assert_int_equal(stored.nbytes,
                             swi_layout_slots(&stored.layout) * sw_dtype_size(stored.dtype));
    }
    swi_text_free(&text);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(takes_every_spelling_of_the_dict),
              cmocka_unit_test(knows_numpys_names_for_dtypes),
              cmocka_unit_test(names_what_is_not_a_tensor),
              cmocka_unit_test(refuses_bad_shapes_and_keys), cmocka_unit_test(keeps_numpys_limits),
              cmocka_unit_test(pads_as_numpy_does),
              cmocka_unit_test(survives_every_cut_and_random_damage));
}
