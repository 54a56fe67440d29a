#include <stdio.h>
#include <string.h>

#include <stridewise.h>

#include "report/picture.h"
#include "support/allocator.h"
#include "support/testing.h"

static sw_tensor *bytes_laid_out(sw_dims shape, sw_dims strides, int64_t offset, int64_t slots) {
    return sw_from_layout(shape, strides, offset, slots, SW_UINT8);
}

/* These two free the text. */
static void assert_has(char *text, const char *words) {
    assert_non_null(text);
    if (!strstr(text, words))
        fail_msg("no \"%s\" in\n%s", words, text);
    sw_free(text);
}

static void assert_is(char *text, const char *expected) {
    assert_string_equal(text, expected);
    sw_free(text);
}

/* Every tag is closed in order, with its quotes paired, and no bare < or > is left in the text. */
static void assert_well_formed(const char *svg) {
    const char *open[8] = {0};
    int depth = 0;
    assert_memory_equal(svg, "<svg xmlns=", 11);
    for (const char *at = svg; (at = strpbrk(at, "<>")); at++) {
        const char *name = at + 1 + (at[1] == '/');
        bool closes = *at == '<' && at[1] == '/';
        int quotes = 0;
        assert_int_equal(*at, '<');
        for (at++; *at != '>'; at++) {
            assert_true(*at && *at != '<');
            quotes += *at == '"';
        }
        assert_true(quotes % 2 == 0 && depth >= closes && depth < 7);
        if (closes && depth > 0)
            assert_memory_equal(open[--depth], name, strcspn(name, ">"));
        else if (at[-1] != '/')
            open[depth++] = name;
    }
    assert_int_equal(depth, 0);
}

static void assert_drawn_soundly(const sw_tensor *tensor) {
    assert_false(sw_failed(tensor));
    char *text = sw_picture(tensor, SW_PLAIN), *svg = sw_picture_svg(tensor);
    for (const char *line = text; *line; line += strcspn(line, "\n") + 1)
        assert_in_range(strcspn(line, "\n"), 0, SWI_PICTURE_WIDTH);
    assert_null(strstr(text, " \n"));
    assert_null(strchr(text, '\033'));
    assert_well_formed(svg);
    sw_free(text);
    sw_free(svg);
}

TEST(draws_windows_that_share_and_skip) {
    SW_AUTO sw_tensor *windows = bytes_laid_out(SW_DIMS(2, 3), SW_DIMS(2, 1), 0, 6);
    assert_is(sw_picture(windows, SW_PLAIN),
              "tensor (2, 3): the slot that each element reads\n"
              "  0  1  2\n"
              "  2  3  4\n"
              "  a step right (dim 1) moves 1 slot forward\n"
              "  a step down (dim 0) moves 2 slots forward\n"
              "\n"
              "storage of 6 slots\n"
              "  slot  0  1  2  3  4  5\n"
              "  use   #  # x2  #  #  .\n"
              "  (. skipped,  # read by one element,  x2 shared by that many elements)\n"
              "reads 5 of 6 slots; 1 is shared\n");
    assert_has(sw_picture(windows, SW_COLOR), "\033[33mx2\033[0m");
    assert_has(sw_picture_svg(windows), ">reads 5 of 6 slots; 1 is shared<");
}

TEST(draws_any_rank) {
    SW_AUTO sw_tensor *scalar = bytes_laid_out(SW_NO_DIMS, SW_NO_DIMS, 500, 1000);
    assert_has(sw_picture(scalar, SW_PLAIN), "slot ... 499 500 501 ...\n  use        .   #   .\n");
    SW_AUTO sw_tensor *empty = bytes_laid_out(SW_DIMS(0, 3), SW_DIMS(INT64_MAX, INT64_MAX), 0, 0);
    assert_has(sw_picture(empty, SW_PLAIN), "tensor (0, 3) has no elements");
    SW_AUTO sw_tensor *stack = bytes_laid_out(SW_DIMS(2, 1, 2), SW_DIMS(-2, 9, 0), 2, 3);
    assert_has(sw_picture(stack, SW_PLAIN), "  [0, :, :]   [1, :, :]\n"
                                            "  2  2        0  0\n"
                                            "  a step right (dim 2) stays on the same slot\n"
                                            "  a step along dim 0 moves 2 slots back\n");
}

