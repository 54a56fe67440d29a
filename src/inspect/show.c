/* Showing a tensor's layout, history and picture. */
#include <string.h>

#include "explain/render.h"
#include "history/dialect.h"
#include "report/picture.h"
#include "tensor/tensor.h"

static const char *arrangement_of(const sw_layout *layout) {
    if (sw_layout_is_contiguous(layout, SW_CONTIGUOUS_FORMAT))
        return "contiguous";
    if (sw_layout_is_contiguous(layout, SW_CHANNELS_LAST))
        return "not contiguous, but channels_last";
    if (sw_layout_is_contiguous(layout, SW_CHANNELS_LAST_3D))
        return "not contiguous, but channels_last_3d";
    sw_overlap overlap = sw_layout_self_overlap(layout, SW_OVERLAP_BUDGET);
    if (overlap != SW_OVERLAP_NO)
        return overlap == SW_OVERLAP_YES ? "not contiguous, and overlaps itself"
                                         : "not contiguous, and may overlap itself";
    int64_t lowest, highest;
    swi_layout_reach(layout, &lowest, &highest);
    return highest - lowest < sw_layout_numel(layout) ? "not contiguous, but dense in another order"
                                                      : "not contiguous, with gaps";
}

static void write_layout(swi_text *text, const sw_tensor *tensor, sw_style style) {
    sw_layout layout;
    swi_step_layout(tensor->step, &layout);
    swi_text_add(text, sw_dtype_name(tensor->step->dtype));
    swi_text_tuples(text, ", shape {}, strides {}",
                    SWI_TUPLES(swi_shape(&layout), swi_strides(&layout)));
    swi_text_fill(text, ", offset {0}\n", &layout.offset);
    swi_paint(text, style, SWI_BOLD, arrangement_of(&layout), 0);
    swi_text_fill(text, "; in a storage of {0:bytes}", SWI_FACTS(tensor->storage->nbytes));
    /* A shadow or a twin is on meta, but its step has the device of the tensor that it stands for.
     */
    if (strcmp(tensor->step->device, "cpu") != 0)
        swi_text_printf(text, " (%s)", tensor->step->device);
    else if (tensor->storage->read_only)
        swi_text_add(text, " (read-only)");
    swi_text_add(text, "\n");
}

static swi_picture *picture_of(const sw_tensor *tensor) {
    sw_layout layout;
    swi_step_layout(tensor->step, &layout);
    return swi_picture_new(&layout, tensor->storage->nbytes / sw_dtype_size(tensor->step->dtype));
}

static void write_picture(swi_text *text, const sw_tensor *tensor, sw_style style) {
    if (swi_failed(tensor)) {
        swi_render_finding(text, &sw_tensor_error(tensor)->finding, style);
        return;
    }
    swi_picture *picture = picture_of(tensor);
    swi_picture_text(text, picture, style);
    swi_picture_free(picture);
}

char *sw_picture(const sw_tensor *tensor, sw_style style) {
    swi_text text = {0};
    write_picture(&text, tensor, style);
    return swi_text_finish(&text);
}

char *sw_picture_svg(const sw_tensor *tensor) {
    swi_text text = {0};
    if (swi_failed(tensor)) {
        swi_lines_svg(&text, &sw_tensor_error(tensor)->text);
        return swi_text_finish(&text);
    }
    swi_picture *picture = picture_of(tensor);
    swi_picture_svg(&text, picture);
    swi_picture_free(picture);
    return swi_text_finish(&text);
}

char *sw_explain(const sw_tensor *tensor, sw_style style) {
    swi_text text = {0};
    /* The shadow of an array that has no strides, such as JAX's, has no layout to show. */
    if (!swi_failed(tensor) && !swi_dialect_at(&tensor->step->site)->has_strides) {
        swi_text_add(&text, sw_dtype_name(tensor->step->dtype));
        swi_text_tuples(&text, ", shape {}\n\n", SWI_TUPLES(swi_step_shape(tensor->step)));
        swi_table_of_history(&text, tensor->step, style);
        return swi_text_finish(&text);
    }
    if (!swi_failed(tensor)) {
        write_layout(&text, tensor, style);
        swi_text_add(&text, "\n");
        swi_table_of_history(&text, tensor->step, style);
        swi_text_add(&text, "\n");
    }
    write_picture(&text, tensor, style);
    return swi_text_finish(&text);
}
