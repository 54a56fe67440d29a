/* Sequences of operations, run by the library and by the naive model in model/. After each step
 * the two must agree on every shape, on the slot of every element, and on every byte. */
#include "model/actions.h"

enum {
    MOST_STEPS = 100
};

static const action *draw_action(void) {
    static const action *const lists[] = {lifetime_actions,  view_actions, view_actions,
                                          index_actions,     copy_actions, elementwise_actions,
                                          reduction_actions, watch_actions};
    const action *list = lists[draw(0, sizeof lists / sizeof *lists - 1)];
    int64_t count = 0;
    while (list[count].name)
        count++;
    return &list[draw(0, count - 1)];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    begin_sequence(bytes, count);
    run_step("create", create);
    for (int i = 0; i < MOST_STEPS && has_choices(); i++) {
        const action *next = draw_action();
        run_step(next->name, next->run);
        check_variables();
    }
    release_variables();
    run_step("close_watch", close_watch);
    end_sequence();
    return 0;
}