static void count_by_visiting(const sw_layout *layout, int dim, int64_t slot, int64_t *readers) {
    if (dim == layout->rank)
        readers[slot]++;
    for (int64_t i = 0; dim < layout->rank && i < layout->shape[dim]; i++)
        count_by_visiting(layout, dim + 1, slot + i * layout->strides[dim], readers);
}

static void check_against_visiting(const sw_layout *layout, int64_t slots) {
    int64_t readers[200] = {0}, read = 0, shared = 0, counted[2];
    count_by_visiting(layout, 0, layout->offset, readers);
    swi_footprint footprint;
    swi_footprint_of(layout, &footprint);
    for (int64_t slot = 0; slot < slots; slot++) {
        swi_readers found = swi_readers_of(&footprint, slot);
        assert_true(found.is_exact);
        assert_int_equal(found.count, readers[slot]);
        read += readers[slot] > 0;
        shared += readers[slot] > 1;
    }
    assert_true(swi_count_slots_read(&footprint, &counted[0], &counted[1]));
    assert_int_equal(counted[0], read);
    assert_int_equal(counted[1], shared);
    swi_picture *picture = swi_picture_new(layout, slots);
    assert_non_null(picture);
    for (const swi_cell *cell = picture->strip; cell < picture->strip + picture->strip_count;
         cell++)
        if (cell->use != SWI_SLOT_GAP)
            assert_int_equal(cell->use, swi_min(readers[cell->slot], SWI_SLOT_SHARED));
    swi_picture_free(picture);
}

TEST(counts_agree_with_visiting_every_element) {
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        sw_layout layout = {.offset = random_between(&seed, 0, 5)};
        for (int64_t rank = random_between(&seed, 0, 4); layout.rank < rank;) {
            int64_t size = random_between(&seed, 0, 5), stride = random_between(&seed, -6, 9);
            swi_layout_push(&layout, size, stride);
            layout.offset += size && stride < 0 ? (1 - size) * stride : 0;
        }
        check_against_visiting(&layout, swi_layout_slots(&layout) + random_between(&seed, 0, 40));
    }
}

TEST(any_layout_fits_the_page) {
    uint64_t seed = 2;
    for (int round = 0; round < 400; round++) {
        sw_layout layout = {.offset = INT64_MAX / 2 >> (round % 2 ? 0 : 40)};
        int64_t rank = round % 8 ? random_between(&seed, 0, 4) : SW_MAX_DIMS;
        int64_t largest = rank > 4 ? 2 : 1 << random_between(&seed, 1, 10);
        while (layout.rank < rank)
            swi_layout_push(&layout, random_between(&seed, 1, largest),
                            random_between(&seed, -300, 900));
        SW_AUTO sw_tensor *tensor =
            bytes_laid_out(swi_shape(&layout), swi_strides(&layout), layout.offset, INT64_MAX);
        assert_drawn_soundly(tensor);
    }
    for (int64_t size = 0; size < 80; size++) {
        SW_AUTO sw_tensor *row = bytes_laid_out(SW_DIMS(size), SW_DIMS(1), 0, size);
        assert_drawn_soundly(row);
    }
}

TEST(of_a_vast_tensor_a_corner_is_drawn) {
    int64_t side = 1000000000;
    SW_AUTO sw_tensor *turned =
        bytes_laid_out(SW_DIMS(side, side), SW_DIMS(1, side), 0, side * side);
    assert_has(sw_picture(turned, SW_PLAIN), "only a corner drawn");
    assert_has(sw_picture(turned, SW_PLAIN), "reads 1000000000000000000 of 1000000000000000000");
    SW_AUTO sw_tensor *expanded = bytes_laid_out(SW_DIMS(side, 3), SW_DIMS(0, 1), 0, 4);
    assert_has(sw_picture(expanded, SW_PLAIN), "x99+ x99+ x99+    .\n");
    assert_has(sw_picture(expanded, SW_PLAIN), "reads 3 of 4 slots; 3 are shared");
    SW_AUTO sw_tensor *sliding = bytes_laid_out(SW_DIMS(side, side), SW_DIMS(1, 1), 0, 2 * side);
    assert_has(sw_picture(sliding, SW_PLAIN),
               "reads at most 1999999999 of 2000000000 slots; some are shared");
}

