/* A user's program, which is both C11 and C++17. */
#include <stdio.h>

#include <stridewise.h>

int main(void) {
    int64_t values[] = {0, 1, 2, 3, 4, 5};
    sw_blob blob = SW_BLOB(values);
    SW_AUTO sw_tensor *matrix = sw_from_blob(&blob, SW_DIMS(2, 3), SW_NO_DIMS, SW_INT64);
    SW_AUTO sw_tensor *whole = sw_index(matrix, SW_SUBSCRIPTS(SW_ALL, SW_SLICE(0, SW_OMITTED, 1)));
    SW_AUTO sw_tensor *turned = sw_t(whole);
    SW_AUTO sw_tensor *copied = sw_reshape(turned, SW_DIMS(-1));
    SW_AUTO sw_tensor *refused = sw_view(turned, SW_DIMS(-1));
    char *text = sw_repr(copied, NULL);
    if (!text)
        return 1;
    puts(text);
    puts(sw_kind_name(sw_finding_kind(sw_error_finding(sw_tensor_error(refused)))));
    sw_free(text);
    return 0;
}
