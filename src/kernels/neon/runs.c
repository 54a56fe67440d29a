/* This kernel copies stepped and reversed runs by table lookups. */
#include "kernels/instruction_sets.h"
#include "kernels/neon/shuffles.h"

enum {
    MOST_INPUTS = 4
};

/* Each vector of output comes from `vectors` of input. With a step of several items those end in a
 * gap, which must not be the one after the last item, so that item is left to the caller. Returns
 * how many items were copied. */
SWI_SPECIALISED int64_t gather(char *to, const char *from, int64_t step, int64_t count,
                               int64_t size, int64_t vectors) {
    int64_t span = vectors * SWI_LANE, first = step < 0 ? span - size : 0;
    int64_t outputs = (vectors > 1 ? count - 1 : count) * size / SWI_LANE;
    uint8x16_t indices = stepped_indices(first, step, size), inputs[MOST_INPUTS];
    for (int64_t n = 0; n < outputs; n++) {
        const char *input = from + (n * (step < 0 ? -span : span) - first);
        for (int64_t i = 0; i < vectors; i++)
            inputs[i] = load_vector(input + i * SWI_LANE);
        store_vector(to + n * SWI_LANE, shuffle(inputs, vectors, indices));
    }
    return outputs * SWI_LANE / size;
}

static void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size) {
    int64_t done = 0, distance = from_step < 0 ? -from_step : from_step;
    if (to_step == size && count * size > 2 * SWI_LANE && swi_shares_lane(size))
        done = from_step == -size     ? gather(to, from, from_step, count, size, 1)
               : distance == 2 * size ? gather(to, from, from_step, count, size, 2)
               : distance == 3 * size ? gather(to, from, from_step, count, size, 3)
               : distance == 4 * size ? gather(to, from, from_step, count, size, 4)
                                      : 0;
    if (done < count)
        swi_portable_copy_run(to + done * to_step, to_step, from + done * from_step, from_step,
                              count - done, size);
}

void swi_neon_install_runs(swi_kernels *kernels) {
    kernels->copy_run = copy_run;
}
