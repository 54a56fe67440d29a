/* Layouts against those that scripts/record_layouts.py recorded from PyTorch, with data and
 * without. The program's argument may name another recording. */
#include <stdio.h>
#include <string.h>

#include "../../cli/evaluate.h"
#include "support/testing.h"

static const char *recording = TEST_DATA "/layouts.txt";

static void hold_first_storage(void *listener, const swi_evaluated_call *step) {
    sw_storage **first = listener;
    if (!*first && swi_is_tensor(step->result))
        *first = sw_storage_retain(sw_tensor_storage(step->result->value.tensor));
}

static void write_tuple(swi_text *text, sw_dims list) {
    swi_text_add(text, "(");
    for (size_t i = 0; i < list.count; i++)
        swi_text_fill(text, i + 1 < list.count || i == 0 ? "{0}," : "{0}", &list.values[i]);
    swi_text_add(text, ") ");
}

static void describe(swi_text *text, const sw_tensor *tensor, const sw_storage *first) {
    swi_text_printf(text, "%s ", sw_dtype_name(sw_tensor_dtype(tensor)));
    write_tuple(text, sw_shape(tensor));
    write_tuple(text, sw_strides(tensor));
    swi_text_int(text, sw_storage_offset(tensor));
    swi_text_add(text, sw_tensor_storage(tensor) == first ? " s" : " -");
    for (sw_memory_format format = SW_CONTIGUOUS_FORMAT; format <= SW_CHANNELS_LAST_3D; format++)
        swi_text_repeat(text, sw_is_contiguous(tensor, format) ? " clv"[format] : '-', 1);
}

static void evaluate(swi_text *outcome, const char *expression, bool layouts_only) {
    static const char *const classes[] = {"RuntimeError", "IndexError",  "ValueError",
                                          "TypeError",    "MemoryError", "OSError"};
    swi_arena arena;
    sw_storage *first = NULL;
    swi_object result = {0};
    swi_failure failure = {0};
    swi_arena_open(&arena);
    swi_evaluation evaluation = {
        {.arena = &arena, .layouts_only = layouts_only}, hold_first_storage, &first};
    if (swi_evaluate_text(&evaluation, expression, &result, &failure))
        describe(outcome, result.value.tensor, first);
    else
        swi_text_add(outcome, classes[sw_error_category(failure.error)]);
    sw_error_release(failure.error);
    swi_object_release(&result);
    sw_storage_release(first);
    swi_arena_close(&arena);
}

static void replay(bool layouts_only) {
    FILE *file = fopen(recording, "r");
    assert_non_null(file);
    int count = 0, wrong = 0;
    for (char expression[512], expected[512];
         fscanf(file, "%511s -> %511[^\n]", expression, expected) == 2; count++) {
        swi_text outcome = {0};
        evaluate(&outcome, expression, layouts_only);
        if (strcmp(swi_text_string(&outcome), expected) != 0) {
            print_error("%s -> %s, but here %s\n", expression, expected, swi_text_string(&outcome));
            wrong++;
        }
        swi_text_free(&outcome);
    }
    assert_true(feof(file) && count > 3000);
    fclose(file);
    assert_int_equal(wrong, 0);
}

TEST(tensors_have_pytorchs_layouts) {
    replay(false);
}

TEST(meta_tensors_have_the_same) {
    replay(true);
}

int main(int count, char **arguments) {
    recording = count > 1 ? arguments[1] : recording;
    RUN_TESTS(cmocka_unit_test(tensors_have_pytorchs_layouts),
              cmocka_unit_test(meta_tensors_have_the_same));
}
