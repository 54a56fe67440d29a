/* Learns what attention's reshapes would copy, on tensors that have a layout but no memory. */
#include <stdio.h>

#include <stridewise.h>

int main(void) {
    SW_AUTO sw_tensor *heads =
        sw_empty(SW_DIMS(64, 32, 8192, 128), SW_BFLOAT16, SW_META, SW_CONTIGUOUS_FORMAT);
    SW_AUTO sw_tensor *tokens = sw_transpose(heads, 1, 2);
    SW_AUTO sw_tensor *merged = sw_reshape(tokens, SW_DIMS(64, 8192, -1));

    sw_report *report = sw_report_new();
    sw_report_add_step(report, "empty", "heads", heads);
    sw_report_add_step(report, "transpose", "transpose(1, 2)", tokens);
    sw_report_add_step(report, "reshape", "reshape(64, 8192, -1)", merged);
    sw_report_add_error(report, sw_tensor_error(merged));
    char *text = sw_report_text(report, SW_PLAIN);
    fputs(text ? text : "out of memory\n", stdout);
    int status = !text || sw_failed(merged);
    sw_free(text);
    sw_report_release(report);
    return status;
}
