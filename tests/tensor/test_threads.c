/* Threads that share tensors. The thread sanitizer sees what the assertions cannot. */
#include <pthread.h>

#include "support/tensors.h"
#include "tensor/tensor.h"

enum {
    THREADS = 3,
    ROUNDS = 400
};

/* Each worker returns NULL if all was well. */
static void run_together(void *(*const workers[THREADS])(void *), void *shared) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, workers[i], shared), 0);
    for (int i = 0; i < THREADS; i++) {
        void *complaint;
        assert_int_equal(pthread_join(threads[i], &complaint), 0);
        assert_null(complaint);
    }
}

static void *read_views(void *shared) {
    for (int i = 0; i < ROUNDS; i++) {
        SW_AUTO sw_tensor *turned = sw_t(shared);
        SW_AUTO sw_tensor *refused = sw_view(turned, SW_DIMS(6));
        SW_AUTO sw_tensor *flat = sw_reshape(turned, SW_DIMS(6));
        const int64_t *values = sw_data_ptr(flat);
        if (!sw_failed(refused) || values[1] != 3 || values[5] != 5)
            return "a view is wrong";
    }
    return NULL;
}

static void *regrow(void *shared) {
    SW_AUTO sw_tensor *own = sw_detach(shared);
    for (int64_t size = 7; size < ROUNDS;) {
        sw_error *error = sw_resize_(own, SW_DIMS(size), SW_PRESERVE_FORMAT);
        bool is_pinned = sw_finding_kind(sw_error_finding(error)) == SW_NOT_RESIZABLE;
        sw_error_release(error);
        if (sw_numel(own) == size)
            size++;
        else if (!is_pinned)
            return "resize_ failed for no reason";
    }
    return NULL;
}

TEST(threads_share_a_history_that_must_be_abridged) {
    sw_tensor *x = counting(SW_DIMS(2, 3));
    while (x->step->depth < SWI_MAX_DEPTH)
        x = keep(sw_detach(x));
    run_together((void *(*[])(void *)){read_views, read_views, read_views}, x);
}

TEST(a_storage_regrows_while_it_is_read) {
    sw_tensor *x = counting(SW_DIMS(2, 3));
    run_together((void *(*[])(void *)){regrow, read_views, regrow}, x);
    assert_values(x, 0, 1, 2, 3, 4, 5);
}

static sw_tensor *busy;
static int leaves, rejoins;

/* Does what a binding's other thread may do while the lock is released. */
static void *leave(void) {
    assert_refused(sw_resize_(busy, SW_DIMS(1000000), SW_PRESERVE_FORMAT), SW_RUNTIME_ERROR,
                   "pinned");
    assert_ok(sw_set_(busy, keep(sw_empty(SW_NO_DIMS, SW_INT64, SW_CPU, SW_CONTIGUOUS_FORMAT))));
    leaves++;
    return &rejoins;
}

static void rejoin(void *token) {
    ++*(int *)token;
}

TEST(a_long_loop_survives_changes_to_its_tensor) {
    busy = counting(SW_DIMS(300, 200));
    sw_set_blocking_hooks(leave, rejoin);
    sw_tensor *copy = keep(sw_clone(busy, SW_PRESERVE_FORMAT));
    sw_set_blocking_hooks(NULL, NULL);
    assert_true(leaves == 1 && rejoins == 1);
    assert_values(keep(sw_index(copy, SW_SUBSCRIPTS(SW_AT(-1), SW_AT(-1)))), 59999);
}

int main(void) {
    RUN_TESTS(KEEPING(threads_share_a_history_that_must_be_abridged),
              KEEPING(a_storage_regrows_while_it_is_read),
              KEEPING(a_long_loop_survives_changes_to_its_tensor));
}
