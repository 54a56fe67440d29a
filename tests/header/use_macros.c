/* The public header's macros. This one program is built as strict C11 and as C++17. */
#include <stridewise.h>

int main(void) {
    size_t rows = 2;
    sw_tensor *x = sw_zeros(SW_DIMS(rows, 3, 4), SW_FLOAT32, SW_CPU);
    sw_tensor *part = sw_index(
        x, SW_SUBSCRIPTS(SW_AT(0), SW_ALL, SW_NEW_AXIS, SW_ELLIPSIS, SW_SLICE(1, SW_OMITTED, 2)));
    int64_t line = __LINE__ + 1;
    sw_tensor *refused = sw_view(part, SW_NO_DIMS);
    sw_print_options options = SW_PRINT_DEFAULTS;
    sw_blob blob = SW_BLOB(&options.precision);
    sw_tensor *number = sw_from_blob(&blob, SW_NO_DIMS, SW_NO_DIMS, SW_INT64);
    bool is_right = sw_dim(part) == 3 && sw_numel(part) == 6 && sw_numel(number) == 1 &&
                    sw_finding_site(sw_error_finding(sw_tensor_error(refused)))->line == line;
    sw_release(number);
    sw_release(refused);
    sw_release(part);
    sw_release(x);
    return is_right ? 0 : 1;
}