TEST(explain_names_the_arrangement) {
    const struct {
        int64_t strides[4], offset;
        const char *words;
    } cases[] = {
        {{8, 4, 2, 1}, 0, "\ncontiguous; in a storage of 64 bytes (meta)\n"},
        {{8, 1, 4, 2}, 0, "channels_last"},
        {{1, 2, 4, 8}, 0, "dense in another order"},
        {{8, 4, 2, -1}, 1, "dense in another order"},
        {{16, 4, 2, 1}, 0, "with gaps"},
        {{12, 1, 1, 1}, 0, "overlaps itself"},
    };
    for (size_t i = 0; i < SWI_COUNT(cases); i++) {
        SW_AUTO sw_tensor *tensor = bytes_laid_out(
            SW_DIMS(2, 2, 2, 2), sw_dims_of(cases[i].strides, 4), cases[i].offset, 64);
        assert_has(sw_explain(tensor, SW_PLAIN), cases[i].words);
    }
}

TEST(explain_gives_the_layout_the_history_and_the_picture) {
    SW_AUTO sw_tensor *matrix = sw_zeros(SW_DIMS(2, 3), SW_FLOAT32, SW_CPU);
    SW_AUTO sw_tensor *turned = sw_transpose(matrix, 0, 1);
    assert_has(sw_explain(turned, SW_PLAIN), "float32, shape (3, 2), strides (1, 3), offset 0\n");
    assert_has(sw_explain(turned, SW_PLAIN), "transpose(0, 1)");
    assert_has(sw_explain(turned, SW_PLAIN), "  0  3\n  1  4\n  2  5\n");
}

TEST(a_failed_tensor_shows_its_error_as_text) {
    SW_AUTO sw_tensor *failed =
        sw_zeros_at(&(sw_site){.file = "<b>&.c", .line = 1}, SW_DIMS(-1), SW_FLOAT32, SW_CPU);
    assert_is(sw_explain(failed, SW_PLAIN), sw_error_message(sw_tensor_error(failed)));
    assert_is(sw_picture(NULL, SW_PLAIN), "error: the tensor is NULL\n");
    char *svg = sw_picture_svg(failed);
    assert_well_formed(svg);
    assert_has(svg, "&#60;b&#62;&#38;.c:1");
}

/* Each text is either missing or the same as with memory to spare. */
static bool show_everything(void *context) {
    char(*expected)[8192] = context;
    SW_AUTO sw_tensor *row = sw_ones(SW_DIMS(3), SW_COMPLEX128, SW_CPU);
    SW_AUTO sw_tensor *tensor = sw_expand(row, SW_DIMS(2, 3));
    char *texts[] = {sw_explain(tensor, SW_COLOR), sw_picture_svg(tensor), sw_repr(tensor, NULL)};
    bool is_whole = !sw_failed(tensor);
    for (size_t i = 0; i < SWI_COUNT(texts); i++) {
        if (!expected[i][0])
            snprintf(expected[i], sizeof expected[i], "%s", texts[i]);
        if (texts[i] && !sw_failed(tensor))
            assert_string_equal(texts[i], expected[i]);
        is_whole &= texts[i] != NULL;
        sw_free(texts[i]);
    }
    return is_whole;
}

TEST(any_allocation_may_fail) {
    static char expected[3][8192];
    assert_true(show_everything(expected));
    fail_each_allocation(show_everything, expected);
}

int main(void) {
    RUN_TESTS(cmocka_unit_test(draws_windows_that_share_and_skip), cmocka_unit_test(draws_any_rank),
              cmocka_unit_test(counts_agree_with_visiting_every_element),
              cmocka_unit_test(any_layout_fits_the_page),
              cmocka_unit_test(of_a_vast_tensor_a_corner_is_drawn),
              cmocka_unit_test(explain_names_the_arrangement),
              cmocka_unit_test(explain_gives_the_layout_the_history_and_the_picture),
              cmocka_unit_test(a_failed_tensor_shows_its_error_as_text),
              cmocka_unit_test(any_allocation_may_fail));
}
