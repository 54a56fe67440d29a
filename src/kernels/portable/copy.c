#include "kernels/instruction_sets.h"
#include "kernels/portable/copies.h"

enum {
    FIRST_REPEATS = 32,
    LONGEST_DOUBLING = 8192 /* bytes */
};

/* Doubles what has been written, up to a length that stays in the nearest cache. */
static void repeat_item(char *to, const char *item, int64_t count, int64_t size) {
    if (memcmp(item, item + 1, (size_t)size - 1) == 0) {
        memset(to, *item, (size_t)(count * size));
        return;
    }
    int64_t first = swi_min(count, FIRST_REPEATS);
    copy_run_by_items(to, size, item, 0, first, size);
    for (int64_t done = first * size, length = done, total = count * size; done < total;) {
        memcpy(to + done, to, (size_t)swi_min(length, total - done));
        done += length;
        length = done <= LONGEST_DOUBLING ? done : length;
    }
}

void swi_portable_copy_run(char *to, int64_t to_step, const char *from, int64_t from_step,
                           int64_t count, int64_t size) {
    if (to_step == size && from_step == size)
        memcpy(to, from, (size_t)(count * size));
    else if (to_step == size && from_step == 0 && suits_fill(count, size))
        fill_run(to, from, count, size);
    else if (to_step == size && from_step == 0)
        repeat_item(to, from, count, size);
    else
        copy_run_by_items(to, to_step, from, from_step, count, size);
}

void swi_portable_interleave(char *to, const char *from, const swi_pixels *pixels) {
    int64_t size = pixels->size, step = pixels->channels * size;
    for (int64_t row = 0; row < pixels->rows; row++) {
        for (int64_t channel = 0; channel < pixels->channels; channel++) {
            int64_t plane = row * pixels->row_stride + channel * pixels->plane_stride;
            swi_portable_copy_run(to + row * pixels->count * step + channel * size, step,
                                  from + plane, size, pixels->count, size);
        }
    }
}

void swi_portable_deinterleave(char *to, const char *from, const swi_pixels *pixels) {
    int64_t size = pixels->size, step = pixels->channels * size;
    for (int64_t row = 0; row < pixels->rows; row++) {
        for (int64_t channel = 0; channel < pixels->channels; channel++) {
            int64_t plane = row * pixels->row_stride + channel * pixels->plane_stride;
            swi_portable_copy_run(to + plane, size,
                                  from + row * pixels->count * step + channel * size, step,
                                  pixels->count, size);
        }
    }
}

void swi_portable_install_copies(swi_kernels *kernels) {
    kernels->copy_run = swi_portable_copy_run;
    kernels->copy_tile = copy_tile_by_items;
    kernels->interleave = swi_portable_interleave;
    kernels->deinterleave = swi_portable_deinterleave;
}
