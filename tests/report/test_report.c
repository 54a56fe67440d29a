/* Reports of steps. */
#include "support/tensors.h"

static sw_tensor *add(sw_report *report, const char *op, const char *code, sw_tensor *tensor) {
    sw_report_add_step(report, op, code, tensor);
    return tensor;
}

TEST(each_step_says_what_became_of_the_memory) {
    sw_report *report = sw_report_new();
    sw_tensor *x = add(report, "empty", "empty(2, 3)", shaped(SW_DIMS(2, 3)));
    x = add(report, "getitem", "[::-1]",
            keep(sw_index(x, SW_SUBSCRIPTS(SW_SLICE(SW_OMITTED, SW_OMITTED, -1)))));
    x = add(report, "reshape", "reshape(6)", keep(sw_reshape(x, SW_DIMS(6))));
    add(report, "contiguous", "contiguous()", keep(sw_contiguous(x, SW_CONTIGUOUS_FORMAT)));
    char *text = sw_report_text(report, SW_PLAIN), *json = sw_report_json(report);
    assert_string_equal(text,
                        "step          shape   strides  offset  memory\n"
                        "empty(2, 3)   (2, 3)  (3, 1)   0       allocated 24 bytes as float32\n"
                        "[::-1]        (2, 3)  (-3, 1)  3       shared\n"
                        "  note: PyTorch refuses a negative step; there, use flip(), which copies\n"
                        "reshape(6)    (6,)    (1,)     0       copied 24 bytes\n"
                        "contiguous()  (6,)    (1,)     0       shared\n");
    assert_contains(json, "{\"version\": 1,\n \"findings\": [],");
    assert_contains(json, "\"calls\": 1, \"bytes\": 24, \"reason\": \"the dims to merge");
    assert_contains(json, "\"strides\": [-3, 1], \"offset\": 3, \"bytes_copied\": 0");
    sw_free(text);
    sw_free(json);
    sw_report_release(report);
}

int main(void) {
    RUN_TESTS(KEEPING(each_step_says_what_became_of_the_memory));
}
