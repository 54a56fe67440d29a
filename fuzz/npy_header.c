/* The header of a .npy file. */
#include "io/numpy/header.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    swi_npy_array stored;
    swi_npy_refusal problem;
    if (!swi_npy_parse_header(bytes, count, &stored, &problem)) {
        require(problem.why.reason != NULL, "a refusal has a reason");
        return 0;
    }
    require(stored.start <= (int64_t)count, "the header lies in the input");
    require(stored.nbytes == swi_layout_slots(&stored.layout) * sw_dtype_size(stored.dtype),
            "the layout fills its bytes");
    swi_text header = {0};
    swi_npy_array again;
    swi_npy_write_header(&header, &stored.layout, stored.dtype);
    if (stored.nbytes > 0 && stored.nbytes < INT64_MAX / 2)
        require(swi_npy_parse_header((uint8_t *)header.data, header.length, &again, &problem) &&
                    again.dtype == stored.dtype &&
                    swi_dims_equal(swi_shape(&again.layout), swi_shape(&stored.layout)),
                "a header that is written reads back");
    swi_text_free(&header);
    return 0;
}
